"""`crimedb plugin`: list the plugins, and start a new one."""

import re
import textwrap
from importlib.resources import files
from pathlib import Path
from string import Template

import click

from crimedb._bridge.install import names_in_use
from crimedb._catalogue import load_catalogue, refuse_taken_names
from crimedb._connection import connect
from crimedb._errors import InputError
from crimedb._files import write_whole

TEMPLATES = {
    "pyproject.toml.txt": "pyproject.toml",
    "README.md.txt": "README.md",
    "module.py.txt": "$module.py",
    "test.py.txt": "tests/test_$function.py",
}


@click.group()
def plugin() -> None:
    """List the plugins, or start a new one."""


@plugin.command("list")
def list_plugins() -> None:
    """Show each plugin's version and functions, or why it didn't load."""
    plugins = load_catalogue()
    # With no plugin on it, this opens even when two of them clash.
    with connect(exclude=[each.name for each in plugins if each.distribution]) as con:
        refuse_taken_names(plugins, names_in_use(con)[0])
    owners: dict[str, str] = {}
    for each in plugins:
        source = each.distribution
        click.echo(f"{each.name} ({source.name} {source.version})" if source else each.name)
        lines = [each.error] if each.error else [", ".join(f.name for f in each.functions)]
        for function in each.functions:
            if owners.setdefault(function.name, each.name) != each.name:
                lines.append(f"{function.name} clashes with plugin {owners[function.name]!r}")
        for line in filter(None, lines):
            click.echo(textwrap.indent(textwrap.fill(line, 96), "    "))


@plugin.command()
@click.argument("name")
def new(name: str) -> None:
    """Write an installable plugin, with one function and its test, into the folder NAME."""
    folder = Path(name)
    short = re.sub(r"^crimedb[-_]", "", folder.name.lower()).replace("-", "_")
    if not re.fullmatch(r"[a-z]([a-z0-9_]*[a-z0-9])?", short):
        raise InputError(f"{folder.name!r} can't name a plugin; use letters, digits, - and _")
    if folder.exists():
        raise InputError(f"{name!r} exists already; choose another name")
    if short in {each.name for each in load_catalogue()}:
        raise InputError(f"an installed plugin has the name {short!r}; choose another")
    names = {
        "name": short,
        "package": f"crimedb-{short.replace('_', '-')}",
        "module": f"crimedb_{short}",
        "function": f"{short}_share",
    }
    with write_whole(folder.resolve()) as draft:
        for template, target in TEMPLATES.items():
            text = (files("crimedb._cli") / "templates" / template).read_text(encoding="utf-8")
            path = draft / Template(target).substitute(names)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Template(text).substitute(names), encoding="utf-8")
    click.echo(
        f"Wrote {folder}. Next:\n\n    cd {folder}\n    pip install -e '.[test]'\n    pytest\n"
        f"    crimedb help {names['function']}"
    )
