"""Chapters as Jupyter notebooks that stand alone.

Prose that holds results becomes the output of a code cell, so that no number outlives the run that computed it.
`cells.py` runs the `%%prose` and `%%when` lines that are written here.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import nbformat
from nbformat import NotebookNode, v4

from skinsim.core.atomic import replacing
from skinsim.core.errors import InputError
from skinsim.paper.chapters import SOURCES
from skinsim.render import FOR_PAGE, qmd
from skinsim.render.markup import LABEL, Translator, caption
from skinsim.settings import Settings

INTRODUCTION = (
    "*A chapter of skinsim's paper. Set any parameters in the next cell, then run all cells. "
    "Text that quotes results is the output of the collapsed cells, so it follows the parameters.*"
)


def new_cell(source: str, kind: str = "markdown", **fields: object) -> NotebookNode:
    """nbformat's own functions validate each cell, which takes a second over the paper."""
    empty: dict[str, object] = {"outputs": [], "execution_count": None} if kind == "code" else {}
    return nbformat.from_dict({"cell_type": kind, "source": source, "metadata": {}, **empty, **fields})


def new_notebook(cells: list[NotebookNode]) -> NotebookNode:
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    empty = v4.new_notebook(metadata={"kernelspec": kernel, "language_info": {"name": "python"}})
    return NotebookNode(empty, cells=cells)


class Chapter:
    """A source and its notebook."""

    def __init__(self, nodes: list[qmd.Node], translator: Translator) -> None:
        self.nodes, self.translator, self.notebook = nodes, translator, new_notebook([])
        self.cell_ids: dict[qmd.Node, str] = {}  # of the code cell that runs a node

    def for_readers(self) -> str:
        """The executed notebook, as it would be had they run it themselves."""
        notebook = nbformat.from_dict(self.notebook)  # a copy
        for cell in notebook.cells:
            for output in list(cell.get("outputs", [])):
                if output.get("data", {}).pop(FOR_PAGE, None) and not output.data:
                    cell.outputs.remove(output)
        return v4.writes(notebook)

    def add(self, nodes: list[qmd.Node], guard: str = "", shown: bool = True) -> None:
        """`guard` holds a `%%when` line for each block around the nodes. Text for print alone is not `shown`."""
        for node in nodes:
            match node:
                case qmd.Prose():
                    self._add_text(node, node.text, guard, shown)
                case qmd.Cell():
                    self._add_cell(node, guard)
                case qmd.Div():
                    condition = f"%%when {node.condition}\n" if node.condition else ""
                    self._add_div(node, guard + condition, shown and node.is_shown_in("html"))

    def _add_text(self, node: qmd.Node | None, text: str, guard: str, shown: bool = True) -> None:
        plain, cells = self.translator.markdown(text), self.notebook.cells
        # The page also needs the expressions that stood in markup of Quarto's alone.
        plain += "".join(f"<!-- {found[0]} -->" for found in qmd.INLINE.finditer(text) if found[0] not in plain)
        if qmd.INLINE.search(text) or (guard and (node or plain)):
            template = qmd.INLINE.sub(r"`{py} \1`", plain) or "<!-- -->"
            self._add_code(node, f"{guard}%%prose{'' if shown else ' for print'}\n{template}", collapsed=True)
        elif plain and shown and cells and cells[-1].cell_type == "markdown" and not plain.startswith("#"):
            cells[-1].source += f"\n\n{plain}"
        elif plain and shown:
            cells.append(new_cell(plain, id=f"cell-{len(cells)}"))

    def _add_code(self, node: qmd.Node | None, code: str, collapsed: bool, tags: Sequence[str] = ()) -> None:
        cells, metadata = self.notebook.cells, {"tags": list(tags), "jupyter": {"source_hidden": collapsed}}
        cells.append(new_cell(code, "code", id=f"cell-{len(cells)}", metadata=metadata))
        if node:
            self.cell_ids[node] = cells[-1].id

    def _add_cell(self, cell: qmd.Cell, guard: str) -> None:
        options, code = cell.options, cell.code
        if options.get("eval") is False:
            return self._add_text(cell, f"`````python\n{code}\n`````", guard)
        tags = [options["tags"]] if isinstance(options.get("tags"), str) else list(options.get("tags", []))
        collapsed = False in (options.get("echo"), options.get("include"))
        if options.get("error") is True:
            code, tags = code if code.startswith("%%") else f"%show_errors\n{code}", [*tags, "raises-exception"]
        if "parameters" in tags:
            code, collapsed = "\n".join([code, "", *_parameter_lines(code)]), False
        self._add_code(cell, guard + code, collapsed, tags)
        label, words = str(options.get("label")), options.get("fig-cap") or options.get("tbl-cap") or ""
        words = " ".join(words) if isinstance(words, list) else str(words)
        self._add_text(None, caption(label, words) if re.fullmatch(LABEL, label) else words, guard)

    def _add_div(self, div: qmd.Div, guard: str, shown: bool) -> None:
        if callout := re.search(r"\.callout-?(\w*)", div.text):
            title = re.search(r'title="([^"]*)"', div.text)
            self._add_text(None, f"**{title[1] if title else callout[1].title() or 'Note'}**", guard, shown)
        if re.search(r"#refs\b(?!-)", div.text):
            self._add_text(div, self.translator.bibliography(), guard, shown)
        label = re.search(f"#({LABEL})", div.text)
        if label and div.children and isinstance(last := div.children[-1], qmd.Prose):
            self.add(div.children[:-1], guard, shown)
            content, gap, words = last.text.rpartition("\n\n")
            self._add_text(last, content + gap + caption(label[1], words), guard, shown)
        else:
            self.add(div.children, guard, shown)


