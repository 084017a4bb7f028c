"""The rules that every function follows, seen through the built-in ones."""

import json
import math

import duckdb
import numpy as np
import pytest

import crimedb
from support import column, create_lattice, one, refused, rows


@pytest.fixture(autouse=True)
def lattice(con):
    create_lattice(con, 5, np.random.default_rng(1).normal(size=25))
    con.execute("""
        CREATE TABLE panel AS
        SELECT id, year, CASE year WHEN 2001 THEN 7 ELSE v * (id % (year - 1997)) END AS v
        FROM t, range(2000, 2003) years(year)
    """)


class TestArguments:
    def test_a_table_is_a_table_view_cte_file_or_data_frame(self, con, tmp_path):
        expected = one(con, "FROM moran(t, id, v, w)")
        con.execute(f"CREATE VIEW seen AS FROM t; COPY t TO '{tmp_path}/t.parquet'")
        con.register("frame", con.table("t").df())
        for source in ["seen", "cte", "main.t", "'t'", "frame", f"'{tmp_path}/t.parquet'"]:
            assert one(con, f"WITH cte AS (FROM t) FROM moran({source}, id, v, w)") == expected

    def test_a_table_can_be_a_map_file(self, con, tmp_path):
        path = crimedb.literal(tmp_path / "it's.geojson")
        con.execute(
            f"COPY (FROM demo_data('nc_counties')) TO {path} (FORMAT gdal, DRIVER 'GeoJSON')"
        )
        assert len(rows(con, f"FROM contiguity_weights({path}, fips, geom)")) == 490

    @pytest.mark.parametrize("suffix", ["geojson", "shp", "gpkg", "fgb"])
    def test_a_map_file_s_pointer_to_another_is_not_followed(self, con, tmp_path, suffix):
        real, pointer = tmp_path / f"real.{suffix}", tmp_path / f"pointer.{suffix}"
        driver = {"shp": "ESRI Shapefile", "fgb": "FlatGeobuf"}.get(suffix, suffix)
        con.execute(f"""COPY (SELECT fips, ST_Multi(geom) AS geom FROM demo_data('nc_counties'))
            TO '{real}' (FORMAT gdal, DRIVER '{driver}')""")
        pointer.write_text(f"""<OGRVRTDataSource><OGRVRTLayer name="real">
            <SrcDataSource>{real}</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>""")
        assert len(rows(con, f"FROM contiguity_weights('{real}', fips, geom)")) == 490
        with pytest.raises(duckdb.IOException, match="Could not open"):
            con.execute(f"FROM contiguity_weights('{pointer}', fips, geom)")

    @pytest.mark.parametrize(
        ("days", "is_clear"),
        [
            (["2024-04-03", "2024-04-13"], True),
            (["03/04/2024", "13/04/2024"], True),
            (["04/03/24", "04/13/24"], True),
            (["03/04/2024", "04/04/2024"], False),
            (["03/04/2024 10:00:00", "04/04/2024 10:00:00"], False),
            (["03/04/24", "13/04/24"], False),
        ],
    )
    def test_a_csv_file_s_dates_are_not_guessed(self, con, tmp_path, days, is_clear):
        path = tmp_path / "it's @.csv"
        path.write_text("day,code\n" + "".join(f"{day},1.2.x\n" for day in days))
        call = f"audit_join({crimedb.literal(path)}, day, t, id)"
        query = f"SELECT key FROM {call} WHERE side = 'source'"
        if is_clear:
            assert con.execute(query).fetchall() == [("2024-04-03",), ("2024-04-13",)]
        else:
            with refused(f"is unclear in .*as in {days[0]}; read it with read_table"):
                con.execute(query).fetchall()

    @pytest.mark.parametrize("name", ["it's @.json", "days.NDJSON"])
    @pytest.mark.parametrize(
        ("day", "read_as"),
        [
            ("2024-04-03", "2024-04-03"),
            ("2024-04-03T10:00:00Z", "2024-04-03 10:00:00"),
            ("room 1-2-3", "room 1-2-3"),
            ("03-04-2024", None),
            ("03-15-2024", None),
            ("15-03-24", None),
            ("03-04-2024 10:00:00", None),
        ],
    )
    def test_a_json_file_s_dates_are_not_guessed(self, con, tmp_path, name, day, read_as):
        path = tmp_path / name
        path.write_text(json.dumps({"day": day, "place": {"codes": ["1-2-x"]}}))
        query = f"SELECT key FROM audit_join({crimedb.literal(path)}, day, t, id)"
        if read_as:
            assert column(con, f"{query} WHERE side = 'source'") == [read_as]
        else:
            with refused(f"is unclear in .*as in {day}; in a WITH clause, read it with read_json"):
                con.execute(query).fetchall()

    @pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
    def test_a_file_is_not_mistaken_for_a_variable_named_like_its_suffix(
        self, con, tmp_path, suffix
    ):
        path = crimedb.literal(tmp_path / f"values.{suffix}")
        con.execute(f"COPY t TO {path}")
        scope = {"con": con, "query": f"SELECT n FROM moran({path}, id, v, w)"}
        scope[suffix] = con.sql("FROM t LIMIT 9").to_arrow_table()
        assert eval("con.execute(query).fetchall()", scope) == [(25,)]

    def test_a_column_is_any_expression(self, con):
        scaled = one(con, "FROM moran(t, id + 0, 3 * v / sum(abs(v)) OVER (), w)")
        assert scaled["statistic"] == pytest.approx(
            one(con, "FROM moran(t, id, v, w)")["statistic"]
        )

    def test_names_like_the_parameters_are_not_captured(self, con):
        con.execute("""
            CREATE TABLE weights AS SELECT id AS value, v AS id, 1 AS source, 2 AS "by" FROM t;
            CREATE TABLE source AS FROM w
        """)
        assert rows(con, "FROM moran(weights, value, id, source)") == rows(
            con, "FROM moran(t, id, v, w)"
        )

    def test_odd_names_pass_through(self, con):
        con.execute("""CREATE TABLE "a b" AS SELECT id AS "select", v AS "Mês 'x'" FROM t""")
        result = con.sql("""FROM spatial_lag("a b", "select", "Mês 'x'", w)""")
        assert result.columns == ["select", "Mês 'x'", "spatial_lag", "notes"]
        assert len(result.fetchall()) == 25

    def test_parameters_and_variables_serve_as_options(self, con):
        expected = con.execute("FROM moran(t, id, v, w, seed := 5)").fetchall()
        assert con.execute("FROM moran(t, id, v, w, seed := ?)", [5]).fetchall() == expected
        con.execute(
            "SET VARIABLE s = 5; PREPARE p AS FROM moran(t, id, v, w, seed := getvariable('s'))"
        )
        assert (
            con.execute("EXECUTE p").fetchall() == con.execute("EXECUTE p").fetchall() == expected
        )

    @pytest.mark.parametrize(
        ("call", "message"),
        [
            ("moran(t, id, 'v', w)", "moran: value is a column, not a string; drop the quotes"),
            ("moran(t, 'id', v, w)", "moran: id is a column, not a string"),
            ("knn_weights(t, id, 'geom')", "knn_weights: geom is a column, not a string"),
            ("moran(panel, id, v, w, by := 'year')", "moran: by is a column, not a string"),
            ("moran(panel, id, v, w, by := (year, 1))", r"bare tuple.*struct_pack"),
            ("moran(t, id, v, w, 99)", "by name"),
            ("moran(t, id, v, w, permutations := -1)", "permutations must be a whole number, at"),
            ("moran(t, id, v, w, permutations := 1.5)", "not 1.5"),
            ("moran(t, id, v, w, seed := NULL)", "seed must be .* not NULL"),
            ("moran(t, id, v, w, standardize := 'maybe')", "must be true or false, not 'maybe'"),
            ("local_moran(t, id, v, w, alpha := 5)", "alpha must be a number, above 0 and below 1"),
            ("local_moran(t, id, v, w, alpha := 'nan'::DOUBLE)", "alpha must be .* not nan"),
            (
                "local_moran(t, id, v, w, correction := 'x')",
                "'fdr', 'bonferroni' or 'none', not 'x'",
            ),
            ("moran(t, id, if(id = 3, '.', '1'), w)", r"value holds '\.', which is not a number"),
            ("moran(t, id, DATE '2020-01-01' + id::INT, w)", "which is not a number"),
            ("join_counts(t, id, id, w)", "which is not true or false"),
            ("knn_weights(t, id, v)", "which is not a location"),
            ("moran(t, id, v, t)", "weights has no column focal, only id, v"),
        ],
    )
    def test_a_wrong_argument_is_named(self, con, call, message):
        with refused(message):
            rows(con, f"FROM {call}")

    def test_describe_runs_nothing(self, con):
        names = column(con, "SELECT column_name FROM (DESCRIBE FROM spatial_lag(t, 1, v, w))")
        assert names == ["id", "v", "spatial_lag", "notes"]


