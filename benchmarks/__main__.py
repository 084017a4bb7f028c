"""Race the peers, sweep every function, and write both tables into the docs."""

import sys
from collections.abc import Iterator

import click

from benchmarks import harness, pages
from benchmarks.sweep import table as sweep


@click.command()
@click.argument("words", nargs=-1)
@click.option("--only", type=click.Choice(["peers", "sweep"]), help="Run one of the two parts.")
@click.option("--scale", default=1.0, help="A factor on the size of the inputs that race a peer.")
def main(words: tuple[str, ...], only: str | None, scale: float) -> None:
    """Time the jobs whose names hold any of WORDS. With none, time all and update the docs."""
    parts: dict[str, tuple[str, str, Iterator[tuple[str, bool]]]] = {
        "peers": ("benchmarks.md", harness.HEADER, harness.rows(words, scale)),
        "sweep": ("sweep.md", sweep.HEADER, sweep.rows(words)),
    }
    all_met = True
    for page, header, rows in (parts[name] for name in ([only] if only else parts)):
        lines = [header]
        print(f"\n{header}")
        for line, is_met in rows:
            print(line, flush=True)
            lines.append(line)
            all_met &= is_met
        if not words and scale == 1:
            pages.write_table(pages.DOCS / page, lines)
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
