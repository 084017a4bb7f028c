"""Options: the constant arguments of a function, checked against their type hints."""

import datetime
import math
import typing
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from crimedb._declare.kinds import PYTHON_KINDS, Hint, Range
from crimedb._errors import InputError
from crimedb._files import matching_files, permitted_path
from crimedb._formula.formula import Formula, Terms
from crimedb._sql import literal

Seed: TypeAlias = Annotated[int, Range(at_least=0, at_most=2**63 - 1)]
Level: TypeAlias = Annotated[float, Range(above=0, below=1)]
Metres: TypeAlias = Annotated[float, Range(above=0)]
InputPath: TypeAlias = Annotated[Path, "read"]
OutputPath: TypeAlias = Annotated[Path, "write"]


def is_option_type(hint: Hint) -> bool:
    origin = typing.get_origin(hint.base)
    if origin is list:
        return is_option_type(Hint.read(typing.get_args(hint.base)[0]))
    return origin in (Literal, dict) or hint.base in (*PYTHON_KINDS, Path, Formula, Terms, Any)


def describe(hint: Hint) -> str:
    """What the option must be, in words."""
    origin, arguments = typing.get_origin(hint.base), typing.get_args(hint.base)
    if origin is Literal:
        *others, last = (literal(choice) for choice in arguments)
        return f"{', '.join(others)} or {last}" if others else last
    if origin is list:
        return f"a list, each item {describe(Hint.read(arguments[0]))}"
    if origin is dict:
        return "a struct"
    if hint.base not in PYTHON_KINDS:
        nouns = {Path: "a file name", Formula: "a formula in quotes", Terms: "terms in quotes"}
        return nouns.get(hint.base, "any value")
    bounds = hint.marker(Range)
    return PYTHON_KINDS[hint.base].noun + (f", {bounds}" if bounds else "")


def convert(name: str, hint: Hint, given: Any) -> Any:
    """Turn an option's value, as JSON carries it, into its declared type."""
    try:
        return _convert(name, hint, given)
    except InputError:
        raise
    except (ValueError, OverflowError):
        shown = repr(given) if isinstance(given, float) else literal(given)
        raise InputError(f"{name} must be {describe(hint)}, not {shown}") from None


def _convert(name: str, hint: Hint, given: Any) -> Any:
    base, origin = hint.base, typing.get_origin(hint.base)
    if base is Any or (given is None and hint.optional):
        return given
    if origin is list and given is not None:
        item_hint = Hint.read(typing.get_args(base)[0])
        items = given if isinstance(given, list) else [given]
        if "read" in item_hint.markers and items and all(isinstance(i, str) for i in items):
            return list(
                dict.fromkeys(path for each in items for path in matching_files(name, each))
            )
        if "read" in item_hint.markers:
            raise ValueError(given)
        return [_convert(name, item_hint, item) for item in items]
    if origin is Literal:
        for choice in typing.get_args(base):
            if str(choice).lower() == str(given).lower():
                return choice
    elif base in (int, float) and type(given) in (int, float):
        bounds = hint.marker(Range)
        fits = math.isfinite(given) and (base is float or int(given) == given)
        if fits and not (bounds and bounds.excludes(given)):
            return base(given)
    elif type(given) is (origin or base):
        return given
    elif isinstance(given, str) and base in (Formula, Terms):
        return base(given)
    elif isinstance(given, str) and base is Path:
        return _path(name, hint, given)
    elif isinstance(given, str) and base in (datetime.date, datetime.datetime):
        moment = datetime.datetime.fromisoformat(given)
        return moment if base is datetime.datetime else moment.date()
    raise ValueError(given)


def _path(name: str, hint: Hint, given: str) -> Path:
    path = permitted_path(name, given)
    if "read" in hint.markers and not path.is_file():
        raise InputError(f"{name} {given!r} is not a file; check its spelling and folder")
    if "write" in hint.markers and (path.is_dir() or not path.parent.is_dir()):
        raise InputError(f"{name} {given!r} can't be written; name a file in an existing folder")
    return path
