import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from skinsim.models.student import StudentMixture

FREEDOM = 7


def fitted(seed, count, size, n_steps=3):
    rng = np.random.default_rng(seed)
    labels = np.arange(60 * count) % count
    points = rng.normal(size=(len(labels), size)) @ rng.normal(size=(size, size)) + 2 * labels[:, None]
    mixture = StudentMixture(FREEDOM, shrinkage=2, n_steps=n_steps)
    return mixture.fit(points, labels, np.ones(len(points)), lambda _: 0.01 * np.eye(size)), points


def scipy_density(mixture, points, columns):
    parts = zip(mixture.weights_, mixture.means_, mixture.scales_, strict=True)
    return sum(
        weight * stats.multivariate_t(mean[columns], scale[np.ix_(columns, columns)], df=FREEDOM).pdf(points)
        for weight, mean, scale in parts
    )


@given(seed=st.integers(0, 10**6), count=st.integers(1, 5), size=st.integers(2, 8))
def test_density_distances_and_marginals_match_scipy(seed, count, size):
    mixture, points = fitted(seed, count, size)
    assert np.allclose(mixture.log_density(points), np.log(scipy_density(mixture, points, np.arange(size))))
    for mean, scale, distances in zip(mixture.means_, mixture.scales_, mixture.distances(points), strict=True):
        assert np.allclose(distances, cdist([mean], points, "mahalanobis", VI=np.linalg.inv(scale))[0] ** 2)
    columns = np.array([size - 1, 0])
    marginal = mixture.marginal(columns).log_density(points[:, columns])
    assert np.allclose(marginal, np.log(scipy_density(mixture, points[:, columns], columns)))


def test_em_recovers_a_known_mixture_from_a_poor_start():
    rng = np.random.default_rng(0)
    means, scales = np.array([[0, 0], [6, 3]]), np.array([[[1, 0.6], [0.6, 1]], [[2, -1], [-1, 1]]])
    laws = [stats.multivariate_t(mean, scale, df=FREEDOM) for mean, scale in zip(means, scales, strict=True)]
    points = np.vstack([law.rvs(10_000, random_state=rng) for law in laws])
    weights = np.repeat([3.0, 1.0], 10_000)
    mixture = StudentMixture(FREEDOM, shrinkage=0, n_steps=60)
    mixture.fit(points, points[:, 0] > 0, weights, lambda _: 0)
    assert mixture.weights_ == pytest.approx([0.75, 0.25], abs=0.01)
    assert mixture.means_ == pytest.approx(means, abs=0.05)
    assert mixture.scales_ == pytest.approx(scales, abs=0.08)


@pytest.mark.parametrize("known", [-6.0, 1.0])
def test_conditional_draws_match_numerical_integration(known):
    mixture, _ = fitted(1, 3, 2)
    grid = np.linspace(-150, 150, 60_001)
    mass = scipy_density(mixture, np.column_stack([np.full_like(grid, known), grid]), [0, 1])
    mass /= mass.sum()
    draws = mixture.sample(np.full((20_000, 1), known), np.random.default_rng(0))
    assert np.allclose(draws[:, 0], known)
    assert stats.kstest(draws[:, 1], lambda x: np.interp(x, grid, mass.cumsum())).pvalue > 0.01


def test_unconditional_draws_follow_the_mixture():
    mixture, _ = fitted(2, 3, 4)
    draws = mixture.sample(np.empty((20_000, 0)), np.random.default_rng(0))
    law = stats.t(FREEDOM, mixture.means_[:, 3], np.sqrt(mixture.scales_[:, 3, 3]))
    assert stats.kstest(draws[:, 3], lambda x: law.cdf(x[:, None]) @ mixture.weights_).pvalue > 0.01
