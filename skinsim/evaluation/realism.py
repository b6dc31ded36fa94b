"""Whether generated spectra pass for real ones, without being copies of them."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from skinsim.core.people import assign_folds
from skinsim.core.spectra import Array, Spectra, as_array
from skinsim.core.threads import one_thread

N_FOLDS = 5
FEWEST_FOR_AUC = 100  # with fewer records the trees hardly split, and every generator would look perfect


@one_thread()
def discrimination_auc(real: Array, real_people: Array, generated: Array, owners: Array, seed: int) -> float:
    """AUC of gradient-boosted trees that tell `generated` from `real` spectra; 0.5 is chance.

    The trees see all 31 whitened principal components of the real spectra, so fine structure counts as much
    as colour. Cross-validation keeps together the records of each of `real_people`, and of each of `owners`.
    No `real` record may have trained the generator: that would bias the AUC downwards.
    """
    from sklearn.decomposition import PCA  # slow to import, and a run with checkpoints needs none of these
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    folds = [assign_folds(pd.factorize(units)[0], N_FOLDS, seed) for units in (real_people, owners)]
    components = PCA(whiten=True, svd_solver="full").fit(real).transform(np.vstack([real, generated]))
    is_generated = np.arange(len(components)) >= len(real)
    trees = HistGradientBoostingClassifier(max_bins=63, early_stopping=False, random_state=seed)
    split = PredefinedSplit(np.concatenate(folds))
    odds = cross_val_predict(trees, components, is_generated, cv=split, method="decision_function")
    return float(roc_auc_score(is_generated, odds))


def nearest_distances(spectra: Spectra, training: Spectra) -> Array:
    """The Euclidean distance, in points of reflectance, from each spectrum to the nearest training record."""
    return KDTree(as_array(training)).query(as_array(spectra))[0]


def realism(
    spectra: Array, owners: Array, training: Array, test: Array, test_people: Array, seed: int
) -> dict[str, float]:
    """How well `spectra` pass for the `test` people's, and how far they keep from the training records."""
    enough = len(test) >= FEWEST_FOR_AUC and min(len(set(owners)), len(set(test_people))) >= N_FOLDS
    auc = discrimination_auc(test, test_people, spectra, owners, seed) if enough else np.nan
    near, real_near = (pd.Series(nearest_distances(values, training)).median() for values in (spectra, test))
    return {"AUC": auc, "Distance to training": near / real_near}
