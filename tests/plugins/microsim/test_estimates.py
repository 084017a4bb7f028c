import numpy as np
import pytest

from support import column, create, one, refused, rows


def create_survey(con, random, size):
    """Risk is 0.1, and 0.1 more for each step of a and 0.15 more for b."""
    a, b = random.integers(3, size=size), random.integers(2, size=size)
    victim = random.random(size) < 0.1 + 0.1 * a + 0.15 * b
    weight = random.uniform(0.5, 3, size)
    create(con, "s", id=np.arange(size), a=a, b=b, w=weight, victim=victim)
    return a, b, weight, victim


@pytest.fixture
def zones(module_con):
    """The true rates are 0.18 and 0.385."""
    module_con.execute("""
        CREATE OR REPLACE TABLE c AS
        SELECT zone, 'both' AS ward, unnest(['a', 'a', 'a', 'b', 'b']) AS variable,
               unnest([0, 1, 2, 0, 1]) AS category, unnest(counts) AS count
        FROM (VALUES (1, [60, 30, 10, 80, 20]), (2, [30, 90, 180, 30, 270])) t(zone, counts)""")
    return module_con


def test_the_estimate_is_the_mean_over_the_ipf_population(city):
    population = "microsim(survey, id, few, weight := weight, method := 'ipf')"
    expected = column(
        city,
        f"""SELECT weighted_avg(victim::INT, copies) FROM {population} JOIN survey USING (id)
            GROUP BY zone ORDER BY zone""",
    )
    found = "SELECT estimate FROM small_area_estimates(survey, few, victim, weight := weight)"
    assert column(city, found) == pytest.approx(expected, abs=1e-8)


def test_a_zone_does_not_depend_on_the_others(city):
    city.execute("CREATE OR REPLACE TABLE alone AS FROM census WHERE zone = 60")
    sql = "SELECT estimate, ci_high FROM small_area_estimates(survey, {}, victim) WHERE zone = 60"
    assert one(city, sql.format("alone")) == pytest.approx(one(city, sql.format("few")), rel=1e-7)


def test_intervals_cover_the_truth_in_zones_and_wards(zones):
    # Each group is a survey of its own.
    create_survey(zones, np.random.default_rng(0), 1000 * 400)
    call = "small_area_estimates(s, c, victim, weight := w, replicates := 50, by := id % 1000"
    for area, truth in [("zone", "[0.18, 0.385][zone]"), ("ward", "(0.18 + 3 * 0.385) / 4")]:
        covered = f"SELECT avg(({truth} BETWEEN ci_low AND ci_high)::INT)"
        [share] = column(zones, f"{covered} FROM {call}, area := {area})")
        assert 0.93 < share < 0.97


def test_standard_errors_match_a_bootstrap_that_fits_again(zones):
    random = np.random.default_rng(1)
    a, b, weight, victim = create_survey(zones, random, 600)
    resampled = weight * random.multinomial(600, np.ones(600) / 600, 2000)
    rates = []
    for margins in [([60, 30, 10], [80, 20]), ([30, 90, 180], [30, 270])]:
        weights = resampled.copy()
        for _ in range(6):
            for codes, margin in zip((a, b), margins, strict=True):
                weights *= (margin / (weights @ np.eye(len(margin))[codes]))[:, codes]
        rates.append(weights @ victim / weights.sum(axis=1))
    call = "small_area_estimates(s, c, victim, weight := w, replicates := 2000"
    assert column(zones, f"SELECT std_error FROM {call})") == pytest.approx(
        np.std(rates, axis=1), rel=0.06
    )
    ward = one(zones, f"FROM {call}, area := ward)")
    assert (ward["zone"], ward["population"]) == ("both", 400)
    assert ward["std_error"] == pytest.approx(np.std((rates[0] + 3 * rates[1]) / 4), rel=0.06)


def test_a_ward_of_like_zones_is_no_surer_than_one_of_them(zones):
    create_survey(zones, np.random.default_rng(2), 600)
    zones.execute("""CREATE OR REPLACE TABLE c AS
        SELECT c.* REPLACE (range AS zone) FROM c, range(150) WHERE zone = 1""")
    sql = "SELECT estimate, ci_high FROM small_area_estimates(s, c, victim, area := {}) LIMIT 1"
    assert one(zones, sql.format("ward")) == pytest.approx(one(zones, sql.format("zone")))


def test_copies_of_a_record_in_one_cluster_add_no_certainty(zones):
    create_survey(zones, np.random.default_rng(3), 600)
    zones.execute("CREATE OR REPLACE TABLE copied AS FROM s, range(4)")
    sql = "SELECT std_error FROM small_area_estimates({}, c, victim, cluster := id)"
    assert column(zones, sql.format("copied")) == pytest.approx(
        column(zones, sql.format("s")), rel=0.02
    )
    with refused("cluster has under 30 values"):
        rows(zones, "FROM small_area_estimates(s, c, victim, cluster := a)")


