"""`match`: its speed beside its peers, and what matching gains."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin_min

import skinsim
from benchmarks.commands import ORIGINALS, SKINSIM, against, beside_check
from benchmarks.library import FACES
from benchmarks.measure import Row, seconds, watched
from examples import kubelka_munk
from skinsim.core.people import held_out, people
from skinsim.core.spectra import Array, Spectra, as_array
from skinsim.core.threads import one_thread
from skinsim.models.inversion import TOLERANCE, Inverter
from skinsim.simulators.conventions import converted
from skinsim.simulators.emulated import EmulatedSimulator


def _simulators() -> dict[str, tuple[pd.DataFrame, Callable[[pd.DataFrame], pd.DataFrame]]]:
    """Each one's first run, and the function that runs it again."""
    with_surface = partial(kubelka_munk.simulate, surface=True)
    return {
        "BioSkin": (skinsim.load_bioskin(), skinsim.run_bioskin),
        "Kubelka-Munk with surface": (with_surface(kubelka_munk.draw(4000)), with_surface),
    }


def _files() -> dict[int, Path]:
    skinsim.load_bioskin().to_csv(small := Path("bioskin.csv"), index=False)
    if not (large := ORIGINALS / "wide_120k.parquet").exists():
        kubelka_munk.simulate(kubelka_munk.draw(120_000)).to_parquet(large := Path("runs.parquet"))
    return {4000: small, 120_000: large}


def match() -> Iterator[Row]:
    files = _files()
    for count, path in files.items():
        ours, peer = beside_check("match", path, 2 if count == 4000 else 1)
        yield against("`match`, against `check`", f"{count:,} rows", ours, peer, 6)
        in_python = seconds(partial(skinsim.match, path), 1)
        yield against("`skinsim.match`, against the command `check`", f"{count:,} rows", in_python, peer, 6)
    run = watched([*SKINSIM, "match", files[120_000], "-o", "match.csv", "--corrected", "corrected.csv"])
    yield Row("`match`, memory", "120,000 rows", f"{run.megabytes:.0f} MB", "", "", "under 2 GiB", run.megabytes < 2048)


def _least_squares(inverter: Inverter, targets: Array, starts: Array) -> Array:
    """The same cost and tolerance, with exact derivatives."""
    root = np.linalg.cholesky(inverter.penalty).T

    def fit(target: Array, start: Array) -> Array:
        def residuals(point: Array) -> Array:
            return np.append(inverter.model.predict(point[None])[0] - target, root @ (point - start))

        def jacobian(point: Array) -> Array:
            return np.vstack([inverter.model.linearise(point[None])[1][0].T, root])

        return least_squares(residuals, start.clip(0, 1), jacobian, bounds=(0, 1), ftol=TOLERANCE).x

    return np.array([fit(target, start) for target, start in zip(targets, starts, strict=True)])


def fitting() -> Iterator[Row]:
    targets, some = as_array(FACES)[::2], slice(None, None, 20)
    for name, (run, _) in _simulators().items():
        simulator = EmulatedSimulator(run)
        nearest = pairwise_distances_argmin_min(targets, simulator.emulator.predict(simulator.runs))[0]
        inverter, starts = simulator.inverter, simulator.runs[nearest]
        with one_thread():
            ours = seconds(partial(inverter.fit, targets, starts), 3) / len(targets)
            peer = seconds(partial(_least_squares, inverter, targets[some], starts[some]), 1) / len(targets[some])
        figures = f"{1e3 * ours:.3f} ms a record", f"{1e3 * peer:.2f} ms", f"{peer / ours:.0f}× as fast"
        yield Row("Fitting records, against SciPy's `least_squares`", name, *figures, "20×", peer >= 20 * ours)


def five_person_reach(records: pd.DataFrame) -> Callable[[Spectra], float]:
    """The share of records with any spectrum of a set as close as their fifth-nearest other person."""
    values = as_array(records)
    by_person = pd.DataFrame(pairwise_distances(values)).groupby(people(records)).min()
    radii = np.sort(by_person, axis=0)[5]  # the nearest person is oneself
    return lambda spectra: float(np.mean(pairwise_distances_argmin_min(values, as_array(spectra))[1] <= radii))


def quality() -> Iterator[Row]:
    """Matched to half of the face people, run again, and judged on the other half."""
    judged = held_out(people(FACES), 0.5, 0)
    FACES[~judged].to_parquet("half.parquet")
    reach, detector = five_person_reach(FACES[judged]), skinsim.CalibratedFilter().fit(FACES[judged])
    for (name, (first, simulator)), target in zip(_simulators().items(), (0.18, 0.65), strict=True):
        found = skinsim.match(first, reference="half.parquet")
        second = simulator(found.parameters)
        before, after = reach(first), reach(converted(as_array(second), found.surface, found.passband))
        figures = f"{after:.0%}", f"{before:.0%} as sampled", ""
        yield Row("Reach at the matched parameters", name, *figures, f"{target:.0%}", after >= target)
        corrected = as_array(found.correct(second))
        accepted, reached = float(detector.accepts(corrected).mean()), reach(corrected)
        figures = f"{accepted:.0%}, {reached:.0%}", "", ""
        yield Row("Corrected: accepted, reach", name, *figures, "90%, 85%", accepted >= 0.9 and reached >= 0.85)
