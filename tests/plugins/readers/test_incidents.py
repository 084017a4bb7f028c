from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crimedb
from support import column, refused, rows

MAPPING = "mapping := {incident_id: 'no', occurred_at: 'occ', reported_at: 'rpt', x: 'e', y: 'n'}"
LAPD = "DR_NO,Date Rptd,DATE OCC,TIME OCC,AREA,Vict Age,Vict Sex,LAT,LON,Status\n"


@pytest.fixture
def read(module_con, tmp_path):
    def run(text, options=""):
        (tmp_path / "export.csv").write_text(text)
        call = f"read_incidents('{tmp_path}/export.csv'{', ' * bool(options)}{options})"
        return rows(module_con, f"SELECT * REPLACE (geom::VARCHAR AS geom) FROM {call}")

    return run


def test_a_known_layout_gives_the_common_columns(read):
    [row] = read(
        LAPD + "10304468,1/8/2020 0:00,01/07/2020 12:00:00 AM,330,03,36,f,34.1,-118.2,IC\n"
    )
    assert list(row.items()) == [
        ("incident_id", "010304468"),
        ("offence", None),
        ("occurred_at", datetime(2020, 1, 7, 3, 30)),
        ("occurred_until", None),
        ("reported_at", datetime(2020, 1, 8)),
        ("area", "3"),
        ("premises", None),
        ("geom", "POINT (-118.2 34.1)"),
        ("victim_age", 36),
        ("victim_sex", "F"),
        ("victim_ethnicity", None),
        ("flags", []),
        ("extra", {"unread": None, "Status": "IC"}),
        ("victim_age_group", "25-44"),
    ]


def test_every_fault_is_flagged_and_no_row_is_lost(read):
    found = read(
        LAPD
        + "1,01/20/2020,01/20/2020,2359,1,0,X,34,-118,\n"
        + "2,01/19/2020,01/20/2020,100,1,20,M,0,0,\n"
        + "002,01/20/2020,02/30/2020,1275,1,-1,M,34,-118,\n"
        + ",01/20/2020,,,1,20,M,134,-118,\n"
        + ",01/20/2020,01/20/2020,,1,20,M,34,-118,\n"
    )
    assert [row["flags"] for row in found] == [
        [],
        ["repeated_id", "reported_before_occurred", "no_location"],
        ["repeated_id", "unreadable_date", "unreadable_time", "impossible_age"],
        ["no_date", "no_location", "unreadable_location"],
        ["no_time"],
    ]
    assert (found[0]["victim_age"], found[0]["victim_sex"], found[1]["geom"]) == (None,) * 3
    assert found[2]["extra"]["unread"] == (
        "occurred_at: 02/30/2020; occurred_time: 1275; victim_age: -1"
    )


SPELLINGS = ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:00-05:00", "%d/%m/%Y %H:%M", "%d.%m.%y %H:%M:%S"]
SPELLINGS += ["%d-%b-%Y %I:%M%p", "%B %d, %Y %I:%M:00 %p", "%Y %b %d %I:%M:%S %p"]
MOMENTS = st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1))


@given(st.lists(st.tuples(MOMENTS, st.sampled_from(SPELLINGS)), min_size=5))
@settings(max_examples=8)
def test_any_mix_of_spellings_reads(module_con, tmp_path_factory, written):
    path = tmp_path_factory.mktemp("dates") / "a.csv"
    lines = "".join(f"1;{at.strftime(spelling)};31/12/2060;1,5;2\n" for at, spelling in written)
    path.write_text("no;occ;rpt;e;n\n" + lines)
    assert column(module_con, f"SELECT occurred_at FROM read_incidents('{path}', {MAPPING})") == [
        at.replace(second=0, microsecond=0) if "%S" not in spelling else at.replace(microsecond=0)
        for at, spelling in written
    ]


def test_the_order_of_day_and_month_is_never_guessed(read):
    text = "no,occ,rpt,e,n\n1,01/02/2024,03/02/2024,1,2\n"
    with refused("can't be told apart in the column 'occ'.*date_format"):
        read(text, MAPPING)
    assert read(text, MAPPING + ", date_format := '%m/%d/%Y'")[0]["occurred_at"].month == 1
    assert read(text + "2,,13/02/2024,1,2\n", MAPPING)[0]["occurred_at"].month == 2
    with refused("order of day and month is unclear.*13/02/2024 and 02/13/2024"):
        read(text + "2,02/13/2024,13/02/2024,1,2\n", MAPPING)
    resaved = LAPD + "1,13/02/2020,01/02/2020,100,1,20,M,34,-118,\n"
    assert read(resaved)[0]["occurred_at"].month == 2


