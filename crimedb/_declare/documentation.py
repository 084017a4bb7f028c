"""What a declaration says about itself, for the catalogue, help and the reference."""

import inspect
import textwrap
from dataclasses import dataclass

from crimedb._declare import options
from crimedb._declare.function import CRS_OPTION, Function
from crimedb._declare.parameters import ColumnParameter, Parameter, TableParameter

_COMMON_ARGUMENTS = {
    "by": "Runs once for each value of this expression.",
    CRS_OPTION.name: "The CRS of geometry that has none, such as `'EPSG:4326'`, or `'planar'`.",
    "seed": "The same data and seed give the same result.",
}


@dataclass(frozen=True)
class Documentation:
    """Markdown throughout. `arguments` holds each one's name, type and meaning."""

    summary: str
    description: str
    arguments: list[tuple[str, str, str]]
    returns: str
    example: str


def document(function: Function) -> Documentation:
    from docstring_parser import google

    parsed = google.parse(inspect.getdoc(function.python))
    meanings = _COMMON_ARGUMENTS | {
        argument.arg_name: " ".join((argument.description or "").split())
        for argument in parsed.params
    }
    arguments = [
        (each.name, _type_in_words(each), meanings.get(each.name, ""))
        for each in function.parameters
    ]
    if function.grouped:
        arguments.append(("by", f"column of `{function.grouped}`", meanings["by"]))
    return Documentation(
        summary=parsed.short_description or "",
        description=parsed.long_description or "",
        arguments=arguments,
        returns=_returns_in_words(function),
        example=parsed.examples[0].description or "",
    )


def _type_in_words(parameter: Parameter) -> str:
    if isinstance(parameter, TableParameter):
        fixed = ", ".join(column.name for column in parameter.fixed_columns)
        return f"table of `{fixed}`" if fixed else "table"
    if isinstance(parameter, ColumnParameter):
        return f"column of `{parameter.table}`" if parameter.table else parameter.kind.noun
    return options.describe(parameter.hint)


def _returns_in_words(function: Function) -> str:
    if function.is_scalar:
        return f"Returns `{function.columns_out[0].sql_type}`."
    if function.result is None:
        return ""
    names = [column.name for column in function.columns_out] + ["notes"] * function.has_notes
    opening = f"Returns the rows of `{function.rows_of}` with" if function.rows_of else "Returns"
    return f"{opening} `{', '.join(names)}`."


def as_markdown(function: Function) -> str:
    text = document(function)
    rows = [f"| `{name}` | {kind} | {meaning} |" for name, kind, meaning in text.arguments]
    parts = [
        f"### {function.name}",
        f"```text\n{function.signature}\n```",
        text.summary,
        text.returns,
        text.description,
        "\n".join(["| Argument | Type | Meaning |", "|---|---|---|", *rows]) if rows else "",
        f"```sql\n{text.example}\n```",
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def as_text(function: Function, width: int = 88) -> str:
    def wrapped(paragraph: str, first: str = "", rest: str = "") -> str:
        if paragraph.startswith(("|", "- ", "  ")):  # A table, a list or code keeps its lines.
            return paragraph.replace("`", "")
        plain = paragraph.replace("`", "").replace(" := ", "\0:=\0")
        filled = textwrap.fill(
            plain, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
        )
        return filled.replace("\0", " ")

    text = document(function)
    arguments = [
        wrapped(f"{name} ({kind}){': ' * bool(meaning)}{meaning}", "  ", "      ")
        for name, kind, meaning in text.arguments
    ]
    parts = [
        wrapped(function.signature, rest="    "),
        *map(wrapped, [text.summary, text.returns, *text.description.split("\n\n")]),
        "\n".join(["Arguments:", *arguments]) if arguments else "",
        "Example:\n" + textwrap.indent(text.example, "  "),
    ]
    return "\n\n".join(part for part in parts if part)
