"""`fit` against SciPy's `least_squares`, on the same model, priors, bounds and starts."""

import time
from collections.abc import Iterator

import numpy as np
from scipy.optimize import least_squares

import skinsim
from benchmarks.commands import SKINSIM
from benchmarks.library import candidates
from benchmarks.measure import Row, watched
from skinsim.core.spectra import Array, as_array
from skinsim.core.threads import one_thread
from skinsim.models.inversion import PULL
from skinsim.models.pigment_fit import LEAST_NOISE, PigmentFit


def _scipy_misfit(model: PigmentFit, spectrum: Array, derivatives: bool) -> float:
    root, n = np.sqrt(model.inverter.penalty / PULL), len(spectrum)

    def residuals(unit: Array) -> Array:
        return np.r_[model.predict(unit[None])[0] - spectrum, root @ (unit - model.inverter.centre)]

    def jacobian(unit: Array) -> Array:
        return np.r_[model.linearise(unit[None])[1][0].T, root]

    def loss(squares: Array) -> Array:
        """The fit's objective: the bands' squares count through the logarithm of their sum."""
        total, least = squares[:n].sum(), n * LEAST_NOISE**2
        terms = np.array([squares, np.ones_like(squares), np.zeros_like(squares)])
        terms[:2, :n] = [[np.log1p(total / least)], [n / (least + total)]]
        return terms

    start = model.starts[((model.start_spectra - spectrum) ** 2).sum(axis=1).argmin()]
    # SciPy's default tolerance would take it longer still.
    found = least_squares(residuals, start, jacobian if derivatives else "2-point", (0, 1), ftol=1e-3, loss=loss)
    return float(np.sqrt(np.mean(found.fun[:n] ** 2)))


def fit() -> Iterator[Row]:
    values = np.random.default_rng(0).permutation(as_array(skinsim.load_issa()))[:8000]
    skinsim.fit(values[:1])  # fills the cache
    with one_thread():
        start = time.process_time()
        misfits = skinsim.fit(values)["misfit"][:200]
        ours, model = (time.process_time() - start) / len(values), PigmentFit()
        for derivatives in (False, True):
            start = time.process_time()
            theirs = [_scipy_misfit(model, spectrum, derivatives) for spectrum in values[:200]]
            peer = (time.process_time() - start) / len(theirs)
            job = "`skinsim.fit`, against `least_squares`" + " given skinsim's derivatives" * derivatives
            pairs = (ours, misfits), (peer, theirs)
            figures = (f"{1000 * cost:.2f} ms each, mean misfit {np.mean(left):.4f}" for cost, left in pairs)
            met = peer >= 20 * ours and misfits.mean() <= np.mean(theirs)
            yield Row(job, "ISSA's records", next(figures), next(figures), f"{peer / ours:.0f}× as fast", "20×", met)
    for count in (1, 100_000):
        np.save("spectra.npy", candidates(count))
        run = watched([*SKINSIM, "fit", "spectra.npy", "-o", "fit.parquet"])
        cost = f"{run.seconds:.1f} s, {run.megabytes:.0f} MB"
        yield Row(
            "The command `fit`",
            "one row" if count == 1 else f"{count:,} rows",
            cost,
            "",
            "",
            "under 1 GiB",
            run.megabytes < 1024,
        )
