import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS, FAULT, WAVELENGTHS
from skinsim.data import cells
from skinsim.data.formats import text as text_format
from skinsim.data.tables import as_numbers, open_spectra, read_spectra
from skinsim.data.writing import EXTENSIONS, write_table

IDS = ["007", "1e3", "Zoë", "NA", "a, b", "x"]
reusing_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(scope="module")
def clean(issa):
    bands = issa[BANDS].head(6).round(2)
    return pd.concat([pd.DataFrame({"id": IDS, "subject": ["01", "02", "03"] * 2}), bands], axis=1)


@pytest.fixture
def read(tmp_path):
    """Save text, bytes, an array or a table, and read it."""

    def save_and_read(content, name="in.csv", header=True, **options):
        path = tmp_path / name
        if isinstance(content, np.ndarray):
            np.save(path := path.with_suffix(".npy"), content)
        elif isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif name.endswith(".parquet"):
            content.rename(columns=str).to_parquet(path)
        else:
            (content.to_excel if name.endswith(".xlsx") else content.to_csv)(path, index=False, header=header)
        return read_spectra(path, **options)

    return save_and_read


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(text_format, "CHUNK_TEXT", 2000)
    monkeypatch.setattr(cells, "CHUNK_CELLS", 400)


def assert_same(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-6)


def ramp(grid, rows=3):
    """Straight lines, which interpolation reproduces exactly."""
    return pd.DataFrame(np.add.outer(np.arange(rows), np.asarray(grid) / 20), columns=grid)


def in_columns(table):
    turned = table.set_index("id")[BANDS].T.rename(index=int)
    return turned.rename_axis(index="Wavelength (nm)", columns=None).reset_index()


def in_long_form(table):
    return table.melt(["id", "subject"], var_name="wavelength", value_name="reflectance")


@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz", "in.xlsx", "in.parquet"])
def test_every_layout_in_every_format(read, clean, name):
    assert_same(read(clean, name), clean)
    assert_same(read(clean.iloc[:, [0, 1, *range(32, 1, -1)]], name), clean)
    assert_same(read(in_columns(clean), name), clean.drop(columns="subject"))
    assert_same(read(in_columns(clean)[::-1].reset_index(drop=True), name), clean.drop(columns="subject"))
    assert_same(read(in_long_form(clean), name), clean)
    assert_same(read(in_long_form(clean.head(1)), name), clean.head(1))


@pytest.mark.parametrize("style", ["{}.0", "{}nm", "{} nm", "R{}", "nm{}", "R_{}", "X{}", "R({} nm)", "{},0"])
def test_headers(read, clean, style):
    assert_same(read(clean.rename(columns={band: style.format(band) for band in BANDS})), clean)


@pytest.mark.parametrize("name", ["ID", "Sample", "sample_id", "Sample Name", ""])
def test_id_names(read, clean, name):
    assert_same(read(clean.rename(columns={"id": name})), clean)


def test_other_columns_are_kept_apart_from_bands(read, clean):
    extra = {"D65": "a", "SD400": "0.10", "SD410": "1", "SD420": "2", FAULT: "mine"}
    table = read(clean.assign(**extra))
    assert table["SD400"][0] == "0.10"
    assert list(table)[:7] == ["id", "subject", "D65", "SD400", "SD410", "SD420", f"input_{FAULT}"]


