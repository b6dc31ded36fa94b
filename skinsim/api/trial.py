"""The whole loop for a simulator that is a Python function: run it, match it, run it again, and score it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from skinsim.api.filters import user_cache
from skinsim.api.match import matched
from skinsim.core.errors import InputError
from skinsim.core.people import held_out, people
from skinsim.core.spectra import Array, Spectra, as_percent, as_reference, as_table
from skinsim.data.reference import load_reference
from skinsim.settings import Settings
from skinsim.simulators import DEFAULT_DRAWS, TONE_MIXES
from skinsim.simulators.match import Match
from skinsim.simulators.score import Scorer


class Trial(NamedTuple):
    scores: pd.DataFrame  # the score's table for each `stage`: "as sampled", "matched" and "real people"
    match: Match
    spectra: pd.DataFrame  # the matched parameters, with the simulator's own spectra
    held_out: Array  # which records of the reference scored, and were not matched to
    scorer: Scorer  # fitted to those


def trial(
    simulate: Callable[[pd.DataFrame], Spectra],
    parameters: pd.DataFrame,
    reference: Spectra | Path | str | None = None,
    seed: int = 0,
) -> Trial:
    """Match a simulator to half of the reference's people (ISSA's by default), and score it on the others.

    `simulate` takes a table like `parameters`, and returns a spectrum in percent for each row.
    """
    settings, parameters = Settings.checked({"seed": seed}), pd.DataFrame(parameters).reset_index(drop=True)
    if reference is None or isinstance(reference, Path | str):
        reference = load_reference(Path(reference) if reference else None, ("all",), settings.cleaning_sd).records
    records, person = as_reference(reference, 1), people(reference)
    unseen = held_out(person, 0.5, settings.seed)
    scorer, real = user_cache().call("trial", _scorer_and_people, records, person, unseen)

    def run(table: pd.DataFrame) -> pd.DataFrame:
        if len(values := as_percent(simulate(table.copy()))) != len(table):
            raise InputError(f"The simulator returned {len(values):,} spectra for {len(table):,} rows of parameters.")
        return table.join(as_table(values))

    first, inputs = run(parameters), [name for name in parameters if name != "id"]
    match = matched(
        "the simulator", first, records[~unseen], person[~unseen], DEFAULT_DRAWS, TONE_MIXES[0], settings, inputs
    )
    second = run(match.parameters)
    tables = {"as sampled": scorer.score(first).table, "matched": scorer.score(second).table, "real people": real}
    scores = pd.concat(tables, names=["stage"]).reset_index("stage").reset_index(drop=True)
    return Trial(scores, match, second, unseen, scorer)


def _scorer_and_people(records: Array, person: Array, unseen: Array) -> tuple[Scorer, pd.DataFrame]:
    scorer = Scorer().fit(records[unseen], groups=person[unseen])
    return scorer, scorer.score(records[~unseen]).table
