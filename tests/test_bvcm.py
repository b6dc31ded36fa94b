from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.gaussian_process.kernels import Matern

from skinsim import BVCM
from skinsim.core.errors import InputError
from skinsim.core.indices import melanin_index
from skinsim.core.people import assign_folds, people
from skinsim.core.shape import logit
from skinsim.core.spectra import as_array
from skinsim.evaluation.metrics import fit_errors
from skinsim.evaluation.models import held_out_predictions
from skinsim.models.bvcm import bases
from skinsim.models.bvcm.collapsed import Marginal, sample_collapsed
from skinsim.models.bvcm.model import CENTRED
from skinsim.models.bvcm.problem import Schedule, Statistics
from skinsim.models.bvcm.textbook import sample_textbook


def proper_problem(**settings):
    problem = BVCM(**{"n_splines": 6, "n_basis": 5, "noise_prior": (3, 0.1)} | settings).problem()
    return replace(problem, penalty=problem.penalty + np.eye(len(problem.penalty)))


def simulate(problem, x, rng):
    """Parameters from the prior, by SciPy's distributions, and data from those."""
    theta = np.log(
        [
            stats.gamma(problem.length_scale_prior[0], scale=1 / problem.length_scale_prior[1]).rvs(random_state=rng),
            stats.halfnorm(scale=problem.amplitude_prior).rvs(random_state=rng),
            stats.invgamma(problem.noise_prior[0], scale=problem.noise_prior[1]).rvs(random_state=rng),
        ]
    )
    b = rng.multivariate_normal(np.zeros(len(problem.penalty)), np.linalg.inv(problem.penalty), x.shape[1])
    return theta, b, x @ b @ problem.splines.T + rng.multivariate_normal(np.zeros(31), sigma(problem, theta), len(x))


def sigma(problem, theta):
    return problem.sines * problem.weight_variances(theta) @ problem.sines.T + np.exp(theta[2]) * np.eye(31)


def covariates(n):
    return np.column_stack([np.ones(n), np.linspace(-1, 2, n) ** 2])


def statistics(x, y):
    return Statistics(len(x), x.T @ x, x.T @ y, y.T @ y)


@given(st.integers(0, 10_000), st.integers(4, 31), st.integers(1, 40))
def test_collapsed_density_matches_the_dense_gaussian(seed, n_splines, n_basis):
    rng, x, problem = np.random.default_rng(seed), covariates(4), proper_problem(n_splines=n_splines, n_basis=n_basis)
    theta, _, y = simulate(problem, x, rng)
    thetas = theta + 0.3 * rng.standard_normal((3, 3))
    design = np.kron(x, problem.splines)
    between = design @ np.kron(np.eye(2), np.linalg.inv(problem.penalty)) @ design.T

    def dense(theta):
        length, amplitude, noise = np.exp(theta)
        prior = stats.gamma(50).logpdf(length) + stats.halfnorm(scale=0.5).logpdf(amplitude)
        prior += stats.invgamma(3, scale=0.1).logpdf(noise) + theta.sum()
        return prior + stats.multivariate_normal(cov=between + np.kron(np.eye(4), sigma(problem, theta))).logpdf(
            y.ravel()
        )

    ours = Marginal(problem, statistics(x, y)).log_density(thetas)
    assert np.diff(ours) == pytest.approx(np.diff([dense(theta) for theta in thetas]), abs=1e-6)


def test_coefficients_follow_their_dense_conditional_under_the_improper_prior(faces):
    model, values = BVCM(), as_array(faces)[::100]
    problem, data, theta = model.problem(), model.statistics(values), np.log([45, 0.1, 2e-4])
    weighted = problem.splines.T @ np.linalg.inv(sigma(problem, theta))
    precision = np.kron(data.xx, weighted @ problem.splines) + np.kron(np.eye(3), problem.penalty)
    mean = np.linalg.solve(precision, (data.xy @ weighted.T).ravel())
    draws = Marginal(problem, data).draw_coefficients(np.tile(theta, (20_000, 1)), np.random.default_rng(0))
    white = (draws.reshape(20_000, -1) - mean) @ np.linalg.cholesky(precision)
    assert white.mean(axis=0) == pytest.approx(np.zeros(60), abs=0.03)
    assert np.cov(white.T) == pytest.approx(np.eye(60), abs=0.04)


