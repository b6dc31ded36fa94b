"""Which spectra lie close to which, without measuring every pair."""

from collections.abc import Iterator

import numpy as np

from skinsim.core.spectra import Array

AT_ONCE = 256


def squared_distances(first: Array, second: Array) -> Array:
    """Between each row of `first` (rows) and each row of `second` (columns)."""
    distances = first @ (-2 * second.T)
    distances += (first**2).sum(axis=1)[:, None]
    distances += (second**2).sum(axis=1)
    return distances


def within_radius(centres: Array, radii: Array, points: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Blocks of (rows of `centres`, rows of `points`, whether each of those points is within each radius).

    Every centre is in one block. Two vectors are at least as far apart as their lengths, so a block need only
    hold the points of about its own length.
    """
    centre_lengths, point_lengths = np.linalg.norm(centres, axis=1), np.linalg.norm(points, axis=1)
    by_length = np.argsort(point_lengths)
    sorted_lengths = point_lengths[by_length]
    for rows in np.split(np.argsort(centre_lengths), range(AT_ONCE, len(centres), AT_ONCE)):
        shortest = np.min(centre_lengths[rows] - radii[rows], initial=np.inf)
        longest = np.max(centre_lengths[rows] + radii[rows], initial=0)
        near = by_length[sorted_lengths.searchsorted(shortest) : sorted_lengths.searchsorted(longest, "right")]
        yield rows, near, squared_distances(centres[rows], points[near]) <= radii[rows, None] ** 2


def nearest(queries: Array, points: Array) -> Array:
    """The row of `points` that is closest to each query."""
    blocks = np.split(queries, range(AT_ONCE, len(queries), AT_ONCE))
    return np.concatenate([squared_distances(block, points).argmin(axis=1) for block in blocks])
