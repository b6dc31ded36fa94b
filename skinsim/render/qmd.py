"""From the .qmd sources to notebooks that papermill can execute, and from those to one document.

`quarto convert` would do the first step, at over a second a file. Neither it nor papermill evaluates
inline expressions, so each Markdown cell that has any is followed by a cell that does.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbformat import NotebookNode, v4

_CHECKOUT, _INSTALLED = Path(__file__).parents[2], Path(__file__).parent / "sources"
SOURCES = _INSTALLED if _INSTALLED.is_dir() else _CHECKOUT
KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
_CODE = re.compile(r"^```\{python\}\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
_INLINE = re.compile(r"`\{python\} ([^`\n]+)`")


def chapters(sources: Path) -> dict[str, NotebookNode]:
    """A notebook for each file that index.qmd includes. The first file is the set-up that all start with."""
    names = re.findall(r"\{\{< include (\S+) >\}\}", (sources / "index.qmd").read_text(encoding="utf-8"))
    setup, *paths = (sources / name for name in names)
    return {
        path.stem: v4.new_notebook(cells=[*_cells(setup, "setup"), *_cells(path)], metadata={"kernelspec": KERNELSPEC})
        for path in paths
    }


def _cells(path: Path, *tags: str) -> Iterator[NotebookNode]:
    for position, source in enumerate(_CODE.split(path.read_text(encoding="utf-8"))):
        if position % 2:
            yield v4.new_code_cell(
                source, metadata={"tags": [*tags, *["parameters"] * ("tags: [parameters]" in source)]}
            )
        elif source.strip():
            yield v4.new_markdown_cell(source.strip(), metadata={"tags": list(tags)})
            if expressions := _INLINE.findall(source):
                values = ", ".join(f"session.as_markdown({expression})" for expression in expressions)
                yield v4.new_code_cell(f"print(__import__('json').dumps([{values}]))", metadata={"tags": ["inline"]})


def for_readers(executed: NotebookNode) -> NotebookNode:
    """The executed notebook with its numbers in its prose, and without the blocks that do not apply."""
    cells = _without_hidden_blocks(_with_inline_values(executed.cells))
    return v4.new_notebook(cells=list(cells), metadata=executed.metadata | {"kernelspec": KERNELSPEC})


def _with_inline_values(executed: list[NotebookNode]) -> list[NotebookNode]:
    cells: list[NotebookNode] = []
    for cell in executed:
        if cell.cell_type == "code":  # library warnings hold the paths of the user's machine
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        if "inline" in cell.metadata.tags:
            words = _INLINE.split(cells[-1].source)
            words[1::2] = json.loads("".join(output.text for output in cell.outputs))
            cells[-1].source = "".join(words)
        else:
            cells.append(cell)
    return cells


def _without_hidden_blocks(cells: list[NotebookNode]) -> Iterator[NotebookNode]:
    """Quarto would drop them from the page, but Jupyter would show their sentences, which are false."""
    hidden: list[bool] = []  # for each block that is open
    for cell in cells:
        kept = []
        for line in cell.source.split("\n"):
            if cell.cell_type == "markdown" and line.startswith("::: {"):
                hidden.append("content-hidden" in line)
            if not any(hidden):
                kept.append(line)
            if cell.cell_type == "markdown" and line == ":::":
                hidden.pop()
        if source := "\n".join(kept).strip():
            cell.source = source
            yield cell


def as_one_document(sources: Path, executed: Sequence[NotebookNode]) -> NotebookNode:
    """All chapters without their set-up, so that numbering and cross-references run through."""
    hidden = {"setup", "injected-parameters"}
    cells = [cell for notebook in executed for cell in notebook.cells if not hidden & set(cell.metadata.tags)]
    front_matter = (sources / "index.qmd").read_text(encoding="utf-8").partition("{{<")[0].strip()
    return v4.new_notebook(cells=[v4.new_raw_cell(front_matter), *cells], metadata={"kernelspec": KERNELSPEC})
