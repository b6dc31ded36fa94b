"""Where a notebook keeps its fits and writes its files, which depends on who runs it."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

RECORD = ".skinsim-files.json"  # in an output folder: what `skinsim report` wrote
QUARTO_MARK = ".skinsim-quarto"  # there too: plain Quarto has written since
STAGED = "SKINSIM_STAGING" in os.environ
PLAIN_QUARTO = not STAGED and "QUARTO_DOCUMENT_PATH" in os.environ and Path("notebooks", "_setup.qmd").exists()


def output_folder() -> Path:
    """The runner's staging folder, or output/ under plain Quarto.

    A notebook on its own gets a scratch folder for as long as its kernel lives: its files would not agree with any
    report's page.
    """
    if STAGED:
        return Path(os.environ["SKINSIM_STAGING"])
    if PLAIN_QUARTO:
        Path("output").mkdir(exist_ok=True)
        Path("output", QUARTO_MARK).touch()
        return Path("output")
    scratch = tempfile.mkdtemp(prefix="skinsim-notebook-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Path(scratch)


def checkpoints_folder() -> Path:
    """For a notebook on its own, those of the nearest report, or else the user's cache."""
    if named := os.environ.get("SKINSIM_CHECKPOINTS"):
        return Path(named)
    if PLAIN_QUARTO:
        return Path("output", "checkpoints")
    for folder in (Path.cwd(), *Path.cwd().parents):
        for output in (folder, folder / "output"):
            if _is_a_report_of_the_users(output):
                return output / "checkpoints"
    return Path(os.environ.get("SKINSIM_CACHE") or user_cache_path("skinsim"))


def _is_a_report_of_the_users(folder: Path) -> bool:
    """Fits hold the user's data, so a folder that somebody else made, say in /tmp, does not count."""
    if not any(os.path.exists(folder / mark) for mark in (RECORD, QUARTO_MARK)):  # noqa: PTH110 - never raises
        return False
    return not hasattr(os, "getuid") or folder.stat().st_uid == os.getuid()
