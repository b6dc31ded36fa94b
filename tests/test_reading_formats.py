"""Each format's reader, on files written in its layout."""

import gzip
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest
from reading_tools import FINE, FINE_SKIN, IDS, SKIN, WIDE, assert_holds, down, lines, saved
from scipy.io import savemat

import skinsim
from skinsim import InputError
from skinsim.core.indices import melanin_index
from skinsim.core.spectra import BANDS, as_array
from skinsim.core.spectra import WAVELENGTHS as NM
from skinsim.data import cells
from skinsim.data.folders import files_of
from skinsim.data.formats import text
from skinsim.data.tables import open_spectra, read_spectra

A, B = SKIN[:2]
DARK, WHITE = np.full(len(FINE), 900), np.full(len(FINE), 20_000)
COUNTS = (DARK + (WHITE - DARK) * FINE_SKIN / 100).round(1)
TABBED = down(FINE, FINE_SKIN, separator="\t")
OCEAN = "Data from {}.txt Node\n\nXAxis mode: Wavelengths\n>>>>>Begin Spectral Data<<<<<\n"
CGATS = 'CGATS.17\nMEAS_TYPE "{}"\nBEGIN_DATA_FORMAT\n{}\nEND_DATA_FORMAT\n\nBEGIN_DATA\n{}END_DATA\n'
CGATS_FIELDS = "SAMPLE_ID " + " ".join(f"SPECTRAL_NM{nm}" for nm in NM)
CGATS_SETS = lines(*WIDE.values, separator=" ")


def workbook(hidden=(), **sheets):
    def write(path):
        with pd.ExcelWriter(path, engine="openpyxl") as book:
            for name, table in sheets.items():
                table.to_excel(book, sheet_name=name, index=False)
            for name in hidden:
                book.sheets[name].sheet_state = "hidden"

    return write


HALF = WIDE.assign(**(WIDE[BANDS] / 2))
READ = {
    "view.txt": (OCEAN.format("cheek") + TABBED.replace(".", ","), [A], ["view"]),
    "series.txt": (OCEAN.format("x") + lines(["", *FINE], ["10:00", *FINE_SKIN], separator="\t"), [A], ["series"]),
    "cheek.jaz": (
        "Jaz Data File\n>>>>>Begin Processed Spectral Data<<<<<\nW\tD\tR\tS\tP\n"
        + down(FINE, DARK, WHITE, COUNTS, FINE_SKIN, separator="\t")
        + ">>>>>End Processed Spectral Data<<<<<\n",
        [A],
        ["cheek"],
    ),
    "cheek.ttt": (
        "Integration time: 10 ms\nWave   ;Dark ;Ref ;Sample ;Transmittance\n[nm]   ;[counts];[counts];[counts];[%]\n"
        + down(FINE, DARK, WHITE, COUNTS, FINE_SKIN, separator=";").replace(".", ","),
        [A],
        ["cheek"],
    ),
    "jasco.txt": ("TITLE\tchin\nYUNITS\tREFLECTANCE\nXYDATA\n" + TABBED + "\n[Comments]\nUser\tx\n", [A], ["chin"]),
    "cary.csv": (
        "Baseline 100%T,,a,,b,,\n"
        + "Wavelength (nm),%R," * 3
        + "\n"
        + down(NM, A * 0 + 99, NM[::-1], A[::-1], NM, B, [""] * 31)
        + '\na,\nMethod Log : "open\nSAT Changed: 1/1/2020, Old:0.1, New:0.2\n',
        [A, B],
        ["a", "b"],
    ),
    "lambda.asc": ("PE UV  SUBTECH\n400\n#HDR\n#GR\nnm\n%R\n1.0\n#DATA\n" + TABBED, [A], ["lambda"]),
    "field.sig": (
        "/*** Spectra Vista SIG Data ***/\ndata= \n" + down(FINE, WHITE, COUNTS, FINE_SKIN, separator="  "),
        [A],
        ["field"],
    ),
    "shimadzu.txt": ('"File_1 - RawData"\n"Wavelength nm.","R%"\n' + down(NM, A), [A], None),
    "sets.txt": (CGATS.format("REFLECTIVE", CGATS_FIELDS, CGATS_SETS), SKIN, IDS),
    "pairs.txt": (
        CGATS.format("", "SAMPLE_ID" + " SPECTRAL_NM SPECTRAL_PCT" * 31, "p\n" + down(NM, A, separator=" ")),
        [A],
        ["p"],
    ),
    "hidden.xlsx": (workbook(["template"], template=HALF, data=WIDE), SKIN, IDS),
    "modes.xlsx": (workbook(Transmittance=HALF, SCE=HALF, SCI=WIDE), SKIN, IDS),
    "index.parquet": (WIDE.set_index("id").rename_axis("subject").to_parquet, SKIN, IDS),
    "range.parquet": (WIDE[BANDS].set_axis(pd.RangeIndex(7, 11)).to_parquet, SKIN, ["7", "8", "9", "10"]),
    "turned.parquet": (pd.DataFrame(SKIN.T, pd.RangeIndex(400, 701, 10), IDS).to_parquet, SKIN, IDS),
    "first.npy": (lambda path: np.save(path, SKIN.T.reshape(31, 2, 2)), SKIN, None),
    "headed.npy": (lambda path: np.save(path, np.column_stack([NM, *SKIN])), SKIN, None),
    "named.npz": (lambda path: np.savez(path, wl=NM, T=SKIN / 2, R=SKIN, ids=IDS, mean=A), SKIN, IDS),
    "unnamed.npz": (lambda path: np.savez(path, np.ones((4, 5)), SKIN), SKIN, None),
    "struct.mat": (
        lambda path: savemat(path, {"run": {"lambda": NM, "refl": SKIN.T, "names": np.array(IDS, object)}}),
        SKIN,
        IDS,
    ),
}


