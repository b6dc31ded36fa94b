"""`skinsim report` on tiny chapters: what reaches the page, and that nothing of the user's is lost."""

import json
import logging
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import nbformat
import psutil
import pytest
from bs4 import BeautifulSoup
from PIL import Image, PngImagePlugin
from tiny_paper import cell, contents, write_sources

import skinsim
from skinsim.core.errors import InputError
from skinsim.render import ownership, publishing, runner

MARKUP = "<b>x</b> **b** `c` $d$ {{< env HOME >}} @fig-dot {0} :::"
FIRST = f"""
# One {{#sec-one}}

{cell("from IPython.display import Markdown", f"word = {MARKUP!r}", "left_behind = count = 1")}
The seed is `{{python}} settings.seed`, $x^{{2}}$, and the user wrote `{{python}} word`. See @sec-two, too [@many].

`{{python}} when(settings.seed == 3)`

Shown, with `{{python}} Markdown("@fig-dot")`.

{cell("count = np.int64(41)")}
`{{python}} when(False)`

{cell("count = 0", "print('never', 'printed')", "1 / 0")}
Never said: `{{python}} 1 / 0`, `{{python}} count`.

`{{python}} when(1 / 0)`

::: {{#fig-never}}
{cell("count += 1")}
Never drawn.
:::

:::

:::

{cell("count += 1")}
:::

::: {{#fig-dot}}
{cell("show('dot', plots.curves({'Some': study.candidate_spectra[:3]}))")}
The count is `{{python}} count`.
:::

::: callout-note
{cell("Markdown('An output that cites @sec-two.')")}
:::

{cell("#| error: true", "1 / 0")}
{cell("#| eval: false", "not_run()")}
"""
SECOND = f"""
# Two {{#sec-two}}

{cell("total = study.store.call('total', sum, (1, 2))")}
Total `{{python}} total` of `{{python}} listing(session.chapter_names())`.
"""
ALONE = cell("assert 'left_behind' not in globals()")
DOCUMENTED = (Path(__file__).parents[1] / "docs" / "notebooks.md").read_text(encoding="utf-8").split("````")[1]
DOCUMENTED = DOCUMENTED.removeprefix("markdown")


