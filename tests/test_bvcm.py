import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats import loo
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.gaussian_process.kernels import Matern

from skinsim import BVCM, PublishedGenerator, TwoStageFilter
from skinsim.checkpoints import Checkpoints
from skinsim.core.errors import InputError
from skinsim.core.indices import melanin_index
from skinsim.core.people import assign_folds, people
from skinsim.core.shape import inverse_logit, logit
from skinsim.core.spectra import BANDS, WAVELENGTHS, as_array, as_table
from skinsim.data.reference import load_nist
from skinsim.evaluation.metrics import fit_errors
from skinsim.models.bvcm import bases, jackknife
from skinsim.models.bvcm.collapsed import Marginal, sample_collapsed
from skinsim.models.bvcm.model import CENTRED, HYPERPARAMETERS
from skinsim.models.bvcm.problem import Schedule, Statistics
from skinsim.models.bvcm.textbook import sample_textbook

QUICK = {"chains": 1, "tune": 0, "draws": 200}


def proper_problem(**settings):
    problem = BVCM(**{"n_splines": 6, "n_basis": 5, "noise_prior": (3, 0.1)} | settings).problem()
    return replace(problem, penalty=problem.penalty + np.eye(len(problem.penalty)))


def simulate(problem, x, rng):
    """Parameters from the prior, by SciPy's distributions, and data from those."""
    (shape, rate), noise = problem.length_scale_prior, problem.noise_prior
    theta = np.log(
        [
            stats.gamma.rvs(shape, scale=1 / rate, random_state=rng),
            stats.halfnorm.rvs(scale=problem.amplitude_prior, random_state=rng),
            stats.invgamma.rvs(noise[0], scale=noise[1], random_state=rng),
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
    folds, predicted = assign_folds(people(faces), 5, 11), np.empty_like(values)
    for fold in range(5):
        model = BVCM("quadratic", draws=100).fit(values[folds != fold])
        predicted[folds == fold] = model.population(values[folds == fold])
    in_dark = fit_errors(values[dark], predicted[dark])
    assert fit_errors(values, predicted)["RMSE"] <= 1.16
    assert in_dark["RMSE"] <= 0.7
    assert abs(in_dark["Bias"]) < 0.2


def test_references_that_cannot_be_fitted_are_refused(faces):
    with pytest.raises(InputError, match="at least 10"):
        BVCM().fit(faces[:5])
    with pytest.raises(InputError, match="vary too little"):
        BVCM().fit(np.full((50, 31), 30.0))


@pytest.mark.parametrize("step", [1, 2, 3, 4, 80, 800])
def test_the_default_noise_prior_does_not_decide_the_noise(faces, step):
    default, vague = (BVCM(**QUICK, noise_prior=prior).fit(faces[::step]) for prior in (None, (1e-3, 1e-9)))
    assert default.hyperparameters_[2] == pytest.approx(vague.hyperparameters_[2], rel=0.15 if step < 3 else 0.05)
    assert (default.noise_prior_ == (1, 1)) == (step < 3)


def test_a_given_noise_prior_is_used_as_given():
    default, published = (BVCM(**QUICK, noise_prior=prior).fit(load_nist()) for prior in (None, (1, 1)))
    assert published.hyperparameters_[2] / default.hyperparameters_[2] == pytest.approx(12.5, abs=0.5)
    assert (default.hyperparameters_[0], published.hyperparameters_[0]) == pytest.approx((42.5, 60), abs=1)


def test_the_default_prior_holds_when_the_sines_leave_no_noise(faces):
    assert BVCM(**QUICK, n_basis=40).fit(faces[::80]).acceptance_ > 0.6


def test_a_generator_serves_as_the_seed(faces):
    def spectra(seed):
        rng = np.random.default_rng(seed)
        two_stage = TwoStageFilter(2, model=BVCM(**QUICK, random_state=rng), random_state=rng).fit(faces[::80])
        return PublishedGenerator(two_stage).sample(3, random_state=rng)

    assert np.array_equal(spectra(1), spectra(1))
    assert not np.allclose(spectra(1), spectra(2))


@pytest.fixture(scope="module")
def study(faces):
    records = faces[faces["site"].isin(["Cheek", "Chin", "Forehead"]) & faces["gender"].notna()][::50]
    return records.assign(age=np.random.default_rng(0).uniform(20, 70, len(records)))


@pytest.fixture(scope="module")
def effects(study):
    return BVCM("constant", covariates=["age", "site"], chains=2, draws=200).fit(study)


def dense_design(study):
    return np.column_stack([np.ones(len(study)), study["age"], study["site"] == "Chin", study["site"] == "Forehead"])


def test_the_covariates_curves_are_generalised_least_squares(study, effects):
    splines, x = effects.problem().splines, dense_design(study)
    design, weights = np.kron(x, splines), np.kron(np.eye(len(x)), np.linalg.cholesky(effects.precision_).T)
    b = np.linalg.lstsq(weights @ design, weights @ logit(as_array(study)).ravel())[0]
    gaps = (effects.coefficients_ - b.reshape(4, -1) @ splines.T) / effects.posterior_["coefficients"].std(axis=(0, 1))
    assert effects.terms_ == ("intercept", "age", "site[Chin]", "site[Forehead]")
    assert np.abs(gaps).max() < 0.2


def test_predictions_and_samples_follow_the_covariates(study, effects):
    expected = inverse_logit(dense_design(study) @ effects.coefficients_)
    assert effects.predict(covariates=study) == pytest.approx(expected)
    assert effects.population(study) == pytest.approx(expected)
    chin = {"age": np.full(5000, 40), "site": "Chin"}
    drawn = logit(effects.sample(covariates=chin, random_state=0))
    assert drawn.mean(axis=0) == pytest.approx([1, 40, 1, 0] @ effects.coefficients_, abs=0.02)
    assert np.abs(effects.fitted(study) - as_array(study)).mean() < 0.2


@pytest.mark.parametrize("sampler", ["collapsed", "textbook"])
def test_both_samplers_find_a_planted_effect(study, sampler):
    dose, effect = np.arange(len(study)) % 5 * 100.0, 0.004 * np.exp(-(((WAVELENGTHS - 460) / 40) ** 2))
    table = as_table(inverse_logit(logit(as_array(study)) + np.outer(dose, effect))).assign(dose=dose)
    model = BVCM(**QUICK, sampler=sampler, covariates=["dose"]).fit(table)
    assert model.coefficients_[3] == pytest.approx(effect, abs=4e-4)
    assert model.predict([30, 50], 28, {"dose": 200}) == pytest.approx(
        inverse_logit(np.array([[1, 30, 28, 200], [1, 50, 28, 200]]) @ model.coefficients_)
    )


def test_simulation_based_calibration_of_covariates():
    rng, ranks = np.random.default_rng(0), []
    table = pd.DataFrame({"age": rng.uniform(20, 70, 12), "arm": list("aaaaaabbbbcc")})
    x = np.column_stack([table["age"], table["arm"] == "b", table["arm"] == "c"])
    priors = {"n_splines": 6, "n_basis": 5, "smoothness": 0.05, "noise_prior": (3, 0.1)}
    model = BVCM("constant", **priors, covariates=list(table), chains=1, tune=0, draws=195, thin=5, random_state=rng)
    problem = model.problem()
    for _ in range(100):
        # The prior is flat on straight lines, so any will do. It holds for covariates with mean 0 and SD 1.
        curves = np.pad(rng.normal(0, 0.05, (4, 4)), ((0, 0), (2, 0))).cumsum(axis=1).cumsum(axis=1) @ problem.splines.T
        _, _, noise = simulate(proper_problem(), np.zeros((12, 1)), rng)
        y = curves[0] + stats.zscore(x) @ curves[1:] + noise
        draws = model.fit(table.join(as_table(inverse_logit(y)))).posterior_["coefficients"][0, :, 1:]
        ranks.append((draws < curves[1:] / x.std(axis=0)[:, None]).sum(axis=0)[:, ::10].ravel())
    p_values = [stats.chisquare(np.bincount(column // 10, minlength=4)).pvalue for column in np.transpose(ranks)]
    assert min(p_values) > 0.01 / len(p_values)
    assert np.std(ranks) == pytest.approx(np.arange(40).std(), rel=0.06)


def test_names_and_labels_are_never_run_and_units_do_not_matter(study, effects, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    table = study[BANDS].assign(**{code: 1.7e9 + 1e-2 * study["age"], "body site`) + {": study["site"] + f" {code}"})
    model = BVCM("constant", covariates=list(table)[31:], chains=2, draws=200).fit(table)
    assert model.terms_[1] == code
    assert model.coefficients_[1:] * [[1e-2], [1], [1]] == pytest.approx(effects.coefficients_[1:], abs=1e-4)
    assert not list(tmp_path.iterdir())


def test_a_files_text_gives_the_same_fit_and_survives_the_store(study, effects, tmp_path):
    typed = study.assign(age=study["age"].astype(str), site=study["site"] + np.resize(["", " "], len(study)))
    for _ in range(2):
        model = (store := Checkpoints(tmp_path)).fit("bvcm", BVCM(**effects.get_params()), typed)
    assert store.reused == {"bvcm"}
    pd.testing.assert_frame_equal(model.curves(), effects.curves())
    assert model.predict(covariates=study) == pytest.approx(effects.predict(covariates=study))


def test_a_categorical_sets_the_baseline_and_makes_labels_of_numbers(study):
    arm = pd.Categorical(np.arange(len(study)) % 3, [7, 2, 0, 1])
    model = BVCM("constant", **QUICK, covariates=["arm", "old"]).fit(study.assign(arm=arm, old=study["age"] > 50))
    assert model.terms_ == ("intercept", "arm[0]", "arm[1]", "old[True]")
    assert logit(model.predict(covariates={"arm": 1, "old": False}))[0] == pytest.approx(
        model.coefficients_[[0, 2]].sum(axis=0)
    )


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (lambda t: t["age"].mask(t["age"] > 60), r"'x' is missing in \d+ rows"),
        (lambda t: t["gender"].mask(t["age"] > 60, " "), r"'x' is missing in \d+ rows"),
        (lambda t: t["age"].astype(str).mask(t["age"] > 60, "n/a"), "'n/a', which is not a finite number"),
        (lambda t: t["age"].astype(str).str.replace(".", ","), "not a finite number"),
        (lambda t: t["age"].mask(t["age"] > 60, np.inf), "not a finite number"),
        (lambda t: 12 * t["age"] + 3, "collinear.*: age, x\\."),
        (melanin_index, "collinear.*melanin_index, x\\."),
        (lambda t: "same", "does not vary"),
        (lambda t: "no. " + t["id"], "at most 100"),
    ],
)
def test_a_covariate_that_cannot_be_fitted_is_refused(study, column, message):
    with pytest.raises(InputError, match=message):
        BVCM(covariates=["age", "x"]).fit(study.assign(x=column))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, t: BVCM().fit(t, t["gender"]), "covariates="),
        (lambda m, t: BVCM().fit(t, groups=[1, 2]), "one person for each"),
        (lambda m, t: BVCM(covariates=["sex"]).fit(t), "'sex' must name.*gender"),
        (lambda m, t: BVCM(covariates=["intercept"]).fit(t.assign(intercept=t["age"])), "share a name"),
        (lambda m, t: m.predict(covariates={"age": [30, 40], "site": ["Chin"] * 3}), "same number"),
        (lambda m, t: m.residuals(as_array(t)), "'age' must name"),
        (lambda m, t: m.predict(covariates={"age": 30, "site": "Palm"}), "'Palm'.*Cheek, Chin, Forehead"),
        (lambda m, t: m.predict(), "needs covariates"),
        (lambda m, t: m.sample(30, 20, covariates=t), "fitted without melanin"),
        (lambda m, t: m.curves(95), "between 0 and 1"),
        (lambda m, t: TwoStageFilter(model=BVCM(covariates=["age"])).fit(t), "no covariates"),
        (lambda m, t: TwoStageFilter(model=BVCM("constant")).fit(t), "two indices"),
    ],
)
def test_nothing_given_is_ignored_and_nothing_missing_is_guessed(study, effects, call, message):
    with pytest.raises(InputError, match=message):
        call(effects, study)


@given(st.integers(0, 10_000))
def test_the_jackknife_matches_refits_without_each_person(seed):
    rng, person = np.random.default_rng(seed), np.arange(60) // 4
    x, y = np.column_stack([np.ones(60), rng.normal(size=60), person < 5]), rng.normal(size=(60, 2))
    b = np.linalg.lstsq(x, y)[0]
    squares = np.array([np.linalg.lstsq(x[person != k], y[person != k])[0] - b for k in range(15)]) ** 2
    shares = np.array([(np.linalg.pinv(x)[:, person == k] ** 2).sum(axis=1) for k in range(15)])[..., None]
    by_design, by_changes = (part.sum(axis=0) ** 2 / (part**2).sum(axis=0) for part in (shares, squares))
    expected = stats.t.ppf(0.95, np.minimum(by_design - 1, 2 * by_changes).clip(1)) * np.sqrt(squares.sum(axis=0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jackknife, "MOST_VALUES", 50)  # several blocks
        assert jackknife.margins(*np.linalg.qr(x), y - x @ b, person, 0.9) == pytest.approx(expected)


def test_bands_cover_the_archives_curves_and_planted_effects(faces):
    rng, person, values = np.random.default_rng(0), people(faces), as_array(faces)
    planted = 0.1 * np.exp(-(((WAVELENGTHS - np.array([[450], [500]])) / [[30], [8]]) ** 2))  # too sharp for splines
    truth, covered = np.vstack([BVCM().fit(faces).coefficients_, planted]).ravel(), []
    for _ in range(40):
        rows = np.isin(person, rng.choice(person.max() + 1, 300, replace=False))
        x = pd.DataFrame({"arm": rng.normal(size=len(faces))[person[rows]], "dose": rng.normal(size=rows.sum())})
        table = x.join(as_table(inverse_logit(logit(values[rows]) + x.to_numpy() @ planted)))
        curves = BVCM(**QUICK, covariates=list(x), random_state=rng).fit(table, groups=person[rows]).curves()
        covered.append((curves["low"] <= truth) & (truth <= curves["high"]))
    assert list(curves) == ["term", "wavelength", "mean", "low", "high"]
    assert 0.93 < np.mean(covered) < 0.99
    assert np.mean(covered, axis=0).min() >= 0.85


def test_repeated_records_do_not_narrow_the_bands(study):
    once = study.drop_duplicates("subject")
    repeated = pd.concat([once] * 6)
    repeated[BANDS] += np.random.default_rng(0).normal(0, 0.01, (len(repeated), 31))
    widths = [BVCM(**QUICK).fit(table).curves().eval("high - low") for table in (once, repeated)]
    assert np.median(widths[1] / widths[0]) == pytest.approx(1, abs=0.1)


def test_a_level_that_rests_on_one_person_has_no_finite_band(study):
    table = study.assign(rare=study["subject"] == study["subject"].iloc[0])
    curves = BVCM(**QUICK, covariates=["rare"]).fit(table).curves()
    assert np.isinf(curves["high"]).equals(curves["term"] == "rare[True]")


def test_bands_are_refused_for_spectra_changed_since_the_fit(study):
    model = BVCM(**QUICK).fit(values := as_array(study).copy())
    values[0] *= 0.9
    with pytest.raises(InputError, match="changed in place"):
        model.curves()


def dense_draw(model, chain, draw):
    theta = np.log([model.posterior_[name][chain, draw] for name in HYPERPARAMETERS])
    return model.posterior_["coefficients"][chain, draw], sigma(model.problem(), theta)


def test_replicates_have_the_posterior_predictive_moments(study, effects):
    far = study[:1].assign(age=300)  # where the curves' uncertainty is as large as Σ
    curves, covariances = zip(*(dense_draw(effects, *draw) for draw in np.ndindex(2, 200)), strict=True)
    means = dense_design(far)[0] @ np.array(curves)
    lower = np.linalg.cholesky(np.mean(covariances, axis=0) + np.cov(means.T))
    white = np.linalg.solve(lower, (logit(effects.replicate(far, 3000, random_state=0))[:, 0] - means.mean(axis=0)).T)
    assert white.mean(axis=1) == pytest.approx(np.zeros(31), abs=0.07)
    assert np.cov(white) == pytest.approx(np.eye(31), abs=0.1)
    assert effects.replicate(study).shape == (len(study), 31)


def test_arviz_gets_the_dense_likelihood_within_bounded_memory(study, effects, monkeypatch):
    monkeypatch.setattr("skinsim.models.bvcm.model.MOST_LIKELIHOODS", 250 * len(study))
    tree = effects.to_arviz(study)
    pointwise = tree.log_likelihood["logit"]
    assert dict(pointwise.sizes) == {"chain": 2, "draw": 100, "record": len(study)}
    curves, covariance = dense_draw(effects, 1, 14)
    residuals = logit(as_array(study)) - dense_design(study) @ curves
    assert pointwise.to_numpy()[1, 7] == pytest.approx(stats.multivariate_normal(cov=covariance).logpdf(residuals))
    assert tree.posterior["coefficients"].sel(chain=1, draw=7, term="age", wavelength=410) == curves[1, 1]
    with warnings.catch_warnings(action="ignore"):  # of Pareto k, with so few draws
        assert loo(tree).elpd == pytest.approx(float(pointwise.sum("record").mean()), rel=0.02)
