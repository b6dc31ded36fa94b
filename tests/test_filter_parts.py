"""The parts of the calibrated filter, against dense algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, optimize, stats
from scipy.special import logsumexp
from sklearn.gaussian_process.kernels import RBF

from skinsim.core.people import people
from skinsim.core.spectra import WAVELENGTHS, as_array
from skinsim.evaluation.impostors import bend
from skinsim.models import haemoglobin
from skinsim.models.noise import NoiseGauge
from skinsim.models.skin_density import BUMPS, ORDINARY, OWN_AXES, SkinDensity


@pytest.fixture(scope="module")
def skin(faces):
    return as_array(faces)


@pytest.fixture(scope="module")
def density(faces, skin):
    return SkinDensity(3).fit(skin[::4], people(faces[::4]), np.random.default_rng(0))


def noisy_components(density, spectrum, noise):
    """Each component's weight, mean, and scale matrix without and with the noise."""
    mixture = density.mixture_
    for weight, mean, scale in zip(mixture.weights_, mixture.means_, mixture.scales_, strict=True):
        variances, axes = np.linalg.eigh(4 * np.outer(mean, mean) * scale)
        variances[:-OWN_AXES] = stats.gmean(variances[:-OWN_AXES])
        scale = axes * variances @ axes.T / (4 * np.outer(mean, mean))
        level = mean * np.sqrt(spectrum).mean() / mean.mean()
        yield weight, mean, scale, scale + np.diag((density.noise_allowance * noise / (2 * level)) ** 2)


def scipy_terms(density, spectrum, noise):
    return [
        np.log(weight)
        + stats.multivariate_t(mean, widened, df=4).logpdf(np.sqrt(spectrum))
        + (np.linalg.slogdet(widened)[1] - np.linalg.slogdet(scale)[1]) / 2  # components keep their heights
        for weight, mean, scale, widened in noisy_components(density, spectrum, noise)
    ]


@given(row=st.integers(0, 7000), noise=st.floats(0, 2), bands=st.integers(26, 31))
def test_the_density_under_noise(density, skin, row, noise, bands):
    marginal, spectrum = density.on_last(bands), skin[row, -bands:]
    assert np.array_equal(marginal.mixture_.scales_, density.mixture_.scales_[:, -bands:, -bands:])
    ours = marginal.log_density(spectrum[None], np.array([noise]))
    assert ours[0] == pytest.approx(logsumexp(scipy_terms(marginal, spectrum, noise)), abs=1e-6)


def test_the_nearest_spectrum_is_a_constrained_minimum(density, skin):
    spectrum = skin[0] + 3 * np.sin(WAVELENGTHS / 15)
    _, mean, scale, _ = list(noisy_components(density, spectrum, 0))[np.argmax(scipy_terms(density, spectrum, 0))]
    factor = np.linalg.cholesky(scale)
    best = optimize.minimize(
        lambda white: np.sum((mean * (mean + factor @ white - np.sqrt(spectrum))) ** 2),
        np.zeros(31),
        constraints={"type": "ineq", "fun": lambda white: ORDINARY - white @ white},
    )
    assert density.nearest(spectrum[None])[0] == pytest.approx((mean + factor @ best.x) ** 2, abs=0.05)


@given(row=st.integers(0, 7000), noise=st.floats(0, 1))
def test_a_departure_is_the_best_generalised_least_squares_bump(density, skin, row, noise):
    likeliest = np.argmax(scipy_terms(density, skin[row], noise))
    _, mean, _, widened = list(noisy_components(density, skin[row], noise))[likeliest]
    whiten = np.linalg.inv(np.linalg.cholesky(widened))
    residual = whiten @ (np.sqrt(skin[row]) - mean)
    fits = [np.linalg.lstsq((whiten @ bump)[:, None], residual)[:2] for bump in BUMPS]
    best = np.argmin([squares for _, squares in fits])
    expected = best, fits[best][0][0], 1 - fits[best][1][0] / (residual @ residual)
    assert np.ravel(density.departure(skin[[row]], np.array([noise]))) == pytest.approx(expected)


def test_a_contrast_is_the_templates_coefficient_in_generalised_least_squares():
    whiten = np.linalg.inv(np.linalg.cholesky(np.eye(31) + 9 * RBF(50)(WAVELENGTHS[:, None])))
    for remover, contrast in zip(haemoglobin.rivals(31), haemoglobin.contrasts(31), strict=False):
        design = np.column_stack([haemoglobin.template(), linalg.null_space(remover, rcond=1e-6)])
        coefficient = (np.linalg.pinv(whiten @ design) @ whiten)[0]
        assert contrast == pytest.approx(coefficient / np.linalg.norm(coefficient), abs=1e-6)


@given(
    sizes=st.tuples(*[st.floats(-5, 5)] * 6),
    edge=st.floats(560, 590),
    other=st.floats(440, 700),
    bands=st.sampled_from([29, 31]),
)
def test_no_cubic_with_two_bends_shows_blood(sizes, edge, other, bands):
    shapes = [*np.vander(np.linspace(-1, 1, 31), 4).T, bend(edge) / 100, bend(other) / 100]
    assert haemoglobin.blood_mark((sizes @ np.array(shapes))[None, -bands:], np.zeros(1))[0] < 1e-9


@given(band=st.integers(0, 30), height=st.floats(-5, 5), degree=st.integers(0, 2))
def test_a_spike_on_a_parabola_has_no_noise(skin, band, height, degree):
    spectrum = 20 + 10 * np.linspace(-1, 1, 31) ** degree + height * np.eye(31)[band]
    assert NoiseGauge().fit(skin).estimate(spectrum[None])[0] < 1e-6
