"""The filters, called from Python."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor

import skinsim
from benchmarks.measure import Row, seconds
from skinsim.core.spectra import Array, as_array
from skinsim.data.reference import load_reference

FACES = load_reference(None, None, 5).clean_records


def faces(count: int) -> Array:
    return np.random.default_rng(0).permutation(as_array(FACES))[:count]


def candidates(count: int) -> Array:
    """BioSkin's spectra, each drawn many times with another gain."""
    rng = np.random.default_rng(0)
    return rng.choice(as_array(skinsim.load_bioskin()), count) * rng.uniform(0.9, 1.1, (count, 1))


def pairwise() -> Iterator[Row]:
    for records, count in ((2000, 4000), (len(FACES), 120_000)):
        values, judged = faces(records), candidates(count)
        ours = seconds(lambda: skinsim.PairwiseFilter().fit(values).predict(judged))  # noqa: B023
        exact = GaussianProcessRegressor(RBF(10) + WhiteKernel(0.1), optimizer=None, normalize_y=True)
        fit = seconds(partial(exact.fit, values[:, :1], values[:, -1]), 1)
        peer = 10 * (fit + count / 4000 * seconds(partial(exact.predict, judged[:4000, :1], return_std=True), 1))
        figures = f"{ours:.2f} s", f"{peer:.0f} s", f"{peer / ours:,.0f}×"
        size = f"{records:,} records, {count:,} spectra"
        yield Row("Pairwise filter, against the exact GP", size, *figures, "500×", peer >= 500 * ours)


def scoring() -> Iterator[Row]:
    detectors = {"two-stage": skinsim.TwoStageFilter().fit(FACES), "calibrated": skinsim.CalibratedFilter().fit(FACES)}
    values = as_array(FACES)
    peers = {
        "LocalOutlierFactor": (LocalOutlierFactor(novelty=True).fit(values), 10),
        "GaussianMixture": (GaussianMixture(detectors["calibrated"].n_components, random_state=0).fit(values), 2),
    }
    for count in (10_000, 1_000_000):
        judged, repeats = candidates(count), 41 if count == 10_000 else 3
        ours = {name: seconds(partial(detector.score_samples, judged), repeats) for name, detector in detectors.items()}
        for name, (model, large_target) in peers.items():
            peer = seconds(partial(model.score_samples, judged), repeats)
            for method, time in ours.items():
                target = 1 if (method, name, count) == ("calibrated", "GaussianMixture", 10_000) else large_target
                figures = f"{time:.3f} s", f"{peer:.3f} s", f"{peer / time:.1f}×"
                yield Row(
                    f"Scoring, {method}, against {name}",
                    f"{count:,} spectra",
                    *figures,
                    f"{target}×",
                    peer >= target * time,
                )
