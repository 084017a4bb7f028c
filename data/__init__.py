"""The demo data. This folder is installed as `crimedb_data`."""
