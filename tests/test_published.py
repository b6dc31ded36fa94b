import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from skinsim.core.spectra import BANDS, as_array
from skinsim.evaluation.metrics import roc
from skinsim.models.bvcm.model import BVCM
from skinsim.paper import bvcm_note, filter_note, published, record
from skinsim.paper.study import Study
from skinsim.settings import Settings


def test_every_published_figure_is_reproduced(tmp_path):
    study = Study(Settings(), tmp_path)
    table = published.reproduction(study)
    assert len(table) == 39
    assert table["within"].all(), table[~table["within"]]
    assert published.departures_from_published(study) == []

    shown = record.reproduction_table(table, applies=True)
    assert len(shown) == 39
    assert shown.loc["Stage 1: reference inside (%)", ["Published", "Tolerance (±)"]].tolist() == ["99.4", "0.2"]
    assert float(shown.loc["Full fit: noise variance (logit²)", "This run"]) == pytest.approx(0.00023009, abs=3e-7)
    assert list(record.reproduction_table(table, applies=False)) == ["Published", "This run"]
    assert "3 of its 3 W shapes" in bvcm_note.suspect_records_in_words(study)
    assert pd.isna(bvcm_note.shape_table(study.reference_records).loc["EMH", "Share of W"])  # only 15 records


@pytest.mark.parametrize(
    ("parameters", "departures"),
    [({"alpha": 0.1}, []), ({"sites": "2,3,4,5,6,9"}, []), ({"sites": "all"}, ["sites"]), ({"offset": 3}, ["offset"])],
)
def test_the_comparison_applies_only_to_the_published_analysis(tmp_path, parameters, departures):
    assert published.departures_from_published(Study(Settings.checked(parameters), tmp_path)) == departures


def test_the_caption_names_the_faults_of_the_darkest_population_curve(faces):
    values = as_array(faces)
    model = BVCM(chains=1, draws=200).fit(values)
    curve = pd.Series(model.predict(105, 30)[0], BANDS)
    assert curve["580"] > curve["610"]
    words = bvcm_note.darkest_curve_in_words(model, values)
    assert "MI 105 itself has MI 12" in words
    assert "falls from 580 to 610 nm" in words
    quadratic = BVCM(mean="quadratic", chains=1, draws=200).fit(values)
    assert "580 to 610" not in bvcm_note.darkest_curve_in_words(quadratic, values)


def test_the_area_under_a_roc_curve_is_scikit_learns():
    real, fake = np.random.default_rng(0).normal([[1], [0]], size=(2, 1000))
    expected = roc_auc_score(np.repeat([1, 0], 1000), np.concatenate([real, fake]))
    assert filter_note.area_under(roc(real, fake)) == pytest.approx(expected, abs=0.002)


def test_the_shipped_figures_are_the_original_ones(originals):
    assert (published.FILES / "published.json").read_bytes() == (originals.parent / "published.json").read_bytes()
