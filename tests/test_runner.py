"""`skinsim report` on tiny chapters: what reaches the page, and that nothing of the user's is lost."""

import hashlib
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
from tiny_paper import cell, contents, write_sources

import skinsim
from skinsim.core.errors import InputError
from skinsim.paper.chapters import SOURCES, chosen_chapters
from skinsim.render import publishing, runner
from skinsim.render.tether import TETHERED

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

::: {{.content-visible when-format="html"}}
On the screen.
:::

::: {{.content-hidden when-format="html"}}
Never on the screen: `{{python}} count`.
:::

{cell("#| error: true", "1 / 0")}
{cell("#| eval: false", "not_run()")}
"""
SECOND = f"""
# Two {{#sec-two}}

{cell("total = study.store.call('total', sum, (1, 2))")}
Total `{{python}} total` of `{{python}} listing(session.chosen_chapters(None))`.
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
    assert "Total 3 of one, two, three and blue." in text and "On the screen." in text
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
    assert not re.search(r"Never|never printed|vnd\.skinsim|@sec|@many", json.dumps(outputs))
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

    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=sources, capture_output=True, text=True, check=True).stdout

    shutil.copy(SOURCES / ".gitignore", sources)
    git("init"), git("add", ".")
    before = git("status", "--short")
    assert "Did you mean 'seed'" in quarto("sede:3").stderr
    write(sources / "output", {"figures/mine.png": "mine"})
    assert (result := quarto("seed:3")).returncode == 0, result.stderr
    assert git("status", "--short") == before and not (sources / "output" / ".skinsim-plain").exists()
    plain, expected = page_text(sources / "output"), page_text(rendered[1])
    assert plain.startswith(expected.partition("ZeroDivisionError")[0])
    assert plain.endswith(expected.partition("division by zero")[2])

    page, figure = sources / "output" / "report" / "index.html", sources / "output" / "figures" / "dot.png"
    drawn, shown = figure.read_bytes(), page.read_bytes()
    figure.write_text("edited"), page.write_text("edited")
    assert re.search(r"would overwrite \S*dot\.png, \S*index\.html", quarto("seed:3").stderr)
    assert figure.read_text() == page.read_text() == "edited"
    figure.write_bytes(drawn), page.write_bytes(shown)

    with caplog.at_level(logging.INFO, "skinsim"):
        runner.render({"seed": 4}, sources / "output", sources)
    assert "The seed is 4" in page_text(sources / "output") and "Shown" not in page_text(sources / "output")
    assert caplog.messages == ["Checkpoints reused: total"]
    assert (sources / "output" / "figures" / "mine.png").read_text() == "mine"


def test_chapters_go_by_number_or_name_and_the_abstract_and_record_always_run(tmp_path):
    names = ["0-abstract", "1-data", "3-bvcm", "4-two-stage", "10-more", "11-record"]
    sources = write_sources(tmp_path, **dict.fromkeys(names, ""))
    assert chosen_chapters(None, sources) == names
    for wanted in (["3", "two-stage"], ["4", "BVCM"], ["3-bvcm", "4", "0"]):
        assert chosen_chapters(wanted, sources) == ["0-abstract", "3-bvcm", "4-two-stage", "11-record"]
    with pytest.raises(InputError, match=r"no chapter 'two'.*4-two-stage"):
        runner.render({"chapters": "1,two"}, tmp_path / "output", sources)
    assert not (tmp_path / "output").exists()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def fit():\n    raise RuntimeError('diverged')\nfit()", r"Traceback.*in fit.*RuntimeError: diverged"),
        ("import os; os._exit(9)", "kernel died.*memory"),
    ],
)
def test_a_failed_run_shows_the_cell_and_keeps_its_notebook_and_the_last_report(rendered, tmp_path, code, cause):
    output = shutil.copytree(rendered[1], tmp_path / "output")
    doomed = cell("print('so far')") + cell(code) + cell("unreached = 1")
    sources = write_sources(tmp_path / "sources", doomed=doomed, endless=cell("import time; time.sleep(600)"))
    with pytest.raises(ChildProcessError, match=f"(?s)Notebook doomed failed.*{re.escape(code)}.*{cause}") as failure:
        runner.render({}, output, sources)
    (kept,) = output.glob("failed-*.ipynb")
    message = str(failure.value)
    assert kept.name in message and ("memory" in message) == ("_exit" in code) and "\x1b" not in message
    nbformat.validate(notebook := nbformat.read(kept, 4))
    assert notebook.cells[-3].outputs[0].text == "so far\n"
    assert visible(output, bytes) == visible(rendered[1], bytes) | {kept.name: kept.read_bytes()}
    publishing.publish(write(tmp_path / "new", NEW), output)
    assert not kept.exists()
    assert not [child for child in psutil.Process().children(recursive=True) if "tether" in str(child.cmdline())]


