import tempfile
from pathlib import Path

import shapely
from matplotlib.figure import Figure

import crimedb
from benchmarks import simulated
from benchmarks.harness import Race, case, query


@case("Map of 3,085 areas, as HTML with tooltips", "GeoPandas plot, as plain SVG", target=2)
def choropleth(scale: float) -> Race:
    areas = simulated.areas(int(3_085 * scale))
    areas = areas.clip(shapely.box(0, 0, simulated.SIDE, simulated.SIDE))
    con = simulated.connection_with("areas", areas)
    folder = tempfile.TemporaryDirectory()
    ours, theirs = Path(folder.name, "ours.html"), Path(folder.name, "theirs.svg")

    def peer() -> None:
        figure = Figure()
        areas.plot("value", scheme="quantiles", k=6, legend=True, ax=figure.add_subplot())
        figure.savefig(theirs)

    def both_hold_every_area(*_: object) -> bool:
        files = Path(folder.name).iterdir()
        return all(each.read_bytes().count(b"<path d=") >= len(areas) for each in files)

    call = f"FROM save_map(areas, geom, value, {crimedb.literal(ours)}, label := id)"
    return Race(query(con, call), peer, both_hold_every_area)