class TestResults:
    def test_rows_keep_their_order_and_columns_their_types(self, con):
        con.execute("""
            CREATE TABLE rich AS
            SELECT id, v, uuid() AS u, 1.50::DECIMAL(4, 2) AS d, 'a'::ENUM('a', 'b') AS e,
                   ST_Point(id, 1)::GEOMETRY('EPSG:27700') AS geom, 5 AS "Spatial_Lag"
            FROM t ORDER BY hash(id)
        """)
        result, given = con.sql("FROM spatial_lag(rich, id, v, w)"), con.table("rich")
        assert result.columns == [*given.columns[:-1], "spatial_lag", "notes"]
        assert list(map(str, result.types[:6])) == list(map(str, given.types[:6]))
        assert [row[:6] for row in result.fetchall()] == [row[:6] for row in given.fetchall()]

    def test_a_filter_on_the_result_does_not_reach_the_input(self, con):
        whole = rows(con, "FROM local_moran(t, id, v, w)")
        assert rows(con, "FROM local_moran(t, id, v, w) WHERE id < 3") == whole[:3]

    def test_calls_compose(self, con):
        twice = """WITH once AS (FROM spatial_lag(t, id, v, w))
                   SELECT spatial_lag FROM spatial_lag(once, id, spatial_lag, w)"""
        con.execute("CREATE TABLE stored AS FROM spatial_lag(t, id, v, w)")
        assert column(con, twice) == column(
            con, "SELECT spatial_lag FROM spatial_lag(stored, id, spatial_lag, w)"
        )

    def test_a_failed_statement_changes_nothing(self, con):
        with refused("constant"):
            con.execute("CREATE OR REPLACE TABLE t AS FROM local_moran(t, id, 1, w)")
        assert con.table("t").columns == ["id", "v"]


