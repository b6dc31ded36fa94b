"""What a spectrum looks like: CIELAB, the individual typology angle and sRGB, under D65 for the 2° observer."""

import warnings

import numpy as np
import pandas as pd

from skinsim.core.spectra import WAVELENGTHS, Spectra, as_array

# Importing colour changes NumPy's print options, and warns of optional packages that are not needed here.
with np.printoptions(), warnings.catch_warnings(action="ignore"):
    import colour


def colours(spectra: Spectra) -> pd.DataFrame:
    """L*, a*, b*, ITA in degrees and an sRGB hex code for each spectrum in percent.

    Sums run over the 31 bands, and the white is a perfect diffuser on the same bands, as in ISSA's own
    colorimetry. ITA = arctan((L* − 50) / b*). A spectrum with a value that is not finite has no colour.

    >>> colours(np.full((1, 31), 18.42)).loc[0, ["L*", "srgb"]].tolist()  # doctest: +ELLIPSIS
    [np.float64(50.00...), '#777777']
    """
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][WAVELENGTHS]
    weights = observer * colour.SDS_ILLUMINANTS["D65"][WAVELENGTHS][:, None]
    values = as_array(spectra)
    known = np.isfinite(values).all(axis=1)
    xyz = np.where(known[:, None], values, 0) / 100 @ weights / weights[:, 1].sum()
    white = colour.XYZ_to_xy(weights.sum(axis=0))
    table = pd.DataFrame(colour.XYZ_to_Lab(xyz, white), columns=["L*", "a*", "b*"])
    table["ita"] = np.degrees(np.arctan((table["L*"] - 50) / table["b*"]))
    rgb = np.rint(255 * colour.XYZ_to_sRGB(xyz, white).clip(0, 1)).astype(int)
    table["srgb"] = [f"#{code:06x}" for code in rgb @ [65536, 256, 1]]
    return table.where(pd.Series(known), axis=0)
