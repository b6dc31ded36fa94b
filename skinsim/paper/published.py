"""This run's value for each figure that the two documents print. As there, splits are by record."""

import json

import numpy as np
import pandas as pd
from scipy.special import chdtri
from sklearn.decomposition import PCA

from skinsim.core.indices import eumelanin_class, index_pairs, melanin_index
from skinsim.core.people import held_out
from skinsim.core.spectra import Array, as_array
from skinsim.data.bioskin import load_bioskin
from skinsim.data.issa import FACE_SITES, FILES
from skinsim.evaluation.fakes import make_fakes
from skinsim.evaluation.metrics import fit_errors
from skinsim.fitting import settings_behind, unfitted_bvcm, unfitted_filter
from skinsim.generators.published import PublishedGenerator
from skinsim.models.bvcm.model import HYPERPARAMETERS
from skinsim.paper.study import Study
from skinsim.settings import Settings

INFERRED_SHIFT_VARIANCE = 64.0  # the published rates need an SD of 8, where the text gives a variance of 8
# What the published figures depend on, besides the two filters' own settings and the input data.
_ANALYSIS_SETTINGS = {"offset", "test_share", "synthetic_count", "fake_wiggle_variance", "fake_length_scale"}

type Figures = dict[str, float]


def reproduction(study: Study) -> pd.DataFrame:
    """Each published figure beside ours."""
    table = pd.DataFrame(json.loads((FILES / "published.json").read_text(encoding="utf-8"))).T
    table["ours"] = pd.Series(_counts(study) | _rules(study) | _training_fit(study) | _filter(study) | _pca(study))
    return table.assign(within=(table["ours"] - table["value"]).abs() <= table["tolerance"])


def departures_from_published(study: Study) -> list[str]:
    """The inputs and settings that make this run incomparable with the published one."""
    defaults, shipped = Settings(), as_array(load_bioskin())
    relevant = settings_behind("rules") | settings_behind("two-stage") | _ANALYSIS_SETTINGS
    relevant -= {"reference", "sites"}  # judged by the data that they lead to
    changed = [name for name, value in study.settings if name in relevant and value != getattr(defaults, name)]
    inputs = {
        "reference": study.reference.is_issa,
        "sites": not study.reference.is_issa or set(study.reference.records["site"]) == set(FACE_SITES),
        "candidates": study.candidate_spectra.shape == shipped.shape
        and np.allclose(study.candidate_spectra - study.settings.offset, shipped),
    }
    return [name for name, same in inputs.items() if not same] + changed


def _split(study: Study, values: Array) -> tuple[Array, Array]:
    tested = held_out(np.arange(len(values)), study.settings.test_share, study.settings.seed)
    return values[~tested], values[tested]


def _counts(study: Study) -> Figures:
    classes = eumelanin_class(melanin_index(study.reference_spectra)).value_counts()
    return {
        "issa.records": study.reference.archive_size,
        "issa.face_records": len(study.reference.records),
        "issa.clean_records": len(study.reference_records),
        **{f"issa.class_{name.lower()}": count for name, count in classes.items()},
    }


def _rules(study: Study) -> Figures:
    settings, (training, real) = study.settings, _split(study, as_array(study.reference.records))
    wiggle = settings.fake_wiggle_variance, settings.fake_length_scale
    fakes = make_fakes(real, INFERRED_SHIFT_VARIANCE, *wiggle, seed=settings.seed)
    rules = study.store.fit("rules", unfitted_filter("rules", settings), training)
    return {"rules.real_accepted": rules.accepts(real).mean(), "rules.fakes_accepted": rules.accepts(fakes).mean()}


def _training_fit(study: Study) -> Figures:
    training, test = _split(study, study.reference_spectra)
    model = study.store.fit("bvcm", unfitted_bvcm(study.settings), training)
    figures = {f"train.{name}": mean for name, mean in zip(HYPERPARAMETERS, model.hyperparameters_, strict=True)}
    for case, errors in {
        "train.population": fit_errors(training, model.population(training)),
        "train.subject": fit_errors(training, model.fitted(training)),
        "test.population": fit_errors(test, model.population(test)),
    }.items():
        figures |= {f"{case}_r2": errors["R²"], f"{case}_rmse": errors["RMSE"], f"{case}_mae": errors["MAE"]}
    return figures


def _filter(study: Study) -> Figures:
    detector, spectra = study.detector("two-stage"), study.reference_spectra
    return {
        **{f"full.{name}": mean for name, mean in zip(HYPERPARAMETERS, detector.model_.hyperparameters_, strict=True)},
        "full.population_rmse": fit_errors(spectra, detector.model_.population(spectra))["RMSE"],
        "stage1.smallest_radius": detector.radii_.min(),
        "stage1.largest_radius": detector.radii_.max(),
        "stage1.reference_inside": np.mean(detector.stage1_distance(index_pairs(spectra)) <= 1),
        "stage2.threshold": detector.threshold_,
        "bioskin.stage1_passed": np.sum(detector.stage1_distance(index_pairs(study.usable_spectra)) <= 1),
        "bioskin.accepted": detector.accepts(study.usable_spectra).sum(),
    }


def _pca(study: Study) -> Figures:
    detector, settings, pca = study.detector("two-stage"), study.settings, PCA(2).fit(study.reference_spectra)
    drawn = PublishedGenerator(detector).sample_indices(settings.synthetic_count, random_state=settings.seed)
    sets = {"issa": study.reference_spectra, "bvcm": detector.model_.predict(*drawn.T), "bioskin": study.usable_spectra}
    sds = np.sqrt(pca.explained_variance_)
    scores = {name: pca.transform(values) / sds for name, values in sets.items()}
    return {
        "pca.issa_pc1_sd": sds[0],
        "pca.issa_pc2_sd": sds[1],
        "pca.explained": pca.explained_variance_ratio_.sum(),
        **{f"pca.{name}_inside": np.mean((own**2).sum(axis=1) <= chdtri(2, 0.05)) for name, own in scores.items()},
        "pca.bioskin_centroid_distance": np.hypot(*scores["bioskin"].mean(axis=0)),
    }