def test_outcomes_of_other_kinds(zones):
    create_survey(zones, np.random.default_rng(4), 600)
    call = "FROM small_area_estimates(s, c, {}) WHERE zone = 1"
    share, never, loss, fixed = (
        one(zones, call.format(outcome))
        for outcome in ("victim", "false", "1e6 + 50 * victim::INT", "b")
    )
    assert never["estimate"] == never["ci_low"] == 0
    assert 3 / 600 < never["ci_high"] < 0.02
    assert loss["estimate"] == pytest.approx(1e6 + 50 * share["estimate"], abs=1e-6)
    assert loss["ci_high"] - loss["ci_low"] == pytest.approx(2 * 1.972 * loss["std_error"], 1e-3)
    assert loss["std_error"] == pytest.approx(50 * share["std_error"], rel=0.2)
    assert [fixed["ci_low"], fixed["ci_high"]] == pytest.approx([0.2, 0.2], abs=1e-4)


def test_fractional_counts_that_agree_are_not_rounded(village):
    village.execute(
        "UPDATE tables SET count = count + if(category = 'f', 0.3, -0.3) WHERE variable = 'sex'"
    )
    found = one(village, "FROM small_area_estimates(people, tables, sex = 'f')")
    assert found["estimate"] == pytest.approx(0.63)


def test_what_the_data_cannot_support_is_null_with_the_reason(village):
    village.execute("""
        DELETE FROM people WHERE sex = 'm' AND age = 'old';
        INSERT INTO people VALUES (9, 'x', 'old', 1, 0), (10, 'f', 'old', 1, NULL);
        INSERT INTO tables VALUES
            ('empty', 'sex', 'f', 0), ('empty', 'age', 'old', 0),
            ('lone', 'sex', 'x', 5), ('lone', 'age', 'old', 5),
            ('mostly old men', 'sex', 'm', 9), ('mostly old men', 'sex', 'f', 1),
            ('mostly old men', 'age', 'old', 9), ('mostly old men', 'age', 'young', 1),
            ('old men', 'sex', 'm', 2), ('old men', 'age', 'old', 2)""")
    call = "FROM small_area_estimates(people, tables, victim"
    fine, empty, lone, unmet, unfilled = rows(village, call + ")")
    assert fine["n_dropped"] == 1
    assert "may be too narrow" in str(fine["notes"])
    assert (empty["population"], empty["estimate"]) == (0, None)
    assert "count nobody" in str(empty["notes"])
    assert (lone["estimate"], lone["ci_low"], lone["ci_high"]) == (pytest.approx(0), None, None)
    assert "no interval" in str(lone["notes"])
    assert "miss the tables" in str(unmet["notes"])
    assert (unfilled["population"], unfilled["estimate"]) == (2, None)
    together = rows(village, call + ", area := zone IN ('a', 'empty'))")
    assert [row["estimate"] for row in together] == [None, fine["estimate"]]
    with refused("area differs within the zone 'a'"):
        rows(village, call + ", area := variable)")


def test_the_ranking_matches_least_squares(zones):
    random = np.random.default_rng(5)
    a, b, weight, victim = create_survey(zones, random, 3000)
    other = (a + victim + random.integers(2, size=3000)) % 4
    create(zones, "s", a=a, b=b, w=weight, victim=victim, other=other)
    effective = weight.sum() ** 2 / (weight**2).sum()

    def adjusted(*factors):
        design = np.hstack([np.eye(4)[codes] for codes in factors]) * np.sqrt(weight)[:, None]
        centred = (victim - np.average(victim, weights=weight)) * np.sqrt(weight)
        effects, _, rank, _ = np.linalg.lstsq(design, centred)
        left = ((centred - design @ effects) ** 2).sum() / (centred**2).sum()
        return 1 - left * (effective - 1) / (effective - rank)

    found = rows(zones, "FROM rank_survey_variables(s, c, victim, weight := w)")
    assert [(row["rank"], row["variable"], row["constrained"]) for row in found] == [
        (1, "other", False),
        (2, "a", True),
        (3, "b", True),
    ]
    assert [row["r_squared"] for row in found] == pytest.approx(list(map(adjusted, (other, a, b))))
    assert found[0]["constraints_r_squared"] == pytest.approx(adjusted(a, b))
    assert found[0]["added_r_squared"] == pytest.approx(adjusted(a, b, other) - adjusted(a, b))


def test_the_ranking_finds_what_the_tables_miss(city):
    found = rows(
        city,
        """WITH s AS (SELECT * EXCLUDE (burgled), 'r' || id AS code, victim::VARCHAR AS answer,
                             [id] AS listed, 1 AS constant FROM survey)
        FROM rank_survey_variables(s, few, victim, weight := weight)
        WHERE NOT constrained ORDER BY added_r_squared DESC""",
    )
    assert found[0]["variable"] == "out_at_night"
    assert {row["variable"] for row in found[1:]} == {"id", "constant"}
    assert found[0]["added_r_squared"] > 0.005 > 0.0005 > found[1]["added_r_squared"]
    for left_out in ("away: 'answer'", "many categories: 'code'", "as categories: 'listed'"):
        assert left_out in " ".join(found[0]["notes"])
    with refused("outcome is the same in every record"):
        rows(city, "FROM rank_survey_variables(survey, few, id > 0)")


def test_a_total_among_the_categories_is_named(con):
    with refused("the total 'Total' among the categories of kind.*drop its rows"):
        con.execute("""
            WITH s AS (SELECT 'a' AS kind, 1 AS victim),
                 c AS (SELECT 1 AS zone, 'kind' AS variable, unnest(['a', 'Total']) AS category,
                              9 AS count)
            FROM small_area_estimates(s, c, victim)""").fetchall()
