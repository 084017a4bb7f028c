"""The size limit that all builders share."""

import crimedb

MAX_LINKS = 50_000_000


def check_links(links: float, remedy: str) -> None:
    crimedb.check_limit(links, MAX_LINKS, "links", remedy)
