"""Run a scalar function on one batch of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from crimedb._bridge import decoding, outputs
from crimedb._declare.function import Function
from crimedb._declare.kinds import KeepMissing, Kind
from crimedb._errors import PluginError


def run(function: Function, arguments: Sequence[Any]) -> Any:
    """`arguments` holds two arrays for each parameter: its values, and those that didn't fit."""
    size = len(arguments[0])
    columns, missing_in = {}, {}
    skipped = np.zeros(size, dtype=bool)
    for column, values, unfit in zip(
        function.columns, arguments[::2], arguments[1::2], strict=True
    ):
        if unfit.null_count < size:
            decoding.refuse_unfit(column.name, column.kind, unfit.drop_null()[0].as_py())
        decoded, missing = decoding.from_arrow(column.kind, values.combine_chunks())
        decoding.refuse_out_of_range(column.name, column, decoded, lambda rows: "")
        columns[column.name], missing_in[column.name] = decoded, missing
        if not (column.hint.optional or KeepMissing in column.hint.markers):
            skipped |= missing

    rows = np.flatnonzero(~skipped)
    taken = {name: decoding.take(values, rows) for name, values in columns.items()}
    if function.columns[0].hint.marker(Kind):
        returned = function.python(**taken) if len(rows) else []
    else:
        plain = [
            np.ma.MaskedArray(values, missing_in[name][rows]).tolist()
            for name, values in taken.items()
        ]
        returned = [
            function.python(**dict(zip(taken, row, strict=True)))
            for row in zip(*plain, strict=True)
        ]
    values = outputs.to_arrow(function.columns_out[0], returned)
    if not isinstance(values, pa.Array) or len(values) != len(rows):
        raise PluginError(f"returned the wrong number of values; return {len(rows):,}, one a row")
    return values.take(pa.array(np.cumsum(~skipped) - 1, mask=skipped))
