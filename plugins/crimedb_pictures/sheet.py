"""One Matplotlib figure, with its headings and tooltips, written as PNG, SVG or HTML."""

import contextlib
import html
import io
import itertools
import re
import sys
import textwrap
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib.style
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

import crimedb
from crimedb_pictures.classing import DISTINCT

FORMATS = (".html", ".png", ".svg")
MAX_PANELS = 60
DOTS_PER_INCH = 200
INK, GREY = "#1f2933", "#616e7c"
STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#9aa5b1",
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=DISTINCT),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-6, 12),
    "date.converter": "concise",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial", "sans-serif"],
    "font.size": 10,
    "grid.color": "#e4e7eb",
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "crimedb",
    "text.color": INK,
    # A dollar sign in a name is no formula.
    "text.parse_math": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
}
# Matplotlib's settings are global.
_one_at_a_time = threading.Lock()


class Sheet:
    def __init__(self) -> None:
        self.figure = Figure()
        self._tips: list[str] = []
        self._split_paths: list[list[tuple[str, int]]] = []

    def tooltips(self, drawn: Any, texts: Iterable[str]) -> None:
        # Matplotlib can tie a link to each shape. `as_svg` turns these links into titles.
        start = len(self._tips)
        self._tips += map(str, texts)
        links = [f"tip:{number}" for number in range(start, len(self._tips))]
        if isinstance(drawn, Collection):
            drawn.set_urls(links)
            return
        for artist, link in zip(
            [drawn] if isinstance(drawn, Artist) else drawn, links, strict=True
        ):
            artist.set_url(link)

    def tooltips_along(self, patch: Any, texts: Iterable[str], pieces: Iterable[int]) -> None:
        """Tooltips for many shapes that are drawn as one path, which is several times faster.

        The SVG cuts the path apart again, giving each text so many of its pieces.
        """
        patch.set_url(f"split:{len(self._split_paths)}")
        self._split_paths.append(list(zip(texts, pieces, strict=True)))

    def _split(self, link: re.Match[str]) -> str:
        pieces = iter(re.findall("M[^M]*", link[2]))
        return "".join(
            f"<g><title>{html.escape(text)}</title>"
            f'<path d="{"".join(itertools.islice(pieces, count))}"{link[3]}</g>'
            for text, count in self._split_paths[int(link[1])]
        )

    def legend(self, handles: Sequence[Any], labels: Sequence[str], heading: str) -> None:
        self.figure.legend(
            handles,
            [textwrap.fill(label, 28) for label in labels],
            title=textwrap.fill(heading, 22),
            title_fontproperties={"weight": "bold"},
            alignment="left",
            loc="upper left",
            bbox_to_anchor=(1, 1),
            handlelength=1.6,
            handleheight=1.3,
            labelspacing=0.35,
        )

    def write_around(self, title: str | None, subtitle: str | None, caption: str | None) -> None:
        """These lie outside the figure, and saving widens it to hold them."""
        width = max(self.figure.get_figwidth() + 1, 7) * 72

        def write(text: str, size: float, edge: int, lift: float, **font: Any) -> float:
            lines = [textwrap.fill(each, int(width / size / 0.6)) for each in text.splitlines()]
            wrapped = "\n".join(lines)
            place = offset_copy(self.figure.transFigure, self.figure, y=lift, units="points")
            side = "bottom" if edge else "top"
            self.figure.text(0, edge, wrapped, size=size, va=side, transform=place, **font)
            return (wrapped.count("\n") + 1) * size * 1.2 + 4

        used = write(subtitle, 10.5, 1, 6, color=GREY) if subtitle else 0
        if title:
            write(title, 14, 1, 6 + used, weight="bold")
        if caption:
            write(caption, 8.5, 0, -6, color=GREY)

    def save(self, file: Any, kind: str, **more: Any) -> None:
        self.figure.savefig(
            file, format=kind, dpi=DOTS_PER_INCH, bbox_inches="tight", pad_inches=0.15, **more
        )

    def as_svg(self, title: str) -> str:
        out = io.StringIO()
        self.save(out, "svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        svg = '<svg role="img" aria-label="{}"{}'.format(
            html.escape(title), out.getvalue().partition("<svg")[2]
        )
        # Users' text has its < escaped, so these patterns meet only Matplotlib's own tags.
        svg = re.sub(r'<path d="[^"]*"', lambda path: _shortened(path[0]), svg)
        svg = re.sub(
            r'<a xlink:href="split:(\d+)"[^>]*>\s*<path d="([^"]*)"([^>]*>)\s*</a>',
            self._split,
            svg,
        )
        svg = re.sub(
            r'<a xlink:href="(?:tip:(\d+))?[^>]*>',
            lambda a: f"<g><title>{html.escape(self._tips[int(a[1])])}</title>" if a[1] else "<g>",
            svg,
        )
        svg = re.sub(r">\n +<", "><", svg.replace("</a>", "</g>"))
        return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "\ufffd", svg)


def _shortened(path: str) -> str:
    """A hundredth of a point is still sharp at the deepest zoom."""
    return (
        re.sub(r"(?<=\.\d\d)\d+|\n(?:L )?", "", path)
        if "C" not in path and "Q" not in path
        else path
    )


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise crimedb.InputError(
            f"path {path.name!r} names no format for a picture; end it in .html, .png or .svg"
        )


def check_panels(number: int) -> None:
    crimedb.check_limit(number, MAX_PANELS, "panels", "give by fewer values, or filter the rows")


@contextlib.contextmanager
def drawing(
    path: Path, title: str | None, subtitle: str | None, caption: str | None
) -> Iterator[Sheet]:
    """Give a blank sheet, and write it to `path` if the block ends well."""
    kind = path.suffix.lower()[1:]
    with (
        _one_at_a_time,
        matplotlib.style.context(["default", STYLE]),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.filterwarnings("always", "Glyph")
        sheet = Sheet()
        yield sheet
        sheet.write_around(title, subtitle, caption)
        with crimedb.write_whole(path) as draft:
            if kind == "png":
                sheet.save(draft, kind)
            else:
                name = title or "Picture"
                svg = sheet.as_svg(name)
                page = svg if kind == "svg" else crimedb.web_page(name, f"<figure>{svg}</figure>")
                draft.write_text(page, encoding="utf-8")
    if kind == "png" and any("Glyph" in str(each.message) for each in caught):
        crimedb.note("The font for PNG lacks some of these letters; SVG and HTML have them all.")
    _show_in_notebook(path, kind)


def _show_in_notebook(path: Path, kind: str) -> None:
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return
    from IPython import display

    if kind == "html":
        # A frame keeps the page's style and script apart from the notebook's.
        page = html.escape(path.read_text(encoding="utf-8"))
        frame = f'<iframe srcdoc="{page}" style="width: 100%; height: 620px; border: 0"></iframe>'
        display.display({"text/html": frame, "text/plain": str(path)}, raw=True)
    elif kind == "svg":
        display.display(display.SVG(filename=path))
    else:
        display.display(display.Image(filename=path, retina=True))
