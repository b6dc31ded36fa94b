"""The steps of a report, from checking its inputs to publishing it."""

import hashlib
import logging
import os
import re
import shutil
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from papermill.engines import NBClientEngine
from tqdm import tqdm

from skinsim.core.errors import InputError
from skinsim.data.folders import files_of
from skinsim.paper.chapters import chosen_chapters, index_parts, slowest_first
from skinsim.paper.study import Study
from skinsim.render import FOR_PAGE, PAPERS, page, publishing
from skinsim.render.kernels import Kernel, Kernels
from skinsim.render.notebooks import Chapter, convert
from skinsim.settings import Settings

_DOWNLOADS = ("notebooks.zip", "spectra.zip", "summary.json", "comparison.csv")


class _ChapterError(Exception):
    """Its arguments are a chapter's name and what went wrong there."""


def build(parameters: Mapping[str, Any], output: Path, sources: Path, staging: Path, kernels: Kernels, to: str) -> None:
    settings = Settings.checked(parameters)
    names, inputs = chosen_chapters(settings.chapters, sources), _state_of_inputs(settings)
    with ThreadPoolExecutor(1) as pool:
        quarto = pool.submit(page.find_quarto)
        Study(settings, output / "checkpoints")  # refuses inputs that cannot be used
        chapters = {name: chapter for name, chapter in convert(sources).items() if name in names}
    program, bar_format = quarto.result(), "{bar:20} {n}/{total} {elapsed} {desc}"
    with publishing.turn_in(output, staging, _expected_files(chapters, to), settings.input_paths()):
        with tqdm(total=len(chapters) + 1, bar_format=bar_format) as bar:
            used = _execute_all(chapters, settings, kernels, bar, output)
            if _state_of_inputs(settings) != inputs:  # each chapter reads them anew
                raise InputError("An input changed during the run. Any earlier report is unchanged; run it again.")
            bar.set_description_str("Quarto")
            with page.rendering(program, sources, chapters, settings, staging, to):
                _add_downloads(staging, chapters)
                (staging / publishing.EDITION).write_text(_edition(sources, chapters, settings))
            bar.update()
        publishing.publish(staging, output)
    for label, fits in (("Checkpoints reused", used["reused"] - used["fitted"]), ("Fitted", used["fitted"])):
        if fits:
            logging.getLogger(__name__).info("%s: %s", label, ", ".join(sorted(fits)))


def _state_of_inputs(settings: Settings) -> list[tuple[int, int]]:
    files = [file for path in settings.input_paths() for file in files_of(path) if file.exists()]
    return [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _expected_files(chapters: Mapping[str, Chapter], to: str) -> set[str]:
    files = publishing.written_by([node for chapter in chapters.values() for node in chapter.nodes])
    downloads = {f"report/downloads/{name}" for name in (*_DOWNLOADS, *files) if not name.startswith("results/")}
    return {PAPERS[to], *files, *downloads, *(f"notebooks/{name}.ipynb" for name in chapters)}


def _execute_all(
    chapters: Mapping[str, Chapter], settings: Settings, kernels: Kernels, bar: tqdm, output: Path
) -> dict[str, set[str]]:
    """Give each chapter its executed notebook, and return the names of the checkpoints "fitted" and "reused"."""
    running: list[str] = []
    used: dict[str, set[str]] = {"fitted": set(), "reused": set()}

    def job(name: str, kernel: Kernel) -> None:
        running.append(name)
        bar.set_description_str(", ".join(running))
        for how, fits in _execute(name, chapters[name], settings, kernel).items():
            used[how].update(fits)
        running.remove(name)
        bar.update()

    try:
        kernels.run(job, slowest_first(list(chapters)))
    except _ChapterError as error:  # here, since the first failure stops the other kernels, which then fail too
        name, cause = error.args
        kept = output / f"failed-{name}-{os.urandom(3).hex()}.ipynb"
        kept.write_text(chapters[name].for_readers(), encoding="utf-8")
        publishing.claim(output, [kept.name])
        raise ChildProcessError(
            f"Notebook {name} failed{cause}\n\nIt is kept as {kept}. Any earlier report is unchanged."
        ) from None
    return used


def _execute(name: str, chapter: Chapter, settings: Settings, kernel: Kernel) -> dict[str, list[str]]:
    parameters = settings.model_dump(mode="json", exclude_unset=True)
    # In two steps, since papermill's one call keeps a failed notebook to itself.
    notebook = chapter.notebook = papermill.execute_notebook(chapter.notebook, None, parameters, prepare_only=True)
    notebook.metadata.papermill |= {"input_path": f"{name}.ipynb", "output_path": f"{name}.ipynb"}
    notebook.cells.append(nbformat.v4.new_code_cell("%finish", metadata={"tags": []}))
    cause = ""
    try:
        NBClientEngine.execute_notebook(notebook, "python3", progress_bar=False, km=kernel)
    except DeadKernelError:
        cause = "The kernel died. It may have run out of memory."
    except RuntimeError as error:
        raise _ChapterError(name, f" to start: {error}") from error
    if cause or notebook.metadata.papermill.exception:
        cell = [cell for cell in notebook.cells if cell.metadata.papermill.start_time][-1]
        traceback = "\n".join(line for output in cell.outputs for line in output.get("traceback", []))
        notebook.cells.pop()
        raise _ChapterError(name, f" in this cell:\n\n{cell.source}\n\n{cause or re.sub('\x1b.*?m', '', traceback)}")
    for cell in notebook.cells:
        if cell.cell_type == "code":  # library warnings hold the paths of the user's machine
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook.cells.pop().outputs[-1].data[FOR_PAGE]


def _add_downloads(staging: Path, chapters: Mapping[str, Chapter]) -> None:
    """Write the executed notebooks, and put copies of all files beside the page, whose folder can then be shared."""
    downloads = staging / "report" / "downloads"
    for folder in (downloads, staging / "notebooks", staging / "figures"):
        folder.mkdir(parents=True, exist_ok=True)
    shutil.copytree(staging / "figures", downloads / "figures")
    # Zipped, because a browser shows a notebook from a page on disk as raw JSON instead of saving it.
    with zipfile.ZipFile(downloads / "notebooks.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chapter in chapters.items():
            path = staging / "notebooks" / f"{name}.ipynb"
            path.write_text(chapter.for_readers().replace("](downloads/", "](../report/downloads/"), encoding="utf-8")
            archive.write(path, path.name)
    for table in staging.glob("results/*.*"):
        if table.name == "spectra.csv":
            with zipfile.ZipFile(downloads / "spectra.zip", "w", zipfile.ZIP_DEFLATED) as archive:
                archive.write(table, table.name)
        else:
            shutil.copyfile(table, downloads / table.name)


def _edition(sources: Path, chapters: Mapping[str, Chapter], settings: Settings) -> str:
    """A checksum of all that the paper says."""
    outputs = [
        out for chapter in chapters.values() for cell in chapter.notebook.cells for out in cell.get("outputs", [])
    ]
    text = [part for part in index_parts(sources) if isinstance(part, str)], [c.nodes for c in chapters.values()]
    return hashlib.sha256(repr((settings, text, [output.get("data") for output in outputs])).encode()).hexdigest()
