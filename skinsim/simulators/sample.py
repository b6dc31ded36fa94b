"""What the score sees of a file: a bounded random sample of its distinct spectra."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.fft import dct
from scipy.spatial import KDTree
from sklearn.preprocessing import normalize

from skinsim.core.errors import InputError
from skinsim.core.indices import RED, TONES, tone_class
from skinsim.core.spectra import BANDS, Array

MOST_SAMPLED = 20_000
FLAT, FARTHEST = 0.01, 60  # points. A failed run is that flat, or has a band that far from 50%.
REPEAT_TOLERANCE = 0.002  # of a spectrum's length; two people are seldom this close
COPY_TOLERANCE = 0.004  # the same for its shape alone


class Sample(NamedTuple):
    """`values` are in an order that is random, yet the same however the file's rows are ordered."""

    values: Array
    times: Array  # that each of them is in the file
    tone_counts: Array  # of all the rows without a missing value
    failed: float  # the share of all rows that hold no spectrum


def tone_codes(values: Array) -> Array:
    """Each spectrum's position in `TONES`. One that reflects no red at all is of the darkest."""
    red = np.maximum(values[:, [RED - len(BANDS)]], 1e-9)  # counted from the end, since the first bands may be lacking
    return tone_class(np.broadcast_to(red, (len(red), len(BANDS)))).codes.astype(int)


def distinct_sample(chunks: Iterable[Array], name: str = "The set") -> Sample:
    """Keep the spectra with the smallest hashes, and count the rows."""
    values, hashes, times = np.empty(0), np.empty(0, np.uint64), np.empty(0)
    tone_counts, rows, usable = np.zeros(len(TONES), int), 0, 0
    for chunk in chunks:
        complete = chunk[np.isfinite(chunk).all(axis=1)]
        tone_counts += np.bincount(tone_codes(complete), minlength=len(TONES))
        new = complete[(np.ptp(complete, axis=1) > FLAT) & (np.abs(complete - 50).max(axis=1) < FARTHEST)]
        rows, usable = rows + len(chunk), usable + len(new)
        # Rounded, so that a file gives the same sample in percent and in fractions.
        hashes = np.append(hashes, pd.util.hash_pandas_object(pd.DataFrame(new.round(8)), index=False))
        hashes, first, which = np.unique(hashes, return_index=True, return_inverse=True)
        values = np.vstack([values.reshape(-1, new.shape[1]), new])[first[:MOST_SAMPLED]]
        hashes, times = hashes[:MOST_SAMPLED], np.bincount(which, np.append(times, np.ones(len(new))))[:MOST_SAMPLED]
    if not usable:
        raise InputError(f"{name} has no spectrum to score: every row is flat, out of range or lacks a value.")
    return Sample(values, times, tone_counts, 1 - usable / rows)


def _outlines(values: Array) -> Array:
    """The eight slowest cosines, in which added noise hardly shows."""
    return dct(values, norm="ortho")[:, :8]


def are_distinct(values: Array) -> Array:
    """Which spectra are left when each one that nearly repeats an earlier one is dropped."""
    outlines, left = _outlines(values), np.arange(len(values))
    while True:  # a few neighbours at a time, since all the pairs in a crowd of repeats would fill the memory
        points = outlines[left]
        tolerances = REPEAT_TOLERANCE * np.linalg.norm(points, axis=1, keepdims=True)
        distances, near = KDTree(points).query(points, 8, distance_upper_bound=tolerances.max())
        repeats = ((distances <= tolerances) & (near < np.arange(len(left))[:, None])).any(axis=1)
        if not repeats.any():
            return np.isin(np.arange(len(values)), left)
        left = left[~repeats]


def are_copies(values: Array, originals: Array) -> Array:
    """Whether each spectrum has the shape of one of the originals, however it was rescaled or raised."""
    ours, theirs = (normalize(_outlines(spectra)[:, 1:]) for spectra in (values, originals))
    return np.isfinite(KDTree(theirs).query(ours, distance_upper_bound=COPY_TOLERANCE)[0])


def rows_by_tone(values: Array, most: int, seed: int) -> Array:
    """Row numbers of at most `most` random spectra of each tone, so that a rare tone keeps all of its own."""
    shuffled = np.random.default_rng(seed).permutation(len(values))
    tones = tone_codes(values)[shuffled]
    return np.sort(np.concatenate([shuffled[tones == tone][:most] for tone in range(len(TONES))]))
