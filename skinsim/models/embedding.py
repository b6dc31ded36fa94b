"""Two-dimensional maps fitted on the reference, with other spectra projected onto them."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import chdtri
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from skinsim.core.spectra import Array

ELLIPSE_RADIUS = float(np.sqrt(chdtri(2, 0.05)))  # holds 95% of a two-dimensional Gaussian


def pca_map(reference: Array, *others: Array) -> tuple[float, list[Array]]:
    """The share of variance in the first two components, and each set's scores. Centred, not scaled."""
    pca = PCA(2, svd_solver="covariance_eigh").fit(reference)
    scores = [(values - pca.mean_) @ pca.components_.T for values in (reference, *others)]
    return float(pca.explained_variance_ratio_.sum()), scores


def compare_scores(scores: dict[str, Array]) -> pd.DataFrame:
    """Each set of PCA scores against the first, the reference, whose scores are centred and uncorrelated."""
    spread = next(iter(scores.values())).std(axis=0, ddof=1)

    def summary(points: pd.DataFrame) -> dict[str, float]:
        moments = {
            f"PC{k + 1} {name}": value
            for k in (0, 1)
            for name, value in (("mean", points[k].mean()), ("SD", points[k].std()))
        }
        inside = np.hypot(*(points / spread).T.to_numpy()) <= ELLIPSE_RADIUS
        return {
            "n": len(points),
            **moments,
            "Centroid distance": np.hypot(*(points.mean() / spread)),
            "Inside the ellipse": pd.Series(inside).mean(),
        }

    return pd.DataFrame.from_dict(
        {name: summary(pd.DataFrame(points)) for name, points in scores.items()}, orient="index"
    )


def umap_map(reference: Array, others: Array, neighbours: int, seed: int) -> tuple[Array, Array]:
    """UMAP coordinates of the reference, and of `others` placed on that map.

    UMAP is given exact neighbours, which take less time to find than its own search takes to compile.
    """
    from umap import UMAP  # takes seconds to import

    search = NearestNeighbors(n_neighbors=neighbours).fit(reference)

    def graph(points: Array | None) -> Array:
        distances = search.kneighbors_graph(points, mode="distance")
        distances.data += 1e-9  # a sparse zero would mean "not a neighbour"
        return distances

    within = graph(None)
    start = pca_map(reference)[1][0]  # far quicker to find than the default, spectral, layout
    umap = UMAP(neighbours, metric="precomputed", init=start, n_epochs=200, random_state=seed, n_jobs=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # notes on precomputed distances
        umap.fit(within.maximum(within.T))  # type: ignore[attr-defined]
        return umap.embedding_, umap.transform(graph(others)) if len(others) else np.empty((0, 2))
