import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ipfn.ipfn import ipfn

from support import column, create, one, refused, rows

METHODS = ["anneal", "ipf", "trs"]


def notes(con, call):
    return " ".join(column(con, f"SELECT unnest(notes) FROM {call}"))


def test_annealing_fits_zones_perfectly(city):
    # Counted here in SQL, and not by microsim_errors.
    found = one(
        city,
        """WITH made AS (
            SELECT zone, variable, category, sum(copies) AS copies
            FROM (FROM microsim(survey, id, census, weight := weight) JOIN survey USING (id))
            UNPIVOT (category FOR variable IN (age_sex_living, class_tenure, tenure_cars_work))
            GROUP BY ALL)
        SELECT count(*) AS zones, avg(fits::INT) AS perfect FROM (
            SELECT bool_and(copies IS NOT DISTINCT FROM count) AS fits
            FROM made FULL JOIN census USING (zone, variable, category) GROUP BY zone)""",
    )
    assert found["zones"] == 121
    assert found["perfect"] >= 0.99


@pytest.mark.parametrize("method", ["anneal", "trs"])
def test_whole_people_are_unbiased_against_ipf(city, method):
    # No table holds age by work, so only an unbiased search gets it right.
    outcomes = ["victim", "out_at_night", "age = '16-24' AND work = 'student'", "weight > 1"]
    means = ", ".join(f"weighted_avg(({outcome})::INT, copies)" for outcome in outcomes)
    city.execute("CREATE OR REPLACE TABLE twenty AS FROM census WHERE zone <= 400")

    def rates(options):
        call = f"microsim(survey, id, twenty, weight := weight, {options})"
        sql = f"SELECT {means} FROM {call} JOIN survey USING (id) GROUP BY zone ORDER BY zone"
        return np.array(city.sql(sql).fetchall())

    drawn = np.array([rates(f"method := '{method}', seed := {seed}") for seed in range(20)])
    gaps = (drawn - rates("method := 'ipf'")).reshape(-1, len(outcomes))
    assert (np.abs(gaps.mean(axis=0)) <= 3 * gaps.std(axis=0) / np.sqrt(len(gaps)) + 1e-9).all()
    assert not np.array_equal(drawn[0], drawn[1])


def test_ipf_matches_the_ipfn_package(module_con):
    random = np.random.default_rng(1)
    sizes, names = (4, 3, 5), ["a", "b", "c"]
    codes = np.array([random.integers(size, size=150) for size in sizes])
    weight = random.lognormal(size=150)
    margins = [random.multinomial(300, np.ones(size) / size) for size in sizes]
    create(module_con, "s", id=np.arange(150), w=weight, **dict(zip(names, codes, strict=True)))
    create(
        module_con,
        "c",
        zone=[1] * sum(sizes),
        variable=np.repeat(names, sizes),
        category=np.concatenate([np.arange(size) for size in sizes]),
        count=np.concatenate(margins),
    )
    seed = np.zeros(sizes)
    np.add.at(seed, tuple(codes), weight)
    fitted = ipfn(
        seed.copy(), margins, [[0], [1], [2]], convergence_rate=1e-13, rate_tolerance=0
    ).iteration()
    ours = "SELECT copies FROM microsim(s, id, c, weight := w, method := 'ipf') ORDER BY id"
    expected = weight * fitted[tuple(codes)] / seed[tuple(codes)]
    assert column(module_con, ours) == pytest.approx(expected, rel=1e-8)


def test_trs_rounds_each_ipf_weight_up_or_down(village):
    village.execute("UPDATE tables SET count = 7 * count")
    call = (
        "SELECT copies FROM microsim(people, id, tables, weight := w, method := '{}') ORDER BY id"
    )
    whole, exact = (np.array(column(village, call.format(method))) for method in ("trs", "ipf"))
    assert whole.sum() == 70
    assert ((whole == np.floor(exact)) | (whole == np.ceil(exact))).all()


