"""Filters fitted as the settings say, through the user's cache."""

import os
from typing import Any

from platformdirs import user_cache_path

from skinsim.checkpoints import Checkpoints
from skinsim.data.reference import Reference, load_reference
from skinsim.filters.base import SpectrumFilter
from skinsim.filters.registry import DEFAULT_METHOD
from skinsim.fitting import fit_to_records, records_for, settings_behind, sites_for, unfitted_filter
from skinsim.settings import Settings


def user_cache() -> Checkpoints:
    return Checkpoints(os.environ.get("SKINSIM_CACHE") or user_cache_path("skinsim"))


def reference_and_filter(method: str, settings: Settings) -> tuple[Reference, SpectrumFilter]:
    """The reference that the settings choose for the named filter, and that filter fitted to it."""
    detector = unfitted_filter(method, settings)
    reference = load_reference(settings.reference, sites_for(method, settings), settings.cleaning_sd)
    with reference.named_in_errors():
        return reference, fit_to_records(method, detector, records_for(method, reference), user_cache())


def fit_filter(method: str = DEFAULT_METHOD, **options: Any) -> SpectrumFilter:
    """A filter fitted to ISSA, or as `options` (`reference`, `sites`, `alpha`, ...) say."""
    settings = Settings.checked(options).limited_to(settings_behind(method), f"fitting the {method} filter")
    return reference_and_filter(method, settings)[1]
