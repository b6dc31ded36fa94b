"""Chapters as Jupyter notebooks that stand alone.

Prose that holds results becomes the output of a code cell, so that no number outlives the run that computed it.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from nbformat import NotebookNode, v4

from skinsim.paper.chapters import index_parts
from skinsim.render import qmd
from skinsim.render.markup import Translator, caption
from skinsim.render.references import LABEL, References
from skinsim.settings import Settings

METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}
INTRODUCTION = (
    "*A chapter of skinsim's paper. Set any parameters in the next cell, then run all cells. "
    "Text that quotes results is the output of the collapsed cells, so it follows the parameters.*"
)
_HELPERS = "from skinsim.render.cells import adapt_outputs, hide_unless, prose, show_errors\n\nadapt_outputs({!r})"
_FIELD = re.compile("\ue000(\\d+)\ue001")  # stands for an expression while the text around it is rewritten


@dataclass
class Chapter:
    """A source, its notebook, and how to find each part of the one in the other."""

    nodes: list[qmd.Node]
    notebook: NotebookNode = field(default_factory=lambda: v4.new_notebook(metadata=METADATA))
    cell_ids: dict[qmd.Node, str] = field(default_factory=dict)
    switches: dict[qmd.Div, str] = field(default_factory=dict)  # the variable that says whether a block applies


def read_sources(sources: Path) -> tuple[list[qmd.Node], dict[str, list[qmd.Node]]]:
    """The set-up, and each chapter by name."""
    setup, *paths = (part for part in index_parts(sources) if isinstance(part, Path))
    return qmd.read(setup, sources), {path.stem: qmd.read(path, sources) for path in paths}


def convert(sources: Path) -> dict[str, Chapter]:
    """A notebook for each chapter that index.qmd includes, each starting with the set-up."""
    setup, texts = read_sources(sources)
    references = References(texts, sources)
    chapters = {name: Chapter(nodes) for name, nodes in texts.items()}
    for name, chapter in chapters.items():
        writer = _Writer(chapter, Translator(references, name))
        writer.add_markdown(INTRODUCTION)
        writer.add_all(setup)
        writer.add_code(_HELPERS.format(name), "Helpers for the text")
        writer.add_all(chapter.nodes)
    return chapters


def for_jupyter(markdown: str, translator: Translator) -> str:
    """Markdown that a cell put out, without its divs and other Quarto markup."""
    writer = _Writer(Chapter([]), translator)
    writer.add_all(qmd.parse(markdown))
    return "\n\n".join(cell.source for cell in writer.cells if cell.cell_type == "markdown")


def parameter_lines() -> Iterator[str]:
    """Every setting with its default and help, in the form that `papermill --help-notebook` reads."""
    for name, default in Settings().model_dump(mode="json").items():
        kind = "str" if default is None else type(default).__name__
        # papermill gives up on a line with a second equals sign.
        meaning = " ".join(str(Settings.model_fields[name].description).replace("=", " is ").split())
        yield f"{name}: {kind} = {'None' if default is None else json.dumps(default)}  # {meaning}"


class _Writer:
    """Appends cells to a chapter's notebook. A `switch` names the variable that says whether a node applies."""

    def __init__(self, chapter: Chapter, translator: Translator) -> None:
        self.chapter, self.translator, self.cells = chapter, translator, chapter.notebook.cells
        self._decisions: list[str] = []  # lines that set switches, for the next code cell to start with

    def add_all(self, nodes: list[qmd.Node], switch: str | None = None) -> None:
        for node in nodes:
            match node:
                case qmd.Prose():
                    self._add_prose(node, node.text, switch)
                case qmd.Cell():
                    self._add_cell(node, switch)
                case qmd.Div():
                    self._add_div(node, switch)

    def add_markdown(self, text: str) -> None:
        if self.cells and self.cells[-1].cell_type == "markdown" and not text.startswith("#"):
            self.cells[-1].source += f"\n\n{text}"
        else:
            self.cells.append(v4.new_markdown_cell(text, id=f"cell-{len(self.cells)}"))

    def add_code(self, code: str, summary: str | None = None, tags: list[str] | None = None) -> str:
        """A cell with a `summary` is collapsed, and Jupyter shows that line of it."""
        metadata: dict[str, object] = {"tags": tags or []}
        lines, self._decisions = [*self._decisions, code], []
        if summary:
            metadata["jupyter"] = {"source_hidden": True}
            lines.insert(0, f"# {summary}")
        self.cells.append(v4.new_code_cell("\n".join(lines), id=f"cell-{len(self.cells)}", metadata=metadata))
        return self.cells[-1].id

    def _add_prose(self, node: qmd.Prose | None, text: str, switch: str | None) -> None:
        numbers = count()
        plain = self.translator.markdown(qmd.INLINE.sub(lambda _: f"\ue000{next(numbers)}\ue001", text))
        expressions = node.expressions if node else []
        if expressions or (plain and switch):
            cell_id = self.add_code(
                _prose_call(plain, expressions, switch), "Text, if it applies" if switch else "Text"
            )
            if node:
                self.chapter.cell_ids[node] = cell_id
        elif plain:
            self.add_markdown(plain)

    def _add_cell(self, cell: qmd.Cell, switch: str | None) -> None:
        options, code = cell.options, cell.code
        if options.get("eval") is False:
            self._add_prose(None, f"`````python\n{code}\n`````", switch)
            return
        tags = [options["tags"]] if isinstance(options.get("tags"), str) else list(options.get("tags", []))
        preamble = [f"hide_unless({switch})"] if switch else []
        summary = (
            "Code that the paper does not show" if False in (options.get("echo"), options.get("include")) else None
        )
        if options.get("error") is True:
            tags.append("raises-exception")
            preamble.append("show_errors()")
        if "parameters" in tags:
            code, summary = _with_parameters(code), None
        if code.startswith("%%"):  # a cell magic must come first
            if self._decisions:
                self.add_code("", "What applies")
            preamble, summary = [], None
        self.chapter.cell_ids[cell] = self.add_code("\n".join([*preamble, code]), summary, tags)
        label, words = str(options.get("label")), options.get("fig-cap") or options.get("tbl-cap") or ""
        words = " ".join(words) if isinstance(words, list) else str(words)
        self._add_prose(None, caption(label, words) if re.fullmatch(LABEL, label) else words, switch)

    def _add_div(self, div: qmd.Div, switch: str | None) -> None:
        if condition := div.condition or ("False" if _is_off_the_page(div.attributes) else None):
            name = self.chapter.switches[div] = f"applies_{len(self.chapter.switches) + 1}"
            self._decisions.append(f"{name} = {f'{switch} and ' if switch else ''}bool({condition})")
            switch = name
        if callout := re.search(r"\.callout-?(\w*)", div.attributes):
            title = re.search(r'title="([^"]*)"', div.attributes)
            self._add_prose(None, f"**{title[1] if title else callout[1].title() or 'Note'}**", switch)
        if re.search(r"#refs\b(?!-)", div.attributes):
            self._add_prose(None, self.translator.references.bibliography(), switch)
        label = re.search(f"#({LABEL})", div.attributes)
        if label and div.children and isinstance(last := div.children[-1], qmd.Prose):
            self.add_all(div.children[:-1], switch)
            content, gap, words = last.text.rpartition("\n\n")
            self._add_prose(last, content + gap + caption(label[1], words), switch)
        else:
            self.add_all(div.children, switch)


