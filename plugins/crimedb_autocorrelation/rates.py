"""Empirical Bayes rates, over esda.

Where rates vary less than chance alone would make them, the estimate of their true variance is
negative. esda carries on with it, and can return negative rates; spdep and this module use 0.
"""

import numpy as np
from esda import smoothing

import crimedb
from crimedb import Numbers


def smoothed(events: Numbers, population: Numbers) -> Numbers:
    if _exceed_chance(events, population):
        return np.ravel(smoothing.Empirical_Bayes(events, population).r)
    crimedb.note("The rates vary no more than chance explains, so each is the overall rate.")
    return np.full(len(events), events.sum() / population.sum())


def standardized(events: Numbers, population: Numbers) -> Numbers:
    if _exceed_chance(events, population):
        return np.ravel(smoothing.assuncao_rate(events, population))
    overall = events.sum() / population.sum()
    return np.asarray((events / population - overall) / np.sqrt(overall / population))


def _exceed_chance(events: Numbers, population: Numbers) -> bool:
    overall = events.sum() / population.sum()
    spread = np.average((events / population - overall) ** 2, weights=population)
    return bool(spread > overall / population.mean())
