"""The inputs and fits that the notebooks share. Each is computed on first use, through the checkpoints."""

from collections.abc import Callable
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
from skinsim.filters.registry import METHODS
from skinsim.fitting import fit_to_records, records_for, sites_for, unfitted_bvcm, unfitted_filter
from skinsim.models.bvcm.model import BVCM
from skinsim.settings import Settings
from skinsim.simulators.paired_runs import require_pairs
from skinsim.simulators.parameters import parameters_of

MOST_JUDGED, MOST_REFERENCE_RECORDS = 150_000, 50_000


class Study:
    """One run of the analysis. Building it reads the inputs, and refuses those that cannot be used."""

    def __init__(self, settings: Settings, checkpoints: Path) -> None:
        self.settings, self.seed, self.store = settings, settings.seed, Checkpoints(checkpoints)
        self._memory: dict[Any, Any] = {}
        self.reference = self.reference_for("two-stage")  # that of the two documents
        self.reference_records = self.reference.clean_records
        self.reference_spectra, self.people = as_array(self.reference_records), people(self.reference_records)
        self._require_enough_reference()

        self.shipped = settings.candidates is None
        if self.shipped and settings.parameters:
            raise InputError("parameters belongs with a file of candidates. Give candidates too, or leave it out.")
        self.name = settings.candidates.resolve().name if settings.candidates else "BioSkin"
        self.candidates = self._read(settings.candidates, settings.parameters)
        self.candidate_spectra = as_array(self.candidates)
        if not is_physical(self.candidate_spectra).any():
            raise InputError(f"{self.name}: no spectrum lies between 0 and 100%. Run skinsim check on it to see why.")
        # The shipped candidates come with an earlier run of their own.
        self.baseline = self._read(settings.baseline, swapped=True) if settings.baseline or self.shipped else None
        if settings.baseline:
            require_pairs(self.baseline, self.candidates, (parameters_of(self.baseline), self.simulator_parameters))

    def _read(self, path: Path | None, parameters: Path | None = None, swapped: bool = False) -> pd.DataFrame:
        settings = self.settings
        if path is None:
            return with_offset(load_bioskin(swapped), settings.offset)
        table = read_spectra(path, settings.wavelengths, settings.units, MOST_JUDGED, parameters)
        return with_offset(table, settings.offset)

    def _require_enough_reference(self) -> None:
        """Every training set must still be large enough to fit."""
        settings, records = self.settings, self.reference_records
        detector = CalibratedFilter(settings.alpha)
        scale = 1.2 / (1 - max(settings.test_share, 1 / settings.folds))  # a fifth to spare, for uneven folds
        least_records, least_people = ceil(scale * detector.minimum_records), ceil(scale * detector.minimum_people)
        if len(records) < least_records or self.people.max() + 1 < least_people:
            raise InputError(
                f"{self.reference.name}: the report needs at least {least_records} spectra of at least {least_people} "
                f"people after cleaning, but there are {len(records)} of {self.people.max() + 1}. Add more."
            )
        left = min(
            len(self.split(part, "subject")[0].drop_duplicates(BANDS)) for part in (records, self.reference.records)
        )
        if left < detector.minimum_records:
            raise InputError(
                f"{self.reference.name}: holding out some people leaves {left} different spectra, but the report needs "
                f"at least {detector.minimum_records}. Add records of more people, or use ISSA."
            )

    def _once[T](self, key: Any, compute: Callable[[], T]) -> T:
        if key not in self._memory:
            self._memory[key] = compute()
        return self._memory[key]

    def reference_for(self, method: str) -> Reference:
        """The measured spectra that the named filter learns from."""
        settings, sites = self.settings, sites_for(method, self.settings)
        return self._once(
            ("reference", sites),
            lambda: load_reference(settings.reference, sites, settings.cleaning_sd, MOST_REFERENCE_RECORDS),
        )

    @cached_property
    def simulator_parameters(self) -> pd.DataFrame:
        return parameters_of(self.candidates)

    def detector(self, method: str) -> Any:
        """The named filter, fitted to the whole reference."""
        return self._once(method, lambda: self.fit(method, records_for(method, self.reference_for(method))))

    def fit(self, method: str, records: pd.DataFrame, **changes: Any) -> Any:
        """The named filter, with any `changes` to its parameters, fitted to some records."""
        return fit_to_records(method, unfitted_filter(method, self.settings).set_params(**changes), records, self.store)

    def model(self, records: pd.DataFrame, **changes: Any) -> BVCM:
        """The BVCM, with any `changes` to its parameters, fitted to some records."""
        return self.store.fit("bvcm", unfitted_bvcm(self.settings, **changes), as_array(records))

    def split(self, records: pd.DataFrame, by: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Training and test records, split by subject or by record."""
        units = people(records) if (by or self.settings.split) == "subject" else np.arange(len(records))
        tested = held_out(units, self.settings.test_share, self.seed)
        return records[~tested], records[tested]

    def verdicts(self, method: str) -> pd.DataFrame:
        """What `explain` says of each candidate."""

        def explain() -> pd.DataFrame:
            return self.detector(method).explain(self.candidates.filter(["id", FAULT, *BANDS]), check_units=False)

        return self._once(("verdicts", method), explain)

    def accepted(self, method: str) -> Array:
        return (self.verdicts(method)["verdict"] == "accepted").to_numpy()

    def sample(self, most: int | None = None) -> Array:
        """Row numbers of a fixed random sample of the usable candidates, for work too slow to do on all."""
        return np.sort(
            np.random.default_rng(self.seed).permutation(np.flatnonzero(is_physical(self.candidate_spectra)))[:most]
        )

    def all_verdicts(self) -> pd.DataFrame:
        """A row per candidate: indices, and each filter's distances and verdict."""
        columns = dict(self.verdicts("two-stage")[["id", "melanin_index", "erythema_index"]].items())
        for method in METHODS:
            table, prefix = self.verdicts(method), method.replace("-", "_")
            columns |= dict(table.filter(like="distance").items())
            columns |= dict(table.filter(METHODS[method].reports).add_prefix(f"{prefix}_").items())
        return pd.DataFrame(columns)
