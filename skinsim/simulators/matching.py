"""Match a simulator to real skin, from a table of its parameters and spectra. docs/simulators.md has the method."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from skinsim.core.errors import InputError
from skinsim.core.indices import TONES, melanin_index, tone_class
from skinsim.core.people import assign_folds
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.core.threads import one_thread
from skinsim.simulators.causes import diagnose
from skinsim.simulators.emulated import EmulatedSimulator, require_trust, rms
from skinsim.simulators.emulator import unwarp
from skinsim.simulators.match import Correction, Match

FEWEST_PEOPLE = 10
RECORDS_PER_TONE, DIAGNOSED_PER_TONE = 3000, 30
TONE_TOLERANCE = 10  # in melanin index: a fit that is further off does not stand for its record
LEAST_MADE = 0.25  # of a tone's records, or the simulator cannot make that tone
ENOUGH = 0.05  # of the draws, for each tone that the score counts
NEIGHBOURS, FARTHEST = 5, 0.5  # a draw lies up to this share of the way from a fit to one of its neighbours
AT_BOUND = 1e-3


@one_thread()
def match_simulator(
    table: pd.DataFrame, records: Array, person: Array, n: int, mix: str, seed: int, inputs: Sequence[str] | None = None
) -> Match:
    """`table` holds parameters and spectra in percent; `records` are measured spectra, and `person` says whose."""
    rng, tones = np.random.default_rng(seed), _tones(records)
    if (count := len(np.unique(person))) < FEWEST_PEOPLE:
        raise InputError(f"the reference has {count} people, and matching needs at least {FEWEST_PEOPLE}.")
    simulator, shares = EmulatedSimulator(table, inputs, rng), np.bincount(tones, minlength=len(TONES)) / len(tones)
    counted = np.array([len(set(person[tones == tone])) >= FEWEST_PEOPLE for tone in range(len(TONES))])
    rows = rng.permutation(len(records))
    turn = pd.Series(rows).groupby(tones[rows]).cumcount().to_numpy()
    some, rows = records[rows[turn < DIAGNOSED_PER_TONE]], rows[turn < RECORDS_PER_TONE]
    targets, weights = records[rows], shares[tones[rows]] / np.bincount(tones[rows])[tones[rows]]

    fits, is_physical = simulator.free_fits(some), _physical_bounds(simulator)
    made = _tones_made(simulator.emulator.predict(fits), some)[0]
    conventions, effects = diagnose(simulator.inverter, some[made], fits[made], ~is_physical)
    simulator.convert(*conventions)

    fits = simulator.confined(free := simulator.free_fits(targets), targets)
    emulated = simulator.emulator.predict(fits)
    doubts = simulator.twin.predict(fits) - emulated  # people gather in corners, where no tested row may be
    require_trust(np.median(rms(doubts)), "at the parameters that suit real skin")
    made, missing = _tones_made(emulated, targets)
    wanted = {"enough": np.maximum(shares, ENOUGH * counted), "reference": shares, "equal": shares > 0}[mix] * ~missing
    parameters = _draw(simulator, fits[made], emulated[made], wanted, n, rng)

    corrected, half = emulated.copy(), assign_folds(person, 2, seed)[rows] == 0
    for own in (half, ~half):  # the correction learns from people, so each half is corrected by the other
        corrected[own] = Correction.of(fits[~own], emulated[~own], targets[~own]).apply(fits[own], emulated[own])
    misfits = _misfits(simulator, targets, weights, np.array([targets - emulated, doubts, targets - corrected]))
    variances = simulator.covariance(fits[:1000], rms(targets - emulated)[:1000]).diagonal(0, 1, 2)
    ranges = _ranges(simulator, parameters).assign(
        at_lower=~simulator.inverter.held * np.average(free < AT_BOUND, 0, weights),
        at_upper=~simulator.inverter.held * np.average(free > 1 - AT_BOUND, 0, weights),
        uncertainty=np.sqrt(_median(variances, weights[:1000]) / np.linalg.inv(simulator.precision).diagonal()),
        lower_is_physical=is_physical[0],
        upper_is_physical=is_physical[1],
    )
    found = [tone for tone, lacking in zip(TONES, missing, strict=True) if lacking], *conventions, simulator.noise
    models = simulator.space, simulator.emulator, Correction.of(fits[made], emulated[made], targets[made])
    constrained = list(ranges.index[simulator.region.bound])
    return Match(parameters, ranges, *misfits, effects, *found, simulator.left_out, constrained, *models)


def _tones(values: Array) -> Array:
    return tone_class(np.maximum(values, 1e-9)).codes.astype(int)


def _tones_made(emulated: Array, targets: Array) -> tuple[Array, Array]:
    """The records whose tone the simulator makes, and for each tone class whether it fails the class."""
    tones, own = _tones(targets), _tones(emulated)
    close = np.abs(melanin_index(emulated) - melanin_index(targets)) <= TONE_TOLERANCE
    matched = np.bincount(tones, close & (own == tones), len(TONES))
    missing = matched < LEAST_MADE * np.bincount(tones, minlength=len(TONES))
    made = np.flatnonzero(close & ~missing[tones] & (matched > 0)[own] & ~missing[own])
    if not len(made):
        low, high = np.quantile(melanin_index(targets), [0.01, 0.99])
        raise InputError(
            f"the simulator makes none of the reference's tones, whose melanin index runs from {low:.0f} to "
            f"{high:.0f}. Check its units, and simulate wider ranges of the parameters that set lightness."
        )
    return made, missing


def _physical_bounds(simulator: EmulatedSimulator) -> Array:
    """Whether each lower bound (first row) is 0, and each upper one 1 or 100, to within the outer 2% of the runs."""
    physical = np.ones((2, len(simulator.space.axes)), bool)
    for place, axis in enumerate(simulator.space.axes.values()):
        if not axis.is_choice:
            low, inner_low, inner_high, high = np.quantile(axis.levels, [0, 0.02, 0.98, 1], method="nearest")
            physical[:, place] = (
                0 <= low <= inner_low - low,
                any(0 <= end - high <= high - inner_high for end in (1, 100)),
            )
    return physical


def _draw(
    simulator: EmulatedSimulator, fits: Array, emulated: Array, mix: Array, n: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Points between neighbouring fits, which keep what piles up at a bound and follow ridges that a mixture blurs."""
    tones, slides, region = _tones(emulated), ~simulator.inverter.held, simulator.region
    weights, evenly = mix[tones] / np.bincount(tones)[tones], (np.arange(n) + rng.random()) / n
    rows = rng.permutation(np.searchsorted(np.cumsum(weights) / weights.sum(), evenly).clip(max=len(fits) - 1))
    features = np.hstack([block / np.sqrt(block.var(axis=0).sum() + 1e-12) for block in (fits * slides, emulated)])
    neighbours = KDTree(features).query(features, range(2, NEIGHBOURS + 2))[1] % len(fits)
    towards = fits[neighbours[rows, rng.integers(NEIGHBOURS, size=n)]]
    drawn = fits[rows] + FARTHEST * rng.random((n, 1)) * slides * (towards - fits[rows])
    if region.bound.any():
        in_void = ~region.holds(unwarp(drawn, simulator.emulator.bends))
        drawn = np.where(in_void[:, None] & region.bound, fits[rows], drawn)
    return simulator.parameters(drawn)