@pytest.mark.parametrize("name", READ)
def test_exports(tmp_path, name):
    content, spectra, ids = READ[name]
    assert_holds(read_spectra(saved(tmp_path / name, content)), spectra, ids)


REFUSED = {
    "a.cxf": ('<?xml version="1.0"?>\n<cc:CxF xmlns:cc="x">', "CxF.*CGATS or CSV"),
    "a.qtx": ("[STANDARD_DATA 0]\nSTD_R=1,2,3\n", "QTX"),
    "a.jdx": ("##TITLE= x\n##JCAMP-DX= 5\n" + TABBED, "JCAMP"),
    "a.hdr": ("ENVI\nsamples = 3\n", "ENVI"),
    "a.exr": (b"v/1\x01\x02\0\0\0", "EXR"),
    "a.mat": (b"MATLAB 7.3 MAT-file" + bytes(200), r"7\.3.*-v7"),
    "absorbance.txt": (OCEAN.format("Absorbance_1") + TABBED, "--units absorbance"),
    "scope.txt": (OCEAN.format("x") + down(FINE, COUNTS, separator="\t"), "raw counts"),
    "lamp.sp": (CGATS.format("EMISSION", CGATS_FIELDS, CGATS_SETS), "EMISSION"),
    "cut.txt": (CGATS.format("", CGATS_FIELDS, CGATS_SETS)[:-30], "END_DATA"),
    "short.xlsx": (workbook(Reflectance=WIDE.drop(columns="700"), Other=HALF), "'Reflectance'.*do not cover"),
    "two.npz": (lambda path: np.savez(path, NM, SKIN, SKIN / 2), "'arr_1', 'arr_2' could each"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(tmp_path, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_spectra(saved(tmp_path / name, content))


@pytest.mark.parametrize("count", [4, 31, 200, 310])
def test_the_axis_of_bands_is_found_even_if_both_have_a_known_length(tmp_path, issa, count):
    people, sweep = issa[BANDS].to_numpy()[::40][:count], A * np.linspace(1, 0.4, count)[:, None]
    for spectra in (people, sweep):
        for array in (spectra, spectra.T):
            np.save(tmp_path / "in.npy", array)
            assert_holds(read_spectra(tmp_path / "in.npy"), spectra)


def test_argylls_rounded_names_give_way_to_its_exact_wavelengths(tmp_path):
    grid = np.linspace(380, 730, 106)
    keywords = 'SPECTRAL_BANDS "106"\nSPECTRAL_START_NM "380.0"\nSPECTRAL_END_NM "730.0"\n'
    table = CGATS.format("", " ".join(f"SPEC_{nm:.0f}" for nm in grid), lines(grid / 10, separator=" "))
    np.testing.assert_allclose(read_spectra(saved(tmp_path / "a.sp", keywords + table))[BANDS], [NM / 10], atol=1e-3)


def test_a_far_cell_and_an_endless_line_are_refused_in_little_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", "x"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="cell XFD1048576"):
        read_spectra(tmp_path / "far.xlsx")
    for start in ("", WIDE.to_csv(index=False)):
        endless = gzip.compress(start.encode()) + gzip.compress(b"1," * 2**22) * 500
        tracemalloc.start()
        with pytest.raises(InputError, match="a line is past the limit"):
            read_spectra(saved(tmp_path / "endless.csv.gz", endless))
        assert tracemalloc.get_traced_memory()[1] < 2**28
        tracemalloc.stop()


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "spectra").mkdir()
    saved(folder / "s10.csv", "nm,%R\n" + down(NM, B))
    saved(folder / "s9.txt", OCEAN.format("x") + TABBED)
    for name in (".DS_Store", "README.txt", "photo.jpg"):
        saved(folder / name, "no spectrum")
    return folder


def test_a_folder_gives_a_spectrum_for_each_file(folder):
    assert [file.name for file in files_of(folder)] == ["s9.txt", "s10.csv"]
    assert_holds(read_spectra(folder), [A, B], ["s9", "s10"])
    saved(folder / "s11.csv", "nm,left,right\n" + down(NM, B, A))
    saved(folder / "s10_transmittance.csv", down(NM, B / 2))
    assert_holds(read_spectra(folder), [A, B, B, A], ["s9", "s10", "s11 left", "s11 right"])


def test_other_files_in_a_folder_are_named(folder):
    saved(folder / "out.csv", "id,verdict,reason,melanin_index\ns9,accepted,,30\n")
    assert_holds(table := read_spectra(folder), [A, B])
    assert "left out: 'out.csv'" in table.attrs["description"]
    for content, message in ((WIDE, r"other\.csv is a table"), ("dose\n1\n2\n", r"other\.csv: .*move it out")):
        with pytest.raises(InputError, match=message):
            read_spectra(saved(folder / "other.csv", content).parent)
    assert list(read_spectra(folder, parameters=folder / "other.csv")["dose"]) == ["1", "2"]


PARAMETERS = pd.DataFrame({"melanin": [0.1, 0.2, 0.3, 0.4], "site": [*"abcd"]})


@pytest.mark.parametrize("name", ["p.csv", "p.xlsx", "p.parquet"])
@pytest.mark.parametrize("index", [True, False])
def test_parameters_are_joined_row_for_row(tmp_path, name, index):
    write = {"p.csv": PARAMETERS.to_csv, "p.xlsx": PARAMETERS.to_excel, "p.parquet": PARAMETERS.to_parquet}[name]
    write(tmp_path / name, index=index)
    table = read_spectra(saved(tmp_path / "in.csv", WIDE.assign(site="x")), parameters=tmp_path / name)
    assert_holds(table, SKIN, IDS)
    assert table["melanin"].astype(float).tolist() == PARAMETERS["melanin"].tolist()
    assert table["input_site"].tolist() == [*"abcd"]


def test_parameters_must_match_the_spectra(tmp_path):
    def read(spectra, parameters):
        return read_spectra(saved(tmp_path / "in.csv", spectra), parameters=saved(tmp_path / "p.csv", parameters))

    assert_holds(read(WIDE[BANDS], PARAMETERS.assign(id=IDS)), SKIN, IDS)
    assert list(read(WIDE, "0.1,5\n" * 4))[:3] == ["id", "parameter_1", "parameter_2"]
    assert list(read(WIDE, "site,tone\n" + "cheek,dark\n" * 4)["tone"]) == ["dark"] * 4
    with pytest.raises(InputError, match="one number or two"):
        read(WIDE, "dose\n" + "0,5\n" * 4)
    with pytest.raises(InputError, match="3 rows of parameters, but there are 4 spectra"):
        read(WIDE, PARAMETERS[:3])
    with pytest.raises(InputError, match="the id 's4' where the spectra have 's1'"):
        read(WIDE, PARAMETERS.assign(id=IDS[::-1]))


@pytest.mark.parametrize("surplus", [-1, 0, 1])
def test_parameters_stream_beside_the_spectra(tmp_path, issa, monkeypatch, surplus):
    monkeypatch.setattr(text, "CHUNK_TEXT", 600)
    monkeypatch.setattr(cells, "CHUNK_CELLS", 400)
    spectra = saved(tmp_path / "in.csv", issa[BANDS][:200].round(1))
    parameters = saved(tmp_path / "p.csv", pd.DataFrame({"dose": range(1000, 1200 + surplus)}))
    chunks = open_spectra(spectra, units="percent", parameters=parameters).chunks()
    if surplus:
        with pytest.raises(InputError, match="there are 200 spectra"):
            list(chunks)
    else:
        assert pd.concat(chunks)["dose"].astype(int).tolist() == list(range(1000, 1200))


def test_the_outside_cases(originals):
    cases = originals.parent / "cases"
    if not cases.is_dir():
        pytest.skip("there is no folder of cases beside the original data files")
    expected = pd.read_csv(cases / "expected.csv", dtype=str, keep_default_na=False)
    for name, rows in expected.groupby("file"):
        outcome, word = rows.iloc[0][["outcome", "message_names"]]
        try:
            table = read_spectra(cases / name)
        except InputError as error:
            assert outcome != "read" and word in str(error).removeprefix(str(cases / name)), name
            continue
        assert outcome != "refuse", name
        np.testing.assert_allclose(melanin_index(as_array(table)), rows["melanin_index"].astype(float), atol=0.5)
        assert all(
            word in found for words, found in zip(rows["id"], table["id"], strict=True) for word in words.split()
        )
    assert (skinsim.check(cases / "fine_and_noisy.csv")["verdict"] == "accepted").all()
    pair = cases / "separate_parameters"
    assert read_spectra(pair / "reflectance.csv", parameters=pair / "properties.csv")["Melanin"][2] == "0.09"