class TestBy:
    def test_groups_equal_separate_calls_and_a_bad_one_is_noted(self, con):
        first, constant, last = rows(con, "FROM moran(panel, id, v, w, by := year)")
        for row in (first, last):
            alone = f"WITH y AS (FROM panel WHERE year = {row['grp']}) FROM moran(y, id, v, w)"
            assert row == {"grp": row["grp"]} | one(con, alone)
        assert (constant["grp"], constant["statistic"]) == (2001, None)
        assert "value is constant" in constant["notes"][0]

    def test_many_small_groups_share_one_weights_table(self, con):
        create_lattice(con, 110, np.arange(12_100.0))
        lags = column(
            con, "SELECT spatial_lag FROM spatial_lag(t, id::TEXT, v, w, by := id // 110)"
        )
        along_a_row = np.r_[1, np.arange(1, 109), 108]
        assert lags == list(np.add.outer(110 * np.arange(110), along_a_row).ravel())

    def test_only_summaries_gain_grp(self, con):
        assert "grp" not in con.sql("FROM moran(t, id, v, w)").columns
        result = rows(con, "FROM local_moran(panel, id, v, w, by := year)")
        assert "grp" not in result[0]
        assert len(result) == 75
        assert {row["cluster"] is None for row in result if row["year"] == 2001} == {True}
        assert {row["cluster"] is None for row in result if row["year"] != 2001} == {False}

    def test_a_struct_or_null_can_be_a_group(self, con):
        by = "struct_pack(year := nullif(year, 2002), kind := 'a')"
        con.execute(f"CREATE TABLE kept AS FROM moran(panel, id, v, w, by := {by})")
        assert column(con, "SELECT grp.year FROM kept") == [2000, 2001, None]
        nulls = "SELECT grp FROM moran(panel, id, v, w, by := nullif(year, 2000))"
        assert column(con, nulls) == [2001, 2002, None]

    def test_weights_made_by_group_are_applied_by_group(self, con):
        con.execute("""
            CREATE TABLE moving AS
            SELECT *, ST_Point(1000 * (id * year % 29), id) AS geom FROM panel;
            CREATE TABLE near AS FROM knn_weights(moving, id, geom, k := 3, by := year)
        """)
        grouped = rows(con, "SELECT * EXCLUDE grp FROM moran(moving, id, v, near, by := year)")
        assert grouped[2] == one(
            con,
            """WITH y AS (FROM moving WHERE year = 2002), yw AS (FROM near WHERE grp = 2002)
               FROM moran(y, id, v, yw)""",
        )
        assert column(con, "SELECT links FROM weights_summary(near, by := grp)") == [75] * 3
        with refused("weights was made with by and holds 3 groups"):
            rows(con, "FROM moran(t, id, v, near)")


