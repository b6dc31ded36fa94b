"""From Quarto sources to notebooks, and those notebooks as a Jupyter or papermill user runs them."""

import ast
import json
import os
import re
import subprocess
import symtable
import sys

import nbformat
import papermill
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jupyter_client import KernelManager
from nbformat import v4
from tiny_paper import cell, contents, write_sources

from skinsim.cli import main
from skinsim.core.spectra import is_physical
from skinsim.data.reference import load_nist
from skinsim.paper.chapters import SOURCES, chapter_names
from skinsim.paper.study import Study
from skinsim.render import qmd
from skinsim.render.notebooks import convert, write_notebooks
from skinsim.settings import Settings

QUARTO_MARKUP = r":::|@(?:sec|fig|tbl|eq)-|\[-?@|\{#|\{\.|\{python\}|\{\{<|#\|"


def converted(tmp_path, text):
    """The kind and source of each cell after the set-up."""
    other = "# Far *away* {#sec-far}\n\n::: {#fig-far}\nx\n:::"
    cells = convert(write_sources(tmp_path, chapter=text, other=other))["chapter"].notebook.cells
    start = next(number for number, cell in enumerate(cells) if "session.start(" in cell.source) + 1
    return [(cell.cell_type, cell.source) for cell in cells[start:]]


@pytest.mark.parametrize(
    ("quarto", "jupyter"),
    [
        (":::{.callout-note}\nA\n:::", "**Note**\n\nA"),
        ("::: callout-tip \nA\n::: ", "**Tip**\n\nA"),
        ('::::: {.callout-warning title="Mind"} :::::\n::: {}\nA\n:::\nB\n:::::::', "**Mind**\n\nA\n\nB"),
        ("::: {.columns}\nunclosed", "unclosed"),
        ("---\ntitle: x\n---\n\n# A {.unnumbered #a}", "# A"),
        ("# A {-}\n\n[b]{.source} [c](d.html){target=_blank} `e`{.python}", "# A\n\n*b* [c](d.html) `e`"),
        ("```python\n::: {#x}\n@sec-far\n```", "```python\n::: {#x}\n@sec-far\n```"),
        ('```{.python filename="a"}\n1 / 0\n```', "```python\n1 / 0\n```"),
        ("```{{python}}\n1 / 0\n```", "```python\n1 / 0\n```"),
        ("````\n```{python}\n1 / 0\n```\n````", "````\n```{python}\n1 / 0\n```\n````"),
        ("~~~\n:::\n~~~\n\n    ::: x", "~~~\n:::\n~~~\n\n    ::: x"),
        ("<!--\n```{python}\n1 / 0\n```\n:::\n-->", "<!--\n```{python}\n1 / 0\n```\n:::\n-->"),
        ("```{python}\n#| eval: false\n1 / 0\n```", "`````python\n1 / 0\n`````"),
        ("```{=html}\n<hr>\n```\n\n```{=latex}\n\\newpage\n```", "<hr>"),
        ("$$\na\n=\n{b}\n$$ {#eq-a}\n\n@eq-a", "$$\na\n=\n{b} \\tag{a}\n$$\n\nEquation (a)"),
        (
            "$f[x]{.}$ `@sec-far` me@many.org @nobody \\@many {a}",
            "$f[x]{.}$ `@sec-far` me@many.org @nobody \\@many {a}",
        ),
        ("@sec-far, @Fig-far.", "Section [“Far *away*”](other.ipynb), Figure [*far*](other.ipynb)."),
        ("[Plate @fig-a] and [-@fig-b] [@tbl-c]", "Plate *a* and *b* Table *c*"),
        ("[see @many, p. 3; -@two] @two", "(see Abel et al. 2001, p. 3; 2002) Müller and van Dam (2002)"),
        ("| a |\n|---|\n\n: Cap {#tbl-a}", "| a |\n|---|\n\n**Table *a*.** Cap"),
        ("![Cap](a.png){#fig-a width=50%}", "![Cap](a.png)\n\n**Figure *a*.** Cap"),
        ("::: {#fig-a}\n![](a.png)\n\nCap\n:::", "![](a.png)\n\n**Figure *a*.** Cap"),
        ("A^[aside] {{< pagebreak >}}b[^1]", "A (aside) b<sup>1</sup>"),
        (
            "::: {#refs}\n:::",
            "- Abel et al. (2001). On Skin. <https://doi.org/10.1/x>\n- Müller and van Dam (2002). On light. Optics.",
        ),
    ],
)
def test_quartos_markdown_becomes_jupyters(tmp_path, quarto, jupyter):
    assert converted(tmp_path, quarto) == [("markdown", jupyter)]


