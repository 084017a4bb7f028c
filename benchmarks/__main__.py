"""Run the cases and print a Markdown table."""

import importlib
import pkgutil
import sys

import click

from benchmarks import cases, harness


@click.command()
@click.argument("words", nargs=-1)
@click.option("--scale", default=1.0, help="A factor on the size of every input.")
def main(words: tuple[str, ...], scale: float) -> None:
    """Time the jobs whose names hold any of WORDS, or all of them."""
    for module in pkgutil.iter_modules(cases.__path__, f"{cases.__name__}."):
        importlib.import_module(module.name)
    print("| Job | Peer | Peer's time | crimedb | Ratio | Target |\n|---|---|--:|--:|--:|---|")
    all_met = True
    for case in harness.CASES:
        if words and not any(word.lower() in case.job.lower() for word in words):
            continue
        timing = harness.measure(case, scale)
        all_met &= timing.met
        allowance = f" + {case.allowance * 1000:.0f} ms" if case.allowance else ""
        target = f"{case.target:.2g}x{allowance}".removeprefix("infx + ")
        print(
            f"| {case.job} | {case.peer} | {timing.peer:.3f} s | {timing.ours:.3f} s "
            f"| {timing.peer / timing.ours:.2f}x "
            f"| {target}, {'met' if timing.met else 'MISSED'} |",
            flush=True,
        )
    sys.exit(0 if all_met else 1)


main()
