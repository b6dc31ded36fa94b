"""Judge simulated skin reflectance spectra against measured ones."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

METHODS = ("pointwise", "pairwise", "rules", "pca-gmm", "two-stage", "calibrated")
GENERATORS = ("mixture", "bvcm")
DEFAULT_METHOD, DEFAULT_GENERATOR = "calibrated", "mixture"

# Public names load on first use, so that each command imports only the libraries it needs.
_HOMES = {
    "api": ("check", "fit_filter", "generate"),
    "bvcm.model": ("BVCM",),
    "colorimetry": ("colours",),
    "data.bioskin": ("load_bioskin", "read_bioskin"),
    "data.issa": ("load_issa",),
    "data.tables": ("read_spectra",),
    "data.writing": ("write_table",),
    "evaluation.fakes": ("make_fakes",),
    "filters.calibrated": ("CalibratedFilter",),
    "filters.pairwise": ("PairwiseFilter",),
    "filters.pca_gmm": ("PCAGMMFilter",),
    "filters.pointwise": ("PointwiseFilter",),
    "filters.rules": ("RulesFilter",),
    "filters.two_stage": ("TwoStageFilter",),
    "generator": ("SkinGenerator",),
    "published_generator": ("PublishedGenerator",),
    "report.runner": ("render_report",),
    "spectra": (
        "WAVELENGTHS",
        "InputError",
        "derivative",
        "erythema_index",
        "eumelanin_class",
        "melanin_index",
    ),
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'skinsim' has no attribute {name!r}")
    return getattr(import_module(f"skinsim.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
