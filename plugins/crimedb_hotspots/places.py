"""The declaration of `concentration`."""

from typing import Annotated

import numpy as np

import crimedb
from crimedb import Range
from crimedb_hotspots.arguments import Draws

MOST_CRIMES = 1_000_000_000


class Concentration(crimedb.PerRow):
    rank: crimedb.Integers
    share: crimedb.Numbers
    cumulative_share: crimedb.Numbers
    place_share: crimedb.Numbers
    chance_share: crimedb.Numbers
    gini: float
    plain_gini: float
    chance_gini: float
    p_value: float


@crimedb.table_function
def concentration(
    source: crimedb.Table,
    id: crimedb.Ids,
    count: Annotated[crimedb.Integers, Range(at_least=0)],
    places: Annotated[int, Range(at_least=2, at_most=10**12)] | None = None,
    simulations: Draws = 999,
    seed: crimedb.Seed = 0,
) -> Concentration:
    """Rank places by their crimes, with running shares and a Gini coefficient: the 80-20 table.

    The places down to a row are `place_share` of all places and hold `cumulative_share` of the
    crimes. `chance_share` is what as many top places would hold if crimes fell at random. `gini`
    allows for having fewer crimes than places (Bernasco and Steenbeek 2017), and `p_value` tests it
    against `chance_gini`. Places with equal counts share a `rank` and follow in order of `id`.

    Args:
        source: One row for each place: an address, a street segment or a cell.
        id: The place.
        count: Its number of crimes.
        places: The number of all places, if `source` lacks those with no crime.
        simulations: How often the crimes are scattered at random.

    Example:
        WITH recent AS (FROM demo_data('nc_murders') WHERE year = 1996)
        FROM concentration(recent, fips, murders)
    """
    from crimedb_hotspots import inequality

    crimes, listed = int(count.sum()), len(source)
    if places is not None and places < listed:
        raise crimedb.InputError(
            f"places is {places:,} but source lists {listed:,}; give the number of all places, "
            "with or without a crime"
        )
    if places is None and count.all() and np.median(count) <= 2:
        crimedb.note(
            "Every place has a crime. If those with none are missing, give their total as places."
        )
    places = places or listed
    if crimes < 2 or places < 2:
        raise crimedb.CannotAnalyzeError(
            f"concentration needs 2 crimes and 2 places, not {crimes} and {places}; add some"
        )
    crimedb.check_limit(count.sum(dtype=float), MOST_CRIMES, "crimes", "check that count is one")
    order = np.argsort(-count, kind="stable")
    position = np.empty(listed, dtype=np.int64)
    position[order] = np.arange(listed)
    plain = inequality.gini(inequality.tally(count, places))
    by_chance, top_share = inequality.by_chance(crimes, places, listed, simulations, seed)
    gap = np.round(by_chance - plain, 12)
    return Concentration(
        rank=np.searchsorted(-count[order], -count) + 1,
        share=count / crimes,
        cumulative_share=count[order].cumsum()[position] / crimes,
        place_share=(position + 1) / places,
        chance_share=top_share[position],
        gini=inequality.generalized(plain, crimes, places),
        plain_gini=plain,
        chance_gini=inequality.generalized(by_chance.mean(), crimes, places),
        p_value=float(crimedb.stats.two_sided_p((gap >= 0).sum(), (gap <= 0).sum(), simulations)),
    )
