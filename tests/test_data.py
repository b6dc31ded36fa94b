import shutil

import numpy as np
import pandas as pd
import pytest

from skinsim import InputError, load_bioskin, read_bioskin
from skinsim.core.spectra import BANDS
from skinsim.data.bioskin import GRID, PARAMETERS
from skinsim.data.reference import load_reference


def test_the_workbook_gives_the_shipped_table(originals, issa):
    (workbook,) = (originals / "issa").glob("*.xlsx")
    reference = load_reference(workbook, ("all",), 5)
    assert reference.is_issa
    pd.testing.assert_frame_equal(reference.records, issa)
    assert (len(issa), issa["subject"].nunique(), issa["lab"].nunique()) == (15_256, 2107, 11)


def test_the_bioskin_files_give_the_shipped_tables(originals, bioskin):
    pd.testing.assert_frame_equal(read_bioskin(originals / "bioskin"), bioskin)
    pd.testing.assert_frame_equal(read_bioskin(originals / "bioskin", "spectra_swapped.csv.gz"), load_bioskin(True))
    with pytest.raises(InputError, match=r"melanin type ratio.*blood oxygenation.*swapped"):
        read_bioskin(originals / "bioskin", network_inputs="network_inputs_swapped.csv")


def write_run(folder, bioskin, inputs=lambda x: x, spectra=lambda x: x):
    melanin, blood, thickness, oxygen, ratio = bioskin[list(PARAMETERS)][:4].to_numpy().T
    slots = [melanin ** (1 / 3), blood**0.25, (thickness / 1e4 - 0.001) / 0.034, ratio, oxygen, np.ones(4)]
    bioskin[list(PARAMETERS)][:4].to_csv(folder / "parameters.csv", index=False)
    np.savetxt(folder / "network_inputs.csv", inputs(np.transpose(slots)), delimiter=",")
    np.savetxt(folder / "spectra.csv.gz", spectra(np.tile(GRID / 1000, (4, 1))), delimiter=",")


def test_a_bioskin_run_is_aligned_and_in_percent(tmp_path, bioskin):
    write_run(tmp_path, bioskin)
    assert read_bioskin(tmp_path)[BANDS].iloc[0].tolist() == pytest.approx(range(40, 71))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"inputs": lambda x: x[:, [0, 1, 2, 4, 3, 5]]}, r"slots 4 \(melanin type ratio\) and 5 \(blood oxygenation\)"),
        ({"inputs": lambda x: x ** [3, 1, 1, 1, 1, 1]}, r"slot 1 \(melanin\).*scaling"),
        ({"inputs": lambda x: x[:3]}, "row counts"),
        ({"spectra": lambda x: x[:, 1:]}, "do not align"),
        ({"spectra": lambda x: 100 * x}, "fraction"),
        ({"spectra": lambda x: x * [[1], [np.nan], [1], [1]]}, "row 2"),
    ],
)
def test_a_faulty_bioskin_run_is_refused(tmp_path, bioskin, fault, message):
    write_run(tmp_path, bioskin, **fault)
    with pytest.raises(InputError, match=message):
        read_bioskin(tmp_path)


@pytest.mark.parametrize(("sites", "count"), [(None, 8033), (("all",), 15_256), (("2", "chin"), 2511 + 2072)])
def test_sites_by_name_or_code(sites, count):
    assert len(load_reference(None, sites, 5).records) == count


def test_a_users_reference_as_people_type_it(tmp_path, faces):
    table = faces[BANDS][:6].assign(**{"Subject ID": ["a", "A ", "b", "b", "c", "c"]})
    table["Body Site"] = ["Left cheek", "FOREHEAD ", "forearm", "Forearm", "chin", "chin"]
    table.loc[5, "450"] = np.nan
    table.to_csv(path := tmp_path / "mine.csv", index=False)
    reference = load_reference(path, None, 5)
    assert reference.records["subject"].tolist() == ["a", "a", "c"]
    assert "1 more left out" in reference.describe()
    assert len(load_reference(path, ("forearm",), 5).records) == 2
    with pytest.raises(InputError, match=r"'knee'.*forearm"):
        load_reference(path, ("knee",), 5)
    assert not load_reference(shutil.copy(path, tmp_path / "ISSA.csv"), None, 5).is_issa
