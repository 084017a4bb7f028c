"""Read and check the geometry that the functions are given."""

from typing import Any

import numpy as np
import shapely

import crimedb


def decoded(wkb: Any) -> Any:
    return shapely.from_wkb(wkb.to_numpy(), on_invalid="fix")


def polygons(argument: str, shapes: Any) -> Any:
    if len(others := shapes[shapely.get_dimensions(shapes) != 2]):
        raise crimedb.InputError(
            f"{argument} must hold polygons, not a {others[0].geom_type}; check the order of the "
            "arguments, or give it an area with ST_Buffer"
        )
    if not np.isfinite(shapely.bounds(shapes)).all():
        raise crimedb.InputError(f"{argument} has infinite coordinates; check its CRS")
    return shapes
