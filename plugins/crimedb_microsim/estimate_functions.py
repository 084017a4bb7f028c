"""The declarations that deal with an outcome. Each imports its numerics when called."""

from typing import Annotated

import numpy as np

import crimedb
from crimedb import ColumnOf, Range, RefuseMissing
from crimedb_microsim.arguments import Constraints

Areas = Annotated[crimedb.Keys | None, ColumnOf("constraints", otherwise="zone"), RefuseMissing]

MIN_CLUSTERS = 30


class AreaEstimates(crimedb.Summary):
    zone: Annotated[crimedb.Integers, crimedb.ValuesOf("area")]
    population: crimedb.Numbers
    estimate: crimedb.Numbers
    ci_low: crimedb.Numbers
    ci_high: crimedb.Numbers
    std_error: crimedb.Numbers
    n_effective: crimedb.Numbers
    n_dropped: int


class Ranking(crimedb.Summary):
    rank: crimedb.Integers
    variable: crimedb.Texts
    constrained: crimedb.Booleans
    categories: crimedb.Integers
    r_squared: crimedb.Numbers
    added_r_squared: crimedb.Numbers
    constraints_r_squared: float
    n_dropped: int


@crimedb.table_function
def small_area_estimates(
    survey: crimedb.Frame,
    constraints: Constraints,
    outcome: crimedb.Numbers,
    weight: crimedb.Amounts | None = None,
    area: Areas = None,
    replicates: Annotated[int, Range(at_least=20, at_most=100_000)] = 200,
    cluster: crimedb.Keys | None = None,
    level: crimedb.Level = 0.95,
    seed: crimedb.Seed = 0,
) -> AreaEstimates:
    """Estimate a survey outcome's mean in each zone, from the kinds of people who live there.

    The survey is reweighted to each zone's tables by iterative proportional fitting. The interval
    covers the survey's sampling error, and nothing that makes a zone differ from others with the
    same tables. `n_effective` is the number of equally weighted records that the weights are worth.

    Args:
        survey: One row for each person or household, with a column for each variable.
        constraints: The census. `variable` names a survey column, and `category` one of its values.
        outcome: A number, or true and false for a share.
        weight: The survey weight.
        area: The larger area of each zone, such as its ward. There is then one row for each area,
            which `zone` names.
        replicates: The number of bootstrap replicates behind the interval.
        cluster: The survey's primary sampling unit, if its records were not drawn one by one.
        level: The interval's confidence level.

    Example:
        WITH survey AS (FROM demo_data('simulated_survey') WHERE id <= 2000),
             census AS (FROM demo_data('simulated_census') WHERE zone <= 12)
        FROM small_area_estimates(survey, census, victim, weight := weight, area := ward)
    """
    from crimedb_microsim import estimates
    from crimedb_microsim.census import Census
    from crimedb_microsim.labels import Numbered, a_row_of_each, quoted
    from crimedb_microsim.patterns import Patterns

    census, areas = Census.read(constraints), Numbered.of(area).codes
    area_of_zone = areas[census.zone_rows]
    split = np.unique(census.zones.codes[area_of_zone[census.zones.codes] != areas])
    if len(split):
        raise crimedb.InputError(
            f"area differs within the zone {quoted([census.zones.labels[z] for z in split])}; "
            "give all the rows of a zone the same area"
        )
    patterns = Patterns.of(survey, weight, census)
    clusters = np.arange(len(survey)) if cluster is None else Numbered.of(cluster).codes
    if cluster is not None and len(np.unique(clusters[patterns.records])) < MIN_CLUSTERS:
        raise crimedb.CannotAnalyzeError(
            f"cluster has under {MIN_CLUSTERS} values, too few for an interval; give the primary "
            "sampling unit, not the stratum or region"
        )
    found = estimates.estimate(
        patterns, census, outcome, clusters, area_of_zone, replicates, level, seed
    )
    for sentence, rows in (dict.fromkeys(patterns.left_out) | found.notes).items():
        crimedb.note(sentence, rows)
    return AreaEstimates(
        zone=a_row_of_each(areas),
        population=found.population,
        estimate=found.estimate,
        ci_low=found.low,
        ci_high=found.high,
        std_error=found.std_error,
        n_effective=found.effective_sample,
        n_dropped=survey.n_dropped + len(survey) - len(patterns.records),
    )


@crimedb.table_function
def rank_survey_variables(
    survey: crimedb.Frame,
    constraints: Constraints,
    outcome: crimedb.Numbers,
    weight: crimedb.Amounts | None = None,
) -> Ranking:
    """Rank survey columns by how well they predict an outcome, and show which are unconstrained.

    `r_squared` is the share of the outcome's variance that a column explains alone,
    `constraints_r_squared` what the census tables explain together, and `added_r_squared` what the
    column adds to that. All are adjusted for the number of categories. A column is `constrained`
    if one of the tables fixes it, as age by sex fixes sex. Numbers with over 20 values are cut into
    tenths, and NULL is a category.

    Args:
        survey: One row for each person or household. Every column is a candidate.
        constraints: The census. `variable` names a survey column, and `category` one of its values.
        outcome: A number, or true and false.
        weight: The survey weight.

    Example:
        WITH survey AS (FROM demo_data('simulated_survey') WHERE id <= 2000),
             census AS (
                 FROM demo_data('simulated_census') WHERE zone <= 3 AND variable = 'age_sex_living')
        FROM rank_survey_variables(survey, census, victim, weight := weight)
    """
    from crimedb_microsim import ranking
    from crimedb_microsim.census import Census
    from crimedb_microsim.patterns import Patterns

    census = Census.read(constraints)
    patterns = Patterns.of(survey, weight, census)
    names = {*survey.other_names, *(str(survey.find(name)) for name in census.variables)}
    columns = {name: survey.columns[name] for name in sorted(names)}
    ranked, together, notes = ranking.rank(columns, outcome, patterns, census.variables)
    for sentence in patterns.left_out + notes:
        crimedb.note(sentence)
    return Ranking(
        rank=np.arange(len(ranked)) + 1,
        **{name: np.array([vars(each)[name] for each in ranked]) for name in vars(ranked[0])},
        constraints_r_squared=together,
        n_dropped=survey.n_dropped + len(survey) - len(patterns.records),
    )
