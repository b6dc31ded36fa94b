"""The BVCM's sampler and bands, called from Python."""

import subprocess
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import zscore

from benchmarks.library import FACES, faces
from benchmarks.measure import Row, Run, seconds, watched
from skinsim import BVCM, load_issa
from skinsim.core.spectra import Array, as_array, as_table


def race(peers: Path, count: int, covariates: int) -> Row:
    """The worst bulk ESS per second. The covariates are standardised already, so both get the same statistics."""
    values, extra = faces(count), zscore(np.random.default_rng(0).normal(size=(count, covariates)))
    table = as_table(values).join(pd.DataFrame(extra))
    model, peer = BVCM(covariates=tuple(range(covariates))), BVCM()
    ours = model.fit(table).diagnostics()["ess_bulk"].min() / seconds(partial(model.fit, table))
    given: dict[str, Any] = vars(model.problem()) | model.statistics(values, extra)._asdict()
    given["noise_prior"] = model.noise_prior_
    np.savez("given.npz", **given)
    subprocess.run([peers, Path(__file__).with_name("pymc_peer.py"), "given.npz", "draws.npz"], check=True)
    peer.posterior_ = dict(np.load("draws.npz"))
    elapsed = peer.posterior_.pop("seconds")
    for name, draws in model.posterior_.items():  # a race counts only if both reach the same posterior
        if (abs(peer.posterior_[name].mean((0, 1)) - draws.mean((0, 1))) > 0.15 * draws.std((0, 1))).any():
            raise RuntimeError(f"PyMC and skinsim disagree on {name}")
    theirs = peer.diagnostics()["ess_bulk"].min() / elapsed
    rates = f"{ours:,.0f} ESS/s", f"{theirs:,.0f} ESS/s", f"{ours / theirs:.0f}×"
    size = f"{count:,} records, {covariates or 'no'} covariates"
    return Row("BVCM, against PyMC + nutpie", size, *rates, "10×", ours >= 10 * theirs)


def sampler(peers: Path) -> Iterator[Row]:
    for covariates in (0, 10):
        for count in (300, len(FACES)):
            yield race(peers, count, covariates)


def curves() -> Iterator[Row]:
    issa = load_issa().dropna(subset="gender")
    for covariates in (), ("gender", "site"):
        for records in issa[::50], issa:
            plain = seconds(partial(BVCM().fit, as_array(records)))
            ours = seconds(BVCM(covariates=covariates).fit(records).curves)
            figures = f"{ours:.3f} s", f"{plain:.3f} s", f"{ours / plain:.1f}× its time"
            size = f"{len(records):,} records, {' and '.join(covariates) or 'no covariates'}"
            yield Row("BVCM's curves(), against the plain fit", size, *figures, "10×", ours <= 10 * plain)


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
