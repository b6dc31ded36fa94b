"""`skinsim check` and `skinsim report`, as whole processes."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

from benchmarks.bvcm import published_schedule
from benchmarks.library import FACES, candidates
from benchmarks.measure import Row, seconds, watched
from skinsim.core.spectra import WAVELENGTHS, as_table
from skinsim.data.bioskin import GRID

SKINSIM = [sys.executable, "-m", "skinsim"]
ORIGINALS = Path(os.environ.get("SKINSIM_DATA", "")).resolve() / "bioskin"


def _bioskin_csv(count: int) -> Path:
    """A file in BioSkin's own format: the original where it is at hand."""
    if count == 4000 and (ORIGINALS / "spectra.csv.gz").exists():
        return ORIGINALS / "spectra.csv.gz"
    fine = make_interp_spline(WAVELENGTHS, candidates(count) / 100, k=1, axis=1)(GRID.clip(400, 700))
    np.savetxt(path := Path(f"{count}.csv.gz"), fine, fmt="%.6f", delimiter=",")
    return path


def _run(command: list[str]) -> None:
    subprocess.run(command, check=True, capture_output=True)


def _floor(path: Path) -> None:
    _run([sys.executable, "-c", f"import pandas, sklearn.mixture; pandas.read_csv({str(path)!r}, header=None)"])


def _check(path: Path, first: bool = False) -> None:
    if first:
        for stored in Path(os.environ["SKINSIM_CACHE"]).glob("calibrated-*.npz"):
            stored.unlink()
    _run([*SKINSIM, "check", str(path), "-o", "verdicts.csv"])


def against(job: str, size: str, ours: float, peer: float, target: float) -> Row:
    figures = f"{ours:.2f} s", f"{peer:.2f} s", f"{ours / peer:.2f}× its time"
    return Row(job, size, *figures, f"{target}×", ours <= target * peer)


def beside_check(command: str, path: Path, turns: int) -> list[float]:
    """The median times of the command and of `check`, taken in turns after one that fills the cache."""
    jobs = [partial(_run, [*SKINSIM, name, str(path), "-o", f"{name}.csv"]) for name in (command, "check")]
    return np.median([[seconds(job, 1) for job in jobs] for _ in range(turns + 1)][1:], axis=0).tolist()


def check() -> Iterator[Row]:
    for count in (4000, 50_000):
        path = _bioskin_csv(count)
        jobs = partial(_check, path, first=True), partial(_check, path), partial(_floor, path)
        first, again, floor = np.median([[seconds(job, 1) for job in jobs] for _ in range(8)][1:], axis=0)  # in turns
        yield against("First `check`, against importing and reading", f"{count:,} rows", first, floor, 4)
        yield against("Later `check`, against importing and reading", f"{count:,} rows", again, floor, 1.25)


def busy_cores() -> Iterator[Row]:
    first_check = partial(_check, _bioskin_csv(4000), first=True)
    alone = seconds(first_check)
    with ExitStack() as others:
        for _ in range(os.cpu_count() or 1):
            others.callback(others.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        crowded = seconds(first_check)
    yield against("First `check` beside a busy process per core, against alone", "4,000 rows", crowded, alone, 2.2)


def streaming() -> Iterator[Row]:
    block, rates = candidates(1_000_000).astype("float32"), []
    for millions in (1, 10):
        np.save("texture.npy", np.tile(block, (millions, 1)))
        run = watched([*SKINSIM, "check", "texture.npy", "-o", "verdicts.parquet"])
        rates.append(run.seconds / millions)
        figures = f"{run.seconds:.1f} s, {run.megabytes:.0f} MB", "", f"{rates[-1] / rates[0]:.2f}× per spectrum"
        yield Row(
            "`check`, .npy to Parquet", f"{millions} million spectra", *figures, "under 1 GiB", run.megabytes < 1024
        )
    Path("texture.npy").unlink()


def paper() -> Iterator[Row]:
    peer = published_schedule("textbook", len(FACES)).seconds
    if not (wide := ORIGINALS / "wide_120k.parquet").exists():
        as_table(candidates(120_000)).to_parquet(wide := Path("wide.parquet"))
    for size, options in (
        ("4,000", ["--output", "small"]),
        ("120,000", ["--output", "large", "-p", f"candidates={wide}"]),
    ):
        for state, target in (("without", 1.0), ("with", 0.3)):
            run = watched([*SKINSIM, "report", *options])
            folder = sum(path.stat().st_size for path in Path(options[1], "report").rglob("*")) / 1e6
            ours = f"{run.seconds:.0f} s, {run.megabytes / 1024:.1f} GiB, {folder:.0f} MB folder"
            met = run.seconds <= target * peer and run.megabytes < 3072
            figures = ours, f"{peer:.0f} s", f"{run.seconds / peer:.2f}× its time", f"{target}×, 3 GiB"
            yield Row(f"The paper {state} checkpoints, against textbook Gibbs", f"{size} candidates", *figures, met)
