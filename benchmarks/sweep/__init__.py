"""Every function, from SQL and from Ibis, at a usual size and at ten times it."""
