"""The analyses of the two documents, and this run's value for each figure that they print."""

import json

import numpy as np
import pandas as pd

from skinsim.core.indices import eumelanin_class, index_pairs, melanin_index
from skinsim.core.spectra import Array, as_array, is_physical
from skinsim.data.bioskin import load_bioskin
from skinsim.data.issa import FACE_SITES, FILES
from skinsim.evaluation.fakes import make_fakes
from skinsim.evaluation.metrics import fit_errors
from skinsim.fitting import settings_behind
from skinsim.generators.published import PublishedGenerator
from skinsim.models.bvcm.model import BVCM, HYPERPARAMETERS
from skinsim.models.embedding import compare_scores, pca_map
from skinsim.paper.study import Study
from skinsim.settings import Settings

INFERRED_SHIFT_VARIANCE = 64.0  # the published rates need an SD of 8, where the text gives a variance of 8
# What the published figures depend on, besides the two filters' own settings and the input data.
_ANALYSIS_SETTINGS = (
    "offset",
    "test_share",
    "synthetic_count",
    "fake_wiggle_variance",
    "fake_length_scale",
)


def validation_sets(study: Study, by: str | None = None) -> tuple[pd.DataFrame, Array, Array, Array]:
    """Training records; held-out real spectra; fakes by the settings; fakes with the inferred larger shift."""
    training, test = study.split(study.reference.records, by)
    shift, wiggle, length = study.settings.fake_recipe
    stated, inferred = (
        make_fakes(test, variance, wiggle, length, seed=study.seed) for variance in (shift, INFERRED_SHIFT_VARIANCE)
    )
    return training, as_array(test), stated, inferred


def model_fits(model: BVCM, training: pd.DataFrame, test: pd.DataFrame) -> dict[str, tuple[Array, Array]]:
    """Measured and fitted spectra, without and with each record's own deviation."""
    return {
        "Training, population": (as_array(training), model.population(training)),
        "Training, with Z": (as_array(training), model.fitted(training)),
        "Test, population": (as_array(test), model.population(test)),
    }


def model_errors(model: BVCM, training: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """A row of `fit_errors` for each of the `model_fits`."""
    return pd.DataFrame({name: fit_errors(*pair) for name, pair in model_fits(model, training, test).items()}).T


def population_rmse(model: BVCM, values: Array) -> float:
    return fit_errors(values, model.population(values))["RMSE"]


def pca_comparison(study: Study) -> tuple[float, dict[str, Array]]:
    """Variance explained, and the scores of the reference, the BVCM's population curves and the candidates."""
    detector = study.detector("two-stage")
    drawn = PublishedGenerator(detector).sample_indices(study.settings.synthetic_count, random_state=study.seed)
    usable = study.candidate_spectra[is_physical(study.candidate_spectra)]
    explained, scores = pca_map(study.reference_spectra, detector.model_.predict(*drawn.T), usable)
    return explained, dict(zip(("Measured", "BVCM", "Candidates"), scores, strict=True))


def passed_stage1(study: Study) -> Array:
    """Whether each candidate's indices lie in an ellipse of Stage 1."""
    return (study.verdicts("two-stage")["stage1_distance"] <= 1).to_numpy() & is_physical(study.candidate_spectra)


def our_figures(study: Study) -> dict[str, float]:
    """This run's value for each key of published.json. As in the documents, splits are by record."""
    reference, detector = study.reference, study.detector("two-stage")
    classes = eumelanin_class(melanin_index(study.reference_records)).value_counts()
    rule_training, real, _, fakes = validation_sets(study, "record")
    rules = study.fit("rules", rule_training)
    training, test = study.split(study.reference_records, "record")
    model = study.model(training)
    errors = model_errors(model, training, test).rename(columns={"R²": "r2"})
    explained, scores = pca_comparison(study)
    pca = compare_scores(scores)
    figures = {
        "issa.records": reference.archive_size,
        "issa.face_records": len(reference.records),
        "issa.clean_records": len(study.reference_records),
        **{f"issa.class_{name.lower()}": count for name, count in classes.items()},
        "rules.real_accepted": rules.accepts(real).mean(),
        "rules.fakes_accepted": rules.accepts(fakes).mean(),
        "stage1.smallest_radius": detector.radii_.min(),
        "stage1.largest_radius": detector.radii_.max(),
        "stage1.reference_inside": (detector.stage1_distance(index_pairs(study.reference_records)) <= 1).mean(),
        "full.population_rmse": population_rmse(detector.model_, study.reference_spectra),
        "stage2.threshold": detector.threshold_,
        "pca.issa_pc1_sd": pca.loc["Measured", "PC1 SD"],
        "pca.issa_pc2_sd": pca.loc["Measured", "PC2 SD"],
        "pca.explained": explained,
        **{
            f"pca.{name}_inside": share
            for name, share in zip(("issa", "bvcm", "bioskin"), pca["Inside the ellipse"], strict=True)
        },
        "pca.bioskin_centroid_distance": pca.loc["Candidates", "Centroid distance"],
        "bioskin.stage1_passed": passed_stage1(study).sum(),
        "bioskin.accepted": study.accepted("two-stage").sum(),
    }
    for fit, posterior in (("train", model), ("full", detector.model_)):
        figures |= {
            f"{fit}.{name}": mean for name, mean in zip(HYPERPARAMETERS, posterior.hyperparameters_, strict=True)
        }
    for case, row in zip(("train.population", "train.subject", "test.population"), errors.index, strict=True):
        figures |= {f"{case}_{metric.lower()}": errors.loc[row, metric] for metric in ("r2", "RMSE", "MAE")}
    return {key: np.asarray(value).item() for key, value in figures.items()}


def reproduction(study: Study) -> pd.DataFrame:
    """Each published figure beside ours."""
    table = pd.DataFrame(json.loads((FILES / "published.json").read_text(encoding="utf-8"))).T
    table["ours"] = pd.Series(our_figures(study))
    return table.assign(within=(table["ours"] - table["value"]).abs() <= table["tolerance"])


def departures_from_published(study: Study) -> list[str]:
    """The inputs and settings that make this run incomparable with the published one."""
    defaults, shipped = Settings(), as_array(load_bioskin())
    relevant = settings_behind("rules") | settings_behind("two-stage") | set(_ANALYSIS_SETTINGS)
    relevant -= {"reference", "sites"}  # judged by the data that they lead to
    changed = [name for name, value in study.settings if name in relevant and value != getattr(defaults, name)]
    inputs = {
        "reference": study.reference.is_issa,
        "sites": not study.reference.is_issa or set(study.reference.records["site"]) == set(FACE_SITES),
        "candidates": study.candidate_spectra.shape == shipped.shape
        and np.allclose(study.candidate_spectra - study.settings.offset, shipped),
    }
    return [name for name, same in inputs.items() if not same] + changed
