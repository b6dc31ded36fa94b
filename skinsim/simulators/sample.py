"""What the score sees of a file: a bounded random sample of its distinct spectra."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.fft import dct
from scipy.spatial import KDTree
from sklearn.preprocessing import normalize

from skinsim.core.errors import InputError
from skinsim.core.indices import TONES, density_gap, eumelanin_class, reds
from skinsim.core.spectra import Array

MOST_SAMPLED = 20_000
FLAT, FARTHEST = 0.01, 60  # points. A failed run is that flat, or has a band that far from 50%.
NEAR = 0.002  # of a spectrum's length; two people are seldom this close
NOISES = 2.0  # SDs; about what denoising leaves between two noisy copies of one spectrum
RESCALED, COPIED = 0.002, 0.004  # distances between shapes; from a person to the nearest in ISSA it is about 0.01
ALIGNED = 300  # spectra from which a distortion is learnt; with fewer, any set could be bent onto the reference


class Sample(NamedTuple):
    """`values` are in an order that is random, yet the same however the file's rows are ordered."""

    values: Array
    times: Array  # that each of them is in the file
    tone_counts: Array  # of all the rows without a missing value
    failed: float  # the share of all rows that hold no spectrum


def tone_codes(values: Array) -> Array:
    """Each spectrum's position in `TONES`. One that reflects no red at all is of the darkest."""
    return eumelanin_class(density_gap(100, np.maximum(reds(values), 1e-9)), TONES).codes.astype(int)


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


def _shapes(values: Array) -> Array:
    """The same, whatever the gain and the offset."""
    return normalize(_outlines(values)[:, 1:])


def are_distinct(values: Array, noise: float) -> Array:
    """Which spectra are left when each one that nearly repeats an earlier one, or rescales it, is dropped."""
    outlines, left = _outlines(values), np.arange(len(values))
    by_outline = outlines, np.maximum(NEAR * np.linalg.norm(outlines, axis=1), NOISES * noise)
    for points, tolerances in by_outline, (_shapes(values), np.full(len(values), RESCALED)):
        while True:  # a few neighbours at a time, since all the pairs in a crowd of repeats would fill the memory
            distances, near = KDTree(points[left]).query(points[left], 8, distance_upper_bound=tolerances.max())
            repeats = ((distances <= tolerances[left, None]) & (near < np.arange(len(left))[:, None])).any(axis=1)
            if not repeats.any():
                break
            left = left[~repeats]
    return np.isin(np.arange(len(values)), left)


def are_copies(values: Array, originals: Array) -> Array:
    """Whether each spectrum is the first to copy the shape of one of the originals."""
    shapes, tree = _shapes(values), KDTree(_shapes(originals))
    # A blur, shift or tilt of the whole set is nearly linear, so iterating to the closest points undoes it.
    undo, some = np.eye(shapes.shape[1]), shapes[:ALIGNED]
    for _ in range(10 if len(some) == ALIGNED else 0):
        undo = np.linalg.lstsq(some, tree.data[tree.query(some @ undo)[1]])[0]
    distances, near = tree.query(shapes @ undo, distance_upper_bound=COPIED)
    return np.isfinite(distances) & ~pd.Index(near).duplicated()
