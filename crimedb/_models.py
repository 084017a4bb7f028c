"""Fitted models as rows: the columns that all share, and reading them back."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from crimedb._declare.kinds import Texts
from crimedb._declare.results import SqlType, Summary
from crimedb._declare.tables import Table
from crimedb._errors import Error, InputError

# The version of the JSON's envelope and of a stored design. Each kind of model also has its own.
FORMAT = 1
CONFIDENCE = 0.95
COEFFICIENT_FIELDS = ("term", "estimate", "std_error", "z", "p_value", "ci_low", "ci_high")
COEFFICIENTS = f"STRUCT(term VARCHAR, {' DOUBLE, '.join(COEFFICIENT_FIELDS[1:])} DOUBLE)[]"


class Model(Summary):
    """Subclass this, annotate the model's own statistics, and fill the rest by `model_columns`."""

    kind: str
    formula: str | None
    n: int
    n_dropped: int
    loglik: float
    aic: float
    bic: float
    converged: bool
    coefficients: Annotated[Any, SqlType(COEFFICIENTS)]
    model: Annotated[Any, SqlType("JSON")]

    last_columns = ("coefficients", "model")


def model_columns(
    *,
    kind: str,
    formula: str | None,
    n: Any,
    n_dropped: Any,
    loglik: Any,
    parameters: float,
    converged: Any,
    state: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    version: int = 1,
    terms: Sequence[str] = (),
    estimates: Any = (),
    std_errors: Any = (),
    degrees_of_freedom: Any = None,
) -> dict[str, Any]:
    """The columns of `Model`, to be passed to a subclass with `**`.

    For several models at once, give a list of states, and arrays with one row for each.

    Args:
        parameters: How many were estimated, for AIC and BIC.
        converged: Judge it by the gradient and the Hessian, not by the optimiser's word.
        state: What is needed to apply the model: JSON's types and NumPy arrays. NaN becomes None.
        version: The version of `state`'s layout. Later releases must still read earlier ones.
        terms: The coefficients' names, which `estimates` and `std_errors` follow.
        degrees_of_freedom: For t tests and intervals in place of normal ones.
    """
    states = [state] if isinstance(state, Mapping) else state
    envelope = {"format": FORMAT, "kind": kind, "version": version}
    estimates, errors = (
        np.asarray(each, dtype=float).reshape(len(states), len(terms))
        for each in (estimates, std_errors)
    )
    return {
        "kind": kind,
        "formula": formula,
        "n": n,
        "n_dropped": n_dropped,
        "loglik": loglik,
        "aic": 2 * parameters - 2 * loglik,
        "bic": np.log(n) * parameters - 2 * loglik,
        "converged": converged,
        "coefficients": _coefficients(terms, estimates, errors, degrees_of_freedom),
        "model": [_to_json(envelope | {"state": each}) for each in states],
    }


def _coefficients(terms: Sequence[str], estimates: Any, errors: Any, degrees: Any) -> Any:
    import pyarrow as pa
    from scipy import special

    z = estimates / np.where(errors > 0, errors, np.nan)
    level = (1 + CONFIDENCE) / 2
    if degrees is None:
        tail, reach = special.ndtr(-np.abs(z)), errors * special.ndtri(level)
    else:
        degrees = np.reshape(degrees, (-1, 1))
        tail, reach = special.stdtr(degrees, -np.abs(z)), errors * special.stdtrit(degrees, level)
    numbers = [estimates, errors, z, 2 * tail, estimates - reach, estimates + reach]
    fields = [pa.array([*terms] * len(z), pa.string())]
    fields += [pa.array(each.ravel(), from_pandas=True) for each in numbers]
    starts = np.arange(len(z) + 1, dtype=np.int32) * len(terms)
    return pa.ListArray.from_arrays(starts, pa.StructArray.from_arrays(fields, COEFFICIENT_FIELDS))


_ENCODER = json.JSONEncoder(
    separators=(",", ":"), default=lambda array: array.tolist(), check_circular=False
)


def _to_json(stored: Mapping[str, Any]) -> str:
    text = _ENCODER.encode(stored)
    if "NaN" in text or "Infinity" in text:  # JSON has neither.
        return _ENCODER.encode(json.loads(text, parse_constant=lambda _: None))
    return text


class Models(Table):
    """A table argument of model rows. If they were fitted by group, it holds this group's."""

    model: Texts

    @contextlib.contextmanager
    def opened(self, *kinds: str, version: int = 1) -> Iterator[dict[str, Any]]:
        """The one model's `kind`, `version` and `state`, checked against what the caller reads.

        Take the state apart inside the block, where a missing or mistyped part is reported as a
        damaged model.
        """
        if len(self) != 1:
            raise InputError(f"{self.name} holds {len(self)} models; filter it to one")
        try:
            stored = json.loads(self.model[0])
            if stored["kind"] not in kinds:
                raise InputError(
                    f"{self.name} holds a model of kind {stored['kind']!r}; give one of kind "
                    f"{' or '.join(map(repr, kinds))}"
                )
            if stored["format"] > FORMAT or stored["version"] > version:
                raise InputError(f"{self.name} was stored by a newer crimedb; upgrade to read it")
            yield stored
        except Error:
            raise
        except (AttributeError, LookupError, RecursionError, SyntaxError, TypeError, ValueError):
            raise InputError(f"{self.name} has a damaged model column; fit it again") from None