def test_the_two_samplers_agree():
    rng, x, problem = np.random.default_rng(1), covariates(12), proper_problem()
    # Deviations about as large as the noise: much smaller or larger, and the textbook sampler sticks.
    y = 0.3 * x[:, 1:] + rng.multivariate_normal(np.zeros(31), sigma(problem, np.log([50, 0.3, 0.1])), len(x))
    fast, slow = (
        np.column_stack([draws.theta.reshape(-1, 3), draws.coefficients.reshape(-1, 12)])
        for draws in (
            sample_collapsed(problem, statistics(x, y), Schedule(2, 500, 10_000, 1), rng),
            sample_textbook(problem, x, y, Schedule(2, 1000, 15_000, 5), rng),
        )
    )
    quantiles = [0.1, 0.5, 0.9]
    gaps = (np.quantile(fast, quantiles, axis=0) - np.quantile(slow, quantiles, axis=0)) / fast.std(axis=0)
    assert np.abs(gaps).max() < 0.2


@pytest.mark.parametrize("n", [3, 10, 200])
def test_simulation_based_calibration(n):
    rng, x, problem = np.random.default_rng(n), covariates(n), proper_problem()
    ranks = []
    for _ in range(300):
        theta, b, y = simulate(problem, x, rng)
        draws = sample_collapsed(problem, statistics(x, y), Schedule(1, 200, 390, 10), rng)
        ranks.append([*(draws.theta[0] < theta).sum(axis=0), *(draws.coefficients[0] < b).sum(axis=0).ravel()])
    p_values = [stats.chisquare(np.bincount(column // 5, minlength=8)).pvalue for column in np.transpose(ranks)]
    assert min(p_values) > 0.01 / len(p_values)


def test_the_sine_basis_converges_to_the_exact_matern():
    exact = 0.3**2 * Matern(45, nu=2.5)(CENTRED[:, None])

    def approximation(boundary, size):
        sines = bases.sine_basis(CENTRED, size, boundary)
        return sines * bases.matern52_density(bases.sine_frequencies(size, boundary), 45, 0.3) @ sines.T

    errors = [np.abs(approximation(*case) - exact).max() for case in ((180, 10), (250, 40), (350, 120), (500, 600))]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-7
    assert approximation(180, 10)[0, 0] / exact[0, 0] == pytest.approx(0.64, abs=0.01)


@pytest.mark.parametrize("mean", ["linear", "quadratic"])
@pytest.mark.parametrize("step", [1, 200, 700])
def test_default_fits_converge_on_large_and_tiny_references(faces, mean, step):
    model = BVCM(mean).fit(faces[::step])
    diagnostics = model.diagnostics()
    assert diagnostics["r_hat"].max() < 1.01
    assert diagnostics["ess_bulk"].min() > 1000


def test_the_published_schedule_and_the_shapes_that_arviz_expects(faces):
    model = BVCM(chains=2, tune=10_000, draws=10_000, thin=10).fit(faces)
    assert model.posterior_["length_scale"].shape == (2, 1000)
    assert model.posterior_["coefficients"].shape == (2, 1000, 3, 31)
    assert model.posterior_["length_scale"].mean() == pytest.approx(45.383482, abs=0.06)
    low, high = model.credible_band()
    assert ((low < model.coefficients_) & (model.coefficients_ < high)).all()


def test_a_seed_fixes_the_draws(faces):
    first, again, other = (BVCM(draws=50, random_state=seed).fit(faces[::20]).posterior_ for seed in (1, 1, 2))
    assert np.array_equal(first["coefficients"], again["coefficients"])
    assert not np.array_equal(first["coefficients"], other["coefficients"])


def test_deviations_are_the_mean_of_their_exact_draws(faces):
    model, record = BVCM().fit(faces), as_array(faces)[:1]
    draws = np.vstack([model.sample_deviations(record, seed) for seed in range(300)])
    assert draws.mean(axis=0) == pytest.approx(model.deviations(record)[0], abs=0.003)


def test_synthetic_deviations_have_the_prior_covariance(faces):
    model = BVCM().fit(faces)
    deviations = logit(model.sample(np.full(50_000, 40), 30, random_state=0)) - logit(model.predict(40, 30))
    expected = sigma(model.problem(), np.log(model.hyperparameters_)) - model.hyperparameters_[2] * np.eye(31)
    assert np.cov(deviations.T) == pytest.approx(expected, abs=4e-4)


def test_the_quadratic_mean_removes_the_bias_in_dark_skin(faces):
    values, dark = as_array(faces), melanin_index(faces) >= 75
    predicted = held_out_predictions(BVCM("quadratic", draws=100), values, assign_folds(people(faces), 5, 11))
    in_dark = fit_errors(values[dark], predicted[dark])
    assert fit_errors(values, predicted)["RMSE"] <= 1.16
    assert in_dark["RMSE"] <= 0.7
    assert abs(in_dark["Bias"]) < 0.2


def test_references_that_cannot_be_fitted_are_refused(faces):
    with pytest.raises(InputError, match="at least 10"):
        BVCM().fit(faces[:5])
    with pytest.raises(InputError, match="vary too little"):
        BVCM().fit(np.full((50, 31), 30.0))