def test_a_report_of_an_input_that_changed_meanwhile_is_not_published(tmp_path, bioskin):
    bioskin[:9].to_csv(file := tmp_path / "mine.csv", index=False)
    sources = write_sources(tmp_path / "sources", a=cell("study.candidates[:5].to_csv(settings.candidates)"))
    with pytest.raises(InputError, match="input changed"):
        runner.render({"candidates": file}, tmp_path / "output", sources)
    assert contents(tmp_path / "output") == {}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_a_killed_report_leaves_nothing_running(tmp_path, stop):
    # The sum never lets go of the interpreter, so the kernel itself could notice nothing.
    busy = cell("import subprocess", "subprocess.Popen(['sleep', '600'])", "open('begun', 'w')", "sum(range(10**12))")
    environment = os.environ | {"SKINSIM_SOURCES": str(write_sources(tmp_path / "sources", busy=busy))}
    with subprocess.Popen([sys.executable, "-m", "skinsim", "report"], cwd=tmp_path, env=environment) as report:
        while report.poll() is None and not (tmp_path / "begun").exists():
            time.sleep(0.02)
        helpers = psutil.Process(report.pid).children(recursive=True)
        report.send_signal(getattr(signal, stop))
    alive, deadline = helpers, time.monotonic() + 10
    while (alive := [process for process in alive if is_running(process)]) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in alive:
        process.kill()
    assert len(helpers) >= 3 and not alive
    if stop == "SIGTERM":
        assert contents(tmp_path / "output") == {} and not list((tmp_path / "output").glob(".skinsim-staging-*"))


def test_the_tether_keeps_back_the_name_of_a_handle_that_it_does_not_pass_on():
    command = [*TETHERED, sys.executable, "-c", "import os, sys; sys.exit('JPY_INTERRUPT_EVENT' in os.environ)"]
    environment = os.environ | {"JPY_INTERRUPT_EVENT": "4"}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, start_new_session=True) as tether:
        assert tether.wait() == 0


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    "name", ["results/spectra.csv", "figures/dot.svg", "report/index.html", "notebooks/one.ipynb", "results"]
)
def test_a_users_file_is_refused_before_anything_is_computed(rendered, tmp_path, name):
    write(tmp_path, {name: "mine"})
    with pytest.raises(InputError, match=name):
        runner.render({}, tmp_path, rendered[0])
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


def visible(folder, read=bytes.decode):
    return {name: read(data) for name, data in contents(folder).items() if not name.startswith(".")}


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


def test_a_folder_written_by_version_0_2_is_skinsims_and_its_record_reaches_nothing_outside(tmp_path):
    output = write(tmp_path / "output", OLD | {"../outside": "1"})
    names = [*OLD, "../outside", str(tmp_path / "outside")]
    write(output, {".skinsim-files.json": json.dumps({name: [hashlib.sha256(b"1").hexdigest()] for name in names})})
    publishing.publish(write(tmp_path / "new", NEW), output)
    assert visible(output) == NEW and (tmp_path / "outside").exists()


def test_a_file_without_a_checksum_is_never_replaced_or_deleted(tmp_path):
    files = OLD | {".manifest": "\n".join(OLD), ".skinsim-quarto": ""}  # as 0.1 and plain Quarto left them
    before = contents(output := write(tmp_path / "output", files))
    with pytest.raises(InputError, match="no record"):
        publishing.publish(write(tmp_path / "new", NEW), output)
    assert contents(output) == before


def test_the_paper_in_another_format_stays_until_it_is_stale(tmp_path):
    def publish(paper, edition):
        publishing.publish(write(tmp_path / "new", {f"report/{paper}": "x", publishing.EDITION: edition}), tmp_path)
        shutil.rmtree(tmp_path / "new")
        return {path.suffix for path in (tmp_path / "report").glob("[!.]*")}

    publish("index.html", "a"), publish("paper.docx", "a")
    assert publish("paper.pdf", "a") == {".html", ".docx", ".pdf"}
    write(tmp_path, {"report/paper.docx": "edited"})
    assert publish("index.html", "b") == {".html", ".docx"}
