import numpy as np
import pytest

from skinsim.core.spectra import WAVELENGTHS, as_array
from skinsim.evaluation.fakes import CORRUPTIONS


@pytest.fixture(scope="module")
def skin(faces):
    return as_array(faces[::20])


def corrupt(name, values, size=1):
    return CORRUPTIONS[name](values, size, np.random.default_rng(0))


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_damage_grows_from_nothing_and_spares_the_input(skin, name):
    before = skin.copy()
    damage = [np.abs(corrupt(name, skin, size) - skin).mean() for size in (0, 0.5, 1, 2)]
    assert damage[0] == 0 and (np.diff(damage) > 0).all()
    assert np.array_equal(skin, before)


@pytest.mark.parametrize(("name", "largest"), [("bump", 0.15), ("ripple", 0.05), ("step", 0.075)])
def test_relative_sizes_are_as_stated(skin, name, largest):
    assert np.abs(corrupt(name, skin) / skin - 1).max() == pytest.approx(largest, rel=0.01)


def test_other_sizes_are_as_stated(skin):
    assert np.std(corrupt("band noise", skin) - skin) == pytest.approx(1, rel=0.03)
    ramps = np.tile(WAVELENGTHS / 10, (20, 1))
    assert np.allclose(np.abs(corrupt("wavelength shift", ramps) - ramps)[:, 2:-2], 2)
    assert np.allclose(np.diff(corrupt("lost haemoglobin", skin)[:, 11:23], 2), 0)
