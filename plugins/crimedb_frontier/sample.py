"""From a formula and a panel to the rows and columns that a fit uses, or that a model needs."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import crimedb
from crimedb import Design, Integers, Numbers
from crimedb_frontier.areas import Areas
from crimedb_frontier.panel import Panel
from crimedb_frontier.periods import Clock

MAX_PERIODS = 1_000
MAX_CELLS = 250_000_000
LAGGED = re.compile(r"lag\((?P<inner>.+?)(?:, (?P<periods>\d+))?\)")


@dataclass(frozen=True)
class Sample:
    """The complete rows, area by area.

    Attributes:
        rows: Their positions in the source.
        y: The response less any offset.
        x: The formula's columns, then the period effects.
        age: Periods before the last, if the one-sided term decays.
        determinants: What mu depends on, if anything.
        state: All that `restore` needs.
    """

    source: crimedb.Frame
    panel: Panel
    design: Design
    rows: Integers
    areas: Areas
    response: Numbers
    y: Numbers
    x: Numbers
    names: list[str]
    age: Numbers | None
    instruments: Numbers
    instrument_names: list[str]
    determinants: Numbers | None
    determinant_names: list[str]
    state: dict[str, Any]

    @property
    def endogenous(self) -> list[int]:
        return [self.names.index(name) for name in self.state["endogenous"]]

    @property
    def exogenous(self) -> list[int]:
        return [n for n, name in enumerate(self.names) if name not in self.state["endogenous"]]

    def clusters(self, cluster: Any) -> Integers | None:
        """Each area's cluster."""
        codes = self.design.clusters(cluster, self.rows)
        if codes is None:
            return None
        by_area: Integers = codes[self.areas.starts]
        if (np.repeat(by_area, self.areas.sizes) != codes).any():
            raise crimedb.InputError(
                "cluster changes within an area; give id itself, or a region that holds whole areas"
            )
        return by_area


def orthogonalized(matrix: Numbers, names: Sequence[str]) -> tuple[Numbers, Numbers]:
    """Orthogonal columns of mean square 1 that span the same, and B with matrix @ B = them.

    Collinear columns are named in an error.
    """
    scaled = np.array(matrix, order="F")
    back = crimedb.standardize(scaled, names)
    whitening = np.linalg.inv(np.linalg.cholesky(scaled.T @ scaled / len(scaled))).T
    return (whitening.T @ scaled.T).T, back @ whitening


def build(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    panel: Panel,
    period_effects: bool,
    time_varying: bool = False,
    endogenous: Sequence[str] | None = None,
    instrument_lags: Sequence[int] = (),
    determinants: crimedb.Terms | None = None,
) -> Sample:
    previous = panel.earlier(1, "lag()") if formula.uses_lag else None
    design = formula.design(source, previous)
    if not design.has_intercept:
        raise crimedb.InputError("formula has no intercept, so the frontier has no level; keep it")
    named = [_terms_named(name, design, source) for name in endogenous or ()]
    terms = list(dict.fromkeys(term for found in named for term in found))
    variables = dict.fromkeys(_variable(term, instrument_lags) for term in terms)
    state: dict[str, Any] = {
        "design": design.state,
        "uses_lag": previous is not None,
        "clock": panel.clock and dataclasses.asdict(panel.clock),
        "endogenous": terms,
        "instruments": [_alone(variable, source, previous).state for variable in variables],
        "instrument_lags": sorted(set(instrument_lags)),
        "determinants": determinants and determinants.design(source).state,
        "periods": [],
        "last": None,
    }
    sample = _assemble(state, design, source, panel, previous)
    state["is_panel"] = sample.areas.is_panel
    if time_varying:
        state["last"] = int(panel.times("time_varying")[0][sample.rows].max())
        if not sample.areas.is_panel:
            raise crimedb.CannotAnalyzeError(
                "time_varying needs areas that are seen in several periods; add periods or drop it"
            )
    timed = {"lag()": state["uses_lag"], "endogenous": terms, "time_varying": time_varying}
    if purpose := next((name for name, is_used in timed.items() if is_used), None):
        panel.note_gaps(purpose)
    if period_effects and sample.areas.is_panel and panel.labels:
        state["periods"] = _periods_needed(sample)
    return _with_time(sample)


def restore(state: Mapping[str, Any], source: crimedb.Frame, id: Any, period: Any) -> Sample:
    needs_period = state["uses_lag"] or state["endogenous"] or state["periods"]
    needs_period = needs_period or state["last"] is not None
    if (id is None and (state["is_panel"] or needs_period)) or (period is None and needs_period):
        raise crimedb.InputError(
            f"the model was fitted on a panel; give id{' and period' * bool(needs_period)} as in "
            "the fit"
        )
    if not (state["is_panel"] or needs_period):
        id = None
    clock = state["clock"] and Clock(**state["clock"])
    panel = Panel.read(source, id, period if needs_period else None, clock)
    previous = panel.earlier(1, "lag()") if state["uses_lag"] else None
    design = Design.restore(state["design"], source, previous)
    return _with_time(_assemble(dict(state), design, source, panel, previous))


