"""Writes that either happen whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path | str) -> Iterator[Path]:
    """A temporary path, with the same suffix, whose file replaces `path` only if the block succeeds."""
    path = Path(path)
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".partial-{os.urandom(8).hex()}{path.suffix}")
    try:
        if target.exists():
            temporary.touch(0o600)  # the file may be private, so its successor is while it is written
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        keep_permissions(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def keep_permissions(old: Path, new: Path) -> None:
    """Give `new` the group, owner and mode of the file that it replaces, as far as the user and the disk allow."""
    if not old.exists():
        return
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copymode(old, new)
