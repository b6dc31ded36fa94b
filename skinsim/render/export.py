"""`skinsim notebooks`: unexecuted notebooks, written over none that a user has touched."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat

from skinsim.core.atomic import replacing
from skinsim.core.errors import InputError
from skinsim.paper.chapters import SOURCES
from skinsim.render.notebooks import convert

_CHECKSUM = "skinsim_checksum"


def write_notebooks(folder: Path, sources: Path = SOURCES) -> tuple[list[Path], list[Path]]:
    """The files that were written, and those that were kept as they are."""
    written, kept = [], []
    for name, chapter in convert(sources).items():
        path, notebook = folder / f"{name}.ipynb", chapter.notebook
        if os.path.lexists(path) and not _is_untouched(path):
            kept.append(path)
            continue
        notebook.metadata[_CHECKSUM] = _checksum(json.loads(nbformat.writes(notebook)))
        try:
            with replacing(path) as temporary:
                nbformat.write(notebook, temporary)
        except OSError as error:
            raise InputError(f"{folder}: cannot write there ({error.strerror}). Name another folder.") from error
        written.append(path)
    return written, kept


def _is_untouched(path: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        notebook = json.loads(path.read_bytes())
        return notebook["metadata"].pop(_CHECKSUM) == _checksum(notebook)
    return False


def _checksum(notebook: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(notebook, sort_keys=True).encode()).hexdigest()
