"""A packed table argument: its groups, its missing rows, and its rows in a fixed order."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crimedb import _ids
from crimedb._bridge import decoding
from crimedb._bridge.packing import COLUMN_NAMES, ORDER, STORED_GROUP, field
from crimedb._bridge.planner import no_rows
from crimedb._declare.kinds import ID, POINT, SHAPE, KeepMissing, RefuseMissing
from crimedb._declare.parameters import ColumnParameter, TableParameter
from crimedb._declare.query import GROUP, PREFIX, ROW
from crimedb._errors import SHOWN_EXAMPLES, CannotAnalyzeError, InputError, counted, examples

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Group:
    key: str | None
    rows: Positions


@dataclass(frozen=True)
class Selection:
    """One group's rows of one table, as positions in the packed lists."""

    kept: Positions
    left_out: Positions


class Input:
    """One table argument, decoded and checked.

    Attributes:
        values: Each column that was given, by name, for all the rows.
        drops: Where each column that leaves rows out is missing.
    """

    def __init__(
        self,
        table: TableParameter,
        columns: Sequence[ColumnParameter],
        packed: Any,
        crs: str | None = None,
    ) -> None:
        self.table = table
        self.name = table.name
        self.cache: dict[object, object] = {}
        self.packed = dict(packed[0].items())
        sized = self.packed[ROW if table.is_numbered else field(columns[0])]
        if not sized.is_valid:
            raise InputError(no_rows(table.name))
        self.size = len(sized)
        self.columns = [column for column in columns if self._is_given(column)]
        self.id_column = next((column for column in self.columns if column.kind is ID), None)
        self.values: dict[str, Any] = {}
        self.drops: dict[str, decoding.Mask] = {}
        missing = {}
        for column in self.columns:
            if (unfit := self.packed.get(field(column, "unfit"))) is not None:
                decoding.refuse_unfit(self.label(column), column.kind, unfit.as_py())
            self.values[column.name], missing[column.name] = decoding.decode(
                column, self.packed, crs
            )
        for column in self.columns:
            self._check(column, missing[column.name])

    def label(self, column: ColumnParameter) -> str:
        return f"{self.table.name}.{column.name}" if column.is_fixed else column.name

    @property
    def stored_crs(self) -> dict[str, str | None]:
        return {
            column.name: self.packed[field(column, "crs")].as_py() or None
            for column in self.columns
            if column.kind in (POINT, SHAPE)
        }

    @cached_property
    def row_numbers(self) -> NDArray[np.int64]:
        return np.asarray(self.packed[ROW].values)

    @cached_property
    def all_rows(self) -> Positions:
        """An order that depends on the values alone, so that no result depends on row order."""
        if self.id_column:
            return np.asarray(pc.sort_indices(self.values[self.id_column.name])).astype(np.intp)
        if ORDER in self.packed:
            return np.argsort(np.asarray(self.packed[ORDER].values))
        return np.arange(self.size)

    @cached_property
    def groups(self) -> list[Group] | None:
        """The groups that `by` makes of this table, if it does."""
        return self._split(self.packed[GROUP].values) if GROUP in self.packed else None

    @cached_property
    def stored_groups(self) -> dict[str | None, Positions]:
        """The groups of a table that is itself the result of a call with `by`."""
        keys = self.packed.get(STORED_GROUP)
        if keys is None or not keys.is_valid:
            return {}
        return {group.key: group.rows for group in self._split(keys.values)}

    def rows_for(self, group: Group | None) -> Positions:
        """The rows that take part in one group's analysis."""
        if group is not None and self.groups is not None:
            return group.rows
        if group is not None and self.stored_groups:
            if group.key not in self.stored_groups:
                raise CannotAnalyzeError(
                    f"{self.table.name} was made with by and lacks this group; make it with the "
                    "same by, or drop its grp column to use it for every group"
                )
            return self.stored_groups[group.key]
        if len(self.stored_groups) > 1:
            raise InputError(
                f"{self.table.name} was made with by and holds {len(self.stored_groups)} groups "
                "in grp; give this call the same by, or filter it to one group"
            )
        return self.all_rows

    def select(self, rows: Positions) -> Selection:
        if self.id_column:
            self._refuse_duplicates(self.id_column, rows)
        if not self.drops:
            return Selection(rows, rows[:0])
        dropped = np.logical_or.reduce([mask[rows] for mask in self.drops.values()])
        return Selection(rows[~dropped], rows[dropped])

    def refuse_all_missing(self, selection: Selection) -> None:
        if not len(selection.kept):
            lacking = [name for name, mask in self.drops.items() if mask[selection.left_out].any()]
            raise CannotAnalyzeError(
                f"{' or '.join(lacking)} is missing in every row of {self.table.name}; check the "
                "column and any join that made it"
            )

    def is_argument(self, name: str, rows: Positions) -> bool:
        """Whether, on these rows, a column of the table equals one of the column arguments."""

        def is_equal(argument: ColumnParameter, rows: Positions) -> bool:
            column = self.all_columns[name].take(rows).combine_chunks()
            given = self.packed[field(argument)].values.take(rows)
            with contextlib.suppress(pa.ArrowException):
                return bool(given.type != pa.bool_() and column.cast(given.type).equals(given))
            return False

        # A cast that fails is slow, and the first few rows rule most columns out.
        return any(is_equal(each, rows[:10]) and is_equal(each, rows) for each in self.columns)

    def describe(self, rows: Positions) -> str:
        """Count rows and name a few, by id or else by number."""
        if self.table.is_weights:
            ends = [self.values[end].take(rows[:SHOWN_EXAMPLES]) for end in ("focal", "neighbor")]
            names = [f"{one.as_py()!r} to {two.as_py()!r}" for one, two in zip(*ends, strict=True)]
            return f"{counted(len(rows), 'link')} ({examples(names, len(rows))})"
        if not self.table.is_numbered:
            return counted(len(rows), "row")
        ids = self.values[self.id_column.name].take(rows) if self.id_column else None
        if self.id_column and ids is not None and not ids.null_count:
            shown = f"{self.id_column.name} {_ids.show(_ids.distinct(ids))}"
        else:
            shown = f"row {examples(np.sort(self.row_numbers[rows]).tolist(), len(rows))}"
        return f"{counted(len(rows), 'row')} ({shown})"

    @cached_property
    def column_names(self) -> dict[str, str]:
        """The table's own columns, by their names in lower case."""
        listed = self.packed.get(COLUMN_NAMES)
        names = list(self.packed) if listed is None else listed.as_py()
        return {name.lower(): name for name in names if not name.startswith(PREFIX)}

    @cached_property
    def all_columns(self) -> Any:
        names = [name for name in self.packed if not name.startswith(PREFIX)]
        return pa.table({name: self.packed[name].values for name in names})

    def _is_given(self, column: ColumnParameter) -> bool:
        if not column.is_fixed:
            return bool(self.packed[field(column)].is_valid)
        names = list(self.column_names.values())
        if column.name.lower() in self.column_names:
            return True
        # A bare pair of columns is a list of neighbours. With more, one may be a misnamed weight.
        is_pairs = self.table.is_weights and len(names) == 2 and column.name == "weight"
        if column.required and not is_pairs:
            needed = [each.name for each in self.table.fixed_columns if each.required]
            raise InputError(
                f"{self.table.name} has no column {column.name}, only {', '.join(names)}; it "
                f"needs {', '.join(needed)}"
            )
        return False

    def _check(self, column: ColumnParameter, missing: decoding.Mask) -> None:
        label, values = self.label(column), self.values[column.name]
        decoding.refuse_out_of_range(label, column, values, lambda at: f" in {self.describe(at)}")
        if not missing.any() or KeepMissing in column.hint.markers:
            return
        if RefuseMissing in column.hint.markers:
            raise InputError(
                f"{label} is missing in {self.describe(np.flatnonzero(missing))}; fill it in or "
                "filter those rows out"
            )
        self.drops[label] = missing

    def _split(self, keys: Any) -> list[Group]:
        distinct = _ids.distinct(keys)
        codes = _ids.locate(keys, distinct)[self.all_rows]
        # NumPy sorts small integers in linear time.
        small = codes.astype(np.min_scalar_type(len(distinct)))
        rows = self.all_rows[np.argsort(small, kind="stable")]
        parts = np.split(rows, np.cumsum(np.bincount(codes))[:-1])
        names = distinct.cast(pa.string()).to_pylist()
        return [Group(name, part) for name, part in zip(names, parts, strict=True)]

    def _refuse_duplicates(self, column: ColumnParameter, rows: Positions) -> None:
        ids = self.values[column.name].take(rows)
        repeated = pc.unique(ids[1:].filter(pc.equal(ids[1:], ids[:-1])))
        if len(repeated):
            raise InputError(
                f"{self.label(column)} has {counted(len(repeated), 'duplicate value')} "
                f"({_ids.show(repeated)}); keep one row for each, or for a panel add by := year"
            )
