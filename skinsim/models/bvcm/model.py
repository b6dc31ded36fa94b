"""The BVCM as an estimator: fit, curves, predictions, deviations and checks."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.base import BaseEstimator

from skinsim.core.constraints import Count, Positive, RandomState, check_parameters
from skinsim.core.errors import InputError
from skinsim.core.indices import erythema_index, index_bands, melanin_index
from skinsim.core.people import people, subjects_of
from skinsim.core.shape import inverse_logit, logit
from skinsim.core.spectra import BLOCK, WAVELENGTHS, Array, Seed, Spectra, as_array, as_percent, as_reference
from skinsim.core.threads import one_thread
from skinsim.models.bvcm import bases, jackknife
from skinsim.models.bvcm.collapsed import sample_collapsed
from skinsim.models.bvcm.covariates import as_frame, encode, find_levels, require_full_rank, standardised, term_names
from skinsim.models.bvcm.problem import PUBLISHED_NOISE_PRIOR, Problem, Schedule, Statistics
from skinsim.models.bvcm.textbook import draw_weights, sample_textbook

HYPERPARAMETERS = ("length_scale", "amplitude", "noise_variance")
CENTRED = WAVELENGTHS - 550.0
MEANS = {
    "linear": ("intercept", "melanin_index", "erythema_index"),
    "quadratic": ("intercept", "red", "green", "red^2", "red:green", "green^2"),
    "constant": ("intercept",),
}
MOST_LIKELIHOODS = 2**24  # 128 MB


@dataclass(repr=False, eq=False)
class BVCM(BaseEstimator):
    """logit Rᵢ(λ) = Σₖ xᵢₖ βₖ(λ) + Zᵢ(λ) + εᵢ(λ), for spectra in percent.

    With `mean="linear"` the terms x are 1, MI and EI, as published. With `"quadratic"` they are all terms up to
    degree two in logit R680 and logit R560, which are functions of the same two indices, and with `"constant"`
    only 1. `covariates` names columns of the table that add terms of their own.
    Each β is a sum of `n_splines` (J) B-splines whose second differences have SD `smoothness` (τ). Z is a
    Matérn-5/2 process on `n_basis` (M) sines that vanish `boundary` (L) nm either side of 550 nm.

    `posterior_` maps length_scale (nm), amplitude, noise_variance and coefficients (the curves β) to
    arrays shaped (chain, draw, ...).
    """

    mean: Literal["linear", "quadratic", "constant"] = "linear"
    n_splines: Annotated[int, Field(ge=4)] = 20
    n_basis: Count = 10
    boundary: Annotated[float, Field(ge=150)] = 180.0
    smoothness: Positive = 1.0
    length_scale_prior: tuple[Positive, Positive] = (50.0, 1.0)
    amplitude_prior: Positive = 0.5
    noise_prior: tuple[Positive, Positive] | None = None  # see `Problem.harmless_noise_prior`
    sampler: Literal["collapsed", "textbook"] = "collapsed"
    chains: Count = 4
    tune: Annotated[int, Field(ge=0)] = 200
    draws: Count = 2000
    thin: Count = 1
    random_state: RandomState = 0
    covariates: tuple[str | int, ...] | None = None

    def problem(self) -> Problem:
        """The bases and priors that these settings describe."""
        return Problem(
            bases.spline_basis(CENTRED, self.n_splines),
            bases.second_difference_penalty(self.n_splines) / self.smoothness**2,
            bases.sine_basis(CENTRED, self.n_basis, self.boundary),
            bases.sine_frequencies(self.n_basis, self.boundary),
            self.length_scale_prior,
            self.amplitude_prior,
            PUBLISHED_NOISE_PRIOR if self.noise_prior is None else self.noise_prior,
        )

    def statistics(self, values: Array, extra: Array | None = None) -> Statistics:
        """XᵀX, XᵀY and YᵀY, in one pass whose memory does not grow with the number of records."""
        parts = (slice(start, start + BLOCK) for start in range(0, len(values), BLOCK))
        blocks = (self._design(values[rows], None if extra is None else extra[rows]) for rows in parts)
        products = zip(*((x.T @ x, x.T @ y, y.T @ y) for x, y in blocks), strict=True)
        return Statistics(len(values), *(np.sum(each, axis=0) for each in products))

    @one_thread()
    def fit(self, X: Spectra, y: None = None, groups: Array | None = None) -> Self:
        """Sample the posterior given measured spectra. `groups`, or else a `subject` column, says whose each is."""
        check_parameters(self)
        if y is not None:
            raise InputError("The BVCM takes no y. Make it a column of X, and name it in BVCM(covariates=[...]).")
        if self.thin > self.draws:
            raise InputError(f"thin ({self.thin}) must not exceed draws ({self.draws}).")
        table = as_frame(X)
        self.levels_ = find_levels(table, map(str, () if self.covariates is None else self.covariates))
        self.terms_ = (*MEANS[self.mean], *term_names(self.levels_))
        if len(set(self.terms_)) < len(self.terms_):
            raise InputError(f"Two terms share a name ({', '.join(self.terms_)}). Rename the column, or leave it out.")
        values, extra = as_reference(X, minimum=max(10, len(self.terms_) + 2)), self._encoded(table)
        groups = subjects_of(X, groups)

        scaled, to_units = standardised(extra, len(self.terms_))
        problem, data = self.problem(), self.statistics(values, scaled)
        require_full_rank(data.xx, self.terms_)
        self.training_ = values, extra, None if groups is None else people(values, groups), data.yy  # for `curves`
        if self.noise_prior is None:
            problem = replace(problem, noise_prior=problem.harmless_noise_prior(data))
        schedule = Schedule(self.chains, self.tune, self.draws, self.thin)
        rng = np.random.default_rng(self.random_state)
        if self.sampler == "collapsed":
            draws = sample_collapsed(problem, data, schedule, rng)
        else:
            draws = sample_textbook(problem, *self._design(values, scaled), schedule, rng)

        self.posterior_ = {name: np.exp(draws.theta[..., i]) for i, name in enumerate(HYPERPARAMETERS)}
        self.posterior_["coefficients"] = np.tensordot(to_units @ draws.coefficients, problem.splines.T, axes=1)
        self.acceptance_, self.noise_prior_ = draws.acceptance, tuple(problem.noise_prior)
        self.coefficients_ = self.posterior_["coefficients"].mean(axis=(0, 1))
        self.hyperparameters_ = np.exp(draws.theta).mean(axis=(0, 1))
        self.deviation_factor_ = problem.sines * np.sqrt(problem.weight_variances(np.log(self.hyperparameters_)))
        self.precision_ = np.linalg.inv(problem.covariance(np.log(self.hyperparameters_)))  # Σ⁻¹
        return self

    @one_thread()
    def curves(self, level: float = 0.95) -> pd.DataFrame:
        """Each term's posterior mean curve, with a pointwise band that treats people as the independent units.

        The band joins two intervals: one about the posterior mean, and one about least squares at that
        wavelength alone. So it also covers where the splines cannot follow the true curve.
        """
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, not {level}.")
        values, extra, groups, yy = self.training_
        (x, y), splines = self._design(values, extra), self.problem().splines
        if not np.allclose(y.T @ y, yy, rtol=1e-10):  # `fit` makes no copy, which would cost more than its one pass
            raise InputError("The spectra were changed in place after the fit. Fit again.")
        q, r = np.linalg.qr(x)
        residuals, weighted = y - q @ (q.T @ y), self.precision_ @ splines
        smoothed = residuals @ (weighted @ np.linalg.pinv(splines.T @ weighted) @ splines.T)
        both = jackknife.margins(q, r, np.hstack([smoothed, residuals]), people(values, groups), level)
        centres, margins = np.array([self.coefficients_, np.linalg.solve(r, q.T @ y)]), np.hsplit(both, 2)
        draws = np.concatenate(self.posterior_["coefficients"])
        margins[0] += 2 * draws.std(axis=0) / np.sqrt(len(draws))  # the mean's own Monte Carlo error
        columns = {"mean": centres[0], "low": (centres - margins).min(axis=0), "high": (centres + margins).max(axis=0)}
        rows = pd.MultiIndex.from_product([self.terms_, WAVELENGTHS], names=["term", "wavelength"])
        return pd.DataFrame({name: column.ravel() for name, column in columns.items()}, rows).reset_index()

    def predict(self, melanin: Any = None, erythema: Any = None, covariates: Any = None) -> Array:
        """The population's spectra, without Z, in percent. `covariates` is a table, or a dict of columns or values."""
        return inverse_logit(self._mean_logits(melanin, erythema, covariates))

    def sample(
        self, melanin: Any = None, erythema: Any = None, random_state: Seed = None, covariates: Any = None
    ) -> Array:
        """Synthetic spectra: those of `predict`, each with a fresh Z from its prior."""
        logits = self._mean_logits(melanin, erythema, covariates)
        weights = np.random.default_rng(random_state).standard_normal((len(logits), self.n_basis))
        return inverse_logit(logits + weights @ self.deviation_factor_.T)

    def replicate(self, X: Spectra, draws: int | None = None, random_state: Seed = None) -> Array:
        """Posterior predictive spectra in percent, with new Z and ε: (record, band), or `draws` such sets."""
        rng, problem, (x, y) = np.random.default_rng(random_state), self.problem(), self._records(X)
        sets = np.empty((1 if draws is None else draws, *y.shape))
        for spectra in sets:
            theta, curves = self._draw(*rng.integers(self.posterior_["amplitude"].shape))
            noise = rng.standard_normal(y.shape) @ np.linalg.cholesky(problem.covariance(theta)).T
            spectra[:] = inverse_logit(x @ curves + noise)
        return sets[0] if draws is None else sets

    @one_thread()
    def to_arviz(self, X: Spectra) -> Any:
        """The posterior, and each record's log-likelihood with Z integrated out, thinned to `MOST_LIKELIHOODS`."""
        from arviz_base import from_dict  # slow to import

        as_reference(X, minimum=1)
        problem, (x, y), (chains, draws) = self.problem(), self._records(X), self.posterior_["amplitude"].shape
        step = ceil(draws / max(MOST_LIKELIHOODS // (chains * len(y)), 1))
        pointwise = np.empty((chains, ceil(draws / step), len(y)))
        for chain, draw in np.ndindex(pointwise.shape[:2]):
            theta, curves = self._draw(chain, draw * step)
            pointwise[chain, draw] = problem.log_likelihood(theta, y - x @ curves)
        posterior = {name: values[:, ::step] for name, values in self.posterior_.items()}
        return from_dict(
            {"posterior": posterior, "log_likelihood": {"logit": pointwise}, "observed_data": {"logit": y}},
            coords={"term": list(self.terms_), "wavelength": WAVELENGTHS},
            dims={"coefficients": ["term", "wavelength"], "logit": ["record", "wavelength"]},
        )

    def residuals(self, X: Spectra) -> Array:
        """e = logit R − xᵀβ, at the posterior mean."""
        x, y = self._design(as_array(X), self._encoded(X))  # Stage 2 calls this on spectra however dark
        return y - x @ self.coefficients_

    def deviations(self, X: Spectra) -> Array:
        """Each record's expected Z, on the logit scale, at the posterior means."""
        x, y = self._records(X)
        return (y - x @ self.coefficients_) @ (self.precision_ @ self.deviation_factor_ @ self.deviation_factor_.T)

    def sample_deviations(self, X: Spectra, random_state: Seed = None) -> Array:
        """One exact posterior draw of every record's Z."""
        rng, problem, (x, y) = np.random.default_rng(random_state), self.problem(), self._records(X)
        theta, curves = self._draw(*rng.integers(self.posterior_["amplitude"].shape))
        return draw_weights(problem, theta, y - x @ curves, rng) @ problem.sines.T

    def population(self, X: Spectra) -> Array:
        """The population's spectrum for each record's own indices and covariates, in percent."""
        return inverse_logit(self._records(X)[0] @ self.coefficients_)

    def fitted(self, X: Spectra) -> Array:
        """Each record's own fit, with its Z, in percent."""
        return inverse_logit(self._records(X)[0] @ self.coefficients_ + self.deviations(X))

    def credible_band(self, level: float = 0.95) -> Array:
        """The posterior's own pointwise limits, (2, term, band). They are often too narrow: see `curves`."""
        return np.quantile(self.posterior_["coefficients"], [(1 - level) / 2, (1 + level) / 2], axis=(0, 1))

    def diagnostics(self) -> pd.DataFrame:
        """ArviZ's rank R-hat and bulk ESS; for the coefficient curves, the worst over all their points."""
        from arviz_stats.base import array_stats  # slow to import

        def worst(draws: Array) -> dict[str, float]:
            r_hat = array_stats.rhat(draws, chain_axis=0, draw_axis=1) if self.chains > 1 else np.nan
            return {"r_hat": np.max(r_hat), "ess_bulk": np.min(array_stats.ess(draws, chain_axis=0, draw_axis=1))}

        return pd.DataFrame({name: worst(draws) for name, draws in self.posterior_.items()}).T

    def summary(self) -> pd.DataFrame:
        """The hyperparameters' posterior means and 95% intervals, beside the `diagnostics`."""
        draws = pd.DataFrame({name: self.posterior_[name].ravel() for name in HYPERPARAMETERS})
        moments = pd.DataFrame({"Mean": draws.mean(), "2.5%": draws.quantile(0.025), "97.5%": draws.quantile(0.975)})
        return pd.concat([moments, self.diagnostics().set_axis(["R-hat", "Bulk ESS"], axis=1)], axis=1)

    def _draw(self, chain: int, draw: int) -> tuple[Array, Array]:
        """θ and the curves β."""
        theta = np.log([self.posterior_[name][chain, draw] for name in HYPERPARAMETERS])
        return theta, self.posterior_["coefficients"][chain, draw]

    def _encoded(self, table: Any) -> Array | None:
        return encode(as_frame(table), self.levels_) if self.levels_ else None

    def _terms(self, melanin: Array, erythema: Array, extra: Array | None) -> Array:
        """The design matrix X, given the indices and the encoded covariates."""
        columns = [melanin, erythema] if self.mean == "linear" else []
        if self.mean == "quadratic":
            red, green = map(logit, index_bands(melanin, erythema))
            columns = [red, green, red**2, red * green, green**2]
        return np.column_stack(np.broadcast_arrays(np.ones(len(melanin)), *columns, *() if extra is None else extra.T))

    def _design(self, values: Array, extra: Array | None) -> tuple[Array, Array]:
        return self._terms(melanin_index(values), erythema_index(values), extra), logit(values)

    def _records(self, X: Spectra) -> tuple[Array, Array]:
        return self._design(as_percent(X), self._encoded(X))

    def _mean_logits(self, melanin: Any, erythema: Any, covariates: Any) -> Array:
        wanted = {"melanin": self.mean != "constant", "erythema": self.mean != "constant", "covariates": self.levels_}
        for name, value in zip(wanted, (melanin, erythema, covariates), strict=True):
            if bool(wanted[name]) == (value is None):
                raise InputError(f"This model {'needs' if wanted[name] else 'was fitted without'} {name}.")
        given = np.ravel(melanin), np.ravel(erythema), self._encoded(covariates)
        if len({len(part) for part in given if part is not None} - {1}) > 1:
            raise InputError("The indices and covariates must have one value each, or the same number of values.")
        return self._terms(*given) @ self.coefficients_
