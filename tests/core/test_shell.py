import os
import re
import stat
import sys

import pexpect
import pytest
from click.testing import CliRunner
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from crimedb._cli import main
from crimedb._cli.completion import SqlCompleter
from crimedb._cli.shell import Shell

UP = "\x1b[A"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Terminal:
    def __init__(self, home):
        settings = {"HOME": str(home), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.child = pexpect.spawn(
            sys.executable,
            ["-m", "crimedb", "kept.duckdb"],
            env=os.environ | settings,
            encoding="utf-8",
            timeout=60,
        )
        self.child.expect("crimedb>")

    def type(self, keys, *expected):
        self.child.send(keys)
        for pattern in expected:
            self.child.expect(pattern)

    def leave(self):
        self.child.sendeof()
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert self.child.exitstatus == 0


def test_a_session_in_a_real_terminal(tmp_path):
    terminal = Terminal(tmp_path)
    terminal.type("CREATE TABLE burglaries AS\r", r"\x1b\[0;32;1m", r"\.\.\.>")
    terminal.type("SELECT 6 * 7 AS answer, ';\r", r"\.\.\.>")
    terminal.type("' AS text; FROM burglaries;\r", r"42 +;\\n", "crimedb>")
    terminal.type("SELECT answer + 1 FROM burg\t", "laries")
    terminal.type(";\r", " 43", "crimedb>")
    terminal.type("FROM absent;\r", "Error: .*absent does not exist", "crimedb>")
    terminal.type(".help moran\r", "Test whether neighbours are alike", "crimedb>")
    terminal.type("half a thought", "thought")
    terminal.type("\x03", "crimedb>")
    for endless in (
        "SELECT sum(hash(range)) FROM range(1000000000000);",
        "WITH t AS (SELECT range id FROM range(99999)), w AS (SELECT id focal, 0 neighbor FROM t) "
        "FROM moran(t, id, id, w, permutations := 10000000);",
    ):
        terminal.type(endless + "\r", r"\d s\b")
        terminal.type("\x03", "Interrupted", "crimedb>")
    terminal.type("SELECT answer + 2 FROM burglaries;\r", " 44", "crimedb>")
    terminal.leave()

    assert stat.S_IMODE((tmp_path / ".crimedb_history").stat().st_mode) == 0o600
    terminal = Terminal(tmp_path)
    terminal.type(UP, "burglaries")
    terminal.type("\r", " 44", "crimedb>")
    terminal.leave()


def test_the_shell_works_without_a_writable_home(tmp_path):
    terminal = Terminal(tmp_path / "absent")
    terminal.type("SELECT 6 * 7;\r", " 42", "crimedb>")
    terminal.leave()


def test_a_wide_table_fits_the_terminal_and_exit_needs_no_dot(tmp_path):
    terminal = Terminal(tmp_path)
    columns = ", ".join(f"{number} * 1001 AS column_{number}" for number in range(1, 13))
    terminal.type(f"SELECT {columns};\r", r"#(?= +column_1 )")
    terminal.child.expect("12012")
    lines = terminal.child.before.splitlines()
    assert len(lines) == 7
    assert max(map(len, lines)) <= 80
    assert re.findall(r"column_(\d+)", terminal.child.before) == [str(n) for n in range(1, 13)]
    terminal.type("exit\r", pexpect.EOF)


def piped(text, *arguments):
    return CliRunner().invoke(main, arguments, input=text, catch_exceptions=False)


def test_piped_input_runs_as_a_script_with_commands(tmp_path):
    (tmp_path / "inner.sql").write_text("CREATE TABLE thefts AS SELECT '\n.quit\n' AS text")
    result = piped(
        ".read inner.sql\n.tables\n.format csv\n.timer on\nFROM thefts;\n.quit\nFROM absent;"
    )
    assert result.exit_code == 0
    assert "thefts  text" in result.stdout
    assert 'text\n"\n.quit\n"\nTime: ' in result.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".timer off\n\nFROM absent;", "line 3: Catalog Error"),
        ("SELECT 1;\n.tabels", "line 2: there is no command .tabels"),
        (".help locl_moran", "did you mean local_moran"),
        (".read absent.sql", "can't read 'absent.sql'"),
        (".read loop.sql", "does loop.sql read itself?"),
        (b"SELECT '\xe9'", "not UTF-8"),
        ("SELECT 1;\n\0 SELECT 2;", "line 2: this is not UTF-8"),
        ("FROM weights_summary((SELECT 1))", "Name the subquery first"),
        ("FROM knn_weights(t, id, geom, 4)", "each option by name"),
        ("FROM knn_weights(t, id, geom, n := 4)", "each option by name"),
        (".read ~no-such-user/a.sql", "can't read '~no-such-user/a.sql'"),
        ("SELECT 'KeyboardInterrupt'::INT", "Could not convert"),
        ("SELECT if(range < 3e5, 1, error('late')) FROM range(400000)", "Error: line 1: late\n"),
    ],
)
def test_a_piped_error_is_named(tmp_path, text, message):
    (tmp_path / "map.geojson").touch()
    (tmp_path / "loop.sql").write_text(".read loop.sql")
    result = piped(text)
    assert result.exit_code == 1
    assert message in result.stderr


