"""Which of its faults the calibrated filter names for a spectrum, and in what words. No verdict depends on this."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.filters.verdicts import phrases
from skinsim.models.haemoglobin import EDGE_NM, SHIFTS, edge_shifts, measure_edge, with_typical_edge
from skinsim.models.skin_density import BUMPS, Departure

QUIET = 0.08  # points; a spectrum without noise can have this much fine detail of its own
CLEAR_SHARE = 0.6  # a bump that explains this much of a wrong shape is named, whatever else it spoils


class Cause(IntEnum):
    DARKER, LIGHTER, NOISE, HIDDEN_EDGE, SHIFTED_EDGE, NO_EDGE, ODD_EDGE, GREY, HIGH, LOW = range(10)


_WORDS = {
    Cause.NOISE: "too noisy to judge",
    Cause.HIDDEN_EDGE: f"too noisy to judge at this tone: noise hides any haemoglobin edge near {EDGE_NM} nm",
    Cause.NO_EDGE: f"no haemoglobin edge near {EDGE_NM} nm",
    Cause.ODD_EDGE: f"the edge near {EDGE_NM} nm is not shaped like haemoglobin's",
    Cause.GREY: "too grey for any skin: hardly brighter at 680 than at 560 nm",
}


class Causes(NamedTuple):
    """One entry per spectrum."""

    cause: Array
    place: Array  # the row in `BUMPS` or `SHIFTS`, for the causes that have one
    height: Array  # of the bump, in √points at the covered tone

    def words(self, tone_range: Array) -> Array:
        def wording(code: int, place: int) -> str:
            match cause := Cause(code):
                case Cause.DARKER | Cause.LIGHTER:
                    span = "MI {:.1f} to {:.1f}".format(*tone_range)
                    return f"{cause.name.lower()} than anyone in the reference ({span})"
                case Cause.SHIFTED_EDGE:
                    return f"haemoglobin edge near {EDGE_NM + SHIFTS[place]} nm, not {EDGE_NM} nm"
                case Cause.HIGH | Cause.LOW:
                    first, last = WAVELENGTHS[BUMPS[place] >= 0.5][[0, -1]]
                    peak = WAVELENGTHS[BUMPS[place].argmax()]
                    where = f"at {peak} nm" if first == last else f"around {peak} nm ({first}-{last} nm)"
                    return f"too {cause.name.lower()} {where}"
            return _WORDS[cause]

        return phrases(wording, self.cause, self.place)

    def mended(self, values: Array, covered: Array, smoothed: Array) -> Array:
        """Each spectrum without its named fault, given the same at a covered tone and without noise."""
        cause = self.cause[:, None]
        cases = [cause <= Cause.LIGHTER, cause == Cause.NOISE, cause <= Cause.GREY]
        roots = np.maximum(np.sqrt(covered) - self.height[:, None] * BUMPS[self.place], 0)
        without_bump = roots**2 * values / covered
        return np.select(cases, [covered, smoothed, with_typical_edge(values)], without_bump)


def find_causes(
    values: Array, noise: Array, penalised: Array, misshapen: Array, departure: Departure, uncovered_gaps: Array
) -> Causes:
    """`penalised` has a row each for the edge, greyness and noise; `misshapen` is where the density alone rejects."""
    edge, (edge_fails, grey, noisy) = measure_edge(values, noise), penalised
    has_detail = np.hypot(edge.height, edge.misfit) > 1
    clear_bump = misshapen & has_detail & (departure.share > CLEAR_SHARE)
    edge_fails, noisy = edge_fails & ~clear_bump, noisy & ~clear_bump
    shifts = np.full(len(values), -1)
    shifts[edge_fails] = edge_shifts(values[edge_fails], noise[edge_fails])
    could_be_hidden = (noise > QUIET) & (edge._replace(height=edge.height + 3 * edge.error).evidence > 1)
    in_order = {
        Cause.DARKER: uncovered_gaps > 0,
        Cause.LIGHTER: uncovered_gaps < 0,
        Cause.NOISE: noisy,
        Cause.SHIFTED_EDGE: shifts >= 0,
        Cause.HIDDEN_EDGE: edge_fails & ~misshapen & ~grey & could_be_hidden,
        Cause.NO_EDGE: edge_fails & (edge.height < 1),
        Cause.GREY: grey,
        Cause.ODD_EDGE: edge_fails & ~misshapen,
        Cause.HIGH: departure.height > 0,
    }
    cause = np.select(list(in_order.values()), list(in_order), Cause.LOW)
    place = np.select([cause >= Cause.HIGH, cause == Cause.SHIFTED_EDGE], [departure.bump, shifts], 0)
    return Causes(cause, place, departure.height)
