"""The layered model's most probable parameters for each spectrum, and how sure they are."""

import numpy as np
import pandas as pd

from skinsim.core.spectra import BLOCK, WAVELENGTHS, Array
from skinsim.core.threads import in_blocks
from skinsim.models.inversion import PULL, Inverter
from skinsim.models.layered import PARAMETERS, reflectance

# The SD of each fitted parameter's normal prior around its default; of its logarithm, for those in `LOGGED`.
PRIORS = {"melanin": 2.5, "blood": 1.2, "oxygenation": 0.25, "carotene": 1, "melanin_slope": 0.6, "melanin_bend": 6}
PRIORS |= {"melanin_detail": 0.25, "melanin_gaps": 0.02, "scattering": 0.3, "scattering_power": 0.5}
PRIORS |= {"thickness_um": 0.4, "baseline": 0.6, "surface": 2, "passband_nm": 7}
LOGGED = ("melanin", "blood", "scattering", "thickness_um", "baseline")
MODEL_ERRORS = {"melanin": 0.25, "blood": 0.2, "oxygenation": 0.05}  # SDs likewise, as seen on other solvers' spectra
LEAST_NOISE = 0.05  # points
INFLATION = 2  # of the noise in the uncertainties, since neighbouring bands err alike
N_STARTS = 512

_IS_LOGGED, _SPREADS = np.isin(list(PRIORS), LOGGED), np.array(list(PRIORS.values()))
_STATED = np.array([PARAMETERS[name] for name in PRIORS]).T
_DEFAULTS, _LOWS, _HIGHS = np.where(_IS_LOGGED, np.log(_STATED.clip(1e-5 * _STATED[2])), _STATED)


def _natural(unit: Array) -> Array:
    stretched = _LOWS + unit * (_HIGHS - _LOWS)
    return np.where(_IS_LOGGED, np.exp(stretched), stretched).clip(*_STATED[1:])


def undetermined(shares: pd.DataFrame) -> pd.Series:
    """For each row, the names of the parameters that keep over 0.7 of their prior SD: about half of its variance."""
    names = np.array([f"{name}, " for name in shares], dtype=object)
    return pd.Series((shares > 0.7).to_numpy() @ names, dtype=str).str.removesuffix(", ")


class PigmentFit:
    """Minimises n log(1 + |e|² / (n LEAST_NOISE²)) + the priors' squared z-scores, for the errors e at n bands.

    That is the posterior's mode when the noise's size is unknown. Errors count as `e @ metric`, if one is given.
    """

    def __init__(self, n_bands: int = len(WAVELENGTHS), metric: Array | None = None) -> None:
        self.n_bands, self.metric = n_bands, np.eye(n_bands) if metric is None else metric
        centre, spreads = (_DEFAULTS - _LOWS) / (_HIGHS - _LOWS), _SPREADS / (_HIGHS - _LOWS)
        penalty, held = PULL * np.diag(spreads**-2), np.zeros(len(PRIORS), bool)
        self.inverter = Inverter(self, penalty, held, centre, self._loss, tolerance=1e-5)
        varied = spreads * np.isin(list(PRIORS), ("melanin", "blood", "surface"))
        self.starts = np.random.default_rng(0).normal(centre, varied, (N_STARTS, len(PRIORS))).clip(0, 1)
        self.start_spectra = self.predict(self.starts)

    def _loss(self, squares: Array) -> tuple[Array, Array]:
        least = self.n_bands * LEAST_NOISE**2
        return PULL * self.n_bands * np.log1p(squares / least), PULL * self.n_bands / (least + squares)

    def predict(self, warped: Array) -> Array:
        spectra, _ = reflectance(dict(zip(PRIORS, _natural(warped).T[:, :, None], strict=True)))
        return spectra[:, -self.n_bands :] @ self.metric

    def linearise(self, warped: Array) -> tuple[Array, Array]:
        natural = _natural(warped)
        spectra, slopes = reflectance(dict(zip(PRIORS, natural.T[:, :, None], strict=True)), list(PRIORS))
        slopes *= (np.where(_IS_LOGGED, natural, 1) * (_HIGHS - _LOWS))[:, :, None]
        return spectra[:, -self.n_bands :] @ self.metric, slopes[:, :, -self.n_bands :] @ self.metric

    def fit(self, values: Array) -> pd.DataFrame:
        """A row for each spectrum in percent: `misfit`, each parameter, each one's `_sd`, and `undetermined`."""
        blocks = in_blocks(self._fit, values @ self.metric, BLOCK)
        warped, misfit, sds = map(np.concatenate, zip(*blocks, strict=True))
        natural, errors = _natural(warped), [MODEL_ERRORS.get(name, 0) for name in PRIORS]
        columns = np.c_[misfit, natural, np.hypot(sds, errors) * np.where(_IS_LOGGED, natural, 1)]
        table = pd.DataFrame(columns, columns=["misfit", *PRIORS, *(f"{name}_sd" for name in PRIORS)])
        return table.assign(undetermined=undetermined(pd.DataFrame(sds / _SPREADS, columns=list(PRIORS))))

    def _fit(self, targets: Array) -> tuple[Array, Array, Array]:
        nearest = ((self.start_spectra**2).sum(axis=1) - 2 * targets @ self.start_spectra.T).argmin(axis=1)
        warped = self.inverter.fit(targets, self.starts[nearest])
        spectra, slopes = self.linearise(warped)
        misfit = np.sqrt(((spectra - targets) ** 2).mean(axis=1))
        slopes /= INFLATION * np.hypot(misfit, LEAST_NOISE)[:, None, None]
        covariance = np.linalg.inv(self.inverter.penalty / PULL + slopes @ slopes.mT)
        return warped, misfit, np.sqrt(covariance.diagonal(0, 1, 2)) * (_HIGHS - _LOWS)
