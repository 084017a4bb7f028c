"""The parts of a report, as HTML. All that a script or its data supply is escaped here."""

import datetime
import platform
import re
from collections.abc import Iterable
from html import escape
from importlib.metadata import version

import duckdb

from crimedb._catalogue import Plugin
from crimedb._cli.output import Preview
from crimedb._errors import counted
from crimedb._web import web_page


class Page:
    def __init__(self) -> None:
        self._title: str | None = None
        self._parts: list[str] = []
        self._unshown_sql: list[str] = []
        self._seeds: set[str] = set()

    def add_prose(self, comments: str) -> None:
        """Comments are Markdown, and a short first line of the script is its title."""
        from markdown_it import MarkdownIt

        first, _, rest = comments.strip().partition("\n")
        if first and not (self._parts or self._unshown_sql or self._title):
            stands_alone = not rest.partition("\n")[0].strip(" -=") or first.startswith("#")
            if stands_alone and re.search(r"\w", first):
                self._title, comments = first.strip("# "), rest.lstrip("-=")
        # Markdown would run an indented list of columns together.
        comments = re.sub(r"(?m)(?<=\S)\n(?= {2,}[\w.]+(?:, \w+)*:)", "  \n", comments)
        if comments.strip():
            reader = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
            # A heading closes a section, but two folds in a row would look like a fault.
            if re.match(r"\s*#", comments) and not "".join(self._parts[-1:]).endswith("</details>"):
                self._fold_sql()
            self._parts.append(reader.render(comments))

    def add_aside(self, sentence: str) -> None:
        self._parts.append(f'<p class="aside">{escape(sentence)}</p>')

    def add_picture(self, svg: str, notes: list[str]) -> None:
        self._parts.append(f"<figure>{svg}</figure>")
        self._add_notes(escape(note) for note in notes)

    def add_rows(self, rows: Preview, shows_table: bool) -> None:
        """Notes stand out below a result, whether it is shown as a table or as a picture."""
        if shows_table:
            self._parts.append(_table(rows))
            if rows.total > len(rows.cells):
                self.add_aside(f"The first {len(rows.cells)} of {rows.total:,} rows.")
            elif not rows.total:
                self.add_aside("No rows.")
        self._add_notes(
            f"<mark>{number}</mark> " * shows_table
            + escape(sentence)
            + f" ({counted(count, 'row')})" * (count < rows.total)
            for number, (sentence, count) in enumerate(rows.notes.items(), 1)
        )

    def add_sql(self, sql: str, has_result: bool) -> None:
        """A result's fold also holds the statements that led up to it."""
        self._seeds.update(re.findall(r"(?i)\bseed\s*(?::=|=>)\s*(\w+(?:\([^()]*\))?)", sql))
        self._unshown_sql.append(f"{sql};")
        if has_result:
            self._fold_sql()

    def finish(self, origin: str, settings: Iterable[str], plugins: Iterable[Plugin]) -> str:
        self._fold_sql()
        title = self._title or origin.removesuffix(".sql") or "Report"
        packages = {"crimedb": version("crimedb"), "DuckDB": duckdb.__version__}
        packages |= {p.distribution.name: p.distribution.version for p in plugins if p.distribution}
        packages["Python"] = platform.python_version()
        seeds = f"{', '.join(sorted(self._seeds))} where the SQL says so, and otherwise 0"
        facts = [
            f"Made on {datetime.date.today()}{f' from {origin}' if origin else ''}",
            *(f"Set: {each}" for each in settings),
            ", ".join(f"{name} {number}" for name, number in packages.items()),
            f"Random seed: {seeds if self._seeds else 0}",
        ]
        body = "\n".join([f"<h1>{escape(title)}</h1>", *self._parts])
        footer = "<br>".join(escape(fact) for fact in facts)
        return web_page(title, f"<main>\n{body}\n</main>\n<footer>{footer}</footer>")

    def _add_notes(self, notes: Iterable[str]) -> None:
        if lines := "".join(f"<p>{note}</p>" for note in notes):
            self._parts.append(f'<div class="notes" role="note">{lines}</div>')

    def _fold_sql(self) -> None:
        if sql := escape("\n\n".join(self._unshown_sql)):
            self._parts.append(f"<details><summary>SQL</summary><pre>{sql}</pre></details>")
        self._unshown_sql = []


def _table(rows: Preview) -> str:
    def cell(tag: str, text: str | None, column: int) -> str:
        styles = ["number"] * rows.is_numeric(column) + ["missing"] * (text is None)
        # A browser would break a date at its hyphens.
        styles += ["date"] * bool(re.fullmatch(r"\d{4}-\d\d-\d\d", text or ""))
        shown = "\N{EN DASH}" if text is None else escape(text)
        if tag == "td" and column == rows.notes_column:
            shown = re.sub(r"\[(\d+)\]", r"<mark>\1</mark>", shown)
        opening = f'{tag} class="{" ".join(styles)}"' if styles else tag
        return f"<{opening}>{shown}</{tag}>"

    head = "".join(cell("th", name.replace("_", " "), n) for n, name in enumerate(rows.names))
    body = "\n".join(
        f"<tr>{''.join(cell('td', text, n) for n, text in enumerate(row))}</tr>"
        for row in rows.cells
    )
    return f'<div class="rows"><table><thead><tr>{head}</tr></thead>\n{body}</table></div>'
