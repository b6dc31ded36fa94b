"""The appendix's tables in words: the published figures beside this run's, and the settings that were used."""

from math import floor, log10
from pathlib import Path
from typing import Any

import pandas as pd

from skinsim.filters.registry import METHODS
from skinsim.paper.formatting import listing, num, plain
from skinsim.paper.study import Study
from skinsim.settings import Settings

# For each key of published.json. A name that ends in (%) belongs to a share.
FIGURE_NAMES = {
    "issa.records": "Reference: all records",
    "issa.face_records": "Reference: face records",
    "issa.clean_records": "Reference: face records after cleaning",
    "issa.class_eml": "Reference: records at MI < 25",
    "issa.class_emil": "Reference: records at MI 25–50",
    "issa.class_emi": "Reference: records at MI 50–75",
    "issa.class_emih": "Reference: records at MI 75–100",
    "issa.class_emh": "Reference: records at MI ≥ 100",
    "rules.real_accepted": "Rules: real accepted (%)",
    "rules.fakes_accepted": "Rules: fakes accepted (%)",
    "stage1.smallest_radius": "Stage 1: smallest radius (SD)",
    "stage1.largest_radius": "Stage 1: largest radius (SD)",
    "stage1.reference_inside": "Stage 1: reference inside (%)",
    "train.length_scale": "Training fit: length scale (nm)",
    "train.amplitude": "Training fit: amplitude (logit)",
    "train.noise_variance": "Training fit: noise variance (logit²)",
    "train.population_r2": "Training, population: R²",
    "train.population_rmse": "Training, population: RMSE (points)",
    "train.population_mae": "Training, population: MAE (points)",
    "train.subject_r2": "Training, with Z: R²",
    "train.subject_rmse": "Training, with Z: RMSE (points)",
    "train.subject_mae": "Training, with Z: MAE (points)",
    "test.population_r2": "Test, population: R²",
    "test.population_rmse": "Test, population: RMSE (points)",
    "test.population_mae": "Test, population: MAE (points)",
    "full.length_scale": "Full fit: length scale (nm)",
    "full.amplitude": "Full fit: amplitude (logit)",
    "full.noise_variance": "Full fit: noise variance (logit²)",
    "full.population_rmse": "Full fit: population RMSE (points)",
    "stage2.threshold": "Stage 2: threshold on the distance D",
    "pca.issa_pc1_sd": "PCA: reference's SD on PC1 (points)",
    "pca.issa_pc2_sd": "PCA: reference's SD on PC2 (points)",
    "pca.explained": "PCA: variance in two components (%)",
    "pca.issa_inside": "PCA: reference inside the ellipse (%)",
    "pca.bvcm_inside": "PCA: BVCM curves inside the ellipse (%)",
    "pca.bioskin_inside": "PCA: candidates inside the ellipse (%)",
    "pca.bioskin_centroid_distance": "PCA: distance of candidates' centroid (SD)",
    "bioskin.stage1_passed": "Candidates that pass Stage 1",
    "bioskin.accepted": "Candidates that pass both stages",
}
MOST_LISTED_FILES = 5


def reproduction_table(figures: pd.DataFrame, applies: bool) -> pd.DataFrame:
    """`published.reproduction` as text. Tolerances and verdicts are shown only where the comparison `applies`."""
    rows = {}
    for key, (value, tolerance, ours, within) in figures[["value", "tolerance", "ours", "within"]].iterrows():
        name = FIGURE_NAMES[str(key)]
        scale = 100 if name.endswith("(%)") else 1
        is_count = float(value).is_integer()
        decimals = 0 if is_count else 1 - floor(log10(scale * tolerance))  # one digit finer than the tolerance
        rows[name] = {"Published": _as_printed(scale * value), "This run": num(scale * ours, decimals)}
        if applies:
            rows[name] |= {"Tolerance (±)": _as_printed(scale * tolerance), "Within": "yes" if within else "NO"}
    return pd.DataFrame(rows).T


def _as_printed(value: float) -> str:
    return f"{value:,.8f}".rstrip("0").rstrip(".")


def inputs_table(hashes: dict[str, dict[str, str]]) -> pd.DataFrame:
    """`results.input_hashes`, with no more than the first few files of a large folder."""
    table = pd.DataFrame(hashes).T.set_axis(["File", "SHA-256"], axis=1)
    return table.groupby(lambda key: key.partition("/")[0]).head(MOST_LISTED_FILES)


def settings_table(study: Study) -> pd.DataFrame:
    """The value of each setting that played a part, with whatever was left to skinsim filled in."""
    defaults, resolved, rows = Settings(), _inputs_in_words(study), {}
    for name, value in study.settings:
        if value is None and name not in resolved:
            continue
        rows[name] = resolved.get(name) or _in_words(value)
        if name not in resolved and value != getattr(defaults, name):
            rows[name] += f" (default: {_in_words(getattr(defaults, name))})"
    return pd.Series(rows).to_frame("Value used")


def _in_words(value: Any) -> str:
    match value:
        case None:
            return "none"
        case Path():  # by its name alone, since a report is meant to be shared
            return value.resolve().name
        case tuple():
            return ", ".join(f"({_in_words(item)})" if isinstance(item, tuple) else _in_words(item) for item in value)
        case float():
            return plain(value)
    return str(value)


def _inputs_in_words(study: Study) -> dict[str, str]:
    settings, read = study.settings, study.candidates.attrs
    columns = study.simulator_parameters.shape[1]
    carried = f"{columns} among the candidates' columns" if columns else "none"
    shipped_baseline = settings.baseline is None and study.baseline is not None
    return {
        "candidates": "BioSkin (shipped)" if study.shipped else study.name,
        "parameters": _in_words(settings.parameters) if settings.parameters else carried,
        "baseline": "BioSkin with two inputs exchanged (shipped)" if shipped_baseline else _in_words(settings.baseline),
        "reference": _in_words(settings.reference) if settings.reference else "ISSA (shipped)",
        "wavelengths": "400-700 nm at 10 nm" if study.shipped else read["wavelengths"],
        "units": "percent" if study.shipped else read["units"],
        "sites": _sites_in_words(study),
        "noise_prior": _in_words(study.detector("two-stage").model_.noise_prior_),
        "chapters": _in_words(settings.chapters or "all"),
    }


def _sites_in_words(study: Study) -> str:
    filters: dict[str, list[str]] = {}
    for method in METHODS:
        records = study.reference_for(method).records
        names = sorted(records["site"].dropna().unique()) if "site" in records else []
        more = f" and {len(names) - 20} more" if len(names) > 20 else ""
        sites = ", ".join(names[:20]) + more or "all records, which name no site"
        filters.setdefault(sites, []).append(method)
    if len(filters) == 1:
        return f"For every filter: {next(iter(filters))}."
    return " ".join(f"For {listing(methods)}: {sites}." for sites, methods in filters.items())