@pytest.mark.parametrize(
    ("quarto", "code"),
    [
        ("```{python} \nx = 1\n```  ", "x = 1"),
        ("\ufeff``` {python}\r\n#| label: a\r\n\r\nx = 1\r\n```\r\n", "x = 1"),
        ("````{python}\nx = '''\n```\n:::\n'''\n````", "x = '''\n```\n:::\n'''"),
        ("- item\n\n  ```{python}\n  if x:\n      y\n  ```", "if x:\n    y"),
        ("<details>\n```{python}\nx = (1\n<y)\n```\n</details>", "x = (1\n<y)"),
        ("text\n```{python}\n```\ntext", ""),
    ],
)
def test_cells_are_found_however_they_are_fenced(tmp_path, quarto, code):
    assert [source for kind, source in converted(tmp_path, quarto) if kind == "code"] == [code]


def test_a_chapter_can_include_files_and_the_index_can_comment_one_out(tmp_path):
    sources = write_sources(tmp_path, a="{{< include notebooks/_part.qmd >}}", b="")
    (sources / "notebooks" / "_part.qmd").write_text("# Included")
    index = (sources / "index.qmd").read_text()
    (sources / "index.qmd").write_text(re.sub(r"(.*b\.qmd.*)", r"<!--\n\1\n-->", index))
    assert chapter_names(sources) == ["a"]
    assert convert(sources)["a"].notebook.cells[-1].source == "# Included"


PIECES = [":::", "::: a", "::: {#fig-a}", "`{python} when(x)`", "```{python}", "```", "````", "", "x", "# x", "- x"]


@given(st.lists(st.sampled_from([*PIECES, "`{python} x`", "<!--", "-->", "$$", "    x", "> x"]), max_size=25))
def test_parsing_loses_no_words(lines):
    def words(node):
        return node.condition or "" if isinstance(node, qmd.Div) else node.text

    text = "\n".join(lines) + "\n"
    assert sum(words(node).count("x") for node in qmd.walk(qmd.parse(text))) == text.count("x")


def test_the_command_writes_every_chapter_and_spares_what_was_touched(tmp_path, capsys):
    assert main(["notebooks", str(tmp_path)]) == 0
    assert sorted(path.stem for path in tmp_path.iterdir()) == sorted(chapter_names())
    for path in tmp_path.iterdir():
        nbformat.validate(notebook := nbformat.read(path, 4))
        assert not re.findall(QUARTO_MARKUP, "\n".join(cell.source for cell in notebook.cells)), path.name
    edited, foreign, *_ = sorted(tmp_path.iterdir())
    listed = papermill.inspect_notebook(edited)
    assert list(listed) == list(Settings.model_fields) and all(entry["help"] for entry in listed.values())
    assert (
        Settings.checked({name: ast.literal_eval(entry["default"]) for name, entry in listed.items()}).model_dump()
        == Settings().model_dump()
    )

    edited.write_text(edited.read_text(encoding="utf-8").replace("seed: int = 0", "seed: int = 5"), encoding="utf-8")
    foreign.write_text("mine")
    before = contents(tmp_path)
    assert main(["notebooks", str(tmp_path)]) == 0
    assert contents(tmp_path) == before and capsys.readouterr().out.count("Kept") == 2


