"""Counts by verdict, eumelanin class and reason, kept while a file streams past."""

from collections import Counter

import numpy as np
import pandas as pd

from skinsim.core.indices import CLASS_EDGES, EUMELANIN_CLASSES, eumelanin_class
from skinsim.filters.verdicts import VERDICTS

SHOWN_REASONS, KEPT_REASONS = 3, 5000  # a reason may quote a cell, so there can be as many as rows


class Tally:
    """Prints as the summary of `skinsim check`."""

    def __init__(self) -> None:
        self.counts = np.zeros((len(EUMELANIN_CLASSES) + 1, len(VERDICTS)), dtype=int)
        self.reasons: Counter[str] = Counter()

    def add(self, verdicts: pd.DataFrame) -> pd.DataFrame:
        """Count a table from `explain`, and pass it on."""
        classes = eumelanin_class(verdicts["melanin_index"].to_numpy()).codes  # -1, the last row, if undefined
        np.add.at(self.counts, (classes, verdicts["verdict"].cat.codes.to_numpy()), 1)
        self.reasons.update(verdicts["reason"].value_counts().drop("", errors="ignore").to_dict())
        self.reasons = Counter(dict(self.reasons.most_common(KEPT_REASONS)))
        return verdicts

    def __str__(self) -> str:
        ranges = [f"< {edge}" for edge in CLASS_EDGES] + [f">= {CLASS_EDGES[-1]}"]
        rows = [f"{name} (MI {limit})" for name, limit in zip(EUMELANIN_CLASSES, ranges, strict=True)]
        table = pd.DataFrame(self.counts, index=[*rows, "No melanin index"], columns=VERDICTS)
        totals = table.sum()
        shares = ", ".join(f"{count:,} {name} ({count / totals.sum():.1%})" for name, count in totals.items() if count)
        lines = [f"{totals.sum():,} spectra: {shares}", "", table[table.any(axis=1)].to_string()]
        if unaccepted := totals.drop("accepted").sum():
            lines += ["", f"Commonest reasons, as shares of the {unaccepted:,} not accepted:"]
            for reason, count in self.reasons.most_common(SHOWN_REASONS):
                lines.append(f"{count / unaccepted:7.1%}  {reason}")
        return "\n".join(lines)