@pytest.mark.parametrize(
    "mess",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode("cp1252"),
        lambda text: text.replace("\n", "\r"),
        lambda text: 'Skin study, "2024"\nRange,400,700\nExported on 1 2 2024\n\n' + text,
        lambda text: text.replace("\n", "\n\n,,,\n \n"),
        lambda text: text.replace("\n", ",,\n"),
        lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
        lambda text: text.replace(",", ", ").replace(",  ", ", "),
        lambda text: text.removeprefix("id,"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_messy_text_gives_the_clean_result(read, clean, mess):
    assert_same(read(mess(clean.to_csv(index=False, lineterminator="\n"))), clean)


@pytest.mark.parametrize("separator", [";", "\t", ",", "|", " "])
@pytest.mark.parametrize("decimal", [".", ","])
def test_separators_and_decimal_commas(read, clean, separator, decimal):
    def text(table):
        return table.to_csv(index=False, sep=separator, decimal=decimal)

    assert_same(read(text(clean)), clean)
    if separator != decimal:
        assert_same(read(text(in_columns(clean.head(1)))), clean.head(1).drop(columns="subject"))


def test_spectra_in_columns_may_be_numbered_like_wavelengths(read):
    values = ramp(WAVELENGTHS, 320).set_axis(range(390, 710)) / 5
    table = read(values.T.rename_axis("wavelength").reset_index())
    assert table["id"][0] == "390"
    np.testing.assert_allclose(table[BANDS], values)


def test_numpy_text_with_aligned_columns(clean, tmp_path):
    np.savetxt(tmp_path / "in.txt", clean[BANDS], "%8.3f", header=" ".join(BANDS))
    assert_same(read_spectra(tmp_path / "in.txt")[BANDS], clean[BANDS])


@pytest.mark.parametrize("grid", [WAVELENGTHS, range(380, 1000, 2), range(380, 780, 2)])
@pytest.mark.parametrize("form", ["bare", "numbered", "array", "parquet", "xlsx"])
def test_known_grids_need_no_header(read, grid, form):
    bare = pd.DataFrame(ramp(grid).to_numpy() / 100)
    name = f"in.{form}" if form in ("parquet", "xlsx") else "in.csv"
    table = read(bare.to_numpy() if form == "array" else bare, name, header=form != "bare")
    assert list(table["id"]) == ["1", "2", "3"]
    np.testing.assert_allclose(table[BANDS], ramp(WAVELENGTHS))


def test_other_grids_need_wavelengths(read):
    values = ramp(range(780, 379, -5))
    with pytest.raises(InputError, match=r"81 .*--wavelengths"):
        read(values, header=False)
    np.testing.assert_allclose(read(values, header=False, wavelengths="780:380:-5")[BANDS], ramp(WAVELENGTHS))
    for idle in ("400:700:10", "780:380:-5"):
        with pytest.raises(InputError, match="Leave out --wavelengths"):
            read(values, wavelengths=idle)
    for bad in ["400:700", "400:700:0", "400:700:7", "a:b:c", "nan:inf:1"]:
        with pytest.raises(InputError, match="START:STOP:STEP"):
            read(values, wavelengths=bad)


def test_a_damaged_first_row_is_not_taken_for_a_header(read):
    for damage in [np.nan, 999.0, "error"]:
        values = ramp(WAVELENGTHS).astype(object)
        values.iloc[0, 1:] = damage
        table = read(values, header=False)
        np.testing.assert_allclose(table["400"], [20, 21, 22])


def test_arrays_of_one_and_three_dimensions(read, small_chunks):
    values = ramp(WAVELENGTHS, 60).to_numpy()
    np.testing.assert_allclose(read(values[0])[BANDS], values[:1])
    np.testing.assert_allclose(read(np.asfortranarray(values.reshape(6, 10, 31)))[BANDS], values)


@reusing_folder
@given(start=st.floats(350, 400), descending=st.booleans(), seed=st.integers(0, 99))
def test_a_shifted_10_nm_grid_is_interpolated_linearly(read, start, descending, seed):
    grid = np.arange(start, 720, 10).round(2)
    values = pd.DataFrame(np.random.default_rng(seed).uniform(5, 60, (2, len(grid))), columns=grid)
    table = read(values.iloc[:, ::-1] if descending else values)
    np.testing.assert_allclose(table[BANDS], [np.interp(WAVELENGTHS, grid, row) for row in values.values])


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (range(460, 701, 10), "do not cover"),
        (range(400, 697, 2), "do not cover"),
        (range(400, 701, 20), "between 400 and 420 nm"),
        (range(400, 701, 100), "too coarse"),
        ([*WAVELENGTHS, 550], "550 nm occurs twice"),
    ],
)
def test_unusable_grids(read, grid, message):
    with pytest.raises(InputError, match=message):
        read(ramp(grid))
    with pytest.raises(InputError, match=message):
        read(ramp(grid).T.rename_axis("nm").reset_index())


