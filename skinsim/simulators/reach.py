"""Which real people a simulator comes close to: the coverage measure of Naeem et al. (2020), by person."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from skinsim.core.people import assign_folds
from skinsim.core.spectra import Array
from skinsim.evaluation.realism import nearest_distances

RANK = 5


def neighbourhood_radii(values: Array, person: Array) -> Array:
    """Each record's Euclidean distance to its fifth-nearest other person, by that person's closest record."""
    search, radii = NearestNeighbors().fit(values), np.full(len(values), np.inf)
    pending, count = np.arange(len(values)), 4 * RANK
    while len(pending):  # widen the search for the few records whose neighbours are mostly the same people
        distances, neighbours = search.kneighbors(values[pending], min(count, len(values)))
        owners = np.column_stack([person[pending], person[neighbours]])
        keys = pd.Series((np.arange(len(pending))[:, None] * (person.max() + 1) + owners).ravel())
        others = (~keys.duplicated()).to_numpy().reshape(owners.shape)[:, 1:].cumsum(axis=1)
        radii[pending] = np.where(others >= RANK, distances, np.inf).min(axis=1)
        pending, count = pending[np.isinf(radii[pending]) & (count < len(values))], 4 * count
    return radii


def reached(values: Array, radii: Array, simulated: Array) -> Array:
    """Whether each record has a simulated spectrum within its radius."""
    if not len(simulated):
        return np.zeros(len(values), dtype=bool)
    return nearest_distances(values, simulated) <= radii


def reached_by_real_people(values: Array, person: Array, seed: int) -> Array:
    """The baseline: each half of the people stands in for the simulator of the other half."""
    hits, halves = np.empty(len(values), dtype=bool), assign_folds(person, 2, seed) == 0
    for half in (halves, ~halves):
        hits[half] = reached(values[half], neighbourhood_radii(values[half], person[half]), values[~half])
    return hits


def share_of_people(hits: Array, person: Array, tones: pd.Categorical) -> pd.Series:
    """The share reached in each tone and overall, where every person weighs the same."""
    records = pd.DataFrame({"hit": hits, "person": person, "tone": tones})
    by_tone = records.groupby(["tone", "person"])["hit"].mean().groupby("tone").mean()
    return pd.Series({**by_tone, "All": records.groupby("person")["hit"].mean().mean()})
