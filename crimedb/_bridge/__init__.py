"""The bridge between SQL and Python.

A table function is a thin temporary macro (`macros`) that names its inputs and asks Python for the
rest of its SQL when the query is bound (`planner`). That SQL packs the columns into one row of
lists and hands it to a UDF (`udfs`), which decodes them (`inputs`), calls the function for each
group (`runner`) and packs the result (`outputs`).
"""
