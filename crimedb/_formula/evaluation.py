"""Compute a formula's factors. Only what is listed here runs, also for a stored formula."""

import ast
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crimedb._errors import CannotAnalyzeError, InputError
from crimedb._formula.variables import Floats, Levels, Value, as_levels, is_missing, level_name

Mask = NDArray[np.bool_]

MAX_DEGREE = 20
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "I": np.asarray,
    "offset": np.asarray,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


@functools.lru_cache(maxsize=4096)
def parse(factor: str) -> ast.expr:
    return ast.parse(factor, mode="eval").body


@functools.lru_cache(maxsize=4096)
def columns_in(factor: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\bv(\d+)\b", factor))


def spell(factor: str, columns: Sequence[str], strings: Sequence[str], quoted: bool = False) -> str:
    """Put names back for placeholders. With `quoted`, the result can be read as a formula."""

    def name(found: re.Match[str]) -> str:
        if found[1] == "s":
            return "'" + strings[int(found[2])].replace("'", "''") + "'"
        column = columns[int(found[2])]
        is_plain = column.isidentifier() or (found[0] == factor and not quoted)
        return column if is_plain else f"`{column}`"

    return re.sub(r"\b([vs])(\d+)\b", name, factor.replace("setting=", ""))


class Evaluator:
    """Evaluates factors over all the rows.

    Attributes:
        learned: What each transform took from the data, such as its cut points. What is here
            already is used as it is; the rest is learned from the rows in `complete`.
    """

    def __init__(
        self,
        column: Callable[[int], Value],
        size: int,
        names: tuple[Sequence[str], Sequence[str]],
        learned: Mapping[str, Any],
        previous: NDArray[np.integer[Any]] | None,
    ) -> None:
        self._column, self._size, self._names, self._previous = column, size, names, previous
        self.learned = dict(learned)
        self.complete = np.ones(size, dtype=bool)

    def missing(self, node: ast.expr) -> Mask:
        """Where a factor lacks one of its inputs."""
        missing = np.zeros(self._size, dtype=bool)
        match node:
            case ast.Name(id=name) if name.startswith("v"):
                return is_missing(self._column(int(name[1:])))
            case ast.Call(func=ast.Name(id="lag"), args=[inner, *_]):
                earlier = self._earlier(node)
                return np.asarray(self.missing(inner)[earlier] | (earlier < 0))
        for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                missing |= self.missing(child)
        return missing

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name(id=name) if name.startswith("v"):
                return self._column(int(name[1:]))
            case ast.Constant(value=int() | float() as number):
                return np.full(self._size, float(number))
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return np.asarray(_OPERATORS[type(op)](self.numbers(operand)))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return np.asarray(_OPERATORS[type(op)](self.numbers(left), self.numbers(right)))
            case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _OPERATORS:
                return self._compare(left, op, right)
            case ast.Call(func=ast.Name(id=name), args=[first, *rest]):
                return self._call(
                    node, name, first, [*rest, *(each.value for each in node.keywords)]
                )
        raise self._misuse(node)

    def single(self, node: ast.expr) -> Value:
        """A value of one column, which `poly()` is not."""
        value = self.value(node)
        if not isinstance(value, Levels) and value.ndim > 1:
            raise self._misuse(node)
        return value

    def numbers(self, node: ast.expr) -> Floats:
        value = self.single(node)
        if isinstance(value, Levels):
            raise InputError(
                f"formula needs numbers in {self.spelled(node)}, which "
                f"{value.doubt or 'holds categories'}; convert it in SQL, as with TRY_CAST"
            )
        return value

    def base_level(self, node: ast.expr) -> str | None:
        """The level that `C(x, 'level')` puts first."""
        match node:
            case ast.Call(func=ast.Name(id="C" | "Treatment" as name), args=args, keywords=named):
                for given in [*args[name == "C" :], *(each.value for each in named)]:
                    is_wrapped = isinstance(given, ast.Call)
                    return self.base_level(given) if is_wrapped else self._level(given)
        return None

    def spelled(self, node: ast.expr) -> str:
        return spell(ast.unparse(node), *self._names)

    def _call(self, node: ast.Call, name: str, first: ast.expr, rest: list[ast.expr]) -> Value:
        if len(rest) > (name in ("C", "lag", "poly")):
            raise self._misuse(node)
        if name in _ELEMENTWISE:
            return np.asarray(_ELEMENTWISE[name](self.numbers(first)))
        if name == "C":
            return as_levels(self.single(first))
        if name == "lag":
            return self.single(first).take(self._earlier(node))
        x = self.numbers(first)
        if name in ("scale", "center"):
            mean, spread = self._learn(node, x, lambda x: [x.mean(), x.std(ddof=1) or 1.0])
            return np.asarray((x - mean) / (spread if name == "scale" else 1))
        if name == "tertile":
            cuts = self._learn(node, x, lambda x: np.quantile(x, [1 / 3, 2 / 3]).tolist())
            return Levels(
                np.where(np.isnan(x), -1, np.searchsorted(cuts, x)), ["low", "medium", "high"]
            )
        if name == "poly":
            degree = self._small_number(node, rest)
            if ast.unparse(node) not in self.learned and len(np.unique(x[self.complete])) <= degree:
                raise CannotAnalyzeError(
                    f"{self.spelled(node)} has too few different values; lower its degree"
                )
            return _polynomials(x, degree, self._learn(node, x, lambda x: _recurrence(x, degree)))
        raise self._misuse(node)

    def _learn(self, node: ast.expr, x: Floats, learn: Callable[[Floats], Any]) -> Any:
        key = ast.unparse(node)
        if key not in self.learned:
            usable = x[self.complete & np.isfinite(x)]
            if len(usable) < 2:
                raise CannotAnalyzeError(f"{self.spelled(node)} needs at least 2 values; add rows")
            self.learned[key] = learn(usable)
        return self.learned[key]

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Floats:
        if (
            isinstance(right, ast.Name)
            and right.id.startswith("s")
            and type(op) in (ast.Eq, ast.NotEq)
        ):
            levels = as_levels(self.single(left))
            matches = np.array([name == self._level(right) for name in levels.names] + [False])
            return np.asarray(matches[levels.codes] == isinstance(op, ast.Eq), dtype=float)
        one, other = self.numbers(left), self.numbers(right)
        return np.where(np.isnan(one) | np.isnan(other), np.nan, _OPERATORS[type(op)](one, other))

    def _level(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name) and node.id.startswith("s"):
            return self._names[1][int(node.id[1:])]
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            return level_name(node.value)
        raise InputError(f"formula needs a level for {self.spelled(node)}; put it in single quotes")

    def _earlier(self, node: ast.Call) -> NDArray[np.integer[Any]]:
        if self._previous is None:
            raise InputError(
                "formula has lag(), which needs a panel's id and period; give them if the function "
                "takes them, or make the column with SQL's lag() OVER (...)"
            )
        rows: NDArray[np.integer[Any]] = np.arange(self._size)
        for _ in range(self._small_number(node, node.args[1:])):
            rows = np.where(rows < 0, -1, self._previous[rows])
        return rows

    def _small_number(self, node: ast.expr, given: list[ast.expr]) -> int:
        match given:
            case []:
                return 1
            case [ast.Constant(value=int() as number)] if 1 <= number <= MAX_DEGREE:
                return number
        raise InputError(
            f"formula needs a whole number from 1 to {MAX_DEGREE} in {self.spelled(node)}"
        )

    def _misuse(self, node: ast.expr) -> InputError:
        return InputError(f"formula can't compute {self.spelled(node)}; make that column in SQL")


def _recurrence(x: Floats, degree: int) -> list[list[float]]:
    """The centre and length at each step of the recurrence of orthonormal polynomials."""
    steps = []
    length = float(np.sqrt(len(x)))
    before, current = np.zeros(len(x)), np.full(len(x), 1 / length)
    for _ in range(degree + 1):
        centre = float(np.sum(x * current**2))
        steps.append([centre, length])
        following = (x - centre) * current - length * before
        length = float(np.sqrt(np.sum(following**2)))
        before, current = current, following / length
    return steps


def _polynomials(x: Floats, degree: int, steps: list[list[float]]) -> Floats:
    columns = [np.zeros(len(x)), np.full(len(x), 1 / steps[0][1])]
    for order in range(degree):
        centre, length = steps[order]
        columns.append(((x - centre) * columns[-1] - length * columns[-2]) / steps[order + 1][1])
    return np.column_stack(columns[2:])
