"""The inputs that the chapters share: the settings, the reference and the candidates."""

from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skinsim.checkpoints import Checkpoints
from skinsim.core.errors import InputError
from skinsim.core.people import held_out, people
from skinsim.core.spectra import BANDS, FAULT, Array, as_array, is_physical, with_offset
from skinsim.data.bioskin import load_bioskin
from skinsim.data.reference import Reference, load_reference
from skinsim.data.tables import read_spectra
from skinsim.filters.calibrated import CalibratedFilter
from skinsim.fitting import fit_to_records, records_for, sites_for, unfitted_filter
from skinsim.models.bvcm.covariates import find_levels
from skinsim.settings import Settings
from skinsim.simulators.parameters import parameters_of
from skinsim.simulators.sample import FLAT

MOST_JUDGED, MOST_REFERENCE_RECORDS = 150_000, 50_000


class Study:
    """One run of the analysis. Building it reads the inputs, and refuses those that cannot be used."""

    def __init__(self, settings: Settings, checkpoints: Path) -> None:
        self.settings, self.store = settings, Checkpoints(checkpoints)
        self._references: dict[object, Reference] = {}
        self.reference = self.reference_for("two-stage")  # that of the published methods
        self.reference_records = self.reference.clean_records
        self.reference_spectra = as_array(self.reference_records)
        self._require_enough_reference()
        self._require_effects()

        self.shipped = settings.candidates is None
        self.name = settings.candidates.resolve().name if settings.candidates else "BioSkin"
        self.candidates = self._read(settings.candidates, settings.parameters)
        self.candidate_spectra = as_array(self.candidates)
        self.usable_spectra = self.candidate_spectra[is_physical(self.candidate_spectra)]
        if not (np.ptp(self.usable_spectra, axis=1) > FLAT).any():
            raise InputError(f"{self.name}: no spectrum varies between 0 and 100%. Run skinsim check on it to see why.")
        # The shipped candidates come with an earlier run of their own.
        self.baseline = self._read(settings.baseline, swapped=True) if settings.baseline or self.shipped else None
        if settings.baseline:
            require_pairs(self.baseline, self.candidates, (parameters_of(self.baseline), self.simulator_parameters))

    def _read(self, path: Path | None, parameters: Path | None = None, swapped: bool = False) -> pd.DataFrame:
        settings = self.settings
        if path is None:
            return with_offset(load_bioskin(swapped), settings.offset)
        table = read_spectra(path, settings.wavelengths, settings.units, MOST_JUDGED, parameters, settings.series)
        return with_offset(table, settings.offset)

    def _require_effects(self) -> None:
        """A setting that has nothing to act on is refused."""
        settings = self.settings
        for name in ("parameters",) if settings.baseline else ("parameters", "wavelengths", "units", "series"):
            if getattr(settings, name) and not settings.candidates:
                raise InputError(f"{name} belongs with a file of candidates. Give candidates too, or leave it out.")
        with self.reference.named_in_errors():
            find_levels(self.reference_records, settings.covariates or ())

    def _require_enough_reference(self) -> None:
        """Every training set must still be large enough to fit."""
        settings, records, count = self.settings, self.reference_records, people(self.reference_records).max() + 1
        detector = CalibratedFilter(settings.alpha)
        scale = 1.2 / (1 - max(settings.test_share, 1 / settings.folds))  # a fifth to spare, for uneven folds
        least_records, least_people = ceil(scale * detector.minimum_records), ceil(scale * detector.minimum_people)
        if len(records) < least_records or count < least_people:
            raise InputError(
                f"{self.reference.name}: the report needs at least {least_records} spectra of at least {least_people} "
                f"people after cleaning, but there are {len(records)} of {count}. Add more."
            )
        for part in (records, self.reference.records):
            training = part[~held_out(people(part), settings.test_share, settings.seed)]
            if (left := len(training.drop_duplicates(BANDS))) < detector.minimum_records:
                raise InputError(
                    f"{self.reference.name}: holding out some people leaves {left} different spectra, but the report "
                    f"needs at least {detector.minimum_records}. Add records of more people, or use ISSA."
                )

    def reference_for(self, method: str) -> Reference:
        """The measured spectra that the named filter learns from."""
        settings, sites = self.settings, sites_for(method, self.settings)
        if sites not in self._references:
            limit = MOST_REFERENCE_RECORDS
            self._references[sites] = load_reference(settings.reference, sites, settings.cleaning_sd, limit)
        return self._references[sites]

    @cached_property
    def simulator_parameters(self) -> pd.DataFrame:
        """The candidates' columns that produced them. Measured spectra have none."""
        return parameters_of(self.candidates)

    def detector(self, method: str) -> Any:
        """The named filter as `skinsim check` would fit it with these settings."""
        records = records_for(method, self.reference_for(method))
        return fit_to_records(method, unfitted_filter(method, self.settings), records, self.store)

    def verdicts(self, method: str) -> pd.DataFrame:
        """What that filter's `explain` says of each candidate."""
        return self.detector(method).explain(self.candidates.filter(["id", FAULT, *BANDS]), check_units=False)

    def sample(self, most: int | None = None) -> Array:
        """Row numbers of a fixed random sample of the usable candidates, for work too slow to do on all."""
        usable = np.flatnonzero(is_physical(self.candidate_spectra))
        return np.sort(np.random.default_rng(self.settings.seed).permutation(usable)[:most])


def require_pairs(before: pd.DataFrame, after: pd.DataFrame, parameters: tuple[pd.DataFrame, pd.DataFrame]) -> None:
    """Refuse two tables whose rows are not the same skins in the same order."""

    def refusal(cause: str) -> InputError:
        return InputError(
            f"The baseline and the candidates are not row-for-row pairs: {cause}. "
            "Run both versions on the same inputs, in the same order."
        )

    if len(before) != len(after):
        raise refusal(f"they have {len(before):,} and {len(after):,} rows")
    # A table without ids was numbered by the reader, and such numbers say nothing.
    ids, numbering = (before["id"].to_numpy(), after["id"].to_numpy()), np.arange(1, len(after) + 1).astype(str)
    if not any((own == numbering).all() for own in ids) and (differ := ids[0] != ids[1]).any():
        row = differ.argmax()
        raise refusal(f"row {row + 1} has the ids {ids[0][row]!r} and {ids[1][row]!r}")
    old, new = parameters[0].align(parameters[1], join="inner", axis=1)
    if len(old.columns):
        agree = np.isclose(old, new, rtol=1e-3, equal_nan=True)
        # One column may differ, as a version number or an output would; a row where all differ is another skin.
        if not (same := agree.any(axis=1)).all():
            raise refusal(f"row {same.argmin() + 1} has other parameters")
        if agree.all():
            return
    lightness = pd.DataFrame({side: as_array(table).mean(axis=1) for side, table in enumerate((before, after))})
    if len(after) >= 20 and lightness.corr(method="spearman").iloc[0, 1] < 0.7:
        raise refusal("the lightness of a row in one says little about the same row in the other")
