"""Skin as two Kubelka-Munk layers under a reflecting surface: melanin in the epidermis, over a deep dermis with blood.

The absorption of eumelanin and bloodless tissue is Jacques's, and of pheomelanin Donner and Jensen's. docs/fit.md has
the equations.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinsim.core.errors import InputError
from skinsim.core.pigments import extinction
from skinsim.core.spectra import WAVELENGTHS, Array, as_table


class Parameter(NamedTuple):
    default: float
    low: float
    high: float


PARAMETERS = {
    "melanin": Parameter(4, 0, 400),  # µm: the epidermis's thickness times the share of it that melanosomes fill
    "blood": Parameter(0.015, 0, 1),  # share of the dermis
    "oxygenation": Parameter(0.7, 0, 1),  # share of the haemoglobin
    "carotene": Parameter(0.5, 0, 20),  # per cm: the dermis's absorption at carotene's peak
    "melanin_slope": Parameter(3.7, 1, 8),  # at 550 nm, eumelanin absorbs as the wavelength to minus this power
    "melanin_bend": Parameter(0, -15, 15),  # how fast that power grows towards the blue
    "melanin_detail": Parameter(0, -2, 3),  # how much it has of the fine structure of extracted melanin's tables
    "melanin_gaps": Parameter(0, 0, 0.3),  # share of the light that passes between the melanin to the dermis
    "scattering": Parameter(55, 5, 300),  # per cm: reduced scattering at 500 nm
    "scattering_power": Parameter(1.7, 0, 4),  # it falls as the wavelength to minus this power
    "thickness_um": Parameter(75, 5, 400),  # of the epidermis
    "baseline": Parameter(0.7, 0, 10),  # absorption of bloodless tissue, as a multiple of Jacques's
    "surface": Parameter(2.5, 0, 10),  # percent of the light that the surface reflects outwards
    "passband_nm": Parameter(15, 0, 25),  # the instrument's, as a full width at half height
    "internal_reflection": Parameter(0.65, 0, 0.9),  # share of the light from inside that the surface sends back
    "melanin_path": Parameter(1.2, 1, 2),  # light's way through melanin, over the direct one; 2 if fully diffuse
    "pheomelanin": Parameter(0, 0, 1),  # share of the melanin
}
ROWS_AT_ONCE = 256  # their temporaries fit the processor's cache

NM = np.arange(385.0, 716, 5)
_MELANIN_LOG, _SCATTERING_LOG = np.log(550 / NM), np.log(500 / NM)
_EUMELANIN_AT_550, _PHEOMELANIN = 6.6e11 * 550**-3.33, 2.9e15 * NM**-4.75
_MEASURED, _AT = np.log(2 * extinction("eumelanin", NM) + extinction("pheomelanin", NM)), np.log(NM.clip(400, 700))
_DETAIL = _MEASURED - np.polynomial.Polynomial.fit(_AT, _MEASURED, 2)(_AT)  # what a bent power law leaves of them
_TISSUE = 0.244 + 85.3 * np.exp(-(NM - 154) / 66.2)
# Whole blood has 150 g of haemoglobin a litre, at 64,500 g a mole.
_OXY, _DEOXY = (2.303 * 150 / 64_500 * extinction(f"{kind}haemoglobin", NM) for kind in ("oxy", "deoxy"))
# The table is for a solution, and only noise beyond 530 nm. Measured skin is fitted best with it 15 nm to the red.
_CAROTENE = extinction("beta_carotene", NM - 15) / extinction("beta_carotene").max() * (NM - 15 < 530)
_CENTRES = slice(3, -3, 2)  # the 31 bands
_POINTS, _TRIANGLES = (np.maximum(1 - np.abs(NM[:, None] - WAVELENGTHS) / width, 0) for width in (5, 20))
_BLUR = (_TRIANGLES / _TRIANGLES.sum(axis=0) - _POINTS) / 20**2  # a passband's effect grows as its width squared


def simulate(parameters: pd.DataFrame | Mapping[str, ArrayLike]) -> pd.DataFrame:
    """The given parameters, beside the reflectance that they give, in percent at 400, 410, ..., 700 nm.

    Any of `PARAMETERS` that is left out takes its default, and a mapping may give single numbers. A table's other
    columns are ignored, but for `id`. A row with a missing value gives a missing spectrum.

    >>> simulate({"melanin": [1, 30], "blood": 0.02}).shape
    (2, 33)
    """
    table = _checked(parameters)
    columns = {name: table[[name]].to_numpy() for name in PARAMETERS if name in table}
    values = np.empty((len(table), len(WAVELENGTHS)))
    for start in range(0, len(table), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        values[rows] = reflectance({name: column[rows] for name, column in columns.items()})[0]
    return pd.concat([table, as_table(values).set_axis(table.index)], axis=1)


def _checked(parameters: pd.DataFrame | Mapping[str, ArrayLike]) -> pd.DataFrame:
    """The model's columns as numbers, after any `id`."""
    try:
        if isinstance(parameters, Mapping):  # pandas repeats single numbers, if it is given a length
            table = pd.DataFrame(parameters, None if any(map(np.ndim, parameters.values())) else [0])
        else:
            table = pd.DataFrame([parameters] if isinstance(parameters, pd.Series) else parameters)
        names = [name for name in PARAMETERS if name in table]
        unknown, table = table.columns.drop([*names, "id"], errors="ignore"), table.filter(["id", *names])
        table = table.astype(dict.fromkeys(names, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"The parameters must be numbers, in columns of one length ({error}).") from error
    if not names or (len(unknown) and isinstance(parameters, Mapping)):
        raise InputError(f"The model's parameters are {', '.join(PARAMETERS)}; got {list(unknown[:3])}.")
    for name in names:
        _, low, high = PARAMETERS[name]
        if len(outside := table[name][(table[name] < low) | (table[name] > high)]):
            raise InputError(f"The model takes {name} from {low:g} to {high:g}, but not {outside.iloc[0]:g}.")
    return table


def reflectance(given: Mapping[str, Array], by: Sequence[str] = ()) -> tuple[Array, Array]:
    """Spectra for parameters shaped (row, 1), and their derivatives `by` some of them, shaped (row, name, band)."""
    ones = np.ones_like(next(iter(given.values())))
    skin = {name: given.get(name, parameter.default * ones) for name, parameter in PARAMETERS.items()}
    load, thickness, blood = skin["melanin"] / 1e4, skin["thickness_um"] / 1e4, skin["blood"]
    power = skin["melanin_slope"] + skin["melanin_bend"] * (_MELANIN_LOG / 2)
    eumelanin = (
        (1 - skin["pheomelanin"]) * _EUMELANIN_AT_550 * np.exp(power * _MELANIN_LOG + skin["melanin_detail"] * _DETAIL)
    )
    melanosomes, path = eumelanin + skin["pheomelanin"] * _PHEOMELANIN, skin["melanin_path"]
    haemoglobin = _DEOXY + skin["oxygenation"] * (_OXY - _DEOXY)
    tissue, unpigmented = skin["baseline"] * _TISSUE + 1e-9, np.maximum(thickness - load, 0)
    scatters = 0.75 * skin["scattering"] * np.exp(skin["scattering_power"] * _SCATTERING_LOG)

    # Kubelka and Munk's K is twice the absorption coefficient, and S is `scatters`. The dermis is endless, so only its
    # K / S counts. For the epidermis, k and s are K and S times its thickness.
    ratio = 2 * (blood * haemoglobin + (1 - blood) * tissue + skin["carotene"] * _CAROTENE) / scatters
    root = np.sqrt(ratio * (ratio + 2))
    dermis = 1 / (1 + ratio + root)
    k, s = path * load * melanosomes + 2 * unpigmented * tissue, scatters * thickness
    rate = np.sqrt(k * (k + 2 * s))
    c = rate / np.tanh(rate)
    divisor = c + k + s - s * dermis
    body = (s + dermis * (c - k - s)) / divisor
    mixed = body + (gaps := skin["melanin_gaps"]) * (dermis - body)
    inner, entering, width = skin["internal_reflection"], 100 - skin["surface"], skin["passband_nm"]
    trapped = 1 / (1 - inner * mixed)  # Saunderson's correction
    escaping = (1 - inner) * mixed * trapped
    fine = skin["surface"] + entering * escaping

    def banded(values: Array) -> Array:
        return values[:, _CENTRES] + width**2 * (values @ _BLUR)

    if not by:
        return banded(fine), np.empty((len(fine), 0, len(WAVELENGTHS)))
    by_mixed = entering * (1 - inner) * trapped**2
    common = by_mixed * (1 - gaps) / divisor
    through_c = (dermis - body) * (1 + c * (1 - c) / rate**2)
    by_k, by_s = common * (through_c * (k + s) - dermis - body), common * (through_c * k + (1 - dermis) * (1 - body))
    by_ratio = (common * (k + s - c - s * body) - by_mixed * gaps) * dermis / root
    by_dermal, by_log_scatters = 2 * by_ratio / scatters, by_s * s - by_ratio * ratio
    by_unpigmented, by_power = 2 * by_k * tissue * (unpigmented > 0), path * load * by_k * eumelanin * _MELANIN_LOG
    slopes = {
        "melanin": (path * by_k * melanosomes - by_unpigmented) / 1e4,
        "blood": by_dermal * (haemoglobin - tissue),
        "oxygenation": by_dermal * blood * (_OXY - _DEOXY),
        "carotene": by_dermal * _CAROTENE,
        "melanin_slope": by_power,
        "melanin_bend": by_power * (_MELANIN_LOG / 2),
        "melanin_detail": path * load * by_k * eumelanin * _DETAIL,
        "melanin_gaps": by_mixed * (dermis - body),
        "scattering": by_log_scatters / skin["scattering"],
        "scattering_power": by_log_scatters * _SCATTERING_LOG,
        "thickness_um": (by_unpigmented + by_s * scatters) / 1e4,
        "baseline": (2 * unpigmented * by_k + by_dermal * (1 - blood)) * _TISSUE,
        "surface": 1 - escaping,
    }
    rows = [2 * width * (fine @ _BLUR) if name == "passband_nm" else banded(slopes[name]) for name in by]
    return banded(fine), np.stack(rows, axis=1)
