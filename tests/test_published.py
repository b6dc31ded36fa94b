import pytest

from skinsim.paper import published
from skinsim.paper.study import Study
from skinsim.settings import Settings


def test_every_published_figure_is_reproduced(tmp_path):
    study = Study(Settings(), tmp_path)
    table = published.reproduction(study)
    assert len(table) == 39
    assert table["within"].all(), table[~table["within"]]
    assert published.departures_from_published(study) == []


@pytest.mark.parametrize(
    ("parameters", "departures"),
    [({"alpha": 0.1}, []), ({"sites": "2,3,4,5,6,9"}, []), ({"sites": "all"}, ["sites"]), ({"offset": 3}, ["offset"])],
)
def test_the_comparison_applies_only_to_the_published_analysis(tmp_path, parameters, departures):
    assert published.departures_from_published(Study(Settings.checked(parameters), tmp_path)) == departures


def test_the_shipped_figures_are_the_original_ones(originals):
    assert (published.FILES / "published.json").read_bytes() == (originals.parent / "published.json").read_bytes()
