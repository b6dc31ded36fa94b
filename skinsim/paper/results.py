"""What a run leaves for programs to read: spectra.csv, comparison.csv and summary.json."""

import hashlib
import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from skinsim import __version__
from skinsim.core.atomic import replacing
from skinsim.core.colorimetry import colours
from skinsim.core.spectra import other_columns
from skinsim.data.folders import files_of
from skinsim.data.issa import FILES
from skinsim.data.writing import write_table
from skinsim.filters.registry import METHODS
from skinsim.filters.verdicts import with_columns
from skinsim.paper.study import Study

LIBRARIES = (
    *("numpy", "scipy", "pandas", "scikit-learn", "umap-learn", "arviz-stats", "colour-science"),
    *("matplotlib", "seaborn", "papermill"),
)


def results_table(study: Study, verdicts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row per candidate: indices, each filter's distances and verdict, colour, and the input's columns."""
    columns = dict(verdicts["two-stage"][["id", "melanin_index", "erythema_index"]].items())
    for method, own in verdicts.items():
        columns |= dict(own.filter(like="distance").items())
        columns |= dict(own.filter(METHODS[method].reports).add_prefix(f"{method.replace('-', '_')}_").items())
    table = pd.concat([pd.DataFrame(columns), colours(study.candidate_spectra)], axis=1)
    decimals = 6 if len(table) <= 50_000 else 3  # or the download would outweigh the rest of the report
    rounded = table.round(dict.fromkeys(table.columns, decimals) | {"calibrated_p_value": 6})
    return with_columns(rounded, other_columns(study.candidates).drop(columns="id"))


def software_versions() -> dict[str, str]:
    return {"skinsim": __version__, "python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def input_hashes(study: Study) -> dict[str, dict[str, str]]:
    """Name and SHA-256 of each input file; a folder's files are listed one by one."""
    paths, hashes = {"reference": FILES / "issa.parquet"}, {}
    if study.shipped:
        paths |= {"candidates": FILES / "bioskin.parquet", "baseline": FILES / "bioskin_swapped.parquet"}
    paths |= {role: path for role, path in study.settings if isinstance(path, Path)}
    for role, path in paths.items():
        for file in files_of(path):
            key = f"{role}/{file.relative_to(path).as_posix()}" if path.is_dir() else role
            with file.open("rb") as stream:
                hashes[key] = {"file": file.name, "sha256": hashlib.file_digest(stream, "sha256").hexdigest()}
    return hashes


def write_results(study: Study, folder: Path, comparison: pd.DataFrame | None, **findings: Any) -> None:
    """Write the result files. `findings` join the summary, with each table as a list of its rows."""
    verdicts, inputs = {method: study.verdicts(method) for method in METHODS}, study.settings.input_paths()
    summary = {
        "settings": study.settings.model_dump(mode="json"),
        "inputs": input_hashes(study),
        "versions": software_versions(),
        "verdicts": {method: own["verdict"].value_counts(sort=False).to_dict() for method, own in verdicts.items()},
    }
    write_table(results_table(study, verdicts), folder / "spectra.csv", inputs)
    if comparison is not None:
        write_table(comparison.rename_axis("method").reset_index(), folder / "comparison.csv", inputs)
    with replacing(folder / "summary.json") as temporary:
        temporary.write_text(json.dumps(summary | findings, indent=2, default=_plain), encoding="utf-8")


def _plain(value: pd.DataFrame | pd.Series) -> Any:
    """With None for what is undefined."""
    if isinstance(value, pd.Series):
        return json.loads(value.to_json(double_precision=15))
    return json.loads(value.reset_index(drop=not value.index.name).to_json(orient="records", double_precision=15))