def test_an_untouched_notebook_follows_its_source(tmp_path):
    sources = write_sources(tmp_path / "sources", a="Before")
    write_notebooks(tmp_path, sources)
    (sources / "notebooks" / "a.qmd").write_text("After")
    assert write_notebooks(tmp_path, sources) == ([tmp_path / "a.ipynb"], [])
    assert nbformat.read(tmp_path / "a.ipynb", 4).cells[-1].source == "After"


def test_plain_papermill_changes_the_prose_and_no_file_of_a_report(tmp_path):
    output = tmp_path / "output"
    write_notebooks(output / "notebooks")
    for name in (".skinsim-files.json", "figures/pca.png", "notebooks/output/figures/pca.png"):
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        (output / name).write_text("{}")
    before = contents(output)

    def run(source, quantile):
        target = tmp_path / f"{quantile}.ipynb"
        parameters = {"stage2_quantile": quantile}
        notebook = papermill.execute_notebook(source, target, parameters, cwd=output / "notebooks", progress_bar=False)
        outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
        return target, "\n".join(data.get("text/markdown", "") for data in outputs)

    first, lenient = run(output / "notebooks" / "4-two-stage.ipynb", 0.97)
    fits = {path: path.stat().st_mtime for path in (output / "checkpoints").glob("bvcm-*.npz")}
    second, strict = run(first, 0.8)
    old, new = (re.search(r"\| Both \|.* (\S+%) \|", text)[1] for text in (lenient, strict))
    assert old != new and lenient.count(old) > 1 and strict.count(new) > 1  # the table's figure is in the prose
    assert f"accept {old}" in first.read_text(encoding="utf-8") and f"accept {old}" not in second.read_text(
        encoding="utf-8"
    )
    assert fits and fits == {path: path.stat().st_mtime for path in (output / "checkpoints").glob("bvcm-*.npz")}
    assert contents(output) == before


@pytest.fixture(scope="module")
def jupyter(tmp_path_factory):
    """Runs a cell as Jupyter would, and returns its error or the Markdown that it showed."""
    manager, folder = KernelManager(), tmp_path_factory.mktemp("anywhere")
    manager.start_kernel(cwd=folder, env=os.environ | {"SKINSIM_CACHE": str(tmp_path_factory.mktemp("cache"))})
    (client := manager.blocking_client()).start_channels()
    client.wait_for_ready(60)

    def run(*cells):
        messages = []
        for source in cells:
            reply = client.execute_interactive(source, output_hook=messages.append, stop_on_error=False)["content"]
            if reply["status"] == "error":
                return reply["evalue"]
        return "".join(message["content"].get("data", {}).get("text/markdown", "") for message in messages)

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)
    assert not list(folder.iterdir())


@pytest.fixture
def cells(tmp_path):
    text = f"`{{python}} when(settings.seed)`\n\n{cell('table(pd.DataFrame([[777]]))')}\n:::\n\nSeed `{{python}} seed`."
    notebook = convert(write_sources(tmp_path, a=text))["a"].notebook
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def test_any_cell_runs_again_whatever_the_user_has_added(jupyter, cells):
    parameters, *rest = cells
    assert jupyter(*cells) == "Seed 0."
    assert jupyter("mine = 1", "sede = 2", *rest, *reversed(cells)) == "Seed 0.Seed 0."
    assert jupyter(parameters, "also_mine = 3", *rest) == "Seed 0."
    assert re.fullmatch(r"(?s).*777.*Seed 4\.", jupyter(parameters.replace("seed: int = 0", "seed: int = 4"), *rest))


