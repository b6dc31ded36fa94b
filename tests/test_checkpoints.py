import json
import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import skinsim
from skinsim import checkpoints
from skinsim.checkpoints import Checkpoints
from skinsim.core.spectra import BANDS, as_array
from skinsim.filters.registry import METHODS
from skinsim.fitting import fit_to_records, unfitted_filter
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


def test_data_settings_format_and_code_are_all_in_the_key(tmp_path, faces, events, monkeypatch):
    store, values = Checkpoints(tmp_path), as_array(faces[:100]).copy()
    store.fit("x", skinsim.PointwiseFilter(), values)
    store.fit("x", skinsim.PointwiseFilter((0.1, 0.9)), values)
    values[50, 3] += 1e-9
    store.fit("x", skinsim.PointwiseFilter(), values)
    monkeypatch.setattr(checkpoints, "FORMAT_VERSION", -1)
    store.fit("x", skinsim.PointwiseFilter(), values)
    monkeypatch.setattr(checkpoints, "_code_digest", lambda: "edited")
    store.fit("x", skinsim.PointwiseFilter(), values)
    assert events() == ["Fitted: x"] * 5


def foreign_class(path):
    manifest = json.loads(np.load(path)["manifest"].item())
    manifest["result"] = {"class": ["skinsim.checkpoints", "Checkpoints"], "state": {"dict": {}}}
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
