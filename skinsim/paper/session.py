"""How a notebook starts: its parameters are checked, and become a study.

Rules for a chapter, which hold under `skinsim report`, Jupyter, papermill and plain Quarto:

- `{python} when(condition)`, as an inline expression alone on its line, opens a block that `:::` closes. If the
  condition is false, the block is not shown and none of its cells or inline expressions run. Blocks can nest.
- So what a block assigns may not exist after it. A block must not assign the variables of its own condition.
- The abstract (0-...) and the record (...-record) always run. They, and any other chapter, put what needs the work of
  another under `when(session.ran("6-diagnosis"))`. A cross-reference to what was left out becomes plain words.
- What belongs on the screen alone goes in `::: {.content-visible when-format="html"}`. Its cells still run.
"""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from IPython import get_ipython
from IPython.display import Markdown

from skinsim.paper import places
from skinsim.paper.chapters import chapter_names as chapter_names
from skinsim.paper.chapters import chosen_chapters, is_called
from skinsim.paper.study import Study
from skinsim.plots.style import use_style
from skinsim.settings import Settings

OUTPUT, CHECKPOINTS, STAGED = places.output_folder(), places.checkpoints_folder(), places.STAGED
_INJECTED = re.compile(r"(#\|.*\n)*# (Injected )?Parameters\n")  # how papermill and Quarto start their cell
_parameters_cell: int | None = None  # its place in the kernel's history
_running: list[str] = []


def this_cell_sets_parameters() -> None:
    """Have `start` refuse any name assigned in the calling cell that is no parameter."""
    global _parameters_cell
    _parameters_cell = len(_history()) - 1


def start(namespace: Mapping[str, Any]) -> Study:
    """The study for the parameters in a notebook's namespace."""
    names = namespace.keys() & {*Settings.model_fields, *_names_set_as_parameters()}
    settings = Settings.checked({name: namespace[name] for name in sorted(names)})
    _running[:] = chosen_chapters(settings.chapters)
    use_style()
    if shell := get_ipython():  # teach it `when` and inline expressions
        shell.extension_manager.load_extension(f"skinsim.render.{'plain' if places.PLAIN_QUARTO else 'cells'}")
    return Study(settings, CHECKPOINTS)


def ran(chapter: str) -> bool:
    """Whether a chapter, given by number or name, is part of this run."""
    return any(is_called(name, chapter) for name in _running)


def when(condition: object) -> Markdown:
    """Open a block, closed by `:::`, that runs and is shown only if the condition holds."""
    return Markdown("::: {}" if condition else "::: {.content-hidden}")


def _history() -> list[str]:
    return get_ipython().history_manager.input_hist_parsed


def _names_set_as_parameters() -> set[str]:
    """papermill and Quarto accept a misspelt name, so the cells that hold parameters are read for theirs."""
    if _parameters_cell is None:
        return set()
    typed, *later = _history()[_parameters_cell:] or [""]
    injected = [cell for cell in later if _INJECTED.match(cell)][-1:]
    names = set()
    for cell in (typed, *injected):
        with suppress(SyntaxError):  # of a cell that never ran
            assignments = (node for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.Assign | ast.AnnAssign))
            for assignment in assignments:
                variables = (node for node in ast.walk(assignment) if isinstance(node, ast.Name))
                names |= {variable.id for variable in variables if isinstance(variable.ctx, ast.Store)}
    return {name for name in names if not name.startswith("_")}
