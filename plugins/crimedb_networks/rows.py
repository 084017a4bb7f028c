"""A source's rows, as the states of a network's variables."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import crimedb
from crimedb import Integers, Numbers
from crimedb_networks.network import Network
from crimedb_networks.variables import UNKNOWN, Column, Variable, few, nearest


class Rows:
    """A source's rows that have a weight above 0."""

    def __init__(self, source: crimedb.Frame, weight: Numbers | None = None) -> None:
        self.source = source
        self.kept = np.arange(len(source)) if weight is None else np.flatnonzero(weight)
        self.weights = None if weight is None else weight[self.kept]
        self.n = len(self.kept)
        self.n_dropped = source.n_dropped + len(source) - self.n
        if not self.n:
            raise crimedb.CannotAnalyzeError("weight is 0 in every row; check the column")

    @property
    def row_weights(self) -> Numbers:
        return np.ones(self.n) if self.weights is None else self.weights

    def note_dropped(self) -> None:
        if self.n_dropped:
            crimedb.note(f"Rows left out for a missing or zero weight: {self.n_dropped:,}.")

    def column(self, name: str) -> Column | None:
        """None if the column is of a type that has no states."""
        array = self.source.columns[name]
        array = array if self.n == len(array) else array.take(self.kept)
        if pa.types.is_floating(array.type) and pc.any(pc.is_inf(array)).as_py():
            rows = self.source.describe(self.kept[np.isinf(array.to_numpy())])
            raise crimedb.InputError(f"{name} is infinite in {rows}; make it NULL there")
        return Column(array) if Column.can_hold(array.type) else None

    def column_of(self, variable: Variable) -> Column:
        name = self.source.find(variable.name)
        if name is None:
            raise crimedb.InputError(
                f"source has no column {variable.name}, which is a variable of the network; add "
                f"it, or rename one of {nearest(variable.name, self.source.names)}"
            )
        if (column := self.column(name)) is None:
            raise crimedb.InputError(f"source.{name} is not text, a number or a date; cast it")
        return column

    def states_of(self, variable: Variable) -> Integers:
        column = self.column_of(variable)
        return np.asarray(variable.lookup(column)[column.index])


def complete_rows(network: Network, rows: Rows) -> tuple[Integers, Numbers]:
    """Each variable's states, and the weights, in the rows where the network knows every value."""
    codes = np.array([rows.states_of(variable).astype(np.int16) for variable in network.variables])
    is_unknown = codes == UNKNOWN
    is_whole = ~is_unknown.any(axis=0)
    lacking = few([network.names[at] for at in np.flatnonzero(is_unknown.any(axis=1))])
    if not is_whole.any():
        raise crimedb.CannotAnalyzeError(
            f"every row of source has a state that the network lacks, in {lacking}; code the "
            "columns as they were when it was fitted"
        )
    if not is_whole.all():
        crimedb.note(
            f"Rows left out for a state that the network lacks, in {lacking}: "
            f"{np.count_nonzero(~is_whole):,}."
        )
    return codes.compress(is_whole, axis=1), rows.row_weights[is_whole]


def note_weights(network: Network, rows: Rows) -> None:
    rows.note_dropped()
    if network.is_weighted and rows.weights is None:
        crimedb.note("The network was fitted with weights and these rows have none: add weight.")
