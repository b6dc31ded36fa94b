"""Each format's reader, on files written in its layout."""

import gzip
import struct
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest
from reading_tools import FINE, FINE_SKIN, IDS, SKIN, WIDE, assert_holds, down, lines, saved
from scipy.io import savemat

import skinsim
from skinsim import InputError
from skinsim.cli import main
from skinsim.core.indices import melanin_index
from skinsim.core.spectra import BANDS
from skinsim.core.spectra import WAVELENGTHS as NM
from skinsim.data import cells
from skinsim.data.folders import files_of
from skinsim.data.formats import text
from skinsim.data.tables import open_spectra, read_spectra

pytestmark = pytest.mark.filterwarnings("ignore::skinsim.data.account.LeftOutWarning")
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


def matlab(**variables):
    return lambda path: savemat(path, variables)


def with_a_string(path):
    """MATLAB saves a `string` as an opaque object (class 17), which SciPy cannot write."""

    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    def flags(kind):
        return element(6, struct.pack("<II", kind, 0))

    handle = flags(13) + element(5, struct.pack("<ii", 6, 1)) + element(1, b"") + element(6, bytes(24))
    names = b"".join(element(1, name) for name in (b"who", b"MCOS", b"string"))
    savemat(path, {"wavelengths": NM, "reflectance": SKIN})
    path.write_bytes(path.read_bytes() + element(14, flags(17) + names + element(14, handle)))


