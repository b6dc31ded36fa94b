"""The pretrained decoder of Meta's BioSkin (see data/files/CREDITS.md)."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from skinsim.core.errors import InputError
from skinsim.core.spectra import BLOCK, Array, as_table
from skinsim.data.bioskin import PARAMETERS
from skinsim.data.issa import FILES

DECODER = FILES / "bioskin_decoder.npz"
# What the network was trained on.
LIMITS = dict(zip(PARAMETERS, [(0.001, 1.0), (0.001, 1.0), (10.0, 350.0), (0.0, 1.0), (0.0, 1.0)], strict=True))


def run_bioskin(parameters: pd.DataFrame | Mapping[str, ArrayLike]) -> pd.DataFrame:
    """BioSkin's diffuse reflectance in percent, smoothed like the shipped spectra, beside its five parameters.

    `parameters` holds `melanin_fraction` and `blood_fraction` (0.001 to 1), `thickness_um` (10 to 350), and
    `blood_oxygenation` and `melanin_type_ratio` (0 to 1). A mapping may give a single number for any of them.
    """
    table = _checked(parameters)
    melanin, blood, thickness, oxygenation, type_ratio = table.to_numpy().T
    inputs = np.column_stack([melanin ** (1 / 3), blood ** (1 / 4), (thickness - 10) / 340, type_ratio, oxygenation])
    blocks = np.split(inputs.astype(np.float32), range(BLOCK, len(inputs), BLOCK))
    return table.join(as_table(100 * np.vstack([_decode(block) for block in blocks])).set_axis(table.index))


def _checked(parameters: pd.DataFrame | Mapping[str, ArrayLike]) -> pd.DataFrame:
    if missing := [name for name in PARAMETERS if name not in parameters]:
        raise InputError(f"BioSkin needs the parameters {', '.join(PARAMETERS)}; {missing[0]} is missing.")
    try:
        columns = np.broadcast_arrays(*(np.atleast_1d(np.asarray(parameters[name], float)) for name in PARAMETERS))
        table = pd.DataFrame(dict(zip(PARAMETERS, columns, strict=True)), getattr(parameters, "index", None))
    except (TypeError, ValueError) as error:
        raise InputError(f"BioSkin's parameters must be numbers, in columns of one length ({error}).") from error
    for name, (low, high) in LIMITS.items():
        if not (inside := table[name].between(low - 1e-6, high + 1e-6)).all():
            value = table[name].iloc[inside.argmin()]
            raise InputError(f"BioSkin knows {name} from {low:g} to {high:g}; row {inside.argmin() + 1} has {value:g}.")
    return table


def _decode(inputs: Array) -> Array:
    network = _network()
    hidden = np.tanh(inputs @ network["w1"].T + network["b1"])
    hidden = np.tanh(hidden @ network["w2"].T + network["b2"])
    return expit(hidden @ network["w3"].T + network["b3"]) @ network["smoothing"].T


@cache
def _network() -> dict[str, Array]:
    with np.load(DECODER) as stored:
        network = dict(stored)
    return network | {name: network[name] * network[f"{name}_step"] for name in ("w2", "w3")}