def _is_off_the_page(attributes: str) -> bool:
    """Whether Quarto's own conditional content is left out of HTML."""
    formats = re.search(r"""(when|unless)-format=["']?([\w:]+)""", attributes)
    matches = not formats or formats[2].startswith("html") == (formats[1] == "when")
    return ".content-hidden" in attributes if matches else ".content-visible" in attributes


def _with_parameters(code: str) -> str:
    """The set-up's parameters cell, followed by each setting that its author has not typed there."""
    typed = re.findall(r"^(\w+) *[:=]", code, re.MULTILINE)
    return "\n".join([code, "", *(line for line in parameter_lines() if line.partition(":")[0] not in typed)])


def _prose_call(text: str, expressions: list[str], switch: str | None) -> str:
    template = _FIELD.sub(r"{\1}", text.replace("{", "{{").replace("}", "}}"))
    pieces = re.findall(r".{1,72}(?:\s+|\Z)|\S+\s*|\s+", template) or [""]
    words = "\n    ".join(json.dumps(piece, ensure_ascii=False) for piece in pieces)
    values = "".join(f"    {expression},\n" for expression in expressions)
    call = f"prose(\n    {words},\n{values})"
    # Line breaks inside an expression are within the brackets, so they can be indented too.
    return f"if {switch}:\n    " + call.replace("\n", "\n    ") if switch else call
