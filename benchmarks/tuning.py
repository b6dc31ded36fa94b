"""How the paper's baseline was chosen: `python -m benchmarks.tuning`.

It sees only the half of ISSA's people that the default filter was tuned on. The best setting accepts most skin
from an unseen lab, in the mean over labs, less the share of half-size fakes that it accepts.
"""

from itertools import product

import pandas as pd
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline

import skinsim

if __name__ == "__main__":
    issa = skinsim.load_issa()
    half = issa[skinsim.held_out(skinsim.people(issa), 0.5, 2718)].reset_index(drop=True)
    trials = {"real": half, "fakes": skinsim.as_table(skinsim.make_fakes(half, amplitude=0.5, seed=0))}
    detectors = {
        f"mixture of {count}, reg_covar {floor:g}": GaussianMixture(count, reg_covar=floor, tol=0.05, random_state=0)
        for count, floor in product((1, 3, 6, 12), (1e-6, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2))
    } | {
        f"LOF on {pcs} PCs, whitened {whiten}, {count} neighbours": make_pipeline(
            PCA(pcs, whiten=whiten), LocalOutlierFactor(count, novelty=True)
        )
        for pcs, whiten, count in product((4, 8, 12, 31), (False, True), (20, 50))
    }
    rows = {}
    for name, detector in detectors.items():
        verdicts = skinsim.cross_validate(skinsim.Baseline(detector), half, half["lab"], trials)
        rows[name] = skinsim.verdict_shares(verdicts, ["set", "lab"])["accepted"].groupby("set").mean()
    print(pd.DataFrame(rows).T.eval("merit = real - fakes").sort_values("merit").round(3).to_string())
