"""Rebuild the files that skinsim ships from their originals.

python examples/rebuild_data.py ISSA_WORKBOOK BIOSKIN_FOLDER DECODER_WEIGHTS.npz
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import savgol_filter

from skinsim import WAVELENGTHS, read_bioskin
from skinsim.data.bioskin import GRID
from skinsim.data.issa import FILES, read_issa_workbook


def compact_decoder(weights: dict[str, Any]) -> dict[str, Any]:
    """Only the outputs that reach the 31 bands, and the two large matrices as 16-bit multiples of a step."""
    once = savgol_filter(np.eye(len(GRID)), 15, 3, axis=0)
    smoothing = (once @ once)[np.searchsorted(GRID, WAVELENGTHS)]
    used = smoothing.any(axis=0)
    compact = weights | {"w3": weights["w3"][used], "b3": weights["b3"][used], "smoothing": smoothing[:, used]}
    for name in ("w2", "w3"):
        compact[f"{name}_step"] = step = np.abs(compact[name]).max(axis=1, keepdims=True) / np.iinfo(np.int16).max
        compact[name] = np.round(compact[name] / step).astype(np.int16)
    return compact


if __name__ == "__main__":
    workbook, folder, weights = map(Path, sys.argv[1:])
    tables = {
        "issa": read_issa_workbook(workbook),
        "bioskin": read_bioskin(folder),
        "bioskin_swapped": read_bioskin(folder, spectra="spectra_swapped.csv.gz"),
    }
    for name, table in tables.items():
        table.to_parquet(FILES / f"{name}.parquet", compression="zstd", compression_level=19)
    np.savez_compressed(FILES / "bioskin_decoder.npz", **compact_decoder(dict(np.load(weights))))
