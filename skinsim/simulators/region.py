"""Where, within the ranges of its parameters, a simulator was run. A constraint or a failure leaves a void."""

from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter
from scipy.optimize import nnls
from scipy.spatial import KDTree

from skinsim.core.spectra import Array
from skinsim.simulators.parameters import MOST_GRID_LEVELS

SURELY_FILLED = 15  # rows that independent parameters would put in a cell. Chance empties it once in 3 million.
MOST_CROSSED = 4  # parameters in one table of counts
WIDE_GAP = 40  # times the median step between a parameter's values nearby
APART = 10.0  # puts two sides of a gap, or two levels of a choice, out of each other's sight
NEIGHBOURS_PER_AXIS = 8
SHRINK = 0.7  # keeps a local hull off the edge, whose curve its straight sides would cut


class Region:
    """`bound` marks the parameters that take part in a void. A point is inside if, in those, runs surround it."""

    def __init__(self, unit: Array, is_choice: Array) -> None:
        ranks = (pd.DataFrame(unit).rank().to_numpy() - 0.5) / len(unit)
        self.unit, self.bound, self.scales = unit, _beside_voids(ranks), []
        for axis, column in enumerate(unit.T):
            levels, first = np.unique(column, return_index=True)
            steps = np.diff(levels)
            gaps = (steps > WIDE_GAP * median_filter(steps, 51)) & (len(levels) > MOST_GRID_LEVELS)
            gaps[:NEIGHBOURS_PER_AXIS] = gaps[-NEIGHBOURS_PER_AXIS:] = False  # a tail is sparse, and no island
            self.bound[axis] |= gaps.any()
            self.scales.append((levels, ranks[first, axis] + APART * np.append(0, gaps | is_choice[axis]).cumsum()))
        if self.bound.any():
            places, rows = np.unique(self._places(unit), axis=0, return_index=True)
            self.tree = KDTree(places)
            distances, near = self.tree.query(places, NEIGHBOURS_PER_AXIS * self.bound.sum())
            # A run at an edge has far neighbours too, which may lie across the void.
            is_near = distances < min(1.01 * np.median(distances[:, -1]), APART / 2)
            self.around = rows[np.where(is_near, near, near[:, :1])]

    def _places(self, unit: Array) -> Array:
        return np.column_stack([np.interp(unit[:, axis], *self.scales[axis]) for axis in np.flatnonzero(self.bound)])

    def holds(self, unit: Array) -> Array:
        """Whether each point is a weighted mean of the runs around its nearest run, drawn together a little."""
        corners = self.unit[:, self.bound][self.around[self.tree.query(self._places(unit))[1]]]
        offsets = SHRINK * corners + (1 - SHRINK) * corners.mean(axis=1, keepdims=True) - unit[:, None, self.bound]
        systems = np.dstack([offsets / (np.abs(offsets).max(axis=1, keepdims=True) + 1e-9), np.ones(offsets.shape[:2])])
        wanted = np.eye(systems.shape[2])[-1]  # offsets that cancel, by weights that sum to 1
        return np.array([nnls(system.T, wanted, maxiter=1000)[1] < 1e-4 for system in systems])


def _beside_voids(ranks: Array) -> Array:
    """The parameters of any set whose table of counts has an empty cell that independence would surely fill."""
    (n, count), bound, rng = ranks.shape, np.zeros(ranks.shape[1], bool), np.random.default_rng(0)
    for size in range(2, MOST_CROSSED + 1):
        free, side = np.flatnonzero(~bound), (n / SURELY_FILLED / 1.1) ** (1 / size)  # cells along an axis
        for shift in (0, -side % 1, *rng.random((2, count))):  # so that whole cells lie in corners, and in between
            bins, shape = (ranks * side + shift).astype(int).T, [int(side) + 2] * size
            shares = [np.bincount(column, minlength=shape[0]) / n for column in bins]
            for axes in map(list, combinations(free, size)):
                expected = n * reduce(np.multiply.outer, [shares[axis] for axis in axes]).ravel()
                expected[np.ravel_multi_index(bins[axes], shape)] = 0
                bound[axes] |= expected.max() > SURELY_FILLED
    if bound.any() and not bound.all():
        # A parameter with a small part in a constraint leaves no void of its own, but is extreme in the runs at one.
        tree, probes = KDTree(ranks[:, bound]), rng.permuted(ranks[:, bound], axis=0)
        distances, nearest = tree.query(probes)
        edge = np.unique(nearest[distances > np.quantile(tree.query(tree.data, [2])[0], 0.999)])
        bound |= np.abs((ranks[edge] - 0.5).sum(axis=0)) > 3.3 * np.sqrt(len(edge) / 12)
    return bound
