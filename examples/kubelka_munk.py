"""A two-layer Kubelka-Munk model of skin: melanin in a thin epidermis, over a deep dermis with blood.

    python examples/kubelka_munk.py skin.csv [--surface] [--at matched.csv]

docs/tutorial.md scores it, matches it to real skin and improves it.
"""

import argparse

import numpy as np
import pandas as pd

import skinsim

NM = skinsim.WAVELENGTHS
RANGES = {
    "melanin": (0.005, 0.6),  # share of the epidermis that melanosomes fill
    "pheomelanin": (0.0, 1.0),  # share of the melanin
    "blood": (0.001, 0.1),  # share of the dermis
    "oxygenation": (0.2, 1.0),
    "thickness_um": (30.0, 150.0),  # of the epidermis
    "scattering": (20.0, 90.0),  # reduced scattering at 500 nm, per cm
    "scattering_power": (0.5, 2.5),  # how fast it falls with wavelength
}
SPANNING_DECADES = ("melanin", "blood")
SURFACE_REFLECTION, INTERNAL_REFLECTION = 0.04, 0.5  # of light that meets the surface from outside, and from inside


def draw(n: int, seed: int = 0) -> pd.DataFrame:
    """Random parameters: uniform, or uniform in the logarithm where a range spans decades."""
    rng, columns = np.random.default_rng(seed), {}
    for name, (low, high) in RANGES.items():
        position = rng.random(n)
        columns[name] = low * (high / low) ** position if name in SPANNING_DECADES else low + (high - low) * position
    return pd.DataFrame(columns)


def absorption(skin: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The absorption coefficients of the epidermis and the dermis, per cm."""
    tissue = 0.244 + 85.3 * np.exp(-(NM - 154) / 66.2)
    eumelanin, pheomelanin = 6.6e11 * NM**-3.33, 2.9e15 * NM**-4.75
    melanosomes = (1 - skin["pheomelanin"]) * eumelanin + skin["pheomelanin"] * pheomelanin
    oxygenated, deoxygenated = skinsim.extinction("oxyhaemoglobin"), skinsim.extinction("deoxyhaemoglobin")
    haemoglobin = skin["oxygenation"] * oxygenated + (1 - skin["oxygenation"]) * deoxygenated
    whole_blood = 2.303 * 150 / 64_500 * haemoglobin  # 150 g a litre, at 64,500 g a mole
    epidermis = skin["melanin"] * melanosomes + (1 - skin["melanin"]) * tissue
    dermis = skin["blood"] * whole_blood + (1 - skin["blood"]) * tissue
    return epidermis, dermis


def layer(absorbs: np.ndarray, scatters: np.ndarray, thickness_cm: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Kubelka and Munk's reflectance and transmittance of one layer, with K = 2 μa and S = 3/4 μs'."""
    k, s = 2 * absorbs, 0.75 * scatters
    deep = 1 + k / s - np.sqrt((k / s) ** 2 + 2 * k / s)  # the reflectance of an endless layer
    decay = np.exp(-np.sqrt(k * (k + 2 * s)) * thickness_cm)
    echoes = 1 - (deep * decay) ** 2
    return deep * (1 - decay**2) / echoes, decay * (1 - deep**2) / echoes


def simulate(parameters: pd.DataFrame, surface: bool = False) -> pd.DataFrame:
    """The parameters, with their reflectance in percent at 400, 410, ..., 700 nm."""
    skin = {name: parameters[name].to_numpy()[:, None] for name in RANGES}
    scatters = skin["scattering"] * (NM / 500) ** -skin["scattering_power"]
    epidermis, dermis = absorption(skin)
    top, through = layer(epidermis, scatters, skin["thickness_um"] / 1e4)
    below, _ = layer(dermis, scatters, np.inf)
    reflectance = top + through**2 * below / (1 - top * below)
    if surface:  # Saunderson's correction
        escaping = (1 - INTERNAL_REFLECTION) * reflectance / (1 - INTERNAL_REFLECTION * reflectance)
        reflectance = SURFACE_REFLECTION + (1 - SURFACE_REFLECTION) * escaping
    return parameters[list(RANGES)].join(pd.DataFrame(100 * reflectance, parameters.index, NM.astype(str)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Simulate skin spectra.")
    parser.add_argument("output", help="the CSV file to write")
    parser.add_argument("--surface", action="store_true", help="add reflection at the skin's surface")
    parser.add_argument("--at", metavar="FILE", help="a CSV file of parameters; default: 4,000 random sets")
    arguments = parser.parse_args()
    chosen = pd.read_csv(arguments.at) if arguments.at else draw(4000)
    simulate(chosen, arguments.surface).to_csv(arguments.output, index=False)
