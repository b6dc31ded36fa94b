"""Conformal calibration in which people, not records, are the exchangeable units."""

import numpy as np

from skinsim.core.people import person_weights
from skinsim.core.spectra import Array

NEIGHBOURS = 20  # people within one standard deviation of the kernel in tone, at the least
NARROWEST = 6.0  # that standard deviation where people are plentiful, in units of the melanin index


def p_value_table(scores: Array, person: Array) -> tuple[Array, Array]:
    """The sorted scores, and the p-value of a new score that reaches none, one, ... or all of them.

    p(s) = (1 + Σᵢ share of person i's scores that are ≤ s) / (n + 1), for n people. This is hierarchical
    conformal prediction (Lee, Barber and Willett, "Distribution-free inference with hierarchical data").
    """
    order = np.argsort(scores)
    reached = np.cumsum(np.append(1, person_weights(person)[order]))
    return scores[order], (reached / reached[-1]).round(12)  # so that rounding cannot lift p above alpha


def beyond_the_others(tones: Array, person: Array) -> Array:
    """Which records lie outside the range of tones that everybody else spans."""
    lightest, darkest = person[tones.argmin()], person[tones.argmax()]
    return (tones < tones[person != lightest].min()) | (tones > tones[person != darkest].max())


def tone_kernels(tones: Array, person: Array, knots: Array) -> Array:
    """What each record weighs near each knot in tone: by person, under a Gaussian that widens where people are few."""
    weights = person_weights(person)
    gaps, widths = np.abs(tones - knots[:, None]), np.full(len(knots), NARROWEST)
    share = min(NEIGHBOURS / weights.sum(), 1)
    for thin in np.flatnonzero((gaps <= NARROWEST) @ weights < NEIGHBOURS):
        widths[thin] = max(np.quantile(gaps[thin], share, weights=weights, method="inverted_cdf"), NARROWEST)
    return weights * np.exp(-0.5 * (gaps / widths[:, None]) ** 2)


def local_quantiles(scores: Array, kernels: Array, tail: float) -> Array:
    """The `tail` quantile and the median of the scores under each kernel, shaped (2, kernel).

    The tail is taken half a standard error lower, so that a thinly covered tone gets the benefit of the doubt.
    """
    order = np.argsort(scores)
    ranked, quantiles = scores[order], []
    for kernel in kernels:
        reached = np.cumsum(kernel[order])
        expected = tail * reached[-1]  # people in the tail
        quantiles.append(np.interp([expected - np.sqrt(expected) / 2, reached[-1] / 2], reached, ranked))
    return np.transpose(quantiles)
