"""Whether generated spectra pass for real ones, without being copies of them."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import NearestNeighbors

from skinsim.core.people import assign_folds, people
from skinsim.core.spectra import Array, Spectra, as_array

N_FOLDS = 5


def discrimination_auc(real: Spectra, subjects: Array | None, generated: Spectra, seed: int) -> float:
    """AUC of gradient-boosted trees that tell `generated` from `real` spectra; 0.5 is chance.

    The trees see all 31 whitened principal components of the real spectra, so fine structure counts as much
    as colour. Cross-validation keeps each person's records together, in `generated` too if it has a `subject`
    column. No `real` record may have trained the generator: that would bias the AUC downwards.
    """
    folds = [assign_folds(units, N_FOLDS, seed) for units in (people(real, subjects), people(generated))]
    if len(generated) == len(real) and "subject" not in getattr(generated, "columns", ()):
        folds[1] = folds[0]  # a spectrum drawn at a real record's indices stays beside that record
    real, generated = as_array(real), as_array(generated)
    components = PCA(whiten=True, svd_solver="full").fit(real).transform(np.vstack([real, generated]))
    is_generated = np.arange(len(components)) >= len(real)
    trees = HistGradientBoostingClassifier(early_stopping=False, random_state=seed)
    split = PredefinedSplit(np.concatenate(folds))
    odds = cross_val_predict(trees, components, is_generated, cv=split, method="decision_function")
    return float(roc_auc_score(is_generated, odds))


def nearest_distances(spectra: Spectra, training: Spectra) -> Array:
    """The Euclidean distance, in points of reflectance, from each spectrum to the nearest training record."""
    return NearestNeighbors(n_neighbors=1).fit(as_array(training)).kneighbors(as_array(spectra))[0][:, 0]
