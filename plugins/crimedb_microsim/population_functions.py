"""The declarations that make and check a population. Each imports its numerics when called."""

from typing import Annotated, Literal

import numpy as np

import crimedb
from crimedb import RefuseMissing, ValuesOf
from crimedb_microsim.arguments import Constraints, Zone

RecordIds = Annotated[crimedb.Ids, RefuseMissing]


class Population(crimedb.Table):
    zone: crimedb.Keys
    id: crimedb.Keys
    copies: crimedb.Amounts


class Harmonized(crimedb.PerRow):
    count: crimedb.Integers
    original_count: crimedb.Numbers


class SyntheticPeople(crimedb.Summary):
    zone: Zone
    id: Annotated[crimedb.Integers, ValuesOf("id")]
    copies: crimedb.Numbers


class Errors(crimedb.Summary):
    zone: Zone
    variable: Annotated[crimedb.Integers, ValuesOf("constraints.variable")]
    tae: crimedb.Numbers
    sae: crimedb.Numbers
    category: Annotated[crimedb.Integers, ValuesOf("constraints.category")]
    expected: crimedb.Numbers
    simulated: crimedb.Numbers


@crimedb.table_function
def harmonize_constraints(constraints: Constraints, reference: str | None = None) -> Harmonized:
    """Scale every census table to its zone's total, in whole numbers that add up exactly.

    Each count is multiplied by the zone's total over its table's, and those with the largest
    remainders are rounded up. `count` is replaced, and `original_count` keeps what it was.

    Args:
        constraints: The census. `variable` names a survey column, and `category` one of its values.
        reference: The variable whose table gives each zone's total. By default that is the median
            of the tables that count anybody.

    Example:
        WITH census AS (FROM demo_data('simulated_census') WHERE zone <= 5)
        FROM harmonize_constraints(census, reference := 'age_sex_living')
    """
    from crimedb_microsim.census import Census

    census = Census.read(constraints)
    whole = census.harmonized(reference)
    for sentence, zones in census.empty_tables(whole).items():
        crimedb.note(sentence, zones[census.zones.codes])
    return Harmonized(
        count=whole[census.zones.codes, census.cells.codes].astype(np.int64),
        original_count=constraints.count,
    )


@crimedb.table_function
def microsim(
    survey: crimedb.Frame,
    id: RecordIds,
    constraints: Constraints,
    weight: crimedb.Amounts | None = None,
    method: Literal["anneal", "ipf", "trs"] = "anneal",
    seed: crimedb.Seed = 0,
) -> SyntheticPeople:
    """Fill each zone with copies of survey records, so that it matches its census tables.

    Tables whose totals disagree are harmonised first. An empty zone has no rows, and a zone's
    `notes` stand on its first row. For rates use `small_area_estimates`, which has no simulation
    noise.

    Args:
        survey: One row for each person or household, with a column for each variable.
        id: Each record's id, of any type.
        constraints: The census. `variable` names a survey column, and `category` one of its values.
        weight: The survey weight, in proportion to which records are drawn.
        method: `'anneal'` gives whole people, swapped by simulated annealing until the tables are
            met. `'ipf'` gives the fractions of iterative proportional fitting, and `'trs'` rounds
            those at random (truncate, replicate, sample).

    Example:
        WITH survey AS (FROM demo_data('simulated_survey') WHERE id <= 2000),
             census AS (FROM demo_data('simulated_census') WHERE zone <= 3)
        FROM microsim(survey, id, census, weight := weight)
    """
    import pyarrow as pa

    from crimedb_microsim import populations
    from crimedb_microsim.census import Census
    from crimedb_microsim.patterns import Patterns

    census = Census.read(constraints)
    patterns = Patterns.of(survey, weight, census)
    zones, notes = populations.build(patterns, census, method, seed)
    sizes = np.array([len(zone.copies) for zone in zones])
    copies = np.concatenate([zone.copies for zone in zones])
    # On every row, a note would take more room than the population.
    for sentence, concerned in (dict.fromkeys(patterns.left_out, sizes > 0) | notes).items():
        if concerned.any():
            is_first = np.zeros(len(copies), bool)
            is_first[(np.cumsum(sizes) - sizes)[concerned & (sizes > 0)]] = True
            crimedb.note(sentence, is_first)
    return SyntheticPeople(
        zone=np.repeat(census.zone_rows, sizes),
        id=pa.array(np.concatenate([zone.records for zone in zones]), mask=np.isnan(copies)),
        copies=copies,
    )


@crimedb.table_function
def microsim_errors(
    population: Population,
    survey: crimedb.Frame,
    id: RecordIds,
    constraints: Constraints,
    cells: bool = False,
) -> Errors:
    """Compare a synthetic population with the harmonised census, for each zone and table.

    `tae`, the total absolute error, adds up the differences between simulated and expected counts.
    `sae`, the standardised absolute error, divides it by the table's expected total: 0 is a perfect
    fit. Tables that the population was not fitted to make a test of it.

    Args:
        population: The result of `microsim`.
        survey: The survey that it was drawn from.
        id: Each record's id.
        constraints: The census. `variable` names a survey column, and `category` one of its values.
        cells: Give a row for each `category`, with its part of the table's `tae` and `sae`. People
            in none of the census's categories get a row where it is NULL.

    Example:
        WITH survey AS (FROM demo_data('simulated_survey') WHERE id <= 2000),
             census AS (FROM demo_data('simulated_census') WHERE zone <= 3),
             population AS (FROM microsim(survey, id, census, method := 'trs'))
        FROM microsim_errors(population, survey, id, census)
    """
    from crimedb_microsim import errors, labels
    from crimedb_microsim.census import Census
    from crimedb_microsim.patterns import place_records

    census = Census.read(constraints)
    zones = crimedb.locate(population.zone, constraints.zone.take(census.zone_rows)).astype(np.intp)
    records = crimedb.locate(population.id, id).astype(np.intp)
    for name, found, source in [("zone", zones, "constraints"), ("id", records, "survey")]:
        if (found < 0).any():
            lacking = labels.Numbered.of(getattr(population, name).filter(found < 0)).labels
            raise crimedb.InputError(
                f"population has the {name} {labels.quoted(lacking)}, which {source} lacks; give "
                f"the {source} that it was made from, or filter it"
            )
    record_cells, _ = place_records(survey, census)
    report = errors.compare(census, record_cells, zones, records, population.copies, cells)
    crimedb.note("The table counts nobody in the zone.", np.isnan(report["sae"]))
    return Errors(**report)