@pytest.mark.parametrize("method", METHODS)
def test_records_are_drawn_in_proportion_to_their_weights(village, method):
    village.execute("UPDATE tables SET count = 5000 * count; UPDATE people SET w = 0 WHERE id = 8")
    call = f"microsim(people, id, tables, weight := w, method := '{method}')"
    copies = dict(village.sql(f"SELECT id, copies FROM {call}").fetchall())
    assert copies[2] / copies[1] == pytest.approx(3, rel=0.05)
    assert 8 not in copies


@given(st.lists(st.integers(0, 11), min_size=1, max_size=30), st.integers(0, 5))
def test_any_zone_made_of_survey_records_is_fitted(module_con, members, seed):
    codes = np.random.default_rng(seed).integers(3, size=(3, 12))
    create(module_con, "s", id=np.arange(12), a=codes[0], b=codes[1], c=codes[2])
    create(module_con, "members", id=members)
    found = one(
        module_con,
        """WITH counts AS (
                SELECT 1 AS zone, variable, category, count(*) AS count
                FROM (FROM members JOIN s USING (id)) UNPIVOT (category FOR variable IN (a, b, c))
                GROUP BY ALL),
            p AS (FROM microsim(s, id, counts))
        SELECT sum(tae) AS tae, max(simulated) AS people FROM microsim_errors(p, s, id, counts)""",
    )
    assert found == {"tae": 0, "people": len(members)}


@pytest.mark.parametrize("method", METHODS)
def test_a_zone_does_not_depend_on_the_others(city, method):
    # Alone, this zone has no row for some of the categories.
    city.execute("CREATE OR REPLACE TABLE alone AS FROM census WHERE zone = 60")
    assert len(city.table("alone")) < 58
    sql = "SELECT id, copies FROM microsim(survey, id, {}, method := '{}') WHERE zone = 60"
    alone, among = (city.sql(sql.format(table, method)).fetchall() for table in ("alone", "few"))
    assert alone == among


@pytest.mark.parametrize("method", METHODS)
def test_odd_zones_are_handled_beside_the_rest(village, method):
    village.execute("""
        DELETE FROM people WHERE sex = 'm' AND age = 'old';
        INSERT INTO tables VALUES
            ('empty', 'sex', 'f', 0), ('empty', 'age', 'old', 0),
            ('old men', 'sex', 'm', 2), ('old men', 'age', 'old', 2),
            ('mostly old men', 'sex', 'm', 9), ('mostly old men', 'sex', 'f', 1),
            ('mostly old men', 'age', 'old', 9), ('mostly old men', 'age', 'young', 1),
            ('no ages', 'sex', 'f', 5), ('no ages', 'age', 'old', 0),
            ('uneven', 'sex', 'f', 10), ('uneven', 'age', 'old', 14)""")
    found = rows(
        village,
        f"""SELECT zone, round(sum(copies), 6) AS people, flatten(list(notes))::VARCHAR AS notes
            FROM microsim(people, id, tables, method := '{method}') GROUP BY zone""",
    )
    people = {"a": 10, "old men": None, "mostly old men": 10, "no ages": 5, "uneven": 12}
    assert {row["zone"]: row["people"] for row in found} == people
    said = {row["zone"]: row["notes"] for row in found}
    assert said["a"] == "[]"
    assert "No survey record" in said["old men"]
    assert "No exact fit" in said["mostly old men"]
    assert "age counts nobody" in said["no ages"]
    assert "scaled to one total" in said["uneven"]


