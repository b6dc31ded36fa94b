"""Synthetic spectra."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from skinsim.api.filters import user_cache
from skinsim.core.errors import InputError
from skinsim.core.spectra import as_array, as_table
from skinsim.data.reference import load_reference
from skinsim.filters.two_stage import TwoStageFilter
from skinsim.fitting import BVCM_SETTINGS, fit_to_records, unfitted_bvcm
from skinsim.generators import DEFAULT_GENERATOR, GENERATORS
from skinsim.generators.mixture import SkinGenerator
from skinsim.generators.physical import PhysicalGenerator
from skinsim.generators.published import PublishedGenerator
from skinsim.settings import Settings

GENERATED_AT_ONCE = 50_000


def _generator(method: str, settings: Settings) -> SkinGenerator | PublishedGenerator | PhysicalGenerator:
    """The seed drives the draws alone, so that one stored fit serves every seed."""
    if method not in GENERATORS:
        raise InputError(f"Unknown generator {method!r}. Choose from {', '.join(GENERATORS)}.")
    used = {"reference", "sites", "cleaning_sd", "seed"}
    if method == "bvcm":
        used |= {"stage1_components", "stage1_quantile", *BVCM_SETTINGS}
    settings.limited_to(used, f"generate with the {method} method")
    reference = load_reference(settings.reference, settings.sites, settings.cleaning_sd)
    with reference.named_in_errors():
        if method == "mixture":
            return fit_to_records("generator", SkinGenerator(), reference.clean_records, user_cache())
        if method == "physical":
            return user_cache().fit("physical-generator", PhysicalGenerator(), as_array(reference.clean_records))
        model = unfitted_bvcm(settings, random_state=0)
        two_stage = TwoStageFilter(settings.stage1_components, settings.stage1_quantile, model=model)
        return PublishedGenerator(fit_to_records("two-stage", two_stage, reference.clean_records, user_cache()))


def generated_chunks(
    n: int, melanin: float | None, erythema: float | None, method: str, settings: Settings
) -> Iterator[pd.DataFrame]:
    """Synthetic spectra, a bounded number at a time."""
    if n < 1:
        raise InputError(f"The number of spectra must be at least 1, not {n}.")
    generator, rng = _generator(method, settings), np.random.default_rng(settings.seed)

    def chunk(start: int) -> pd.DataFrame:
        drawn = generator.sample(min(GENERATED_AT_ONCE, n - start), melanin, erythema, rng)
        table = drawn if isinstance(drawn, pd.DataFrame) else as_table(drawn)
        table.insert(0, "id", table.index + start + 1)
        return table

    return map(chunk, range(0, n, GENERATED_AT_ONCE))


def generate(
    n: int,
    melanin: float | None = None,
    erythema: float | None = None,
    method: str = DEFAULT_GENERATOR,
    **options: Any,
) -> pd.DataFrame:
    """The table that `skinsim generate` writes. `options` may hold `seed`, `reference` and `sites`."""
    return pd.concat(generated_chunks(n, melanin, erythema, method, Settings.checked(options)), ignore_index=True)
