"""`skinsim report`: papermill executes the notebooks side by side, Quarto renders them, and only then
does anything under the output folder change."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skinsim.core.errors import InputError
from skinsim.paper.chapters import SOURCES, chapter_names
from skinsim.render import PAPERS, STAGING
from skinsim.render.kernels import Kernels


def render_report(output: Path | str = "output", to: str = "html", **parameters: Any) -> Path:
    """Render the paper under `output`, as "html", "pdf" or "docx", and return the path of that file."""
    return render(parameters, Path(output), to=to)


def render(parameters: Mapping[str, Any], output: Path, sources: Path = SOURCES, to: str = "html") -> Path:
    """Refuse bad input with `InputError` before anything runs; a failed run raises `ChildProcessError`."""
    if to not in PAPERS:
        raise InputError(f"The paper cannot be written as {to!r}. Choose from: {', '.join(PAPERS)}.")
    staging = output.resolve() / f"{STAGING}{os.urandom(4).hex()}"
    places = {"STAGING": staging, "CHECKPOINTS": staging.parent / "checkpoints", "SOURCES": sources.resolve()}
    environment = {f"SKINSIM_{name}": str(path) for name, path in places.items()}
    with Kernels(len(chapter_names(sources)), environment) as kernels:
        from skinsim.render.building import build  # imported while the kernels start

        build(parameters, output, sources, staging, kernels, to)
    return output / PAPERS[to]
