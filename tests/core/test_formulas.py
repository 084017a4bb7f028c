import json
from typing import Annotated, Any

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crimedb
from support import column, one, refused, rows


class Matrix(crimedb.Model):
    names: Annotated[Any, crimedb.SqlType("VARCHAR[]")]
    sums: Annotated[Any, crimedb.SqlType("DOUBLE[]")]


class Entries(crimedb.Summary):
    found: str


class Links(crimedb.Table):
    parent: crimedb.Texts


@crimedb.table_function
def design_of(
    source: crimedb.Frame,
    formula: crimedb.Formula,
    period: crimedb.Integers | None = None,
    checked: bool = False,
    links: Links | None = None,
) -> Matrix:
    """Sum each column of a design, weighted by the response.

    Example:
        WITH t AS (FROM demo_data('nc_murders')), l AS (SELECT 'a' AS parent)
        FROM design_of(t, 'murders ~ .', period := year, links := l)
    """
    previous = None
    if period is not None:
        places = {value: place for place, value in enumerate(period)}
        previous = np.array([places.get(value - 1, -1) for value in period])
    design = formula.design(source, previous)
    sums = design.response @ design.matrix
    if checked:
        design.standardize()
    common = crimedb.model_columns(
        kind="sums",
        formula=design.formula,
        n=len(design.rows),
        n_dropped=design.n_dropped,
        loglik=np.nan,
        parameters=0,
        converged=links is None,
        state={"design": design.state, "gap": np.nan},
    )
    return Matrix(**common, names=[design.names], sums=[sums.tolist()])


class RowSum(crimedb.PerRow):
    row_sum: crimedb.Numbers


@crimedb.table_function
def row_sums(models: crimedb.Models, source: crimedb.Frame) -> RowSum:
    """Sum each row of a stored design.

    Example:
        SELECT 1
    """
    sums = np.full(len(source), np.nan)
    with models.opened("sums") as stored:
        design = crimedb.Design.restore(stored["state"]["design"], source)
    sums[design.rows] = design.matrix.sum(axis=1)
    return RowSum(row_sum=sums)


RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RANDOM.random(30),
        "x": np.arange(1.0, 31),
        "z": RANDOM.normal(size=30),
        "k": RANDOM.choice(list("abc"), 30),
        "g": RANDOM.choice(["u", "v"], 30),
        "flag": RANDOM.random(30) > 0.5,
        "year": RANDOM.choice([9, 10, 11], 30),
    }
)


@pytest.fixture(scope="module")
def con():
    with crimedb.connect(plugins=[design_of, row_sums]) as con:
        con.register("t", DATA)
        yield con


def design(con, formula, options="", source="FROM t"):
    return one(con, f"WITH s AS ({source}) FROM design_of(s, {crimedb.literal(formula)}{options})")


FACTORS = ["x", "k", "g", "flag", "C(year)", "log(x)", "poly(z, 2)", "scale(z)", "I(x * z - 1)"]
terms = st.lists(st.sampled_from(FACTORS), min_size=1, max_size=3, unique=True)


@given(
    st.lists(st.tuples(terms, st.sampled_from([":", "*"])), min_size=1, max_size=3), st.booleans()
)
def test_names_and_numbers_match_formulaic(con, parts, has_intercept):
    formula = (
        "y ~ " + " + ".join(sign.join(term) for term, sign in parts) + " - 1" * (not has_intercept)
    )
    expected = formulaic.model_matrix(formula, DATA).rhs.astype(float)
    ours = design(con, formula)
    assert ours["names"] == list(expected.columns)
    assert ours["sums"] == pytest.approx(list(DATA.y @ expected))
    assert design(con, ours["formula"])["sums"] == pytest.approx(ours["sums"])


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(x^2 + 1)", DATA.x**2 + 1),
        ("I(x^(1 + 1))", DATA.x**2),
        ("I(-x^2 / 1e2)", -(DATA.x**2) / 100),
        ("LOG(X)", np.log(DATA.x)),
        ("i(x >= 7.5)", DATA.x >= 7.5),
        ("I(k != 'a')", DATA.k != "a"),
        ("tertile(x)", DATA.x > 20),
        ("C(k, 'c')", DATA.k == "b"),
        ('C(k, contr.treatment(base="c"))', DATA.k == "b"),
        ("factor(year, ref=11)", DATA.year == 10),
    ],
)
def test_transforms(con, term, values):
    assert design(con, f"y ~ {term}")["sums"][-1] == pytest.approx(DATA.y @ values)


