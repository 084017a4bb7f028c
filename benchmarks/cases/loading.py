import tempfile
from pathlib import Path

import crimedb
from benchmarks.harness import Race, case

# Simulated rows with the LAPD's 28 columns and spellings.
EXPORT = """
SELECT printf('%09d', 100000000 + (i * 7919) % 899999999) AS DR_NO,
    strftime(day + (a % 3 * (b % 20))::INTEGER, '%m/%d/%Y 12:00:00 AM') AS "Date Rptd",
    strftime(day, '%m/%d/%Y 12:00:00 AM') AS "DATE OCC",
    printf('%02d%02d', b % 24, a % 60) AS "TIME OCC", printf('%02d', 1 + a % 21) AS AREA,
    'Division ' || 1 + a % 21 AS "AREA NAME", printf('%04d', a % 2100) AS "Rpt Dist No",
    1 + b % 2 AS "Part 1-2", 100 + b % 140 AS "Crm Cd",
    'SIMULATED OFFENCE, KIND ' || b % 140 AS "Crm Cd Desc",
    printf('%04d %04d', a % 300, b % 90) AS Mocodes, a % 80 AS "Vict Age",
    ['F', 'M', 'X', NULL][1 + b % 4] AS "Vict Sex",
    ['B', 'H', 'W', 'X', NULL][1 + a % 5] AS "Vict Descent", 100 + a % 300 AS "Premis Cd",
    'SIMULATED PREMISES ' || a % 300 AS "Premis Desc",
    if(b % 3 = 0, 400 + a % 70, NULL) AS "Weapon Used Cd",
    if(b % 3 = 0, 'SIMULATED WEAPON ' || a % 70, NULL) AS "Weapon Desc", 'IC' AS Status,
    'Invest Cont' AS "Status Desc", 100 + b % 140 AS "Crm Cd 1",
    if(a % 14 = 0, 998, NULL) AS "Crm Cd 2", NULL AS "Crm Cd 3", NULL AS "Crm Cd 4",
    printf('%d00 S  STREET %-20d ST', a % 90, b % 700) AS LOCATION,
    if(a % 6 = 0, 'STREET ' || a % 700, NULL) AS "Cross Street",
    if(a % 499 = 0, 0, round(33.7 + a % 6000 / 1e4, 4)) AS LAT,
    if(a % 499 = 0, 0, round(-118.6 + b % 4000 / 1e4, 4)) AS LON
FROM (
    SELECT i, (hash(i) >> 20)::BIGINT AS a, (hash(-i - 1) >> 20)::BIGINT AS b,
        DATE '2010-01-01' + (hash(i, 1) % 5000)::INTEGER AS day
    FROM range({rows}) t(i))
"""


@case("Load 10M incidents in 2 GB", "DuckDB read_csv", target=0.5)
def load(scale: float) -> Race:
    folder = tempfile.TemporaryDirectory()
    export = crimedb.literal(Path(folder.name, "export.csv"))
    with crimedb.connect() as con:
        con.execute(f"COPY ({EXPORT.format(rows=int(10_000_000 * scale))}) TO {export}")

    def into_new_database(reader: str) -> object:
        database = Path(folder.name, "loaded.duckdb")
        database.unlink(missing_ok=True)
        # The readers remember what they have checked until the file changes.
        Path(folder.name, "export.csv").touch()
        with crimedb.connect(database, config={"memory_limit": "2GB"}) as con:
            return con.execute(f"CREATE TABLE incidents AS FROM {reader}({export})").fetchall()

    return Race(
        lambda: into_new_database("read_incidents"),
        lambda: into_new_database("read_csv"),
        lambda ours, peer: ours == peer,
    )
