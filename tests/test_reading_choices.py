"""Which numbers, which grid and which rows: what a file settles is read, and the rest is refused."""

import re

import numpy as np
import pandas as pd
import pytest
from reading_tools import FINE, FINE_SKIN, IDS, LONG, SKIN, WIDE, assert_holds, down, lines, saved

from skinsim import InputError
from skinsim.core.spectra import BANDS, FAULT
from skinsim.core.spectra import WAVELENGTHS as NM
from skinsim.data.account import LeftOutWarning
from skinsim.data.tables import read_spectra

pytestmark = pytest.mark.filterwarnings("ignore::skinsim.data.account.LeftOutWarning")
A, B = SKIN[:2]
ABSORBANCE = -np.log10(SKIN / 100)
TEXT = WIDE.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    return lambda content, **options: read_spectra(saved(tmp_path / "in.csv", content), **options)


def headed(style, table=WIDE):
    return table.rename(columns={band: style.format(band) for band in BANDS})


def two_series(wrong, right):
    return pd.concat([headed(wrong, WIDE[BANDS] * 0.6), headed(right)], axis=1)


def labelled_rows(column, wrong, right):
    rows = [WIDE.assign(**(WIDE[BANDS] * 0.6), **{column: wrong}), WIDE.assign(**{column: right})]
    return pd.concat(rows).sort_index(kind="stable")


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        *[("T{}", "{}"), ("Tt{}", "Rt{}"), ("{}_T", "{}_R"), ("A{}", "R{}"), ("dark{}", "R{}")],
        *[("{}_sd", "{}_mean"), ("R_std_{}", "R_{}"), ("sd{}", "skin{}"), ("raw_{}", "corrected_{}")],
        *[("{}nm(SCE)", "{}nm(SCI)"), ("R_specular_{}", "R_total_{}"), ("white_{}", "refl_{}")],
    ],
)
def test_reflectance_beside_another_series(read, wrong, right):
    table = two_series(wrong, right)
    assert_holds(read(table), SKIN, IDS)
    assert_holds(read(table.iloc[:, ::-1]), SKIN, IDS)
    assert_holds(read(table.set_index("id").T.to_csv()), SKIN, IDS)


@pytest.mark.parametrize(
    ("column", "wrong", "right"),
    [("Group Traits", "SCE", "SCI"), ("specular", "Excluded", "Included"), ("stat", "sd", "mean"), ("mode", "T", "R")],
)
def test_rows_labelled_as_something_else_are_left_out(read, column, wrong, right):
    rows = labelled_rows(column, wrong, right)
    for table in (rows, rows.melt(["id", column], var_name="nm")):
        assert_holds(result := read(table), SKIN, IDS)
        assert repr(wrong) in result.attrs["description"]


@pytest.mark.parametrize(
    "columns",
    [
        {"tone": ["dark", "white", "average", "dark"], "level": ["min", "mean", "max", "mean"], "group": [*"RTRA"]},
        {"lambda": [500, 510, 520, 530], "x": [400, 410, 420, 430], "wavelength": 550, "T": 300, "sd": 1, "2024": 1},
        {"mus_500": 2, "mus_600": 2, "mus_700": 3, "model": ["diffuse", "total"] * 2, "status": "error"},
        {"visit": ["baseline", "remission"] * 2, "note": ["", "reflection from glasses", "SCE", "dark"], "by": "SD"},
    ],
)
def test_parameters_of_any_name_are_only_parameters(read, columns):
    for table in (WIDE.assign(**columns), WIDE.assign(**columns)[[*columns, *WIDE]]):
        assert_holds(result := read(table), SKIN, IDS)
        assert set(columns) <= set(result)


@pytest.mark.parametrize(
    "names",
    [
        "ABCD",
        "QRST",
        ["white", "light", "medium", "dark"],
        ["T1", "T2", "T3", "T4"],
        ["K.S.", "F.R.", "S.D.", "SD01"],
        ["baseline", "remission", "albedo_v2", "arm transmittance"],
    ],
)
def test_samples_in_columns_may_have_any_name(read, names):
    assert_holds(read(lines(["nm", *names]) + down(NM, *SKIN)), SKIN, list(names))