def test_comments_hide_commands_and_may_follow_them():
    script = "/* a */\n/* b\n.quit\n*/ /* c */\n.format csv -- for a spreadsheet\nSELECT 2 AS x;"
    assert piped(script).stdout == "x\n2\n"


def test_the_shell_takes_its_options_without_its_name():
    assert piped("SELECT 2 AS x", "--format", "csv").stdout == "x\n2\n"
    assert piped("CREATE TABLE t (x INT)", "--format", "csv", "new.duckdb").exit_code == 0
    assert "read-only" in piped("DROP TABLE t", "--read-only", "new.duckdb").stderr
    assert "No such option" in piped("", "--fromat", "csv").stderr
    assert "No such option" in piped("", "demo", "--lsit").stderr


def test_a_plan_keeps_its_lines():
    lines = piped("EXPLAIN FROM range(3)").stdout.splitlines()
    assert any("RANGE" in line for line in lines)
    assert max(map(len, lines)) < 40


def test_help_is_the_same_from_the_command_line():
    assert piped(".help local_moran").stdout == piped("", "help", "local_moran").stdout
    assert piped(".functions").stdout == piped("", "help").stdout
    assert "contiguity_weights" in piped(".functions").stdout
    assert ".read FILE" in piped(".help").stdout


def test_a_mistyped_command_creates_no_database(tmp_path):
    assert "No such command" in piped("", "dmeo").stderr
    assert list(tmp_path.iterdir()) == []
    piped("CREATE TABLE t AS SELECT 1", "new.duckdb")
    assert "read-only" in piped("DROP TABLE t", "new.duckdb", "--read-only").stderr


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("FROM local_m", "local_moran("),
        ("FROM moran(inc", "incidents"),
        ("FROM moran(incidents, da", '"Date Rptd"'),
        ('FROM incidents SELECT "Da', '"Date Rptd"'),
        ("FROM moran(incidents, id, log(x), w, per", "permutations := "),
        ("FROM moran(incidents, id, ')', w,\n  b", "by := "),
        ("FROM contiguity_weights(a, id, geom, rule := 'r", "'rook'"),
        ("FROM local_moran(incidents, id, x, w) WHERE clu", "cluster"),
        ("FROM incidents i SELECT i.d", '"Date Rptd"'),
        ("SELECT st_centr", "ST_Centroid("),
        ("sele", "SELECT"),
        (".fu", "functions"),
        (".help gea", "geary"),
        (".read st", "udy.sql"),
    ],
)
def test_completion(con, tmp_path, typed, first):
    (tmp_path / "study.sql").touch()
    con.execute('CREATE TABLE incidents (id INT, "Date Rptd" DATE)')
    completions = SqlCompleter(Shell(con, "table")).get_completions(
        Document(typed), CompleteEvent()
    )
    assert next(completions).text == first
