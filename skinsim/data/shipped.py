"""Rebuild the shipped tables: python -m skinsim.data.shipped WORKBOOK BIOSKIN_FOLDER."""

import sys
from pathlib import Path

from skinsim.data.bioskin import read_bioskin
from skinsim.data.issa import FILES, read_issa_workbook

if __name__ == "__main__":
    workbook, folder = map(Path, sys.argv[1:])
    tables = {
        "issa": read_issa_workbook(workbook),
        "bioskin": read_bioskin(folder),
        "bioskin_swapped": read_bioskin(folder, spectra="spectra_swapped.csv.gz"),
    }
    for name, table in tables.items():
        table.to_parquet(FILES / f"{name}.parquet", compression="zstd", compression_level=19)
