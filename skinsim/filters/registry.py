"""Every filter by name: its class, the settings that it takes, what it trains on and what the report keeps of it.

Classes are named rather than imported, so that `skinsim --help` need not load scikit-learn.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING

from skinsim.core.errors import InputError

if TYPE_CHECKING:
    from skinsim.filters.base import SpectrumFilter


@dataclass(frozen=True)
class Method:
    home: str  # file and class
    arguments: Mapping[str, str] = field(default_factory=dict)  # the setting behind each of the class's parameters
    cleaned: bool = False  # learns from cleaned records, or else from all
    whole_body: bool = False  # learns from every site unless sites are given, or else from faces
    reports: tuple[str, ...] = ("verdict",)  # columns of `explain` in the report's results, besides distances

    def load(self) -> "type[SpectrumFilter]":
        module, name = self.home.split(".")
        return getattr(import_module(f"skinsim.filters.{module}"), name)


_POINTWISE, _PAIRWISE = {"quantiles": "quantiles"}, {"anchors": "anchors", "level": "interval_level"}
METHODS = {
    "pointwise": Method("pointwise.PointwiseFilter", _POINTWISE),
    "pairwise": Method("pairwise.PairwiseFilter", _PAIRWISE),
    "rules": Method("rules.RulesFilter", _POINTWISE | _PAIRWISE),
    "pca-gmm": Method(
        "pca_gmm.PCAGMMFilter",
        {"n_pcs": "n_pcs", "n_components": "pca_gmm_components", "level": "ellipse_level", "random_state": "seed"},
    ),
    "two-stage": Method(
        "two_stage.TwoStageFilter",
        {
            "n_components": "stage1_components",
            "stage1_quantile": "stage1_quantile",
            "stage2_quantile": "stage2_quantile",
            "model": "bvcm",
            "random_state": "seed",
        },
        cleaned=True,
        reports=("verdict", "reason"),
    ),
    "calibrated": Method(
        "calibrated.CalibratedFilter",
        {"alpha": "alpha", "random_state": "seed"},
        whole_body=True,
        reports=("score", "p_value", "tone_gap", "noise", "verdict", "reason"),
    ),
}
DEFAULT_METHOD = "calibrated"


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"Unknown method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]
