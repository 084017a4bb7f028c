"""Run the sweep and give its lines of Markdown."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.sweep import calls, inputs, measuring

MOST_COMPILING = 5
HEADER = """\
| Call | Compiling | First call | SQL | Ibis | SQL, 10x | Ibis, 10x | Growth | MB | MB, 10x |
|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|"""


def rows(words: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it keeps to the limits on compiling."""
    chosen = [call for call in calls.CALLS if not words or any(word in call for word in words)]
    if not chosen:
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build(folder)
        for call in chosen:
            yield row(call, folder)


def build(folder: Path) -> None:
    for scale in measuring.SCALES:
        (folder / str(scale)).mkdir()
        with contextlib.chdir(folder / str(scale)):
            inputs.build(scale)


def row(call: str, folder: Path) -> tuple[str, bool]:
    found = measuring.measure(call, folder)
    usual, large = found.runs
    compiling = max(found.cold - found.first, 0)
    is_met = compiling <= MOST_COMPILING and not found.compiles_again
    cells = [
        f"`{calls.at_scale(call, 1)}`",
        f"{compiling:.1f}{', AGAIN' * found.compiles_again}" if compiling or not is_met else "",
        f"{found.first:.2f}",
        *(f"{seconds:.3f}" for seconds in (usual.sql, usual.ibis, large.sql, large.ibis)),
        f"{large.sql / usual.sql:.1f}x",
        *(f"{run.memory:,.0f}" for run in found.runs),
    ]
    return f"| {' | '.join(cells)} |", is_met
