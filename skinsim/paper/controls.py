"""Why candidates are rejected, each time beside real skin of the same tone."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from skinsim.core.indices import TONES, melanin_index, tone_class
from skinsim.core.spectra import WAVELENGTHS, Array, as_array
from skinsim.filters.registry import DEFAULT_METHOD
from skinsim.fitting import records_for
from skinsim.paper.findings import MAIN_METHODS
from skinsim.paper.study import Study
from skinsim.simulators.parameters import influence, quantile_bins

SURFACE = 3  # points: about what the skin's surface reflects
MOST_COMPARED, FEWEST_COMPARED = 4000, 5
TONE_GAP = 2.0  # in melanin index: the most by which a candidate may differ from the record that it is paired with
PATTERN_CLASSES = {"MI < 50": (-np.inf, 50), "MI 50–75": (50, 75), "MI 75–100": (75, 100), "MI ≥ 100": (100, np.inf)}
FEWEST_FOR_PARAMETERS, MOST_SHOWN_PARAMETERS = 100, 3


def same_tone_pairs(candidates: Array, real: Array) -> tuple[Array, Array]:
    """The real spectra that have a candidate of about their tone, and the closest such candidate to each."""
    own, wanted = melanin_index(candidates), melanin_index(real)
    by_tone = np.argsort(own)
    borders = (own[by_tone][1:] + own[by_tone][:-1]) / 2
    closest = by_tone[np.searchsorted(borders, wanted)]
    paired = np.abs(own[closest] - wanted) <= TONE_GAP
    return real[paired], candidates[closest[paired]]


class Controls:
    def __init__(self, study: Study) -> None:
        self.study, self.values = study, study.candidate_spectra[study.sample(MOST_COMPARED)]
        self.real = as_array(records_for(DEFAULT_METHOD, study.reference_for(DEFAULT_METHOD)))

    def tone_mix(self) -> pd.DataFrame:
        """By tone: its share of the candidates and of the reference, and the share of candidates accepted."""
        tones = tone_class(self.study.candidate_spectra)
        accepted = pd.DataFrame({method: self.study.accepted(method) for method in MAIN_METHODS}).groupby(tones).mean()
        sets = {"candidates": tones, "reference": tone_class(self.real)}
        shares = {name: pd.Series(own).value_counts(normalize=True) for name, own in sets.items()}
        return pd.DataFrame(shares).join(accepted).reindex(TONES)

    @cached_property
    def offsets(self) -> pd.DataFrame:
        """The share accepted of pairs of the same tone, as they are and with the surface taken away or added.

        The filters are fitted without the real records that they judge here. Columns are those records' tones.
        """
        rows, study = {}, self.study
        for method in MAIN_METHODS:
            training, test = study.split(records_for(method, study.reference_for(method)), "subject")
            detector, real = study.fit(method, training), as_array(test)
            pairs = {
                "real skin": (real, real),
                f"real skin less {SURFACE} points": (real - SURFACE, real - SURFACE),
                "candidates": same_tone_pairs(self.values, real),
                f"candidates plus {SURFACE} points": same_tone_pairs(self.values + SURFACE, real),
            }
            for name, (classed, judged) in pairs.items():
                groups = pd.Series(detector.accepts(judged), dtype=float).groupby(tone_class(classed))
                rows[f"{method}: {name}"] = groups.mean()[groups.size() >= FEWEST_COMPARED]
        return pd.DataFrame(rows).T.reindex(columns=TONES)

    def reasons(self) -> pd.DataFrame:
        """By tone: the default filter's commonest reason for candidates, and how often each of a pair gets it."""
        detector, rows = self.study.detector(DEFAULT_METHOD), {}
        real, paired = same_tone_pairs(self.values, self.real)
        control, own = (detector.explain(values, check_units=False)["reason"] for values in (real, paired))
        # A bump's width would split one fault into several.
        control, own = (reasons.str.replace(r" \(\d+-\d+ nm\)", "", regex=True) for reasons in (control, own))
        for tone, reasons in own.groupby(tone_class(real)):
            if len(given := reasons[reasons != ""]) >= FEWEST_COMPARED:
                reason = given.mode()[0]
                rows[tone] = reason, (reasons == reason).mean(), (control[reasons.index] == reason).mean()
        return pd.DataFrame.from_dict(rows, orient="index", columns=["Commonest reason", "Candidates", "Real skin"])

    @cached_property
    def departures(self) -> dict[str, dict[str, dict[str, pd.Series]]]:
        """By the BVCM's mean and by tone: the median departure of real skin, and of candidates of the same tones."""
        study = self.study
        quadratic = study.fit("two-stage", study.reference_records, model__mean="quadratic")
        return {
            "Linear": self._median_departures(study.detector("two-stage").departures),
            "Quadratic": self._median_departures(quadratic.departures),
        }

    @cached_property
    def _classed_pairs(self) -> dict[str, tuple[Array, Array]]:
        real, paired = same_tone_pairs(self.values, self.study.reference_spectra)
        melanin = melanin_index(real)
        classes = {name: (low <= melanin) & (melanin < high) for name, (low, high) in PATTERN_CLASSES.items()}
        return {name: (real[rows], paired[rows]) for name, rows in classes.items() if rows.sum() >= FEWEST_COMPARED}

    def _median_departures(self, departures: Callable[[Array], Array]) -> dict[str, dict[str, pd.Series]]:
        def median(values: Array) -> pd.Series:
            return pd.Series(np.median(departures(values), axis=0), WAVELENGTHS)

        return {
            f"{name} ({len(real):,})": {"Measured": median(real), "Candidates": median(paired)}
            for name, (real, paired) in self._classed_pairs.items()
        }

    def darkest_pattern(self, mean: str) -> pd.Series:
        """In the darkest panel: where the candidates depart most, by how much, and how real skin compares."""
        panels = list(self.departures[mean].values())
        if not panels:
            return pd.Series(np.nan, ["nm", "candidates", "real", "correlation", "pairs"])
        own, real = panels[-1]["Candidates"], panels[-1]["Measured"]
        nm = own.abs().idxmax()
        facts = {"nm": nm, "candidates": own[nm], "real": real[nm], "correlation": own.corr(real)}
        return pd.Series(facts | {"pairs": len(list(self._classed_pairs.values())[-1][0])})

    @cached_property
    def influence(self) -> pd.Series:
        """For the most telling parameters, the share of the variance in the default verdict that each explains."""
        parameters = self.study.simulator_parameters
        if len(parameters) < FEWEST_FOR_PARAMETERS:
            return pd.Series(dtype=float)
        return influence(parameters, self.study.accepted(DEFAULT_METHOD)).head(MOST_SHOWN_PARAMETERS)

    def acceptance_curves(self) -> dict[str, dict[str, pd.Series]]:
        """For each of those parameters and each filter, the share accepted against the mean value in each bin."""
        accepted, curves = pd.DataFrame({method: self.study.accepted(method) for method in MAIN_METHODS}), {}
        for name, column in self.study.simulator_parameters[self.influence.index].items():
            centres = column.groupby(quantile_bins(column, 15)).transform("mean")
            curves[str(name)] = dict(accepted.groupby(centres).mean().items())
        return curves
