"""What a run leaves for programs to read: spectra.csv and summary.json."""

import hashlib
import json
import platform
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from skinsim import __version__
from skinsim.core.atomic import replacing
from skinsim.core.colorimetry import colours
from skinsim.core.spectra import other_columns
from skinsim.data.folders import files_of
from skinsim.data.issa import FILES
from skinsim.data.writing import write_table
from skinsim.filters.base import with_columns
from skinsim.filters.registry import METHODS
from skinsim.paper.findings import Diagnosis
from skinsim.paper.published import departures_from_published
from skinsim.paper.study import Study

LIBRARIES = (
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "umap-learn",
    "arviz-stats",
    "colour-science",
    "matplotlib",
    "papermill",
)


def results_table(study: Study) -> pd.DataFrame:
    """A row per candidate: indices, each filter's distances and verdict, colour, and the input's columns."""
    table = pd.concat([study.all_verdicts(), colours(study.candidate_spectra)], axis=1)
    decimals = 6 if len(table) <= 50_000 else 3  # or the download would outweigh the rest of the report
    rounded = table.round(dict.fromkeys(table.columns, decimals) | {"calibrated_p_value": 6})
    return with_columns(rounded, other_columns(study.candidates).drop(columns="id"))


def software_versions() -> dict[str, str]:
    return {"skinsim": __version__, "python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def input_hashes(study: Study) -> dict[str, dict[str, str]]:
    """Name and SHA-256 of each input file; a folder's files are listed one by one."""
    settings, hashes = study.settings, {}
    paths = {
        "reference": settings.reference or FILES / "issa.parquet",
        "candidates": settings.candidates or FILES / "bioskin.parquet",
    }
    if study.baseline is not None:
        paths["baseline"] = settings.baseline or FILES / "bioskin_swapped.parquet"
    if settings.parameters:
        paths["parameters"] = settings.parameters
    for role, path in paths.items():
        for file in files_of(path):
            key = f"{role}/{file.relative_to(path).as_posix()}" if path.is_dir() else role
            with file.open("rb") as stream:
                hashes[key] = {"file": file.name, "sha256": hashlib.file_digest(stream, "sha256").hexdigest()}
    return hashes


def write_results(study: Study, folder: Path, reproduction: pd.DataFrame, comparison: pd.DataFrame) -> None:
    """Write the three result files."""
    summary = {
        "settings": study.settings.model_dump(mode="json"),
        "inputs": input_hashes(study),
        "versions": software_versions(),
        "published": json.loads(reproduction["ours"].to_json(double_precision=15)),
        "published_comparison_applies": not departures_from_published(study),
        "verdicts": {
            method: study.verdicts(method)["verdict"].value_counts(sort=False).to_dict() for method in METHODS
        },
        "diagnosis": Diagnosis(study).summary(),
    }
    inputs = study.settings.input_paths()
    write_table(results_table(study), folder / "spectra.csv", inputs)
    write_table(comparison.rename_axis("method").reset_index(), folder / "comparison.csv", inputs)
    with replacing(folder / "summary.json") as temporary:
        temporary.write_text(json.dumps(summary, indent=2), encoding="utf-8")
