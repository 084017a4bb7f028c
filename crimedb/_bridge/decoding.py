"""Turn one packed column into what the function receives, and check its values."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crimedb._bridge.packing import COLUMN_NAMES, field
from crimedb._declare.kinds import (
    BOOLEAN,
    ID,
    INTEGER,
    KEY,
    NUMBER,
    POINT,
    SHAPE,
    VALUE,
    Kind,
    Range,
    Values,
)
from crimedb._declare.parameters import ColumnParameter
from crimedb._declare.query import PREFIX
from crimedb._errors import LARGEST_NUMBER, InputError
from crimedb._geometry import Points, Shapes, are_ordinary
from crimedb._space import Space

Mask = NDArray[np.bool_]
Describe = Callable[[NDArray[np.intp]], str]


def decode(column: ColumnParameter, packed: Mapping[str, Any], crs: str | None) -> tuple[Any, Mask]:
    """A column's values, and where they are missing. `crs` is for geometry that has none."""
    values = packed[field(column)].values
    if column.kind in (POINT, SHAPE):
        space = Space(column.name, packed[field(column, "crs")].as_py() or crs, _no_coordinates)
        geometry = (
            Shapes.from_wkb(values, space)
            if column.kind is SHAPE
            else _points(column, packed, space)
        )
        is_whole = are_ordinary(geometry)
        return geometry, np.zeros(len(geometry), bool) if is_whole else geometry.is_missing()
    decoded, missing = from_arrow(column.kind, values)
    if column.kind is VALUE:
        return Values(decoded, _name(column, packed)), missing
    return decoded, missing


def from_arrow(kind: Kind, values: Any) -> tuple[Any, Mask]:
    missing = values.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    if kind in (ID, KEY, VALUE):
        return values, missing
    if kind in (INTEGER, BOOLEAN) and values.null_count:
        values = values.fill_null(pa.scalar(0).cast(values.type))
        return np.ma.MaskedArray(values.to_numpy(zero_copy_only=False), missing), missing
    return values.to_numpy(zero_copy_only=False), missing


def take(values: Any, rows: NDArray[np.intp]) -> Any:
    """A copy of these rows, which the function is free to change."""
    taken = values.take(rows)
    is_whole = isinstance(taken, np.ma.MaskedArray) and not np.ma.getmaskarray(taken).any()
    return taken.data if is_whole else taken


def refuse_unfit(name: str, kind: Kind, example: str | None) -> None:
    if example is not None:
        shown = example if len(example) <= 40 else example[:37] + "..."
        raise InputError(f"{name} holds {shown!r}, which is not {kind.noun}; {kind.remedy}")


def refuse_out_of_range(name: str, column: ColumnParameter, values: Any, where: Describe) -> None:
    numbers = _numbers_in(column, values)
    # One quick pass clears most columns.
    if not all(np.einsum("i,i", each, each) < LARGEST_NUMBER**2 for each in numbers):
        _refuse_huge(name, np.fmax.reduce(np.abs(numbers)), where)
    bounds = column.hint.marker(Range)
    if bounds and (outside := np.ma.filled(bounds.excludes(values), False)).any():
        rows = np.flatnonzero(outside)
        raise InputError(
            f"{name} must be {bounds}, but is {values[rows[0]]:g}{where(rows)}; correct it or "
            "make it NULL"
        )


def _numbers_in(column: ColumnParameter, values: Any) -> list[Any]:
    if isinstance(values, Shapes) and values.points is not None:
        values = values.points
    if isinstance(values, Shapes):
        import shapely

        return list(shapely.bounds(values.geometries).T)
    if isinstance(values, Points):
        return [] if are_ordinary(values) else [values.x, values.y]
    if isinstance(values, Values) and pa.types.is_floating(values.array.type):
        return [np.asarray(values.array.to_numpy(zero_copy_only=False), dtype=float)]
    return [values] if column.kind is NUMBER else []


def _refuse_huge(name: str, sizes: Any, where: Describe) -> None:
    if (infinite := np.isinf(sizes)).any():
        raise InputError(
            f"{name} is infinite{where(np.flatnonzero(infinite))}; make it NULL there, as "
            "x / nullif(y, 0) does for a division by zero"
        )
    if (huge := sizes > LARGEST_NUMBER).any():
        raise InputError(
            f"{name} is beyond {LARGEST_NUMBER:g}{where(np.flatnonzero(huge))}; if that stands "
            "for no data make it NULL, and otherwise rescale it"
        )


def _name(column: ColumnParameter, packed: Mapping[str, Any]) -> str:
    """The name of the user's column or, for any other expression, that of the parameter."""
    written = packed.get(field(column, "name"))
    names = [name for name in packed[COLUMN_NAMES].as_py() if not name.startswith(PREFIX)]
    spellings = {name.lower(): name for name in names}
    return str(spellings.get(str(written).lower(), column.name))


def _no_coordinates() -> Any:
    raise AssertionError("in_one_space gives each column its final space")


def _points(column: ColumnParameter, packed: Mapping[str, Any], space: Space) -> Points:
    """SQL has found the centres, and sends the geometry of the rows for which it found none."""
    given = [packed[field(column, part)].values for part in ("values", "y")]
    x, y = (each.to_numpy(zero_copy_only=False) for each in given)
    if not given[0].null_count or not (rest := packed[field(column, "rest")].values).drop_null():
        return Points(x, y, space)
    import shapely

    shapes = Shapes.from_wkb(rest, space)
    is_shape = ~shapes.is_missing()
    shapes = shapes.take(np.flatnonzero(is_shape))
    centres = shapely.get_coordinates(shapely.centroid(shapes.geometries))
    if space.is_geographic:
        eastward = shapes.transformed(lambda x, y: (x % 360, y)).geometries
        west, _, east, _ = shapely.bounds(eastward).T
        crosses = east - west < 180
        centres[crosses] = shapely.get_coordinates(shapely.centroid(eastward[crosses]))
        centres[crosses, 0] = (centres[crosses, 0] + 180) % 360 - 180
    rows = np.flatnonzero(given[0].is_null())[is_shape]
    x[rows], y[rows] = centres.T
    return Points(x, y, space)
