"""Run a table function's Python once for each group."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from crimedb import _geometry, _ids, _jobs
from crimedb._bridge import decoding, outputs, planner
from crimedb._bridge.inputs import Group, Input, Positions, Selection
from crimedb._declare.function import CRS_OPTION, Function, read_declaration
from crimedb._declare.kinds import Hint
from crimedb._declare.parameters import REQUIRED, TableParameter
from crimedb._declare.query import ROW
from crimedb._declare.tables import Frame, MayBeEmpty
from crimedb._errors import CannotAnalyzeError, InputError
from crimedb._jobs import Note
from crimedb._space import normal_crs
from crimedb._weights import Weights, weights_among, weights_from_edges

Selections = dict[str, Selection]
Shared = TypeVar("Shared")

# glibc keeps freed memory up to twice the largest block that it has freed, if that is under 32 MiB
# (see M_MMAP_THRESHOLD in mallopt(3)). After this one, which is never touched, the buffers of one
# large call serve the next, where fresh pages would take a fifth of its time.
np.empty(31 * 2**20, np.uint8)


def run(function: Function, options_json: str, packed: Sequence[Any]) -> Any:
    """The whole result, as one row of lists."""
    call = (_QueryCall if function.is_query else _Call)(function, options_json, packed)
    groups = next((each.groups for each in call.inputs.values() if each.groups), None)
    if groups is None:
        selections: Selections = {}
        result, notes = _analyze(call, None, selections)
        if not function.rows_of:
            return outputs.pack_summary(function, result, notes, selections)
        return outputs.pack([outputs.from_result(function, result, notes, call.inputs, selections)])
    parts, groups = _take_shortcut(call, groups)
    parts += _jobs.map_unless_quick(partial(_run_group, call), groups, not function.is_query)
    return outputs.pack(parts)


def _take_shortcut(call: "_Call", groups: list[Group]) -> tuple[list[Any], list[Group]]:
    """The rows of the groups that the function's shortcut can do, and the groups that are left."""
    function = call.function
    if function.shortcut is None:
        return [], groups
    [(name, given)] = call.inputs.items()
    whole = [group for group in groups if not len(given.select(group.rows).left_out)]
    if not whole:
        return [], groups
    rows = np.concatenate([group.rows for group in whole])
    numbers = np.repeat(np.arange(len(whole)), [len(group.rows) for group in whole])
    selections = {name: Selection(rows, rows[:0])}
    try:
        with _jobs.collecting_notes() as notes:
            found = function.shortcut(numbers, **call.arguments(selections))
    except InputError:  # The ordinary way says which group is at fault.
        found = None
    if found is None or not len(found[0]):
        return [], groups
    firsts = np.array([whole[number].rows[0] for number in found[0]])
    part = outputs.from_result(function, found[1], notes, call.inputs, selections)
    done = set(firsts.tolist())
    return [outputs.in_groups(part, firsts)], [each for each in groups if each.rows[0] not in done]


def _analyze(call: "_Call", group: Group | None, selections: Selections) -> tuple[Any, list[Note]]:
    """Call the function. `selections` is filled on the way, so that a failure can use it."""
    inputs = call.inputs
    # The rows that come back are chosen first, since a group that fails still returns them.
    for name in sorted(inputs, key=lambda name: name != call.function.rows_of):
        selections[name] = inputs[name].select(inputs[name].rows_for(group))
    for name, selection in selections.items():
        inputs[name].refuse_all_missing(selection)
    with _jobs.collecting_notes() as notes:
        return call.analyze(selections), notes


def _run_group(call: "_Call", group: Group) -> Any:
    function, inputs = call.function, call.inputs
    selections: Selections = {}
    try:
        result, notes = _analyze(call, group, selections)
        part = outputs.from_result(function, result, notes, inputs, selections)
    except InputError as error:
        can_go_on = not function.rows_of or function.rows_of in selections
        if not (isinstance(error, CannotAnalyzeError) and can_go_on):
            raise InputError(f"in the group {group.key or 'NULL'}, {error}") from None
        part = outputs.from_failure(function, f"Not analysed: {error}.", inputs, selections)
    if function.rows_of != function.grouped:
        return outputs.in_groups(part, np.full(len(part), group.rows[0]))
    return part


