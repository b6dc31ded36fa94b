import os
import signal
import stat
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skinsim.cli.outputs import destination
from skinsim.core.errors import InputError
from skinsim.data import writing
from skinsim.data.writing import EXTENSIONS, check_output, replacing, write_table

TABLE = pd.DataFrame({"id": ["007", "b"], "score": [1.5, 2.5]})
RISKY = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "{=1}", "https://example.org", "<r><t>x</t></r>"]


def read_back(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    if path.suffix == ".xlsx":
        return pd.read_excel(path, dtype=str)
    return pd.read_csv(path, dtype=str, sep="\t" if path.suffix == ".tsv" else ",")


@pytest.mark.parametrize("extension", [*EXTENSIONS, ".CSV"])
def test_chunks_make_one_table(tmp_path, extension):
    first = TABLE.assign(verdict=pd.Categorical(["x", "y"]), note=None, score=[np.nan, -np.inf])
    second = TABLE.assign(verdict=pd.Categorical(["z", "z"]), note=[1, "two"])
    write_table(iter([first, second]), path := tmp_path / "new" / f"out{extension}")
    table = read_back(path)
    assert list(table["id"]) == ["007", "b"] * 2
    assert list(table["verdict"]) == ["x", "y", "z", "z"]
    assert list(table["note"].fillna("")) == ["", "", "1", "two"]
    np.testing.assert_array_equal(table["score"].astype(float), [np.nan, -np.inf, 1.5, 2.5])


def test_workbook_text_stays_text(tmp_path):
    write_table(pd.DataFrame({"=name": RISKY}), tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=name", *RISKY]
    assert all(cell.data_type == "s" and cell.hyperlink is None for cell in cells)


def test_csv_defuses_only_formulas(tmp_path):
    harmless = ["-1.5", "+2", "-1,5", "-1e-3", "-5%", "-", "a=b"]
    write_table(pd.DataFrame({"=name": pd.Categorical(RISKY[:6] + harmless)}), tmp_path / "out.csv")
    assert list(read_back(tmp_path / "out.csv")["'=name"]) == [f"'{text}" for text in RISKY[:6]] + harmless


@given(st.lists(st.floats(), min_size=1))
def test_csv_keeps_every_digit(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "digits.csv"
    write_table(pd.DataFrame({"id": "a", "x": values}), path)
    np.testing.assert_array_equal(read_back(path)["x"].map(float), values)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, extension):
    def chunks():
        yield TABLE
        raise KeyboardInterrupt

    (path := tmp_path / f"out{extension}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(chunks(), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_writers_of_one_path_do_not_meet(tmp_path):
    with replacing(path := tmp_path / "fit.npz") as one, replacing(path) as other:
        one.write_text("one")
        other.write_text("other")
        assert not path.exists()
    (plain := tmp_path / "plain").touch()
    assert path.read_text() == "one" and path.stat().st_mode == plain.stat().st_mode


def test_unusable_outputs(tmp_path):
    (source := tmp_path / "parameters.csv").touch()
    (tmp_path / "soft.csv").symlink_to(source)
    os.link(source, tmp_path / "hard.csv")
    for name in ("parameters.csv", "soft.csv", "hard.csv"):
        for inputs in ([source], [tmp_path]):
            with pytest.raises(InputError, match="would replace the input"):
                write_table(TABLE, tmp_path / name, inputs)
    for name, message in [("a.json", "unknown"), (".", "must be a file"), ("hard.csv/a.csv", "not a folder")]:
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / name)


def test_what_excel_cannot_hold_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="too long"):
        write_table(TABLE.assign(id="x" * 40_000), tmp_path / "out.xlsx")
    monkeypatch.setattr(writing, "EXCEL_ROWS", 4)
    with pytest.raises(InputError, match="holds 3 rows"):
        write_table([TABLE, TABLE], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_workbook_that_cannot_fit_is_refused_before_the_work(tmp_path):
    with (
        pytest.raises(InputError, match="1,048,575 rows"),
        destination(Namespace(output=tmp_path / "a.XLSX"), "", [], 2**20),
    ):
        pytest.fail("the work began")
    check_output(tmp_path / "a.xlsx", rows=2**20 - 1)
    check_output(tmp_path / "a.csv", rows=2**20)


@pytest.mark.parametrize("extension", [".xlsx", ".csv"])
def test_long_integers_stay_exact(tmp_path, extension):
    columns = {"int64": [10**15 + 1, -(2**63) + 1, 7], "uint64": [2**64 - 1, 1, 2], "longer": [10**30 + 1, 1, 2]}
    write_table(pd.DataFrame(columns), path := tmp_path / f"out{extension}")
    assert read_back(path).map(int).to_dict("list") == columns
    if extension == ".xlsx":
        assert [cell.data_type for cell in openpyxl.load_workbook(path).active["A"][1:]] == ["s", "s", "n"]


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions(tmp_path, extension, mode):
    (path := tmp_path / f"out{extension}").touch()
    path.chmod(mode)
    write_table(TABLE, path)
    assert stat.S_IMODE(path.stat().st_mode) == mode and len(read_back(path)) == 2


def test_a_private_file_is_private_while_it_is_rewritten(tmp_path):
    (path := tmp_path / "out.csv").touch(0o600)
    with replacing(path) as temporary:
        temporary.write_text("secret")
        assert stat.S_IMODE(temporary.stat().st_mode) == 0o600


def test_runs_side_by_side_get_a_default_name_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("made.csv").write_text("mine")
    with destination(Namespace(output=None), "made", []) as first:
        with destination(Namespace(output=None), "made", []) as second:
            write_table(TABLE, second)
        with pytest.raises(KeyboardInterrupt), destination(Namespace(output=None), "made", []):
            raise KeyboardInterrupt
        write_table(TABLE, first)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["made-2.csv", "made-3.csv", "made.csv"]
    assert Path("made.csv").read_text() == "mine"


def test_sigterm_leaves_no_partial_file(tmp_path, faces):
    faces[::40].to_csv(tmp_path / "reference.csv", index=False)
    command = [sys.executable, "-m", "skinsim", "generate", "-n", "5000000", "--reference", "reference.csv"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None and not list(tmp_path.glob(".partial-*")):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["reference.csv"]


def test_a_closed_pipe_ends_a_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "skinsim", "report", "--list-parameters"]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (128 + signal.SIGPIPE, b"")