ASD_HEADER = "\nText conversion of header file a.asd\n-----\n" + "\0" * 157 + "\nxmin = 350 xmax= 2500\n" * 30
STRUCTS = np.array([(IDS[at], SKIN[at], at) for at in range(4)], [("name", "O"), ("R", "O"), ("age", "O")])
HALF = WIDE.assign(**(WIDE[BANDS] / 2))
READ = {
    "view.txt": (OCEAN.format("cheek") + TABBED.replace(".", ","), [A], ["view"]),
    "series.txt": (OCEAN.format("x") + lines(["", *FINE], ["10:00", *FINE_SKIN], separator="\t"), [A], ["10:00"]),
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
    "asd.txt": (
        ASD_HEADER * 20 + lines(["Wavelength", *IDS], separator="\t") + down(NM, *SKIN, separator="\t"),
        SKIN,
        IDS,
    ),
    "leaf.sed": (
        "Measurement: REFLECTANCE\nData:\nWvl\tRad. (Ref.)\tRad. (Target)\tReflect. %\n"
        + down(FINE, WHITE, COUNTS, FINE_SKIN, separator="\t"),
        [A],
        ["leaf"],
    ),
    "ratio.sed": (
        "Data:\nChan.#\tWvl\tNorm. DN (Ref.)\tNorm. DN (Target)\t-log Reflect.\tTgt./Ref. %\n"
        + down(range(len(FINE)), FINE, WHITE, COUNTS, -np.log10(FINE_SKIN / 100), FINE_SKIN, separator="\t"),
        [A],
        ["ratio"],
    ),
    "plot.txt": (
        "ENVI ASCII Plot File [today]\nColumn 1: X Axis\nColumn 2: left cheek~~2\nColumn 3: X:12 Y:40~~3\n"
        + down([""] * 31, NM / 1000, A / 100, B / 100, separator="  "),
        [A, B],
        ["left cheek", "X:12 Y:40"],
    ),
    "weighted.txt": ('WEIGHTING_FUNCTION\t"ILLUMINANT, D50"\n' + CGATS.format("", CGATS_FIELDS, CGATS_SETS), SKIN, IDS),
    "mixed_cells.mat": (matlab(wl=NM, run=np.array(["Monday", SKIN, 3.5], object)), SKIN, None),
    "enlighten.csv": (
        "Technique,Reflectance/Transmission\n\nPixel,Wavelength,Wavenumber,Processed,Raw,Dark,Reference\n"
        + down(range(len(FINE)), FINE, 1e7 / FINE, FINE_SKIN, COUNTS, DARK, WHITE),
        [A],
        ["enlighten"],
    ),
    "structs.mat": (matlab(data=STRUCTS, wl=NM), SKIN, IDS),
    "own_grids.mat": (matlab(s=[{"wl": NM, "R": A}, {"wl": NM[::-1], "R": B[::-1]}]), [A, B], ["s(1)", "s(2)"]),
    "string.mat": (with_a_string, SKIN, None),
    "um.npz": (lambda path: np.savez(path, wl=NM / 1000, R=SKIN), SKIN, None),
    "200.npz": (lambda path: np.savez(path, R=np.tile(SKIN, (50, 1)), dose=np.ones(200)), np.tile(SKIN, (50, 1)), None),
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
    "a.json": ('[{"id": "a", "400": 17.1}]', "JSON"),
    "a.rds": (gzip.compress(b"X\n\0\0\0\3\0\4\3\1"), "R's.*write.csv"),
    "a.RData": (gzip.compress(b"RDX3\nX\n"), "R's.*write.csv"),
    "a.mco": ("A1 \t# Version number of the file format.\n\nInParm \t\t\t# Input parameters.\n", "MCML"),
    "days.xlsx": (workbook(Monday=WIDE, Tuesday=HALF), "'Monday', 'Tuesday'.*--series"),
    "absorbance.txt": (OCEAN.format("Absorbance_1") + TABBED, "--units absorbance"),
    "transmission.txt": (OCEAN.format("Transmission_1") + TABBED, "transmittance"),
    "energy.sed": ("Data:\nWvl\tRad. (Ref.)\tRad. (Target)\n" + down(NM, B, A, separator="\t"), "'radiance'"),
    "baseline.csv": (
        "Baseline 100%T,,a,,\nWavelength (nm),%T,Wavelength (nm),Abs,\n" + down(NM, B, NM, A / 100, [""] * 31),
        "--units absorbance",
    ),
    "objects.npy": (lambda path: np.save(path, {"R": SKIN}), "pickled.*CSV"),
    "frame.pkl": (WIDE.to_pickle, "pickled.*CSV"),
    "short.mat": (matlab(wl=NM, s=[{"R": A}, {"R": B[:20]}]), r"no wavelengths fit 's\(2\)\.R'"),
    "initials.xlsx": (workbook(RD=WIDE, SE=HALF), "'RD', 'SE'.*--series all"),
    "twice.txt": ((OCEAN.format("x") + TABBED + ">>>>>End Spectral Data<<<<<\n") * 2, "second table"),
    "scope.txt": (OCEAN.format("x") + down(FINE, COUNTS, separator="\t"), "raw counts"),
    "lamp.sp": (CGATS.format("EMISSION", CGATS_FIELDS, CGATS_SETS), "EMISSION"),
    "cut.txt": (CGATS.format("", CGATS_FIELDS, CGATS_SETS)[:-30], "END_DATA"),
    "short.xlsx": (workbook(Reflectance=WIDE.drop(columns="700"), SCE=HALF), "'Reflectance'.*do not cover"),
    "two.npz": (lambda path: np.savez(path, NM, SKIN, SKIN / 2), "'arr_1', 'arr_2'.*--series"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(tmp_path, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_spectra(saved(tmp_path / name, content))


def test_series_chooses_sheets_and_arrays(tmp_path):
    for write in (workbook(a1=WIDE[:2], b1=WIDE[2:]), lambda path: np.savez(path, a1=SKIN[:2], b1=SKIN[2:])):
        path = saved(tmp_path / ("in.xlsx" if write.__name__ == "write" else "in.npz"), write)
        assert_holds(read_spectra(path, series="b1"), SKIN[2:])
        assert_holds(table := read_spectra(path, series="all"), SKIN)
        assert table["id"].is_unique


def test_a_matrix_that_fits_no_wavelengths_is_counted(tmp_path):
    table = read_spectra(saved(tmp_path / "a.mat", matlab(wl=NM, R=SKIN, more=np.tile(SKIN, 2), age=np.arange(4))))
    assert_holds(table, SKIN)
    assert table.attrs["description"].endswith("left out 1 of the arrays ('more')")


def test_a_matlab_file_that_crashes_scipy_is_refused(tmp_path):
    content = bytearray(saved(tmp_path / "a.mat", matlab(R=SKIN)).read_bytes())
    content[176] = 19  # the type of the numbers, past the end of SciPy's table of types
    with pytest.raises(InputError, match="damaged"):
        read_spectra(saved(tmp_path / "b.mat", bytes(content)))
    assert_holds(read_spectra(tmp_path / "a.mat"), SKIN)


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
    with pytest.raises(InputError, match=r"'plain', 'transmittance'.*--series"):
        read_spectra(folder)
    assert_holds(read_spectra(folder, series="plain"), [A, B, B, A], ["s9", "s10", "s11 left", "s11 right"])


def test_commands_can_write_into_the_folder_that_they_read_again_and_again(folder, monkeypatch):
    monkeypatch.chdir(folder)
    saved(folder / "spectra-score.csv", "file,tone,n,score\n.,all,2,0.5\n")
    for _ in range(2):
        assert main(["check", ".", "-o", "v.csv"]) == 0
    assert pd.read_csv("v.csv")["id"].tolist() == ["s9", "s10"]
    saved(folder / "v.csv", WIDE[:1].assign(verdict="mine", reason=""))
    assert len(read_spectra(folder)) == 3
    assert main(["check", ".", "-o", "v.csv"]) == 2


def test_other_files_in_a_folder_are_named(folder):
    saved(folder / "out.csv", "id,verdict,reason,melanin_index\ns9,accepted,,30\n")
    assert_holds(table := read_spectra(folder), [A, B])
    assert "3 of the folder's entries ('README.txt', 'out.csv', 'photo.jpg')" in table.attrs["description"]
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
        np.testing.assert_allclose(
            melanin_index(table.reindex(columns=BANDS).to_numpy()), rows["melanin_index"].astype(float), atol=0.5
        )
        assert len(table) == len(rows) and all(
            word in found for words, found in zip(rows["id"], table["id"], strict=True) for word in words.split()
        )
    assert (skinsim.check(cases / "fine_and_noisy.csv")["verdict"] == "accepted").all()
    pair = cases / "separate_parameters"
    assert read_spectra(pair / "reflectance.csv", parameters=pair / "properties.csv")["Melanin"][2] == "0.09"
