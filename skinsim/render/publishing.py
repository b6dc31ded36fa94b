"""What a run leaves in its staging folder, and how that moves into the output folder."""

import re
import shutil
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import nbformat

from skinsim.core.atomic import keep_permissions
from skinsim.core.errors import InputError
from skinsim.render import ownership, qmd
from skinsim.render.notebooks import Chapter
from skinsim.render.ownership import FOLDERS, PAGE, SUMMARY, TABLES

MOST_REPORT_BYTES = 24_500_000  # so that the folder can be sent by mail
_DOWNLOADS = ("notebooks.zip", "spectra.zip", "summary.json", "comparison.csv")


def expected_files(chapters: Mapping[str, Chapter]) -> set[str]:
    """What a run is going to write, as far as its sources tell."""
    figures = set()
    for chapter in chapters.values():
        for node in qmd.walk(chapter.nodes):
            if isinstance(node, qmd.Div):
                figures.update(re.findall(r"#fig-([\w-]+)", node.attributes))
            elif isinstance(node, qmd.Cell):
                figures.update(re.findall(r"""\bshow\(\s*["']([^"']+)["']""", node.code))
    return {
        PAGE,
        *TABLES,
        *(f"report/downloads/{name}" for name in _DOWNLOADS),
        *(f"notebooks/{name}.ipynb" for name in chapters),
        *(f"{folder}/{name}.png" for name in figures for folder in ("figures", "report/downloads/figures")),
    }


def add_notebooks_and_tables(staging: Path, notebooks: Mapping[str, nbformat.NotebookNode]) -> None:
    """Write the executed notebooks, and put copies beside the page so that its folder can be shared whole."""
    downloads = staging / "report" / "downloads"
    downloads.mkdir(parents=True, exist_ok=True)
    (staging / "notebooks").mkdir()
    # Zipped, because a browser shows a notebook from a page on disk as raw JSON instead of saving it.
    with zipfile.ZipFile(downloads / "notebooks.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, notebook in notebooks.items():
            text = nbformat.writes(notebook).replace("](downloads/", "](../report/downloads/")
            (staging / "notebooks" / f"{name}.ipynb").write_text(text, encoding="utf-8")
            archive.write(staging / "notebooks" / f"{name}.ipynb", f"{name}.ipynb")
    for table in (staging / name for name in TABLES if (staging / name).exists()):
        if table.name == "spectra.csv":
            with zipfile.ZipFile(downloads / "spectra.zip", "w", zipfile.ZIP_DEFLATED) as archive:
                archive.write(table, table.name)
        else:
            shutil.copyfile(table, downloads / table.name)


def add_print_figures(staging: Path) -> None:
    """Copy as many figures beside the page as its folder has room for."""
    room = MOST_REPORT_BYTES - sum(path.stat().st_size for path in (staging / "report").rglob("*"))
    copies = staging / "report" / "downloads" / "figures"
    for figure in sorted((staging / "figures").glob("*.png"), key=lambda path: path.stat().st_size):
        room -= figure.stat().st_size
        if room > 0:
            copies.mkdir(exist_ok=True)
            shutil.copyfile(figure, copies / figure.name)


def publish(staging: Path, output: Path) -> None:
    """Replace all of the last run's files or none, and leave alone any that the user keeps among them."""
    files = (path for folder in FOLDERS for path in (staging / folder).rglob("*") if path.is_file())
    new = {path.relative_to(staging).as_posix(): ownership.checksum(path) for path in files}
    ownership.refuse_to_overwrite(output, new)
    old = ownership.recorded_files(output)
    replaced = {name: ownership.checksum(output / name) for name in new.keys() - old if (output / name).exists()}
    try:
        ownership.write_record(output, old | replaced, new)  # even a run killed half-way leaves nothing unclaimed
        _exchange(staging, output, [*old, *replaced], list(new))
    except OSError as error:
        raise InputError(
            f"{error.filename or output}: cannot be replaced ({error.strerror}). If a program has it open, close it "
            "and run again. The last report is unchanged."
        ) from error
    ownership.write_record(output, new)
    ownership.forget_earlier_runs(output)


def _exchange(staging: Path, output: Path, old: list[str], new: list[str]) -> None:
    """summary.json leaves first and arrives last, so it never vouches for a mixture of two runs."""
    for name in new:
        keep_permissions(output / name, staging / name)
    moves = [(output / name, staging / "previous" / name) for name in sorted(old, key=SUMMARY.__ne__)]
    moves += [(staging / name, output / name) for name in sorted(new, key=SUMMARY.__eq__)]
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            undo.callback(_move_back, source, target)  # first, since a signal can come at any point
            shutil.move(source, target)
        undo.pop_all()


def _move_back(source: Path, target: Path) -> None:
    if not source.exists():
        shutil.move(target, source)
