"""The BVCM as an estimator: fit, predict, deviations, distances and synthetic spectra."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator

from skinsim.core.constraints import Count, Positive, RandomState, check_parameters
from skinsim.core.errors import InputError
from skinsim.core.indices import erythema_index, index_bands, index_pairs, melanin_index
from skinsim.core.shape import inverse_logit, logit
from skinsim.core.spectra import BLOCK, WAVELENGTHS, Array, Seed, Spectra, as_percent, as_reference
from skinsim.core.threads import one_thread
from skinsim.models.bvcm import bases
from skinsim.models.bvcm.collapsed import sample_collapsed
from skinsim.models.bvcm.problem import Problem, Schedule, Statistics
from skinsim.models.bvcm.textbook import draw_weights, sample_textbook

HYPERPARAMETERS = ("length_scale", "amplitude", "noise_variance")
CENTRED = WAVELENGTHS - 550.0


@dataclass(repr=False, eq=False)
class BVCM(BaseEstimator):
    """logit Rᵢ(λ) = Σₖ xᵢₖ βₖ(λ) + Zᵢ(λ) + εᵢ(λ), for spectra in percent.

    With `mean="linear"` the covariates x are 1, MI and EI, as published. With `"quadratic"` they are all
    terms up to degree two in logit R680 and logit R560, which are functions of the same two indices.
    Each β is a sum of `n_splines` (J) B-splines whose second differences have SD `smoothness` (τ). Z is a
    Matérn-5/2 process on `n_basis` (M) sines that vanish `boundary` (L) nm either side of 550 nm.

    `posterior_` maps length_scale (nm), amplitude, noise_variance and coefficients (the curves β) to
    arrays shaped (chain, draw, ...).
    """

    mean: Literal["linear", "quadratic"] = "linear"
    n_splines: Annotated[int, Field(ge=4)] = 20
    n_basis: Count = 10
    boundary: Annotated[float, Field(ge=150)] = 180.0
    smoothness: Positive = 1.0
    length_scale_prior: tuple[Positive, Positive] = (50.0, 1.0)
    amplitude_prior: Positive = 0.5
    noise_prior: tuple[Positive, Positive] = (1.0, 1.0)
    sampler: Literal["collapsed", "textbook"] = "collapsed"
    chains: Count = 4
    tune: Annotated[int, Field(ge=0)] = 200
    draws: Count = 2000
    thin: Count = 1
    random_state: RandomState = 0

    def problem(self) -> Problem:
        """The bases and priors that these settings describe."""
        return Problem(
            bases.spline_basis(CENTRED, self.n_splines),
            bases.second_difference_penalty(self.n_splines) / self.smoothness**2,
            bases.sine_basis(CENTRED, self.n_basis, self.boundary),
            bases.sine_frequencies(self.n_basis, self.boundary),
            self.length_scale_prior,
            self.amplitude_prior,
            self.noise_prior,
        )

    def covariates(self, melanin: Array, erythema: Array) -> Array:
        """The design matrix X."""
        if self.mean == "linear":
            return np.column_stack([np.ones(len(melanin)), melanin, erythema])
        red, green = map(logit, index_bands(melanin, erythema))
        return np.column_stack([np.ones(len(red)), red, green, red**2, red * green, green**2])

    def statistics(self, values: Array) -> Statistics:
        """XᵀX, XᵀY and YᵀY, in one pass whose memory does not grow with the number of records."""
        blocks = (self._design(values[start : start + BLOCK]) for start in range(0, len(values), BLOCK))
        xx, xy, yy = (
            np.sum(part, axis=0) for part in zip(*((x.T @ x, x.T @ y, y.T @ y) for x, y in blocks), strict=True)
        )
        return Statistics(len(values), xx, xy, yy)

    @one_thread()
    def fit(self, X: Spectra, y: None = None) -> Self:
        """Sample the posterior given measured spectra."""
        check_parameters(self)
        if self.thin > self.draws:
            raise InputError(f"thin ({self.thin}) must not exceed draws ({self.draws}).")
        values = as_reference(X, minimum=10)
        problem, data = self.problem(), self.statistics(values)
        if np.linalg.cond(data.xx) > 1e13:
            raise InputError("The reference's melanin and erythema indices vary too little to fit the BVCM.")
        schedule = Schedule(self.chains, self.tune, self.draws, self.thin)
        rng = np.random.default_rng(self.random_state)
        if self.sampler == "collapsed":
            draws = sample_collapsed(problem, data, schedule, rng)
        else:
            draws = sample_textbook(problem, *self._design(values), schedule, rng)

        self.posterior_ = {name: np.exp(draws.theta[..., i]) for i, name in enumerate(HYPERPARAMETERS)}
        self.posterior_["coefficients"] = np.tensordot(draws.coefficients, problem.splines.T, axes=1)
        self.acceptance_ = draws.acceptance
        self.coefficients_ = self.posterior_["coefficients"].mean(axis=(0, 1))
        self.hyperparameters_ = np.exp(draws.theta).mean(axis=(0, 1))
        self.deviation_factor_ = problem.sines * np.sqrt(problem.weight_variances(np.log(self.hyperparameters_)))
        noise = self.hyperparameters_[2] * np.eye(len(CENTRED))
        self.precision_ = np.linalg.inv(self.deviation_factor_ @ self.deviation_factor_.T + noise)  # Σ⁻¹
        return self

    def predict(self, melanin: ArrayLike, erythema: ArrayLike) -> Array:
        """The population's spectrum, without Z, in percent, for each pair of indices."""
        return inverse_logit(self._mean_logits(melanin, erythema))

    def sample(self, melanin: ArrayLike, erythema: ArrayLike, random_state: Seed = None) -> Array:
        """Synthetic spectra: the population's for each pair of indices, plus a fresh Z from its prior."""
        logits = self._mean_logits(melanin, erythema)
        weights = np.random.default_rng(random_state).standard_normal((len(logits), self.n_basis))
        return inverse_logit(logits + weights @ self.deviation_factor_.T)

    def residuals(self, values: Array) -> Array:
        """e = logit R − xᵀβ, at the posterior mean, for an (n, 31) array in percent."""
        x, y = self._design(values)
        return y - x @ self.coefficients_

    def deviations(self, X: Spectra) -> Array:
        """Each record's expected Z, on the logit scale, at the posterior means."""
        smoother = self.precision_ @ self.deviation_factor_ @ self.deviation_factor_.T
        return self.residuals(as_percent(X)) @ smoother

    def sample_deviations(self, X: Spectra, random_state: Seed = None) -> Array:
        """One exact posterior draw of every record's Z."""
        rng, problem = np.random.default_rng(random_state), self.problem()
        draw = tuple(rng.integers(self.posterior_["amplitude"].shape))
        theta = np.log([self.posterior_[name][draw] for name in HYPERPARAMETERS])
        x, y = self._design(as_percent(X))
        return draw_weights(problem, theta, y - x @ self.posterior_["coefficients"][draw], rng) @ problem.sines.T

    def population(self, X: Spectra) -> Array:
        """The population's spectrum for each record's own indices, in percent."""
        return self.predict(*index_pairs(X).T)

    def fitted(self, X: Spectra) -> Array:
        """Each record's own fit, with its Z, in percent."""
        return inverse_logit(self._mean_logits(*index_pairs(X).T) + self.deviations(X))

    def credible_band(self, level: float = 0.95) -> Array:
        """Pointwise lower and upper limits of the coefficient curves: (2, covariate, band)."""
        return np.quantile(self.posterior_["coefficients"], [(1 - level) / 2, (1 + level) / 2], axis=(0, 1))

    def diagnostics(self) -> pd.DataFrame:
        """ArviZ's rank R-hat and bulk ESS; for the coefficient curves, the worst over all their points."""
        from arviz_stats.base import array_stats  # slow to import

        def worst(draws: Array) -> dict[str, float]:
            r_hat = array_stats.rhat(draws, chain_axis=0, draw_axis=1) if self.chains > 1 else np.nan
            return {
                "r_hat": np.max(r_hat),
                "ess_bulk": np.min(array_stats.ess(draws, chain_axis=0, draw_axis=1)),
            }

        return pd.DataFrame({name: worst(draws) for name, draws in self.posterior_.items()}).T

    def summary(self) -> pd.DataFrame:
        """The hyperparameters' posterior means and 95% intervals, beside the `diagnostics`."""
        draws = pd.DataFrame({name: self.posterior_[name].ravel() for name in HYPERPARAMETERS})
        moments = pd.DataFrame({"Mean": draws.mean(), "2.5%": draws.quantile(0.025), "97.5%": draws.quantile(0.975)})
        return pd.concat([moments, self.diagnostics().set_axis(["R-hat", "Bulk ESS"], axis=1)], axis=1)

    def _design(self, values: Array) -> tuple[Array, Array]:
        return self.covariates(melanin_index(values), erythema_index(values)), logit(values)

    def _mean_logits(self, melanin: ArrayLike, erythema: ArrayLike) -> Array:
        pairs = np.broadcast_arrays(np.ravel(melanin), np.ravel(erythema))
        return self.covariates(*pairs) @ self.coefficients_