def test_survey_values_that_the_census_lacks_are_named_and_left_out(village):
    village.execute("INSERT INTO people VALUES (9, 'f', 'child', 1, 0), (10, NULL, 'old', 1, 0)")
    call = "microsim(people, id, tables, method := 'ipf')"
    assert max(column(village, f"SELECT id FROM {call}")) == 8
    assert "no age of 'child': 1 survey record." in notes(village, call)
    assert "missing sex: 1 survey record." in notes(village, call)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE people SET sex = 'male' WHERE sex = 'm'", "sex is 'm', but survey has no.*'male'"),
        ("UPDATE people SET w = 0 WHERE age = 'old'", "age is 'old', but survey has no such"),
        ("ALTER TABLE people DROP age", "the variable age, but survey has no such column"),
        ("ALTER TABLE people ALTER age TYPE VARCHAR[] USING [age]", "cast it to VARCHAR"),
        ("UPDATE people SET id = 1", "duplicate"),
        ("UPDATE people SET w = -1", "weight must be at least 0"),
        ("UPDATE tables SET count = 0", "counts nobody in any zone"),
        ("UPDATE tables SET count = count * 1e7", "100,000,000 people in one zone"),
    ],
)
def test_faults_are_named(village, change, message):
    village.execute(change)
    with refused(message):
        rows(village, "FROM microsim(people, id, tables, weight := w)")


def test_too_many_fractional_rows_are_refused(city):
    with refused("rows and the limit is 100,000,000.*small_area_estimates"):
        rows(
            city,
            """WITH many AS (SELECT range AS zone, 'sex' AS variable, 9 AS count,
                                    unnest(['male', 'female']) AS category FROM range(4000))
            FROM microsim(survey, id, many, method := 'ipf')""",
        )


@pytest.mark.parametrize(
    ("values", "categories"),
    [
        ("if(sex = 'f', 'Female ', 'MALE')", ("female", "male")),
        ("if(sex = 'f', 1, 2)", ("01", "2.0")),
        ("if(sex = 'f', 1.1, 2)::FLOAT", ("1.1", "2")),
        ("if(sex = 'f', 1.1, 2)::DECIMAL(5, 2)", ("1.1", "2")),
        ("sex = 'f'", ("Yes", "No")),
        ("sex::ENUM('m', 'f')", ("f", "m")),
        ("if(sex = 'f', 'a', 'A')", ("a", "A")),
    ],
)
def test_categories_match_however_they_are_typed(village, values, categories):
    clean = rows(village, "FROM microsim(people, id, tables, method := 'ipf') ORDER BY id")
    village.execute(f"""
        CREATE OR REPLACE TABLE people AS SELECT id, age, {values} AS "Sex" FROM people;
        UPDATE tables SET category = if(category = 'f', '{categories[0]}', '{categories[1]}')
        WHERE variable = 'sex'""")
    found = rows(village, "FROM microsim(people, id, tables, method := 'ipf') ORDER BY id")
    assert [row["copies"] for row in found] == pytest.approx([row["copies"] for row in clean])


def test_errors_by_table_and_by_cell(village):
    # The tables are harmonised to 11: sex to 7 and 4, and age to 8 and 3.
    village.execute("""
        UPDATE tables SET count = 9 WHERE category = 'young';
        INSERT INTO people VALUES (9, 'f', NULL, 1, 0);
        CREATE OR REPLACE TABLE p AS
        FROM (VALUES ('a', '1', 5), ('a', '7', 5), ('a', '9', 1)) t(zone, id, copies)""")
    call = "microsim_errors(p, people, id, tables"
    tables = village.sql(f"SELECT variable, tae, sae FROM {call})").fetchall()
    assert tables == [("age", 6, 6 / 11), ("sex", 2, 2 / 11)]
    cells = village.sql(f"SELECT category, expected, simulated, tae FROM {call}, cells := true)")
    assert cells.fetchall() == [
        ("old", 3, 5, 2),
        ("young", 8, 5, 3),
        (None, 0, 1, 1),
        ("f", 7, 6, 1),
        ("m", 4, 5, 1),
    ]
    for name, source in [("id", "survey"), ("zone", "constraints")]:
        village.execute(f"UPDATE p SET {name} = 'x'")
        with refused(f"the {name} 'x', which {source} lacks"):
            rows(village, f"FROM {call})")
