"""Counts by verdict and eumelanin class, kept while a file streams past."""

import numpy as np
import pandas as pd

from skinsim.core.indices import CLASS_EDGES, EUMELANIN_CLASSES, eumelanin_class
from skinsim.filters.base import VERDICTS


class Tally:
    """Prints as the summary of `skinsim check`."""

    def __init__(self) -> None:
        self.counts = np.zeros((len(EUMELANIN_CLASSES) + 1, len(VERDICTS)), dtype=int)

    def add(self, verdicts: pd.DataFrame) -> pd.DataFrame:
        """Count a table from `explain`, and pass it on."""
        classes = eumelanin_class(verdicts["melanin_index"].to_numpy()).codes  # -1, the last row, if undefined
        np.add.at(self.counts, (classes, verdicts["verdict"].cat.codes.to_numpy()), 1)
        return verdicts

    def __str__(self) -> str:
        ranges = [f"< {edge}" for edge in CLASS_EDGES] + [f">= {CLASS_EDGES[-1]}"]
        rows = [f"{name} (MI {limit})" for name, limit in zip(EUMELANIN_CLASSES, ranges, strict=True)]
        table = pd.DataFrame(self.counts, index=[*rows, "No melanin index"], columns=VERDICTS)
        totals = table.sum()
        shares = ", ".join(f"{count:,} {name} ({count / totals.sum():.1%})" for name, count in totals.items() if count)
        return f"{totals.sum():,} spectra: {shares}\n\n{table[table.any(axis=1)].to_string()}"
