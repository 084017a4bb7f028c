"""Finding plugins, and what their authors are told when something is wrong."""

import sys
import types
from typing import Annotated, Any

import numpy as np
import pytest

import crimedb
from support import column, install_plugin, one, refused, rows

SOURCE = '''
    import crimedb

    @crimedb.scalar_function
    def {name}(x: float) -> float:
        """Double a number.

        Example:
            SELECT {name}(2)
        """
        return 2 * x

    @crimedb.hookimpl
    def crimedb_functions():
        return [{name}]
'''


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    names = []

    def install(name, source):
        names.append(name)
        install_plugin(tmp_path, name, source)

    yield install
    for name in names:
        sys.modules.pop(name, None)


def test_an_entry_point_adds_functions_to_sql_and_the_catalogue(install):
    install("third_party", SOURCE.format(name="doubled"))
    with crimedb.connect() as con:
        assert column(con, "SELECT doubled(21)") == [42]
        assert one(con, "FROM crimedb_functions() WHERE name = 'doubled'") == {
            "name": "doubled",
            "plugin": "third_party",
            "kind": "scalar",
            "signature": "doubled(x)",
            "summary": "Double a number.",
            "example": "SELECT doubled(2)",
        }


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import a_missing_library", "ModuleNotFoundError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "implements no hook"),
        (SOURCE.format(name="f").replace("x: float", "x"), "x has no type hint"),
        (SOURCE.format(name="f").replace("crimedb_functions", "crimedb_funktions"), "unknown hook"),
        (SOURCE.format(name="f").replace("return [f]", "return 1 / 0"), "ZeroDivisionError"),
    ],
)
def test_a_broken_plugin_is_named_and_the_others_work(install, source, cause):
    install("broken", source)
    install("sound", SOURCE.format(name="doubled"))
    with pytest.warns(crimedb.PluginWarning, match=f"'broken'.*{cause}"), crimedb.connect() as con:
        assert column(con, "SELECT doubled(count(*)) FROM demo_data('nc_counties')") == [200]


def test_two_claims_on_one_name_name_both_plugins(install):
    install("rival", SOURCE.format(name="moran"))
    with pytest.raises(
        crimedb.PluginError, match="'autocorrelation' and 'rival' both declare moran"
    ):
        crimedb.connect()
    with crimedb.connect(exclude=["autocorrelation"]) as con:
        assert column(con, "SELECT moran(1)") == [2]


def test_register_can_change_a_connections_plugins(con):
    crimedb.register(con, exclude=["weights"])
    assert "weights" not in column(con, "SELECT plugin FROM crimedb_functions()")
    with refused("weights_summary does not exist"):
        rows(crimedb.register(con), "FROM weights_summary(t)")
    with pytest.raises(crimedb.PluginError, match=r"no plugin 'wieghts'.*weights"):
        crimedb.register(con, exclude=["wieghts"])


class Out(crimedb.PerRow):
    out: crimedb.Numbers


class Untyped(crimedb.Summary):
    out: list


class Mistyped(crimedb.Summary):
    out: Annotated[Any, crimedb.SqlType("NO_SUCH_TYPE")]


class Misdirected(crimedb.Summary):
    out: Annotated[crimedb.Integers, crimedb.ValuesOf("absent")]


def plugin_of(signature, body="pass", decorator="crimedb.table_function", name="mine", doc=True):
    module = types.ModuleType("notebook")
    vars(module).update(globals(), __name__="notebook")
    text = '"""Summary.\n\n    Example:\n        SELECT 1\n    """' if doc else ""
    exec(
        f"@{decorator}\ndef {name}{signature}:\n    {text}\n    {body}\n"
        f"@crimedb.hookimpl\ndef crimedb_functions(): return [{name}]",
        vars(module),
    )
    return module


GOOD = "(source: crimedb.Table, x: crimedb.Numbers) -> Out"


@pytest.mark.parametrize(
    ("plugin", "mend"),
    [
        (plugin_of(GOOD, doc=False), "give it a docstring"),
        (plugin_of(GOOD, decorator="(lambda f: f)"), "decorate it with"),
        (plugin_of(GOOD, name="Mine"), "lower-case"),
        (plugin_of(GOOD, name="read_csv"), "DuckDB keeps the name read_csv"),
        (plugin_of(GOOD, decorator="crimedb.table_function(by='t')"), "it has no table t"),
        (plugin_of("(source: crimedb.Table)"), "annotate its return"),
        (plugin_of("(x: crimedb.Numbers) -> Out"), "put a crimedb.Table before it"),
        (plugin_of("(source: crimedb.Table, x: set) -> Out"), "x has a type that SQL can't give"),
        (plugin_of("(source: crimedb.Table, x: 'Absent') -> Out"), "at the top of the module"),
        (plugin_of("(source: crimedb.Table, *x: int) -> Out"), "an ordinary parameter"),
        (plugin_of("(source: crimedb.Table, time: int = 1) -> Out"), "keeps the name time"),
        (plugin_of("(source: crimedb.Table, k: int = None) -> Out"), "default"),
        (plugin_of("(source: crimedb.Table, x: crimedb.Column) -> Out"), "use one sort"),
        (plugin_of("(source: crimedb.Table) -> Untyped"), "out has a type that SQL can't take"),
        (plugin_of("(source: crimedb.Table) -> Mistyped"), "correct its SqlType"),
        (plugin_of("(source: crimedb.Table) -> Misdirected"), "name one in ValuesOf"),
        (plugin_of("(x: list) -> int", decorator="crimedb.scalar_function"), "can't take"),
    ],
)
def test_a_wrong_declaration_fails_when_it_is_registered(con, plugin, mend):
    with pytest.raises(crimedb.PluginError, match=f"(?s)plugin 'notebook' declares .*{mend}"):
        crimedb.register(con, plugins=[plugin])
    assert column(con, "SELECT count(*) FROM demo_data('nc_counties')") == [100]


@pytest.mark.parametrize(
    ("body", "mend"),
    [
        ("return Out()", r"returned no out; pass it to Out\(...\)"),
        ("return Out(out=x, more=x)", "returned more; annotate it in Out"),
        ("return Out(out=x[1:])", "returned 2 values of out for 3 rows"),
        ("return Out(out=np.array(['a'] * 3))", "returned out with values that are not DOUBLE"),
        ("return {'out': x}", "returned a dict; return a Out"),
        ("crimedb.note('x', [True]); return Out(out=x)", "gave a note a mask of the wrong length"),
        ("return np.zeros(1)[5]", r"failed with IndexError: .*line 8"),
    ],
)
def test_a_wrong_result_fails_when_it_is_returned(body, mend):
    con = crimedb.connect(plugins=[plugin_of(GOOD, body)])
    with con, refused(f"mine: plugin 'notebook' {mend}"):
        rows(con, "WITH t AS (FROM range(3)) FROM mine(t, range)")


def test_a_function_can_be_redefined_and_stays_on_its_connection(con):
    query = "WITH t AS (FROM range(3)) SELECT out FROM mine(t, range)"
    for factor in (2, 3):
        crimedb.register(con, plugins=[plugin_of(GOOD, f"return Out(out={factor} * x)")])
        assert column(con, query) == list(factor * np.arange(3))
    with refused("mine does not exist"):
        rows(crimedb.register(con.cursor()), query)
