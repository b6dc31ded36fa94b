"""How a notebook starts: its parameters are checked, and become a study."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from IPython import get_ipython

from skinsim.paper import places
from skinsim.paper.chapters import chapter_names as chapter_names
from skinsim.paper.formatting import as_markdown
from skinsim.paper.study import Study
from skinsim.plots.style import use_style
from skinsim.settings import Settings

OUTPUT, CHECKPOINTS, STAGED = places.output_folder(), places.checkpoints_folder(), places.STAGED
_INJECTED = re.compile(r"(#\|.*\n)*# (Injected )?Parameters\n")  # how papermill and Quarto start their cell
_parameters_cell: int | None = None  # its place in the kernel's history


def this_cell_sets_parameters() -> None:
    """Have `start` refuse any name assigned in the calling cell that is no parameter."""
    global _parameters_cell
    _parameters_cell = len(_history()) - 1


def start(namespace: Mapping[str, Any]) -> Study:
    """The study for the parameters in a notebook's namespace."""
    names = namespace.keys() & {*Settings.model_fields, *_names_set_as_parameters()}
    settings = Settings.checked({name: namespace[name] for name in sorted(names)})
    use_style()
    if places.PLAIN_QUARTO or STAGED:
        # Inline expressions are escaped under plain Quarto too. It would print the expression for an empty string.
        formatter = get_ipython().display_formatter.formatters["text/markdown"]
        formatter.for_type(str, lambda text: as_markdown(text) or "&#8203;")
    return Study(settings, CHECKPOINTS)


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
