"""The studies, as SQL scripts. This folder is installed as `crimedb_studies`."""
