"""Place survey records in the census's cells, and pool those that share all their cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

import crimedb
from crimedb_microsim.census import Census
from crimedb_microsim.labels import Floats, Numbered, Positions, a_row_of_each, quoted

# DuckDB reads a column of yes and no as BOOLEAN.
_TRUTH = {"yes": "true", "no": "false"}


@dataclass(frozen=True)
class Patterns:
    """A pattern is one cell from each table. The constraints can't tell its records apart.

    Attributes:
        cells: Tables by patterns.
        records: The survey's usable rows, in the order of their patterns.
        of_record, record_weights: The pattern and the survey weight of each of those.
        left_out: Notes on the other rows.
    """

    cells: Positions
    records: Positions
    of_record: Positions
    record_weights: Floats
    left_out: list[str]

    @classmethod
    def of(cls, survey: crimedb.Frame, weight: Floats | None, census: Census) -> "Patterns":
        weight = np.ones(len(survey)) if weight is None else weight
        cells, left_out = place_records(survey, census)
        usable = np.flatnonzero((cells >= 0).all(axis=0) & (weight > 0))
        _refuse_cells_without_records(cells[:, usable], census, left_out)
        if survey.n_dropped:
            left_out.append(f"Left out for a missing value: {_records(survey.n_dropped)}.")
        codes = number_columns(cells[:, usable])
        order = np.argsort(codes, kind="stable")
        records = usable[order]
        pattern_cells = np.ascontiguousarray(cells[:, usable[a_row_of_each(codes)]])
        return cls(pattern_cells, records, codes[order], weight[records] / weight.max(), left_out)

    def __len__(self) -> int:
        return int(self.cells.shape[1])

    def total(self, values: Floats) -> Floats:
        """Add up values for `records` into values for patterns."""
        return np.add.reduceat(values, self._edges[:-1])

    @cached_property
    def weights(self) -> Floats:
        return self.total(self.record_weights)

    @cached_property
    def shares(self) -> Floats:
        """Each record's part of its pattern's weight."""
        return self.record_weights / self.weights[self.of_record]

    def record_at(self, patterns: Positions, fractions: Floats) -> Positions:
        """The record that lies this far through its pattern's weight, as a place in `records`."""
        found = np.searchsorted(self._cumulative_shares, patterns + fractions, side="right")
        return np.clip(found, self._edges[patterns], self._edges[patterns + 1] - 1)

    @cached_property
    def _edges(self) -> Positions:
        return np.searchsorted(self.of_record, np.arange(len(self) + 1))

    @cached_property
    def _cumulative_shares(self) -> Floats:
        return np.cumsum(self.shares)


def number_columns(codes: Positions) -> Positions:
    """Give equal columns of a matrix of codes equal numbers, from 0 up in their sorted order."""
    numbers = np.zeros(codes.shape[1], np.intp)
    for row in codes:
        numbers = np.unique(numbers * (row.max() + 1) + row, return_inverse=True)[1]
    return numbers


def place_records(survey: crimedb.Frame, census: Census) -> tuple[Positions, list[str]]:
    """Each record's cell in each table, or -1, and notes on those that have none."""
    cells = np.empty((len(census.tables), len(survey)), np.intp)
    notes = []
    for placed, variable, table in zip(cells, census.variables, census.tables, strict=True):
        values = _survey_values(survey, variable)
        exact = {census.cells.labels[cell]: cell for cell in range(table.start, table.stop)}
        alike = {_plain(label): cell for label, cell in exact.items()}
        matches = [exact.get(label, alike.get(_plain(label), -1)) for label in values.labels]
        placed[:] = np.array([*matches, -1])[values.codes]
        if missing := int((values.codes < 0).sum()):
            notes.append(f"Left out for a missing {variable}: {_records(missing)}.")
        if unknown := int((placed < 0).sum()) - missing:
            labels = [label for label, cell in zip(values.labels, matches, strict=True) if cell < 0]
            notes.append(
                f"Left out because the constraints have no {variable} of {quoted(labels)}: "
                f"{_records(unknown)}."
            )
    return cells, notes


def _records(number: int) -> str:
    return crimedb.counted(number, "survey record")


def _survey_values(survey: crimedb.Frame, variable: str) -> Numbered:
    name = survey.find(variable)
    if name is None:
        raise crimedb.InputError(
            f"constraints has the variable {variable}, but survey has no such column; make it in "
            "SQL, as sex || '_' || age_band makes a cross-table, or drop that variable"
        )
    try:
        return Numbered.of(survey.columns[name])
    except pa.ArrowException:
        raise crimedb.InputError(
            f"survey's column {name} can't be matched with categories; cast it to VARCHAR"
        ) from None


def _plain(label: str) -> str | float:
    """A label without the differences that mean nothing: case, padding, 1 against 1.0."""
    try:
        return float(label)
    except ValueError:
        folded = label.strip().casefold()
        return _TRUTH.get(folded, folded)


def _refuse_cells_without_records(cells: Positions, census: Census, left_out: list[str]) -> None:
    if not census.counts.any():
        raise crimedb.CannotAnalyzeError("constraints counts nobody in any zone; check its count")
    lacking = census.counts.sum(axis=0) > 0
    lacking[cells.ravel()] = False
    for variable, table in zip(census.variables, census.tables, strict=True):
        labels = [census.cells.labels[table][each] for each in np.flatnonzero(lacking[table])]
        if labels:
            causes = "; ".join(note[0].lower() + note[1:-1] for note in left_out)
            raise crimedb.CannotAnalyzeError(
                f"constraints counts people whose {variable} is {quoted(labels)}, but survey has "
                f"no such record with a weight{f' ({causes})' * bool(causes)}; spell the category "
                "alike in both, merge it with another, or drop it if it is a total"
            )
