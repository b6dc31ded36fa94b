"""Who is who: the unit that splits, calibration and intervals treat as independent."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array, Seed, Spectra, as_array


def subjects_of(spectra: Spectra, groups: Array | None) -> Array | None:
    """Whose each record is: `groups`, or else a `subject` column, if there is either."""
    if groups is None and isinstance(spectra, pd.DataFrame):
        groups = spectra.get("subject")
    if groups is not None and np.shape(groups) != (len(spectra),):
        raise InputError(f"groups must name one person for each of the {len(spectra)} spectra.")
    return None if groups is None else np.asarray(groups)


def people(spectra: Spectra, subjects: Array | None = None) -> Array:
    """A person number for each record, from `subjects` or a `subject` column.

    Subjects who share an identical spectrum count as one person, so that no copy ends up on both sides
    of a split. A record without a subject is its own person.
    """
    values, subjects = as_array(spectra), subjects_of(spectra, subjects)
    spectrum = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(values), index=False))[0]
    if subjects is None:
        return spectrum
    named = pd.Series(np.asarray(subjects, dtype=object))
    subject = pd.factorize(named.mask(named == ""))[0]
    known = subject >= 0
    edges = (spectrum[known], len(values) + subject[known])
    graph = coo_array((np.ones(known.sum()), edges), shape=(2 * len(values), 2 * len(values)))
    return pd.factorize(connected_components(graph, directed=False)[1][spectrum])[0]


def person_weights(person: Array) -> Array:
    """1 / (number of that person's records), so that every person weighs one."""
    return 1 / np.bincount(person)[person]


def assign_folds(units: Array, n_folds: int, seed: Seed) -> Array:
    """A fold number for each record, such that the records of one unit (numbered from 0) stay together."""
    return np.random.default_rng(seed).permutation(units.max() + 1)[units] % n_folds


def held_out(units: Array, share: float, seed: Seed) -> Array:
    """Which records are held out when `share` of the units are. `np.arange(n)` splits by record."""
    count = units.max() + 1
    return np.random.default_rng(seed).permutation(count)[units] < np.ceil(share * count)
