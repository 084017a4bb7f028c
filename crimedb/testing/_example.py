"""Take a function's documented example apart, so that it can be run on changed inputs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import duckdb

from crimedb import _script
from crimedb._declare.documentation import document
from crimedb._declare.function import Function
from crimedb._errors import PluginError
from crimedb._sql import identifier, literal

ROWS = "example_rows"


@dataclass(frozen=True)
class Call:
    """A call of one function.

    Attributes:
        tables: A query for each table argument. For a scalar, `ROWS` is what it selects from.
        arguments: The SQL of every other argument that is given.
    """

    function: Function
    tables: dict[str, str]
    arguments: dict[str, str]

    @property
    def sql(self) -> str:
        given = {name: f"argument_{name}" for name in self.tables} | self.arguments
        required = [given.pop(each.name) for each in self.function.parameters if each.required]
        given.pop(ROWS, None)
        named = [f"{identifier(name)} := {sql}" for name, sql in given.items()]
        call = f"{self.function.name}({', '.join(required + named)})"
        if self.function.is_scalar:
            return f"SELECT {call} AS value FROM ({self.tables[ROWS]})"
        inputs = ", ".join(f"argument_{name} AS ({sql})" for name, sql in self.tables.items())
        return f"{'WITH ' * bool(inputs)}{inputs} FROM {call}"

    def with_table(self, name: str, query: str) -> "Call":
        """The same call on a changed table, which `query` selects from `{}`."""
        opening, closing = query.split("{}", 1)
        return replace(
            self, tables=self.tables | {name: f"{opening}({self.tables[name]}){closing}"}
        )

    def with_argument(self, name: str, sql: str | None) -> "Call":
        others = {key: value for key, value in self.arguments.items() if key != name}
        return replace(self, arguments=others if sql is None else others | {name: sql})


def run_example(con: duckdb.DuckDBPyConnection, function: Function) -> Call:
    """Run the example, and return its last call of the function, with the inputs stored."""
    statements = _script.split(document(function).example)
    for statement in statements:
        con.execute(statement.sql).to_arrow_table()
    parsed = _parse(con, statements[-1].sql)
    select, node = next(_calls(parsed, function.name, parsed), (None, None))
    if select is None or node is None:
        raise PluginError("the example must end with a query that calls the function")

    def render(**parts: Any) -> str:
        statement = {"error": False, "statements": [{"node": _parse(con, "SELECT *") | parts}]}
        sql = f"SELECT json_deserialize_sql({literal(json.dumps(statement))})"
        return str(con.execute(sql).fetchall()[0][0])

    positions = iter(each.name for each in function.parameters if each.required)
    arguments = {
        child["alias"].lower() or next(positions): render(
            select_list=[child | {"alias": ""}]
        ).removeprefix("SELECT ")
        for child in node["children"]
    }
    sources = {
        table.name: _parse(con, f"FROM query_table({arguments.pop(table.name)})")["from_table"]
        for table in function.tables
        if table.name in arguments
    }
    if function.is_scalar:
        has_rows = select["from_table"]["type"] != "EMPTY"
        sources[ROWS] = (select if has_rows else _parse(con, "FROM range(1)"))["from_table"]
    ctes = {cte["key"]: cte for scope in (parsed, select) for cte in scope["cte_map"]["map"]}
    for name, source in sources.items():
        query = render(cte_map={"map": list(ctes.values())}, from_table=source)
        con.execute(f"CREATE OR REPLACE TEMP TABLE stored_{name} AS {query}")
    return Call(function, {name: f"FROM stored_{name}" for name in sources}, arguments)


def _parse(con: duckdb.DuckDBPyConnection, sql: str) -> Any:
    parsed = json.loads(con.execute(f"SELECT json_serialize_sql({literal(sql)})").fetchall()[0][0])
    return {} if parsed["error"] else parsed["statements"][0]["node"]


def _calls(node: Any, name: str, select: Any) -> Iterator[tuple[Any, Any]]:
    """Each call of a function in a syntax tree, with the SELECT that it stands in."""
    if isinstance(node, dict):
        select = node if node.get("type") == "SELECT_NODE" else select
        if node.get("function_name") == name:
            yield select, node
        node = list(node.values())
    for child in node if isinstance(node, list) else []:
        yield from _calls(child, name, select)
