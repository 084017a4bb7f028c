"""The bundled data and the studies that run on it."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any, Literal

import crimedb


@crimedb.table_function
def demo_data(name: Literal["nc_counties", "nc_murders"]) -> crimedb.Query[Any]:
    """Read a small data set that comes with crimedb.

    `nc_counties` holds North Carolina's 100 counties: `fips, name, geom`. `nc_murders` holds 94 of
    them for each year from 1980 to 1996: `fips, year, murders, population, density, income,
    percent_young, percent_male, unemployment_payments`. Both are real.

    Args:
        name: The data set.

    Example:
        FROM demo_data('nc_murders')
    """
    folder = files("crimedb_data")
    if name == "nc_counties":
        path = crimedb.literal(str(folder / "nc_counties.geojson"))
        return crimedb.Query(f"SELECT fips::BIGINT AS fips, name, geom FROM ST_Read({path})")
    return crimedb.Query(f"FROM read_csv({crimedb.literal(str(folder / f'{name}.csv'))})")


def _script(name: str) -> str:
    return (files("crimedb_studies") / f"{name}.sql").read_text(encoding="utf-8")


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [demo_data]


@crimedb.hookimpl
def crimedb_demos() -> list[crimedb.Demo]:
    summary = "Where murder clusters in North Carolina, 1980 to 1996"
    return [crimedb.Demo("hot_spots", summary, partial(_script, "hot_spots"), default=True)]
