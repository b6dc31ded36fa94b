"""Why the calibrated filter does not accept a spectrum, in words. No verdict depends on this."""

from enum import IntEnum

import numpy as np

from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.filters.verdicts import phrases
from skinsim.models.haemoglobin import EDGE_NM, SHIFTS, contrasts, detail, edge_shifts, usual_mark
from skinsim.models.skin_density import BUMPS, Departure

CLEAR_SHARE = 0.6  # a bump that explains this much of a wrong shape is named, whatever else it spoils


class Cause(IntEnum):
    SHIFTED_EDGE, NO_EDGE, GREY, BEND, HIGH, LOW = range(6)


def find_causes(values: Array, noise: Array, missed: Array, misshapen: Array, departure: Departure) -> Array:
    """The (cause, place) of each rejection; a place is a row in `BUMPS` or `SHIFTS`.

    `missed` has a row each for blood and redness. `misshapen` is where the density alone rejects.
    """
    faint = usual_mark(values) / 10
    clear_bump = misshapen & (departure.share > CLEAR_SHARE) & (np.linalg.norm(detail(values), axis=1) > faint)
    bloodless, grey = missed & ~clear_bump
    shifts = np.full(len(values), -1)
    shifts[bloodless] = edge_shifts(values[bloodless], noise[bloodless])
    in_order = {
        Cause.SHIFTED_EDGE: shifts >= 0,
        Cause.NO_EDGE: bloodless & (values @ contrasts(values.shape[1])[0] < faint + noise),
        Cause.GREY: grey,
        Cause.BEND: bloodless & ~misshapen,
        Cause.HIGH: departure.height > 0,
    }
    cause = np.select(list(in_order.values()), list(in_order), Cause.LOW)
    return np.array([cause, np.select([cause >= Cause.HIGH, shifts >= 0], [departure.bump, shifts], 0)])


def rejection_words(causes: Array, n_bands: int) -> Array:
    def wording(code: int, place: int) -> str:
        match cause := Cause(code):
            case Cause.SHIFTED_EDGE:
                return f"haemoglobin edge near {EDGE_NM + SHIFTS[place]} nm, not {EDGE_NM} nm"
            case Cause.NO_EDGE:
                return f"no haemoglobin edge near {EDGE_NM} nm"
            case Cause.GREY:
                return "too grey for any skin: hardly brighter at 680 than at 560 nm"
            case Cause.BEND:
                return f"an edge near {EDGE_NM} nm, but not haemoglobin's other bands"
        nm, bump = WAVELENGTHS[-n_bands:], BUMPS[place, -n_bands:]
        (first, last), peak = nm[bump >= 0.5][[0, -1]], nm[bump.argmax()]
        where = f"at {peak} nm" if first == last else f"around {peak} nm ({first}-{last} nm)"
        return f"too {cause.name.lower()} {where}"

    return phrases(wording, *causes)


def noise_words(excess: Array, too_noisy: Array) -> Array:
    """`excess` is the noise over that which would settle the verdict. It is rounded up to a power of two."""

    def wording(halvings: int, at_any_tone: int) -> str:
        where = "" if at_any_tone else " at this tone"
        return f"too noisy to judge{where}: 1/{2**halvings} of the noise should settle it"

    return phrases(wording, np.ceil(np.log2(np.maximum(excess, 2))).astype(int), too_noisy.astype(int))


def tone_words(gaps: Array, tone_range: Array) -> Array:
    span = "than anyone in the reference (MI {:.1f} to {:.1f})".format(*tone_range)
    return phrases(lambda darker: f"{'darker' if darker else 'lighter'} {span}", (gaps > 0).astype(int))
