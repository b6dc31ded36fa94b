"""The held-out trials of the BVCM's mean and of the generators, each through the checkpoints."""

import numpy as np
import pandas as pd

from skinsim.core.indices import TONES, index_pairs, tone_class
from skinsim.core.people import assign_folds, people
from skinsim.core.spectra import Array, as_array
from skinsim.evaluation.metrics import fit_errors
from skinsim.evaluation.models import gaussian_mixture_draws, held_out_predictions
from skinsim.evaluation.realism import realism
from skinsim.fitting import fit_to_records, unfitted_bvcm
from skinsim.generators.mixture import SkinGenerator
from skinsim.generators.published import PublishedGenerator
from skinsim.paper.study import Study
from skinsim.paper.trials import SHORT_RUN


def mean_errors(study: Study) -> pd.DataFrame:
    """Held-out errors of the BVCM's linear and quadratic means, over all tones and in each."""
    measured, folds = study.reference_spectra, assign_folds(study.people, study.settings.folds, study.seed)
    tones = tone_class(measured)
    subsets = {"All": np.ones(len(measured), dtype=bool)} | {tone: tones == tone for tone in TONES if tone in tones}
    columns: dict[str, pd.Series] = {}
    for mean in ("linear", "quadratic"):
        model = unfitted_bvcm(study.settings, mean=mean, **SHORT_RUN)
        predicted = study.store.call(f"mean-{mean}", held_out_predictions, model, measured, folds)
        errors = pd.DataFrame({name: fit_errors(measured[rows], predicted[rows]) for name, rows in subsets.items()})
        columns |= {f"{metric}, {mean}": errors.loc[metric] for metric in ("RMSE", "Bias")}
    return pd.DataFrame(columns)


def _central_indices(training: pd.DataFrame, published: PublishedGenerator) -> Array:
    """A real record's indices, deep inside Stage 1. The medians may lie between two groups, where nobody is."""
    pairs = index_pairs(training)
    return pairs[published.two_stage.stage1_distance(pairs).argmin()]


def generator_comparison(study: Study) -> pd.DataFrame:
    """How real the spectra of skinsim's two generators and of two baselines look, beside held-out people's."""
    training, test = study.split(study.reference_records, "subject")
    known, count, rng = as_array(training), len(test), np.random.default_rng(study.seed)
    published = PublishedGenerator(study.fit("two-stage", training))
    generators: dict[str, SkinGenerator | PublishedGenerator] = {
        "Mixture generator": fit_to_records("generator", SkinGenerator(random_state=study.seed), training, study.store),
        "Published generator": published,
    }
    drawn = {name: generator.sample(count, random_state=rng) for name, generator in generators.items()}
    baseline = study.store.call("gaussian-draws", gaussian_mixture_draws, known, count, study.seed)
    sets = {name: (spectra, np.arange(count)) for name, spectra in (drawn | {"Gaussian mixture": baseline}).items()}
    owners = people(training)
    others = np.argsort(rng.permutation(owners.max() + 1)[owners], kind="stable")[:count]  # whole people
    sets["Other real people"] = known[others], owners[others]

    trial = (known, as_array(test), people(test), study.seed)
    results = {name: study.store.call("realism", realism, *spectra, *trial) for name, spectra in sets.items()}
    table = pd.DataFrame(results).T
    table.loc["Other real people", "Distance to training"] = np.nan  # they are training records

    melanin, erythema = request = _central_indices(training, published)
    for name, generator in generators.items():
        misses = index_pairs(generator.sample(count, melanin, erythema, rng)) - request
        table.loc[name, ["MI error", "EI error"]] = np.sqrt((misses**2).mean(axis=0))
    return table
