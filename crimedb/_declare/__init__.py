"""The vocabulary of declarations, and how one is read. Everything here is cheap to import."""
