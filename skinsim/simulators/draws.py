"""New parameter sets that follow those fitted to real people."""

import numpy as np
from scipy.spatial import KDTree

from skinsim.core.spectra import Array

NEIGHBOURS = 5
FARTHEST = 0.5  # of the way to a neighbour


def neighbours_of(warped: Array, emulated: Array, held: Array) -> Array:
    """For each fit, the rows of others that are close to it in both their parameters and their spectra."""
    features = np.hstack([block / np.sqrt(block.var(axis=0).sum() + 1e-12) for block in (warped * ~held, emulated)])
    count = min(NEIGHBOURS + 1, len(features))
    closest = KDTree(features).query(features, range(1, count + 1))[1]
    itself = closest == np.arange(len(closest))[:, None]
    return np.take_along_axis(closest, itself.argsort(axis=1, kind="stable"), axis=1)[:, : max(count - 1, 1)]


def draw(warped: Array, neighbours: Array, weights: Array, held: Array, n: int, rng: np.random.Generator) -> Array:
    """Points on the way from a fit to one of its neighbours, each fit being used in proportion to its weight.

    They stay within the ranges, keep what piles up at a bound, and follow ridges that a mixture would blur.
    """
    evenly = (np.arange(n) + rng.random()) / n
    rows = rng.permutation(np.searchsorted(np.cumsum(weights) / weights.sum(), evenly).clip(max=len(weights) - 1))
    towards = neighbours[rows, rng.integers(neighbours.shape[1], size=n)]
    return warped[rows] + FARTHEST * rng.random((n, 1)) * ~held * (warped[towards] - warped[rows])
