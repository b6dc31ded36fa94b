"""Which real people a simulator comes close to: the coverage of Naeem et al. (2020), freed from sample sizes.

A record's neighbourhood holds a fixed share of the reference, and it is reached if one of a fixed number of
simulated spectra falls inside. So neither a larger file nor a larger reference changes what is measured.
"""

from itertools import chain
from typing import Self

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammaln
from sklearn.base import BaseEstimator

from skinsim.core.indices import TONES
from skinsim.core.spectra import Array
from skinsim.simulators.sample import tone_codes

DRAWS = 1000
SHARE = 0.005  # of the reference: DRAWS real spectra then put five in a neighbourhood
SHARE_OF_TONE = 0.125  # at most, or a few spectra would reach everybody of a rare tone
FEWEST_NEIGHBOURS = 5
MOST_CENTRES, MOST_NEIGHBOURS = 1500, 20_000  # records of each tone to reach, and of all tones to set the radii
GROUPS = 20  # of spectra and of people, left out in turn for the intervals
AXES = 8  # principal components; the others hold little but the instruments' noise


class Neighbourhoods(BaseEstimator):
    """The smallest ball around each sampled record that holds its share of other people's records."""

    def fit(self, values: Array, person: Array) -> Self:
        self.axes_ = np.linalg.eigh(np.cov(values.T)).eigenvectors[:, -AXES:]
        shuffled, tones = np.random.default_rng(0).permutation(len(values)), tone_codes(values)
        rows = np.concatenate([shuffled[tones[shuffled] == tone][:MOST_CENTRES] for tone in range(len(TONES))])
        pool = shuffled[:MOST_NEIGHBOURS]
        shares = np.minimum(SHARE, SHARE_OF_TONE * np.bincount(tones) / len(values))
        wanted = np.maximum(np.ceil(len(pool) * shares), FEWEST_NEIGHBOURS)[tones[rows], None]
        self.centres_, self.person_ = values[rows] @ self.axes_, person[rows]
        enough = min(int(wanted.max()) + np.bincount(person[pool]).max(), len(pool))
        distances, near = KDTree(values[pool] @ self.axes_).query(self.centres_, enough)
        others = person[pool][near] != self.person_[:, None]
        self.radii_ = distances.max(axis=1, where=others & (others.cumsum(axis=1) <= wanted), initial=0)
        _, pair, size = np.unique(self.person_ * len(TONES) + tones[rows], return_inverse=True, return_counts=True)
        self.weights_ = np.eye(len(TONES))[tones[rows]] / size[pair, None]  # a person weighs 1 in each own tone
        return self

    def count(self, values: Array) -> Array:
        """How many of the spectra lie inside, by group, ball and tone. Rows are dealt to the groups in turn."""
        inside = KDTree(values @ self.axes_).query_ball_point(self.centres_, self.radii_, return_sorted=False)
        balls, rows = np.repeat(range(len(inside)), list(map(len, inside))), np.fromiter(chain(*inside), int)
        counts = np.zeros((GROUPS, len(inside), len(TONES)), int)
        np.add.at(counts, (rows % GROUPS, balls, tone_codes(values)[rows]), 1)
        return counts


def chance_of_reaching(inside: Array, total: int) -> Array:
    """The chance that `DRAWS` of `total` spectra, or all if they are fewer, include one of those `inside`.

    >>> chance_of_reaching(np.array([0, 1, 3001]), 4000).round(2)
    array([0.  , 0.25, 1.  ])
    """
    draws, outside = min(DRAWS, total), total - np.arange(inside.max() + 1)
    # log C(outside, draws), but for a constant; gammaln is infinite where too few are outside to fill the draw.
    log_ways = gammaln(outside + 1) - gammaln(np.maximum(outside - draws + 1, 0))
    return (1 - np.exp(log_ways - log_ways[0]))[inside]
