"""Which piece of physics would take away what a simulator misses at its best parameters.

Each effect is added to the emulator in turn, and its size is fitted together with every record's parameters. So
it gets no credit for what the simulator could do without it.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from skinsim.core.spectra import Array
from skinsim.models.inversion import PULL, Inverter, Model
from skinsim.simulators.effects import EFFECTS, Effect

ROUNDS, STEPS = 6, 4
LEAST_EXPLAINED = 0.6  # of the squared misfit
LEAD, LEAD_OVER_FREER = 2.0, 1.05  # a rival must leave this many times as much: less, if it has more freedom
WIDER = "wider ranges"
MOSTLY_RANGES = 0.7  # of the squared misfit: if wider ranges would take away more, no pigment is named
LEAST_MISFIT, CLEAR_OF_EMULATOR = 0.05, 2.0  # points, and multiples of the emulator's error
USUAL_AMOUNT = 0.25  # a person's amount runs from 0 to 1, so up to four times the usual
NUDGE = 1e-5  # for derivatives by differences


@dataclass(frozen=True)
class _WithEffect:
    """A model with an effect added, whose amount is one more parameter."""

    model: Model
    effect: Effect
    sizes: Array

    def predict(self, warped: Array) -> Array:
        return self.effect.apply(self.model.predict(warped[:, :-1]), self.sizes, warped[:, -1:] / USUAL_AMOUNT)

    def linearise(self, warped: Array) -> tuple[Array, Array]:
        (values, slopes), amounts = self.model.linearise(warped[:, :-1]), warped[:, -1:] / USUAL_AMOUNT
        changed = self.effect.apply(values, self.sizes, amounts)
        by_parameter = self.effect.apply(values + NUDGE * slopes.swapaxes(0, 1), self.sizes, amounts)
        by_amount = self.effect.apply(values, self.sizes, amounts + NUDGE / USUAL_AMOUNT)
        return changed, (np.vstack([by_parameter, [by_amount]]) - changed).swapaxes(0, 1) / NUDGE

    def by_size(self, warped: Array) -> tuple[Array, Array]:
        """The spectra, and their derivatives with respect to the sizes, shaped (row, size, band)."""
        values, amounts = self.model.predict(warped[:, :-1]), warped[:, -1:] / USUAL_AMOUNT
        changed = self.effect.apply(values, self.sizes, amounts)
        nudged = [self.effect.apply(values, self.sizes + step, amounts) for step in NUDGE * np.eye(len(self.sizes))]
        return changed, (np.stack(nudged, axis=1) - changed[:, None]) / NUDGE


def explained_shares(inverter: Inverter, targets: Array, fits: Array) -> pd.Series:
    """The share of the squared misfit that each effect takes away, largest first."""
    # The records are refitted without any effect too, or mere persistence would count as an explanation.
    fits = inverter.fit(targets, fits, ROUNDS * STEPS)
    remainders = targets - inverter.model.predict(fits)
    after = {name: _misfit_with(effect, inverter, targets, fits) for name, effect in EFFECTS.items()}
    after[WIDER] = _misfit(inverter.beyond_reach(fits, remainders[:, None], bounded=False))
    return (1 - pd.Series(after) / _misfit(remainders)).clip(0).sort_values(ascending=False, kind="stable")


def _misfit(remainders: Array) -> float:
    return float(np.mean(remainders**2)) + 1e-12


def _misfit_with(effect: Effect, plain: Inverter, targets: Array, fits: Array) -> float:
    """Gauss-Newton steps in the effect's sizes, after each of which the records are refitted."""
    model = _WithEffect(plain.model, effect, np.zeros(effect.count))
    inverter = Inverter(
        model, block_diag(plain.penalty, PULL / USUAL_AMOUNT**2), np.append(plain.held, not effect.personal)
    )
    fits = np.column_stack([fits, np.full(len(fits), USUAL_AMOUNT)])
    least, stride = _misfit(targets - model.predict(fits)), 1.0
    for _ in range(ROUNDS):
        spectra, slopes = model.by_size(fits)
        visible = inverter.beyond_reach(fits, np.concatenate([(targets - spectra)[:, None], slopes], axis=1))
        offered = visible[:, 1:].swapaxes(1, 2).reshape(-1, effect.count)
        step = np.linalg.lstsq(offered, visible[:, 0].ravel(), rcond=1e-3)[0]
        trial = replace(model, sizes=model.sizes + stride * step)
        refitted = replace(inverter, model=trial).fit(targets, fits, STEPS)
        if (misfit := _misfit(targets - trial.predict(refitted))) < least:
            model, inverter, fits, least, stride = trial, replace(inverter, model=trial), refitted, misfit, 1.0
        else:
            stride /= 3
    return least


def named_cause(shares: pd.Series, misfit: float, emulator_error: float) -> str | None:
    """The one cause that explains most of a real misfit, and far more than any other."""
    effects = shares.drop(WIDER)
    best, left = EFFECTS[effects.index[0]], 1 - effects.iloc[0]
    if misfit < max(LEAST_MISFIT, CLEAR_OF_EMULATOR * emulator_error) or effects.iloc[0] < LEAST_EXPLAINED:
        return None
    # The simulator may have what it takes, a pigment above all, and have been given too little of it.
    if shares.index[0] == WIDER or (best.personal and shares[WIDER] > MOSTLY_RANGES):
        return None
    for name, share in effects.iloc[1:].items():
        rival = EFFECTS[name]
        lead = LEAD_OVER_FREER if rival.freedom > best.freedom and not best.personal else LEAD
        if rival.cause != best.cause and 1 - share < lead * left:
            return None
    return best.cause
