"""UMAP, fitted on the reference, with other spectra placed on its map."""

import warnings

import numpy as np

from skinsim.core.spectra import Array


def umap_map(reference: Array, others: Array, neighbours: int, seed: int) -> tuple[Array, Array]:
    """UMAP coordinates of the reference, and of `others` placed on that map.

    UMAP is given exact neighbours, which take less time to find than its own search takes to compile.
    """
    # Together these take seconds to import, and a stored map needs none.
    from sklearn.decomposition import PCA
    from sklearn.neighbors import NearestNeighbors
    from umap import UMAP

    search = NearestNeighbors(n_neighbors=neighbours).fit(reference)

    def graph(points: Array | None) -> Array:
        distances = search.kneighbors_graph(points, mode="distance")
        distances.data += 1e-9  # a sparse zero would mean "not a neighbour"
        return distances

    within = graph(None)
    start = PCA(2, svd_solver="covariance_eigh").fit_transform(reference)  # far quicker than the default layout
    umap = UMAP(neighbours, metric="precomputed", init=start, n_epochs=200, random_state=seed, n_jobs=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # notes on precomputed distances
        umap.fit(within.maximum(within.T))  # type: ignore[attr-defined]
        return umap.embedding_, umap.transform(graph(others)) if len(others) else np.empty((0, 2))
