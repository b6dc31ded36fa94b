"""Match a simulator to real skin, from a table of its parameters and spectra. docs/simulators.md has the method."""

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.indices import TONES, melanin_index, tone_class
from skinsim.core.people import assign_folds
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.core.threads import one_thread
from skinsim.simulators import causes, draws
from skinsim.simulators.correction import Correction
from skinsim.simulators.emulator import unwarp
from skinsim.simulators.fits import Fits, beyond_noise, fit_records, rms
from skinsim.simulators.match import Match
from skinsim.simulators.runs import runs_of

FEWEST_PEOPLE = 10
RECORDS_PER_TONE, RECORDS_FOR_CAUSES = 3000, 300
TONE_TOLERANCE = 10  # in melanin index: a fit that is further off does not stand for its record
LEAST_MADE = 0.25  # of a tone's records, or the simulator cannot make that tone
AT_BOUND = 1e-3
LEAST_NOISE = 0.1  # points: no measurement determines a parameter better than this allows


@one_thread()
def match_simulator(table: pd.DataFrame, records: Array, person: Array, n: int, equal_tones: bool, seed: int) -> Match:
    """`table` holds parameters and spectra in percent; `records` are measured spectra, and `person` says whose."""
    rng = np.random.default_rng(seed)
    runs = runs_of(table, rng)
    if (count := len(np.unique(person))) < FEWEST_PEOPLE:
        raise InputError(f"the reference has {count} people, and matching needs at least {FEWEST_PEOPLE}.")
    rows = rng.permutation(len(records))
    rows = rows[pd.Series(rows).groupby(tone_codes(records[rows])).cumcount() < RECORDS_PER_TONE]
    targets, tones = records[rows], tone_codes(records[rows])
    tone_shares = np.bincount(tone_codes(records), minlength=len(TONES)) / len(records)
    weights = tone_shares[tones] / np.bincount(tones)[tones]  # undoes the sampling by tone

    fits = fit_records(runs, targets)
    made, missing = _tones_made(fits.emulated, targets)
    mix = (tone_shares > 0 if equal_tones else tone_shares) * ~missing
    parameters = _draw(fits, made, mix, n, rng)
    misfit = _misfit_by_tone(fits, targets, weights, assign_folds(person, 2, seed)[rows])

    typical = rng.choice(made, min(RECORDS_FOR_CAUSES, len(made)), replace=False, p=weights[made] / weights[made].sum())
    explained = causes.explained_shares(fits.inverter, targets[typical], fits.warped[typical])
    return Match(
        parameters=parameters,
        ranges=_ranges(fits, targets, weights, parameters),
        misfit=misfit,
        by_wavelength=_by_wavelength(fits, targets, weights),
        explained=explained,
        cause=causes.named_cause(explained, *misfit.loc["all", ["misfit", "emulator_error"]]),
        missing_tones=[tone for tone, lacking in zip(TONES, missing, strict=True) if lacking],
        noise=fits.noise,
        left_out=fits.runs.left_out,
        _space=runs.space,
        _emulator=fits.emulator,
        _correction=Correction().fit(fits.warped[made], fits.emulated[made], targets[made]),
    )


def tone_codes(values: Array) -> Array:
    return tone_class(np.maximum(values, 1e-9)).codes.astype(int)


def _tones_made(emulated: Array, targets: Array) -> tuple[Array, Array]:
    """The records whose tone the simulator makes, and for each tone class whether it fails the class."""
    tones, own = tone_codes(targets), tone_codes(emulated)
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


def _draw(fits: Fits, made: Array, mix: Array, n: int, rng: np.random.Generator) -> pd.DataFrame:
    warped, emulated, held = fits.warped[made], fits.emulated[made], fits.inverter.held
    tones = tone_codes(emulated)
    weights = mix[tones] / np.bincount(tones)[tones]
    drawn = draws.draw(warped, draws.neighbours_of(warped, emulated, held), weights, held, n, rng)
    return fits.runs.space.from_unit(unwarp(drawn, fits.emulator.bends_))


def _by_tone(values: Array) -> dict[str, Array]:
    """Which rows are of each tone that has any, and then of "all"."""
    tones = tone_codes(values)
    return {TONES[code]: tones == code for code in np.unique(tones)} | {"all": np.ones(len(values), bool)}


def _median(values: Array, weights: Array) -> Array:
    return np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf")


def _misfit_by_tone(fits: Fits, targets: Array, weights: Array, folds: Array) -> pd.DataFrame:
    """The emulator learns nothing from people. The correction does, so each half is corrected by the other."""
    corrected = fits.emulated.copy()
    for fold in (folds == 0, folds == 1):
        if fold.any() and not fold.all():
            correction = Correction().fit(fits.warped[~fold], fits.emulated[~fold], targets[~fold])
            corrected[fold] = correction.apply(fits.warped[fold], fits.emulated[fold])
    sizes = np.column_stack([rms(targets - fits.emulated), rms(fits.doubts), rms(targets - corrected)])
    tested, table = _by_tone(fits.tested), {}
    for tone, rows in _by_tone(targets).items():
        misfit, doubt, left = _median(sizes[rows], weights[rows])
        unseen = beyond_noise(np.median(rms(fits.errors[tested.get(tone, tested["all"])])), fits.noise)
        table[tone] = {"misfit": misfit, "emulator_error": max(doubt, unseen), "corrected": left}
    return pd.DataFrame(table).T.rename_axis("tone")


def _by_wavelength(fits: Fits, targets: Array, weights: Array) -> pd.DataFrame:
    remainders = targets - fits.emulated
    columns = {tone: np.average(remainders[rows], 0, weights[rows]) for tone, rows in _by_tone(targets).items()}
    columns["rms"] = np.sqrt(np.average(remainders**2, 0, weights))
    doubts = np.sqrt(np.average(fits.doubts**2, 0, weights))
    columns["emulator_error"] = np.maximum(doubts, beyond_noise(rms(fits.errors.T), fits.noise))
    return pd.DataFrame(columns, index=pd.Index(WAVELENGTHS, name="nm"))


def _ranges(fits: Fits, targets: Array, weights: Array, parameters: pd.DataFrame) -> pd.DataFrame:
    noise = np.maximum(rms(targets - fits.emulated), LEAST_NOISE)
    some = slice(RECORDS_FOR_CAUSES * 3)
    uncertainty = _median(fits.inverter.uncertainty(fits.warped[some], noise[some]), weights[some])
    names, slides = fits.runs.space.names, ~fits.inverter.held
    corners = fits.runs.space.from_unit(np.outer([0, 1], np.ones(len(names))))
    simulated, matched = (table[names].select_dtypes("number") for table in (corners, parameters))
    columns = {"lower": simulated.min(), "upper": simulated.max()}
    columns |= {f"{share:.0%}": matched.quantile(share) for share in (0.05, 0.5, 0.95)}
    return pd.DataFrame(columns, index=pd.Index(names, name="parameter")).assign(
        at_lower=slides * np.average(fits.warped < AT_BOUND, 0, weights),
        at_upper=slides * np.average(fits.warped > 1 - AT_BOUND, 0, weights),
        uncertainty=np.where(fits.is_inert, 1.0, uncertainty),
    )
