"""The readers' declarations."""

from typing import Annotated, Any, Literal

import crimedb

HeaderRow = Annotated[int, crimedb.Range(at_least=0, at_most=200)]


@crimedb.table_function
def read_table(
    path: list[crimedb.InputPath],
    date_format: list[str] | None = None,
    decimal_mark: Literal[".", ","] | None = None,
    text: list[str] | None = None,
    separator: str | None = None,
    header_row: HeaderRow | None = None,
    total_row: Literal["drop", "keep"] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    layer: str | None = None,
    labels: bool = True,
    crs: str | None = None,
) -> crimedb.Query[Any]:
    """Read CSV, Excel, Parquet, SPSS, Stata or map files as one table.

    Titles and empty rows are passed over. A column of a text file or workbook becomes numbers or
    dates only if every value in it is one, and codes keep their leading zeros. What could be read
    in two ways is an error that names the option to give.

    Args:
        path: A file, a pattern such as `'2024/*.csv'`, or a list. Columns are matched by name.
        date_format: A `strptime` format such as `'%d/%m/%Y'`, or a list of them.
        decimal_mark: The decimal mark, where the numbers don't show it.
        text: Columns of a text file or workbook to leave as they are written.
        separator: The character between cells, if it is not found by itself.
        header_row: The row with the columns' names, counted from 1, or 0 for none.
        total_row: What to do with a row that begins with "Total".
        encoding: That of a file that is not UTF-8, such as `'cp1252'`.
        sheet: The sheet, in a workbook with several tables.
        layer: The layer, in a GeoPackage or zip file with several.
        labels: Whether a survey's codes give way to their value labels.
        crs: The CRS of geometry whose file names none.

    Example:
        COPY (FROM (VALUES ('007', '1.250,5'), ('012', '980')) t(beat, hours))
        TO 'hours.csv' (DELIMITER ';');
        FROM read_table('hours.csv')
    """
    from crimedb_readers import column_types, sources, tables

    settings = sources.Settings(sheet, layer, header_row, encoding, labels, crs, separator)
    choices = column_types.Choices(date_format or (), decimal_mark, text or (), total_row)
    with sources.examining(path) as con:
        return crimedb.Query(f"FROM {tables.table(con, path, settings, choices)}")


@crimedb.table_function
def read_areas(
    path: list[crimedb.InputPath],
    crs: str | None = None,
    layer: str | None = None,
    encoding: str | None = None,
) -> crimedb.Query[Any]:
    """Read boundaries: all their attributes, and `geom` as valid polygons with their CRS.

    It reads GeoJSON, GeoPackage, shapefiles (also zipped), GeoParquet, and tables with a column of
    WKT. Invalid polygons are repaired. A feature with no area keeps its row, with a NULL `geom`.

    Args:
        path: A file, a pattern or a list. Several files are brought into the CRS of the first.
        crs: The CRS of a file that names none, such as `'EPSG:4326'`.
        layer: The layer, in a GeoPackage or zip file with several.
        encoding: That of a shapefile that names none and is not UTF-8, such as `'cp1252'`.

    Example:
        COPY (FROM demo_data('nc_counties')) TO 'counties.gpkg' (FORMAT gdal, DRIVER 'GPKG');
        FROM read_areas('counties.gpkg')
    """
    from crimedb_readers import sources, tables

    settings = sources.Settings(layer=layer, encoding=encoding, crs=crs)
    with sources.examining(path) as con:
        return crimedb.Query(f"FROM {tables.areas(con, path, settings)}")


@crimedb.table_function
def read_incidents(
    path: list[crimedb.InputPath],
    mapping: dict[str, Any] | None = None,
    date_format: list[str] | None = None,
    crs: str | None = None,
    decimal_mark: Literal[".", ","] | None = None,
    separator: str | None = None,
    header_row: HeaderRow | None = None,
    total_row: Literal["drop", "keep"] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    layer: str | None = None,
) -> crimedb.Query[Any]:
    """Read police exports into common columns, with a row for each row of the files.

    The columns are `incident_id, offence, occurred_at, occurred_until, reported_at, area, premises,
    geom, victim_age, victim_sex, victim_ethnicity, flags, extra, victim_age_group`. `flags` lists
    what is wrong with a row, and `extra` is a struct of the file's other columns. The layouts of
    the LAPD, the NYPD, Chicago and data.police.uk are recognised; any other needs a mapping.

    Args:
        path: A file, a pattern such as `'2024/*.csv'`, or a list, in any format of `read_table`.
        mapping: The file's column for each field. Besides the columns above there are `x`, `y`,
            `occurred_time`, `until_time` and `reported_time`. It can also amend a known layout.
        date_format: A `strptime` format such as `'%d/%m/%Y'`, or a list of them.
        crs: The CRS of the coordinates, if they are not longitude and latitude.
        decimal_mark: That of projected coordinates, where they don't show it.
        separator: The character between cells, if it is not found by itself.
        header_row: The row with the columns' names, counted from 1, or 0 for none.
        total_row: What to do with a row that begins with "Total".
        encoding: That of a file that is not UTF-8, such as `'cp1252'`.
        sheet: The sheet, in a workbook with several tables.
        layer: The layer, in a GeoPackage or zip file with several.

    Example:
        COPY (FROM (VALUES ('A1', 'Burglary', '31/01/2024', '2230', -1.55, 53.8))
            t(case_no, type, day, hhmm, lon, lat)) TO 'export.csv';
        FROM read_incidents('export.csv', mapping := {incident_id: 'case_no', offence: 'type',
            occurred_at: 'day', occurred_time: 'hhmm', x: 'lon', y: 'lat'})
    """
    from crimedb_readers import column_types, incidents, sources

    settings = sources.Settings(sheet, layer, header_row, encoding, crs=crs, separator=separator)
    choices = column_types.Choices(date_format or (), decimal_mark, total_row=total_row)
    with sources.examining(path) as con:
        return crimedb.Query(f"FROM {incidents.incidents(con, path, settings, mapping, choices)}")
