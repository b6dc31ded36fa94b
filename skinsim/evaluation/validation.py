"""Verdicts on spectra whose people a filter has not seen."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.base import clone

from skinsim.core.constraints import check_parameters
from skinsim.core.errors import InputError
from skinsim.core.indices import tone_class
from skinsim.core.people import people
from skinsim.core.spectra import Array, as_array, as_table
from skinsim.filters.base import SpectrumFilter
from skinsim.filters.verdicts import VERDICTS

type Sets = Mapping[str, pd.DataFrame]


def cross_validate(
    detector: SpectrumFilter,
    reference: pd.DataFrame,
    folds: Array | pd.Series,
    trials: Sets,
    outside: Sets | None = None,
    learn_from: Array | bool = True,
) -> pd.DataFrame:
    """A row for each spectrum of each named set, with its `set`, `verdict`, `tone`, `person`, `site` and `lab`.

    `folds` names a fold for each record of `reference`. A trial spectrum has the index of the record that it was made
    from. It takes that record's tone, person, site and lab, and is judged by a fit to the other folds. Spectra of
    `outside` are judged by a fit to all folds, and count as a person each. `learn_from` marks the records that may be
    fitted to. If a fold leaves too few of them, its spectra get no rows.
    """
    check_parameters(detector)
    facts = reference.reindex(columns=["site", "lab"]).assign(person=people(reference), tone=tone_class(reference))
    fold_of, parts = pd.Series(folds, reference.index), []

    def fitted(training: pd.Series) -> SpectrumFilter | None:
        with suppress(InputError):
            return clone(detector).fit(reference[training], groups=facts["person"][training].to_numpy())
        return None

    models = {fold: fitted((fold_of != fold) & learn_from) for fold in fold_of.dropna().unique()}
    for name, spectra in trials.items():
        values, own_folds = as_array(spectra, fewer_bands=True), fold_of[spectra.index].to_numpy()
        codes = np.full(len(values), -1)
        for fold, model in models.items():
            if model and (rows := own_folds == fold).any():
                codes[rows] = model.verdicts(as_table(values[rows])).codes
        judged = facts.loc[spectra.index].assign(set=name, verdict=pd.Categorical.from_codes(codes, VERDICTS))
        parts.append(judged[codes >= 0])
    if outside and (model := fitted(pd.Series(learn_from, reference.index))):
        for name, spectra in outside.items():
            own = {"person": range(len(spectra)), "tone": tone_class(spectra), "verdict": model.verdicts(spectra)}
            parts.append(pd.DataFrame(own).assign(set=name))
    table = pd.concat(parts, ignore_index=True).reindex(columns=["set", "verdict", "tone", "person", "site", "lab"])
    names = pd.CategoricalDtype([*trials, *(outside or ())])
    return table.astype({"set": names, "site": "category", "lab": "category"})
