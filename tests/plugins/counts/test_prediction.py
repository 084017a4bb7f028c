import numpy as np
import pytest

from support import column, create, one, refused, rows, run_python

FIT = "nb_fit(t, 'y ~ tertile(x) + kind', exposure := size{})"


@pytest.fixture(autouse=True)
def simulated(con):
    random = np.random.default_rng(0)
    x, size = random.normal(size=4000), random.uniform(50, 500, 4000)
    y = random.poisson(size * np.exp(0.4 * x - 1.5) * random.gamma(4, 0.25, 4000))
    create(
        con,
        "t",
        y=y,
        x=x,
        size=size,
        kind=random.choice(list("ab"), 4000),
        year=np.arange(4000) % 2,
    )


@pytest.mark.parametrize(
    ("family", "y"),
    [("negative_binomial", "y"), ("zero_inflated_nb", "y * (hash(x) % 4 > 0)::INT")],
)
def test_intervals_cover_new_rows(con, family, y):
    row = one(
        con,
        f"""WITH s AS (SELECT * REPLACE ({y} AS y) FROM t), old AS (FROM s WHERE year = 0),
                 new AS (FROM s WHERE year = 1),
                 m AS (FROM count_fit(old, 'y ~ x', family := '{family}', exposure := size))
            SELECT avg((y > prediction_high)::INT) above, avg((y < prediction_low)::INT) below,
                   sum(expected) / sum(y) total, stddev(pearson_residual) spread,
                   max(abs(expected - expected_rate * size) + abs(y - expected - residual)) gap
            FROM count_predict(m, new, exposure := size, level := 0.9)""",
    )
    assert 0.035 < row["above"] < 0.065
    assert 0.03 < row["below"] < 0.065 if y == "y" else row["below"] == 0
    assert [row["total"], row["spread"], row["gap"]] == pytest.approx([1, 1, 0], abs=0.06)


def test_a_blank_column_of_counts_is_unknown_whatever_its_type(con):
    row = one(
        con,
        f"""WITH m AS (FROM {FIT.format("")}),
                 new AS (SELECT * REPLACE (NULL::VARCHAR AS y) FROM t LIMIT 1)
            FROM count_predict(m, new, exposure := size)""",
    )
    assert row["expected"] > 0 and row["residual"] is None


@pytest.mark.parametrize("by", ["", ", by := year"])
def test_an_exposure_is_not_counted_twice(con, by):
    with refused("would count twice"):
        one(con, f"FROM nb_fit(t, 'y ~ x + offset(log(size))', exposure := size{by})")


def test_a_model_survives_parquet_and_a_new_process(con, tmp_path):
    con.execute(f"""COPY (FROM {FIT.format("")}) TO '{tmp_path}/m.parquet';
                    COPY (SELECT x, kind, size FROM t LIMIT 3) TO '{tmp_path}/new.parquet'""")
    here = con.execute(f"""WITH m AS (FROM {FIT.format("")})
        SELECT expected, NULL FROM count_predict(m, t, exposure := size) LIMIT 3""").fetchall()
    done = run_python(
        """
        import crimedb
        print(crimedb.connect().sql('''SELECT expected, residual
            FROM count_predict('m.parquet', 'new.parquet', exposure := size)''').fetchall())
        """,
        cwd=tmp_path,
    )
    assert [row[1] for row in eval(done.stdout)] == [None] * 3
    assert [row[0] for row in eval(done.stdout)] == pytest.approx(
        [row[0] for row in here], rel=1e-14
    )


def test_models_fitted_by_group_are_applied_by_group(con):
    con.execute(f"CREATE TABLE m AS FROM {FIT.format(', by := year')}")
    predict = "SELECT expected FROM count_predict({}, exposure := size{})"
    alone = "WITH s AS (FROM t WHERE year = 1), one AS (FROM m WHERE grp = 1) "
    grouped = column(con, predict.format("m, t", ", by := year") + " WHERE year = 1")
    assert grouped == pytest.approx(column(con, alone + predict.format("one, s", "")), rel=1e-14)
    with refused("models was made with by and holds 2 groups"):
        rows(con, predict.format("m, t", ""))
    unknown = one(
        con, "FROM count_predict(m, t, exposure := size, by := year + 1) WHERE year = 1 LIMIT 1"
    )
    assert unknown["expected"] is None
    assert "lacks this group" in unknown["notes"][0]


@pytest.mark.parametrize(
    ("models", "source", "options", "message"),
    [
        ("FROM m", "FROM t", "", "fitted with an exposure"),
        ("FROM nb_fit(t, 'y ~ x')", "FROM t", ", exposure := size", "fitted without an exposure"),
        ("FROM m", "SELECT x, 'c' AS kind FROM t", ", exposure := 1", "kind has the level 'c'"),
        ("FROM m", "SELECT kind FROM t", ", exposure := 1", "needs the column x"),
        ("FROM m UNION ALL FROM m", "FROM t", ", exposure := 1", "holds 2 models"),
        ("FROM ols_fit(t, 'y ~ x')", "FROM t", "", "of kind 'ols'"),
        ("FROM t", "FROM t", "", "models has no column model"),
        (
            "SELECT replace(model, '\"coefficients\":[', '\"coefficients\":[1,') model FROM m",
            "FROM t",
            ", exposure := 1",
            "damaged",
        ),
    ],
)
def test_a_mismatch_is_named(con, models, source, options, message):
    con.execute(f"CREATE TABLE m AS FROM {FIT.format('')}")
    with refused(message):
        rows(con, f"WITH ms AS ({models}), s AS ({source}) FROM count_predict(ms, s{options})")


def test_rows_that_cannot_be_predicted_say_why(con):
    result = rows(
        con,
        """WITH m AS (FROM nb_fit(t, 'y ~ x', exposure := size)),
                s AS (FROM (VALUES (NULL, 1), (1e9, 1), (0, 0)) v(x, size))
           FROM count_predict(m, s, exposure := size)""",
    )
    assert [(row["expected"], row["prediction_high"], len(row["notes"])) for row in result] == [
        *[(None, None, 1)] * 2,
        (0, 0, 0),
    ]


@pytest.mark.parametrize("gaps", ["NULL AS x", "NULL::VARCHAR AS x", "NULL AS kind"])
def test_rows_that_all_lack_a_predictor_get_null_and_the_note(con, gaps):
    found = rows(
        con,
        f"""WITH m AS (FROM {FIT.format("")}), new AS (SELECT * REPLACE ({gaps}) FROM t LIMIT 2)
            SELECT expected, prediction_high, notes FROM count_predict(m, new, exposure := size)""",
    )
    left_out = ["Left out: a predictor is missing."]
    assert found == [{"expected": None, "prediction_high": None, "notes": left_out}] * 2
