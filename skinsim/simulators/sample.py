"""What the score sees of a file: a bounded random sample of its distinct spectra."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skinsim.core.indices import TONES, tone_class
from skinsim.core.spectra import BANDS, Array, is_physical
from skinsim.simulators.neighbours import within_radius

MOST_SAMPLED = 20_000
COPY_TOLERANCE = 0.002  # of a spectrum's length; two people are seldom this close
# Copies are compared by their eight slowest cosines, where added noise hardly shows.
_COSINES = np.linalg.qr(np.cos(np.pi * np.outer(np.arange(len(BANDS)) + 0.5, np.arange(8)) / len(BANDS)))[0]


@dataclass(frozen=True)
class Sample:
    """`values` are in an order that is random, yet the same however the file's rows are ordered."""

    values: Array
    tone_counts: Array  # of all the file's rows, copies included
    incomplete: int  # rows left out for a missing or infinite value


def tone_codes(values: Array) -> Array:
    """Each spectrum's position in `TONES`. One that reflects no red at all is of the darkest."""
    return tone_class(np.maximum(values, 1e-9)).codes.astype(int)


def distinct_sample(chunks: Iterable[Array]) -> Sample:
    """Keep the spectra with the smallest hashes, then drop each one that is a near copy of an earlier one."""
    values: Array = np.empty((0, len(BANDS)))
    hashes: Array = np.empty(0, np.uint64)
    tone_counts, incomplete = np.zeros(len(TONES), int), 0
    for chunk in chunks:
        complete = chunk[np.isfinite(chunk).all(axis=1)]
        incomplete += len(chunk) - len(complete)
        tone_counts += np.bincount(tone_codes(complete), minlength=len(TONES))
        smallest, rows = np.unique(np.append(hashes, _hashes(complete)), return_index=True)
        hashes, values = smallest[:MOST_SAMPLED], np.vstack([values, complete])[rows[:MOST_SAMPLED]]
    return Sample(values[~_repeats(values)], tone_counts, incomplete)


def _hashes(values: Array) -> Array:
    # Rounded, so that a file gives the same sample in percent and in fractions.
    return pd.util.hash_pandas_object(pd.DataFrame(values.clip(-1e6, 1e6).round(8)), index=False).to_numpy()


def _repeats(values: Array) -> Array:
    physical, repeats = np.flatnonzero(is_physical(values)), np.zeros(len(values), bool)
    outlines = values[physical] @ _COSINES
    for rows, near, inside in within_radius(outlines, _tolerances(outlines), outlines):
        repeats[physical[rows]] = (inside & (near < rows[:, None])).any(axis=1)
    return repeats


def are_copies(values: Array, originals: Array) -> Array:
    """Whether each physical spectrum is a near copy of one of the originals."""
    outlines, copies = values @ _COSINES, np.zeros(len(values), bool)
    for rows, _, inside in within_radius(outlines, _tolerances(outlines), originals @ _COSINES):
        copies[rows] = inside.any(axis=1)
    return copies


def _tolerances(outlines: Array) -> Array:
    return COPY_TOLERANCE * np.linalg.norm(outlines, axis=1)


def rows_by_tone(values: Array, most: int, seed: int) -> Array:
    """Row numbers of at most `most` random spectra of each tone, so that a rare tone keeps all of its own."""
    shuffled = np.random.default_rng(seed).permutation(len(values))
    tones = tone_codes(values)[shuffled]
    return np.sort(np.concatenate([shuffled[tones == tone][:most] for tone in range(len(TONES))]))
