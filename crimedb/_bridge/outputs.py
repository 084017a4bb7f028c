"""Check what a function returned, and turn it into the Arrow that its UDF gives back."""

import atexit
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from crimedb._bridge.inputs import Input, Selection
from crimedb._declare import kinds
from crimedb._declare.function import Function
from crimedb._declare.query import GROUP, ROW
from crimedb._declare.results import ResultColumn
from crimedb._errors import PluginError
from crimedb._geometry import Shapes
from crimedb._jobs import Note

ARROW_TYPES = {
    kinds.NUMBER: pa.float64(),
    kinds.INTEGER: pa.int64(),
    kinds.BOOLEAN: pa.bool_(),
    kinds.TEXT: pa.large_string(),
    kinds.DATE: pa.date32(),
    kinds.TIMESTAMP: pa.timestamp("us"),
}
Inputs = Mapping[str, Input]
Selections = Mapping[str, Selection]

# Arrow's threads free an answer after its query has ended, and abort the process if they ask for
# the GIL once Python is shutting down (apache/arrow#36389). There is no way to wait for them.
atexit.register(time.sleep, 0.02)


def from_result(
    function: Function, result: Any, notes: Sequence[Note], inputs: Inputs, selections: Selections
) -> Any:
    """One group's rows, as an Arrow table."""
    arrays, size = _checked(function, result, selections)
    arrays = {name: _repeated(values, size) for name, values in arrays.items()}
    return _complete(function, arrays, size, notes, inputs, selections)


def pack_summary(
    function: Function, result: Any, notes: Sequence[Note], selections: Selections
) -> Any:
    """A summary without groups. Plain values go once, and SQL repeats them."""
    arrays, size = _checked(function, result, selections)
    for column in function.columns_out:
        length = min(size, 1) if column.is_plain else size
        arrays[column.name] = _repeated(arrays[column.name], length)
    if function.has_notes:
        is_uniform = all(rows is None for _, rows in notes)
        arrays["notes"] = _notes(notes, min(size, 1) if is_uniform else size)
    return _as_lists(arrays)


def _repeated(values: Any, size: int) -> Any:
    return pa.repeat(values, size) if isinstance(values, pa.Scalar) else values


def _checked(function: Function, result: Any, selections: Selections) -> tuple[dict[str, Any], int]:
    """Each column as an Arrow array or scalar, and the number of rows."""
    assert function.result is not None
    if not isinstance(result, function.result):
        raise PluginError(
            f"returned a {type(result).__name__}; return a {function.result.__name__}"
        )
    returned = vars(result)
    declared = [column.name for column in function.columns_out]
    for name in [*declared, *returned]:
        if name not in returned:
            raise PluginError(f"returned no {name}; pass it to {function.result.__name__}(...)")
        if name not in declared:
            raise PluginError(f"returned {name}; annotate it in {function.result.__name__}")

    arrays = {c.name: to_arrow(c, returned[c.name]) for c in function.columns_out}
    lengths = {name: len(each) for name, each in arrays.items() if isinstance(each, pa.Array)}
    size = next(iter(lengths.values()), 1)
    if function.rows_of:
        size = len(selections[function.rows_of].kept)
    for name, length in lengths.items():
        if length != size:
            raise PluginError(
                f"returned {length:,} values of {name} for {size:,} rows; return one for each row"
            )
    for column in function.columns_out:
        if column.values_of and (source := function.column_named(column.values_of)):
            arrays[column.name] = _packed_positions(
                column, _repeated(arrays[column.name], size), selections[source.table]
            )
    return arrays, size


def from_failure(function: Function, reason: str, inputs: Inputs, selections: Selections) -> Any:
    """The rows of a group that could not be analysed."""
    size = len(selections[function.rows_of].kept) if function.rows_of else 1
    arrays = {c.name: pa.repeat(_scalar(c, None), size) for c in function.columns_out}
    return _complete(function, arrays, size, [(reason, None)], inputs, selections)


def in_groups(part: Any, packed_positions: Any) -> Any:
    """Mark each row with the position of one of its group's input rows."""
    return part.append_column(GROUP, pa.array(packed_positions + 1, pa.int64()))


def pack(parts: Sequence[Any]) -> Any:
    table = pa.concat_tables(parts, promote_options="permissive")
    return _as_lists({name: _as_one_array(table[name]) for name in table.column_names})


