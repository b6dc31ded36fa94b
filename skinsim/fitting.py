"""From settings to fitted estimators: which reference, which records, and through which checkpoints."""

from typing import Any

import pandas as pd

from skinsim.checkpoints import Checkpoints
from skinsim.core.indices import index_pairs
from skinsim.core.people import people
from skinsim.core.spectra import as_array, as_reference
from skinsim.data.reference import Reference
from skinsim.filters.base import SpectrumFilter
from skinsim.filters.registry import method_named
from skinsim.filters.two_stage import TwoStageFilter
from skinsim.generators.mixture import SkinGenerator
from skinsim.models.bvcm.model import BVCM
from skinsim.settings import Settings

BVCM_SETTINGS = tuple(name for name in vars(BVCM()) if name in Settings.model_fields and name != "covariates")


def unfitted_bvcm(settings: Settings, **changes: Any) -> BVCM:
    """The BVCM of Stage 2 and the generator, whose spectra have the two indices and no covariates."""
    shared = {name: getattr(settings, name) for name in BVCM_SETTINGS}
    if settings.mean == "constant":  # that is for the covariates' fit alone
        del shared["mean"]
    return BVCM(**shared, random_state=settings.seed).set_params(**changes)


def unfitted_filter(method: str, settings: Settings) -> SpectrumFilter:
    entry, values = method_named(method), dict(settings) | {"bvcm": unfitted_bvcm(settings)}
    return entry.load()(**{argument: values[setting] for argument, setting in entry.arguments.items()})


def settings_behind(method: str) -> set[str]:
    """The names of the settings that have an effect on the fitted filter."""
    entry = method_named(method)
    names = {"reference", "sites", *entry.arguments.values()}
    if entry.cleaned:
        names.add("cleaning_sd")
    return names.union(BVCM_SETTINGS) if "bvcm" in names else names


def sites_for(method: str, settings: Settings) -> tuple[str, ...] | None:
    """The sites that the method learns from. None means faces, if the reference has any."""
    return settings.sites or (("all",) if method_named(method).whole_body else None)


def records_for(method: str, reference: Reference) -> pd.DataFrame:
    return reference.clean_records if method_named(method).cleaned else reference.records


def fit_to_records[F: SpectrumFilter | SkinGenerator](
    name: str, estimator: F, records: pd.DataFrame, store: Checkpoints
) -> F:
    """The estimator fitted to `records`, whose `subject` column, if any, says who is who."""
    values = as_array(records)
    if isinstance(estimator, TwoStageFilter):  # its parts are stored apart, so a new quantile refits neither
        as_reference(values, estimator.minimum_records)
        mixture, model = estimator.parts()
        mixture = store.fit("stage1-mixture", mixture, index_pairs(values))
        return estimator.calibrate(values, mixture, store.fit("bvcm", model, values, groups=people(records)))
    return store.fit(name, estimator, values, groups=people(records))
