"""One number for each set of spectra, with what lies behind it."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import comb
from pathlib import Path
from typing import Any

import pandas as pd

from skinsim.api.filters import user_cache
from skinsim.api.inputs import READING_SETTINGS, given_chunks
from skinsim.core.errors import InputError
from skinsim.core.people import people
from skinsim.core.spectra import Array, Spectra, as_array
from skinsim.data.reference import Reference, load_reference
from skinsim.filters.registry import DEFAULT_METHOD
from skinsim.fitting import settings_behind, sites_for
from skinsim.settings import Settings
from skinsim.simulators.parameters import CORRECTION_SIZE
from skinsim.simulators.reach import DRAWS
from skinsim.simulators.sample import Sample, distinct_sample
from skinsim.simulators.score import Scorer

type Source = Spectra | Path | str
COPIED_SHARE = 0.2  # more near copies of the reference than chance gives
log = logging.getLogger(__name__)


def score_settings(options: Mapping[str, Any], count: int) -> Settings:
    if count > 1 and options.get("parameters") is not None:
        raise InputError("parameters belong to one set of spectra, and have no effect on a score. Leave them out.")
    return Settings.checked(options).limited_to(READING_SETTINGS | settings_behind(DEFAULT_METHOD), "score")


def sample_of(name: str, chunks: Iterable[Spectra]) -> Sample:
    def arrays() -> Iterator[Array]:
        for number, chunk in enumerate(chunks):
            if number == 0 and CORRECTION_SIZE in getattr(chunk, "columns", ()):
                log.warning("%s holds corrected spectra, so its score is no evidence for their simulator.", name)
            yield as_array(chunk, fewer_bands=True)

    return distinct_sample(arrays(), name)


def reference_and_scores(samples: Sequence[tuple[str, Sample]], settings: Settings) -> tuple[Reference, pd.DataFrame]:
    """The sets' rows in order. Several sets are also ranked, and compared with the first."""
    reference = load_reference(settings.reference, sites_for(DEFAULT_METHOD, settings), settings.cleaning_sd)
    values, person = as_array(reference.records), people(reference.records)
    with reference.named_in_errors():
        scorer = user_cache().fit("scorer", Scorer(settings.alpha), values, groups=person)
    results, tables = [scorer.score(sample) for _, sample in samples], []
    for (name, _), result in zip(samples, results, strict=True):
        _warn(name, result.table.iloc[-1])
        table = result.table
        if (count := len(results)) > 1:
            ahead = sum(other.minus(result, comb(count, 2))["difference_low"].gt(1e-9) for other in results)
            table = table.join(result.minus(results[0], count - 1)).assign(rank=1 + ahead)
        tables.append(table.assign(file=name)[["file", *table]])
    return reference, pd.concat(tables, ignore_index=True)


def _warn(name: str, overall: pd.Series) -> None:
    """Say whatever the number alone would hide."""
    if overall["failed"]:
        advice = "%s: %.3g%% of the rows are flat, out of range or lack a value. That lowers the score in proportion."
        log.warning(advice, name, 100 * overall["failed"])
    if overall["distinct"] < DRAWS:
        advice = "%s has only %d distinct spectra. Reach is for %s, so more would probably score higher."
        log.warning(advice, name, overall["distinct"], f"{DRAWS:,}")
    if (copied := overall["copies"] / overall["distinct"]) > COPIED_SHARE:
        log.warning("%s: %.0f%% of the spectra copy the reference, so the score is no evidence.", name, 100 * copied)


def _named(sets: tuple[Any, ...]) -> list[tuple[str, Source]]:
    match sets:
        case [Mapping() as named]:
            return [(str(name), source) for name, source in named.items()]
        case [[*listed]] if all(isinstance(source, Path | str) or getattr(source, "ndim", 0) == 2 for source in listed):
            sets = tuple(listed)
    return [(str(source if isinstance(source, Path | str) else place), source) for place, source in enumerate(sets, 1)]


def score(*sets: Source | list[Source] | Mapping[str, Source], **options: Any) -> pd.DataFrame:
    """The table that `skinsim score` writes, for files, or for (n, 31) arrays or tables in percent.

    Give the sets one after another, as a list, or as a dictionary that names them.
    """
    if not (named := _named(sets)):
        raise InputError("Give at least one file, array or table to score.")
    settings = score_settings(options, len(named))
    samples = [(name, sample_of(name, given_chunks(source, settings))) for name, source in named]
    return reference_and_scores(samples, settings)[1]
