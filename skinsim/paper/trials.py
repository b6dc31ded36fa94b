"""The held-out trials of the filters, each through the checkpoints, and the tables that the paper makes of them."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from skinsim.core.indices import TONES
from skinsim.core.people import people
from skinsim.core.spectra import Array, as_array
from skinsim.data.outside import load_earth_materials, load_nist
from skinsim.data.reference import is_face
from skinsim.evaluation.ablations import PARTS, AblatedFilter
from skinsim.evaluation.baselines import BASELINES, Baseline
from skinsim.evaluation.comparison import UNCLEANED, UNSEEN_LAB, Comparison, Contender, compare
from skinsim.evaluation.corruptions import CORRUPTIONS
from skinsim.evaluation.experiment import FAKE, HALF_FAKE, NOISE_LEVELS, NOISY_KINDS, REAL, Experiment
from skinsim.evaluation.impostors import CURVES, colour_samples
from skinsim.filters.registry import DEFAULT_METHOD, METHODS
from skinsim.fitting import unfitted_filter
from skinsim.paper.study import Study
from skinsim.simulators.examples import kubelka_munk

# Trials need only the posterior means, which a short run of the collapsed sampler gives.
SHORT_RUN = {"sampler": "collapsed", "chains": 1, "tune": 0, "draws": 1000, "thin": 1}
NIST, EARTH, SAMPLES, BLOODLESS = "NIST's forearms", "Earth materials", "Colour samples", "A model without blood"


def _outside_sets(study: Study) -> dict[str, Array]:
    """Spectra from outside the reference. NIST's people who are in it cannot test it."""
    nist, known = as_array(load_nist()), as_array(study.reference_for(DEFAULT_METHOD).records)
    seen = np.isin(people(np.vstack([known, nist]).round(2))[len(known) :], people(known.round(2)))
    return {
        NIST: nist[~seen],
        EARTH: as_array(load_earth_materials()),
        SAMPLES: study.store.call("colour-samples", colour_samples),
        BLOODLESS: _bloodless(study.seed),
    }


def _bloodless(seed: int) -> Array:
    example = kubelka_munk()
    return as_array(example.simulate(example.draw(2000, seed).assign(blood=0.0), surface=True))


def _compare(study: Study, name: str, contenders: dict[str, Contender], labs: Array, folds: int) -> Comparison:
    reference, settings = study.reference_for(DEFAULT_METHOD), study.settings
    records = reference.records
    experiment = Experiment(
        as_array(records), people(records), reference.is_clean, labs, folds, settings.fake_recipe, study.seed
    )

    return compare(contenders, experiment, records, _outside_sets(study), partial(study.store.call_each, name))


def _lab_numbers(study: Study) -> Array:
    return pd.factorize(study.reference_for(DEFAULT_METHOD).records.reindex(columns=["lab"])["lab"])[0]


def filter_comparison(study: Study, only: Collection[str] = ()) -> Comparison:
    """skinsim's filters and the outside baselines, or `only` some, all on the default filter's reference."""
    settings, clean = study.settings.model_copy(update=SHORT_RUN), study.reference_for(DEFAULT_METHOD).is_clean
    everything, contenders = np.ones_like(clean), {}
    for method, entry in reversed(METHODS.items()):
        contenders[method] = Contender(unfitted_filter(method, settings), clean if entry.cleaned else everything)
        if method == "two-stage":
            quadratic = unfitted_filter(method, settings).set_params(model__mean="quadratic")
            contenders["two-stage, quadratic"] = Contender(quadratic, clean)
    contenders |= {name: Contender(Baseline(name, settings.alpha, study.seed), everything) for name in BASELINES}
    chosen = {name: contenders[name] for name in only or contenders}
    return _compare(study, "comparison", chosen, _lab_numbers(study), settings.folds)