def test_faults_stay_in_their_rows(read):
    values = ramp(range(380, 721, 5), 8).astype(object)
    changes = [(450, "oops"), (450, None), (450, np.inf), (455, None), (455, -1), (455, -np.inf), (390, "x")]
    for row, (wavelength, value) in enumerate(changes):
        values.loc[row, wavelength] = value
    table = read(values)
    np.testing.assert_array_equal(table["450"], [np.nan, np.nan, np.inf, np.nan, -1, -np.inf, 28.5, 29.5])
    assert table[FAULT].dropna().to_dict() == {
        0: "non-numeric value 'oops' at 450 nm",
        3: "missing value at 455 nm",
        4: "reflectance of 0% or less at 455 nm",
        5: "infinite value at 455 nm",
    }


def test_short_and_long_rows_are_kept(read, clean):
    table = read(clean.to_csv(index=False) + "short,1,20\n" + "long,1" + ",20" * 32 + "\n")
    assert list(table["id"]) == [*IDS, "short", "long"]
    assert table["700"][6:].isna().all()
    assert table[FAULT][7] == "more than the table's 33 cells"


def test_long_form(read, clean, monkeypatch):
    long = in_long_form(clean)
    assert_same(read(pd.concat([long, long.head(1)])), clean)
    assert read(long.drop(index=6))["410"].isna().tolist() == [True] + [False] * 5
    finer = pd.DataFrame([["x", "03", 405, 15.0]], columns=long.columns)
    assert_same(read(pd.concat([long, finer])), clean)
    with pytest.raises(InputError, match="'007' has two different values at 400 nm"):
        read(pd.concat([long, long.head(1).assign(reflectance=9)]))
    monkeypatch.setattr(cells, "MAX_HELD_CELLS", 100)
    with pytest.raises(InputError, match="limited to 100 cells"):
        read(long)


@reusing_folder
@given(rows=st.integers(1, 6), band=st.integers(0, 30), stray=st.floats(-1e6, 1e6), fraction=st.booleans())
def test_a_stray_value_cannot_flip_the_units(read, clean, rows, band, stray, fraction):
    values = clean[BANDS].to_numpy()[:rows] / (100 if fraction else 1)
    values[0, band] = stray
    assert f"{'fraction' if fraction else 'percent'} (detected)" in read(values).attrs["description"]


def test_dark_spectra_at_the_start_cannot_flip_the_units(read, issa, small_chunks):
    values = np.vstack([np.full((40, 31), 0.3), issa[BANDS][:2] / 100, issa[BANDS][:100]])
    np.testing.assert_allclose(read(values)[BANDS], values)


def test_mixed_units_are_refused_unless_given(read, issa, small_chunks):
    values = np.vstack([issa[BANDS][:90] / 100, issa[BANDS][:10]])
    with pytest.raises(InputError, match=r"mixed: 10 spectra are in percent \(first: number 91\)"):
        read(values)
    np.testing.assert_allclose(read(values, units="percent")[BANDS], values)


def test_percent_signs(read, clean):
    assert_same(read(clean.assign(**{band: clean[band].astype(str) + "%" for band in BANDS})), clean)
    fractions = (clean[BANDS] / 100).astype(object)
    fractions.loc[0, "400"] = "12,5 %"
    np.testing.assert_allclose(read(fractions)["400"], [12.5, *clean["400"][1:]])


def test_workbook_with_notes_margins_and_typed_cells(clean, tmp_path):
    typed = clean.assign(id=range(6), subject=[1, "b"] * 3, day=pd.Timestamp("2024-01-02"), dose=[1, 2.5] * 3)
    with pd.ExcelWriter(tmp_path / "in.xlsx") as book:
        pd.DataFrame({"Notes": ["see the next sheet"]}).to_excel(book, sheet_name="Notes")
        typed.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    with pytest.warns(UserWarning, match="1 of the sheets"):
        table = read_spectra(tmp_path / "in.xlsx")
    assert "'Data'" in table.attrs["description"]
    assert table.iloc[1, :4].tolist() == ["1", "b", pd.Timestamp("2024-01-02").date(), 2.5]
    assert_same(table[BANDS], clean[BANDS])


