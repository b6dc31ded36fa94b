"""The executed chapters as one document, so that numbers and cross-references run through, and Quarto's paper of it."""

import base64
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import yaml
from nbformat import NotebookNode, v4

from skinsim.core.errors import InputError
from skinsim.paper.chapters import index_parts
from skinsim.render import FOR_PAGE, qmd
from skinsim.render.markup import DEFINED
from skinsim.render.notebooks import Chapter, new_cell, new_notebook
from skinsim.render.tether import TETHERED
from skinsim.settings import Settings

STYLES = Path(__file__).with_name("styles")
_FILTERS = [{"at": "pre-ast", "path": "styles/paper.lua"}, {"at": "post-finalize", "path": "styles/text.lua"}]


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
def rendering(
    quarto: str, sources: Path, chapters: Mapping[str, Chapter], settings: Settings, staging: Path, to: str
) -> Iterator[None]:
    """Quarto works while the block runs. After it, the paper is in the staging folder's report/."""
    site, not_assets = staging / "site", shutil.ignore_patterns("*.qmd", "*.ipynb", ".*")
    for folder in (sources / "notebooks", STYLES):
        shutil.copytree(folder, site / folder.name, ignore=not_assets, copy_function=shutil.copyfile)
    project = yaml.safe_load((sources / "_quarto.yml").read_bytes())
    project["project"] = {"render": ["index.ipynb"], "output-dir": "report"}
    if to != "html":
        project["format"] = yaml.safe_load((STYLES / "print.yml").read_bytes())[to]
    (site / "_quarto.yml").write_text(yaml.safe_dump(project), encoding="utf-8")
    (site / "index.ipynb").write_bytes(_document(sources, chapters, settings, staging / "figures", to).encode())
    environment = dict(os.environ)
    # conda-forge's Quarto looks for its HTML parser where it was built, and falls back on a slower one.
    if "DENO_DOM_PLUGIN" in environment and not os.path.lexists(environment.get("QUARTO_DENO_DOM", ".")):
        environment["QUARTO_DENO_DOM"] = environment["DENO_DOM_PLUGIN"]
    # Unless the file is named, Quarto takes a [ or { in the folder's name for a pattern, and finds nothing.
    command, log = [*TETHERED, quarto, "render", "index.ipynb"], staging / "quarto.log"
    start = partial(subprocess.Popen, command, cwd=site, env=environment, start_new_session=True)
    with log.open("wb") as said, start(stdin=subprocess.PIPE, stdout=said, stderr=said) as process:
        yield
        process.wait()
    if process.returncode:
        cause = log.read_text(encoding="utf-8", errors="replace")[-1500:]
        raise ChildProcessError(f"Quarto failed. Any earlier report is unchanged.\n{cause}")
    embedded = shutil.ignore_patterns("index_files") if to != "html" else None
    shutil.copytree(site / "report", staging / "report", ignore=embedded, dirs_exist_ok=True)


def _document(sources: Path, chapters: Mapping[str, Chapter], settings: Settings, figures: Path, to: str) -> str:
    """index.qmd with the results of each chapter that ran in its place, and without the set-up."""
    opening, _setup, *parts = index_parts(sources)
    metadata, cells = yaml.safe_load("".join(qmd.FRONT_MATTER.findall(str(opening)))) or {}, []
    for part in (qmd.FRONT_MATTER.sub("", str(opening)), *parts):
        if isinstance(part, str):
            cells.append(new_cell(part))
        elif chapter := chapters.get(part.stem):
            cells += _cells(chapter, chapter.nodes, figures, to)
    if settings.title:
        metadata |= {"title": _as_text(settings.title), "subtitle": None}
    if settings.authors:
        metadata["author"] = [_as_text(name) for name in settings.authors if name]
    labels, text = next(iter(chapters.values())).translator, "\n".join(cell.source for cell in cells)
    mentions = repr(cells).lower()  # in outputs too
    absent = [label for label in labels.homes.keys() - DEFINED.findall(text) if label.lower() in mentions]
    metadata["left-out"] = {label: list(labels.in_words(label)) for label in absent}  # for styles/paper.lua
    if absent or settings.title or settings.authors or to != "html":  # otherwise they would only cost time
        metadata["filters"] = [*_FILTERS, *metadata.get("filters", [])]
    header = yaml.safe_dump({key: value for key, value in metadata.items() if value is not None})
    return v4.writes(new_notebook([new_cell(f"---\n{header}---", "raw"), *cells]))


def _as_text(words: str) -> str:
    return f"hexadecimal{words.encode(errors='replace').hex()}"  # for styles/text.lua


def _cells(chapter: Chapter, nodes: list[qmd.Node], figures: Path, to: str) -> Iterator[NotebookNode]:
    by_id = {cell.id: cell.get("outputs") for cell in chapter.notebook.cells}
    for node in nodes:
        outputs = by_id.get(chapter.cell_ids.get(node)) or []
        facts = outputs[-1].get("data", {}).get(FOR_PAGE, {}) if outputs else {}
        if "skipped" in facts or (isinstance(node, qmd.Div) and not node.is_shown_in(to)):
            continue
        if isinstance(node, qmd.Prose):
            words = qmd.INLINE.split(node.text)
            words[1::2] = [facts["values"][code] for code in words[1::2]]
            yield new_cell("".join(words))
        elif isinstance(node, qmd.Cell):
            shown = [] if "values" in facts else [_for_paper(output, figures, to) for output in outputs]
            yield new_cell(node.text, "code", outputs=shown)
        elif (inside := list(_cells(chapter, node.children, figures, to))) or not node.children:
            yield from inside if node.condition else [new_cell(f"::: {node.text}"), *inside, new_cell(":::")]


def _for_paper(output: NotebookNode, figures: Path, to: str) -> NotebookNode:
    """Markdown as its cell gave it, before it was adapted for Jupyter. In print, a figure's own file."""
    if FOR_PAGE in output.get("data", {}):
        return NotebookNode(output, data={"text/markdown": output.data[FOR_PAGE]["markdown"]})
    metadata = output.get("metadata", {})
    if to != "html" and (mark := metadata.get("image/png", {}).get("skinsim") or metadata.get("skinsim")):
        kind, suffix = ("image/svg+xml", "svg") if to == "pdf" else ("image/png", "png")
        picture = base64.b64encode((figures / f"{mark['figure']}.{suffix}").read_bytes()).decode()
        return NotebookNode(output, data={kind: picture}, metadata={})
    return output