def test_odd_names_and_enums(con):
    source = """SELECT y, x AS "Mês 'a'", z AS class, x AS "Primary.Type",
                k::ENUM('c', 'unused', 'b', 'a') AS v0 FROM t"""
    names = design(
        con, """Y ~ "mês 'a'" + abs(class) + primary.type + v0 + log(`Mês 'a'`)""", "", source
    )
    assert names["names"][1:] == [
        *["Mês 'a'", "abs(class)", "Primary.Type"],
        *["v0[T.b]", "v0[T.a]", "log(`Mês 'a'`)"],
    ]


def test_a_dot_skips_other_arguments_constants_and_geometry(con):
    source = "SELECT y, x, z, year, 1 AS one, ST_Point(x, z) AS geom FROM t"
    assert design(con, "log(y) ~ . - z", ", period := year", source)["names"] == ["Intercept", "x"]


def test_missing_rows_go_before_levels_and_cuts_are_learned(con):
    holes = "SELECT * REPLACE (if(k = 'a', NULL, y) AS y, if(x = 1, 'nan'::DOUBLE, z) AS z) FROM t"
    formula = "y ~ k + tertile(x) + I(z > 0)"
    kept = design(con, formula, source="FROM t WHERE k <> 'a' AND x > 1")
    assert design(con, formula, source=holes) == kept | {"n_dropped": 30 - kept["n"]}


def test_a_lag_of_several_columns_is_refused(con):
    with refused("can't compute poly"):
        design(con, "y ~ lag(poly(z, 2))", ", period := x")


def test_lag_respects_gaps(con):
    result = design(con, "y ~ 0 + lag(z, 2)", ", period := x", "FROM t WHERE x <> 10")
    usable = DATA[(DATA.x > 2) & ~DATA.x.isin([10, 11, 12])]
    assert result["sums"] == pytest.approx([usable.y @ DATA.z.shift(2)[usable.index]])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx + yeer", "needs the column xx"),
        ("yeer ~ 1", "did you mean year"),
        ("y", "needs one ~"),
        ("y ~ x +* (", "can't be read"),
        ("y ~ x z", "can't be read"),
        ("y ~ x^2", r"write it as I\(x\^2\)"),
        ("y ~ 2:x", "multiplies a term by a number"),
        ("y ~ y + x", "on both sides"),
        ("y ~ 0", "nothing on its right side"),
        ("k ~ x", "needs numbers in k"),
        ("y ~ log(x - 1)", r"log\(x - 1\) is infinite or undefined in 1 row \(row 1\)"),
        ("y ~ tertile(sqrt(x - 2))", "undefined in 1 row"),
        ("y ~ log(x, 2)", "can't compute"),
        ("y ~ lag(x)", "needs a panel"),
        ("y ~ x:offset(z)", "inside a term"),
        ("y ~ C(k, 'q')", "no level 'q'"),
        ("y ~ poly(year, 3)", "too few different values"),
        ("y ~ C(poly(x, 2))", "can't compute poly"),
        ("poly(y, 2) ~ x", "on its left side"),
        ("y ~ as_text", "text that holds numbers and '.'"),
        ("y ~ day", "is a date or time"),
        ("y ~ x + z + I(x - 2 * z)", r"I\(x - 2 \* z\) is collinear with x, z"),
        ("y ~ I(x * 0 + 0.1)", "is constant"),
        ("y ~ C(x)", "30 coefficients for 30 complete rows"),
        ("y ~ (x + z + k + g + flag + year)^30", "the limit is"),
        ("y ~ I(x * 1e400)", "a number beyond"),
        ("y ~ I(9^9^9^9)", "infinite"),
        ("y ~ __import__('os').system('true')", "calls __import__"),
        ("y ~ np.load('x')", "calls np.load"),
        ("y ~ I(x.__class__)", "needs the column x.__class__"),
        ("y ~ I(log(x).real)", "formula"),
        ("y ~ {open('x')}", "can't hold '{'"),
        ("y ~ I([c for c in x])", r"can't hold '\['"),
    ],
)
def test_a_wrong_formula_is_named(con, formula, message):
    source = (
        "SELECT *, if(x = 1, '.', x::TEXT) AS as_text, DATE '2020-01-01' + year::INT AS day FROM t"
    )
    with refused(f"design_of: (?!plugin).*{message}"):
        design(con, formula, ", checked := true", source)


