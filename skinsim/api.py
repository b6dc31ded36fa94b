"""`check` and `generate`, for Python and the command line alike. Fits are kept in the user's cache."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from skinsim import DEFAULT_GENERATOR, DEFAULT_METHOD, GENERATORS
from skinsim import spectra as sp
from skinsim.checkpoints import Checkpoints
from skinsim.data.reference import Reference, load_reference
from skinsim.data.tables import read_spectra
from skinsim.filters.base import SpectrumFilter
from skinsim.filters.two_stage import TwoStageFilter
from skinsim.fitting import fitted, records_for
from skinsim.generator import SkinGenerator
from skinsim.published_generator import PublishedGenerator
from skinsim.settings import Settings
from skinsim.spectra import InputError, Spectra

GENERATED_AT_ONCE = 50_000


def _cache() -> Checkpoints:
    return Checkpoints(os.environ.get("SKINSIM_CACHE") or user_cache_path("skinsim"))


def reference_and_filter(method: str, settings: Settings) -> tuple[Reference, SpectrumFilter]:
    """The reference that the settings choose, and the named filter fitted to it."""
    detector = settings.filter(method)
    if "alpha" in settings.model_fields_set and method != "calibrated":
        raise InputError(f"alpha sets the level of the calibrated method only, not of {method}. Leave it out.")
    reference = load_reference(settings.reference, settings.sites, settings.cleaning_sd)
    with reference.named_in_errors():
        return reference, fitted(method, detector, records_for(method, reference), _cache())


def fit_filter(method: str = DEFAULT_METHOD, **parameters: Any) -> SpectrumFilter:
    """A filter fitted to ISSA's faces, or as `parameters` (`reference`, `sites`, `alpha`, ...) say."""
    return reference_and_filter(method, Settings.checked(parameters))[1]


def check(spectra: Spectra | Path | str, method: str = DEFAULT_METHOD, **parameters: Any) -> pd.DataFrame:
    """The table that `skinsim check` writes, for a file, or for an (n, 31) array or table in percent."""
    settings = Settings.checked(parameters)
    if isinstance(spectra, Path | str):
        spectra = read_spectra(Path(spectra), settings.wavelengths, settings.units)
    elif settings.wavelengths or settings.units == "fraction":
        raise InputError("Arrays and tables must be in percent on the 31 bands; only files are converted.")
    elif settings.units is None:
        sp.as_percent(spectra)
    detector = reference_and_filter(method, settings)[1]
    return detector.explain(sp.with_offset(spectra, settings.offset), check_units=False)


def generated_chunks(
    n: int, melanin: float | None, erythema: float | None, method: str, settings: Settings
) -> Iterator[pd.DataFrame]:
    """Synthetic spectra, a bounded number at a time."""
    if method not in GENERATORS:
        raise InputError(f"Unknown generator {method!r}. Choose from {', '.join(GENERATORS)}.")
    if n < 1:
        raise InputError(f"The number of spectra must be at least 1, not {n}.")
    reference = load_reference(settings.reference, settings.sites, settings.cleaning_sd)
    # The seed drives the draws alone, so that one stored fit serves every seed.
    generator: SkinGenerator | PublishedGenerator
    with reference.named_in_errors():
        if method == "bvcm":
            published = TwoStageFilter(
                settings.stage1_components, settings.stage1_quantile, model=settings.bvcm(random_state=0)
            )
            generator = PublishedGenerator(fitted("two-stage", published, reference.clean, _cache()))
        else:
            generator = fitted("generator", SkinGenerator(), reference.clean, _cache())
    rng = np.random.default_rng(settings.seed)

    def chunk(start: int) -> pd.DataFrame:
        table = sp.as_table(generator.sample(min(GENERATED_AT_ONCE, n - start), melanin, erythema, rng))
        table.insert(0, "id", table.index + start + 1)
        return table

    return map(chunk, range(0, n, GENERATED_AT_ONCE))


def generate(
    n: int,
    melanin: float | None = None,
    erythema: float | None = None,
    method: str = DEFAULT_GENERATOR,
    **parameters: Any,
) -> pd.DataFrame:
    """The table that `skinsim generate` writes. `parameters` may hold `seed`, `reference` and `sites`."""
    return pd.concat(generated_chunks(n, melanin, erythema, method, Settings.checked(parameters)), ignore_index=True)
