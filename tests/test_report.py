"""Real renders through papermill and Quarto, read in a real browser.

There are three: the default paper, plain Quarto with a changed parameter, and an installed wheel on a user's files.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import unquote, urlparse

import nbformat
import numpy as np
import pandas as pd
import pytest
from browsing import MARKUP, opened, saved_by
from PIL import Image

import skinsim
from skinsim.core.indices import melanin_index
from skinsim.core.spectra import BANDS
from skinsim.settings import Settings

ROOT = Path(__file__).parents[1]
FILE_NAME = "<b>my_sim & $x$ `{python} 1`.csv"
DESKTOP, PHONE = 1280, 390


def run(*command, cwd, **environment):
    result = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]


def summary(output):
    return json.loads((output / "results" / "summary.json").read_text())


def file_of(link):
    return Path(unquote(urlparse(link).path))


def table_rows(page, label):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return {name: values for name, *values in page.eval_on_selector_all(f"#{label} tbody tr", cells)}


def assert_whole(page):
    """The checks that hold for any report."""
    assert page.title() == "Which simulated skin spectra are realistic?"
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]

    images = page.eval_on_selector_all("main img", "all => all.map(image => [image.naturalWidth, image.alt])")
    assert len(images) > 35
    assert all(size > 500 and len(alt) > 20 for size, alt in images)
    empty = "all => all.filter(float => !float.querySelector('img, td, svg')).map(float => float.id)"
    assert page.eval_on_selector_all("main div.quarto-float", empty) == []
    ids = page.eval_on_selector_all("[id]", "all => all.map(node => node.id)")
    for link in set(page.eval_on_selector_all("a[href]", "all => all.map(link => link.href)")):
        if (target := urlparse(link)).scheme == "file":
            assert file_of(link).is_file(), link
            assert not target.fragment or ids.count(unquote(target.fragment)) == 1, link

    assert page.locator("math[display=block]").count() > 10
    broken = "span.math, merror, .quarto-unresolved-ref, .cell-output-stderr, .cell-output-stdout"
    assert page.locator(broken).count() == 0
    text = page.inner_text("main").replace(MARKUP, "").replace(FILE_NAME, "")
    assert re.findall(r"\?@|@(?:fig|tbl|sec|eq)-|\{python\}|:::|np\.float|\bnan\b|\\[a-z]{3}|\$|&#|\*\*", text) == []


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    run(sys.executable, "-m", "skinsim", "report", cwd=folder)
    return folder / "output"


@pytest.fixture(scope="module")
def shared(paper, tmp_path_factory):
    """The page in a copy of its own folder, as it reaches someone else."""
    return shutil.copytree(paper / "report", tmp_path_factory.mktemp("shared") / "report") / "index.html"


@pytest.fixture(scope="module")
def desktop(browser, shared):
    with opened(browser, shared, DESKTOP) as page:
        yield page


@pytest.fixture(scope="module")
def phone(browser, shared):
    with opened(browser, shared, PHONE) as page:
        yield page


def test_the_paper_is_whole_at_desktop_and_phone_width(desktop, phone, paper):
    assert_whole(desktop)
    assert_whole(phone)
    labels = desktop.eval_on_selector_all("main img", "all => all.map(image => image.closest('div.quarto-float').id)")
    assert sorted(labels) == sorted(f"fig-{path.stem}" for path in paper.glob("figures/*.svg"))


def test_the_reproduction_has_plain_names(desktop):
    assert "39 of the 39 figures" in desktop.inner_text("#sec-reproduction")
    rows = table_rows(desktop, "tbl-reproduction")
    assert [values[-1] for values in rows.values()] == ["yes"] * 39
    assert rows["Rules: real accepted (%)"][0] == "91.47"
    assert not re.search(r"_|\w\.\w", " ".join(rows))


def test_the_papers_files(paper, bioskin):
    results, record = pd.read_csv(paper / "results" / "spectra.csv"), summary(paper)
    assert results["thickness_um"].equals(bioskin["thickness_um"])
    assert {"L*", "ita", "srgb", "stage2_distance", "calibrated_p_value", "rules_verdict"} <= set(results)
    assert (results["two_stage_verdict"] == "accepted").sum() == record["published"]["bioskin.accepted"]
    assert results["calibrated_verdict"].tolist() == skinsim.check(bioskin)["verdict"].tolist()
    assert record["published_comparison_applies"]
    assert {"settings", "inputs", "versions", "published", "verdicts"} < set(record)
    assert {"score", "match"} <= set(record["diagnosis"])
    assert (paper / "report" / "index.html").stat().st_size < 15e6
    for path in (paper / "notebooks").iterdir():
        assert nbformat.read(path, 4).metadata.papermill.exception is None
        assert str(paper) not in path.read_text(encoding="utf-8")


def test_the_explorer_agrees_with_the_results_and_fits_a_phone(phone, paper):
    results = pd.read_csv(paper / "results" / "spectra.csv", index_col="id")
    phone.fill("#explorer-search", "92")
    assert results.loc[92, "calibrated_verdict"] in phone.inner_text("#explorer-status")
    assert results.loc[92, "two_stage_reason"] in phone.inner_text("#explorer-facts")
    for panel in phone.locator("#explorer svg").all():
        box = panel.bounding_box()
        assert 300 < box["width"] < PHONE - box["x"]


def test_a_figure_enlarges_by_mouse_or_keyboard_and_links_its_print_file(desktop):
    figure, enlarged = desktop.locator("#fig-overview img"), desktop.locator("#enlarged img")
    desktop.bring_to_front()
    for action in (figure.click, lambda: figure.press("Enter")):
        action()
        enlarged.wait_for()
        assert enlarged.bounding_box()["width"] > 1.4 * figure.bounding_box()["width"]
        file = file_of(desktop.locator("#enlarged-file").evaluate("link => link.href"))
        assert file.name == "overview.png"
        assert round(Image.open(file).info["dpi"][0]) == 300
        desktop.keyboard.press("Escape")
        enlarged.wait_for(state="hidden")
    assert figure.evaluate("image => image === document.activeElement")


def test_without_its_print_file_a_figure_offers_the_pages_copy(browser, shared, tmp_path):
    with opened(browser, Path(shutil.copy(shared, tmp_path))) as page:
        page.click("#fig-overview img")
        name, contents = saved_by(page, page.locator("#enlarged-file"))
        assert name == "overview.png"
        assert Image.open(contents).width > 1000


def test_a_phone_has_the_contents_at_hand(phone, desktop):
    assert desktop.is_visible("#TOC")
    assert not desktop.is_visible("#contents-button")
    phone.bring_to_front()
    phone.locator("#fig-r2").scroll_into_view_if_needed()
    assert 0 < phone.locator("#contents-button").bounding_box()["y"] < phone.viewport_size["height"]
    phone.press("#contents-button", "Enter")
    assert phone.locator("#contents a").count() >= phone.locator("main section.level1, main section.level2").count()
    phone.click("#contents a[href$='#sec-two-stage']")
    phone.wait_for_function("Math.abs(document.getElementById('sec-two-stage').getBoundingClientRect().top) < 60")
    assert not phone.is_visible("#contents")


def test_a_wide_table_on_a_phone_keeps_its_row_names_and_says_that_it_scrolls(phone):
    scrolled_to_the_end = """outputs => outputs.map(output => {
      output.scrollLeft = output.scrollWidth;
      const [frame, name, last] = [output, output.querySelector("td"), output.querySelector("td:last-child")]
        .map(node => node.getBoundingClientRect());
      return {
        id: output.closest(".quarto-float")?.id,
        scrolls: output.scrollLeft > 1,
        hinted: output.previousElementSibling.innerText.includes("sideways")
          && output.previousElementSibling.offsetHeight > 0,
        focusable: output.tabIndex === 0,
        nameInView: Math.abs(name.left - frame.left) < 2,
        roomLeft: frame.right - name.right,
      };
    })"""
    phone.bring_to_front()
    phone.wait_for_selector(".sideways-hint.needed")
    tables = phone.eval_on_selector_all("main .cell-output-display:has(table)", scrolled_to_the_end)
    wide = [table for table in tables if table["scrolls"]]
    assert len(wide) > 3
    assert all(table["hinted"] == table["scrolls"] for table in tables), tables
    assert [table for table in wide if not (table["focusable"] and table["nameInView"])] == []
    assert [table for table in wide if table["roomLeft"] < 150] == []


def test_unfolded_code_fits(desktop):
    desktop.eval_on_selector_all("details.code-fold", "all => all.forEach(fold => (fold.open = true))")
    overflows = desktop.eval_on_selector_all(
        "div.sourceCode, pre.sourceCode", "all => all.map(code => code.scrollWidth - code.clientWidth)"
    )
    wrapped = desktop.eval_on_selector_all(
        "code.sourceCode > span", "all => all.filter(line => line.offsetHeight > 30).map(line => line.innerText)"
    )
    desktop.eval_on_selector_all("details.code-fold", "all => all.forEach(fold => (fold.open = false))")
    assert len(overflows) > 100
    assert max(overflows) <= 1
    assert wrapped == []


def test_the_notebooks_are_saved_and_the_paper_stays(desktop, paper, shared):
    _, contents = saved_by(desktop, desktop.locator("#sec-record").get_by_role("link", name="notebook"))
    archive = zipfile.ZipFile(contents)
    saved = {name: archive.read(name) for name in archive.namelist()}
    assert saved == {path.name: path.read_bytes() for path in (paper / "notebooks").iterdir()}
    assert file_of(desktop.url) == shared
    # A browser would show any other kind of file in the paper's place.
    same_tab = desktop.eval_on_selector_all("a[href*='downloads/']:not([target])", "all => all.map(a => a.href)")
    assert {file_of(link).suffix for link in same_tab} <= {".zip", ".csv"}


def test_the_settings_table_shows_the_values_that_were_used(desktop):
    rows = {name: value for name, (value,) in table_rows(desktop, "tbl-settings").items()}
    unused = ("series", "covariates", "title", "authors")
    assert list(rows) == [name for name in Settings.model_fields if name not in unused]
    assert not {"", "–", "none"} & set(rows.values())
    assert "BioSkin" in rows["candidates"]
    assert "ISSA" in rows["reference"]
    faces, body = rows["sites"].split("For calibrated")
    assert "Forehead" in faces
    assert "Palm" in body
    assert "Palm" not in faces


def test_plain_quarto_renders_a_changed_parameter_and_refits_no_model(browser, paper, tmp_path):
    for name in ("_quarto.yml", "index.qmd"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    output = tmp_path / "output"
    shutil.copytree(paper / "checkpoints", output / "checkpoints")
    run("quarto", "render", "-P", "stage2_quantile:0.5", cwd=tmp_path, QUARTO_PYTHON=sys.executable)

    before, after = summary(paper), summary(output)
    accepted = after["verdicts"]["two-stage"]["accepted"]
    assert accepted < before["verdicts"]["two-stage"]["accepted"] / 2
    moved = {key for key, value in after["published"].items() if value != pytest.approx(before["published"][key])}
    assert moved == {"stage2.threshold", "bioskin.accepted"}
    new = {path.name for path in output.glob("checkpoints/*.npz")} - {p.name for p in paper.glob("checkpoints/*.npz")}
    assert not [name for name in new if name.startswith(("bvcm", "umap", "stage1", "calibrated", "folds-calibrated"))]
    for name, is_same in {"two-stage": False, "stage2": False, "overview": True}.items():
        first, second = ((folder / "figures" / f"{name}.png").read_bytes() for folder in (paper, output))
        assert (first == second) == is_same

    with opened(browser, output / "report" / "index.html") as page:
        assert_whole(page)
        assert f"accept {accepted / 4000:.1%}" in page.inner_text("#fig-two-stage")
        assert "does not apply" in page.inner_text("#sec-reproduction")
        assert table_rows(page, "tbl-settings")["stage2_quantile"] == ["0.5 (default: 0.95)"]
        page.click("#fig-overview img")
        page.wait_for_selector("#enlarged[open]")
        assert (
            file_of(page.locator("#enlarged-file").evaluate("link => link.href")) == output / "figures" / "overview.png"
        )


def test_an_installed_wheel_renders_a_users_odd_files_and_keeps_their_text_as_text(browser, tmp_path, faces, bioskin):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    shutil.unpack_archive(*tmp_path.glob("*.whl"), tmp_path / "site", "zip")
    (work := tmp_path / "work").mkdir()
    (work / "colour.py").write_text("raise SystemExit('a local module was imported')")
    people = faces.drop_duplicates("subject")
    light_to_dark = people[BANDS].iloc[np.argsort(melanin_index(people))]
    pd.concat([light_to_dark[:50], light_to_dark[-50:]]).to_csv(work / "mine.csv", index=False)
    table = bioskin[:300].assign(id=MARKUP, **bioskin[BANDS][:300] / 100).rename(columns={"melanin_fraction": MARKUP})
    table.loc[5, "500"] = None
    table.to_csv(work / FILE_NAME, index=False, sep=";", decimal=",")
    inputs = ("-p", f"candidates={FILE_NAME}", "-p", "reference=mine.csv")
    run(sys.executable, "-P", "-m", "skinsim", "report", *inputs, cwd=work, PYTHONPATH=str(tmp_path / "site"))

    assert summary(work / "output")["verdicts"]["calibrated"]["invalid"] == 1
    with opened(browser, work / "output" / "report" / "index.html") as page:
        assert_whole(page)
        assert FILE_NAME in page.inner_text("#sec-data")
        assert MARKUP in page.inner_text("#tbl-parameters")
        assert page.locator("#explorer-facts dd").first.inner_text() == MARKUP
        assert not re.search("ISSA|BioSkin", page.inner_text("#abstract") + page.inner_text("#sec-data"))
        settings = table_rows(page, "tbl-settings")
        assert (settings["candidates"], settings["reference"]) == ([FILE_NAME], ["mine.csv"])
        assert settings["units"] == ["fraction (detected)"]
