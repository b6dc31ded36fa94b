"""How a run's files reach the output folder. One that skinsim cannot prove it wrote is the user's, and stays."""

import hashlib
import json
import logging
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from skinsim.core.atomic import keep_permissions, replacing
from skinsim.core.errors import InputError
from skinsim.paper.chapters import RECORD
from skinsim.render import PAPERS, STAGING, qmd

FOLDERS = ("notebooks", "figures", "report", "results")
LOCK, SUMMARY = ".skinsim-lock", "results/summary.json"
EDITION = "report/.edition"  # the same for two runs whose papers differ in format alone


def written_by(nodes: list[qmd.Node]) -> set[str]:
    """The files that these cells are going to write, as far as their source tells."""
    code = "\n".join(node.code for node in qmd.walk(nodes) if isinstance(node, qmd.Cell))
    names = re.findall(r"""\bshow\(\s*["']([^"']+)["']""", code)
    figures = {f"figures/{name}.{kind}" for name in names for kind in ("png", "svg")}
    return {"results/spectra.csv", "results/comparison.csv", SUMMARY, *figures}


def refuse_to_overwrite(output: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse to write these files, given as paths under `output`, if that would fail or cost the user one."""
    for path in inputs:
        if any(path.resolve().is_relative_to((output / folder).resolve()) for folder in FOLDERS):
            raise InputError(f"{path}: the report is written there. Move the file, or choose another --output.")
    for folder in sorted({(output / name).parent for name in names}):
        nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"{nearest}: cannot write there, as it is not a writable folder. Choose another --output.")
    others = sorted(set(names) - _own_files(output).keys())
    if taken := [str(output / name) for name in others if os.path.lexists(output / name)]:
        more = f" and {len(taken) - 3} more" if len(taken) > 3 else ""
        raise InputError(
            f"The report would overwrite {', '.join(taken[:3])}{more}, which skinsim has no record of writing or which "
            "changed since. Move or delete what is there, or choose another --output."
        )


@contextmanager
def turn_in(output: Path, staging: Path, expected: set[str], inputs: list[Path]) -> Iterator[None]:
    """Hold the output folder against other runs, with a staging folder that lasts as long."""
    if not any(output.glob(f"{STAGING}*")):  # no run is changing it, so a refusal need not leave a lock
        refuse_to_overwrite(output, expected, inputs)
    with ExitStack() as held:
        try:
            output.mkdir(parents=True, exist_ok=True)
            lock = FileLock(output / LOCK)
            try:
                held.enter_context(lock.acquire(timeout=0))
            except TimeoutError:
                logging.getLogger(__name__).info("Waiting for another run in %s", output)
                held.enter_context(lock.acquire())
            refuse_to_overwrite(output, expected, inputs)
            for leftover in output.glob(f"{STAGING}*"):  # of a run that was killed
                shutil.rmtree(leftover, ignore_errors=True)
            held.callback(shutil.rmtree, staging, ignore_errors=True)
            staging.mkdir(0o700 if os.name == "posix" else 0o777)  # on Windows, what moves out would stay private
        except OSError as error:
            raise InputError(f"{output}: cannot write there ({error.strerror}). Choose another --output.") from error
        yield


def publish(staging: Path, output: Path) -> None:
    """Replace all of the last run's files or none. Its paper in another format stays if it says the same."""
    files = (path for folder in FOLDERS for path in (staging / folder).rglob("*") if path.is_file())
    new = {path.relative_to(staging).as_posix(): _checksum(path) for path in files}
    refuse_to_overwrite(output, new)
    old = _own_files(output)
    is_same = EDITION in new and old.get(EDITION) == new[EDITION]
    kept = {name: old[name] for name in PAPERS.values() if is_same and name in old and name not in new}
    try:
        _write_record(output, old, new)  # even a run killed half-way leaves nothing unclaimed
        _exchange(staging, output, old.keys() - kept, new)
    except OSError as error:
        raise InputError(
            f"{error.filename or output}: cannot be replaced ({error.strerror}). If a program has it open, close it "
            "and run again. The last report is unchanged."
        ) from error
    _write_record(output, new, kept)


def claim(output: Path, names: Iterable[str]) -> None:
    """Record files that have just been written straight into the output folder."""
    _write_record(output, _own_files(output) | {name: _checksum(output / name) for name in names})


def _exchange(staging: Path, output: Path, old: Iterable[str], new: Iterable[str]) -> None:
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


def _own_files(output: Path) -> dict[str, str]:
    """The checksum of each file that skinsim wrote and that nobody has changed since."""
    record: dict[str, list[str]] = {}
    with suppress(OSError, ValueError, TypeError):
        record = dict(json.loads((output / RECORD).read_bytes()))
    inside = (name for name in record if not Path(name).anchor and ".." not in Path(name).parts)
    checksums = {name: _checksum(output / name) for name in inside if (output / name).is_file()}
    return {name: found for name, found in checksums.items() if found in record[name]}


def _write_record(output: Path, *versions: Mapping[str, str]) -> None:
    """Claim each file for as long as it has one of the checksums given for it."""
    names = sorted({name for version in versions for name in version})
    record = {name: [version[name] for version in versions if name in version] for name in names}
    with replacing(output / RECORD) as temporary:
        temporary.write_text(json.dumps(record, indent=1), encoding="utf-8")


def _checksum(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
