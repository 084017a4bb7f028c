import crimedb


class Quotient(crimedb.PerRow):
    quotient: crimedb.Numbers


@crimedb.table_function
def location_quotient(t: crimedb.Table, part: crimedb.Numbers, whole: crimedb.Numbers) -> Quotient:
    """Compare each area's part of its whole with that of all the areas together.

    Example:
        WITH panel AS (FROM demo_data('nc_murders'))
        FROM location_quotient(panel, murders, population, by := year)
    """
    if not (whole.all() and part.any()):
        raise crimedb.CannotAnalyzeError("whole has a 0, or part has only 0s; filter those out")
    return Quotient(quotient=(part / whole) / (part.sum() / whole.sum()))


@crimedb.hookimpl
def crimedb_functions() -> list[object]:
    return [location_quotient]
