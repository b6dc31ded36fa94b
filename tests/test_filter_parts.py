"""The parts of the calibrated filter, against dense algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

from skinsim.core.people import people
from skinsim.core.spectra import WAVELENGTHS, as_array
from skinsim.models import haemoglobin
from skinsim.models.noise import NoiseGauge
from skinsim.models.skin_density import BUMPS, SkinDensity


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
        level = mean * np.sqrt(spectrum).mean() / mean.mean()
        yield weight, mean, scale, scale + np.diag((density.noise_allowance * noise / (2 * level)) ** 2)


def scipy_terms(density, spectrum, noise):
    return [
        np.log(weight)
        + stats.multivariate_t(mean, widened, df=3).logpdf(np.sqrt(spectrum))
        + (np.linalg.slogdet(widened)[1] - np.linalg.slogdet(scale)[1]) / 2  # components keep their heights
        for weight, mean, scale, widened in noisy_components(density, spectrum, noise)
    ]


@given(row=st.integers(0, 7000), noise=st.floats(0, 2))
def test_the_density_under_noise(density, skin, row, noise):
    ours = density.log_density(skin[[row]], np.array([noise]))
    assert ours[0] == pytest.approx(logsumexp(scipy_terms(density, skin[row], noise)), abs=1e-6)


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


@given(row=st.integers(0, 7000))
@pytest.mark.parametrize(("noise", "degree"), [(0, 6), (1000, 4)])
def test_the_edge_is_a_regression_on_a_polynomial_and_haemoglobin(skin, noise, degree, row):
    window, blood = WAVELENGTHS >= 500, haemoglobin.DETAIL @ haemoglobin.TEMPLATE
    design = np.column_stack([blood, np.vander(np.linspace(-1, 1, 21), degree + 1)])
    coefficients, squares = np.linalg.lstsq(design, np.sqrt(skin[row, window]))[:2]
    edge = haemoglobin.measure_edge(skin[[row]], np.array([noise]))
    expected = [coefficients[0], 0 if noise else np.sqrt(squares[0])]
    assert np.ravel(edge[:2]) * haemoglobin.least_height(skin[[row]]) == pytest.approx(expected)
    assert WAVELENGTHS[window][blood.argmin()] == haemoglobin.EDGE_NM


def test_the_edges_standard_error_is_its_spread_under_noise(skin):
    copies = skin[0] + np.random.default_rng(0).normal(0, 0.3, (5000, 31))
    edge, least = haemoglobin.measure_edge(copies, np.full(5000, 0.3)), haemoglobin.least_height(copies)
    assert (edge.height * least).std() == pytest.approx((edge.error * least).mean(), rel=0.15)


@given(band=st.integers(0, 30), height=st.floats(-5, 5), degree=st.integers(0, 2))
def test_a_spike_on_a_parabola_has_no_noise(skin, band, height, degree):
    spectrum = 20 + 10 * np.linspace(-1, 1, 31) ** degree + height * np.eye(31)[band]
    assert NoiseGauge().fit(skin).estimate(spectrum[None])[0] < 1e-6
