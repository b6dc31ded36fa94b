"""`skinsim report`: papermill executes the notebooks side by side, Quarto renders them, and only then
does anything under the output folder change."""

import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat
import yaml
from filelock import FileLock
from tqdm import tqdm

from skinsim.core.errors import InputError
from skinsim.paper.study import Study
from skinsim.render import qmd
from skinsim.render.publishing import FOLDERS, add_downloads, publish
from skinsim.settings import Settings

MOST_WORKERS = 3  # each kernel holds its own copy of the data
log = logging.getLogger(__name__)


def render_report(output: Path | str = "output", **parameters: Any) -> Path:
    """Render the paper under `output`, and return the path of its page."""
    return render(parameters, Path(output))


def render(parameters: Mapping[str, Any], output: Path, sources: Path = qmd.SOURCES) -> Path:
    """Refuse bad input with `InputError` before anything runs; a failed run raises `ChildProcessError`."""
    settings = Settings.checked(parameters)
    for path in settings.input_paths():
        if any(path.resolve().is_relative_to((output / folder).resolve()) for folder in FOLDERS):
            raise InputError(f"{path}: the report is written there. Move the file, or choose another --output.")
    with ThreadPoolExecutor(1) as pool:  # both checks take about a second
        search = pool.submit(_find_quarto)
        Study(settings, output / "checkpoints")
    quarto = search.result()
    try:
        (output / "checkpoints").mkdir(parents=True, exist_ok=True)
        lock = FileLock(output / ".lock")
        lock.acquire(timeout=0)
    except TimeoutError:
        log.info("Waiting for another run in %s", output)
        lock.acquire()
    except OSError as error:
        raise InputError(f"{output}: cannot write there ({error.strerror}). Choose another --output.") from error
    try:
        for leftover in output.glob(".skinsim-staging-*"):  # of a run that was killed
            shutil.rmtree(leftover, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=".skinsim-staging-", dir=output, ignore_cleanup_errors=True) as folder:
            staging = Path(folder).resolve()
            _build(settings, sources, quarto, staging, (output / "checkpoints").resolve())
            publish(staging, output)
    finally:
        lock.release()
    return output / "report" / "index.html"


def _find_quarto() -> str:
    found = shutil.which("quarto") or shutil.which("quarto", path=Path(sys.executable).parent)
    # conda's Quarto is there, but fails, in an environment that is not activated.
    if found and not subprocess.run([found, "pandoc", "--version"], capture_output=True).returncode:
        return found
    raise InputError(
        "Quarto is not on PATH, or does not start. Install it from https://quarto.org/docs/get-started/, or with "
        "`conda install -c conda-forge quarto` (then activate that environment), or `pip install quarto-cli`."
    )


def _build(settings: Settings, sources: Path, quarto: str, staging: Path, checkpoints: Path) -> None:
    chapters = qmd.chapters(sources)
    (staging / "parameters.json").write_text(json.dumps(settings.model_dump(mode="json", exclude_unset=True)))
    (staging / "notebooks").mkdir()
    for name, notebook in chapters.items():
        nbformat.write(notebook, staging / f"{name}.ipynb")
    abstract, *body = chapters
    with tqdm(total=len(chapters) + 1, bar_format="{bar:20} {n}/{total} {elapsed} {desc}") as bar:
        # The abstract quotes every other chapter, so it goes last and finds their fits in the checkpoints.
        _execute([*body, abstract], staging, checkpoints, bar)
        paths = [staging / "notebooks" / f"{name}.ipynb" for name in chapters]
        executed = [qmd.for_readers(nbformat.read(path, 4)) for path in paths]
        for notebook, path in zip(executed, paths, strict=True):
            nbformat.write(notebook, path)
        bar.set_description_str("Quarto")
        _run_quarto(quarto, sources, qmd.as_one_document(sources, executed), staging)
        add_downloads(staging)
        bar.update()
    _report_checkpoints(staging)


def _execute(waiting: list[str], staging: Path, checkpoints: Path, bar: tqdm) -> None:
    # One thread each: the notebooks already fill the cores, and sums come out the same on any machine size.
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
    environment = os.environ | threads | {"SKINSIM_STAGING": str(staging), "SKINSIM_CHECKPOINTS": str(checkpoints)}
    running: dict[str, subprocess.Popen[bytes]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < min(os.cpu_count() or 1, MOST_WORKERS):
                name = waiting.pop(0)
                command = [sys.executable, "-P", "-m", "skinsim.render.kernel", name, str(Path.cwd())]
                with (staging / f"{name}.txt").open("wb") as said:
                    running[name] = subprocess.Popen(command, cwd=staging, env=environment, stdout=said, stderr=said)
                bar.set_description_str(", ".join(running))
            time.sleep(0.05)
            for name in [name for name, process in running.items() if process.poll() is not None]:
                if running.pop(name).returncode:
                    cause = (staging / f"{name}.txt").read_text(errors="replace").strip().rpartition("\n")[2]
                    raise ChildProcessError(f"Notebook {name} failed: {cause}\nAny earlier report is unchanged.")
                bar.update()
    finally:
        for process in running.values():
            process.terminate()
            process.wait()


def _run_quarto(quarto: str, sources: Path, document: nbformat.NotebookNode, staging: Path) -> None:
    site = staging / "site"
    shutil.copytree(sources / "notebooks" / "assets", site / "notebooks" / "assets", copy_function=shutil.copyfile)
    project = yaml.safe_load((sources / "_quarto.yml").read_bytes())
    project["project"] |= {"render": ["index.ipynb"], "output-dir": "report"}
    (site / "_quarto.yml").write_text(yaml.safe_dump(project))
    nbformat.write(document, site / "index.ipynb")
    result = subprocess.run([quarto, "render"], cwd=site, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        raise ChildProcessError(f"Quarto failed. Any earlier report is unchanged.\n{result.stderr[-1500:]}")
    (site / "report").rename(staging / "report")


def _report_checkpoints(staging: Path) -> None:
    events = [line for path in staging.glob("*.log") for line in path.read_text().splitlines()]
    fitted, reused = (
        {line.split()[-1] for line in events if line.startswith(word)} for word in ("Fitted", "Checkpoint")
    )
    for label, names in (("Checkpoints reused", reused - fitted), ("Fitted", fitted)):
        if names:
            log.info("%s: %s", label, ", ".join(sorted(names)))
