"""From a file's grid to the 31 bands, and spectra as Python callers give them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading_tools import IDS, SKIN, WIDE, lines, saved
from scipy.integrate import quad
from scipy.interpolate import interp1d

from skinsim import InputError
from skinsim.api.inputs import given_spectra
from skinsim.core.spectra import BANDS, WAVELENGTHS, as_array, as_percent, is_physical
from skinsim.data.grid import Grid
from skinsim.data.reference import load_reference
from skinsim.data.tables import open_spectra, read_spectra
from skinsim.filters.pointwise import PointwiseFilter
from skinsim.settings import Settings


def bands_of(wavelengths, spectra):
    grid = Grid(np.asarray(wavelengths, float))
    return grid.bands(np.atleast_2d(spectra).T[grid.used].astype(float))[0].T


def test_a_fine_grid_gives_the_integral_under_a_triangle():
    def curve(nm):
        return 30 + 10 * np.sin(nm / 9)

    def seen(nm, centre):
        return curve(nm) * (1 - abs(nm - centre) / 10) / 10

    grid = np.arange(380.13, 720, 0.4)
    expected = [quad(seen, centre - 10, centre + 10, args=(centre,), points=[centre])[0] for centre in WAVELENGTHS]
    np.testing.assert_allclose(bands_of(grid, curve(grid))[0], expected, atol=0.005)


@given(start=st.floats(380, 402), step=st.floats(0.3, 10), stop=st.floats(698, 720))
def test_a_straight_line_stays_straight_to_the_ends_of_any_grid(start, step, stop):
    grid = np.linspace(start, stop, int(np.ceil((stop - start) / step)) + 1).round(3)
    np.testing.assert_allclose(bands_of(grid, grid / 10 - 30)[0], WAVELENGTHS / 10 - 30, atol=1e-6)


def test_averaging_takes_out_noise_and_leaves_the_skin(faces):
    spectra, grid = as_array(faces[::40]), np.arange(400, 700.1, 0.4)
    noisy = interp1d(WAVELENGTHS, spectra, "cubic")(grid.clip(400, 700))
    noisy += np.random.default_rng(0).normal(0, 0.4, noisy.shape)
    assert np.sqrt(np.mean((bands_of(grid, noisy) - spectra) ** 2)) < 0.15


@pytest.mark.parametrize("stray", [np.nan, np.inf, -50, 0, 90, 6e4])
@pytest.mark.parametrize("step", [0.4, 2])
@pytest.mark.parametrize("nm", [400, 554, 700])
def test_one_stray_pixel_changes_nothing(stray, step, nm):
    grid = np.arange(400, 700.1, step).round(1)
    clean = np.interp(grid, WAVELENGTHS, SKIN[0])
    np.testing.assert_allclose(bands_of(grid, np.where(grid == nm, stray, clean)), bands_of(grid, clean), atol=0.1)


@pytest.mark.parametrize("fault", [np.nan, 0, 120])
def test_a_stretch_of_faulty_pixels_spoils_the_spectrum(fault):
    grid = np.arange(400, 701)
    spoiled = bands_of(grid, np.where(abs(grid - 553) < 4, fault, np.interp(grid, WAVELENGTHS, SKIN[0])))
    assert not is_physical(spoiled)[0]
    assert np.isnan(spoiled).any() == np.isnan(fault)


def test_noise_that_crosses_zero_is_averaged_without_bias():
    grid = np.arange(390, 710, 0.4)
    noisy = np.random.default_rng(0).normal(1.5, 1, (200, len(grid)))
    assert bands_of(grid, noisy).mean() == pytest.approx(1.5, abs=0.01)


def test_masked_values_and_na_make_their_row_invalid(faces):
    detector = PointwiseFilter().fit(faces)
    mask = np.zeros(SKIN.shape, bool)
    mask[1, 7] = True
    masked, table = np.ma.array(SKIN, mask=mask), WIDE[BANDS]
    for spectra in (masked, list(masked), table.astype("Float64").mask(mask), table.astype(object).mask(mask, pd.NA)):
        assert (detector.explain(spectra)["verdict"] == "invalid").tolist() == [False, True, False, False]
        assert detector.predict(spectra)[1] == -1


def test_an_array_that_mixes_units_is_refused(faces):
    with pytest.raises(InputError, match="mixed"):
        as_percent(np.vstack([as_array(faces[:90]), as_array(faces[:10]) / 100]))


def test_tables_keep_their_index_as_ids_and_take_parameters(tmp_path):
    assert list(given_spectra(WIDE.set_index("id").rename_axis(None), Settings())["id"]) == IDS
    settings = Settings(parameters=saved(tmp_path / "p.csv", "dose\n1\n2\n3\n4\n"))
    for spectra in (SKIN, WIDE.set_axis([9, 7, 5, 3]), pd.DataFrame(SKIN)):
        table = given_spectra(spectra, settings)
        assert list(table["dose"]) == [*"1234"]
        np.testing.assert_array_equal(as_array(table), SKIN)


@pytest.mark.parametrize(("start", "step", "first"), [(410, 10, 410), (415, 3.5, 420), (411, 1, 410), (450, 5, 450)])
def test_a_late_start_gives_only_the_bands_that_were_measured(tmp_path, start, step, first):
    grid = np.arange(start, 720, step)
    table = read_spectra(saved(tmp_path / "in.csv", lines(grid, grid / 10 - 30)))
    bands = np.arange(first, 701, 10)
    assert list(table) == ["id", *map(str, bands)]
    np.testing.assert_allclose(table.iloc[0, 1:].astype(float), bands / 10 - 30)
    with pytest.raises(InputError, match=f"needs all 31 bands.*start at {first} nm"):
        load_reference(tmp_path / "in.csv", None, 3)


def test_a_folder_of_mixed_starts_streams_but_is_no_single_table(tmp_path):
    saved(tmp_path / "a.csv", WIDE[:1])
    saved(tmp_path / "b.csv", WIDE[1:2].drop(columns=["400", "410"]))
    assert [chunk.columns[1] for chunk in open_spectra(tmp_path).chunks()] == ["400", "420"]
    with pytest.raises(InputError, match="'a' at 400 nm, 'b' at 420 nm"):
        read_spectra(tmp_path)