def convert(sources: Path) -> dict[str, Chapter]:
    """A notebook for each chapter that index.qmd includes, each starting with the set-up."""
    setup, texts = qmd.read_sources(sources)
    translator = Translator(texts, sources)
    chapters = {name: Chapter(nodes, translator) for name, nodes in texts.items()}
    for name, chapter in chapters.items():
        translator.chapter = name
        chapter.add([qmd.Prose(INTRODUCTION), *setup, *chapter.nodes])
    return chapters


def _parameter_lines(typed: str) -> Iterator[str]:
    """Each setting not yet typed, with its default and help, in the form that `papermill --help-notebook` reads."""
    for name, default in Settings().model_dump(mode="json").items():
        if not re.search(rf"^{name} *[:=]", typed, re.MULTILINE):
            kind = "str" if default is None else type(default).__name__
            # papermill gives up on a line with a second equals sign.
            meaning = " ".join(str(Settings.model_fields[name].description).replace("=", " is ").split())
            yield f"{name}: {kind} = {'None' if default is None else json.dumps(default)}  # {meaning}"


def write_notebooks(folder: Path, sources: Path = SOURCES) -> tuple[list[Path], list[Path]]:
    """The notebooks that were written, unexecuted, and those that were kept because a user has touched them."""
    written, kept = [], []
    for name, chapter in convert(sources).items():
        path, notebook = folder / f"{name}.ipynb", chapter.notebook
        if os.path.lexists(path) and not _is_untouched(path):
            kept.append(path)
            continue
        notebook.metadata.skinsim_checksum = _checksum(json.loads(nbformat.writes(notebook)))
        try:
            with replacing(path) as temporary:
                nbformat.write(notebook, temporary)
        except OSError as error:
            raise InputError(f"{folder}: cannot write there ({error.strerror}). Name another folder.") from error
        written.append(path)
    return written, kept


def _is_untouched(path: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        notebook = json.loads(path.read_bytes())
        return notebook["metadata"].pop("skinsim_checksum") == _checksum(notebook)
    return False


def _checksum(notebook: object) -> str:
    return hashlib.sha256(json.dumps(notebook, sort_keys=True).encode()).hexdigest()
