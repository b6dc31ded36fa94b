"""The diagnosis in words and tables. Every sentence must hold for any candidates and any reference."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from skinsim.core.indices import TONES
from skinsim.paper import loop
from skinsim.paper.controls import Controls
from skinsim.paper.formatting import listing, num, pct
from skinsim.paper.study import Study
from skinsim.simulators.match import Findings
from skinsim.simulators.reach import DRAWS
from skinsim.simulators.score import COPIED_SHARE

SHARED_PATTERN = 0.7  # a correlation


def score_rows(scores: pd.DataFrame, mix: pd.DataFrame) -> pd.DataFrame:
    scores = scores.set_index("tone")

    def with_interval(name: str, form: str) -> pd.Series:
        cells = scores[[name, f"{name}_low", f"{name}_high"]].dropna()
        return pd.Series([form.format(*row) for row in cells.to_numpy()], cells.index, dtype=object)

    published = mix["two-stage"].dropna()
    published["all"] = published[scores["score"].dropna().index.intersection(published.index)].mean()
    columns = {
        "Candidates": scores["n"],
        "Two-stage": published.dropna().map("{:.0%}".format),
        "Accepted": with_interval("accepted", "{:.0%} ({:.0%}–{:.0%})"),
        "Reach": with_interval("reach", "{:.0%} ({:.0%}–{:.0%})"),
        "Score": with_interval("score", "{:.2f} ({:.2f}–{:.2f})"),
    }
    return pd.DataFrame(columns, index=scores.index).rename(index={"all": "All"})


def score_caveats(overall: pd.Series) -> str:
    small = f"More distinct candidates than these {overall['distinct']} would probably reach further."
    copied = "Many candidates copy records of the reference, so their score is no evidence."
    applies = {small: overall["distinct"] < DRAWS, copied: overall["copies"] > COPIED_SHARE * overall["distinct"]}
    return " ".join(sentence for sentence, holds in applies.items() if holds)


def in_reference_mix(mix: pd.DataFrame) -> str:
    """Acceptance with each tone weighted as in the reference, over the tones that the candidates have."""
    known = mix.dropna(subset="calibrated")
    weight = known["reference"].sum()
    return pct(known["calibrated"] @ known["reference"] / weight if weight else np.nan)


def surface_verdict(controls: Controls) -> str:
    _, real_less, _, candidates_plus = controls.offsets.iloc[:4].to_numpy()
    known = np.isfinite(real_less + candidates_plus)
    if not known.any():
        return ""
    real, own = (pct(shares[known].mean(), 0) for shares in (real_less, candidates_plus))
    return (
        f"Averaged over the tones, {real} of real skin passes with those points taken away, and {own} of the "
        "candidates pass with them added."
    )


def patterns(controls: Controls) -> str:
    linear, quadratic = (controls.darkest_pattern(mean) for mean in ("Linear", "Quadratic"))
    if linear.hasnans:
        return "Too few candidates have real skin of their tone for us to compare the two."
    shared = linear["correlation"] > SHARED_PATTERN and linear["real"] / linear["candidates"] > 0.5
    verdict = "mostly the model's" if shared else "not clearly the model's"
    return (
        f"In the darkest panel, the candidates' largest departure is {_departure(linear)}. The two "
        f"patterns have a correlation of {num(linear['correlation'], 2)}, and this departure is {verdict}. "
        f"With a quadratic mean, the largest is {_departure(quadratic)}. Both rest on {num(linear['pairs'])} pairs."
    )


def _departure(pattern: pd.Series) -> str:
    own, real = (f"{pattern[name]:+z.1f}".replace("-", "−") for name in ("candidates", "real"))
    return f"{own} SD at {pattern['nm']:.0f} nm, where real skin has {real}"


def departure_panels(controls: Controls) -> dict[str, dict[str, pd.Series]]:
    """The linear model's panels, then the quadratic one's, whose titles are blank."""
    linear, quadratic = controls.departures.values()
    return linear | {" " * place: panel for place, panel in enumerate(quadratic.values(), 1)}


def shares(by_name: pd.Series) -> str:
    return listing(f"{pct(share, 0)} for {name}" for name, share in by_name.items())


def why_unmatched(study: Study, refusal: str | None) -> str:
    if study.simulator_parameters.empty:
        return "The candidates come with no parameters, so there is nothing to match."
    return f"The candidates were not matched, because {refusal}"


def match_findings(found: Findings | None) -> str:
    if found is None:
        return ""
    misfit, error = found.misfit.loc["all", ["misfit", "emulator_error"]]
    sentences = [
        f"The candidates' simulator has a median misfit of {misfit:.2f} points; its emulator errs by {error:.2f}."
    ]
    if found.cause:
        sentences.append(
            f"The cause is {found.cause}, which would remove {pct(found.explained.iloc[0], 0)} of its square."
        )
    else:
        sentences.append("No single physical effect clearly explains it.")
    if found.pressed:
        pressed = listing(f"{name} ({side})" for name, side in found.pressed.items())
        sentences.append(f"A fifth of the fits or more press against a bound of {pressed}.")
    if found.undetermined:
        sentences.append(f"At this misfit, a spectrum says little about {listing(found.undetermined)}.")
    if found.missing_tones:
        sentences.append(f"The simulator cannot make {listing(found.missing_tones)}.")
    return " ".join(sentences)


def misfit_panels(found: Findings) -> dict[str, dict[str, pd.Series]]:
    bands = found.by_wavelength
    return {
        "Mean of measured − simulated": dict(bands.filter(TONES).items()),
        "Root mean square": {"All": bands["rms"], "Emulator's error": bands["emulator_error"]},
    }


def misfit_by_tone(found: Findings | None) -> str:
    if found is None:
        return ""
    misfits = listing(f"{misfit:.2f} at {tone}" for tone, misfit in found.misfit["misfit"].drop("all").items())
    return f"The median misfit is {misfits}."


def trial_rows(trials: pd.DataFrame) -> pd.DataFrame:
    names = trials.index.unique("simulator")
    scores = trials["score"].unstack().reindex(index=names, columns=loop.STAGES)
    found = trials.groupby("simulator")[["misfit", "cause"]].first()
    return scores.assign(Misfit=found["misfit"], Cause=found["cause"])


def control_verdict(trials: pd.DataFrame) -> str:
    if (loop.CURVE, loop.CORRECTED) not in trials.index:
        return ""
    before, after = trials["score"].xs(loop.CURVE)[[loop.MATCHED, loop.CORRECTED]]
    lesson = ": a correction can pass off almost anything as skin" if after > before + 0.5 else ""
    return f"The curve with no physics scores {before:.2f} when matched and {after:.2f} when corrected{lesson}."


def baseline_name(study: Study) -> str:
    if study.settings.baseline:
        return f"The baseline is {study.settings.baseline.name}."
    swapped = "two of the decoder's inputs, melanin type ratio and blood oxygenation, exchanged by mistake"
    return f"The baseline is the same skins with {swapped}." if study.shipped else ""


def move_rows(moves: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat(table.rename(index=f"{method}: {{}}".format) for method, table in moves.items())
    return rows.set_axis(["Spectra", "MI", "EI"], axis=1)
