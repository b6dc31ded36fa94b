"""Which real people a simulator comes close to: the coverage of Naeem et al. (2020), freed from sample sizes.

A record's neighbourhood holds a fixed share of the reference, and it is reached if one of a fixed number of
simulated spectra falls inside. So neither a larger file nor a larger reference changes what is measured.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from skinsim.core.spectra import Array
from skinsim.simulators.neighbours import AT_ONCE, squared_distances, within_radius
from skinsim.simulators.sample import rows_by_tone, tone_codes

DRAWS = 1000
SHARE = 0.005  # of the reference: DRAWS real spectra then put five in a neighbourhood
SHARE_OF_TONE = 0.125  # at most, or a few spectra would reach everybody of a rare tone
FEWEST_NEIGHBOURS = 5
MOST_CENTRES, MOST_NEIGHBOURS = 1500, 20_000  # records of each tone to reach, and of all tones to set the radii


class Neighbourhoods(NamedTuple):
    """Balls around measured records, in points of reflectance."""

    centres: Array
    radii: Array
    person: Array


def neighbourhoods(values: Array, person: Array) -> Neighbourhoods:
    """The smallest ball around each sampled record that holds its share of other people's records."""
    centres, tones = rows_by_tone(values, MOST_CENTRES, seed=0), tone_codes(values)
    pool = np.random.default_rng(0).permutation(len(values))[:MOST_NEIGHBOURS]
    tone_shares = np.bincount(tones) / len(values)
    wanted = np.ceil(len(pool) * np.minimum(SHARE, SHARE_OF_TONE * tone_shares)).astype(int)
    ranks = np.clip(wanted, FEWEST_NEIGHBOURS, len(pool))[tones] - 1

    def radii(rows: Array) -> Array:
        distances = squared_distances(values[rows], values[pool])
        distances[person[rows, None] == person[pool]] = np.inf
        closest = np.sort(np.partition(distances, ranks.max(), axis=1)[:, : ranks.max() + 1], axis=1)
        return np.sqrt(closest[np.arange(len(rows)), ranks[rows]].clip(0))

    blocks = np.split(centres, range(AT_ONCE, len(centres), AT_ONCE))
    return Neighbourhoods(values[centres], np.concatenate([radii(rows) for rows in blocks]), person[centres])


def count_inside(balls: Neighbourhoods, values: Array, kinds: Array) -> Array:
    """How many spectra of each kind (the 0/1 columns of `kinds`) lie in each ball."""
    counts, kinds = np.zeros((len(balls.centres), kinds.shape[1]), int), kinds.astype(np.float32)
    for rows, near, inside in within_radius(balls.centres, balls.radii, values):
        counts[rows] = inside.astype(np.float32) @ kinds[near]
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