class TestIds:
    @pytest.mark.parametrize(
        "spelling",
        [
            "'area ' || {}",
            "{}::DOUBLE / 4",
            "{}::HUGEINT + 10000000000000000000000000",
            "DATE '2020-01-01' + {}::INT",
            "struct_pack(a := {}, b := 'x')",
            "md5({}::VARCHAR)::UUID",
        ],
    )
    def test_any_type_matches_by_value(self, con, spelling):
        focal, neighbor = spelling.format("focal"), spelling.format("neighbor")
        con.execute(f"CREATE TABLE w2 AS SELECT {focal} focal, {neighbor} neighbor, weight FROM w")
        lags = f"SELECT spatial_lag FROM spatial_lag(t, {spelling.format('id')}, v, w2)"
        expected = column(con, "SELECT spatial_lag FROM spatial_lag(t, id, v, w)")
        assert column(con, lags) == pytest.approx(expected)

    @pytest.mark.parametrize("sql_type", ["VARCHAR", "DOUBLE", "DECIMAL(9, 2)", "UTINYINT"])
    def test_one_number_matches_across_types(self, con, sql_type):
        result = one(con, f"FROM moran(t, id::{sql_type}, v, w)")
        assert result["z"] == pytest.approx(one(con, "FROM moran(t, id, v, w)")["z"])

    def test_duplicates_are_counted_and_shown(self, con):
        with refused(r"moran: id has 25 duplicate values \(0, 1, 2, 3, 4, \.\.\.\).*by := year"):
            rows(con, "FROM moran(panel, id, v, w)")
        with refused("in the group 0, id has 25 duplicate"):
            rows(con, "FROM moran(panel, id, v, w, by := year % 2)")

    def test_unknown_ids_are_counted_and_shown(self, con):
        with refused(r"weights lacks 2 values of id \(25, 26\)"):
            rows(con, "FROM moran(t, id + 2, v, w)")

    @pytest.mark.parametrize(
        ("edges", "message"),
        [
            ("FROM w UNION ALL SELECT 0, 1, 1", r"lists 1 link more than once \(0 to 1\)"),
            ("FROM w UNION ALL SELECT 0, 9, -1", r"at least 0, but is -1 in 1 link \(0 to 9\)"),
            ("FROM w UNION ALL SELECT 0, 9, NULL", "weights.weight is missing in 1 link"),
            ("FROM w UNION ALL SELECT 0, NULL, 1", "weights.neighbor is missing in 1 link"),
            ("SELECT focal, neighbor, weight AS wt FROM w", "has no column weight, only focal,"),
        ],
    )
    def test_a_faulty_edge_table_is_refused(self, con, edges, message):
        with refused(message):
            rows(con, f"WITH e AS ({edges}) FROM moran(t, id, v, e)")

    def test_a_list_of_pairs_serves_as_weights(self, con):
        pairs = 'WITH e AS (SELECT neighbor, focal AS "Focal" FROM w) FROM moran(t, id, v, e)'
        assert rows(con, pairs) == rows(con, "FROM moran(t, id, v, w)")


