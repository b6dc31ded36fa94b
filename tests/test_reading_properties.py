"""Whatever the layout and whatever stands beside the spectra, the result is right or a refusal."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st
from reading_tools import IDS, SKIN, WIDE, assert_holds, saved
from test_reading_formats import READ

from skinsim import InputError
from skinsim.core.spectra import BANDS, WAVELENGTHS
from skinsim.data.quantities import NAMES, kind_of
from skinsim.data.tables import read_spectra

pytestmark = pytest.mark.filterwarnings("ignore::skinsim.data.account.LeftOutWarning")
many = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
RIGHT = ["R", "reflectance", "Reflectance (%)", "%R", "mean", "refl", "total_reflectance"]
WRONG = ["T", "transmittance", "%T", "sd", "std", "counts", "dark", "absorbance", "stderr"]
GRIDS = [WAVELENGTHS, np.arange(360, 741, 10), np.arange(780, 379, -5), np.arange(401.1, 700, 2.7).round(1)]
EXTRAS = {"2024": 1, "site": "left cheek", "melanin": [0.1, 0.2, 0.3, 0.4], "T": 300, "x": [410, 420, 430, 440]}
TITLES = ["", "Skin study 2024\n", "Range,400,700\n\n", "Operator: A. N.\nIntegration time,100\n\n"]


@st.composite
def tables(draw):
    """The known spectra, in any layout, with series and columns that are not them."""
    grid, scale = draw(st.sampled_from(GRIDS)), draw(st.sampled_from([1, 100]))
    values = np.array([np.interp(grid, WAVELENGTHS, spectrum) for spectrum in SKIN]) / scale
    series = {draw(st.sampled_from(RIGHT)): values}
    series |= dict.fromkeys(draw(st.sets(st.sampled_from(WRONG), max_size=2).map(sorted)), values * 0.6)
    series = {name: series[name] for name in draw(st.permutations(list(series)))}
    extras = {name: EXTRAS[name] for name in draw(st.sets(st.sampled_from(list(EXTRAS)), max_size=3).map(sorted))}
    people = pd.DataFrame({"id": IDS} | {name: cells for name, cells in extras.items() if name not in series})

    layout = draw(st.sampled_from(["rows", "columns", "long", "labelled rows"]))
    if layout == "rows":
        style = draw(st.sampled_from(["{0}_{1:g}", "{1:g}nm ({0})", "{1:g} {0}"]))
        parts = [pd.DataFrame(cells, columns=[style.format(name, nm) for nm in grid]) for name, cells in series.items()]
        return pd.concat(draw(st.permutations([people, *parts])), axis=1)
    if layout == "labelled rows":
        parts = [people.assign(quantity=name).join(pd.DataFrame(cells, columns=grid)) for name, cells in series.items()]
        return pd.concat(parts)
    if layout == "columns":
        columns = [[name, *cells[at]] for at in range(len(IDS)) for name, cells in series.items()]
        return pd.DataFrame(
            np.array([["Wavelength (nm)", *grid], *columns], object).T, columns=["", *np.repeat(IDS, len(series))]
        )
    long = people.merge(pd.Series(grid, name="nm"), how="cross")
    long = long.assign(**{name: cells.ravel() for name, cells in series.items()})
    return long[draw(st.permutations(list(long)))]


@many
@given(
    table=tables(),
    title=st.sampled_from(TITLES),
    marks=st.sampled_from([",.", ";,", "\t.", "\t,"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    footer=st.sampled_from(["", "\nExported by some tool\n"]),
)
def test_known_spectra_among_distractors_are_read_right(tmp_path, table, title, marks, encoding, footer):
    text = title + table.to_csv(index=False, sep=marks[0], decimal=marks[1]) + footer
    result = read_spectra(saved(tmp_path / "in.csv", text.encode(encoding)))
    assert_holds(result, SKIN)
    assert [name.split()[0] for name in result["id"]] == IDS


@many
@given(table=tables(), data=st.data())
def test_a_lost_or_gained_cell_never_gives_wrong_numbers(tmp_path, table, data):
    rows = [line.split(",") for line in table.to_csv(index=False).splitlines()]
    row = data.draw(st.sampled_from(rows[1:]))
    place = data.draw(st.integers(0, len(row) - 1))
    row[place : place + 1] = data.draw(st.sampled_from([[], [row[place], "7"]]))
    try:
        result = read_spectra(saved(tmp_path / "in.csv", "\n".join(map(",".join, rows))))
    except InputError:
        return event("refused")
    judged = result[result.iloc[:, -32:].select_dtypes(float).notna().all(axis=1)]
    assert_holds(judged, SKIN[[IDS.index(name.split()[0]) for name in judged["id"]]])


@many
@given(content=st.sampled_from([case[0] for case in READ.values() if isinstance(case[0], str)]), data=st.data())
def test_a_mangled_export_is_read_or_refused_and_nothing_else(tmp_path, content, data):
    start = data.draw(st.integers(0, min(len(content), 400)))
    stop = start + data.draw(st.sampled_from([0, 1, 5, 60, len(content)]))
    mangled = content[:start] + data.draw(st.text(',;\t\n "#0e.-%', max_size=4)) + content[stop:]
    with suppress(InputError):
        assert len(read_spectra(saved(tmp_path / "in.txt", mangled))) > 0


LISTED = [name for lists in NAMES.values() for names in lists for name in names.split(", ")]
WORDS = [*LISTED, "%R", "K.S.", "baseline", "id", "name", "nm", "wavelength", "400", "0.5", "end", "#", "Mode:", "é"]


def some_text(random):
    """Listed names, alone and within others, among whatever else means something in a table."""
    words = random.choice(WORDS, random.choice([1, 1, 2, 3]))
    return random.choice([*' _-,;\t"\n', " (", ": "]).join(random.choice([word, word.upper()]) for word in words)


@pytest.mark.parametrize("layout", ["rows", "columns", "columns with a row of notes", "long", "folder"])
def test_no_text_in_ids_names_or_carried_columns_changes_the_spectra(tmp_path, layout):
    random, read = np.random.default_rng(0), 0
    for trial in range(trials := 15 if layout == "folder" else 50):
        ids = list(dict.fromkeys(some_text(random) for _ in range(12)))[:4]
        notes = random.choice([some_text(random) for _ in range(random.integers(1, 5))], 4)
        table, path = WIDE.assign(id=ids, note=notes)[["id", "note", *BANDS]], tmp_path / f"{trial}.csv"
        if layout.startswith("columns") and all(map(kind_of, ids)):  # a whole row of listed names is the exception
            continue
        if layout == "folder":
            path.mkdir()
            for number, name in enumerate(ids):
                saved(path / f"{number} {re.sub(r'[^\w %]', '', name)}.csv", WIDE[number : number + 1])
        elif layout.startswith("columns"):
            turned = table.set_index("id").T.rename_axis(index="nm", columns=None)
            saved(path, turned.iloc[int(layout == "columns") :].to_csv(sep=random.choice([*",;\t"])))
        else:
            table = table if layout == "rows" else table.melt(["id", "note"], var_name="nm", value_name="R")
            saved(path, table.to_csv(index=False, sep=random.choice([*",;\t"])))
        with suppress(InputError):
            np.testing.assert_allclose(read_spectra(path)[BANDS], SKIN, err_msg=f"{ids} {notes}")
            read += 1
    assert read > trials / 3
