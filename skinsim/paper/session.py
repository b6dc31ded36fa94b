"""How a notebook starts: its parameters are checked, and become a study. docs/notebooks.md has a chapter's rules."""

import atexit
import os
import re
import shutil
import symtable
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from IPython import get_ipython
from IPython.display import Markdown
from platformdirs import user_cache_path

from skinsim.paper.chapters import RECORD, chosen_chapters, is_called
from skinsim.paper.study import Study
from skinsim.plots.style import use_style
from skinsim.settings import Settings

STAGED = "SKINSIM_STAGING" in os.environ  # by `skinsim report`
PLAIN_QUARTO = not STAGED and "QUARTO_DOCUMENT_PATH" in os.environ and Path("notebooks", "_setup.qmd").exists()
_INJECTED = re.compile(r"(#\|.*\n)*# (Injected )?Parameters\n")  # how papermill and Quarto start their cell
_parameters_cell: int | None = None  # its place in the kernel's history
settings: Settings  # of the latest `start`


def _output_folder() -> Path:
    """A staging folder. The files of a notebook on its own would agree with no report, so they end with its kernel."""
    if STAGED or PLAIN_QUARTO:
        return Path(os.environ.get("SKINSIM_STAGING", "output/.skinsim-plain"))
    scratch = tempfile.mkdtemp(prefix="skinsim-notebook-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Path(scratch)


def _checkpoints_folder() -> Path:
    """For a notebook on its own, those of the nearest report, or else the user's cache."""
    if os.environ.get("SKINSIM_CHECKPOINTS") or PLAIN_QUARTO:
        return Path(os.environ.get("SKINSIM_CHECKPOINTS") or "output/checkpoints")
    for folder in (Path.cwd(), *Path.cwd().parents):
        for output in (folder, folder / "output"):
            with suppress(OSError):  # fits hold the user's data, so somebody else's folder, say in /tmp, does not count
                if (output / RECORD).exists() and (os.name != "posix" or output.stat().st_uid == os.getuid()):
                    return output / "checkpoints"
    return Path(os.environ.get("SKINSIM_CACHE") or user_cache_path("skinsim"))


OUTPUT, CHECKPOINTS = _output_folder(), _checkpoints_folder()


def this_cell_sets_parameters() -> None:
    """Have `start` refuse any name assigned in the calling cell that is no parameter."""
    global _parameters_cell
    _parameters_cell = len(get_ipython().history_manager.input_hist_parsed) - 1


def start(namespace: Mapping[str, Any]) -> Study:
    """The study for the parameters in a notebook's namespace."""
    global settings
    names = namespace.keys() & {*Settings.model_fields, *_names_set_as_parameters()}
    settings = Settings.checked({name: namespace[name] for name in sorted(names)})
    use_style()
    os.environ["SKINSIM_CACHE"] = str(CHECKPOINTS)  # so that `skinsim.trial` and the like keep their fits there too
    if shell := get_ipython():  # teach it `when` and inline expressions
        shell.extension_manager.load_extension("skinsim.render.plain" if PLAIN_QUARTO else "skinsim.render.cells")
    return Study(settings, CHECKPOINTS)


def ran(chapter: str) -> bool:
    """Whether a chapter, given by number or name, is part of this run."""
    return any(is_called(name, chapter) for name in chosen_chapters(settings.chapters))


def when(condition: object) -> Markdown:
    """Open a block, closed by `:::`, that runs and is shown only if the condition holds."""
    return Markdown("::: {}" if condition else "::: {.content-hidden}")


def _names_set_as_parameters() -> set[str]:
    """papermill and Quarto accept a misspelt name, so the cells that hold parameters are read for theirs."""
    if _parameters_cell is None:
        return set()
    typed, *later = get_ipython().history_manager.input_hist_parsed[_parameters_cell:] or [""]
    names = set()
    for cell in (typed, *list(filter(_INJECTED.match, later))[-1:]):
        with suppress(SyntaxError):  # of a cell that never ran
            names |= {
                name.get_name() for name in symtable.symtable(cell, "", "exec").get_symbols() if name.is_assigned()
            }
    return {name for name in names if not name.startswith("_")}
