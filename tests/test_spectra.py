import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, special

import skinsim
from skinsim.core.errors import InputError
from skinsim.core.indices import GREEN, RED, eumelanin_class, index_bands, index_pairs
from skinsim.core.people import assign_folds, held_out, people
from skinsim.core.shape import derivative, inverse_logit, logit
from skinsim.core.spectra import BANDS, WAVELENGTHS, as_array, with_offset


def test_indices_of_a_known_spectrum():
    spectrum = np.full((1, 31), 10.0)
    spectrum[0, BANDS.index("560")] = 1
    assert index_pairs(spectrum)[0] == pytest.approx([100, 100])


@given(st.floats(1, 200), st.floats(0, 100))
def test_index_bands_inverts_the_indices(melanin, erythema):
    spectrum = np.ones((1, 31))
    spectrum[0, [RED, GREEN]] = index_bands(melanin, erythema)
    assert index_pairs(spectrum)[0] == pytest.approx([melanin, erythema], abs=1e-9)


@given(st.floats(1e-6, 100 - 1e-6))
def test_logit_matches_scipy(percent):
    value = np.array([percent])
    assert logit(value) == pytest.approx(special.logit(value / 100), abs=1e-6)
    assert inverse_logit(logit(value)) == pytest.approx(value)


def test_classes_are_closed_on_the_left():
    classes = eumelanin_class(np.array([24.99, 25, 50, 75, 100, np.nan]))
    assert list(classes.codes) == [0, 1, 2, 3, 4, -1]


def test_derivative_matches_scipy(faces):
    assert np.allclose(derivative(faces), signal.savgol_filter(as_array(faces), 5, 3, deriv=1, delta=10))


def test_tables_are_read_by_band_name_not_position(bioskin):
    shuffled = bioskin[bioskin.columns[::-1]].rename(columns={band: int(band) for band in BANDS})
    assert np.array_equal(as_array(shuffled), as_array(bioskin))
    assert np.array_equal(as_array(with_offset(shuffled, 3)), as_array(bioskin) + 3)


@pytest.mark.parametrize("bad", [np.ones(31), np.ones((2, 30)), pd.DataFrame({"400": [1.0]}), [["a"] * 31]])
def test_other_shapes_are_refused(bad):
    with pytest.raises(InputError):
        as_array(bad)


def test_subjects_who_share_a_spectrum_are_one_person():
    values = np.array([1.0, 2, 2, 3, 4, 5])[:, None] * np.ones(31)
    assert list(people(values, np.array(["a", "a", "b", "b", None, ""]))) == [0, 0, 0, 0, 1, 2]


@given(st.integers(0, 1000))
def test_splits_keep_subjects_and_copies_together(faces, seed):
    person = people(faces)
    for side in (assign_folds(person, 5, seed), held_out(person, 0.2, seed)):
        assert pd.Series(side).groupby(faces["subject"]).nunique().max() == 1
        assert pd.Series(side).groupby([faces["400"], faces["550"], faces["700"], faces["600"]]).nunique().max() == 1


def test_a_fifth_of_the_faces_is_the_published_1607():
    assert held_out(np.arange(8033), 0.2, 0).sum() == 1607


def test_fakes_have_the_stated_covariance():
    from sklearn.gaussian_process.kernels import RBF

    noise = skinsim.make_fakes(np.full((100_000, 31), 50.0), seed=0) - 50
    assert np.cov(noise.T) == pytest.approx(8 + 4 * RBF(20)(WAVELENGTHS[:, None]), abs=0.2)
    assert skinsim.make_fakes(np.full((100, 31), 1.0), seed=0).min() == 0


def test_colours_match_the_workbooks_own(issa):
    errors = (skinsim.colours(issa).iloc[:, :3] - issa[["L*", "a*", "b*"]]).abs()
    assert errors.max().max() < 0.15  # the workbook also sums the bands outside 400-700 nm that a record has
    assert errors[(issa["start_nm"] == 400) & (issa["end_nm"] == 700)].max().max() < 0.002


def test_ita_swatches_and_missing_values(issa):
    table = skinsim.colours(np.vstack([as_array(issa)[0], np.full(31, 100), np.full(31, np.nan)]))
    assert table["ita"][0] == pytest.approx(np.degrees(np.arctan(14.6067 / 18.2041)), abs=0.1)
    assert table["srgb"][1] == "#ffffff"
    assert table.iloc[2].isna().all()
