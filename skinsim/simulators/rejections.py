"""What kind of fault the rejected spectra have: coverage or shape, where, and whether an offset cures it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from skinsim.core.indices import GREEN, RED
from skinsim.core.spectra import WAVELENGTHS, Array, is_physical
from skinsim.filters.base import SpectrumFilter
from skinsim.models.bvcm.model import BVCM

OUTCOMES = ("Accepted", "Wrong shape", "Outside the range", "Unusable")
OFFSETS = np.arange(-4.0, 9.0)


def outcomes(values: Array, verdicts: pd.DataFrame) -> pd.Categorical:
    """Where each spectrum leaves the two-stage filter, from the table that `explain` gives."""
    cases = [~is_physical(values), verdicts["stage1_distance"] > 1, verdicts["verdict"] != "accepted"]
    return pd.Categorical.from_codes(np.select(cases, [3, 2, 1]), OUTCOMES)


@dataclass(frozen=True)
class Pattern:
    """Spectra that depart from skin in the same way."""

    members: Array  # row numbers
    typical: int  # the member closest to the group's direction
    departure: Array  # the members' median, by band

    @property
    def wavelength(self) -> int:
        return int(WAVELENGTHS[np.abs(self.departure).argmax()])

    @property
    def direction(self) -> str:
        return "high" if self.departure.max() > -self.departure.min() else "low"


def find_patterns(departures: Array, seed: int, most: int = 4) -> list[Pattern]:
    """Group departures by direction, whatever their size, with k-means. The largest group comes first.

    The number of groups is the largest whose silhouette is within a tenth of the best one's.
    """
    if not len(departures):
        return []
    directions = departures / np.linalg.norm(departures, axis=1, keepdims=True)
    sample = directions[np.random.default_rng(seed).permutation(len(directions))[:2000]]
    counts = range(2, min(most, len(np.unique(sample, axis=0)) // 10) + 1)
    labels = np.zeros(len(directions), dtype=int)
    if fits := [KMeans(count, n_init=3, random_state=seed).fit(sample) for count in counts]:
        widths = np.array([silhouette_score(sample, fit.labels_) for fit in fits])
        labels = fits[np.flatnonzero(widths >= widths.max() - 0.1 * abs(widths.max()))[-1]].predict(directions)
    groups = sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len, reverse=True)
    return [
        Pattern(
            rows,
            int(rows[(directions[rows] @ directions[rows].mean(axis=0)).argmax()]),
            np.median(departures[rows], axis=0),
        )
        for rows in groups
    ]


def offset_scan(detectors: Mapping[str, SpectrumFilter], values: Array) -> pd.DataFrame:
    """The share accepted by each filter (columns) after adding each flat offset (rows), in points."""
    shares = {
        name: [detector.accepts(values + offset).mean() for offset in OFFSETS] for name, detector in detectors.items()
    }
    return pd.DataFrame(shares, index=OFFSETS)


def missing_offset(model: BVCM, values: Array) -> float:
    """The flat offset, in points, that makes the median spectrum's shape likeliest given its indices.

    The offset of highest acceptance would overshoot, because adding reflectance flattens the logits and
    so shrinks every distance. The likelihood's Jacobian pays for that.
    """
    given, offsets = [GREEN, RED], np.arange(-10, 10.5, 0.5)
    conditional = model.precision_.copy()
    conditional[np.ix_(given, given)] -= np.linalg.inv(np.linalg.inv(model.precision_)[np.ix_(given, given)])
    costs = np.full((len(values), len(offsets)), np.inf)
    for column, offset in enumerate(offsets):
        usable = is_physical(values + offset)
        shifted = values[usable] + offset
        residuals, stretch = model.residuals(shifted), np.delete(shifted * (100 - shifted), given, axis=1)
        costs[usable, column] = ((residuals @ conditional) * residuals).sum(axis=1) / 2 + np.log(stretch).sum(axis=1)
    return float(pd.Series(offsets[costs.argmin(axis=1)])[np.isfinite(costs).any(axis=1)].median())
