"""Clocks and a memory gauge."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil


class Row(NamedTuple):
    """One line of the table."""

    job: str
    size: str
    ours: str
    peer: str
    ratio: str
    target: str
    met: bool


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """Median wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return median(times)


def watched(command: Sequence[str | Path]) -> Run:
    """Run a command, sampling the resident memory of it and all its children, summed."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(part.memory_info().rss for part in [process, *process.children(recursive=True)]))
            time.sleep(0.02 if time.perf_counter() - start < 5 else 0.1)
        output.seek(0)
        if process.returncode:
            raise RuntimeError(output.read())
        return Run(time.perf_counter() - start, peak / 2**20, output.read())