def _assemble(
    state: dict[str, Any],
    design: Design,
    source: crimedb.Frame,
    panel: Panel,
    previous: Integers | None,
) -> Sample:
    if np.isinf(design.response).any():
        raise crimedb.InputError(
            f"{design.response_name} is infinite in "
            f"{source.describe(design.rows[np.isinf(design.response)])}; leave them out"
        )
    instruments, names = [np.empty((len(source), 0))], []
    for stored in state["instruments"]:
        variable = Design.restore(stored, source, previous)
        values = np.r_[source.on_all_rows(variable.rows, variable.response[:, None]), [[np.nan]]]
        for lag in state["instrument_lags"]:
            instruments.append(values[panel.earlier(lag, "endogenous")])
            names.append(f"lag({variable.response_name}, {lag})")
    extra = np.hstack(instruments)
    shifters = state["determinants"] and Design.restore(state["determinants"], source)
    if shifters:
        if shifters.offset is not None:
            raise crimedb.InputError("determinants can't hold offset(); drop it")
        extra = np.hstack([extra, source.on_all_rows(shifters.rows, shifters.matrix)])
    kept = np.flatnonzero(np.isfinite(extra[design.rows]).all(axis=1) & ~np.isnan(design.response))
    if np.isnan(design.response).all():
        raise crimedb.CannotAnalyzeError(
            f"source has no values of {design.response_name}, from which the shares are read; give "
            "the columns of the formula's left side too"
        )
    if not len(kept):
        raise crimedb.CannotAnalyzeError(
            f"no row has the formula's values and {', '.join(names) or 'the determinants'}; add "
            "earlier periods, or ask for less"
        )
    order, areas = panel.arrange(design.rows[kept])
    kept = kept[order]
    rows, response = design.rows[kept], design.response[kept]
    return Sample(
        source=source,
        panel=panel,
        design=design,
        rows=rows,
        areas=areas,
        response=response,
        y=response if design.offset is None else response - design.offset[kept],
        x=design.matrix[kept],
        names=design.names,
        age=None,
        instruments=extra[rows, : len(names)],
        instrument_names=names,
        determinants=extra[rows, len(names) :] if shifters else None,
        determinant_names=shifters.names if shifters else [],
        state=state,
    )


def _with_time(sample: Sample) -> Sample:
    """Add the period effects and the ages that the state asks for."""
    state, panel = sample.state, sample.panel
    if state["last"] is not None:
        ticks, step = panel.times("time_varying")
        sample = dataclasses.replace(sample, age=(state["last"] - ticks[sample.rows]) / step)
    if not state["periods"]:
        return sample
    places = {label: place for place, label in enumerate(state["periods"])}
    periods = panel.period[sample.rows]
    codes = np.array([places.get(label, -1) for label in panel.labels])[periods]
    if codes.min() < 0:
        raise crimedb.CannotAnalyzeError(
            f"period holds {panel.labels[periods[codes.argmin()]]}, which the model never saw; "
            "filter those rows out or fit again"
        )
    return dataclasses.replace(
        sample,
        x=np.hstack([sample.x, codes[:, None] == np.arange(1, len(places))]),
        names=[*sample.names, *(f"period[T.{label}]" for label in state["periods"][1:])],
    )


def _periods_needed(sample: Sample) -> list[str]:
    """The periods that get an effect: none if the formula holds them already."""
    present, codes = np.unique(sample.panel.period[sample.rows], return_inverse=True)
    remedy = "use longer periods, or period_effects := false"
    crimedb.check_limit(len(present), MAX_PERIODS, "period effects", remedy)
    crimedb.check_limit(len(present) * len(codes), MAX_CELLS, "cells of period effects", remedy)
    example = np.empty(len(present), dtype=int)
    example[codes] = np.arange(len(codes))
    by_period = sample.x[example]
    is_common = (by_period[codes] == sample.x).all(axis=0)
    if is_common.sum() >= len(present):
        return []
    if is_common[1:].any() and np.ptp(by_period[:, 1 + is_common[1:].argmax()]):
        raise crimedb.CannotAnalyzeError(
            f"{sample.names[1 + is_common[1:].argmax()]} is the same for all areas in a period, so "
            "the period effects hold it already; drop it, or give period_effects := false"
        )
    return [sample.panel.labels[code] for code in present]


def _alone(term: str, source: crimedb.Frame, previous: Integers | None) -> Design:
    """A term by itself, as the response of a design."""
    quoted = '"' + term.replace('"', '""') + '"' if source.find(term) else term
    return crimedb.Formula(f"{quoted} ~ 1").design(source, previous)


def _terms_named(name: str, design: Design, source: crimedb.Frame) -> list[str]:
    """The term that is spelled so, or else the terms that use a column of that name."""

    def plain(text: str) -> str:
        return re.sub(r"[\s`\"]", "", text.lower()).replace("^", "**").replace("ln(", "log(")

    labels = list(design.terms)[1:]
    found = [label for label in labels if plain(label) == plain(name)]
    if not found and (column := source.find(name)):
        places = set(design.columns.get(column, ()))
        found = [label for label in labels if places.intersection(design.terms[label])]
    if not found:
        raise crimedb.InputError(
            f"endogenous names {name!r}, which is not a term of the formula; choose from "
            f"{', '.join(labels) or 'the terms on its right side'}"
        )
    for label in found:
        if label not in design.names or (":" in label and not source.find(label)):
            raise crimedb.InputError(
                f"endogenous names {label}, which is not a single number; make it a column in SQL"
            )
    return found


def _variable(term: str, lags: Sequence[int]) -> str:
    """What is lagged to instrument a term: x for both x and lag(x)."""
    lagged = LAGGED.fullmatch(term)
    own_lag = int(lagged["periods"] or 1) if lagged else 0
    if min(lags, default=0) <= own_lag:
        raise crimedb.InputError(
            f"instrument_lags must reach further back than {term}; give [{own_lag + 1}] or more"
        )
    return lagged["inner"] if lagged else term