def ablation(study: Study) -> Comparison:
    """The default filter without each of its parts. To save fits, every split has few folds."""
    records = study.reference_for(DEFAULT_METHOD).records
    whole = AblatedFilter(**unfitted_filter(DEFAULT_METHOD, study.settings).get_params())
    everything, faces = np.ones(len(records), dtype=bool), is_face(records).to_numpy()
    contenders = {"Whole filter": Contender(whole, everything)}
    for part in PARTS:
        contenders[f"No {part}"] = Contender(replace(whole, without=part), everything)
    if faces.any() and not faces.all():
        contenders["Faces only"] = Contender(whole, faces)
    labs = _lab_numbers(study)
    return _compare(study, "ablation", contenders, np.where(labs < 0, labs, labs % whole.n_folds), whole.n_folds)


def verdict_table(comparison: Comparison) -> pd.DataFrame:
    """What the default filter accepts of skin and of everything else, over all tones and in each."""
    rows = {
        "Held-out people": comparison.of(REAL),
        "The same, uncleaned": comparison.of(UNCLEANED),
        "The same, their lab unseen": comparison.of(UNSEEN_LAB),
        NIST: comparison.of(NIST),
        **{f"Real skin, noise of SD {noise:g}": comparison.of(REAL, noise) for noise in (0.3, 0.5, 1.5)},
        **{name: comparison.of(name) for name in (EARTH, SAMPLES, BLOODLESS)},
        **{f"Curve: {kind}": comparison.of(kind) for kind in CURVES},
        "Fakes": comparison.of(FAKE),
        "Half-size fakes": comparison.of(HALF_FAKE),
        **{f"Fault: {kind}": comparison.of(kind) for kind in CORRUPTIONS},
    }
    table = pd.DataFrame({name: outcome.by_tone(DEFAULT_METHOD) for name, outcome in rows.items()}).T
    labs = comparison.of(UNSEEN_LAB)
    groups = {
        "Their worst site": comparison.of(REAL).worst("site"),
        "Unseen labs, mean": labs.firm_shares("lab").mean(),
        "Unseen labs, worst": labs.worst("lab"),
    }
    over_all_tones = pd.DataFrame({"All": {name: shares[DEFAULT_METHOD] for name, shares in groups.items()}})
    return pd.concat([table[:3], over_all_tones, table[3:]]).dropna(how="all")


def scoreboard(comparison: Comparison) -> pd.DataFrame:
    """A row per filter: first skin, which it should accept, then what it should not."""
    real = comparison.of(REAL)
    columns = {
        "Real": real.overall(),
        "Worst tone": real.worst("tone"),
        "Worst site": real.worst("site"),
        "Worst unseen lab": comparison.of(UNSEEN_LAB).worst("lab"),
        "NIST": comparison.of(NIST).overall(),
        "Noisy skin": comparison.of(REAL, 0.3).overall(),
        "Half-size fakes": comparison.of(HALF_FAKE).overall(),
        "Dark parabolas": comparison.of("parabola").darkest(),
        "Dark faults": pd.concat([comparison.of(kind).darkest() for kind in CORRUPTIONS], axis=1).mean(axis=1),
        "Earth": comparison.of(EARTH).overall(),
    }
    return pd.DataFrame(columns).loc[real.decisions.columns].dropna(axis=1, how="all").dropna(how="all")


def noise_curves(comparison: Comparison) -> dict[str, dict[str, pd.Series]]:
    """For each tone and kind of spectrum, the share that the default filter accepts against the noise added."""
    shares = {
        kind: pd.DataFrame({noise: comparison.of(kind, noise).by_tone(DEFAULT_METHOD) for noise in (0, *NOISE_LEVELS)})
        for kind in NOISY_KINDS
    }
    names = {kind: "Real skin" if kind == REAL else f"{kind.capitalize()}s" for kind in NOISY_KINDS}
    return {tone: {names[kind]: table.loc[tone].dropna() for kind, table in shares.items()} for tone in TONES}
