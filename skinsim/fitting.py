"""Fit a named filter or generator to a reference, through the checkpoints."""

import pandas as pd

from skinsim import spectra as sp
from skinsim.checkpoints import Checkpoints
from skinsim.data.reference import Reference
from skinsim.filters.base import SpectrumFilter
from skinsim.filters.two_stage import TwoStageFilter
from skinsim.generator import SkinGenerator
from skinsim.people import people


def records_for(method: str, reference: Reference) -> pd.DataFrame:
    """As published, the rules and PCA + GMM learn from all records, and the rest from cleaned ones."""
    return reference.clean if method in ("two-stage", "calibrated") else reference.records


def fitted[F: SpectrumFilter | SkinGenerator](name: str, estimator: F, records: pd.DataFrame, store: Checkpoints) -> F:
    """The estimator fitted to `records`, whose `subject` column, if any, says who is who."""
    values = sp.as_array(records)
    if isinstance(estimator, TwoStageFilter):  # its parts are stored apart, so a new quantile refits neither
        sp.as_reference(values, estimator.minimum_records)
        mixture, model = estimator.parts()
        mixture = store.fit("stage1-mixture", mixture, sp.indices(values))
        return estimator.calibrate(values, mixture, store.fit("bvcm", model, values))
    return store.fit(name, estimator, values, groups=people(records))