def test_dates_far_down_a_file_still_count(read, monkeypatch):
    monkeypatch.setattr("crimedb_readers.incident_times.EVIDENCE_ROWS", 1)
    late = "no,occ,rpt,e,n\n1,{},,1,2\n2,{},,1,2\n"
    assert read(late.format("01/02/2024", "13/02/2024"), MAPPING)[0]["occurred_at"].month == 2
    for first, second in [("02/13/2024", "13/02/2024"), ("2024-02-13", "01/02/2024")]:
        with refused(f"order of day and month is unclear.*{second}"):
            read(late.format(first, second), MAPPING)


def test_months_serials_and_projected_coordinates(read):
    text = 'no,occ,rpt,e,n\n1,2024-02,45351,"1,020,316","239,179"\n'
    with refused("no longitude and latitude.*crs := "):
        read(text.replace('"1,020,316","239,179"', "1020316,239179"), MAPPING)
    [row] = read(text, MAPPING + ", crs := 'EPSG:2263'")
    assert (row["geom"], row["flags"]) == ("POINT (1020316 239179)", ["month_only"])
    assert row["occurred_until"] == datetime(2024, 2, 29, 23, 59, 59)
    assert row["reported_at"] == datetime(2024, 2, 29)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "no known layout .*LAPD.*give a mapping"),
        ("mapping := {crime: 'no'}", "the field 'crime'; choose from"),
        ("mapping := {offence: 'kind'}", "'kind' for offence, which 'export.csv' lacks"),
        ("mapping := {x: 'lon'}", "none for y"),
        ("mapping := {x: 'lat', y: 'lon'}", "swap x and y"),
        ("mapping := {occurred_at: 'no'}", "no date that can be read, only such as 'A1'"),
        ("mapping := {offence: 'no'}, date_format := 'DD/MM/YYYY'", "not a strptime format"),
    ],
)
def test_a_wrong_call_is_explained(read, options, message):
    with refused(f"read_incidents: .*{message}"):
        read("no,lon,lat\nA1,1,2\n", options)


def test_times_of_day_in_any_spelling(read):
    times = ["2130", "2130.0", '"2,130"', "2.130", "21:30", "9:30 pm", "1899-12-31 21:30:00"]
    found = read(LAPD + "".join(f",,01/20/2020,{each},1,20,M,34,-118,\n" for each in times))
    assert {row["occurred_at"] for row in found} == {datetime(2020, 1, 20, 21, 30)}


def test_bare_hours_and_a_total_row(read):
    text = "day,hour\n2024-01-31,17\n2024-01-31,0\nTotal,\n"
    mapping = "mapping := {occurred_at: 'day', occurred_time: 'hour'}"
    with refused("read_incidents: a row begins with 'Total' and may"):
        read(text, mapping)
    assert [row["occurred_at"].hour for row in read(text, mapping + ", total_row := 'drop'")] == [
        17,
        0,
    ]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["22.0", "9.0", ""], "22:00"),
        (["22", "9", "UNK", "99"], "22:00"),
        (["22"] * 30 + ["230"], "22:00"),
        (["1"] * 2100 + ["2230"] * 500, "00:01"),
    ],
)
def test_hours_are_told_from_minutes_by_the_whole_column(read, cells, first):
    text = "day,t\n" + "".join(f"2024-01-31,{cell}\n" for cell in cells)
    found = read(text, "mapping := {occurred_at: 'day', occurred_time: 't'}")
    assert f"{found[0]['occurred_at']:%H:%M}" == first


def test_a_known_layout_can_be_given_a_column_of_hours(read):
    text = LAPD + "1,,01/20/2020,1,03,20,M,34,-118,17\n"
    assert read(text)[0]["occurred_at"] == datetime(2020, 1, 20, 0, 1)
    [row] = read(text, "mapping := {occurred_time: 'Status'}")
    assert row["occurred_at"] == datetime(2020, 1, 20, 17)


def test_a_time_beside_the_date_is_a_time(read):
    [row] = read(LAPD + "1,,01/20/2020 22:30,,03,20,M,34,-118,\n")
    assert (row["occurred_at"], row["flags"]) == (datetime(2020, 1, 20, 22, 30), [])


@pytest.mark.parametrize(
    ("month", "options"),
    [("2018-07-01", ""), ("01/07/2018", "'%d/%m/%Y'"), ("Jul-18", "'%b-%y'")],
)
def test_a_month_stays_a_month_after_a_spreadsheet(read, month, options):
    text = f"Month,Longitude,Latitude,LSOA code,Crime type\n{month},-1.5,53.8,E01,Burglary\n"
    [row] = read(text, options and f"date_format := {options}")
    assert (row["occurred_at"], row["flags"]) == (datetime(2018, 7, 1), ["month_only"])
    assert row["occurred_until"] == datetime(2018, 7, 31, 23, 59, 59)


