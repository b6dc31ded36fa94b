"""Two simulators to show matching on, besides BioSkin: one with physics, and a control with none."""

from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd

from skinsim.core.spectra import WAVELENGTHS, Seed, as_table

_PACKAGE = Path(__file__).parents[1]


def kubelka_munk_source() -> Path:
    """examples/kubelka_munk.py, which a wheel carries inside the package and a clone beside it."""
    inside, beside = (folder / "examples" / "kubelka_munk.py" for folder in (_PACKAGE, _PACKAGE.parent))
    return inside if inside.is_file() else beside


@cache
def kubelka_munk() -> ModuleType:
    """That file as a module, with `draw(n, seed)` and `simulate(parameters, surface=False)`."""
    spec = spec_from_file_location("kubelka_munk", kubelka_munk_source())
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def draw_curves(n: int, seed: Seed) -> pd.DataFrame:
    """Parameters of `power_curves` that span skin's tones."""
    values = np.random.default_rng(seed).uniform([5, 0.1, 0.4], [70, 0.8, 3], (n, 3))
    return pd.DataFrame(values, columns=["red", "blue_share", "power"])


def power_curves(parameters: pd.DataFrame) -> pd.DataFrame:
    """Curves that rise from blue to red as a power of the wavelength, and know nothing of pigments."""
    red, blue_share, power = (parameters[[name]].to_numpy() for name in ("red", "blue_share", "power"))
    rise = ((WAVELENGTHS - WAVELENGTHS[0]) / np.ptp(WAVELENGTHS)) ** power
    return parameters.join(as_table(red * (blue_share + (1 - blue_share) * rise)).set_axis(parameters.index))
