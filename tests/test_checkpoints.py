import json
import logging
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import skinsim
from skinsim.checkpoints import Checkpoints, code, files
from skinsim.checkpoints.keys import digest
from skinsim.core.spectra import BANDS, as_array
from skinsim.filters.registry import METHODS
from skinsim.fitting import fit_to_records, unfitted_filter
from skinsim.paper import formatting
from skinsim.settings import Settings


@pytest.fixture
def events(caplog):
    caplog.set_level(logging.INFO, "skinsim")

    def since_last_asked():
        messages = list(caplog.messages)
        caplog.clear()
        return messages

    return since_last_asked


@pytest.mark.parametrize("method", METHODS)
def test_a_stored_filter_gives_the_fresh_ones_results(tmp_path, faces, bioskin, method, events):
    fresh = fit_to_records(method, unfitted_filter(method, Settings()), faces[::8], Checkpoints(tmp_path))
    assert all(message.startswith("Fitted") for message in events())
    stored = fit_to_records(method, unfitted_filter(method, Settings()), faces[::8], Checkpoints(tmp_path))
    assert {message.split(":")[0] for message in events()} == {"Checkpoint reused"}
    pd.testing.assert_frame_equal(stored.explain(bioskin), fresh.explain(bioskin), check_exact=True)
    for path in tmp_path.glob("*.npz"):
        assert all(array.dtype != object for array in np.load(path, allow_pickle=False).values())


def test_a_new_quantile_refits_neither_part_of_the_two_stage_filter(tmp_path, faces, events):
    first = fit_to_records("x", skinsim.TwoStageFilter(), faces[::8], Checkpoints(tmp_path))
    events()
    second = fit_to_records("x", skinsim.TwoStageFilter(stage2_quantile=0.5), faces[::8], Checkpoints(tmp_path))
    assert events() == ["Checkpoint reused: stage1-mixture", "Checkpoint reused: bvcm"]
    assert second.threshold_ < first.threshold_


def test_data_and_settings_are_in_the_key(tmp_path, faces, events):
    store, values = Checkpoints(tmp_path), as_array(faces[:100]).copy()
    store.fit("x", skinsim.PointwiseFilter(), values)
    store.fit("x", skinsim.PointwiseFilter((0.1, 0.9)), values)
    values[50, 3] += 1e-9
    store.fit("x", skinsim.PointwiseFilter(), values)
    assert events() == ["Fitted: x"] * 3
    store.fit("y", skinsim.PointwiseFilter(), values)
    again = Checkpoints(tmp_path)
    again.fit("x", skinsim.PointwiseFilter(), np.asfortranarray(values))
    assert (store.fitted, store.reused, again.fitted, again.reused) == ({"x", "y"}, set(), set(), {"x"})


def forget_code():
    for function in (code.digest_of, code.library_versions):
        function.cache_clear()


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the package for the keys to read, which a test can edit."""
    copy = shutil.copytree(code.PACKAGE, tmp_path / "skinsim", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code, "PACKAGE", copy)
    forget_code()
    yield copy
    forget_code()


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("models/bvcm/model.py", {"fit", "paper"}),
        ("core/pigments.csv", {"fit", "paper"}),
        ("fitting.py", {"fit", "paper"}),
        ("paper/formatting.py", {"paper"}),
        ("paper/study.py", {"paper"}),
        ("api/check.py", {"paper"}),
        ("settings.py", {"paper"}),
        ("data/files/issa.parquet", {"paper"}),
        ("cli/check.py", set()),
        ("render/runner.py", set()),
        ("plots/style.py", set()),
    ],
)
def test_only_the_code_behind_a_result_is_in_its_key(tmp_path, package, faces, file, stale):
    def fitted():
        store = Checkpoints(tmp_path / "store")
        store.fit("fit", skinsim.PointwiseFilter(), as_array(faces[:100]))
        store.call("paper", callable, formatting.pct)
        return store.fitted

    fitted()
    with (package / file).open("a") as source:
        source.write("# edited")
    forget_code()
    assert fitted() == stale


def test_the_libraries_versions_are_in_the_key(tmp_path, package, monkeypatch, events):
    store = Checkpoints(tmp_path)
    store.call("x", sum, (1, 2))
    monkeypatch.setattr(np, "__version__", "9.9")
    forget_code()
    store.call("x", sum, (1, 2))
    (newer := tmp_path / "site" / "umap_learn-9.9.dist-info").mkdir(parents=True)
    (newer / "METADATA").write_text("Name: umap-learn\nVersion: 9.9\n")
    monkeypatch.syspath_prepend(newer.parent)
    forget_code()
    store.call("x", sum, (1, 2))
    assert events() == ["Fitted: x"] * 3


def test_a_notebooks_own_function_does_not_go_stale(tmp_path):
    store, notebook = Checkpoints(tmp_path), {"__name__": "__main__"}

    def after(cell):
        exec(cell, notebook)
        return store.call("x", notebook["f"], 10)

    assert after("k = 1\ndef g(x): return x + k\ndef f(x): return g(x) if x else f(1)") == 11
    assert after("k = 2") == 12
    assert after("def g(x): return x * k") == 20
    assert after("def f(x, more=1): return x + more") == 11
    assert after("def f(x, more=3): return x + more") == 13
    assert not store.reused
    assert after("unrelated = 1") == 13 and store.reused


CLASSES = """
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple
import skinsim
class Base:
    def inherited(self): return 1