@pytest.mark.parametrize("mistake", ["\nsede = 1", "\nsede: int = 1"])
def test_a_misspelt_parameter_is_refused_until_it_is_mended(jupyter, cells, mistake):
    parameters, *rest = cells
    for _ in range(2):
        assert jupyter(parameters + mistake, *rest) == "Unknown parameter 'sede'. Did you mean 'seed'?"
    assert jupyter(parameters + "\n_helper = 1", *rest) == "Seed 0."


def test_so_is_one_that_papermill_injects(jupyter, cells):
    notebook = v4.new_notebook(cells=[v4.new_code_cell(cells[0], metadata={"tags": ["parameters"]})])
    notebook.metadata.kernelspec = {"name": "python3", "language": "python", "display_name": "Python 3"}
    prepared = papermill.execute_notebook(notebook, None, {"alpah": 0.1}, prepare_only=True)
    assert "Did you mean 'alpha'" in jupyter(*(cell.source for cell in prepared.cells), *cells[1:])


SETUP, CHAPTERS = qmd.read_sources(SOURCES)


def expressions_in(prose):
    return [expression.strip() for expression in qmd.INLINE.findall(prose.text)]


def code_of(nodes):
    for node in qmd.walk(nodes):
        if isinstance(node, qmd.Cell):
            yield node.code
        else:
            expressions = expressions_in(node) if isinstance(node, qmd.Prose) else filter(None, [node.condition])
            yield from (f"print({expression})  # noqa: E501" for expression in expressions)


def names_set_by(nodes):
    symbols = symtable.symtable("\n".join(code_of(nodes)), "cells", "exec").get_symbols()
    return [symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()]


@pytest.mark.parametrize("name", ["_setup", *CHAPTERS])
def test_ruff_passes_the_chapters_code(name):
    notebook = v4.new_notebook(cells=[v4.new_code_cell(code) for code in code_of(CHAPTERS.get(name, SETUP))])
    command = [sys.executable, "-m", "ruff", "check", "--line-length=88", "--stdin-filename", f"{name}.ipynb"]
    command += ["--config", f"builtins = {names_set_by(SETUP)}"]
    command += ["--ignore", "F401" if name == "_setup" else "RUF100"]  # the chapters use the set-up's names
    result = subprocess.run(command, input=json.dumps(notebook), cwd=SOURCES, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_keeps_logic_out_of_its_prose_and_parameters_names_for_parameters(name):
    prose = [node for node in qmd.walk(CHAPTERS[name]) if isinstance(node, qmd.Prose)]
    assert [expression for node in prose for expression in expressions_in(node) if len(expression) > 80] == []
    reserved = {*Settings.model_fields, "study", "settings"}
    assert sorted(reserved.intersection(names_set_by(CHAPTERS[name]))) == []


@pytest.mark.parametrize("name", CHAPTERS)
def test_no_block_changes_its_own_condition(name):
    for block in qmd.walk(CHAPTERS[name]):
        if isinstance(block, qmd.Div) and block.condition:
            read = {node.id for node in ast.walk(ast.parse(block.condition)) if isinstance(node, ast.Name)}
            assert not read.intersection(names_set_by(block.children)), block.condition


@pytest.mark.parametrize("columns", [{}, {"age": [20 + row * 7 % 50 for row in range(100)], "height": 170.5}])
def test_measured_candidates_are_given_no_parameters(tmp_path, columns):
    load_nist().drop(columns="subject").assign(**columns).to_csv(tmp_path / "people.csv", index=False)
    study = Study(Settings(candidates=tmp_path / "people.csv"), tmp_path)
    notebook = {"study": study, "settings": study.settings, "is_physical": is_physical}
    cells = [node for node in qmd.walk(CHAPTERS["4-two-stage"] + CHAPTERS["6-diagnosis"]) if isinstance(node, qmd.Cell)]
    for node in cells:
        if "study.simulator_parameters" in node.code:
            exec(node.code, notebook)
    assert notebook["inputs"].shape == (100, 0)
    assert "no simulator's parameters" in notebook["found"]["refusal"]
