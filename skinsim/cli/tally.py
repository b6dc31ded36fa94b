"""Counts by verdict, eumelanin class and reason, kept while a file streams past."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from skinsim.cli.outputs import with_progress
from skinsim.core.indices import CLASS_EDGES, EUMELANIN_CLASSES, eumelanin_class, melanin_index
from skinsim.core.spectra import BANDS
from skinsim.data.tables import SpectraFile
from skinsim.filters.verdicts import VERDICTS

SHOWN_REASONS, KEPT_REASONS = 3, 5000  # a reason may quote a cell, so there can be as many as rows
KEPT_ROWS = 300  # of each verdict


class Tally:
    """Prints as the summary of `skinsim check`. For a plot, `rows` can keep a random sample of each verdict."""

    def __init__(self, keeps_rows: bool = False) -> None:
        self.counts = np.zeros((len(EUMELANIN_CLASSES) + 1, len(VERDICTS)), dtype=int)
        self.reasons: Counter[str] = Counter()
        self.keeps_rows, self.rows = keeps_rows, pd.DataFrame()

    def of(self, source: SpectraFile, judge: Callable[[pd.DataFrame], pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Each chunk's table of verdicts, counted on its way."""
        rng = np.random.default_rng(0)
        for chunk in with_progress(source.chunks(), source.size):
            verdicts, darkness = judge(chunk), melanin_index(chunk)
            classes = eumelanin_class(darkness).codes  # -1, the last row, if undefined
            np.add.at(self.counts, (classes, verdicts["verdict"].cat.codes.to_numpy()), 1)
            self.reasons.update(verdicts["reason"].value_counts().drop("", errors="ignore").to_dict())
            self.reasons = Counter(dict(self.reasons.most_common(KEPT_REASONS)))
            if self.keeps_rows:
                rows = verdicts.assign(**chunk.filter(BANDS), melanin_index=darkness).set_axis(rng.random(len(chunk)))
                rows = pd.concat([self.rows, rows[rows["verdict"] != "invalid"]]).sort_index()
                self.rows = rows.groupby("verdict").head(KEPT_ROWS)
            yield verdicts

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
