"""The BVCM note's summaries of the reference and the model, as panels for `plots`, tables and sentences."""

import numpy as np
import pandas as pd

from skinsim import plots
from skinsim.core.indices import eumelanin_class, index_pairs, melanin_index
from skinsim.core.shape import spectral_shape
from skinsim.core.spectra import WAVELENGTHS, Array, as_array
from skinsim.evaluation.metrics import r2_by_band
from skinsim.generators.published import PublishedGenerator
from skinsim.models.bvcm.model import BVCM
from skinsim.paper.formatting import num
from skinsim.paper.study import Study
from skinsim.plots.style import Panels

MOST_SITES = 12
FEWEST_FOR_A_SHARE = 30  # records
DARKEST = 50  # records that the darkest population curve is checked against


def sites_of(records: pd.DataFrame) -> pd.Series:
    """Each record's body site, with the rarest pooled if there are many."""
    if "site" not in records:
        return pd.Series("All records", records.index)
    site = records["site"].fillna("Not given")
    return site.where(site.isin(site.value_counts().index[:MOST_SITES]), "Other sites")


def site_table(records: pd.DataFrame) -> pd.DataFrame:
    """Records by site and eumelanin class, with a last row of totals."""
    counts = pd.crosstab(sites_of(records), eumelanin_class(melanin_index(records)), dropna=False)
    return pd.concat([counts, counts.sum().to_frame("Total").T])


def indices_by_site(records: pd.DataFrame) -> Panels[Array]:
    """MI and EI of each site's records."""
    return {str(site): {"All": index_pairs(part)} for site, part in records.groupby(sites_of(records))}


def shape_table(records: pd.DataFrame) -> pd.DataFrame:
    """Shapes by eumelanin class. A class of few records gets no share."""
    counts = pd.crosstab(eumelanin_class(melanin_index(records)), spectral_shape(records), dropna=False)
    sizes = counts.sum(axis=1)
    shares = (counts["W"] / sizes).where(sizes >= FEWEST_FOR_A_SHARE)
    return counts.assign(**{"Share of W": shares}).loc[sizes > 0]


def suspect_records_in_words(study: Study) -> str:
    """Which of ISSA's darkest records are suspect, if the reference has any of them."""
    records = study.reference_records
    if not study.reference.is_issa:
        return ""
    darkest = eumelanin_class(melanin_index(records)) == "EMH"
    suspect = darkest & (records["ethnicity"] == "Caucasian")
    if not suspect.any():
        return ""
    is_w = spectral_shape(records) == "W"
    return (
        f"Class EMH includes {suspect.sum()} records that ISSA codes as Caucasian, which may be faulty "
        f"measurements. They account for {is_w[suspect].sum()} of its {is_w[darkest].sum()} W shapes."
    )


def edge_variance_share(model: BVCM) -> float:
    """The variance of Z at 400 nm, as a share of the exact Matérn's."""
    return (model.deviation_factor_[0] ** 2).sum() / model.hyperparameters_[1] ** 2


def short_runs(study: Study, training: pd.DataFrame) -> dict[str, BVCM]:
    """One chain of each sampler, for comparing their traces."""
    length = study.settings.trace_draws
    run = {"chains": 1, "tune": length, "draws": length, "thin": 1}
    return {sampler: study.model(training, sampler=sampler, **run) for sampler in ("textbook", "collapsed")}


def _summary_columns(model: BVCM) -> dict[str, Array]:
    return {str(name): column.to_numpy() for name, column in model.summary().items()}


def posterior_table(study: Study, model: BVCM) -> pd.DataFrame:
    """`BVCM.summary` under plain names, through the checkpoints since its diagnostics are slow."""
    names = ["Length scale ρ (nm)", "Amplitude", "Noise variance σ²", "Coefficient curves, worst point"]
    return pd.DataFrame(study.store.call("diagnostics", _summary_columns, model), names)


def convergence_in_words(summary: pd.DataFrame) -> str:
    """The start of a sentence that ends by citing the advice."""
    criteria = "R-hat is below 1.01 and every ESS above 400"
    if (summary["R-hat"] < 1.01).all() and (summary["Bulk ESS"] > 400).all():
        return f"Every {criteria}"
    return f"Do not trust the intervals: this run does not show that every {criteria}"


def coefficient_panels(model: BVCM) -> Panels[pd.DataFrame]:
    """Each coefficient curve with its credible band."""
    bands = np.stack([model.coefficients_, *model.credible_band()], axis=-1)
    titles = ("Intercept, β₀", "Per unit of MI, β₁", "Per unit of EI, β₂")
    return {title: {"Mean": pd.DataFrame(band, WAVELENGTHS)} for title, band in zip(titles, bands, strict=True)}


def melanin_steps(values: Array) -> Array:
    """Nine melanin indices that span the reference."""
    lightest, darkest = np.quantile(melanin_index(values), [0.001, 0.999])
    return np.linspace(lightest, darkest, 9)


def predictions(model: BVCM, values: Array) -> dict[str, Array]:
    """Population curves over `melanin_steps`, at the reference's 5th, 50th and 95th percentile of EI."""
    levels = np.quantile(index_pairs(values)[:, 1], [0.05, 0.5, 0.95])
    return {
        f"{name} erythema, EI {level:.0f}": model.predict(melanin_steps(values), level)
        for name, level in zip(("Low", "Median", "High"), levels, strict=True)
    }


