"""Known spectra, and ways of writing them as people and instruments do."""

import numpy as np
import pandas as pd

from skinsim.core.spectra import BANDS, WAVELENGTHS
from skinsim.data.issa import load_issa

SKIN = load_issa()[BANDS].to_numpy()[[5, 900, 4000, 9000]].round(2)
IDS = ["s1", "s2", "s3", "s4"]
WIDE = pd.concat([pd.Series(IDS, name="id"), pd.DataFrame(SKIN, columns=BANDS)], axis=1)
LONG = WIDE.melt("id", var_name="wavelength", value_name="reflectance")
FINE = np.arange(380, 720, 0.74).round(2)
FINE_SKIN = np.interp(FINE, WAVELENGTHS, SKIN[0]).round(3)


def lines(*rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def down(*columns, separator=","):
    return lines(*zip(*columns, strict=True), separator=separator)


def saved(path, content):
    """Text, bytes or a table as a file; a function writes the file itself."""
    if isinstance(content, pd.DataFrame):
        content.to_csv(path, index=False)
    elif isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    else:
        content(path)
    return path


def assert_holds(table, spectra, ids=None):
    """Averaging a finer copy of a 10 nm spectrum rounds its corners by a few tenths of a point."""
    is_averaged = "averaged" in table.attrs["description"]
    np.testing.assert_allclose(table[BANDS], spectra, atol=0.7 if is_averaged else 1e-6)
    assert ids is None or list(table["id"]) == ids
