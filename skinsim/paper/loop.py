"""The trial of matching: fit on half of the people, run the simulator again, and judge it on the other half."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array, as_array
from skinsim.data.bioskin import load_bioskin
from skinsim.simulators import DEFAULT_DRAWS
from skinsim.simulators.bioskin import run_bioskin
from skinsim.simulators.examples import draw_curves, kubelka_munk, power_curves
from skinsim.simulators.matching import match_simulator
from skinsim.simulators.sample import distinct_sample
from skinsim.simulators.score import MEASURES, Scorer

STAGES = AS_SAMPLED, MATCHED, CORRECTED = "As sampled", "Matched", "Corrected"
PEOPLE, BIOSKIN, CURVE = "Other people", "BioSkin", "Curve with no physics"
PLAIN, WITH_SURFACE = "Kubelka-Munk", "Kubelka-Munk with surface"
COLUMNS = [f"{name}{end}" for name in MEASURES for end in ("", "_low", "_high")]

type Simulator = Callable[[pd.DataFrame], pd.DataFrame]


def shown_simulators(seed: int) -> dict[str, tuple[pd.DataFrame, Simulator]]:
    """Each one's first run, and the function that runs it again."""
    example = kubelka_munk()
    physical, with_surface = example.draw(DEFAULT_DRAWS, seed), partial(example.simulate, surface=True)
    return {
        BIOSKIN: (load_bioskin(), run_bioskin),
        PLAIN: (example.simulate(physical), example.simulate),
        WITH_SURFACE: (with_surface(physical), with_surface),
        CURVE: (power_curves(draw_curves(DEFAULT_DRAWS, seed)), power_curves),
    }


def overall(scorer: Scorer, spectra: pd.DataFrame | Array) -> dict[str, Any]:
    return scorer.score(distinct_sample([as_array(spectra)])).table.iloc[-1][COLUMNS].to_dict()


def trial(
    first_run: pd.DataFrame, simulator: Simulator | None, scorer: Scorer, records: Array, person: Array, seed: int
) -> list[dict[str, Any]]:
    """A row for each of `STAGES`, or none if matching is refused. With no `simulator`, its emulator stands in."""
    try:
        match = match_simulator(first_run, records, person, DEFAULT_DRAWS, False, seed)
    except InputError:
        return []
    second_run = simulator(match.parameters) if simulator else match.emulated
    found = {"misfit": match.misfit.loc["all", "misfit"], "cause": match.cause}
    runs = zip(STAGES, (first_run, second_run, match.correct(second_run)), strict=True)
    return [{"stage": stage} | overall(scorer, run) | found for stage, run in runs]
