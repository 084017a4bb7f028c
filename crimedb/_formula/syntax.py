"""Check a formula's words, and expand it into terms."""

import ast
import functools
import re
from dataclasses import dataclass
from typing import Any

from crimedb._errors import LARGEST_NUMBER, InputError, check_limit

MAX_LENGTH = 20_000
MAX_TERMS = 1_000
TRANSFORMS = (
    *("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "I", "C"),
    *("scale", "center", "poly", "tertile", "lag", "offset"),
)
_SPELLINGS = {name.lower(): name for name in TRANSFORMS} | {
    "ln": "log",
    "factor": "C",
    "as.factor": "C",
    "treatment": "Treatment",
    "contr.treatment": "Treatment",
}
_TOKEN = re.compile(
    r"""(?P<space>\s+) | '(?P<text>(?:[^']|'')*)' | `(?P<backticked>[^`]+)`
    | "(?P<quoted>(?:[^"]|"")+)" | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w))
    | (?P<word>[^\W\d][\w.]*)(?P<role>\s*\(|\s*=(?!=))? | (?P<sign>[-+*/:(),.<>=!~^]) | (?P<other>.)
    """,
    re.VERBOSE | re.DOTALL,
)

Term = tuple[str, ...]


@dataclass(frozen=True)
class Masked:
    """A formula in which column i is spelled `vi` and string i `si`."""

    text: str
    columns: tuple[str, ...]
    strings: tuple[str, ...]
    has_dot: bool


def mask(formula: str) -> Masked:
    check_limit(len(formula), MAX_LENGTH, "characters of formula", "write . for the other columns")
    columns: dict[str, str] = {}
    strings: list[str] = []
    parts: list[str] = []
    for token in _TOKEN.finditer(formula):
        word, quoted = token["word"], token["quoted"] and token["quoted"].replace('""', '"')
        # Double quotes name a column, as in SQL, except where only a level can stand.
        is_level = quoted and bool(parts) and parts[-1].endswith(("=", "Treatment("))
        if token["text"] is not None or is_level:
            parts.append(f"s{len(strings)}")
            strings.append(quoted or token["text"].replace("''", "'"))
        elif word and token["role"]:
            parts.append(_function(word) if "(" in token["role"] else f"{_keyword(word)}=")
        elif name := word or quoted or token["backticked"]:
            columns.setdefault(name.lower(), name)
            parts.append(f" v{list(columns).index(name.lower())} ")
        elif token["other"]:
            raise InputError(
                f"formula can't hold {token['other']!r}; put a name with such signs in backticks"
            )
        elif token["number"] and float(token["number"]) > LARGEST_NUMBER:
            raise InputError(f"formula holds a number beyond {LARGEST_NUMBER:g}; rescale it")
        elif token["number"] or token["sign"]:
            parts.append(f" {token[0]} " if token["number"] else token[0].replace("^", "**"))
    if parts.count("~") != 1 or "~" in (parts[0], parts[-1]):
        raise InputError(f"formula {formula!r} needs one ~ between its sides, as in 'y ~ a + b'")
    return Masked("".join(parts), tuple(columns.values()), tuple(strings), "." in parts)


def _function(word: str) -> str:
    if word.lower() not in _SPELLINGS:
        raise InputError(
            f"formula calls {word}, which is not one of {', '.join(TRANSFORMS)}; compute that "
            "column in SQL"
        )
    return f" {_SPELLINGS[word.lower()]}("


def _keyword(word: str) -> str:
    if word.lower() not in ("ref", "reference", "base", "degree"):
        raise InputError(f"formula has '{word} =', which means nothing there; compare with ==")
    return "setting"


@functools.lru_cache(maxsize=256)
def expand(masked: str, others: tuple[str, ...] = ()) -> tuple[str, tuple[Term, ...]]:
    """The response, and the terms as tuples of factors. `others` are what `.` stands for."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    masked = re.sub(r"(?<![\d])\.(?!\d)", f"({' + '.join(others) or 1})", masked)
    left, right = masked.split("~")
    try:
        bound = _most_terms(ast.parse(right.replace(":", "@").strip(), mode="eval").body)
        check_limit(bound, 100 * MAX_TERMS, "products of terms", "use fewer interactions")
        response = ast.parse(left.strip(), mode="eval").body
        terms = [term.factors for term in Formula(f"v0 ~ {right}").rhs]
    except (SyntaxError, FormulaicError, RecursionError, MemoryError, AttributeError):
        raise InputError(
            "formula can't be read; check its brackets and operators, as in 'y ~ a + log(b) + a:c'"
        ) from None
    check_limit(len(terms), MAX_TERMS, "terms", "use fewer interactions")
    for factors in terms:
        if len(factors) > 1 and any(each.expr[0].isdigit() for each in factors):
            raise InputError("formula multiplies a term by a number; write that inside I()")
    expanded = [tuple(each.expr for each in factors if each.expr != "1") for factors in terms]
    return ast.unparse(response), tuple(expanded)


def _most_terms(node: ast.expr) -> float:
    """A bound on the work of expanding, which can otherwise take forever."""
    total = 0.0
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        total, node = total + _most_terms(node.right), node.left
    if isinstance(node, ast.UnaryOp):
        return total + _most_terms(node.operand)
    if not isinstance(node, ast.BinOp):
        return total + 1
    left, right = _most_terms(node.left), _most_terms(node.right)
    if isinstance(node.op, ast.MatMult):
        return total + left * right
    if not isinstance(node.op, ast.Pow):
        return total + left + right + left * right
    if left == 1:
        raise InputError("formula has a power that R would ignore; write it as I(x^2)")
    power = node.right.value if isinstance(node.right, ast.Constant) else 1
    return total + float(min(left, 1e6) ** min(float(str(power)), 40))


@functools.lru_cache(maxsize=256)
def contrasts(terms: tuple[Term, ...], categorical: frozenset[str]) -> list[list[dict[str, bool]]]:
    """For each term its products of factors, each marked True if it omits its first level."""
    if not any(factor in categorical for term in terms for factor in term):
        return [[dict.fromkeys(term, False)] for term in terms]
    import pandas as pd
    from formulaic import Formula

    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    stand_ins: dict[str, Any] = {
        f"f{number}": pd.Categorical(["a", "b"]) if factor in categorical else [0.0, 1.0]
        for number, factor in enumerate(factors)
    }
    spelled = [":".join(f"f{factors.index(each)}" for each in term) or "1" for term in terms]
    matrix = Formula(spelled, _ordering="none").get_model_matrix(
        pd.DataFrame(stand_ins), context={}
    )
    return [
        [
            {factors[int(each.factor.expr[1:])]: each.reduced for each in product.factors}
            for product in structure.scoped_terms
        ]
        for structure in matrix.model_spec.structure
    ]
