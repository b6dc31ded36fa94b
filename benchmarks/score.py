"""The score: its speed beside its peers, and what it gives to fair and unfair sets."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

import skinsim
from benchmarks.commands import against, beside_check
from benchmarks.measure import Row, seconds
from examples import kubelka_munk
from skinsim.core.indices import tone_class
from skinsim.core.people import held_out, people
from skinsim.core.spectra import Array, as_array, as_table
from skinsim.data.reference import load_nist
from skinsim.evaluation.impostors import BENT_CURVES
from skinsim.simulators.conventions import converted


def _runs(count: int) -> pd.DataFrame:
    return kubelka_munk.simulate(kubelka_munk.draw(count), surface=True)


def score() -> Iterator[Row]:
    from prdc import compute_prdc

    for count in (4000, 120_000):
        _runs(count).to_parquet(path := Path("runs.parquet"))
        ours, peer = beside_check("score", path, 3)
        yield against("`score`, against `check`", f"{count:,} rows", ours, peer, 2)
    real, simulated = as_array(skinsim.load_issa()), as_array(_runs(4000))
    ours = seconds(partial(skinsim.score, simulated), 3)
    with redirect_stdout(io.StringIO()):
        peer = seconds(partial(compute_prdc, real, simulated, nearest_k=5), 1)
    figures = f"{ours:.2f} s", f"{peer:.1f} s", f"{peer / ours:.0f}× as fast"
    yield Row("`skinsim.score`, against prdc", "4,000 rows", *figures, "5×", peer >= 5 * ours)


def fairness(seed: int = 0) -> Iterator[Row]:
    """Half of ISSA's people are the reference, and the simulators are matched to them."""
    issa, rng = skinsim.load_issa(), np.random.default_rng(seed)
    unseen = held_out(people(issa), 0.5, seed)
    issa[~unseen].to_parquet("half.parquet")
    scorer, real = skinsim.Scorer().fit(issa[~unseen]), as_array(issa[unseen])
    model = as_array(kubelka_munk.simulate(skinsim.match(_runs(4000), reference="half.parquet").parameters, True))
    bioskin = as_array(skinsim.run_bioskin(skinsim.match(skinsim.load_bioskin(), reference="half.parquet").parameters))
    lines, means = BENT_CURVES["two lines"](real), as_array(as_table(real).groupby(tone_class(real).codes).mean())
    rescaled = np.tile(means, (1000, 1)) * rng.uniform(0.75, 1.3, (4000, 1)) + rng.normal(0, 2, (4000, 1))

    def noisy(values: Array, sd: float) -> Array:
        return values + rng.normal(0, sd, values.shape)

    families = {
        "People; less 3 points; with noise of SD 0.3": [real, real - 3, noisy(real, 0.3)],
        "People from 450 nm; of one tone": [as_table(real[:, 5:]), real[tone_class(real).codes == 1]],
        "The physical generator": [skinsim.generate(4000, method="physical", reference="half.parquet")],
        "Kubelka-Munk; through a 10 nm passband": [model, converted(model, passband=17)],
        "Kubelka-Munk blurred by 10 nm; with noise of SD 0.1; 0.4": [
            gaussian_filter1d(model, 1, mode="nearest"),
            *(noisy(model, sd) for sd in (0.1, 0.4)),
        ],
        "Kubelka-Munk with three rows in four zeros": [np.vstack([model, *[0 * model] * 3])],
        "200 of its rows; 20 times; with noise of SD 0.3": [
            model[:200],
            *(noisy(np.tile(model[:200], (20, 1)), sd) for sd in (0, 0.3)),
        ],
        "BioSkin; with noise of SD 0.4; blurred; with a ripple": [
            bioskin,
            noisy(bioskin, 0.4),
            gaussian_filter1d(bioskin, 1, mode="nearest"),
            bioskin + 0.3 * (-1) ** np.arange(31),
        ],
        "Two lines; with noise of SD 0.4": [lines, noisy(lines, 0.4)],
        "Four spectra at random gains and offsets; with noise of SD 0.3": [rescaled, noisy(rescaled, 0.3)],
    }
    for name, sets in families.items():
        scores = "; ".join(f"{scorer.score(values).table['score'].iloc[-1]:.2f}" for values in sets)
        yield Row("Score", name, scores, "", "", "", True)


def other_labs() -> Iterator[Row]:
    issa = skinsim.load_issa()
    trials = {lab: (issa[issa["lab"] != lab], own) for lab, own in issa.groupby("lab")} | {"NIST": (issa, load_nist())}
    for name, (reference, spectra) in trials.items():
        fidelity = skinsim.Scorer().fit(reference).score(spectra).table["fidelity"].iloc[-1]
        yield Row("Fidelity of an unseen lab", str(name), f"{fidelity:.2f}", "", "", "0.75", fidelity >= 0.75)