READ = {
    "R among T and A": ("nm,T,R,A\n" + down(NM, A / 2, A, 100 - 1.5 * A), [A]),
    "counts": ("nm,dark,white,raw,reflectance\n" + down(NM, A * 0 + 900, A * 0 + 2e4, A * 200, A), [A]),
    "counts beside R": ("nm,Sample,Dark,Reference,R\n" + down(NM, A * 200, A * 0 + 900, A * 0 + 2e4, A), [A]),
    "a simulator's Rd and Tt": ("nm,Rs,Rd,Tt,mua\n" + down(NM, A * 0 + 3, A, A / 2, B), [A]),
    "a mean among samples": ("nm,a,b,mean\n" + down(NM, A, B, (A + B) / 2), [A, B, (A + B) / 2]),
    "tones with their mean and spread": ("nm,white,dark,mean,sd\n" + down(NM, *SKIN), SKIN[:3]),
    "numbered by pandas": ("nm,Reflectance,Reflectance.1\n" + down(NM, A, B), [A, B]),
    "two separators": ("".join(f"{nm}, {a}\t{nm}, {b}\n" for nm, a, b in zip(NM, A, B, strict=True)), [A, B]),
    "two separators under names": ("nm;a,b\n" + down(NM, A, B).replace("0,", "0;"), [A, B]),
    "two separators in rows": (TEXT.replace("id,", "id\t").replace("s1,", "s1\t").split("s2")[0], [A]),
    "two separators and decimal commas": (
        "".join(f"{nm}.0; {a}\t{nm}.0; {b}\n" for nm, a, b in zip(NM, A, B, strict=True)).replace(".", ","),
        [A, B],
    ),
    "micrometres from the infrared": (down([*range(14, 1, -1), *NM[::-1] / 1000], [*[5] * 13, *A[::-1]]), [A]),
    "a title as wide as a few bands": ("Gain,2,Scans,5\n" + TEXT, SKIN),
    "spaces and commas": ("".join(f"{nm} {a},{nm} {b}\n" for nm, a, b in zip(NM, A, B, strict=True)), [A, B]),
    "a heading for the wavelengths alone": ("[nm],\n" + down(NM, A, B), [A, B]),
    "micrometres": (down(NM / 1000, A / 100, B / 100), [A, B]),
    "micrometres in pairs": (down(NM / 1000, A / 100, NM / 1000, B / 100), [A, B]),
    "micrometres in a header": (lines(["id", *(f"{nm / 1000}um" for nm in NM)], *WIDE.values), SKIN),
    "micrometres in long form": (LONG.assign(wavelength=LONG["wavelength"].astype(int) / 1000), SKIN),
    "blank rows": (
        "nm,a,b\n" + "".join(f"{nm},{a},{b}\n{nm + 5},, \n" for nm, a, b in zip(NM, A, B, strict=True)),
        [A, B],
    ),
    "blank columns": (WIDE.reindex(columns=["id", *map(str, range(400, 701, 5))]), SKIN),
    "SCI under names": (",a,,b,\nnm,SCI,SCE,SCI,SCE\n" + down(NM, A, A - 2, B, B - 2), [A, B]),
    "pixel numbers": ("Pixel,Wavelength,Reflectance\n" + down(range(len(FINE)), FINE, FINE_SKIN), [A]),
    "own grids": (down([*NM, 710], [*A, 1], [390, *NM], [1, *B]), [A, B]),
    "an image's coordinates": (
        pd.DataFrame(np.tile(A, (400, 1)), pd.RangeIndex(350, 750, name="x"), BANDS).to_csv(),
        [A] * 400,
    ),
    "numbered pairs": (
        lines([name for at in range(800) for name in (f"s{at}", "")], ["nm", "%R"] * 800) + down(*[NM, A] * 800),
        [A] * 800,
    ),
    "a filtered index": (",nm,a,b\n" + down(range(0, 155, 5), NM, A, B), [A, B]),
    "melted by pandas": (WIDE.melt("id").to_csv(), SKIN),
    "melted and sorted": (WIDE.melt("id").sort_values(["id", "variable"]).to_csv(), SKIN),
    "a header with spaces over commas": ("# wavelength R T\n" + down(NM, A, A / 2), [A]),
    "a header with commas over spaces": ("# wavelength, R, T\n" + down(NM, A, A / 2, separator=" "), [A]),
    "units in a header with spaces": ("Wavelength (nm) R (%) T (%)\n" + down(NM, A, A / 2, separator=" "), [A]),
    "MATLAB's comment": ("% wavelength R T\n" + down(NM, A, A / 2, separator=" "), [A]),
    "IDL's comment": ("; wavelength T R\n" + down(NM, A / 2, A, separator=" "), [A]),
    "three separators": ("".join("{};{} {}\t{}\n".format(*row) for row in zip(NM, *SKIN[:3], strict=True)), SKIN[:3]),
    "other separators than the header's": (
        "nm a b\n" + "".join(f"{nm}, {a}; {b}\n" for nm, a, b in zip(NM, A, B, strict=True)),
        [A, B],
    ),
    "a long sentence below": (down(NM, A, separator=" ") + "many words " * 20, [A]),
    "noisy ends under a name like a wavelength's": (
        "nm,W1,W2\n" + down([370, 380, 390, *NM], [150, 300, 200, *A], [1, 1, 1, *B]),
        [A, B],
    ),
    "bands first": (down(*SKIN), SKIN),
    "long with T": (LONG.assign(T=LONG["reflectance"] / 2, white=2e4), SKIN),
    "long with a parameter": (LONG.rename(columns={"reflectance": "y"}).assign(dose=LONG["id"].str[1]), SKIN),
    "long without ids": (LONG.assign(id=LONG["id"].str[1], sd=0.5).rename(columns={"id": "dose"}), SKIN),
    "long on own grids": (
        lines(
            ["id", "nm", "R"], *[[k, nm, np.interp(nm, NM, SKIN[k])] for k in range(4) for nm in range(391 + k, 712, 3)]
        ),
        SKIN,
    ),
}


