"""Reading each newer format, small and large, against a plain read by the library that one would reach for."""

import io
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.io import loadmat, savemat

from benchmarks.measure import Row, seconds, watched
from skinsim import fit_filter
from skinsim.core.spectra import BANDS, WAVELENGTHS, Array, as_array
from skinsim.data.grid import Grid
from skinsim.data.issa import load_issa
from skinsim.data.tables import read_spectra

PIXELS = np.linspace(340, 1020, 2048).round(2)
FIVE_NM = np.arange(380, 781, 5)
MOST_EXTRA_SECONDS = 1.0  # beyond twice the plain read, which neither checks nor averages


class Case(NamedTuple):
    """`write(folder, spectra)` gives the path to read; a file parameters.csv beside it is joined."""

    name: str
    counts: tuple[int, ...]
    write: Callable[[Path, Array], Path]
    plain_read: Callable[[Path], object]


def _on(grid: Array, spectra: Array) -> Array:
    return (spectra @ np.array([np.interp(grid, WAVELENGTHS, unit) for unit in np.eye(len(BANDS))])).round(3)


def _text(table: Array, separator: str) -> str:
    return pd.DataFrame(table).to_csv(sep=separator, header=False, index=False)


def _saved(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def _cgats(folder: Path, spectra: Array) -> Path:
    fields = "\t".join(f"SPECTRAL_NM{band}" for band in BANDS)
    data = _text(spectra, "\t")
    return _saved(
        folder / "a.txt", f"CGATS.17\nBEGIN_DATA_FORMAT\n{fields}\nEND_DATA_FORMAT\nBEGIN_DATA\n{data}END_DATA\n"
    )


def _cary(folder: Path, spectra: Array) -> Path:
    columns = [column for spectrum in _on(FIVE_NM, spectra) for column in (FIVE_NM, spectrum)]
    names = "".join(f"s{number},," for number in range(len(spectra)))
    data = _text(np.transpose(columns), ",").replace("\n", ",\n")
    return _saved(folder / "a.csv", f"{names}\n{'Wavelength (nm),%R,' * len(spectra)}\n{data}\nMethod Log :\n")


def _exports(preamble: str, separator: str) -> Callable[[Path, Array], Path]:
    def write(folder: Path, spectra: Array) -> Path:
        text = preamble + _text(np.column_stack([PIXELS, _on(PIXELS, spectra[0])]), separator)
        files = [_saved(folder / f"s{number}.txt", text) for number in range(len(spectra))]
        return folder if len(files) > 1 else files[0]

    return write


def _read_exports(skipped: int, separator: str) -> Callable[[Path], object]:
    def read(path: Path) -> object:
        files = path.iterdir() if path.is_dir() else [path]
        return [pd.read_csv(file, sep=separator, skiprows=skipped, header=None) for file in files]

    return read


def _npz(folder: Path, spectra: Array) -> Path:
    np.savez_compressed(folder / "a.npz", wavelengths=FIVE_NM, reflectance=_on(FIVE_NM, spectra))
    return folder / "a.npz"


def _mat(folder: Path, spectra: Array) -> Path:
    savemat(folder / "a.mat", {"wavelengths": FIVE_NM, "reflectance": _on(FIVE_NM, spectra).T}, do_compression=True)
    return folder / "a.mat"


def _with_parameters(folder: Path, spectra: Array) -> Path:
    pd.DataFrame(spectra[:, :5] / 100, columns=list("abcde")).to_csv(folder / "parameters.csv", index=False)
    return _saved(folder / "a.csv", _text(spectra, ","))


def _read_cgats(path: Path) -> object:
    return pd.read_csv(io.StringIO(path.read_text().split("BEGIN_DATA\n")[1].removesuffix("END_DATA\n")), sep="\t")


CASES = (
    Case("CGATS", (10, 30_000), _cgats, _read_cgats),
    Case("Cary", (10, 1000), _cary, lambda path: pd.read_csv(path, skiprows=1, nrows=len(FIVE_NM))),
    Case("Ocean", (1, 300), _exports(">>>>>Begin Spectral Data<<<<<\n", "\t"), _read_exports(1, "\t")),
    Case("Avantes", (1, 300), _exports("Wave   ;Reflectance\n[nm]   ;[%]\n", ";"), _read_exports(2, ";")),
    Case("JASCO", (1, 300), _exports("YUNITS\tREFLECTANCE\nXYDATA\n", "\t"), _read_exports(2, "\t")),
    Case(".npz", (10, 30_000), _npz, lambda path: dict(np.load(path))),
    Case(".mat", (10, 30_000), _mat, loadmat),
    Case("--parameters", (10, 30_000), _with_parameters, lambda path: list(map(pd.read_csv, path.parent.iterdir()))),
)


def formats() -> Iterator[Row]:
    """A row for each format and size: `read_spectra`, with the whole `skinsim check` after it."""
    skin = as_array(load_issa()).round(2)
    for case in CASES:
        for count in case.counts:
            with tempfile.TemporaryDirectory() as scratch:
                (folder := Path(scratch) / "in").mkdir()
                yield _timed(case, case.write(folder, np.resize(skin, (count, len(BANDS)))), count, Path(scratch))


def passband() -> Iterator[Row]:
    """ISSA's spectra drawn on finer grids and averaged back should pass as often as they do at 10 nm."""
    skin, detector = as_array(load_issa())[::5], fit_filter()
    random, usual = np.random.default_rng(0), detector.accepts(skin).mean()
    for step, noise in ((5, 0), (1, 0), (0.4, 0.4)):
        grid = Grid(np.arange(390, 710.01, step))
        fine = _on(grid.nm, skin) + random.normal(0, noise, (len(skin), len(grid.nm)))
        accepted = detector.accepts(grid.bands(fine.T)[0].T).mean()
        yield Row(
            f"Real skin at {step} nm, noise SD {noise}",
            f"{len(skin):,} spectra",
            f"{accepted:.1%} accepted",
            f"{usual:.1%} at 10 nm",
            f"{100 * (accepted - usual):+.1f} points",
            "within 2 points",
            bool(abs(accepted - usual) <= 0.02),
        )


def _timed(case: Case, path: Path, count: int, scratch: Path) -> Row:
    parameters = next(path.parent.glob("parameters.csv"), None)
    assert len(read_spectra(path, parameters=parameters)) == count
    ours = seconds(lambda: read_spectra(path, parameters=parameters), 3)
    plain = seconds(lambda: case.plain_read(path), 3)
    options = ["--parameters", str(parameters)] if parameters else []
    command = watched([sys.executable, "-m", "skinsim", "check", path, *options, "-o", scratch / "out.parquet"])
    return Row(
        f"Read {case.name}",
        f"{count:,} spectra" if count > 1 else "one spectrum",
        f"{1000 * ours:.0f} ms; check {command.seconds:.1f} s",
        f"plain read {1000 * plain:.1f} ms",
        f"{ours / plain:.1f}× the time",
        f"at most 2×, plus {MOST_EXTRA_SECONDS:g} s",
        ours <= 2 * plain + MOST_EXTRA_SECONDS,
    )
