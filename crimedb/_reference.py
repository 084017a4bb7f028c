"""Print the function reference: `python -m crimedb._reference > docs/reference.md`."""

from crimedb._catalogue import load_catalogue
from crimedb._declare.documentation import as_markdown

OPENING = """\
# Function reference

This page is generated from the declarations by `python -m crimedb._reference`. Arguments with a
default go by name. The rules that all functions share are in [conventions](conventions.md).
"""


def reference() -> str:
    parts = [OPENING]
    for plugin in load_catalogue():
        is_built_in = plugin.distribution is None or plugin.distribution.name == "crimedb"
        if is_built_in and plugin.functions:
            links = ", ".join(f"[{each.name}](#{each.name})" for each in plugin.functions)
            parts += [f"## {plugin.name}\n\n{links}\n", *map(as_markdown, plugin.functions)]
    return "\n".join(parts)


if __name__ == "__main__":
    print(reference(), end="")
