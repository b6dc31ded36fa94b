"""Figures are drawn once and never stale, and a label looks the same in all of them."""

import io

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from skinsim import plots
from skinsim.core.shape import derivative
from skinsim.core.spectra import as_array
from skinsim.paper import figures, session
from skinsim.plots import drawing, style

LINE = pd.Series([0.1, 0.5, 0.4])


@pytest.fixture
def shown(tmp_path, monkeypatch):
    """Shows a drawing, and returns the page's picture and whether it had to be drawn."""
    pictures, drawn, rasterise = [], [], figures._rasterise
    monkeypatch.setattr(session, "OUTPUT", tmp_path)
    monkeypatch.setattr(session, "CHECKPOINTS", tmp_path / "checkpoints")
    monkeypatch.setattr(figures, "display_png", lambda picture, raw: pictures.append(picture))
    monkeypatch.setattr(figures, "_rasterise", lambda *arguments: drawn.append(True) or rasterise(*arguments))

    def show(recipe):
        drawn.clear()
        figures.show("name", recipe)
        return pictures[-1], bool(drawn)

    return show


def chart(groups=None, xlabel="x", **options):
    return plots.lines({"": groups or {"a": LINE, "b": 2 * LINE}}, xlabel, "y", **options)


def test_an_unchanged_figure_is_read_back_and_a_damaged_one_redrawn(shown, tmp_path):
    picture, _ = shown(chart())
    printed = (file := tmp_path / "figures" / "name.png").read_bytes()
    file.unlink()
    assert shown(chart()) == (picture, False)
    assert file.read_bytes() == printed
    kept = tmp_path / "checkpoints" / "figures" / "name.zip"
    kept.write_bytes(kept.read_bytes()[:999] + b"damage" + kept.read_bytes()[1005:])
    assert shown(chart()) == (picture, True)
    assert shown(chart(xlabel="other"))[0] != picture
    assert len(list(kept.parent.iterdir())) == 1


def test_whatever_shapes_a_figure_changes_its_key(monkeypatch):
    variants = [
        chart(),
        chart({"b": 2 * LINE, "a": LINE}),
        chart({"a": LINE + 1e-12, "b": 2 * LINE}),
        chart({"a": LINE.set_axis([0, 1, 3]), "b": 2 * LINE}),
        chart(percent="y"),
    ]
    keys = [variant.key() for variant in variants]
    with mpl.rc_context({"font.size": 20}):
        keys.append(chart().key())
    monkeypatch.setattr(drawing, "_source_digest", lambda: b"edited")
    keys.append(chart().key())
    assert len(set(keys) - {None}) == len(keys)


def test_a_figure_that_uses_outside_code_has_no_key(bioskin):
    assert plots.curves({"": bioskin}, derivative).key()
    assert plots.curves({"": bioskin}, lambda values: values, "y").key() is None
    assert plots.curves({"": bioskin}, chart, "y").key() is None


@pytest.mark.parametrize("lines", [0, 2, 5])
def test_the_print_file_is_300_dpi_on_white_and_true_to_the_drawing(bioskin, lines):
    recipe = chart({str(k): k * LINE for k in range(lines)}) if lines else plots.curves({"": as_array(bioskin)})
    reduced, exact = (Image.open(io.BytesIO(figures._rasterise(recipe.figure(), x).for_print)) for x in (False, True))
    assert reduced.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert reduced.width == round(300 * style.WIDTH)
    reduced, exact = (np.asarray(image.convert("RGB"), int) for image in (reduced, exact))
    assert (reduced[(exact == 255).all(axis=2)] == 255).all()
    assert np.quantile(np.abs(reduced - exact), 0.999) <= 8


def test_a_label_keeps_its_look_in_any_company():
    shares = pd.DataFrame({"share": [0.5], "low": [0.4], "high": [0.6]}, ["row"])
    labels = ["calibrated", "two-stage", "two-stage, quadratic", "rules", "pca-gmm", "LOF", "k-NN", "Gaussian"]
    labels += ["Gaussian mixture", "IsolationForest"]

    def looks(order):
        dots = plots.intervals({"": dict.fromkeys(order, shares)}, "", {}).figure().axes[0].lines
        lines = plots.lines({"": dict.fromkeys(order, LINE)}, "", "").figure().axes[0].lines
        return {
            dot.get_label(): (dot.get_color(), dot.get_marker(), line.get_color(), line.get_linestyle())
            for dot, line in zip(dots, lines, strict=True)
        }

    everything = looks(labels)
    assert looks(labels[::-3]).items() <= everything.items()
    assert all(len({look[part] for look in everything.values()}) == len(labels) for part in (0, 1))


@pytest.mark.parametrize("value", [0.0, 0.95, 1e17, np.nan])
def test_a_constant_parameter_has_a_histogram(value):
    patches = plots.histograms({"": {"All": np.full(5, value)}}, "").figure().axes[0].patches
    assert [patch.get_data().values.sum() for patch in patches] == ([] if np.isnan(value) else [1])
