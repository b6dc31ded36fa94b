"""The filter note's experiments, as panels for `plots` and figures for their captions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from skinsim import plots
from skinsim.core.indices import TONES, tone_class
from skinsim.core.shape import derivative
from skinsim.core.spectra import Array, as_array
from skinsim.evaluation.metrics import roc
from skinsim.filters.base import SpectrumFilter
from skinsim.models.embedding import pca_map, umap_map
from skinsim.paper import published
from skinsim.paper.formatting import pct
from skinsim.paper.study import Study
from skinsim.paper.wording import plain, plain_pct
from skinsim.plots.drawing import Drawing
from skinsim.plots.style import Panels, some

MOST_MAPPED = 4000  # spectra of each set: UMAP is slow, and the figure has room for no more
REAL_ACCEPTED = 0.9  # the point of the ROC curves at which captions compare filters


def dark_share(values: Array) -> float:
    """The share of spectra in the darkest tone class."""
    return float(np.mean(tone_class(values) == TONES[-1]))


def steepest_rise(values: Array) -> float:
    """The median over spectra of the largest slope, in points per nm."""
    return float(np.median(derivative(values).max(axis=1)))


class Validation:
    """Filters fitted to training records, and tried on held-out spectra and on two sizes of fakes made from them."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.training, self.real, self.fakes, larger = published.validation_sets(study)
        self.fake_sets = {
            f"Fakes, shift variance {plain(study.settings.fake_shift_variance)}": self.fakes,
            "Fakes, shift SD 8": larger,
        }

    def fake_size(self) -> float:
        """The root mean square difference between a fake and its source, in points."""
        return float(np.sqrt(np.mean((self.fakes - self.real) ** 2)))

    def rule_counts(self) -> pd.DataFrame:
        """How many of each set the two rules accept: a row for the real spectra, then one for each size of fake."""
        rules = self.study.fit("rules", self.training)
        passed = pd.DataFrame({name: rules.accepts(v) for name, v in ({"Real": self.real} | self.fake_sets).items()})
        return pd.DataFrame({"Spectra": passed.count(), "Accepted": passed.sum(), "Share": passed.mean()})

    def rule_curves(self) -> dict[str, pd.Series]:
        """ROC curves over the pairwise interval's level, with the pointwise rule held fixed."""
        rules = self.study.fit("rules", self.training)

        def scores(values: Array) -> Array:
            return np.where(rules.pointwise_.accepts(values), rules.pairwise_.score_samples(values), -np.inf)

        return {name: roc(scores(self.real), scores(fakes)) for name, fakes in self.fake_sets.items()}

    def sweep_curves(self, slopes: bool) -> Panels[pd.Series]:
        """ROC curves of the pairwise rule and of each size of mixture filter, a panel for each size of fake."""
        detectors = {"pairwise": self.study.fit("pairwise", self.training)}
        for pcs, components in self.study.settings.sweep:
            detectors[f"{pcs} PCs, {components} components"] = self._mixture(pcs, components, slopes)
        return {
            title: {label: self._curve(detector, fakes) for label, detector in detectors.items()}
            for title, fakes in self.fake_sets.items()
        }

    def sweep_in_words(self, slopes: bool) -> str:
        """The sweep changes two things at once, so also say what each does alone."""
        all_pcs, all_components = zip(*self.study.settings.sweep, strict=True)
        few_pcs, many_pcs, few, many = min(all_pcs), max(all_pcs), min(all_components), max(all_components)

        def leak(pcs: int, components: int) -> str:
            curve = self._curve(self._mixture(pcs, components, slopes), self.fakes)
            return pct(curve.index[curve >= REAL_ACCEPTED].min(), 0)

        text = (
            f"With {plain_pct(REAL_ACCEPTED)} of real spectra accepted, {few_pcs} PCs and {few} components pass "
            f"{leak(few_pcs, few)} of the left panel's fakes."
        )
        if few_pcs == many_pcs or few == many:
            return text
        return (
            f"{text} Raising only the PCs to {many_pcs} gives {leak(many_pcs, few)}, only the components to "
            f"{many} gives {leak(few_pcs, many)}, and both {leak(many_pcs, many)}."
        )

    def _mixture(self, pcs: int, components: int, slopes: bool) -> SpectrumFilter:
        components = min(components, len(self.training))
        return self.study.fit("pca-gmm", self.training, n_pcs=pcs, n_components=components, derivative=slopes)

    def _curve(self, detector: SpectrumFilter, fakes: Array) -> pd.Series:
        return roc(detector.score_samples(self.real), detector.score_samples(fakes))


def area_under(curve: pd.Series) -> float:
    """The area under a ROC curve, which stays level beyond its last point."""
    return float(np.trapezoid([*curve, curve.iloc[-1]], [*curve.index, 1])) if len(curve) else 0.0


def maps(study: Study, slopes: bool) -> tuple[float, Drawing]:
    """The variance in two principal components, and the figure of candidates on the PCA and UMAP maps."""
    features, rows = derivative if slopes else as_array, study.sample(MOST_MAPPED)
    measured, judged = features(study.reference.records), features(study.candidate_spectra[rows])
    drawn = some(measured, MOST_MAPPED)
    explained, (_, *pca) = pca_map(measured, drawn, judged)
    neighbours = min(study.settings.umap_neighbors, len(drawn) - 1)
    umap = study.store.call("umap", umap_map, drawn, judged, neighbours, study.seed)

    accepted, panels = study.accepted("rules")[rows], {}
    for method, (base, points) in (("PCA", pca), ("UMAP", umap)):
        panels[f"{method}, all"] = {"Measured": base, "Candidates": points}
        panels[f"{method}, accepted by rules"] = {"Measured": base, "Accepted": points[accepted]}
    return explained, plots.planes(panels, "First coordinate", "Second coordinate", columns=2, share="rows")


@dataclass
class MixtureExample:
    """The PCA + GMM filter of the settings, on reflectance or on slopes, fitted to the whole reference."""

    study: Study
    slopes: bool

    def __post_init__(self) -> None:
        self.detector = self.study.fit("pca-gmm", self.study.reference.records, derivative=self.slopes)

    @cached_property
    def accepted(self) -> Array:
        return self.detector.accepts(self.study.candidate_spectra)

    def plane(self) -> Drawing:
        """The ellipses and the verdicts in the plane of the first two scores."""
        scores = self.detector.transform(self.study.candidate_spectra)
        layers = {
            "Measured": self.detector.transform(self.study.reference.records),
            "Rejected": scores[~self.accepted],
            "Accepted": scores[self.accepted],
        }
        unit = "points per nm" if self.slopes else "points"
        ellipses = self.detector.mixture_.outlines(-self.detector.offset_)
        return plots.planes({"": layers}, f"PC1 ({unit})", f"PC2 ({unit})", ellipses)

    def spectra(self) -> Drawing:
        """Accepted candidates beside the rest."""
        return plots.curves(plots.by_verdict(self.study.candidate_spectra, self.accepted))