@pytest.mark.parametrize(("content", "spectra"), READ.values(), ids=READ)
def test_what_the_file_settles_is_read(read, content, spectra):
    assert_holds(read(content), spectra)


WITH_IDS = {
    "units": lines(["id", *NM], ["", *["%"] * 31], *WIDE.values),
    "log": TEXT + "\nExported by Some Tool\nOperator: x\n# end\n",
    "stacked on one grid": "Export 1\n" + WIDE[:2].to_csv(index=False) + "\nExport 2\n" + WIDE[2:].to_csv(index=False),
    "two levels": pd.concat({"T": WIDE.set_index("id") / 2, "R": WIDE.set_index("id")}, axis=1).to_csv(),
    "names above": lines(["Sample", "Reflectance (%)"], ["", *NM], *WIDE.values),
    "R's row names": lines(IDS) + down(NM, *SKIN),
    "turned": WIDE.assign(site="cheek").T.to_csv(header=False),
    "years": WIDE.assign(**{"2024": 1, "555": 0}),
}


@pytest.mark.parametrize("content", WITH_IDS.values(), ids=WITH_IDS)
def test_rows_that_are_no_spectra_leave_the_ids_alone(read, content):
    assert_holds(read(content), SKIN, IDS)


@pytest.mark.parametrize("name", ["name", "cheek of a child", "7"])
@pytest.mark.parametrize("gap", ["", "--", "NaN"])
def test_a_spectrum_that_failed_is_still_a_spectrum(read, name, gap):
    failed = np.vstack([np.full(31, np.nan), SKIN[1:]])
    table = pd.DataFrame(failed, pd.Index([name, *IDS[1:]], name="id"), BANDS)
    assert_holds(read(table.to_csv(na_rep=gap)), failed, list(table.index))
    assert_holds(read(table.T.to_csv(na_rep=gap, index_label="nm")), failed, list(table.index))


