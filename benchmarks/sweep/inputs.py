"""The sweep's simulated tables: text ids, lon/lat, skewed counts and unequal weights."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

import crimedb

AREAS, INCIDENTS, YEARS = 2_000, 200_000, 10
WEST, SOUTH, DEGREES = -2.5, 53.0, 1.0

TABLES = """
CREATE TABLE areas AS SELECT * REPLACE (ST_SetCRS(ST_GeomFromWKB(geom), 'EPSG:4326') AS geom)
FROM given_areas;
CREATE TABLE panel AS FROM given_panel;
CREATE TABLE incidents AS
SELECT * EXCLUDE (x, y), ST_SetCRS(ST_Point(x, y), 'EPSG:4326') AS geom,
    (reported_at::DATE - occurred_at::DATE > 1) AS is_late, hour(occurred_at) AS hour
FROM given_incidents WHERE reported_at < '2025-01-01';
CREATE TABLE burglaries AS FROM incidents WHERE offence = 'Burglary';
CREATE TABLE events AS FROM incidents ORDER BY incident_id LIMIT 2_000 * {scale};
CREATE TABLE precincts AS FROM areas ORDER BY code LIMIT 80 * {scale};
CREATE TABLE months AS
SELECT district, date_trunc('month', occurred_at)::DATE AS month, count(*) AS crimes
FROM incidents GROUP BY ALL;
CREATE TABLE operations AS
SELECT district, ['treated', 'control', 'buffer', 'buffer control'][1 + (hash(code) % 4)::INT]
    AS zone, year >= 2020 AS after, year, sum(crimes) AS crimes
FROM panel GROUP BY ALL;
CREATE TABLE names AS SELECT if(hash(code) % 20 = 0, lower(code) || 'x', code) AS code, crimes
FROM areas;

CREATE TABLE w AS FROM contiguity_weights(areas, code, geom);
CREATE TABLE unequal AS SELECT * REPLACE (1 + hash(focal, neighbor) % 100 AS weight) FROM w;
CREATE TABLE cells AS FROM make_grid(areas, geom, 1000 / sqrt({scale}));
CREATE TABLE scored AS SELECT *, hash(geom) % 1000 AS score FROM cells;
CREATE TABLE counts AS FROM nb_fit(panel, 'crimes ~ log(income) + kind', exposure := population);
CREATE TABLE local_counts AS
FROM nb_fit(panel, 'crimes ~ log(income)', exposure := population, by := district);
CREATE TABLE frontier AS
FROM sfa_fit(panel, 'log(recorded) ~ log(income)', id := code, period := year);

CREATE TABLE victims AS SELECT * EXCLUDE (id, range), 'force ' || id % (10 * {scale}) AS force
FROM demo_data('simulated_victims'), range(2 * {scale});
CREATE TABLE answers AS SELECT * EXCLUDE (force) FROM victims;
CREATE TABLE net AS FROM bbn_learn(answers, weight := weight);
CREATE TABLE edges AS SELECT parent, child FROM bbn_edges(net);
CREATE TABLE survey AS SELECT * REPLACE ('R' || id AS id)
FROM demo_data('simulated_survey') WHERE id <= 10_000;
CREATE TABLE census AS SELECT * REPLACE ('E00' || zone AS zone, 'E05' || ward AS ward)
FROM demo_data('simulated_census') WHERE zone <= 240 * {scale};
CREATE TABLE people AS FROM microsim(survey, id, census, weight := weight);

COPY (SELECT * EXCLUDE (geom), ST_X(geom) AS lon, ST_Y(geom) AS lat FROM incidents)
TO 'incidents.csv' (TIMESTAMPFORMAT '%d/%m/%Y %H:%M');
COPY areas TO 'areas.gpkg' (FORMAT gdal, DRIVER 'GPKG');
FROM write_gal(w, 'w.gal');
FROM write_bif(net, 'net.xml');
"""


def build(scale: int) -> None:
    """Write `sweep.duckdb` and the readers' files to the working folder."""
    random = np.random.default_rng(2)
    areas = _areas(random, AREAS * scale)
    with crimedb.connect(Path("sweep.duckdb")) as con:
        con.register("given_areas", pa.table(areas))
        con.register("given_panel", pa.table(_panel(random, areas)))
        con.register("given_incidents", pa.table(_incidents(random, areas, INCIDENTS * scale)))
        con.execute(TABLES.format(scale=scale))


def _areas(random: np.random.Generator, count: int) -> dict[str, Any]:
    """Small in the middle of the region and large at its edge, with some 30 corners each."""
    x, y = random.beta(3, 3, (2, count)) * DEGREES + [[WEST], [SOUTH]]
    region = shapely.box(WEST, SOUTH, WEST + DEGREES, SOUTH + DEGREES)
    cells = shapely.voronoi_polygons(shapely.multipoints(np.column_stack([x, y])), ordered=True)
    cells = shapely.intersection(shapely.get_parts(cells), region)
    population = np.ceil(random.lognormal(7.5, 1, count))
    risk = 0.01 * random.gamma(1.5, 1 / 1.5, count) * np.exp(np.sin(12 * x) * np.cos(9 * y))
    crimes = random.poisson(population * risk)
    return {
        "code": np.char.add("E01-", random.permutation(count).astype(str)),
        "district": np.char.add("District ", random.integers(count // 20, size=count).astype(str)),
        "kind": random.choice(
            ["urban", "suburb", "town", "rural"], count, p=[0.6, 0.2, 0.15, 0.05]
        ),
        "x": x,
        "y": y,
        "population": population,
        "income": random.lognormal(10, 0.5, count),
        "risk": risk,
        "crimes": crimes,
        "rate": crimes / population,
        "is_safe": crimes < 5,
        "geom": shapely.to_wkb(shapely.segmentize(cells, 0.1 * DEGREES / count**0.5)),
    }


def _panel(random: np.random.Generator, areas: dict[str, Any]) -> dict[str, Any]:
    count = len(areas["code"])
    order = random.permutation(count * YEARS)
    year, area = np.divmod(order, count)
    rows = {name: areas[name][area] for name in ("code", "district", "kind", "population")}
    income = areas["income"][area] * random.lognormal(0, 0.1, len(area))
    crimes = random.poisson(rows["population"] * areas["risk"][area])
    unreported = np.abs(random.normal(0, 0.4, count))[area]
    return rows | {
        "year": 2015 + year,
        "income": income,
        "crimes": crimes,
        "rate": crimes / rows["population"],
        "recorded": income**0.3 * np.exp(random.normal(0, 0.1, len(area)) - unreported),
    }


def _incidents(random: np.random.Generator, areas: dict[str, Any], count: int) -> dict[str, Any]:
    area = random.choice(len(areas["code"]), count, p=areas["crimes"] / areas["crimes"].sum())
    occurred = np.datetime64("2021-01-01T00:00:00") + 60 * random.integers(1461 * 1440, size=count)
    until = occurred + 60 * random.lognormal(3, 2, count).astype(int)
    return {
        "incident_id": np.char.add("CR/", random.permutation(count).astype(str)),
        "offence": random.choice(["Theft", "Assault", "Burglary"], count, p=[0.6, 0.3, 0.1]),
        "district": areas["district"][area],
        "occurred_at": occurred,
        "occurred_until": until,
        "reported_at": until + 60 * random.lognormal(5, 2.5, count).astype(int),
        "victim_age": random.integers(10, 90, count),
        "harm": random.lognormal(0, 1.5, count),
        "x": areas["x"][area] + random.normal(0, 0.002, count),
        "y": areas["y"][area] + random.normal(0, 0.002, count),
    }
