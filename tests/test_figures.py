"""Figures are drawn once and never stale, and a label looks the same in all of them."""

import io
import logging
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from PIL import Image

from skinsim import plots
from skinsim.paper import figures, session
from skinsim.plots import drawing, style

POINTS = pd.DataFrame({"x": [0, 1, 2, 0, 1, 2], "y": [0.1, 0.5, 0.4, 0.2, 1, 0.8], "set": list("aaabbb")})


@pytest.fixture
def shown(tmp_path, monkeypatch, caplog):
    """Shows a drawing, and returns the page's picture and whether it came from the store."""
    pictures = []
    caplog.set_level(logging.INFO, "skinsim")
    monkeypatch.setattr(session, "OUTPUT", tmp_path)
    monkeypatch.setattr(session, "CHECKPOINTS", tmp_path / "checkpoints")
    monkeypatch.setattr(figures, "display", lambda bundle, **_: pictures.append(bundle["image/png"]))

    def show(recipe):
        caplog.clear()
        figures.show("name", recipe)
        return pictures[-1], "Checkpoint reused: figure" in caplog.messages

    return show


def chart(points=POINTS, **options):
    return plots.lines(points, "x", "y", "set", height=1, **options)


def test_an_unchanged_figure_is_read_back_and_a_damaged_one_redrawn(shown, tmp_path):
    picture, _ = shown(chart())
    written = {file: file.read_bytes() for file in (tmp_path / "figures").iterdir()}
    assert {file.name for file in written} == {"name.png", "name.svg"}
    for file in written:
        file.unlink()
    assert shown(chart()) == (picture, True)
    assert {file: file.read_bytes() for file in written} == written
    (kept,) = (tmp_path / "checkpoints").glob("*.npz")
    kept.write_bytes(kept.read_bytes()[:9999] + b"damage" + kept.read_bytes()[10005:])
    assert shown(chart()) == (picture, False)


def test_whatever_shapes_a_figure_has_it_drawn_again(shown):
    variants = [chart(), chart(POINTS[::-1]), chart(POINTS.assign(y=POINTS["y"] + 1e-12)), chart(percent="y")]
    assert not any(shown(variant)[1] for variant in variants)
    with mpl.rc_context({"font.size": 12}):
        assert not shown(chart())[1]


def test_a_notebooks_drawing_function_follows_its_code_and_its_variables(shown):
    notebook = {"__name__": "__main__", "sns": sns, "points": POINTS}

    def after(cell):
        exec(cell, notebook)
        return shown(notebook["draw"])

    first, _ = after("def draw(): return sns.relplot(points, x='x', y='y', height=1)")
    assert after("unrelated = 1") == (first, True)
    assert after("points = points[:3]")[0] != first
    assert after("def draw(): return sns.relplot(points, x='y', y='x', height=1)")[1] is False


def test_a_finished_figure_is_shown_as_it_stands(shown):
    figure = chart().figure()
    before, _ = shown(figure)
    figure.axes[0].set_title("Changed")
    assert shown(figure)[0] != before


def test_the_print_files_are_300_dpi_and_vector_and_keep_text_as_text(bioskin):
    files = drawing.pictures(plots.curves({"<script>$x$ --> &": bioskin[:20]}))
    image = Image.open(io.BytesIO(files.for_print))
    assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert image.width == round(300 * style.WIDTH)
    tags = [node.tag.partition("}")[2] for node in ElementTree.fromstring(files.vector).iter()]
    assert tags.count("path") > 20
    assert "script" not in tags


def test_a_label_keeps_its_look_in_any_company():
    def looks(labels):
        shares = pd.DataFrame({"share": 0.5, "low": 0.4, "high": 0.6, "row": 1, "label": labels})
        dots = plots.intervals(shares, "share", "row", "label").figure().axes[0].lines
        lines = plots.lines(shares, "row", "share", "label").figure().axes[0].lines
        return {
            dot.get_label(): (dot.get_color(), dot.get_marker(), line.get_color(), line.get_linestyle())
            for dot, line in zip(dots, lines, strict=True)
        }

    labels = ["Other", "Accepted", "Rejected", "Undecided", "Uncovered", "Measured"]
    everything = looks(labels)
    assert looks(labels[::-2]).items() <= everything.items()
    assert all(len({look[part] for look in everything.values()}) == len(labels) for part in (0, 1))


@pytest.mark.parametrize("value", [0.0, 0.95, 1e17, np.nan])
def test_a_constant_parameter_has_a_histogram(value):
    lines = plots.histograms({"": {"All": np.full(5, value)}}, "").figure().axes[0].lines
    assert [line.get_ydata()[:-1].sum() for line in lines] == ([] if np.isnan(value) else [1])