class TestMissing:
    HOLES = "CASE id WHEN 3 THEN NULL WHEN 7 THEN 'nan'::DOUBLE ELSE v END"
    WITHOUT = "WITH s AS (FROM t WHERE id NOT IN (3, 7))"

    def test_a_summary_counts_what_it_left_out(self, con):
        expected = one(con, f"{self.WITHOUT} FROM moran(s, id, v, w)") | {"n_dropped": 2}
        assert one(con, f"FROM moran(t, id, {self.HOLES}, w)") == expected

    def test_a_per_row_result_is_null_there(self, con):
        result = rows(con, f"FROM local_moran(t, id, {self.HOLES}, w)")
        for row in (result.pop(7), result.pop(3)):
            assert (row["local_i"], row["p_value"], row["cluster"]) == (None, None, "no data")
            assert row["notes"] == ["Left out: value is missing."]
        assert result == rows(con, f"{self.WITHOUT} FROM local_moran(s, id, v, w)")
        assert not any(math.isnan(row["local_i"]) for row in result)

    def test_infinity_names_the_row(self, con):
        with refused(r"value is infinite in 1 row \(id 4\)"):
            rows(con, "FROM moran(t, id, 1 / (id - 4), w)")
        with refused(r"events is infinite in 1 row \(row 5\)"):
            rows(con, "FROM smooth_rates(t, 1 / abs(id - 4), 1)")

    def test_a_number_that_would_overflow_names_the_row(self, con):
        with refused(r"value is beyond 1e\+60 in 1 row \(id 4\)"):
            rows(con, "FROM moran(t, id, if(id = 4, -1.79e308, v), w)")

    def test_all_missing_is_an_error(self, con):
        with refused("value is missing in every row of source"):
            rows(con, "FROM moran(t, id, NULL, w)")

    @pytest.mark.parametrize(
        "query",
        [
            "FROM moran(nothing, id, v, w)",
            "FROM moran(nothing, id, v, w, by := id)",
            "SELECT count(*) FROM moran(nothing, id, v, w)",
            "FROM local_moran(nothing, id, v, w)",
            "FROM local_moran(nothing, id, v, w, by := id) WHERE cluster = 'high-high'",
            "SELECT count(*) FROM local_moran(nothing, id, v, w)",
            "SELECT id FROM local_moran(nothing, id, v, w) WHERE id > 3",
        ],
    )
    @pytest.mark.parametrize("condition", ["false", "id < 0", "v = 77 * id + 0.5"])
    def test_no_rows_is_an_error_however_the_result_is_used(self, con, query, condition):
        with refused("source has no rows"):
            rows(con, f"WITH nothing AS (FROM t WHERE {condition}) {query}")


@pytest.mark.parametrize(
    "call",
    [
        "local_moran(t, id, v, w) ORDER BY id",
        "getis_ord(t, id, v, uneven, permutations := 2999) ORDER BY id",
        "moran(t, id, v, w)",
        "geary(t, id, v, uneven, by := id // 5000)",
        "smooth_rates(t, abs(v), id + 1) ORDER BY id",
    ],
)
def test_row_order_and_threads_change_nothing(con, call):
    create_lattice(con, 120, np.random.default_rng(2).normal(size=14_400))
    con.execute("CREATE TABLE uneven AS SELECT focal, neighbor, 1 + neighbor % 3 AS weight FROM w")
    expected = con.execute(f"FROM {call}").to_arrow_table()
    for threads in (1, 5):
        con.execute(f"SET threads = {threads}")
        for table in ("t", "w", "uneven"):
            con.execute(f"CREATE OR REPLACE TABLE {table} AS FROM {table} ORDER BY random()")
        assert con.execute(f"FROM {call}").to_arrow_table().equals(expected)
