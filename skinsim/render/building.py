"""The steps of a report, from checking its inputs to publishing it."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from tqdm import tqdm

from skinsim.core.errors import InputError
from skinsim.data.folders import files_of
from skinsim.paper.chapters import slowest_first
from skinsim.paper.study import Study
from skinsim.render import ownership, page, publishing
from skinsim.render.execution import Executed, execute
from skinsim.render.kernels import Kernel, Kernels
from skinsim.render.notebooks import Chapter, convert
from skinsim.settings import Settings

log = logging.getLogger(__name__)


def build(parameters: Mapping[str, Any], output: Path, sources: Path, staging: Path, kernels: Kernels) -> None:
    settings = Settings.checked(parameters)
    ownership.refuse_inputs_inside(output, settings.input_paths())
    inputs = _state_of_inputs(settings)
    with ThreadPoolExecutor(1) as pool:
        search = pool.submit(page.find_quarto)
        Study(settings, output / "checkpoints")  # refuses inputs that cannot be used
        chapters = convert(sources)
    quarto = search.result()
    with _turn_in(output, staging, publishing.expected_files(chapters)):
        with tqdm(total=len(chapters) + 1, bar_format="{bar:20} {n}/{total} {elapsed} {desc}") as bar:
            executed = _execute_all(chapters, settings, kernels, bar)
            if _state_of_inputs(settings) != inputs:  # each chapter reads them anew
                raise InputError("An input changed during the run. Any earlier report is unchanged; run it again.")
            bar.set_description_str("Quarto")
            with page.rendering(quarto, sources, executed, staging):
                publishing.add_notebooks_and_tables(
                    staging, {name: run.for_readers() for name, run in executed.items()}
                )
            publishing.add_print_figures(staging)
            bar.update()
        publishing.publish(staging, output)
    fitted = {name for run in executed.values() for name in run.fitted}
    reused = {name for run in executed.values() for name in run.reused} - fitted
    for label, names in (("Checkpoints reused", reused), ("Fitted", fitted)):
        if names:
            log.info("%s: %s", label, ", ".join(sorted(names)))


def _state_of_inputs(settings: Settings) -> list[tuple[int, int]]:
    files = [file for path in settings.input_paths() for file in files_of(path) if file.exists()]
    return [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]


@contextmanager
def _turn_in(output: Path, staging: Path, expected: set[str]) -> Iterator[None]:
    """Hold the output folder against other runs, with a staging folder that lasts as long."""
    if not any(output.glob(f"{ownership.STAGING}*")):  # no run is changing it, so a refusal need not leave a lock
        ownership.refuse_to_overwrite(output, expected)
    with ExitStack() as held:
        try:
            output.mkdir(parents=True, exist_ok=True)
            lock = FileLock(output / ownership.LOCK)
            try:
                held.enter_context(lock.acquire(timeout=0))
            except TimeoutError:
                log.info("Waiting for another run in %s", output)
                held.enter_context(lock.acquire())
            ownership.refuse_to_overwrite(output, expected)
            for leftover in output.glob(f"{ownership.STAGING}*"):  # of a run that was killed
                shutil.rmtree(leftover, ignore_errors=True)
            held.callback(shutil.rmtree, staging, ignore_errors=True)
            staging.mkdir(0o700)
        except OSError as error:
            raise InputError(f"{output}: cannot write there ({error.strerror}). Choose another --output.") from error
        yield


def _execute_all(chapters: dict[str, Chapter], settings: Settings, kernels: Kernels, bar: tqdm) -> dict[str, Executed]:
    parameters = settings.model_dump(mode="json", exclude_unset=True)
    running: list[str] = []
    done = {}

    def job(name: str, kernel: Kernel) -> None:
        running.append(name)
        bar.set_description_str(", ".join(running))
        done[name] = execute(name, chapters[name], parameters, kernel)
        running.remove(name)
        bar.update()

    kernels.run(job, slowest_first(list(chapters)))
    return {name: done[name] for name in chapters}
