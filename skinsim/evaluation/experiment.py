"""One experiment for every filter: the same folds of people, and the same spectra made from the held-out ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from skinsim.core.errors import InputError
from skinsim.core.indices import tone_class
from skinsim.core.people import assign_folds
from skinsim.core.spectra import Array
from skinsim.evaluation.corruptions import CORRUPTIONS
from skinsim.evaluation.fakes import make_fakes
from skinsim.evaluation.impostors import CURVES
from skinsim.filters.base import SpectrumFilter

REAL, FAKE, HALF_FAKE = "real", "fake", "half-size fake"
NOISY_KINDS, NOISE_LEVELS = (REAL, "parabola", HALF_FAKE), (0.15, 0.3, 0.5, 1.0, 1.5)
SAMPLED_PER_TONE = 400  # real records and fakes use every record; other kinds use a sample rich in rare tones


class Batch(NamedTuple):
    kind: str
    noise: float  # SD of the white noise added, in points
    sources: Array  # row numbers of the records that it is made from


@dataclass(frozen=True)
class Experiment:
    """`labs` holds a number for each record, or -1; the records of one number are left out together."""

    values: Array
    person: Array
    is_clean: Array
    labs: Array
    n_folds: int
    fake_recipe: tuple[float, float, float]
    seed: int

    @cached_property
    def batches(self) -> list[Batch]:
        clean = np.flatnonzero(self.is_clean)
        shuffled = pd.Series(np.random.default_rng(self.seed).permutation(clean))
        sample = shuffled.groupby(tone_class(self.values[shuffled])).head(SAMPLED_PER_TONE).to_numpy()
        return [
            Batch(REAL, 0, np.arange(len(self.values))),
            *(Batch(kind, 0, clean) for kind in (FAKE, HALF_FAKE)),
            *(Batch(kind, 0, sample) for kind in (*CURVES, *CORRUPTIONS)),
            *(Batch(kind, noise, sample) for kind in NOISY_KINDS for noise in NOISE_LEVELS),
        ]

    @cached_property
    def sources(self) -> Array:
        return np.concatenate([batch.sources for batch in self.batches])

    @cached_property
    def spectra(self) -> Array:
        rng = np.random.default_rng(self.seed)
        makers: dict[str, Callable[..., Array]] = {
            REAL: lambda real: real,
            FAKE: lambda real: make_fakes(real, *self.fake_recipe, seed=rng),
            HALF_FAKE: lambda real: make_fakes(real, *self.fake_recipe, amplitude=0.5, seed=rng),
        } | CURVES
        made = []
        for kind, noise, sources in self.batches:
            real = self.values[sources]
            spectra = CORRUPTIONS[kind](real, 1, rng) if kind in CORRUPTIONS else makers[kind](real)
            made.append(spectra + rng.normal(0, noise, real.shape))
        return np.vstack(made)

    def _fitted(self, detector: SpectrumFilter, training: Array) -> SpectrumFilter | None:
        try:
            return clone(detector).fit(self.values[training], groups=self.person[training])
        except InputError:  # too little is left to fit on
            return None

    def _out_of_fold(self, detector: SpectrumFilter, usable: Array, folds: Array, count: int) -> Array:
        """Decisions on the first `count` spectra, each from a fit without its source record's fold."""
        decisions = np.full(count, np.nan)
        for fold in np.unique(folds[folds >= 0]):
            tested = np.flatnonzero(folds[self.sources[:count]] == fold)
            decisions[tested] = _decide(self._fitted(detector, usable & (folds != fold)), self.spectra[tested])
        return decisions

    def run(self, detector: SpectrumFilter, usable: Array, outside: Array) -> tuple[Array, Array, Array]:
        """Decisions on `spectra`, on the records of unseen labs and on `outside`, from fits to `usable` records.

        At least zero means accepted, and NaN that there was no fit.
        """
        folds = assign_folds(self.person, self.n_folds, self.seed)
        return (
            self._out_of_fold(detector, usable, folds, len(self.sources)),
            self._out_of_fold(detector, usable, self.labs, len(self.values)),
            _decide(self._fitted(detector, usable), outside),
        )


def _decide(detector: SpectrumFilter | None, spectra: Array) -> Array:
    return np.full(len(spectra), np.nan) if detector is None else detector.margins(spectra)
