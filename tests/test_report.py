"""Real renders through papermill and Quarto, read in a real browser."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse

import nbformat
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import skinsim
from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS
from skinsim.render import publishing, qmd, runner

ROOT = Path(__file__).parents[1]
MARKUP = "<img src=x onerror=alert(1)> **b** `c` $d$ {{< env HOME >}} @fig-e | ```"
FILE_NAME = "<b>my_sim & $x$ `{python} 1`.csv"


def run(*command, cwd, **environment):
    result = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stderr


def summary(output):
    return json.loads((output / "results" / "summary.json").read_text())


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def open_checked(browser, output, width=1400):
    """The page, once it has passed every check that holds for any report."""
    page, faults = browser.new_page(viewport={"width": width, "height": 900}), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
    page.route(re.compile("^https?:"), lambda route: (faults.append(route.request.url), route.abort()))
    page.goto((output / "report" / "index.html").as_uri())
    assert faults == []
    assert page.title() == "Which simulated skin spectra are realistic?"
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    images = page.eval_on_selector_all("main img", "all => all.map(image => [image.naturalWidth, image.alt])")
    assert len(images) > 40
    assert all(size > 500 and len(alt) > 20 for size, alt in images)
    empty = "all => all.filter(float => !float.querySelector('img, td, canvas')).map(float => float.id)"
    assert page.eval_on_selector_all("main div.quarto-float", empty) == []
    for link in page.eval_on_selector_all("a[href]", "all => all.map(link => link.href)"):
        target = urlparse(link)
        if target.scheme == "file":
            assert Path(unquote(target.path)).is_file(), link
            assert not target.fragment or page.locator(f"[id='{target.fragment}']").count() == 1, link

    assert page.locator("math[display=block]").count() > 10
    assert (
        page.locator("span.math, merror, .quarto-unresolved-ref, .cell-output-stderr, .cell-output-stdout").count() == 0
    )
    text = page.inner_text("main").replace(MARKUP, "").replace(FILE_NAME, "")
    assert re.findall(r"\?@|@(?:fig|tbl|sec|eq)-|\{python\}|:::|np\.float|\bnan\b|\\[a-z]{3}|\$|&#|\*\*", text) == []
    return page


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    run(sys.executable, "-m", "skinsim", "report", cwd=folder)
    return folder / "output"


@pytest.mark.parametrize("width", [1400, 375])
def test_the_paper_is_whole_at_desktop_and_phone_width(browser, paper, width):
    page = open_checked(browser, paper, width)
    assert "39 of the 39 figures" in page.inner_text("#sec-reproduction")
    downloads = page.eval_on_selector_all("a[href$='.ipynb']", "all => all.map(link => link.href.split('/').pop())")
    assert downloads == sorted(path.name for path in (paper / "notebooks").iterdir())
    assert page.locator("main img").count() == len(list((paper / "figures").iterdir()))


def test_the_papers_files(paper, bioskin):
    results, record = pd.read_csv(paper / "results" / "spectra.csv"), summary(paper)
    assert results["thickness_um"].equals(bioskin["thickness_um"])
    assert {"L*", "ita", "srgb", "stage2_distance", "calibrated_p_value", "rules_verdict"} <= set(results)
    assert (results["two_stage_verdict"] == "accepted").sum() == record["published"]["bioskin.accepted"]
    assert results["calibrated_verdict"].tolist() == skinsim.check(bioskin)["verdict"].tolist()
    assert record["published_comparison_applies"]
    assert sum(path.stat().st_size for path in (paper / "report").rglob("*")) < 25e6
    for path in (paper / "notebooks").iterdir():
        assert nbformat.read(path, 4).metadata.papermill.exception is None
        assert not re.search(f"{paper}|content-hidden|has no baseline|`.python. ", path.read_text(encoding="utf-8"))


def test_the_calibrated_filter_meets_its_targets_in_the_paper(paper):
    row = pd.read_csv(paper / "results" / "comparison.csv", index_col="method").loc["calibrated"]
    assert 0.935 <= row["Real"] <= 0.965
    assert (row[["Real, worst tone", "Unseen lab, mean", "Unseen lab, worst"]] >= [0.9, 0.94, 0.8]).all()
    assert (row[["Fakes", "Fakes, worst tone", "Half-size fakes"]] <= [0.005, 0.02, 0.05]).all()


def test_picking_a_candidate_shows_it(browser, paper):
    page, results = open_checked(browser, paper), pd.read_csv(paper / "results" / "spectra.csv", index_col="id")

    def shown():
        return results.loc[int(page.locator("#explorer-facts dd").first.inner_text())]

    def picture():
        return page.evaluate("document.getElementById('explorer-spectrum').toDataURL()")

    before, plane = picture(), page.locator("#explorer-plane")
    plane.click(position={"x": plane.bounding_box()["width"] - 5, "y": 0.8 * plane.bounding_box()["height"]})
    picked, facts = shown(), page.inner_text("#explorer-facts")
    assert picked["melanin_index"] > results["melanin_index"].quantile(0.99)
    assert picked["two_stage_reason"] in facts
    assert f"{picked['thickness_um']:.4g}" in facts
    assert page.get_attribute("#explorer-swatch", "aria-label") == f"Colour {picked['srgb']}"
    assert picture() != before
    plane.press("ArrowLeft")
    assert shown()["melanin_index"] < picked["melanin_index"]
    page.fill("#explorer-search", "17")
    assert shown().name == 17


def test_a_changed_parameter_changes_the_page_and_refits_no_model(browser, paper, tmp_path):
    shutil.copytree(paper, tmp_path / "out")
    messages = run(
        sys.executable, "-m", "skinsim", "report", "-p", "stage2_quantile=0.5", "--output", "out", cwd=tmp_path
    )
    page, before, after = open_checked(browser, tmp_path / "out"), summary(paper), summary(tmp_path / "out")
    accepted = after["verdicts"]["two-stage"]["accepted"]
    assert accepted < before["verdicts"]["two-stage"]["accepted"] / 2
    assert f"two-stage filter accepts {accepted / 4000:.1%}" in page.inner_text("#abstract")
    assert "does not apply" in page.inner_text("#sec-reproduction")
    assert messages.splitlines()[-1] == "Fitted: folds-two-stage, labs-two-stage, reach"  # all follow its verdicts
    assert after["published"]["full.length_scale"] == before["published"]["full.length_scale"]


def test_plain_quarto_renders_the_same_sources(browser, paper, tmp_path):
    for name in ("_quarto.yml", "index.qmd"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    shutil.copytree(paper / "checkpoints", tmp_path / "output" / "checkpoints")
    run("quarto", "render", "-P", "target_acceptance:0.7", cwd=tmp_path, QUARTO_PYTHON=sys.executable)
    assert "aiming for 70% acceptance" in open_checked(browser, tmp_path / "output").inner_text("#sec-parameters")
    assert summary(tmp_path / "output")["published"] == pytest.approx(summary(paper)["published"])


def test_an_installed_wheel_renders_a_users_files_and_keeps_their_text_as_text(browser, tmp_path, faces, bioskin):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    shutil.unpack_archive(*tmp_path.glob("*.whl"), tmp_path / "site", "zip")
    (work := tmp_path / "work").mkdir()
    (work / "colour.py").write_text("raise SystemExit('a local module was imported')")
    faces[BANDS][::30].to_csv(work / "mine.csv", index=False)
    table = bioskin[:300].assign(id=MARKUP).rename(columns={"melanin_fraction": MARKUP})
    table.loc[5, "500"] = None
    table.to_csv(work / FILE_NAME, index=False, sep=";", decimal=",")
    inputs = ("-p", f"candidates={FILE_NAME}", "-p", "reference=mine.csv")
    run(sys.executable, "-P", "-m", "skinsim", "report", *inputs, cwd=work, PYTHONPATH=str(tmp_path / "site"))

    page = open_checked(browser, work / "output")
    text = page.inner_text("main")
    assert FILE_NAME in page.inner_text("#abstract")
    assert MARKUP in page.inner_text("#tbl-parameters")
    assert page.locator("#explorer-facts dd").first.inner_text() == MARKUP
    assert "BioSkin" not in text
    assert "ISSA" not in page.inner_text("#abstract") + page.inner_text("#sec-data") + page.inner_text("#sec-limits")
    assert summary(work / "output")["verdicts"]["calibrated"]["invalid"] == 1


def test_a_failed_run_names_the_notebook_and_keeps_the_last_report(tmp_path):
    sources, output = tmp_path / "sources", tmp_path / "output"
    shutil.copytree(qmd.SOURCES / "notebooks", sources / "notebooks")
    (sources / "notebooks" / "doomed.qmd").write_text("```{python}\n1 / 0\n```\n")
    (sources / "index.qmd").write_text("{{< include notebooks/_setup.qmd >}}\n{{< include notebooks/doomed.qmd >}}")
    (output / "report").mkdir(parents=True)
    (output / "report" / "index.html").write_text("last good")
    with pytest.raises(ChildProcessError, match="Notebook doomed failed: ZeroDivisionError"):
        runner.render({}, output, sources)
    assert (output / "report" / "index.html").read_text() == "last good"
    assert not list(output.glob(".skinsim-staging-*"))


def test_a_misspelt_parameter_is_refused_inside_a_notebook_too():
    from skinsim.paper import session

    with pytest.raises(InputError, match="Did you mean 'seed'"):
        session.start({"In": [], "sede": 1}, {"In"})


def test_publishing_drops_stale_files_and_spares_the_users(tmp_path):
    def stage(name):
        (tmp_path / name / "figures").mkdir(parents=True)
        (tmp_path / name / "figures" / f"{name}.png").touch()
        return tmp_path / name

    publishing.publish(stage("old"), output := stage("mine"))
    publishing.publish(stage("new"), output)
    assert sorted(path.name for path in (output / "figures").iterdir()) == ["mine.png", "new.png"]


def test_the_report_is_not_written_over_an_input(tmp_path, bioskin):
    (tmp_path / "results").mkdir()
    bioskin.to_csv(tmp_path / "results" / "spectra.csv")
    with pytest.raises(InputError, match="written there"):
        skinsim.render_report(tmp_path, candidates=tmp_path / "results" / "spectra.csv")
