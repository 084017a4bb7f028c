"""How a plugin adds a kind of chart."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol


class Canvas(Protocol):
    """One panel to draw on. Its title, size, style and file format are taken care of."""

    @property
    def axes(self) -> Any:
        """Matplotlib's `Axes`. A legend that you put on it is moved beside the panels."""

    @property
    def names(self) -> Mapping[str, str]:
        """A heading for each column of the rows."""

    @property
    def all_rows(self) -> Any:
        """The rows of all the panels, for scales that they must share."""

    @property
    def colors(self) -> Sequence[str]:
        """Colours that stay apart under colour blindness."""

    def tooltips(self, drawn: Any, texts: Iterable[str]) -> None:
        """Give a text to each item of a collection, to each of several artists, or to one."""

    def resize(self, width: float | None = None, height: float | None = None) -> None:
        """Ask for a panel of this size in inches."""


@dataclass(frozen=True)
class Picture:
    """A kind of chart for `save_chart` and for `@chart` in a report.

    Attributes:
        draw: Called as `draw(canvas, rows, **options)` for each panel. `rows` is an Arrow table in
            the user's order: the source's columns in lower case, and each column argument of
            `save_chart`, such as `x`, under the argument's name.
        columns: Those that must be there. A row with a NULL in one of them is left out.
        defaults: For a column argument that isn't given, the column to use if there is one.
        options: The names that `options :=` may hold.
        shares_axes: Whether the panels of `by :=` have the same axes.
        keeps_missing: Those of `columns` in which a NULL is drawn as a gap.
    """

    name: str
    summary: str
    draw: Callable[..., None]
    columns: Sequence[str] = ()
    defaults: Mapping[str, str] = field(default_factory=dict)
    options: Sequence[str] = ()
    shares_axes: bool = True
    keeps_missing: Sequence[str] = ()