class _Call:
    """A function over columns, with its decoded arguments."""

    def __init__(self, function: Function, options_json: str, packed: Sequence[Any]) -> None:
        self.function = function
        self.options = chosen = planner.read_options(function, options_json)
        self._given = options_json, packed
        crs = (
            chosen.pop(CRS_OPTION.name) if any(p is CRS_OPTION for p in function.options) else None
        )
        crs = normal_crs(crs)
        self.inputs = {
            table.name: Input(table, function.columns_of(table), columns, crs)
            for table, columns in zip(
                planner.given_tables(function, options_json), packed, strict=True
            )
            if MayBeEmpty not in table.hint.markers or columns[0][ROW].is_valid
        }
        self._share_one_space(crs)
        self._shared: dict[Hashable, object] = {}
        self._sharing = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker decodes the packed columns for itself."""
        return _on_worker, (self.function.python, self.function.plugin, *self._given)

    def analyze(self, selections: Selections) -> Any:
        return self.function.python(**self.arguments(selections))

    def arguments(self, selections: Selections) -> dict[str, Any]:
        arguments: dict[str, Any] = dict.fromkeys(
            each.name for each in [*self.function.tables, *self.function.columns]
        )
        areas: Input | None = None
        for name, given in self.inputs.items():
            rows = selections[name].kept
            if given.table.is_weights:
                arguments[name] = self._weights(given, rows, areas, selections)
                continue
            table = arguments[name] = given.table.hint.base(
                given, rows, len(selections[name].left_out)
            )
            is_grouped = any(each.groups for each in self.inputs.values())
            if not (given.table.is_numbered or given.id_column or is_grouped or given.drops):
                columns = dict(given.values)
            else:
                columns = {key: decoding.take(values, rows) for key, values in given.values.items()}
            if is_grouped and not given.groups:
                # Groups run side by side, and GEOS crashes if two use one prepared geometry.
                columns |= {k: v.copy() for k, v in columns.items() if type(v) is _geometry.Shapes}
            fixed = {c.name: columns.pop(c.name, None) for c in given.table.fixed_columns}
            vars(table).update(fixed)
            arguments |= columns
            if not fixed:
                areas = given if given.id_column else areas
        return arguments | self.options

    def _weights(
        self, edges: Input, rows: Positions, areas: Input | None, selections: Selections
    ) -> Weights:
        """One group's weights, matched to the table with ids that comes before them, if any."""
        name, is_shared = edges.table.name, len(rows) == edges.size

        def build() -> Weights:
            columns = {
                key: each if is_shared else each.take(rows) for key, each in edges.values.items()
            }
            columns.setdefault("weight", np.ones(len(rows)))
            return weights_from_edges(name, **columns)

        weights = self._once((name, "weights"), build) if is_shared else build()
        if areas is None or areas.id_column is None:
            return weights.subset(np.arange(len(weights.ids)))
        all_ids, kept = areas.values[areas.id_column.name], selections[areas.table.name].kept
        ids = all_ids.take(kept)
        if is_shared:
            places = self._once((name, "places"), lambda: _ids.locate(all_ids, weights.ids))[kept]
        else:
            places = _ids.locate(ids, weights.ids)
        return weights_among(name, weights, areas.id_column.name, ids, places)

    def _once(self, key: Hashable, compute: Callable[[], Shared]) -> Shared:
        """What all the groups need, computed by the first to ask."""
        with self._sharing:
            if key not in self._shared:
                self._shared[key] = compute()
            return cast(Shared, self._shared[key])

    def _share_one_space(self, crs: str | None) -> None:
        owners = {
            given.label(column): (given, column.name)
            for given in self.inputs.values()
            for column in given.columns
            if column.name in given.stored_crs
        }
        if not owners:
            return
        if crs is not None:
            stored = {label: given.stored_crs[name] for label, (given, name) in owners.items()}
            _geometry.check_crs_option(crs, stored)
        columns = {label: given.values[name] for label, (given, name) in owners.items()}
        for label, column in _geometry.in_one_space(columns).items():
            given, name = owners[label]
            given.values[name] = column


class _QueryCall(_Call):
    """The Python that follows a function's own SQL."""

    def __init__(self, function: Function, options_json: str, packed: Sequence[Any]) -> None:
        self.function = function
        self._then = planner.write_query(
            function, planner.read_options(function, options_json)
        ).then
        name = function.grouped or next((table.name for table in function.tables), "its input")
        self.inputs = {name: Input(TableParameter(name, Hint(Frame), REQUIRED), [], packed[0])}

    def analyze(self, selections: Selections) -> Any:
        [(name, reduced)] = self.inputs.items()
        return self._then and self._then(reduced.all_columns.take(selections[name].kept))


def _on_worker(python: Callable[..., Any], plugin: str, options_json: str, packed: Any) -> _Call:
    build = partial(_Call, read_declaration(python, plugin), options_json)
    [call], _ = _jobs.run_on_worker(python.__name__, build, [packed])
    return call