def test_dates_that_begin_with_a_short_year(read):
    text, mapping = "no,day\n1,24-01-15\n2,24-01-16 10:00\n3,24-01-17\n", "{occurred_at: 'day'}"
    with refused("day and year can't be told apart"):
        read(text, f"mapping := {mapping}")
    found = read(text, f"mapping := {mapping}, date_format := '%y-%m-%d'")
    assert found[1]["occurred_at"] == datetime(2024, 1, 16, 10)


def test_a_late_decimal_comma_does_not_move_a_point(read):
    text = "e;n\n" + "430000;433000\n" * 2100 + "430000,5;433.000,25\n"
    found = read(text, "mapping := {x: 'e', y: 'n'}, crs := 'EPSG:27700'")
    assert found[-1]["geom"] == "POINT (430000.5 433000.25)"


def test_a_mapping_amends_a_known_layout(read):
    [row] = read(LAPD + "1,,01/20/2020,100,03,20,M,34,-118,007\n", "mapping := {area: 'status'}")
    assert (row["area"], row["extra"]["AREA"], row["victim_age"]) == ("007", "03", 20)


def test_typed_files_bring_their_geometry(con, tmp_path):
    con.execute(f"""COPY (SELECT 7.0 AS no, TIMESTAMP '2024-01-02 03:04' AS occ,
        ST_SetCRS(ST_Point(430000, 433000), 'EPSG:27700') AS place) TO '{tmp_path}/a.parquet'""")
    mapping = "{incident_id: 'no', occurred_at: 'occ'}"
    call = f"read_incidents('{tmp_path}/a.parquet', mapping := {mapping})"
    found = con.execute(f"SELECT incident_id, occurred_at, ST_X(geom), ST_CRS(geom) FROM {call}")
    assert found.fetchall() == [("7", datetime(2024, 1, 2, 3, 4), 430000, "EPSG:27700")]


class Harbour:
    @crimedb.hookimpl
    def crimedb_incident_layouts(self):
        columns = {"incident_id": "Ref", "occurred_at": ["When", "Day"], "offence": "Kind"}
        return [crimedb.IncidentLayout("Harbour", columns, date_format="%d/%m/%Y")]


def test_a_plugin_adds_a_force(tmp_path):
    (tmp_path / "a.csv").write_text("REF,day\nH1,01/02/2024\n")
    with crimedb.connect(plugins=[Harbour()]) as con:
        found = f"SELECT occurred_at FROM read_incidents('{tmp_path}/a.csv')"
        assert column(con, found) == [datetime(2024, 2, 1)]
    with pytest.raises(crimedb.PluginError, match="has the field 'when'"):
        crimedb.IncidentLayout("Harbour", {"when": "Day"})


def test_the_first_british_files_are_on_the_national_grid(read):
    [row] = read(
        "Month,Easting,Northing,Location,Crime type\n2011-01,430000,433000,A St,Burglary\n"
    )
    assert (row["geom"], row["offence"]) == ("POINT (430000 433000)", "Burglary")


def test_an_end_with_no_day_is_the_next_such_time(read):
    text = "day,t1,t2\n" + "".join(
        f"2024-01-31,{times}\n"
        for times in ("0900,1700", "2200,0630", "0900,0900", "0900,", "0900,?")
    )
    found = read(text, "mapping := {occurred_at: 'day', occurred_time: 't1', until_time: 't2'}")
    assert [(row["occurred_until"], row["flags"][1:]) for row in found] == [
        (datetime(2024, 1, 31, 17), []),
        (datetime(2024, 2, 1, 6, 30), []),
        (datetime(2024, 1, 31, 9), []),
        (None, []),
        (None, ["unreadable_time"]),
    ]
    assert found[-1]["extra"]["unread"] == "until_time: ?"
    with refused("a column for until_time but none for occurred_at"):
        read(text, "mapping := {until_time: 't2'}")


@pytest.mark.parametrize("most_listed", [1, 100])
def test_repeated_ids_follow_the_file_however_many(module_con, tmp_path, monkeypatch, most_listed):
    monkeypatch.setattr("crimedb_readers.incidents.MOST_LISTED_IDS", most_listed)
    path = tmp_path / "export.csv"
    path.write_text("no,kind\na,x\nb,x\n")
    module_con.execute(f"""PREPARE repeats AS SELECT incident_id
        FROM read_incidents('{path}', mapping := {{incident_id: 'no'}})
        WHERE 'repeated_id' IN flags ORDER BY 1""")
    assert column(module_con, "EXECUTE repeats") == []
    path.write_text("no,kind\n7,x\no'\\é,x\n 7 ,x\n,x\n,x\no'\\é,x\nb,x\n", encoding="utf-8")
    assert column(module_con, "EXECUTE repeats") == ["7", "7", "o'\\é", "o'\\é"]
