"""Spatial crime statistics inside DuckDB.

`connect` opens a database with every function present. The other names are for plugin authors.
"""

import importlib
from types import ModuleType

from crimedb import stats
from crimedb._connection import connect, register
from crimedb._declare.function import scalar_function, table_function
from crimedb._declare.kinds import (
    Amounts,
    Booleans,
    ColumnOf,
    Dates,
    Ids,
    Integers,
    KeepMissing,
    Keys,
    Numbers,
    Range,
    RefuseMissing,
    Texts,
    Timestamps,
    Values,
)
from crimedb._declare.options import InputPath, Level, Metres, OutputPath, Seed
from crimedb._declare.query import Column, GeometryColumn, Lookup, Query, Relation, refusal
from crimedb._declare.results import IfLeftOut, PerRow, SqlType, Summary, ValuesOf
from crimedb._declare.tables import AnyOrder, Frame, MayBeEmpty, Table
from crimedb._errors import (
    CannotAnalyzeError,
    Error,
    InputError,
    NoCompleteRowsError,
    PluginError,
    PluginWarning,
    check_limit,
    counted,
    listed,
)
from crimedb._files import read_text, write_whole
from crimedb._formula.formula import Design, Formula, Terms
from crimedb._formula.scaling import INTERCEPT, standardize
from crimedb._geometry import Points, Shapes, choose_crs, single_parts
from crimedb._hooks import Demo, hookimpl
from crimedb._ids import encode, locate
from crimedb._jobs import checkpoint, kernel, note, parallel_map, side_connection
from crimedb._layouts import IncidentLayout
from crimedb._models import Model, Models, model_columns
from crimedb._pictures import Canvas, Picture
from crimedb._sessions import contributions
from crimedb._space import Space
from crimedb._sql import identifier, literal
from crimedb._web import web_page
from crimedb._weights import Weights

__all__ = [
    "INTERCEPT",
    "Amounts",
    "AnyOrder",
    "Booleans",
    "CannotAnalyzeError",
    "Canvas",
    "Column",
    "ColumnOf",
    "Dates",
    "Demo",
    "Design",
    "Error",
    "Formula",
    "Frame",
    "GeometryColumn",
    "Ids",
    "IfLeftOut",
    "IncidentLayout",
    "InputError",
    "InputPath",
    "Integers",
    "KeepMissing",
    "Keys",
    "Level",
    "Lookup",
    "MayBeEmpty",
    "Metres",
    "Model",
    "Models",
    "NoCompleteRowsError",
    "Numbers",
    "OutputPath",
    "PerRow",
    "Picture",
    "PluginError",
    "PluginWarning",
    "Points",
    "Query",
    "Range",
    "RefuseMissing",
    "Relation",
    "Seed",
    "Shapes",
    "Space",
    "SqlType",
    "Summary",
    "Table",
    "Terms",
    "Texts",
    "Timestamps",
    "Values",
    "ValuesOf",
    "Weights",
    "check_limit",
    "checkpoint",
    "choose_crs",
    "connect",
    "contributions",
    "counted",
    "encode",
    "hookimpl",
    "identifier",
    "kernel",
    "listed",
    "literal",
    "locate",
    "model_columns",
    "note",
    "parallel_map",
    "read_text",
    "refusal",
    "register",
    "scalar_function",
    "side_connection",
    "single_parts",
    "standardize",
    "stats",
    "table_function",
    "web_page",
    "write_whole",
]


def __getattr__(name: str) -> ModuleType:
    # Ibis takes a second to import, so it waits until it is used.
    if name in ("ibis", "testing"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