class Mine(Base):
    constant = 1
    def __init__(self): self.own = 1
    def method(self): return 1 + super().inherited()
    @property
    def shown(self): return 1
    @cached_property
    def kept(self): return 1
    @staticmethod
    def static(): return 1
    @classmethod
    def bound(cls): return 1
@dataclass
class Record:
    plain: int = 1
    made: int = field(default_factory=lambda: 1)
class Pair(NamedTuple):
    first: int
    def second(self): return 1
class Narrow(skinsim.PointwiseFilter):
    def fit(self, X, extra=None): return 1
@cache
def cached(): return 1
def total():
    mine, record = Mine(), Record()
    members = mine.constant + mine.own + mine.method() + mine.shown + mine.kept + mine.static() + mine.bound()
    return members + record.plain + record.made + Pair(0).second() + Narrow().fit(0) + cached()
"""


def test_a_change_anywhere_in_a_notebooks_class_gives_the_new_result(tmp_path):
    store = Checkpoints(tmp_path)

    def result(source):
        exec(source, notebook := {"__name__": "__main__"})
        return store.call("x", notebook["total"])

    assert result(CLASSES) == 13
    for place in (place for place, letter in enumerate(CLASSES) if letter == "1"):
        assert result(f"{CLASSES[:place]}2{CLASSES[place + 1 :]}") == 14, CLASSES[:place].splitlines()[-1]
    assert not store.reused
    assert result(CLASSES) == 13 and store.reused


def stored_again(folder, value):
    files.save(folder / "x.npz", "key", value)
    return files.load(folder / "x.npz", "key")


KEYS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()


@given(st.recursive(KEYS, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner)))
@example({400: 1.0, (1, "a"): [np.float32(2), {3}], "array": ["array", "array0"]})
def test_plain_values_come_back_as_they_went_in(tmp_path_factory, value):
    assert repr(stored_again(tmp_path_factory.mktemp("store"), value)) == repr(value)


def test_tables_come_back_as_they_went_in(tmp_path):
    table = pd.DataFrame(
        {
            400: [0.5, np.nan],
            "text": ["a", None],
            "words": pd.Series(["a", "b"], dtype=object),
            "mixed": [1, "1"],
            "count": pd.array([1, None], "Int64"),
            "tone": pd.Categorical(["b", None], ["b", "a"], ordered=True),
            "day": pd.to_datetime(["2020-01-01", None]),
        }
    )
    table.attrs["description"] = "read"
    indexed = table.set_index(["tone", "text"])
    for frame in (
        table,
        indexed,
        indexed.T[:1],
        table[:0],
        table[[]],
        table[[400, 400]][::-1],
        table.set_index("tone"),
    ):
        pd.testing.assert_frame_equal(again := stored_again(tmp_path, frame), frame, check_index_type=True)
        assert again.attrs == frame.attrs
    pd.testing.assert_series_equal(stored_again(tmp_path, indexed["count"]), indexed["count"])


def test_a_result_that_cannot_be_stored_is_returned_whole(tmp_path, events):
    assert Checkpoints(tmp_path).call("x", np.ma.masked_less, np.arange(3), 1).tolist() == [None, 1, 2]
    assert "MaskedArray cannot be stored" in events()[-1]


def test_values_that_a_function_carries_are_in_the_key(tmp_path):
    def adder(k):
        return lambda x: x + k

    functions = [adder(1), adder(2), partial(pow, exp=2), partial(pow, exp=3)]
    assert [Checkpoints(tmp_path).call("x", function, 10) for function in functions] == [11, 12, 100, 1000]
    with pytest.raises(TypeError, match="cannot depend on a Generator"):
        Checkpoints(tmp_path).call("x", str, np.random.default_rng(0))


def test_different_values_have_different_digests():
    table = pd.DataFrame({"a": [1, 2]})
    values = [1, "1", 1.5, None, (1, 2), ((1,), 2), (1, (2,)), {"a": 1}, {"b": 1}, np.zeros((2, 3)), np.zeros((3, 2))]
    values += [np.zeros(6), np.zeros(6, int), np.array(["a"], object), table, table["a"], table[::-1], table.T]
    values += [np.array([1], object), np.array(["1"], object), table.astype("category")]
    assert len(set(map(digest, values))) == len(values)


def foreign_class(path):
    manifest = json.loads(np.load(path)["manifest"].item())
    manifest["result"] = ["record", "skinsim.checkpoints", "Checkpoints", ["dict"]]
    np.savez(path, manifest=json.dumps(manifest))


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-40]),
        lambda path: path.write_bytes(path.read_bytes().replace(np.float64(7).tobytes(), np.float64(8).tobytes())),
        lambda path: np.savez(path, manifest=json.dumps({"key": "another", "result": 1})),
        foreign_class,
    ],
)
def test_a_damaged_checkpoint_is_refitted_and_mended(tmp_path, damage, events):
    store = Checkpoints(tmp_path)
    store.call("x", np.arange, 1000.0)
    damage(*tmp_path.glob("*.npz"))
    assert np.array_equal(store.call("x", np.arange, 1000.0), np.arange(1000.0))
    store.call("x", np.arange, 1000.0)
    assert events() == ["Fitted: x", "Fitted: x", "Checkpoint reused: x"]


def test_a_folder_that_cannot_be_written_costs_only_the_reuse(tmp_path):
    (tmp_path / "file").touch()
    assert Checkpoints(tmp_path / "file" / "cache").call("x", sum, (1, 2)) == 3


def test_runs_side_by_side_fit_once(tmp_path, faces, events):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: Checkpoints(tmp_path).fit("x", skinsim.BVCM(), faces[BANDS].values), "abc"))
    assert sorted(events()) == ["Checkpoint reused: x", "Checkpoint reused: x", "Fitted: x"]


BOTH_AT_WORK = threading.Barrier(2, timeout=20)


def in_pairs(number):
    BOTH_AT_WORK.wait()  # passes only while each thread is computing something
    return -number


def test_runs_side_by_side_share_a_list_of_calls(tmp_path, events):
    calls = {"a": [1], "b": [2]}
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: Checkpoints(tmp_path).call_each("x", in_pairs, calls), "12"))
    assert [list(result.items()) for result in results] == [[("a", -1), ("b", -2)]] * 2
    assert events().count("Fitted: x") == 2


def test_a_variable_that_is_only_named_like_an_attribute_is_not_in_the_key(tmp_path):
    notebook = {"__name__": "__main__"}
    exec("def total(values): return values.sum() + extra", notebook)
    for variables, is_reused in (({"extra": 1}, False), ({"sum": 2}, True), ({"extra": 2}, False)):
        notebook |= variables
        store = Checkpoints(tmp_path)
        assert store.call("total", notebook["total"], np.ones(3)) == 3 + notebook["extra"]
        assert bool(store.reused) == is_reused
