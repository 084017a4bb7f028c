import datetime
import gzip

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crimedb
from support import column, refused, rows

CLEAN = """\
beat,name,opened,calls,rate,case_id
007,"North, upper",2024-01-31,1250,0.5,1234567890123456789012345
012,Süd,2024-02-03,980,1234.25,7
"""
EXPECTED = [
    ("007", "North, upper", datetime.date(2024, 1, 31), 1250, 0.5, "1234567890123456789012345"),
    ("012", "Süd", datetime.date(2024, 2, 3), 980, 1234.25, "7"),
]
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
SAVED_AS = {
    "clean": CLEAN,
    "mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 1),
    "titles": "Calls by beat,,,,,\n,,,,,\n" + CLEAN,
    "short titles": '\ufeff"Calls\nby beat"\n\n# Exported: 2024-03-01, by the desk\n' + CLEAN,
    "empty rows": HEADER + FIRST + "\n,,,,,\n   \n" + SECOND + ",,,,,\n\n",
    "groups": "Place,,Work,,,\n" + CLEAN,
    "units": HEADER + ",,,(calls),(per day),\n" + FIRST + SECOND,
    "unit signs": HEADER + ",,,-,%,\n" + FIRST + SECOND,
    "no units": HEADER + ",,,-,-,\n" + FIRST + SECOND,
    "no-break space": CLEAN.replace(" upper", "\u00a0upper"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "thousands": CLEAN.replace("1250", '"1,250"').replace("1234.25", '"1,234.25"'),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-03", "3.2.2024"),
    "month first": CLEAN.replace("2024-01-31", "1/31/24").replace("2024-02-03", "2/3/2024 0:00"),
    "month names": CLEAN.replace("2024-01-31", "31-Jan-24").replace("2024-02-03", "3 FEB 2024"),
    "european": "sep=;\n"
    + HEADER.replace(",", ";")
    + "007;North, upper;31.01.2024;1.250;0,5;1234567890123456789012345\n"
    + "012;Süd;03.02.2024;980;1\u00a0234,25;7\n",
    "tabs": CLEAN.replace(",", "\t").replace("\t ", ", "),
}


@pytest.fixture
def read(module_con, tmp_path):
    def run(text, options="", name="calls.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return rows(module_con, f"FROM read_table('{tmp_path / name}'{options})")

    return run


def values(table):
    return [tuple(row.values()) for row in table]


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_gives_the_same_table_however_it_was_saved(read, way):
    table = read(SAVED_AS[way])
    assert list(table[0]) == HEADER.strip().split(",")
    assert repr(values(table)) == repr(EXPECTED)


def test_gzip_and_other_encodings(read):
    assert values(read(gzip.compress(CLEAN.encode()), name="CALLS.CSV.GZ")) == EXPECTED
    for encoding in ("cp1252", "utf-16"):
        with refused("calls.csv' is not UTF-8 text; give its encoding"):
            read(CLEAN.encode(encoding))
        assert values(read(CLEAN.encode(encoding), f", encoding := '{encoding}'")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message", "option", "expected"),
    [
        ("a;b\nx;1.234\n", "'1.234' in the column 'b'", "decimal_mark := ','", 1234),
        ("a;b\nx;1,234\n", "give decimal_mark", "decimal_mark := ','", 1.234),
        ("a,b\nx,1/2/2024\n", "give date_format", "date_format := '%m/%d/%Y'", "2024-01-02"),
        ("a,b\nx,2\nTotal,2\n", "give total_row", "total_row := 'drop'", 2),
    ],
)
def test_what_has_two_readings_is_refused_until_told(read, text, message, option, expected):
    with refused(message):
        read(text)
    assert [str(row["b"]) for row in read(text, f", {option}")] == [str(expected)]


@pytest.mark.parametrize(("late", "first"), [("007", "1"), ("2.5", 1.0), ("NA", 1), ("x", "1")])
def test_the_last_row_counts_towards_a_columns_type(read, late, first):
    assert repr(read("a,b\n" + "x,1\n" * 5000 + f"x,{late}\n")[0]["b"]) == repr(first)


def test_names_are_made_distinct_and_text_stays_text(read):
    table = read(",n,N,it's \"x\",code\n0,1,2,NA,12E3\n1,3,4,'); DROP,1.2.10\n", ", text := 'n'")
    assert list(table[0]) == ["column1", "n", "N_2", 'it\'s "x"', "code"]
    assert values(table) == [(0, "1", 2, "NA", "12E3"), (1, "3", 4, "'); DROP", "1.2.10")]


def test_a_first_row_of_missing_values_is_data(read):
    assert values(read("a,b\n,NA\nx,1\n")) == [(None, None), ("x", 1)]


@pytest.mark.parametrize("cell", ["NA", "<5", ".5", "1e-04", "12%", "$5", "*", "[c]", "Unknown"])
@pytest.mark.parametrize("start", [",type,n\nA,Theft,", "area,type,n\n,Theft,", "area,type,n\n,,"])
def test_a_first_row_without_a_plain_number_is_not_taken_for_the_header(read, start, cell):
    table = read(f"{start}{cell}\nB,Arson,6\nC,Fraud,7\nD,Theft,8\n")
    assert (len(table), list(table[0])[1:]) == (4, ["type", "n"])


def test_headers_of_two_rows_are_still_found(read):
    data = "A,1,2\nB,3,4\nC,5,6\n"
    assert read(",Sex,Sex\narea,Male,Unknown\n" + data)[0] == {"area": "A", "Male": 1, "Unknown": 2}
    assert read("area,m,u\n,Male,Unknown\n" + data)[0] == {"area": "A", "m": 1, "u": 2}
    assert len(read("area,m,u\n(blank),-,-\n" + data)) == 4
    assert len(read("area,type,n\n,Theft,pending\nB,Arson,6\nC,Fraud,7\nD,Theft,8\n")) == 4


@pytest.mark.parametrize("text", ["A1,2024-01-31\nA2,2024-02-01\n", "Theft,5\nTheft,6\n"])
def test_a_file_with_no_header_does_not_lose_its_first_row(read, text):
    with refused("has data where its header should be.*header_row"):
        read(text)
    assert len(read(text, ", header_row := 0")) == 2


def test_years_and_days_can_head_columns(read):
    assert read("area,2023,2024-01-31\nA,1,2\n") == [{"area": "A", "2023": 1, "2024-01-31": 2}]


def test_totals_are_found_under_the_names_and_in_each_file(read, module_con, tmp_path):
    text = "code,area,n\n1,A,5\n2,B,6\n,Total,11\n"
    for name in ("a.csv", "b.csv"):
        with refused("give total_row"):
            read(text, name=name)
    both = f"SELECT sum(n) FROM read_table('{tmp_path}/*.csv'"
    with refused("give total_row"):
        module_con.execute(both + ")")
    assert column(module_con, both + ", total_row := 'drop')") == [22]


def test_dates_that_begin_with_a_short_year(read):
    text = "day,n\n24/01/15,1\n24/01/16 00:00,2\n24/01/17,3\n"
    with refused("day and year can't be told apart.*date_format"):
        read(text)
    days = [row["day"] for row in read(text, ", date_format := '%y/%m/%d'")]
    assert days == [datetime.date(2024, 1, day) for day in (15, 16, 17)]
    year_ends = read("day,n\n31/12/21,1\n31/12/22,2\n31/12/23,3\n")
    assert [row["day"].year for row in year_ends] == [2021, 2022, 2023]


def test_no_break_spaces_around_a_value_go(read):
    assert read("area,n\nLeeds\u00a0,\u00a02\n") == [{"area": "Leeds", "n": 2}]


def test_a_workbooks_numbers_are_not_read_by_the_commas_of_its_text(module_con, tmp_path):
    book = openpyxl.Workbook()
    for row in (["rate", "typed"], [1.234, "0,5"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    [row] = rows(module_con, f"FROM read_table('{tmp_path}/a.xlsx')")
    assert (row["rate"], row["typed"]) == (1.234, 0.5)


def test_the_header_and_separator_can_be_given(read):
    assert read("rate\n1,5\n2,25\n", ", separator := ';'") == [{"rate": 1.5}, {"rate": 2.25}]
    assert read("1,2\n3,4\n", ", header_row := 0")[0] == {"column1": 1, "column2": 2}
    assert read("Force,North\na,b\nx,y\n", ", header_row := 2") == [{"a": "x", "b": "y"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("1,2\n3,4\n", "only numbers where its header should be"),
        ("a,b\nx,1,2\ny,3,4\n", "3 cells in its rows but 2 in its header"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "begins '7,8', has fewer than the 3 cells"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "begins '5,6,7', has more than the 2 cells"),
    ],
)
def test_a_damaged_file_is_refused(read, text, message):
    with refused(f"read_table: .*calls.csv.*{message}"):
        read(text)


def test_several_files_are_matched_by_name(module_con, tmp_path):
    (tmp_path / "a.csv").write_text("beat,calls\n7,1\n")
    (tmp_path / "[a].csv").write_text("Calls;Beat\n2;007\n")
    both = module_con.execute(f"FROM read_table('{tmp_path}/*.csv') ORDER BY calls")
    assert both.fetchall() == [(1, "7"), (2, "007")]
    assert column(module_con, f"SELECT calls FROM read_table(['{tmp_path}/[a].csv'])") == [2]
    with refused("matches no file"):
        module_con.execute(f"FROM read_table('{tmp_path}/*.tsv')")


def test_closed_folders_stay_closed(tmp_path):
    for folder in ("open", "closed"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.csv").write_text("a,b\n1,2\n")
    config = {"allowed_directories": [str(tmp_path / "open")], "enable_external_access": False}
    with crimedb.connect(config=config) as con:
        assert rows(con, f"FROM read_table('{tmp_path}/open/a.csv')") == [{"a": 1, "b": 2}]
        with refused("through a copy.*allowed_directories"):
            con.execute(f"FROM read_table('{tmp_path}/open/a.csv', encoding := 'cp1252')")
        (tmp_path / "open/link.csv").symlink_to(tmp_path / "closed/a.csv")
        for path in ("closed/a.csv", "*/a.csv", "open/*.csv"):
            with refused("closed to this connection"):
                con.execute(f"FROM read_table('{tmp_path}/{path}')")


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([".,", ",.", ", "]))
def test_amounts_survive_any_convention(module_con, tmp_path_factory, cents, marks):
    path = tmp_path_factory.mktemp("amounts") / "a.csv"
    spelled = (f"{each / 100:,.2f}".translate(str.maketrans(".,", marks)) for each in cents)
    path.write_text("kind;amount\n" + "".join(f"x;{each}\n" for each in spelled))
    assert column(module_con, f"SELECT amount FROM read_table('{path}')") == [
        c / 100 for c in cents
    ]


def full_width(text):
    return "".join(chr(ord(each) + 0xFEE0) for each in text)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["(12.5)", "3", "(1,250.25)"], [-12.5, 3.0, -1250.25]),
        (["12-", "1 250-", "7", "-"], [-12, -1250, 7, None]),
        (["(1.234,5)", "0,5-", "-2"], [-1234.5, -0.5, -2.0]),
        ([full_width("12.5"), full_width("-3"), full_width("(4)")], [12.5, -3.0, -4.0]),
        *[
            (codes, codes)
            for codes in (["(1)", "(2)"], ["0-", "65-"], ["(-5)", "1"], [full_width("007"), "1"])
        ],
    ],
)
def test_accountants_and_full_width_numbers(read, cells, expected):
    table = read("name\tchange\n" + "".join(f"a\t{cell}\n" for cell in cells))
    assert repr([row["change"] for row in table]) == repr(expected)


def test_a_first_row_of_negative_numbers_is_no_row_of_units(read):
    assert values(read("a,b\n(4),(2.5)\n1,2\n")) == [(-4, -2.5), (1, 2.0)]
    assert values(read("a,b\n(1),(2)\n5,6\n")) == [(5, 6)]


def test_an_incident_s_place_and_age_are_read_in_those_spellings(module_con, tmp_path):
    path = tmp_path / "export.csv"
    spelled = ["(1.5),53.8,30", "1.5-,53.8,30", ",".join(map(full_width, ["-1.5", "53.8", "30"]))]
    path.write_text("\n".join(["x,y,age", *spelled]), encoding="utf-8")
    call = f"read_incidents('{path}', mapping := {{x: 'x', y: 'y', victim_age: 'age'}})"
    found = rows(module_con, f"SELECT ST_X(geom), victim_age, extra.unread FROM {call}")
    assert values(found) == [(-1.5, 30, None)] * 3


@pytest.mark.parametrize(
    "call",
    [
        "read_incidents({}, mapping := {{offence: 'kind'}})",
        "read_incidents({}, mapping := {{offence: 'kind'}}, encoding := 'ascii')",
        "read_incidents({}, mapping := {{incident_id: 'kind'}})",
        "read_table({}, total_row := 'keep')",
    ],
)
def test_a_bad_line_far_into_a_file_is_named_with_the_remedy(module_con, tmp_path, call):
    path = tmp_path / "long.csv"
    query = f"SELECT count(*) FROM {call.format(crimedb.literal(path))}"
    sound = b"Title\nkind,place\n" + b"theft,street\n" * 210_000
    path.write_bytes(sound)
    assert column(module_con, query) == [210_000]
    faults = {b"a,b,c": "more than the 2 cells.*mend or remove", b'a,"b"c': "a stray quote; close"}
    if "ascii" not in call:
        faults[b"a,caf\xe9"] = "not UTF-8 text; give the file's encoding"
    for line, cause in faults.items():
        path.write_bytes(sound + line + b"\n")
        with refused(f"read_\\w+: line 210003 of 'long.csv', .*{cause}"):
            rows(module_con, query)


@pytest.mark.parametrize(
    ("usual", "late", "kind", "value"),
    [
        ("7", "7.5", "DOUBLE", "7.5"),
        ("7", "007", "VARCHAR", "007"),
        ("7", "1" * 19, "VARCHAR", "1" * 19),
        ("7.5", "7,5", "VARCHAR", "7,5"),
        ("7.5", "NA", "DOUBLE", None),
        ("(7)", "8", "BIGINT", "8"),
        ("", "8", "BIGINT", "8"),
        ("true", "maybe", "VARCHAR", "maybe"),
        ("2024-01-31", "2024-01-31 10:00", "TIMESTAMP", "2024-01-31 10:00:00"),
        ("2024-01-31 00:00:00", "2024-01-31 10:00:00", "TIMESTAMP", "2024-01-31 10:00:00"),
        ("2024-01-31", "2024-02-31", "VARCHAR", "2024-02-31"),
        ("01/02/2024", "01/13/2024", "DATE", "2024-01-13"),
        ("01/02/2024", "13/01/2024", "DATE", "2024-01-13"),
    ],
)
def test_one_late_value_counts_as_an_early_one(module_con, tmp_path, usual, late, kind, value):
    path = tmp_path / "long.csv"
    path.write_text("place\tcell\n" + f"early\t{usual}\n" * 2500 + f"late\t{late}\n")
    query = f"SELECT typeof(cell), cell::VARCHAR FROM read_table('{path}') WHERE place = 'late'"
    assert module_con.execute(query).fetchall() == [(kind, value)]