def page_text(output):
    page = BeautifulSoup((output / "report" / "index.html").read_text(encoding="utf-8"), "html.parser")
    for code in page.select("pre.sourceCode, script"):
        code.decompose()
    return " ".join(page.body.get_text().replace("\u200b", "").split())


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    """A real run, with awkward names for its folders."""
    base = tmp_path_factory.mktemp("run")
    sources = write_sources(base / "sources", one=FIRST, two=SECOND, three=ALONE, blue=DOCUMENTED + ALONE)
    (long := base / ("long" * 30)).mkdir()
    command = [sys.executable, "-m", "skinsim", "report", "-p", "seed=3", "--output", "Study [2024] {seed}"]
    environment = os.environ | {"TMPDIR": str(long), "SKINSIM_SOURCES": str(sources)}
    result = subprocess.run(command, cwd=base, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stderr.splitlines()[-1] == "Fitted: total"
    return sources, base / "Study [2024] {seed}"


def test_the_page_has_the_runs_values_and_only_the_blocks_that_apply(rendered):
    text = page_text(rendered[1])
    assert "The seed is 3" in text and f"the user wrote {MARKUP}. See Section 2, too (Abel" in text
    assert "Shown, with Figure 1." in text and "Figure 1: The count is 42." in text
    assert "An output that cites Section 2." in text and "ZeroDivisionError: division by zero" in text
    assert "Total 3 of one, two, three and blue." in text
    assert "Never" not in text and "never printed" not in text


def test_the_chapter_that_the_docs_add_is_on_the_page(rendered, faces):
    assert f"the darkest measured skin reflects {faces['400'].min():.1f}% (Figure 2)" in page_text(rendered[1])
    assert (rendered[1] / "figures" / "blue.png").is_file()


def test_readers_get_notebooks_without_quartos_markup(rendered):
    _, output = rendered
    with zipfile.ZipFile(output / "report" / "downloads" / "notebooks.zip") as archive:
        assert archive.namelist() == ["one.ipynb", "two.ipynb", "three.ipynb", "blue.ipynb"]
        assert archive.read("one.ipynb") == (output / "notebooks" / "one.ipynb").read_bytes()
    notebook = nbformat.read(output / "notebooks" / "one.ipynb", 4)
    nbformat.validate(notebook)
    assert notebook.metadata.papermill.parameters == {"seed": 3} and notebook.metadata.papermill.exception is None
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "\n".join(output.get("data", {}).get("text/markdown", "") for output in outputs)
    assert "An output that cites Section [“Two”](two.ipynb)." in shown and "Shown, with Figure [*dot*]" in shown
    assert not re.search(r"Never said|never printed|vnd\.skinsim|@sec|@many", json.dumps(outputs))
    assert str(output) not in nbformat.writes(notebook)
    assert (output / "report" / "downloads" / "figures" / "dot.png").is_file()


def test_plain_quarto_gives_the_same_page_and_its_folder_is_still_skinsims(rendered, tmp_path, caplog):
    sources = shutil.copytree(rendered[0], tmp_path / "clone")
    for name, text in (("three", ""), ("blue", DOCUMENTED)):  # plain Quarto has one namespace
        (sources / "notebooks" / f"{name}.qmd").write_text(text)
    environment = os.environ | {"QUARTO_PYTHON": sys.executable, "SKINSIM_SOURCES": str(sources)}

    def quarto(parameter):
        command = ["quarto", "render", "-P", parameter]
        return subprocess.run(command, cwd=sources, env=environment, capture_output=True, text=True)

    assert "Did you mean 'seed'" in quarto("sede:3").stderr
    assert quarto("seed:3").returncode == 0
    plain, expected = page_text(sources / "output"), page_text(rendered[1])
    assert plain.startswith(expected.partition("ZeroDivisionError")[0])
    assert plain.endswith(expected.partition("division by zero")[2])

    with caplog.at_level(logging.INFO, "skinsim"):
        runner.render({"seed": 4}, sources / "output", sources)
    assert "The seed is 4" in page_text(sources / "output") and "Shown" not in page_text(sources / "output")
    assert caplog.messages == ["Checkpoints reused: total"]


@pytest.mark.parametrize(
    ("code", "cause"), [("1 / 0", "ZeroDivisionError: division by zero"), ("import os; os._exit(9)", "Kernel died")]
)
def test_a_failed_run_names_the_notebook_and_keeps_the_last_report(rendered, tmp_path, code, cause):
    output = shutil.copytree(rendered[1], tmp_path / "output")
    sources = write_sources(tmp_path / "sources", doomed=cell(code), endless=cell("import time; time.sleep(600)"))
    with pytest.raises(ChildProcessError, match=f"Notebook doomed failed: {cause}"):
        runner.render({}, output, sources)
    assert contents(output) == contents(rendered[1])
    assert not [child for child in psutil.Process().children(recursive=True) if "tether" in str(child.cmdline())]


def test_a_report_of_an_input_that_changed_meanwhile_is_not_published(tmp_path, bioskin):
    bioskin[:9].to_csv(file := tmp_path / "mine.csv", index=False)
    sources = write_sources(tmp_path / "sources", a=cell("study.candidates[:5].to_csv(settings.candidates)"))
    with pytest.raises(InputError, match="input changed"):
        runner.render({"candidates": file}, tmp_path / "output", sources)
    assert contents(tmp_path / "output") == {}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_report_leaves_nothing_running(tmp_path, stop):
    # The sum never lets go of the interpreter, so the kernel itself could notice nothing.
    busy = cell("import subprocess", "subprocess.Popen(['sleep', '600'])", "open('begun', 'w')", "sum(range(10**12))")
    environment = os.environ | {"SKINSIM_SOURCES": str(write_sources(tmp_path / "sources", busy=busy))}
    with subprocess.Popen([sys.executable, "-m", "skinsim", "report"], cwd=tmp_path, env=environment) as report:
        while report.poll() is None and not (tmp_path / "begun").exists():
            time.sleep(0.02)
        helpers = psutil.Process(report.pid).children(recursive=True)
        report.send_signal(stop)
    alive, deadline = helpers, time.monotonic() + 10
    while (alive := [process for process in alive if is_running(process)]) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in alive:
        process.kill()
    assert len(helpers) >= 3 and not alive
    if stop == signal.SIGTERM:
        assert contents(tmp_path / "output") == {} and not list((tmp_path / "output").glob(".skinsim-staging-*"))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    "name",
    ["results/spectra.csv", "figures/pca.png", "report/index.html", "notebooks/4-two-stage.ipynb", "results"],
)
def test_a_users_file_is_refused_before_anything_is_computed(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        skinsim.render_report(tmp_path)
    assert {path.name for path in tmp_path.rglob("*")} == set(name.split("/"))
    assert (tmp_path / name).read_text() == "mine"


def test_the_report_is_not_written_over_an_input(tmp_path, bioskin):
    (tmp_path / "results").mkdir()
    bioskin[:9].to_csv(tmp_path / "results" / "mine.csv")
    with pytest.raises(InputError, match="written there"):
        skinsim.render_report(tmp_path, candidates=tmp_path / "results" / "mine.csv")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def visible(folder):
    return {name: data.decode() for name, data in contents(folder).items() if not name.startswith(".")}


OLD = {"results/summary.json": "1", "report/index.html": "1", "figures/a.png": "1", "figures/gone.png": "1"}
NEW = {"results/summary.json": "2", "report/index.html": "2", "figures/a.png": "2", "figures/b.png": "2"}


@pytest.fixture
def published(tmp_path):
    publishing.publish(write(tmp_path / "old", OLD), tmp_path / "output")
    return tmp_path / "output"


def test_publishing_drops_stale_files_spares_the_users_and_keeps_permissions(published, tmp_path):
    write(published, {"figures/mine.png": "mine"})
    (published / "report" / "index.html").chmod(0o600)
    publishing.publish(write(tmp_path / "new", NEW), published)
    assert visible(published) == NEW | {"figures/mine.png": "mine"}
    assert stat.S_IMODE((published / "report" / "index.html").stat().st_mode) == 0o600


def test_a_file_that_the_user_changed_is_theirs(published, tmp_path):
    write(published, {"figures/a.png": "edited", "figures/gone.png": "edited"})
    with pytest.raises(InputError, match=r"a\.png, which"):
        publishing.publish(write(tmp_path / "new", NEW), published)
    (published / "figures" / "a.png").unlink()
    publishing.publish(tmp_path / "new", published)
    assert visible(published) == NEW | {"figures/gone.png": "edited"}


@pytest.mark.parametrize("failing_move", range(8))
@pytest.mark.parametrize(("fault", "raised"), [(PermissionError, InputError), (SystemExit, SystemExit)])
def test_a_file_that_cannot_be_replaced_leaves_the_last_report_whole(
    published, tmp_path, monkeypatch, failing_move, fault, raised
):
    moves, move = iter(range(99)), shutil.move

    def unreliable(source, target):
        if next(moves) == failing_move:
            raise fault(13, "held open")
        move(source, target)

    monkeypatch.setattr(shutil, "move", unreliable)
    with pytest.raises(raised):
        publishing.publish(write(tmp_path / "new", NEW), published)
    assert visible(published) == OLD
    publishing.publish(tmp_path / "new", published)
    assert visible(published) == NEW


def test_a_folder_that_version_0_2_reported_into_is_skinsims(tmp_path):
    output = write(tmp_path / "output", OLD | {".manifest": "\n".join([*OLD, "../outside"]), "figures/b.png": "mine"})
    write(tmp_path, {"outside": "mine"})
    with pytest.raises(InputError, match=r"b\.png, which"):
        ownership.refuse_to_overwrite(output, NEW)
    (output / "figures" / "b.png").unlink()
    publishing.publish(write(tmp_path / "new", NEW), output)
    assert visible(output) == NEW and not (output / ".manifest").exists() and (tmp_path / "outside").exists()


def test_so_is_one_that_it_rendered_with_plain_quarto(tmp_path):
    files = {
        "results/summary.json": json.dumps({"versions": {"skinsim": "0.2.0"}}),
        "results/spectra.csv": "id",
        "report/index.html": '<meta name="generator" content="quarto-1.9.38">',
        "figures/text.png": "mine",
    }
    write(tmp_path, files)
    (signed := PngImagePlugin.PngInfo()).add_text("Software", "Matplotlib")
    Image.new("RGB", (9, 9)).save(tmp_path / "figures" / "ours.png", dpi=(300, 300))
    Image.new("RGB", (9, 9)).save(tmp_path / "figures" / "theirs.png", dpi=(300, 300), pnginfo=signed)
    ownership.refuse_to_overwrite(tmp_path, [*list(files)[:3], "figures/ours.png"])
    for name in ("figures/text.png", "figures/theirs.png"):
        with pytest.raises(InputError, match=name):
            ownership.refuse_to_overwrite(tmp_path, [name])
    write(tmp_path, {"results/summary.json": '{"versions": {"other": 1}}'})
    with pytest.raises(InputError, match=r"spectra\.csv"):
        ownership.refuse_to_overwrite(tmp_path, ["results/spectra.csv"])


def test_print_figures_are_copied_while_the_report_has_room(tmp_path, monkeypatch):
    write(tmp_path, {"report/downloads/x": "", "figures/small.png": "x" * 10**5, "figures/large.png": "x" * 10**6})
    monkeypatch.setattr(publishing, "MOST_REPORT_BYTES", 10**6)
    publishing.add_print_figures(tmp_path)
    assert [path.name for path in Path(tmp_path, "report/downloads/figures").iterdir()] == ["small.png"]