def darkest_curve_in_words(model: BVCM, values: Array) -> str:
    """Whether the darkest population curve has the index that was asked for, and rises where measured skin does."""
    melanin, erythema = index_pairs(values).T
    asked = melanin_steps(values)[-1]
    curve = model.predict(asked, np.median(erythema))
    text = f"At median EI, the curve for MI {num(asked)} itself has MI {num(melanin_index(curve)[0])}"
    # Skin rises beyond haemoglobin's last band, so look for the deepest fall from there on.
    start = int(np.searchsorted(WAVELENGTHS, 580))
    falls = np.triu(curve[0, start:, None] - curve[0, start:])
    first, last = start + np.array(np.unravel_index(falls.argmax(), falls.shape))
    if first == last:
        return f"{text}."
    darkest = values[np.argsort(melanin)[-DARKEST:]]
    falling = (darkest[:, first] > darkest[:, last]).sum()
    return (
        f"{text}. It also falls from {WAVELENGTHS[first]} to {WAVELENGTHS[last]} nm. "
        f"Of the {len(darkest)} darkest records, {falling or 'none'} {'does' if falling < 2 else 'do'}."
    )


def mean_deviations(model: BVCM, values: Array) -> pd.Series:
    """The mean of Z in each eumelanin class that has records."""
    return pd.Series(model.deviations(values).mean(axis=1)).groupby(eumelanin_class(melanin_index(values))).mean()


def example_records(values: Array) -> Array:
    """The records at the 2nd, 50th and 99th percentile of MI."""
    ranks = (np.array([0.02, 0.5, 0.99]) * len(values)).astype(int)
    return values[np.argsort(melanin_index(values))[ranks]]


def example_panels(model: BVCM, examples: Array) -> Panels[pd.Series]:
    """Each of the `example_records` beside its two fits."""
    fits = {"Measured": examples, "Without Z": model.population(examples), "With Z": model.fitted(examples)}
    titles = [
        f"{name}, MI {mi:.0f}" for name, mi in zip(("Light", "Median", "Dark"), melanin_index(examples), strict=True)
    ]
    return {
        title: {name: pd.Series(values[row], WAVELENGTHS) for name, values in fits.items()}
        for row, title in enumerate(titles)
    }


def r2_panels(model: BVCM, training: pd.DataFrame, test: pd.DataFrame) -> Panels[pd.Series]:
    """R² by wavelength, overall and in each eumelanin class."""
    trained, tested = plots.by_class(as_array(training)), plots.by_class(as_array(test))
    return {
        name: {
            "Training, with Z": r2_by_band(trained[name], model.fitted),
            "Training, population": r2_by_band(trained[name], model.population),
            "Test, population": r2_by_band(tested[name], model.population),
        }
        for name in trained
    }


def lowest_r2_in_words(r2: pd.Series) -> str:
    """Nothing if there are too few test records to have an R²."""
    return f"Over all test records it is lowest at {r2.idxmin()} nm, at {num(r2.min(), 2)}." if len(r2) else ""


def synthetic_sets(study: Study, model: BVCM) -> tuple[dict[str, Array], Array]:
    """Synthetic spectra without and with Z beside the measured ones, and the SD by which Z moves each index."""
    generator = PublishedGenerator(study.detector("two-stage"))
    drawn = generator.sample_indices(study.settings.synthetic_count, random_state=study.seed)
    without, with_z = model.predict(*drawn.T), model.sample(drawn[:, 0], drawn[:, 1], study.seed + 1)
    moves = (index_pairs(with_z) - index_pairs(without)).std(axis=0)
    return {"Without Z": without, "With Z": with_z, "Measured": study.reference_spectra}, moves


def overfitting_in_words(full_rmse: float, training_rmse: float) -> str:
    """Whether the two fits agree well enough to set a threshold in sample."""
    if abs(training_rmse / full_rmse - 1) < 0.02:
        return "They agree within 2%, the note's argument for setting the threshold in sample."
    return "They differ by over 2%, so a threshold set in sample may not suit new people."


def past_stage1_in_words(distances: pd.Series) -> str:
    """The median Stage 2 distance of the candidates that get that far."""
    if distances.empty:
        return "No candidate passed Stage 1."
    return f"That of the candidates that passed Stage 1 is {num(distances.median(), 1)}."


def stage_table(passed_first: Array, accepted: Array) -> pd.DataFrame:
    """How many candidates enter and pass each stage, and both."""
    total, first, both = len(accepted), passed_first.sum(), accepted.sum()
    stages = pd.DataFrame(
        {"Input": [total, first, total], "Passed": [first, both, both]}, ["Stage 1: indices", "Stage 2: shape", "Both"]
    )
    return stages.assign(Failed=stages["Input"] - stages["Passed"], Share=stages["Passed"] / stages["Input"])


def accepted_range_in_words(values: Array) -> str:
    """The range of the accepted candidates' indices."""
    if not len(values):
        return "No candidate is accepted."
    melanin, erythema = (f"from {num(index.min(), 1)} to {num(index.max(), 1)}" for index in index_pairs(values).T)
    return f"Accepted candidates have MI {melanin} and EI {erythema}."
