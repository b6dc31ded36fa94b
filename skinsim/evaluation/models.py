"""The BVCM's mean and the generators, tried on people they have not seen."""

import numpy as np
from sklearn.base import clone

from skinsim.core.spectra import Array
from skinsim.generators.mixture import RECORDS_PER_COMPONENT
from skinsim.models.bvcm.model import BVCM


def held_out_predictions(model: BVCM, values: Array, folds: Array) -> Array:
    """Each record's population-level prediction from a fit to the other folds."""
    predicted = np.empty_like(values)
    for fold in np.unique(folds):
        tested = folds == fold
        predicted[tested] = clone(model).fit(values[~tested]).population(values[tested])
    return predicted


def gaussian_mixture_draws(training: Array, count: int, seed: int) -> Array:
    """The strongest simple generator: ten full-covariance Gaussians on √R, or fewer for few records."""
    from sklearn.mixture import GaussianMixture  # slow to import

    mixture = GaussianMixture(np.clip(len(training) // RECORDS_PER_COMPONENT, 1, 10), random_state=seed)
    return mixture.fit(np.sqrt(training)).sample(count)[0] ** 2
