"""The published generator: indices from the Stage 1 mixture, spectra from the BVCM."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array, Seed
from skinsim.filters.two_stage import TwoStageFilter


@dataclass(frozen=True)
class PublishedGenerator:
    """Draws from the two models of a fitted `TwoStageFilter`."""

    two_stage: TwoStageFilter

    def sample_indices(
        self, n: int, melanin: float | None = None, erythema: float | None = None, random_state: Seed = None
    ) -> Array:
        """(n, 2) pairs of MI and EI from the mixture, conditional on whichever is given."""
        rng, mixture = np.random.default_rng(random_state), self.two_stage.mixture_
        request = np.array([melanin, erythema], dtype=float)
        given = np.array([melanin is not None, erythema is not None])
        if not np.isfinite(request[given]).all():
            raise InputError("The melanin and erythema indices must be finite numbers.")
        blocks = mixture.covariances_[:, given][:, :, given]
        gains = mixture.covariances_[:, :, given] @ np.linalg.inv(blocks)
        gaps = (request - mixture.means_)[:, given, None]
        surprise = (gaps * np.linalg.solve(blocks, gaps)).sum(axis=(1, 2)) + np.linalg.slogdet(blocks).logabsdet
        weights = softmax(np.log(mixture.weights_) - surprise / 2)
        if given.any() and self.two_stage.stage1_distance(mixture.means_ + (gains @ gaps)[..., 0]).min() > 1:
            raise InputError("The requested indices lie outside the reference's Stage 1 region. Ask for commoner ones.")

        component = rng.choice(len(weights), size=n, p=weights)
        noise = np.linalg.cholesky(mixture.covariances_)[component] @ rng.standard_normal((n, 2, 1))
        free = mixture.means_[component, :, None] + noise
        # Matheron's rule turns a free draw into a conditional one.
        return (free + gains[component] @ (request[:, None] - free)[:, given])[..., 0]

    def sample(
        self, n: int, melanin: float | None = None, erythema: float | None = None, random_state: Seed = None
    ) -> Array:
        """(n, 31) spectra in percent. Z moves each one's own indices away from those it was drawn for."""
        rng = np.random.default_rng(random_state)
        drawn = self.sample_indices(n, melanin, erythema, rng)
        return self.two_stage.model_.sample(drawn[:, 0], drawn[:, 1], rng)
