"""Bayesian networks on surveys: learn them, ask them, and check them against the data."""

from collections.abc import Callable
from typing import Any

import crimedb
from crimedb_networks import ask_functions, check_functions, learn_functions, table_functions


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [
        learn_functions.bbn_learn,
        learn_functions.bbn_fit,
        learn_functions.bbn_update,
        ask_functions.bbn_query,
        ask_functions.bbn_explain,
        ask_functions.bbn_predict,
        check_functions.bbn_check,
        check_functions.bbn_validate,
        learn_functions.bbn_bootstrap,
        table_functions.bbn_edges,
        table_functions.bbn_tables,
        table_functions.bbn_markov_blanket,
        table_functions.bbn_sample,
        table_functions.read_bif,
        table_functions.write_bif,
    ]


def _draw(canvas: crimedb.Canvas, rows: Any, **options: Any) -> None:
    from crimedb_networks import picture

    picture.draw(canvas, rows, **options)


@crimedb.hookimpl
def crimedb_pictures() -> list[crimedb.Picture]:
    return [
        crimedb.Picture(
            "network",
            "A graph, or the part around one variable, from the rows of bbn_edges.",
            _draw,
            columns=("parent", "child"),
            defaults={"value": "strength"},
            options=("around", "steps"),
            shares_axes=False,
        )
    ]