@given(
    st.lists(
        st.sampled_from([*"xk+-*/:^(),.1<=0 ", "log(", "C(", "I(", "poly(", "'a'"]), max_size=8
    )
)
def test_any_text_gives_a_design_or_a_clear_error(con, words):
    try:
        assert design(con, "y ~ " + "".join(words))["n"] == 30
    except Exception as error:
        assert "design_of: " in str(error)
        assert "plugin" not in str(error)


def test_a_stored_design_keeps_what_it_learned(con):
    formula = "y ~ scale(x) + poly(z, 2) + tertile(x) + k:x"
    con.execute(f"CREATE OR REPLACE TABLE m AS FROM design_of(t, '{formula}')")
    whole = column(con, "SELECT row_sum FROM row_sums(m, t)")
    part = "WITH s AS (SELECT K, z, nullif(x, 2) AS X FROM t LIMIT 3) "
    part += "SELECT row_sum FROM row_sums(m, s)"
    assert column(con, part) == [whole[0], None, whole[2]]
    with refused("k has the level 'new', which the model never saw"):
        rows(con, "WITH s AS (SELECT * REPLACE ('new' AS k) FROM t) FROM row_sums(m, s)")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:50], "damaged"),
        (lambda text: text.replace('"levels"', '"other"'), "damaged"),
        (lambda text: text.replace('"version":1', '"version":2'), "newer crimedb"),
        (lambda text: text.replace('"format":1', '"format":2'), "newer crimedb"),
        (lambda text: text.replace('"sums"', '"other"'), "of kind 'other'"),
        (lambda text: text.replace("log(v1)", "open(v1)"), "can't compute"),
        (lambda text: text.replace("log(v1)", "__import__('os').getcwd()"), "can't compute"),
    ],
)
def test_a_changed_model_is_refused(con, change, message):
    stored = design(con, "y ~ log(x) + k")["model"]
    assert json.loads(stored)["state"]["gap"] is None
    with refused(message):
        rows(
            con,
            f"WITH m AS (SELECT {crimedb.literal(change(stored))} AS model) FROM row_sums(m, t)",
        )


def test_a_table_can_be_optional(con):
    assert design(con, "y ~ x")["converged"]
    assert not one(con, "WITH l AS (SELECT 'a' parent) FROM design_of(t, 'y ~ x', links := l)")[
        "converged"
    ]
    crimedb.testing.check_conformance(design_of)


class Names(crimedb.Summary):
    name: crimedb.Texts


@crimedb.table_function
def names_of(source: crimedb.Frame, terms: crimedb.Terms) -> Names:
    """Name the columns of a right side.

    Example:
        WITH t AS (FROM demo_data('nc_murders')) FROM names_of(t, 'log(density)')
    """
    return Names(name=np.array(terms.design(source).names, dtype=object))


@pytest.mark.parametrize("terms", ["log(x) + 0", " ~ log(x) - 1"])
def test_terms_need_no_left_side(terms):
    with crimedb.connect(plugins=[names_of]) as con:
        query = f"WITH t AS (FROM range(1, 5) r(x)) SELECT name FROM names_of(t, '{terms}')"
        assert column(con, query) == ["log(x)"]


def test_a_design_knows_where_each_column_enters():
    @crimedb.table_function
    def entries(source: crimedb.Frame, formula: crimedb.Formula) -> Entries:
        """List them.

        Example:
            FROM entries(t, 'y ~ x')
        """
        return Entries(found=json.dumps(formula.design(source).columns))

    with crimedb.connect(plugins=[entries]) as other:
        other.execute("CREATE TABLE t AS SELECT i y, i + 1 x, 'k' || i % 3 k FROM range(9) t(i)")
        [found] = column(other, "SELECT found FROM entries(t, 'y ~ log(X) + k + x:k')")
    assert json.loads(found) == {"x": [1, 4, 5, 6], "k": [2, 3, 4, 5, 6]}
