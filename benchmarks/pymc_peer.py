"""The BVCM in PyMC with nutpie, from the same sufficient statistics. Runs in the benchmark environment."""

import sys
import time

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt


def main(source: str, target: str) -> None:
    given = dict(np.load(source))
    splines, sines, xx, xy, yy = (given[name] for name in ("splines", "sines", "xx", "xy", "yy"))
    least_squares = np.linalg.solve(xx, xy) @ np.linalg.pinv(splines).T
    with pm.Model() as model:
        length = pm.Gamma("length_scale", *given["length_scale_prior"])
        amplitude = pm.HalfNormal("amplitude", given["amplitude_prior"], initval=0.1)
        noise = pm.InverseGamma("noise_variance", *given["noise_prior"], initval=1e-3)
        b = pm.Flat("b", shape=least_squares.shape, initval=least_squares)
        curves = pm.Deterministic("coefficients", b @ splines.T)
        density = amplitude**2 * 16 / 3 * 5**2.5 * length / (5 + (length * given["frequencies"]) ** 2) ** 3
        lower = pt.linalg.cholesky((sines * density) @ sines.T + noise * np.eye(len(sines)))
        scatter = yy - curves.T @ xy - xy.T @ curves + curves.T @ xx @ curves
        square = pt.trace(pt.linalg.cho_solve((lower, True), scatter)) + ((b @ given["penalty"]) * b).sum()
        pm.Potential("likelihood", -given["n"] * pt.log(pt.diag(lower)).sum() - square / 2)
    compiled = nutpie.compile_pymc_model(model, jitter_rvs=set())

    options = {"chains": 2, "cores": 2, "adaptation": "low_rank", "progress_bar": False, "seed": 1}
    nutpie.sample(compiled, draws=10, tune=100, **options)  # anything left to compile or import
    start = time.perf_counter()
    posterior = nutpie.sample(compiled, draws=4000, **options).posterior
    names = ("length_scale", "amplitude", "noise_variance", "coefficients")
    np.savez(target, seconds=time.perf_counter() - start, **{name: posterior[name].values for name in names})


if __name__ == "__main__":
    main(*sys.argv[1:])
