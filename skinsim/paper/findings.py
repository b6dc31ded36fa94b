"""The diagnosis of one study's candidates, as the tables that the paper shows."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.indices import CLASS_EDGES, melanin_index, tone_class
from skinsim.core.people import held_out
from skinsim.core.spectra import Array, is_physical
from skinsim.filters.base import VERDICTS
from skinsim.models.bvcm.model import BVCM
from skinsim.paper.study import Study
from skinsim.simulators import parameters as ranges
from skinsim.simulators import reach, rejections

MAIN_METHODS = ("two-stage", "calibrated")
FEWEST_FOR_PARAMETERS, MOST_SHOWN_PARAMETERS = 100, 6
FEWEST_ACCEPTED = 10  # ranges drawn around fewer would follow chance


class Diagnosis:
    """Rejected means not accepted by the two-stage filter, unless a method is named."""

    def __init__(self, study: Study) -> None:
        self.study, self.values, self.accepted = study, study.candidate_spectra, study.accepted("two-stage")
        self.usable, self.tones = is_physical(self.values), tone_class(self.values)
        self.outcomes = rejections.outcomes(self.values, study.verdicts("two-stage"))
        self.rejected = np.flatnonzero(self.usable & ~self.accepted)
        # Dark is the darkest tone class, or the reference's own dark end if it hardly reaches that class.
        dark_end = np.quantile(melanin_index(study.reference_records), max(0.95, 1 - 30 / len(study.reference_records)))
        self.dark_from = min(CLASS_EDGES[2], int(dark_end))
        self.has_parameters = study.simulator_parameters.shape[1] > 0 and len(self.values) >= FEWEST_FOR_PARAMETERS

    def dark_skin_bounds(self) -> pd.DataFrame:
        """Ever stricter counts of the rejections that missing dark skin could explain."""
        study, melanin = self.study, melanin_index(self.values)
        dark, darkest = melanin >= self.dark_from, melanin_index(study.reference_records).max()
        cases = {
            "All rejections": self.usable,
            f"Dark: MI ≥ {self.dark_from}": dark,
            f"Darker than every reference record: MI > {darkest:.0f}": melanin > darkest,
            "Dark, and not rejected by the calibrated filter": dark
            & (study.verdicts("calibrated")["verdict"] != "rejected"),
        }
        counts = pd.Series({name: np.asarray(case)[self.rejected].sum() for name, case in cases.items()})
        return pd.DataFrame({"Candidates": counts, "Share": counts / len(self.rejected)})

    def without_dark_people(self) -> pd.DataFrame:
        """Verdicts on real dark skin and on equally dark candidates, once the reference loses its dark people."""
        study = self.study
        real = melanin_index(study.reference_records)
        remaining = study.reference_records[~np.isin(study.people, study.people[real >= self.dark_from])]
        sets = {
            "Real dark skin": study.reference_spectra,
            "Candidates as dark": self.values[self.usable],
            "As dark with 3 points added": self.values[self.usable] + 3,
        }
        for name, values in sets.items():
            sets[name] = values[pd.Series(melanin_index(values)).between(self.dark_from, real.max())]
        table = pd.DataFrame(np.nan, index=list(sets), columns=VERDICTS[:3])
        with suppress(InputError):  # too few people may remain
            detector = study.fit("calibrated", remaining)
            for name, values in sets.items():
                table.loc[name] = detector.explain(values, check_units=False)["verdict"].value_counts(normalize=True)
        return table.assign(spectra=[len(values) for values in sets.values()])

    @cached_property
    def departures(self) -> Array:
        return self.study.detector("two-stage").departures(self.values[self.rejected])

    @cached_property
    def patterns(self) -> list[rejections.Pattern]:
        return rejections.find_patterns(self.departures, self.study.seed)

    def pattern_table(self) -> pd.DataFrame:
        """A column per pattern; ranges run from the 5th to the 95th percentile."""
        facts = pd.concat(
            [self.study.verdicts("two-stage")[["melanin_index", "erythema_index"]], self.shown_parameters],
            axis=1,
        )
        reasons, columns = self.study.verdicts("calibrated")["reason"], {}
        for number, pattern in enumerate(self.patterns, 1):
            rows = self.rejected[pattern.members]
            columns[f"Pattern {number}"] = {
                "Spectra": f"{len(rows):,}",
                "Largest departure": f"too {pattern.direction} at {pattern.wavelength} nm",
                "The calibrated filter's commonest reason": reasons.iloc[rows].replace("", "accepted").mode()[0],
                "Outside the range": f"{np.mean(self.outcomes[rows] == 'Outside the range'):.0%}",
            } | {
                name: "{:.3g}–{:.3g}".format(*column.quantile([0.05, 0.95]))
                for name, column in facts.iloc[rows].items()
            }
        return pd.DataFrame(columns)

    @cached_property
    def influence(self) -> pd.Series:
        return ranges.influence(self.study.simulator_parameters, self.accepted)

    @property
    def shown_parameters(self) -> pd.DataFrame:
        return self.study.simulator_parameters[self.influence.index[:MOST_SHOWN_PARAMETERS]]

    def acceptance_curves(self) -> dict[str, dict[str, pd.Series]]:
        """For each parameter and filter, the share accepted against the mean value in each bin."""
        accepted = pd.DataFrame({method: self.study.accepted(method) for method in MAIN_METHODS})
        centres = {
            name: column.groupby(ranges.quantile_bins(column, 15)).transform("mean")
            for name, column in self.shown_parameters.items()
        }
        return {str(name): dict(accepted.groupby(centre).mean().items()) for name, centre in centres.items()}

    @cached_property
    def tested(self) -> Array:
        """The half of the candidates that plays no part in choosing the ranges."""
        return held_out(np.arange(len(self.values)), 0.5, self.study.seed)

    @cached_property
    def recommended(self) -> ranges.Ranges:
        if not self.has_parameters or self.accepted[~self.tested].sum() < FEWEST_ACCEPTED:
            return {}
        parameters, accepted, tones = (
            whole[~self.tested] for whole in (self.study.simulator_parameters, self.accepted, self.tones)
        )
        strongest = ranges.influence(parameters, accepted).index[:20]
        return ranges.recommend_ranges(parameters[strongest], accepted, tones, self.study.settings.target_acceptance)

    def range_trial(self) -> pd.DataFrame:
        """The held-out candidates, all and within the recommended ranges."""
        inside = ranges.within(self.study.simulator_parameters, self.recommended)
        columns = {}
        for name, rows in {"Whole range": self.tested, "Recommended": self.tested & inside}.items():
            tones = pd.Series(self.tones[rows & self.accepted]).value_counts(normalize=True, sort=False)
            columns[name] = {
                "Share of the candidates": rows.sum() / self.tested.sum(),
                **{
                    f"Accepted, {method}": pd.Series(self.study.accepted(method)[rows]).mean()
                    for method in MAIN_METHODS
                },
                **{f"Of the accepted, {tone}": share for tone, share in tones.items()},
                "Real people reached": self._reach(self.values[rows & self.usable])["All"],
            }
        return pd.DataFrame(columns)

    @cached_property
    def missing_offset(self) -> float:
        return rejections.missing_offset(self.quadratic, self.values[self.study.sample(4000)])

    def offsets_by(self, values: Array, groups: pd.Series | pd.Categorical) -> pd.Series:
        """The same estimate within each group of at least 20 spectra."""
        parts = pd.DataFrame(values).groupby(pd.Categorical(groups))
        offsets = {
            name: rejections.missing_offset(self.quadratic, part.to_numpy()) for name, part in parts if len(part) >= 20
        }
        return pd.Series(offsets, dtype=float)

    @cached_property
    def quadratic(self) -> BVCM:
        return self.study.model(self.study.reference_records, mean="quadratic")

    @cached_property
    def _radii(self) -> Array:
        return self.study.store.call(
            "neighbourhoods", reach.neighbourhood_radii, self.study.reference_spectra, self.study.people
        )

    def _reach(self, simulated: Array) -> pd.Series:
        hits = self.study.store.call("reach", reach.reached, self.study.reference_spectra, self._radii, simulated)
        return reach.share_of_people(hits, self.study.people, tone_class(self.study.reference_spectra))

    def reach_table(self) -> pd.DataFrame:
        """The share of real people, by tone, with a spectrum of each set in their neighbourhood."""
        study = self.study
        baseline = study.store.call(
            "real-reach", reach.reached_by_real_people, study.reference_spectra, study.people, study.seed
        )
        columns = {
            "Other real people": reach.share_of_people(baseline, study.people, tone_class(study.reference_spectra)),
            "All candidates": self._reach(self.values[self.usable]),
            "Accepted candidates": self._reach(self.values[self.accepted]),
            f"All, offset by {self.missing_offset:+g}": self._reach(self.values[self.usable] + self.missing_offset),
        }
        return pd.DataFrame(columns)
