"""The calibrated filter with one part taken out."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skinsim.core.spectra import Array
from skinsim.filters.calibrated import CalibratedFilter
from skinsim.models.skin_density import SkinDensity

NOTHING = ""
EDGE, NOISE, INSTRUMENTS, TONE_SCALING, MIXTURE = PARTS = (
    "blood test",
    "noise term",
    "instrument term",
    "tone scaling",
    "mixture",
)


@dataclass(repr=False, eq=False)
class AblatedFilter(CalibratedFilter):
    """It lacks one of `PARTS`, or `NOTHING`, and is calibrated without it."""

    n_folds: ClassVar[int] = 3  # there are many of these to fit

    without: str = NOTHING

    def _shortfalls(self, values: Array, noise: Array, mark: Array) -> Array:
        edge, *others = super()._shortfalls(values, noise, mark)
        return np.array([edge * (self.without != EDGE), *others])

    def _unfitted_density(self) -> SkinDensity:
        changes = {NOISE: {"noise_allowance": 0}, INSTRUMENTS: {"tolerance": 0}, MIXTURE: {"n_components": 1}}
        return super()._unfitted_density().set_params(**changes.get(self.without, {}))

    def _tone_kernels(self, tones: Array, person: Array) -> Array:
        if self.without == TONE_SCALING:
            tones = np.full_like(tones, np.median(tones))
        return super()._tone_kernels(tones, person)
