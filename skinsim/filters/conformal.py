"""Conformal calibration in which people, not records, are the exchangeable units."""

import numpy as np

from skinsim.spectra import Array


def person_weights(person: Array) -> Array:
    """1 / (number of that person's records), so that every person weighs one."""
    return 1 / np.bincount(person)[person]


def p_value_table(scores: Array, person: Array) -> tuple[Array, Array]:
    """Sorted scores, and the p-value of a new score that is at least as high as 0, 1, ... of them.

    p(s) = (1 + Σᵢ mean over person i's records of 1[sᵢⱼ ≤ s]) / (n + 1), for n people: the hierarchical
    conformal prediction of Lee, Barber and Willett (2023).
    """
    order = np.argsort(scores)
    below = np.cumsum([1, *person_weights(person)[order]])
    return scores[order], below / below[-1]


def local_quantiles(
    scores: Array, tones: Array, weights: Array, knots: Array, levels: tuple[float, ...], people: float
) -> Array:
    """Quantiles of the scores near each knot in tone, shaped (level, knot).

    The Gaussian kernel around a knot has as its standard deviation the distance within which the
    `weights` add up to `people`, so it widens where the reference is thin.
    """
    quantiles = []
    for knot in knots:
        gaps = np.abs(tones - knot)
        reach = np.quantile(gaps, min(people / weights.sum(), 1), weights=weights, method="inverted_cdf")
        kernel = weights * np.exp(-0.5 * (gaps / max(reach, 2.0)) ** 2)
        quantiles.append(np.quantile(scores, levels, weights=kernel, method="inverted_cdf"))
    return np.transpose(quantiles)
