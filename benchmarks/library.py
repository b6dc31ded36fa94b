"""The sampler and the filters, called from Python."""

import subprocess
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor

import skinsim
from benchmarks.measure import Row, Run, seconds, watched
from skinsim.core.spectra import Array, as_array
from skinsim.data.reference import load_reference
from skinsim.models.bvcm.model import BVCM

FACES = load_reference(None, None, 5).clean_records


def faces(count: int) -> Array:
    return np.random.default_rng(0).permutation(as_array(FACES))[:count]


def candidates(count: int) -> Array:
    """BioSkin's spectra, each drawn many times with another gain."""
    rng = np.random.default_rng(0)
    return rng.choice(as_array(skinsim.load_bioskin()), count) * rng.uniform(0.9, 1.1, (count, 1))


def sampler(peers: Path) -> Iterator[Row]:
    for count in (300, len(FACES)):
        values, model, peer = faces(count), BVCM(), BVCM()
        ours = model.fit(values).diagnostics()["ess_bulk"].min() / seconds(partial(model.fit, values))
        np.savez("given.npz", **vars(model.problem()), **model.statistics(values)._asdict())
        subprocess.run([peers, Path(__file__).with_name("pymc_peer.py"), "given.npz", "draws.npz"], check=True)
        peer.posterior_ = dict(np.load("draws.npz"))
        elapsed = peer.posterior_.pop("seconds")
        for name, draws in model.posterior_.items():  # a race counts only if both reach the same posterior
            if (abs(peer.posterior_[name].mean((0, 1)) - draws.mean((0, 1))) > 0.15 * draws.std((0, 1))).any():
                raise RuntimeError(f"PyMC and skinsim disagree on {name}")
        theirs = peer.diagnostics()["ess_bulk"].min() / elapsed
        rates = f"{ours:,.0f} ESS/s", f"{theirs:,.0f} ESS/s", f"{ours / theirs:.0f}×"
        yield Row("BVCM, against PyMC + nutpie", f"{count:,} records", *rates, "10×", ours >= 10 * theirs)


@cache
def published_schedule(sampler: str, count: int) -> Run:
    """One chain of 10,000 + 10,000 iterations: the time of the fit, and the memory of its whole process."""
    np.save("faces.npy", faces(count))
    script = (
        "import numpy, skinsim, time; values = numpy.load('faces.npy');"
        f"model = skinsim.BVCM(sampler={sampler!r}, chains=1, tune=10_000, draws=10_000, thin=10);"
        "start = time.perf_counter(); model.fit(values); print(time.perf_counter() - start)"
    )
    run = watched([sys.executable, "-c", script])
    return run._replace(seconds=float(run.output.split()[-1]))


def schedule() -> Iterator[Row]:
    for count in (2000, len(FACES)):
        ours, peer = (published_schedule(name, count) for name in ("collapsed", "textbook"))
        ratio, job = peer.seconds / ours.seconds, "Published schedule, against textbook Gibbs"
        figures = f"{ours.seconds:.2f} s, {ours.megabytes:.0f} MB", f"{peer.seconds:.0f} s", f"{ratio:.0f}×"
        yield Row(job, f"{count:,} records", *figures, "100×, under 300 MB", ratio >= 100 and ours.megabytes < 300)


def many_records() -> Iterator[Row]:
    def one_pass(values: Array) -> Array:
        logits = np.log(values / (100 - values))
        return logits.T @ logits

    once = faces(len(FACES))
    for times in (30, 100):
        values = np.tile(once, (times, 1))
        added = seconds(partial(BVCM().fit, values), 9) - seconds(partial(BVCM().fit, once), 9)
        peer = seconds(partial(one_pass, values), 9)
        figures = f"{added:.3f} s", f"{peer:.3f} s", f"{added / peer:.2f}× its time"
        yield Row(
            "Added BVCM time, against one NumPy pass", f"{times} × the records", *figures, "1.5×", added <= 1.5 * peer
        )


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
        judged = candidates(count)
        ours = {name: seconds(partial(detector.score_samples, judged)) for name, detector in detectors.items()}
        for name, (model, target) in peers.items():
            peer = seconds(partial(model.score_samples, judged), 3)
            for method, time in ours.items():
                figures = f"{time:.3f} s", f"{peer:.3f} s", f"{peer / time:.1f}×"
                yield Row(
                    f"Scoring, {method}, against {name}",
                    f"{count:,} spectra",
                    *figures,
                    f"{target}×",
                    peer >= target * time,
                )