@reusing_folder
@given(notes=st.lists(st.text('ab,;"\n', max_size=8).map(lambda text: f"<{text}>"), min_size=40, max_size=40))
def test_chunk_borders_change_nothing(read, issa, small_chunks, notes):
    table = issa[["id", *BANDS]].head(40).round(2)
    table.insert(1, "note", notes)
    assert_same(read(table), table)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_outputs_read_back_in_uniform_chunks(issa, tmp_path, small_chunks, extension):
    table = issa[["id", "site", *BANDS]].head(50).assign(count=pd.array([1] * 49 + [None]))
    write_table(table, path := tmp_path / f"out{extension}")
    file = open_spectra(path)
    chunks = list(file.chunks())
    assert file.size == 50 and len(chunks) > 1
    assert all(chunk.dtypes.equals(chunks[0].dtypes) for chunk in chunks)
    assert_same(pd.concat(chunks)[["id", "site", *BANDS]], table.drop(columns="count"))
    with pytest.raises(InputError, match="limit of 49 spectra"):
        read_spectra(path, limit=49)


@pytest.mark.parametrize(
    "content", [b"", b"\n \n", b"Dear all,\nhello", bytes(range(256)) * 9, ",".join(BANDS), np.array([{}])]
)
def test_files_without_spectra(read, content):
    with pytest.raises(InputError, match=r"in\.(csv|npy): "):
        read(content)


@pytest.mark.parametrize("name", ["in.csv.gz", "in.xlsx", "in.parquet", "in.npy"])
def test_missing_and_truncated_files(read, clean, tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: No such file"):
        read_spectra(tmp_path / name)
    read(clean[BANDS].to_numpy() if name == "in.npy" else clean, name)
    with pytest.raises(InputError, match=f"{name}: the file is damaged"):
        read((tmp_path / name).read_bytes()[:-40], name)


@pytest.mark.parametrize(("ending", "message"), [(b'"open,1\n', "line 102"), (b"Zo\xeb,1\n", "UTF-8")])
def test_late_faults(read, issa, small_chunks, ending, message):
    text = issa[["id", *BANDS]].head(100).to_csv(index=False).encode()
    with pytest.raises(InputError, match=rf"in\.csv: .*{message}"):
        read(text + ending, units="percent")


def test_as_numbers():
    assert as_numbers(pd.Series(["1,5", "2"])).tolist() == [1.5, 2]
    assert as_numbers(pd.Series([1, 2], index=[5, 6])).to_dict() == {5: 1, 6: 2}
    for column in (["1", "cheek"], [True, False], [None, None], pd.to_datetime(["2024-01-02"])):
        assert as_numbers(pd.Series(column)) is None


def test_original_files(originals, issa, bioskin):
    assert_same(read_spectra(next((originals / "issa").glob("*.xlsx")))[BANDS], issa[BANDS])
    assert_same(read_spectra(originals / "bioskin"), bioskin)
    averaged = read_spectra(originals / "bioskin/spectra.csv.gz")[BANDS]
    assert 0 < (averaged - bioskin[BANDS]).abs().to_numpy().mean() < 0.05


def test_very_dark_spectra_in_either_unit(read, originals):
    wide = pd.read_parquet(originals / "bioskin/wide_120k.parquet").sort_values("700")[BANDS].to_numpy(float)
    for values in (wide, wide[:3000]):
        np.testing.assert_allclose(read(values)[BANDS], 100 * values)
        np.testing.assert_allclose(read(100 * values)[BANDS], 100 * values)


def test_wavelengths_in_micrometres_are_not_taken_for_a_spectrum(tmp_path):
    np.savetxt(tmp_path / "um.csv", [WAVELENGTHS / 1000, np.linspace(0.1, 0.5, 31) ** 2], fmt="%.4g", delimiter=",")
    np.testing.assert_allclose(read_spectra(tmp_path / "um.csv")[BANDS], [100 * np.linspace(0.1, 0.5, 31) ** 2], 1e-3)
