"""The explorer on a page of its own, which needs no render."""

import json
import re

import numpy as np
import pytest
from browsing import MARKUP, opened

from skinsim.core.colorimetry import colours
from skinsim.core.spectra import BANDS
from skinsim.paper import explorer
from skinsim.paper.study import Study
from skinsim.settings import Settings

LABELS = {"calibrated": "Calibrated", "two-stage": "Two-stage"}
# Goes to each id as a reader would, and returns what is written and drawn. On the screen, y grows downwards.
VISIT = """ids => JSON.stringify(ids.map(id => {
  const box = document.getElementById("explorer-search"), plot = document.getElementById("explorer-spectrum");
  box.value = id;
  box.dispatchEvent(new Event("input"));
  const points = name => Array.from(plot.querySelector("." + name).points);
  const xs = points("candidate").map(point => point.x);
  const bandAt = x => 400 + 10 * xs.findIndex(own => Math.abs(own - x) < 0.01);
  const heights = name => plot.querySelector("." + name).getAttribute("points").split(" ").map(p => -p.split(",")[1]);
  const [candidate, expected, zero] = [heights("candidate"), heights("expected"), heights("zero")[0]];
  return {
    status: document.getElementById("explorer-status").textContent,
    marks: [...plot.querySelectorAll(".mark")].map(mark => bandAt(mark.points[0].x)),
    spans: [...plot.querySelectorAll(".span")].map(({ x, width }) => [x.baseVal.value, width.baseVal.value])
      .map(([left, width]) => [bandAt(left), bandAt(left + width)]),
    sides: candidate.map((height, band) => "-0+"[1 + Math.sign(height - expected[band])]).join(""),
    strip: heights("difference").map(height => (height - zero).toFixed(2)).join(),
  };
}))"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(Settings(), tmp_path_factory.mktemp("checkpoints"))


def page_for(study, folder):
    (path := folder / "explorer.html").write_text(
        f'<!doctype html><meta charset="utf-8"><style>svg {{ width: 400px }}</style>{explorer.explorer(study).data}',
        encoding="utf-8",
    )
    return path


@pytest.fixture(scope="module")
def path(study, tmp_path_factory):
    return page_for(study, tmp_path_factory.mktemp("explorer"))


@pytest.fixture
def page(browser, path):
    with opened(browser, path) as page:
        yield page


def shown_id(page):
    return page.locator("#explorer-facts dd").first.inner_text()


def dots(page, verdict):
    return page.get_attribute(f"#explorer-plane .{verdict}", "d").count("M")


def test_it_opens_on_the_default_filter_and_switches_to_the_published_one(page, study):
    assert page.get_by_label(LABELS["calibrated"]).is_checked()
    assert dots(page, "uncovered") > 0
    for method, label in LABELS.items():
        page.get_by_label(label).check()
        counts = study.verdicts(method)["verdict"].value_counts()
        for verdict in ("accepted", "rejected", "undecided", "uncovered"):
            assert dots(page, verdict) == counts[verdict]
        assert f"accepted ({counts['accepted']:,})" in page.inner_text("#explorer-classes")


@pytest.mark.parametrize("method", LABELS)
def test_every_candidates_plot_shows_its_stated_fault(page, study, method):
    page.get_by_label(LABELS[method]).check()
    verdicts, values = study.verdicts(method), study.candidate_spectra
    differences = values - study.detector(method).expected(values)
    visits = json.loads(page.evaluate(VISIT, verdicts["id"].tolist()))
    sided = 0
    for seen, row, difference in zip(visits, verdicts.to_dict("records"), differences, strict=True):
        assert seen["status"].startswith(f"Candidate {row['id']} is {row['verdict']}")
        assert row["reason"] in seen["status"]
        strip = np.array(seen["strip"].split(","), float)
        if np.abs(difference).max() > 0.01:  # the strip is the filter's own difference, to scale
            assert np.abs(strip / np.abs(strip).max() - difference / np.abs(difference).max()).max() < 0.011
        assert {int(band) for band in re.findall(r"(?:at|around|near) (\d+) nm", row["reason"])} <= set(seen["marks"])
        assert seen["spans"] == [list(map(int, span)) for span in re.findall(r"\((\d+)-(\d+) nm\)", row["reason"])]
        if fault := re.search(r"too (high|low) (?:at|around) (\d+) nm", row["reason"]):
            band, is_high = BANDS.index(fault[2]), fault[1] == "high"
            assert seen["sides"][band] == ("+" if is_high else "-"), seen["status"]
            assert (strip[band] if is_high else -strip[band]) > 3, seen["status"]  # pixels: enough to see
            sided += 1
    assert sided > 500


@pytest.mark.parametrize(("method", "words"), [("calibrated", "than anyone"), ("two-stage", "stage 1")])
def test_a_fault_of_the_indices_shows_as_a_point_beyond_the_lines(page, study, method, words):
    page.get_by_label(LABELS[method]).check()
    inside = """ids => ids.map(id => {
      const box = document.getElementById("explorer-search"), ring = document.getElementById("explorer-ring");
      box.value = id;
      box.dispatchEvent(new Event("input"));
      const centre = new DOMPoint(ring.cx.baseVal.value, ring.cy.baseVal.value);
      const borders = [...document.querySelectorAll("#explorer-plane .border")];
      if (borders[0].points.length > 2) return borders.some(border => border.isPointInFill(centre));
      return borders[0].points[0].x < centre.x && centre.x < borders[1].points[0].x;
    })"""
    verdicts = study.verdicts(method)
    beyond = verdicts.loc[verdicts["reason"].str.contains(words), "id"].tolist()[:300]
    accepted = verdicts.loc[verdicts["verdict"] == "accepted", "id"].tolist()[:100]
    assert beyond
    assert np.mean(page.evaluate(inside, beyond)) < 0.01  # a point can round onto the line
    assert np.mean(page.evaluate(inside, accepted)) > 0.9


def test_an_unknown_id_leaves_no_candidate_on_show(page):
    page.locator("#explorer-search").press_sequentially("400")
    assert shown_id(page) == "400"
    page.keyboard.type("1")
    assert page.inner_text("#explorer-status") == "No such id."
    page.get_by_label(LABELS["two-stage"]).check()
    assert page.inner_text("#explorer-status") == "No such id."
    assert page.locator("#explorer-facts *, #explorer-spectrum *").count() == 0
    assert page.get_attribute("#explorer-ring", "r") == "0"


def test_a_click_or_a_key_picks_a_candidate(page, study):
    melanin, plane = study.verdicts("calibrated").set_index("id")["melanin_index"], page.locator("#explorer-plane")
    plane.click(position={"x": 395, "y": 280})
    row = int(shown_id(page)) - 1
    assert melanin.iloc[row] > melanin.quantile(0.99)
    assert f"{study.candidates['thickness_um'][row]:.4g}" in page.inner_text("#explorer-facts")
    assert colours(study.candidate_spectra)["srgb"][row] in page.get_attribute("#explorer-swatch", "aria-label")
    plane.press("ArrowLeft")
    assert melanin[shown_id(page)] < melanin.iloc[row]

    for verdict in ("rejected", "undecided", "uncovered"):
        page.get_by_label(verdict).press("Space")
    plane.press("ArrowLeft")
    assert "is accepted" in page.inner_text("#explorer-status")
    page.get_by_label(LABELS["calibrated"]).press("ArrowRight")
    assert page.get_by_label(LABELS["two-stage"]).is_checked()


def test_users_ids_stay_text_and_absent_ones_are_explained(browser, study, bioskin, tmp_path, monkeypatch):
    table = bioskin[:40].assign(id=[f"{MARKUP}{row}" for row in range(40)]).rename(columns={"blood_fraction": MARKUP})
    table.loc[5, "500"] = None
    table.to_csv(tmp_path / "mine.csv", index=False)
    monkeypatch.setattr(explorer, "MOST_EXPLORED", 10)
    mine = Study(Settings(candidates=tmp_path / "mine.csv"), study.store.folder)
    sampled = mine.sample(10)
    with opened(browser, page_for(mine, tmp_path)) as page:
        assert MARKUP in page.locator("#explorer-facts dt").all_text_contents()
        for row in range(41):
            page.fill("#explorer-search", f" {MARKUP}{row} ")
            status = page.inner_text("#explorer-status")
            if row in sampled:
                assert shown_id(page) == f"{MARKUP}{row}"
            else:
                assert {5: "is unusable", 40: "No such id"}.get(row, "not in the sample of 10 shown here") in status


def test_without_scripts_it_says_where_to_find_it(study):
    visible = re.sub(r"<script.*?</script>", "", explorer.explorer(study).data, flags=re.DOTALL)
    assert visible.strip() == f'<div id="explorer">{explorer.WITHOUT_SCRIPTS}</div>'
