"""The BVCM's mean and the generators, tried on people they have not seen."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from skinsim.core.spectra import Array, as_table
from skinsim.evaluation.realism import discrimination_auc, nearest_distances
from skinsim.models.bvcm.model import BVCM

FEWEST_FOR_AUC = 100  # with fewer records the trees hardly split, and every generator would look perfect


def held_out_predictions(model: BVCM, values: Array, folds: Array) -> Array:
    """Each record's population-level prediction from a fit to the other folds."""
    predicted = np.empty_like(values)
    for fold in np.unique(folds):
        tested = folds == fold
        predicted[tested] = clone(model).fit(values[~tested]).population(values[tested])
    return predicted


def realism(
    spectra: Array, owners: Array, training: Array, test: Array, test_people: Array, seed: int
) -> dict[str, float]:
    """How well `spectra` pass for the `test` people's, and how far they keep from the training records."""
    table = as_table(spectra).assign(subject=owners)
    auc = discrimination_auc(test, test_people, table, seed) if len(test) >= FEWEST_FOR_AUC else np.nan
    near, real_near = (pd.Series(nearest_distances(values, training)).median() for values in (spectra, test))
    return {"AUC": auc, "Distance to training": near / real_near}
