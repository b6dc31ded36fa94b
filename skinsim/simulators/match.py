"""Match a simulator to real skin, from a table of its parameters and spectra. docs/simulators.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from skinsim.core.errors import InputError
from skinsim.core.indices import TONES, melanin_index
from skinsim.core.people import assign_folds
from skinsim.core.spectra import WAVELENGTHS, Array, Spectra, as_percent, as_table
from skinsim.core.threads import one_thread
from skinsim.simulators.causes import EFFECTS, diagnose, named_cause
from skinsim.simulators.conventions import converted
from skinsim.simulators.emulated import EmulatedSimulator, require_trust, rms
from skinsim.simulators.emulator import Emulator, gaussian_kernel, kernel_sums, ridge_weights, unwarp, warp
from skinsim.simulators.parameters import CORRECTED, CORRECTION_SIZE, ParameterSpace
from skinsim.simulators.sample import tone_codes

FEWEST_PEOPLE = 10
RECORDS_PER_TONE, DIAGNOSED_PER_TONE = 3000, 30
TONE_TOLERANCE = 10  # in melanin index: a fit that is further off does not stand for its record
LEAST_MADE = 0.25  # of a tone's records, or the simulator cannot make that tone
ENOUGH = 0.05  # of the draws, for each tone that the score counts
NEIGHBOURS, FARTHEST = 5, 0.5  # a draw lies up to this share of the way from a fit to one of its neighbours
AT_BOUND = 1e-3
PRESSED_SHARE = 0.2
UNDETERMINED = 0.5  # share of a parameter's simulated SD that a spectrum leaves open
ROUGH_MISFIT = 1.0  # points; the weakest physical model tried misses by 0.9, and curves without pigments by 2
CORRECTION_CENTRES, CORRECTION_RIDGE = 300, 0.1


@dataclass(frozen=True)
class Correction:
    """Kernel ridge regression of √measured - √simulated on the parameters. Far from any record it is their mean."""

    mean: Array
    scales: Array
    centres: Array
    weights: Array

    @classmethod
    def of(cls, warped: Array, simulated: Array, measured: Array) -> "Correction":
        """Learn from records in random order."""
        gaps, scales = np.sqrt(measured) - np.sqrt(simulated), np.sqrt(warped.shape[1]) * warped.std(axis=0).clip(0.05)
        basis = gaussian_kernel(warped / scales, centres := warped[:CORRECTION_CENTRES] / scales)
        weights = ridge_weights(basis.T @ basis, basis.T @ (gaps - gaps.mean(axis=0)), CORRECTION_RIDGE)
        return cls(gaps.mean(axis=0), scales, centres, weights)

    def apply(self, warped: Array, simulated: Array) -> Array:
        gaps = self.mean + kernel_sums(warped / self.scales, self.centres, self.weights)
        return np.clip(np.sqrt(simulated.clip(0)) + gaps, 0.1, 9.99) ** 2  # strictly within 0-100%


@dataclass(frozen=True, eq=False)
class Match:
    """What `skinsim.match` returns. docs/simulators.md explains each attribute. Misfits and errors are in points."""

    parameters: pd.DataFrame = field(repr=False)
    ranges: pd.DataFrame
    misfit: pd.DataFrame
    by_wavelength: pd.DataFrame = field(repr=False)
    effects: pd.DataFrame
    missing_tones: list[str]
    surface: float
    passband: float
    noise: float
    left_out: int
    constrained: list[str]
    _space: ParameterSpace = field(repr=False)
    _emulator: Emulator = field(repr=False)
    _correction: Correction = field(repr=False)
    _offset: float = field(default=0.0, repr=False)  # added to the spectra before matching

    @property
    def pressed(self) -> dict[str, str]:
        """The parameters that many people push to a bound, and which: "lower", "upper" or "both"."""
        return _sides(self.ranges[["at_lower", "at_upper"]] >= PRESSED_SHARE)

    @property
    def to_widen(self) -> dict[str, str]:
        """Those of `pressed` whose bound is no physical one, such as 0 or 1 for a fraction."""
        is_physical = self.ranges[["lower_is_physical", "upper_is_physical"]].to_numpy()
        return _sides((self.ranges[["at_lower", "at_upper"]] >= PRESSED_SHARE) & ~is_physical)

    @property
    def undetermined(self) -> list[str]:
        """The parameters that a spectrum says little about."""
        return list(self.ranges.index[self.ranges["uncertainty"] > UNDETERMINED])

    @property
    def is_rough(self) -> bool:
        """Whether the misfit is too large for the matched parameters to stand for people."""
        return bool(self.misfit["misfit"]["all"] > ROUGH_MISFIT)

    @property
    def explained(self) -> pd.Series:
        return self.effects["explained"]

    @property
    def cause(self) -> str | None:
        return named_cause(self.explained, *self.misfit.loc["all", ["misfit", "emulator_error"]])

    @property
    def diagnosis(self) -> str | None:
        """The cause as a sentence, with its sign and size."""
        if not (name := self.cause):
            return None
        share, size = self.effects.loc[name]
        words = EFFECTS[name].wording[int(size < 0)].format(abs(size))
        return f"The simulator {words}. That explains {share:.0%} of the squared misfit."

    @property
    def emulated(self) -> pd.DataFrame:
        """The matched parameters, with the spectra that the simulator itself is expected to give for them."""
        values = replace(self._emulator, surface=-self._offset, passband=0).predict(self._warped(self.parameters))
        return self.parameters.join(as_table(values))

    @property
    def corrected(self) -> pd.DataFrame:
        """The table that `--corrected` writes: `correct` applied to `emulated`."""
        return self.correct(self.emulated)

    def correct(self, spectra: Spectra, parameters: pd.DataFrame | None = None) -> pd.DataFrame:
        """The simulator's real output with the misfit taken out, labelled so, and with the size of each change.

        The parameters are those given, or else the table's own columns, or else the matched ones, row for row.
        Corrected spectra are data for training. They are no evidence for the simulator.
        """
        values = as_percent(spectra)
        if parameters is None:
            has_own = set(self._space.axes) & set(getattr(spectra, "columns", ()))
            parameters = pd.DataFrame(spectra) if has_own else self.parameters
        if len(parameters) != len(values):
            raise InputError(f"There are {len(values):,} spectra but {len(parameters):,} rows of parameters.")
        conventional = converted(values, self._offset + self.surface, self.passband)
        corrected = self._correction.apply(self._warped(parameters), conventional)
        labels = {CORRECTED: True, CORRECTION_SIZE: rms(corrected - values)}
        given = parameters.filter(list(self._space.columns)).reset_index(drop=True)
        return pd.concat([given, pd.DataFrame(labels), as_table(corrected)], axis=1)

    def _warped(self, parameters: pd.DataFrame) -> Array:
        names = list(self._space.axes)
        if missing := [name for name in names if name not in parameters]:
            raise InputError(f"The parameters lack the column {missing[0]}.")
        unit = self._space.to_unit(parameters)
        if (outside := ~((unit > -1e-4) & (unit < 1 + 1e-4))).any():
            row, axis = np.argwhere(outside)[0]
            raise InputError(f"Row {row + 1}: {names[axis]} is outside the range that was simulated.")
        return warp(unit.clip(0, 1), self._emulator.bends)


def _sides(sides: pd.DataFrame) -> dict[str, str]:
    words = {(True, False): "lower", (False, True): "upper", (True, True): "both"}
    return {name: words[lower, upper] for name, lower, upper in sides.itertuples() if lower or upper}


@one_thread()
def match_simulator(
    table: pd.DataFrame, records: Array, person: Array, n: int, mix: str, seed: int, inputs: Sequence[str] | None = None
) -> Match:
    """`table` holds parameters and spectra in percent; `records` are measured spectra, and `person` says whose."""
    rng, tones = np.random.default_rng(seed), tone_codes(records)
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
    # People gather in corners and between a grid's levels, where no tested row may be.
    doubts = simulator.twin.predict(warp(unwarp(fits, simulator.emulator.bends), simulator.twin.bends)) - emulated
    require_trust(np.median(rms(doubts)), "at the parameters that suit real skin")
    made, missing = _tones_made(emulated, targets)
    wanted = {"enough": np.maximum(shares, ENOUGH * counted), "reference": shares, "equal": shares > 0}[mix] * ~missing
    parameters = _draw(simulator, fits[made], emulated[made], wanted, n, rng)

    corrected, half = emulated.copy(), assign_folds(person, 2, seed)[rows] == 0
    for own in (half, ~half):  # the correction learns from people, so each half is corrected by the other
        corrected[own] = Correction.of(fits[~own], emulated[~own], targets[~own]).apply(fits[own], emulated[own])
    misfit, by_band = _misfits(simulator, targets, weights, np.array([targets - emulated, doubts, targets - corrected]))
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
    return Match(parameters, ranges, misfit, by_band, effects, *found, simulator.left_out, constrained, *models)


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


def _physical_bounds(simulator: EmulatedSimulator) -> Array:
    """Whether each lower bound (first row) is 0, and each upper one 1 or 100, to within the outer 2% of the runs."""
    physical = np.ones((2, len(simulator.space.axes)), bool)
    for place, axis in enumerate(simulator.space.axes.values()):
        if not axis.is_choice:
            low, inner_low, inner_high, high = np.quantile(axis.levels, [0, 0.02, 0.98, 1], method="nearest")
            physical[0, place] = 0 <= low <= inner_low - low
            physical[1, place] = any(0 <= end - high <= high - inner_high for end in (1, 100))
    return physical


def _draw(
    simulator: EmulatedSimulator, fits: Array, emulated: Array, mix: Array, n: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Points between neighbouring fits, which keep what piles up at a bound and follow ridges that a mixture blurs."""
    tones, slides, region = tone_codes(emulated), ~simulator.inverter.held, simulator.region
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
    tones = tone_codes(values)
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
    bands = pd.Index(WAVELENGTHS, name="nm")
    return pd.DataFrame(by_tone, dtype=float).T.rename_axis("tone"), pd.DataFrame(by_band, bands)


def _ranges(simulator: EmulatedSimulator, parameters: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index(list(simulator.space.axes), name="parameter")
    corners = simulator.space.from_unit(np.outer([0, 1], np.ones(len(names))))
    simulated, matched = (table[names].select_dtypes("number") for table in (corners, parameters))
    columns = {"lower": simulated.min(), "upper": simulated.max()}
    return pd.DataFrame(columns | {f"{share:.0%}": matched.quantile(share) for share in (0.05, 0.5, 0.95)}, names)