def _by_tone(values: Array) -> dict[str, Array]:
    """Which rows are of each tone that has any, and then of "all"."""
    tones = _tones(values)
    return {TONES[code]: tones == code for code in np.unique(tones)} | {"all": np.ones(len(values), bool)}


def _median(values: Array, weights: Array) -> Array:
    return np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf")


def _misfits(simulator: EmulatedSimulator, targets: Array, weights: Array, gaps: Array) -> tuple[pd.DataFrame, ...]:
    """By tone and by wavelength. `gaps` are the misfits, the twin emulator's doubts, and the misfits once corrected."""
    tested, by_tone, by_band = _by_tone(simulator.tested), {}, {}
    for tone, rows in _by_tone(targets).items():
        misfit, doubt, left = (_median(rms(gap[rows]), weights[rows]) for gap in gaps)
        unseen = simulator.beyond_noise(np.median(rms(simulator.errors[tested.get(tone, tested["all"])])))
        by_tone[tone] = {"misfit": misfit, "emulator_error": max(doubt, unseen), "corrected": left}
        by_band[tone] = np.average(gaps[0, rows], 0, weights[rows])
    by_band["rms"], doubts, _ = np.sqrt(np.average(gaps**2, 1, weights))
    by_band["emulator_error"] = np.maximum(doubts, simulator.beyond_noise(rms(simulator.errors.T)))
    return pd.DataFrame(by_tone, dtype=float).T.rename_axis("tone"), pd.DataFrame(
        by_band, pd.Index(WAVELENGTHS, name="nm")
    )


def _ranges(simulator: EmulatedSimulator, parameters: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index(list(simulator.space.axes), name="parameter")
    corners = simulator.space.from_unit(np.outer([0, 1], np.ones(len(names))))
    simulated, matched = (table[names].select_dtypes("number") for table in (corners, parameters))
    columns = {"lower": simulated.min(), "upper": simulated.max()}
    return pd.DataFrame(columns | {f"{share:.0%}": matched.quantile(share) for share in (0.05, 0.5, 0.95)}, names)