REFUSED = {
    "transmittance": (headed("T{}"), "transmittance"),
    "title": ("Transmittance\n" + TEXT, "transmittance"),
    "setting": ("Data mode:\tAbs\n" + down(NM, ABSORBANCE[0], separator="\t"), "--units absorbance"),
    "units row": (lines(["id", *NM], ["", *["Abs"] * 31], *WIDE.values), "--units absorbance"),
    "all %T": ("nm,s1 %T,s2 %T\n" + down(NM, A, B), "transmittance"),
    "all Abs": ("nm,s1 (Abs),s2 (Abs)\n" + down(NM, *ABSORBANCE[:2]), "--units absorbance"),
    "a setting below": ("nm,s1\n" + down(NM, A) + "\nMeasuring: Transmittance\n", "transmittance"),
    "SD alone": (headed("sd_{}"), "not reflectance"),
    "two series": (two_series("left{}", "right{}"), "'left', 'right'.*--series"),
    "renamed by pandas": (two_series("{}.1", "{}"), "twice"),
    "two long columns": (LONG.rename(columns={"reflectance": "u"}).assign(v=LONG["reflectance"] / 2), "'u', 'v'"),
    "0-255": (WIDE.assign(**(WIDE[BANDS] * 2.55).round()), "0-255"),
    "0-10,000": (lines(*(SKIN * 100).round()), "0-10,000"),
    "stacked rows": (TEXT + lines(["id", *NM - 20], *WIDE.values), "second header"),
    "stacked with prefixes": (TEXT + lines(["id", *[f"R{nm - 20}" for nm in NM]], *WIDE.values), "second header"),
    "stacked columns": ("nm,a\n" + down(NM, A) + "nm,b\n" + down(NM + 1, B), "second header"),
    "rows below columns": ("nm,a\n" + down(NM, A) + TEXT, "second header"),
    "rows above columns": (TEXT + "nm,a\n" + down(NM, A), "second header"),
    "absorbance and its raw readings": ("nm,Sample,Dark,Reference,Absorbance\n" + down(NM, *SKIN), "--units absorb"),
    "log(1/R)": ("nm,Log(1/R)\n" + down(NM, ABSORBANCE[0]), "--units absorbance"),
    "Kubelka-Munk": ("nm,F(R)\n" + down(NM, ABSORBANCE[0]), "not reflectance"),
    "ångströms": (down(NM * 10, A), "from 4000, is not in nm(?!.*--wavelengths)"),
    "metres": ("wavelength,R\n" + down(NM / 1e9, A), "not in nm"),
    "a cell too many": (lines(["id", *NM], *[[*row, 3] for row in WIDE.values]), "header has 32"),
    "a cell short": ("nm,a,b\n" + down(NM, A, B).replace(f"450,{A[5]},", "450,"), "450 nm has 2 cells"),
    "numbers above the header": (lines(["x", *A]) + TEXT, "row 1 has numbers above the header"),
    "a table of something else": ("age,weight\n31,70\n45,81\n52,64\n", "holds no spectra(?!.*--wavelengths)"),
    **{
        setting: (f"{setting}\nPixels,31\n\nnm,Processed\n" + down(NM, A), word)
        for setting, word in {
            "Technique,Absorbance": "--units absorbance",
            "Measure,Transmittance,Gain,2": "transmittance",
            "Messart: Transmission": "transmittance",
            "Photometric value = %T": "transmittance",
            "Y axis,Absorbance (AU)": "--units absorbance",
            "Experiment: Transmission mode, Slit: 2": "transmittance",
        }.items()
    },
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_what_the_file_leaves_open_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


PAIRED = "nm,a_mean,a_sd,b_mean,b_sd\n" + down(NM, A, A / 20, B, B / 20)
NEED_SERIES = {
    "two series": (two_series("left{}", "right{}"), "right", SKIN),
    "long form": (LONG.assign(chin=LONG["reflectance"] / 2), "Reflectance", SKIN),
    "endings": (PAIRED, "mean", [A, B]),
    "endings, all": (PAIRED, "all", [A, A / 20, B, B / 20]),
    "initials": ("nm,AB,SD\n" + down(NM, A, B), "all", [A, B]),
    "only initials": ("nm,RD,SE\n" + down(NM, A, B), "all", [A, B]),
    "some columns": ("nm,a1,transmittance,b1\n" + down(NM, A, A / 2, B), "a1,b1", [A, B]),
    "a column of the user's own": (labelled_rows("group", "SCE", "SCI"), "SCI", SKIN),
    "a misleading setting": ("Site: abs\n" + TEXT, "all", SKIN),
}


@pytest.mark.parametrize(("content", "series", "spectra"), NEED_SERIES.values(), ids=NEED_SERIES)
def test_series_settles_what_the_names_do_not(read, content, series, spectra):
    with pytest.raises(InputError, match="--series"):
        read(content)
    assert_holds(read(content, series=series), spectra)


def test_series_overrides_the_list_and_must_have_an_effect(read):
    assert_holds(read(labelled_rows("specular", "SCE", "SCI"), series="SCE"), SKIN * 0.6, IDS)
    assert_holds(read(two_series("{}", "SCE{}"), series="sce"), SKIN, IDS)
    with pytest.raises(InputError, match=r"no series.*'SCI'"):
        read(WIDE, series="SCI")


@pytest.mark.parametrize(
    ("content", "loss"),
    [
        (labelled_rows("specular", "SCE", "SCI"), "4 of the rows ('SCE')"),
        (two_series("T{}", "R{}"), "1 of the series ('T')"),
        ("nm,T,R,A\n" + down(NM, A / 2, A, B), "2 of the columns ('T', 'A')"),
        (TEXT + "# end\n", "1 of the lines without numbers ('# end')"),
    ],
)
def test_what_is_left_out_is_counted_and_is_a_warning(read, content, loss):
    with pytest.warns(LeftOutWarning, match=re.escape(loss)) as caught:
        assert f"left out {loss}" in read(content).attrs["description"]
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
def test_the_description_names_the_encoding_and_the_unused_bands(read):
    table = read(("Zoë\nnm,R%\n" + down([380, *NM, 720], [1, *A, 1])).encode("cp1252"))
    assert_holds(table, [A], ["in"])
    assert re.search("encoding: windows-1252.*2 outside 400-700 nm not used", table.attrs["description"])


def test_absorbance_is_read_when_asked_for(read):
    assert_holds(read(lines(NM, *ABSORBANCE), units="absorbance"), SKIN)
    assert_holds(read("nm,R,A\n" + down(NM, B, ABSORBANCE[0]), units="absorbance"), [A])
    assert "--units absorbance" in read(lines(NM, *ABSORBANCE)).attrs["description"]


def test_a_short_row_is_not_slid_along_a_longer_grid(read):
    rows = [[name, *spectrum, 50, 50, 0.3] for name, spectrum in zip(IDS, SKIN, strict=True)]
    del rows[1][5]
    table = read(lines(["id", *NM, 710, 720, "melanin"], *rows))
    assert table[FAULT].dropna().to_dict() == {1: "fewer than the table's 35 cells"}
    assert table[BANDS].isna().all(axis=1).tolist() == [False, True, False, False]


@pytest.mark.parametrize("ids", [["Иван", "Пётр", "а", "б"], ["Zoë", "李", "ä", "ß"]])
def test_utf8_is_never_taken_for_another_encoding(read, ids):
    many = pd.concat([WIDE.assign(id=ids)] * 50)
    assert list(read(many)["id"]) == ids * 50
