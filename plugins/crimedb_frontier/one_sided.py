"""The one-sided term: a scale times z, where z has a density in proportion to exp(mz - z²/2).

That is a unit normal about m, cut off below 0. Given an area's residuals the term is of the same
kind, also when it is exponential beforehand.
"""

import math

import numpy as np
from scipy import special

from crimedb import Numbers


def log_mass_and_mean(m: Numbers) -> tuple[Numbers, Numbers]:
    """m²/2 + log Φ(m), and its derivative, the mean of z. Both hold far into either tail."""
    tail = special.erfcx(np.abs(m) * math.sqrt(0.5)) / 2
    half_square = np.where(m > 0, m * m / 2, 0.0)
    shrink = np.exp(-half_square)
    mass = np.where(m > 0, 1 - tail * shrink, tail)
    return half_square + np.log(mass), m + shrink / (mass * math.sqrt(2 * math.pi))


def reporting_rate(m: Numbers, scale: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """E[exp(-scale z)], and its derivatives by log(scale) and by m."""
    log_mass, mean = log_mass_and_mean(m)
    tilted_log_mass, tilted_mean = log_mass_and_mean(m - scale)
    rate = np.exp(tilted_log_mass - log_mass)
    return rate, -scale * tilted_mean * rate, (tilted_mean - mean) * rate


def exponential_reporting_rate(scale: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """The same where z is a unit exponential."""
    rate = 1 / (1 + scale)
    return rate, -scale * rate**2, np.zeros_like(rate)


def quantile(m: Numbers, probability: float) -> Numbers:
    z: Numbers = m - special.ndtri_exp(math.log1p(-probability) + special.log_ndtr(m))
    return np.maximum(z, 0)
