"""One chapter's run under papermill, and what the page and the readers each get of it."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import papermill
from nbformat import NotebookNode, v4

from skinsim.render import FOR_PAGE
from skinsim.render.kernels import Kernel
from skinsim.render.notebooks import Chapter

_LAST_CELL = "from skinsim.render.cells import finish\n\nfinish()"


@dataclass
class Executed:
    chapter: Chapter
    notebook: NotebookNode
    fitted: list[str]
    reused: list[str]

    def for_readers(self) -> NotebookNode:
        """The notebook as it would be had they run it themselves."""
        notebook = deepcopy(self.notebook)
        for cell in notebook.cells:
            for output in list(cell.get("outputs", [])):
                if output.get("data", {}).pop(FOR_PAGE, None) and not output.data:
                    cell.outputs.remove(output)
        return notebook


def execute(name: str, chapter: Chapter, parameters: dict[str, Any], kernel: Kernel) -> Executed:
    unexecuted = v4.new_notebook(cells=[*chapter.notebook.cells, v4.new_code_cell(_LAST_CELL)])
    unexecuted.metadata = chapter.notebook.metadata
    try:
        notebook = papermill.execute_notebook(unexecuted, None, parameters, progress_bar=False, km=kernel)
    except papermill.PapermillExecutionError as error:
        raise _failure(name, f"{error.ename}: {error.evalue}") from None
    except RuntimeError as error:  # the kernel died
        raise _failure(name, f"{error}. It may have run out of memory.") from error
    record = notebook.cells.pop().outputs[-1].data[FOR_PAGE]
    notebook.metadata.papermill |= {"input_path": f"{name}.ipynb", "output_path": f"{name}.ipynb"}
    for cell in notebook.cells:
        if cell.cell_type == "code":  # library warnings hold the paths of the user's machine
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return Executed(chapter, notebook, **record)


def _failure(name: str, cause: str) -> ChildProcessError:
    return ChildProcessError(f"Notebook {name} failed: {' '.join(cause.split())}\nAny earlier report is unchanged.")