def _as_lists(columns: Mapping[str, Any]) -> Any:
    lists = [pa.ListArray.from_arrays([0, len(each)], each) for each in columns.values()]
    if GROUP not in columns:
        lists.append(pa.nulls(1, pa.list_(pa.int64())))
    return pa.StructArray.from_arrays(lists, list(dict.fromkeys([*columns, GROUP])))


def answer(values: Any) -> Any:
    return pa.StructArray.from_arrays(
        [pa.nulls(len(values), pa.string()), values], ["error", "value"]
    )


def failure(message: str, rows: int) -> Any:
    return pa.StructArray.from_arrays(
        [pa.repeat(message, rows), pa.nulls(rows)], ["error", "value"]
    )


def to_arrow(column: ResultColumn, value: Any) -> Any:
    """An Arrow array, or a scalar for a plain value. NaN becomes NULL."""
    arrow_type = ARROW_TYPES[column.kind] if column.kind else None
    if isinstance(value, Shapes):
        import shapely

        return pa.array(shapely.to_wkb(value.geometries), pa.large_binary())
    try:
        if isinstance(value, pa.Array | pa.ChunkedArray):
            value = _as_one_array(value)
            if not pa.types.is_floating(value.type):
                return value.cast(arrow_type) if arrow_type else value
            value = value.to_numpy(zero_copy_only=False)
        if value is None or isinstance(value, str) or not hasattr(value, "__len__"):
            return _scalar(column, value)
        # Arrow's own search for NaN is ten times as slow.
        is_whole = type(value) is np.ndarray and value.dtype == float and not np.isnan(value).any()
        return pa.array(value, arrow_type, from_pandas=not is_whole)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise PluginError(
            f"returned {column.name} with values that are not {column.sql_type} ({error}); "
            "convert them or change the annotation"
        ) from None


def _scalar(column: ResultColumn, value: Any) -> Any:
    arrow_type = ARROW_TYPES[column.kind] if column.kind else None
    plain = value.item() if isinstance(value, np.generic) else value
    return pa.scalar(plain, arrow_type, from_pandas=True)


def _as_one_array(values: Any) -> Any:
    if not isinstance(values, pa.ChunkedArray):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def _packed_positions(column: ResultColumn, positions: Any, selection: Selection) -> Any:
    try:
        return pa.array(selection.kept + 1).take(positions)
    except pa.ArrowIndexError:
        raise PluginError(
            f"returned positions in {column.name} beyond the {len(selection.kept):,} rows of "
            f"{column.values_of}; count them from 0"
        ) from None


def _complete(
    function: Function,
    arrays: dict[str, Any],
    size: int,
    notes: Sequence[Note],
    inputs: Inputs,
    selections: Selections,
) -> Any:
    """Add the notes and, to a per-row result, the row numbers and the rows that were left out."""
    if function.has_notes:
        arrays["notes"] = _notes(notes, size)
    if not function.rows_of:
        return pa.table(arrays)
    given, selection = inputs[function.rows_of], selections[function.rows_of]
    table = pa.table(arrays | {ROW: given.row_numbers[selection.kept]})
    left_out = selection.left_out
    if not len(left_out):
        return table
    blanks = {
        column.name: pa.repeat(_scalar(column, column.if_left_out), len(left_out))
        for column in function.columns_out
    }
    if function.has_notes:
        reasons = [
            (f"Left out: {name} is missing.", at[left_out]) for name, at in given.drops.items()
        ]
        blanks["notes"] = _notes(reasons, len(left_out))
    blank_table = pa.table(blanks | {ROW: given.row_numbers[left_out]})
    return pa.concat_tables([table, blank_table], promote_options="permissive")


def _notes(notes: Sequence[Note], size: int) -> Any:
    sentences = list(dict.fromkeys(sentence for sentence, _ in notes))
    applies = np.zeros((size, len(sentences)), dtype=bool)
    for sentence, rows in notes:
        if rows is not None and np.shape(rows) != (size,):
            raise PluginError("gave a note a mask of the wrong length; give one value for each row")
        applies[:, sentences.index(sentence)] |= True if rows is None else np.asarray(rows, bool)
    offsets = np.concatenate([[0], np.cumsum(applies.sum(axis=1))]).astype(np.int32)
    text = pa.array(sentences, pa.large_string()).take(np.nonzero(applies)[1])
    return pa.ListArray.from_arrays(offsets, text)
