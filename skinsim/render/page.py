"""The executed chapters as one document, so that numbers and cross-references run through, and Quarto's page of it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode, v4

from skinsim.core.errors import InputError
from skinsim.paper.chapters import index_parts
from skinsim.render import FOR_PAGE, qmd
from skinsim.render.execution import Executed
from skinsim.render.notebooks import METADATA
from skinsim.render.tether import TETHERED


def find_quarto() -> str:
    found = shutil.which("quarto") or shutil.which("quarto", path=Path(sys.executable).parent)
    # conda's Quarto is there, but fails, in an environment that is not activated.
    if found and not subprocess.run([found, "pandoc", "--version"], capture_output=True).returncode:
        return found
    raise InputError(
        "Quarto is not on PATH, or does not start. Install it from https://quarto.org/docs/get-started/, or with "
        "`conda install -c conda-forge quarto` (then activate that environment), or `pip install quarto-cli`."
    )


@contextmanager
def rendering(quarto: str, sources: Path, executed: Mapping[str, Executed], staging: Path) -> Iterator[None]:
    """Quarto works while the block runs. After it, the page is in the staging folder's report/."""
    site = staging / "site"
    chapters = shutil.ignore_patterns("*.qmd", "*.ipynb", ".*")
    shutil.copytree(sources / "notebooks", site / "notebooks", ignore=chapters, copy_function=shutil.copyfile)
    project = yaml.safe_load((sources / "_quarto.yml").read_bytes())
    project["project"] |= {"render": ["index.ipynb"], "output-dir": "report"}
    (site / "_quarto.yml").write_text(yaml.safe_dump(project), encoding="utf-8")
    nbformat.write(one_document(sources, executed), site / "index.ipynb")
    # Unless the file is named, Quarto takes a [ or { in the folder's name for a pattern, and finds nothing.
    command, log = [*TETHERED, quarto, "render", "index.ipynb"], staging / "quarto.log"
    start = partial(subprocess.Popen, command, cwd=site, env=_environment(), start_new_session=True)
    with log.open("wb") as said, start(stdin=subprocess.PIPE, stdout=said, stderr=said) as process:
        yield
        process.wait()
    if process.returncode:
        cause = log.read_text(encoding="utf-8", errors="replace")[-1500:]
        raise ChildProcessError(f"Quarto failed. Any earlier report is unchanged.\n{cause}")
    shutil.copytree(site / "report", staging / "report", dirs_exist_ok=True)


def _environment() -> dict[str, str]:
    """conda-forge's Quarto looks for its HTML parser where it was built, and falls back on a slower one."""
    environment = dict(os.environ)
    if "DENO_DOM_PLUGIN" in environment and not os.path.lexists(environment.get("QUARTO_DENO_DOM", ".")):
        environment["QUARTO_DENO_DOM"] = environment["DENO_DOM_PLUGIN"]
    return environment


def one_document(sources: Path, executed: Mapping[str, Executed]) -> NotebookNode:
    """index.qmd with each chapter's results in its place, and without the set-up."""
    front_matter, _setup, *parts = index_parts(sources)
    cells = [v4.new_raw_cell(str(front_matter).strip())]
    for part in parts:
        if isinstance(part, Path):
            run = executed[part.stem]
            cells += _cells(run.chapter.nodes, run, {cell.id: cell for cell in run.notebook.cells})
        elif part.strip():
            cells.append(v4.new_markdown_cell(part.strip()))
    return v4.new_notebook(cells=cells, metadata=METADATA)


def _cells(nodes: list[qmd.Node], run: Executed, by_id: dict[str, NotebookNode]) -> Iterator[NotebookNode]:
    for node in nodes:
        outputs = by_id.get(run.chapter.cell_ids.get(node, ""), {}).get("outputs", [])
        facts = outputs[-1].get("data", {}).get(FOR_PAGE, {}) if outputs else {}
        if "skipped" in facts:
            continue
        if isinstance(node, qmd.Prose):
            words = qmd.INLINE.split(node.text)
            words[1::2] = [facts["values"][code] for code in words[1::2]]
            yield v4.new_markdown_cell("".join(words))
        elif isinstance(node, qmd.Cell):
            yield v4.new_code_cell(node.source, outputs=[] if "values" in facts else list(map(_with_markup, outputs)))
        elif (inside := list(_cells(node.children, run, by_id))) or not node.children:
            yield from [v4.new_markdown_cell(f"::: {node.attributes}"), *inside, v4.new_markdown_cell(":::")]


def _with_markup(output: NotebookNode) -> NotebookNode:
    """An output as its cell gave it, before it was adapted for Jupyter."""
    if FOR_PAGE in output.get("data", {}):
        output = deepcopy(output)
        output.data["text/markdown"] = output.data.pop(FOR_PAGE)["markdown"]
    return output
