"""`skinsim report`: papermill executes the notebooks side by side, Quarto renders them, and only then
does anything under the output folder change."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skinsim.paper.chapters import SOURCES, chapter_names
from skinsim.render.kernels import Kernels
from skinsim.render.ownership import STAGING


def render_report(output: Path | str = "output", **parameters: Any) -> Path:
    """Render the paper under `output`, and return the path of its page."""
    return render(parameters, Path(output))


def render(parameters: Mapping[str, Any], output: Path, sources: Path = SOURCES) -> Path:
    """Refuse bad input with `InputError` before anything runs; a failed run raises `ChildProcessError`."""
    staging = output.resolve() / f"{STAGING}{os.urandom(4).hex()}"
    places = {"STAGING": staging, "CHECKPOINTS": staging.parent / "checkpoints", "SOURCES": sources.resolve()}
    environment = {f"SKINSIM_{name}": str(path) for name, path in places.items()}
    with Kernels(len(chapter_names(sources)), environment) as kernels:
        from skinsim.render.building import build  # imported while the kernels start

        build(parameters, output, sources, staging, kernels)
    return output / "report" / "index.html"
