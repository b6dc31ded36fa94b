"""A plain two-layer Kubelka-Munk model of skin: `skinsim.simulate` with its refinements switched off.

    python examples/kubelka_munk.py skin.csv [--surface] [--at matched.csv]

docs/tutorial.md scores it, matches it to real skin and improves it.
"""

import argparse

import numpy as np
import pandas as pd

import skinsim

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
PLAIN = {"melanin_slope": 3.33, "melanin_path": 2, "baseline": 1, "carotene": 0, "passband_nm": 0}
SURFACE, NO_SURFACE = {"surface": 4, "internal_reflection": 0.5}, {"surface": 0, "internal_reflection": 0}


def draw(n: int, seed: int = 0) -> pd.DataFrame:
    """Random parameters: uniform, or uniform in the logarithm where a range spans decades."""
    rng, columns = np.random.default_rng(seed), {}
    for name, (low, high) in RANGES.items():
        position = rng.random(n)
        columns[name] = low * (high / low) ** position if name in SPANNING_DECADES else low + (high - low) * position
    return pd.DataFrame(columns)


def simulate(parameters: pd.DataFrame, surface: bool = False) -> pd.DataFrame:
    """The parameters, with their reflectance in percent at 400, 410, ..., 700 nm."""
    skin = parameters[list(RANGES)]
    load = skin["melanin"] * skin["thickness_um"]  # skinsim's `melanin` is the whole epidermis's
    spectra = skinsim.simulate(skin.assign(melanin=load, **PLAIN, **(SURFACE if surface else NO_SURFACE)))
    return pd.concat([skin, spectra[skinsim.WAVELENGTHS.astype(str)]], axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Simulate skin spectra.")
    parser.add_argument("output", help="the CSV file to write")
    parser.add_argument("--surface", action="store_true", help="add reflection at the skin's surface")
    parser.add_argument("--at", metavar="FILE", help="a CSV file of parameters; default: 4,000 random sets")
    arguments = parser.parse_args()
    chosen = pd.read_csv(arguments.at) if arguments.at else draw(4000)
    simulate(chosen, arguments.surface).to_csv(arguments.output, index=False)
