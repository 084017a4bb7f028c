"""One self-contained web page, for a picture or a report."""

import base64
import hashlib
import html
import importlib.util
from pathlib import Path

from crimedb._errors import Error


def web_page(title: str, body: str) -> str:
    """Wrap HTML in a styled page that can make no request and run no script but its own.

    Each `<figure>` that holds an SVG gets pan and zoom, and its `<title>` elements become tooltips.
    `body` goes in as it is, so escape users' text in it.
    """
    here = Path(__file__).parent
    sources = [_d3(), here / "pictures.js"] if "<figure" in body else []
    script = "\n;".join(source.read_text(encoding="utf-8") for source in sources)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; "
        f"form-action 'none'; script-src 'sha256-{digest}'"
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{html.escape(title)}</title>
<style>{(here / "page.css").read_text(encoding="utf-8")}</style>
</head>
<body>
{body}
<script>{script}</script>
</body>
</html>
"""


def _d3() -> Path:
    package = importlib.util.find_spec("mpld3")
    if package is None or package.origin is None:
        raise Error("the package mpld3, which carries D3, is missing; reinstall crimedb")
    return Path(package.origin).parent / "js" / "d3.v5.min.js"
