import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import skinsim
from skinsim.core.errors import InputError
from skinsim.evaluation.metrics import roc
from skinsim.paper import published
from skinsim.paper.chapters import SOURCES
from skinsim.paper.study import Study
from skinsim.render import qmd
from skinsim.settings import Settings


def test_every_published_figure_is_reproduced(tmp_path):
    study = Study(Settings(), tmp_path)
    notebook = {name: getattr(skinsim, name) for name in skinsim.__all__}
    notebook |= {"np": np, "study": study, "settings": study.settings, "store": study.store}
    for cell in qmd.read(SOURCES / "notebooks" / "_reproduction.qmd", SOURCES):
        exec(cell.code, notebook)
    table = published.beside_published(notebook["ours"])
    assert len(table) == 39
    assert table["within"].all(), table[~table["within"]]
    assert published.departures_from_published(study) == []


@pytest.mark.parametrize(
    ("parameters", "departures"),
    [({"alpha": 0.1}, []), ({"sites": "2,3,4,5,6,9"}, []), ({"sites": "all"}, ["sites"]), ({"offset": 3}, ["offset"])],
)
def test_the_comparison_applies_only_to_the_published_analysis(tmp_path, parameters, departures):
    assert published.departures_from_published(Study(Settings.checked(parameters), tmp_path)) == departures


def test_the_area_under_a_roc_curve_is_scikit_learns():
    real, fake = np.random.default_rng(0).normal([[1], [0]], size=(2, 1000))
    expected = roc_auc_score(np.repeat([1, 0], 1000), np.concatenate([real, fake]))
    curve = roc(real, fake)
    assert np.trapezoid([*curve, 1], [*curve.index, 1]) == pytest.approx(expected, abs=0.002)


def test_the_shipped_figures_are_the_original_ones(originals):
    assert (published.FILES / "published.json").read_bytes() == (originals.parent / "published.json").read_bytes()


@pytest.mark.parametrize(
    "given", [{"wavelengths": "360:740:10"}, {"units": "fraction"}, {"series": "SCI"}, {"covariates": "height"}]
)
def test_a_setting_with_nothing_to_act_on_is_refused(tmp_path, given):
    with pytest.raises(InputError, match=r"belongs with a file|covariate 'height'"):
        Study(Settings.checked(given), tmp_path)
