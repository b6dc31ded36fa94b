"""The held-out trials of the paper's own methods, each through the checkpoints."""

import numpy as np
import pandas as pd

from skinsim.core.indices import index_pairs
from skinsim.core.people import assign_folds, people
from skinsim.core.spectra import Array, as_array
from skinsim.evaluation.baselines import BASELINES, Baseline
from skinsim.evaluation.comparison import Comparison, compare
from skinsim.evaluation.models import held_out_predictions, realism
from skinsim.filters.registry import METHODS
from skinsim.fitting import fit_to_records, unfitted_bvcm, unfitted_filter
from skinsim.generators.mixture import SkinGenerator
from skinsim.generators.published import PublishedGenerator
from skinsim.paper.study import Study

# Trials need only the posterior means, which a short run of the collapsed sampler gives.
SHORT_RUN = {"sampler": "collapsed", "chains": 1, "tune": 0, "draws": 1000, "thin": 1}


def filter_comparison(study: Study) -> Comparison:
    """skinsim's filters and the outside baselines."""
    settings, reference = study.settings.model_copy(update=SHORT_RUN), study.reference
    detectors = {method: unfitted_filter(method, settings) for method in reversed(METHODS)}
    detectors |= {name: Baseline(name, settings.alpha, study.seed) for name in BASELINES}
    return compare(
        detectors,
        reference.records,
        reference.is_clean,
        settings.folds,
        settings.fake_recipe,
        study.seed,
        study.store.call,
    )


def mean_comparison(study: Study) -> dict[str, Array]:
    """Held-out predictions of the BVCM's linear and quadratic means."""
    folds = assign_folds(study.people, study.settings.folds, study.seed)
    models = {mean: unfitted_bvcm(study.settings, mean=mean, **SHORT_RUN) for mean in ("linear", "quadratic")}
    return {
        mean: study.store.call(f"mean-{mean}", held_out_predictions, model, study.reference_spectra, folds)
        for mean, model in models.items()
    }


def generator_comparison(study: Study) -> tuple[dict[str, Array], pd.DataFrame]:
    """Spectra from both generators beside held-out people's, and how real they look."""
    training, test = study.split(study.reference_records, "subject")
    count, rng = len(test), np.random.default_rng(study.seed)
    generators: dict[str, SkinGenerator | PublishedGenerator] = {
        "Mixture generator": fit_to_records("generator", SkinGenerator(random_state=study.seed), training, study.store),
        "Published generator": PublishedGenerator(study.fit("two-stage", training)),
    }
    sets = {
        name: (generator.sample(count, random_state=rng), np.arange(count)) for name, generator in generators.items()
    }
    owners = people(training)
    others = np.argsort(rng.permutation(owners.max() + 1)[owners], kind="stable")[:count]  # whole people
    sets["Other real people"] = as_array(training)[others], owners[others]
    trial = (as_array(training), as_array(test), people(test), study.seed)
    table = pd.DataFrame(
        {name: study.store.call("realism", realism, *spectra, *trial) for name, spectra in sets.items()}
    ).T
    table.loc["Other real people", "Distance to training"] = np.nan  # they are training records

    request = np.median(index_pairs(training), axis=0)
    for name, generator in generators.items():
        misses = index_pairs(generator.sample(count, request[0], request[1], rng)) - request
        table.loc[name, ["MI error", "EI error"]] = np.sqrt((misses**2).mean(axis=0))
    return {"Held-out people": as_array(test)} | {name: sets[name][0] for name in generators}, table
