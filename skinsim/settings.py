"""Every parameter of the report and the command line, validated before anything runs.

A default that belongs to a model is written on that model and only read here.
"""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, model_validator

from skinsim.core.constraints import Band, QuantileRange, Share, ascending
from skinsim.core.errors import InputError
from skinsim.evaluation import fakes
from skinsim.filters.calibrated import CalibratedFilter
from skinsim.filters.pairwise import PairwiseFilter
from skinsim.filters.pca_gmm import PCAGMMFilter
from skinsim.filters.pointwise import PointwiseFilter
from skinsim.filters.two_stage import TwoStageFilter
from skinsim.models.bvcm.model import BVCM

MOST_KEPT_DRAWS = 200_000


def _listed(value: Any) -> Any:
    """Let a list be typed as `a,b,c`."""
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


def _site_names(value: Any) -> Any:
    return [str(site).lower() for site in (value if isinstance(value, list | tuple) else _listed(str(value)))]


def _existing(path: Path) -> Path:
    if not (path := path.expanduser()).exists():
        raise ValueError("no such file")
    return path


Listed, Ascending = BeforeValidator(_listed), AfterValidator(ascending)
type File = Annotated[Path, AfterValidator(_existing)] | None
type Sites = Annotated[tuple[str, ...], BeforeValidator(_site_names), Field(min_length=1)] | None
type Positive = Annotated[float, Field(ge=1e-6, le=1e6)]
type Variance = Annotated[float, Field(ge=0, le=1000)]
type Prior = Annotated[tuple[Positive, Positive], Listed]
type PCs = Annotated[int, Field(ge=2, le=20)]
type Components = Annotated[int, Field(ge=1, le=40)]


class Settings(
    BaseModel,
    frozen=True,
    extra="forbid",
    allow_inf_nan=False,
    use_attribute_docstrings=True,
    defer_build=True,
):
    """Build one with `Settings.checked`, which words its refusals for users."""

    candidates: File = None
    """Spectra to judge: a table, or a BioSkin folder. By default, the shipped BioSkin spectra."""
    parameters: File = None
    """The simulator's parameters, row for row with the candidates, if they are in a file of their own."""
    baseline: File = None
    """Another run of the same simulator, to compare with the candidates row by row."""
    reference: File = None
    """Measured spectra: the ISSA workbook or any table. By default, the shipped ISSA."""
    wavelengths: str | None = None
    """START:STOP:STEP in nm, for candidates and a baseline without a header."""
    units: Literal["percent", "fraction", "absorbance"] | None = None
    """Units of the candidates and the baseline. By default they are detected; absorbance is log10(1 / R)."""
    series: str | None = None
    """Which series, column, sheet or label of the candidates and the baseline is the reflectance."""
    offset: float = Field(0.0, ge=-20, le=20)
    """Points of flat surface reflection added to the candidates and the baseline."""
    sites: Sites = None
    """face, all, or a list of site names or ISSA codes. By default, all for the calibrated filter, else faces."""
    cleaning_sd: float = Field(5.0, ge=2)
    """For the two-stage filter and the generators: drop a record whose derivative is this many SD off at any band."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seed of every random choice."""
    split: Literal["subject", "record"] = "subject"
    """What the training and test split keeps together."""
    test_share: float = Field(0.2, ge=0.05, le=0.5)
    """Share held out for testing."""
    folds: int = Field(5, ge=2, le=20)
    """Folds of people in the comparison of methods."""
    quantiles: Annotated[QuantileRange, Listed] = PointwiseFilter.quantiles
    """Lower and upper quantile of the pointwise rule."""
    anchors: Annotated[tuple[Band, ...], Listed, Ascending, Field(min_length=2, max_length=8)] = PairwiseFilter.anchors
    """Wavelengths of the pairwise rule, in nm."""
    interval_level: Share = PairwiseFilter.level
    """Probability of the pairwise rule's predictive interval."""
    fake_shift_variance: Variance = fakes.SHIFT_VARIANCE
    """Variance of a fake's flat shift, in squared points."""
    fake_wiggle_variance: Variance = fakes.WIGGLE_VARIANCE
    """Variance of a fake's smooth perturbation, in squared points."""
    fake_length_scale: Positive = fakes.LENGTH_SCALE
    """Length scale of that perturbation, in nm."""
    n_pcs: PCs = PCAGMMFilter.n_pcs
    """Principal components of the PCA + GMM filter."""
    pca_gmm_components: Components = PCAGMMFilter.n_components
    """Mixture components of the PCA + GMM filter."""
    ellipse_level: Share = PCAGMMFilter.level
    """Probability of its ellipsoids."""
    sweep: tuple[tuple[PCs, Components], ...] = Field(((2, 5), (3, 10), (4, 20), (5, 20)), min_length=1, max_length=6)
    """The pairs of PCs and mixture components compared by ROC curve."""
    umap_neighbors: int = Field(15, ge=2, le=100)
    """Neighbours in the UMAP graph."""
    covariates: Annotated[tuple[str, ...], Listed, Field(min_length=1)] | None = None
    """Columns of the reference whose curves the report fits and draws. Filters and generators never use them."""
    mean: Literal["linear", "quadratic", "constant"] = BVCM.mean
    """How the BVCM's mean depends on the two indices. With constant, the covariates' fit alone leaves them out."""
    n_splines: int = Field(BVCM.n_splines, ge=4, le=31)
    """J: B-splines in each coefficient curve."""
    n_basis: int = Field(BVCM.n_basis, ge=1, le=60)
    """M: sines in each record's deviation."""
    boundary: float = Field(BVCM.boundary, gt=150, le=2000)
    """L: distance from 550 nm at which the sines vanish."""
    smoothness: float = Field(BVCM.smoothness, ge=1e-4, le=1e4)
    """τ: prior SD of the splines' second differences."""
    length_scale_prior: Prior = BVCM.length_scale_prior
    """Shape and rate of the gamma prior on ρ."""
    amplitude_prior: Positive = BVCM.amplitude_prior
    """Scale of the half-normal prior on the deviations' amplitude."""
    noise_prior: Prior | None = BVCM.noise_prior
    """Shape and scale of the inverse-gamma prior on σ². By default, the published 1, 1 where the data outweigh it."""
    sampler: Literal["collapsed", "textbook"] = BVCM.sampler
    """Which Gibbs sampler fits the BVCM."""
    chains: int = Field(BVCM.chains, ge=1, le=32)
    """Chains."""
    tune: int = Field(BVCM.tune, ge=0, le=100_000)
    """Tuning iterations in each chain, discarded."""
    draws: int = Field(BVCM.draws, ge=10, le=1_000_000)
    """Iterations in each chain after tuning."""
    thin: int = Field(BVCM.thin, ge=1)
    """Keep one in this many of them."""
    trace_draws: int = Field(500, ge=50, le=20_000)
    """Iterations, after as many for tuning, of each sampler in the figure that compares their traces."""
    synthetic_count: int = Field(3000, ge=100, le=100_000)
    """Synthetic spectra drawn from the BVCM."""
    stage1_components: Components = TwoStageFilter.n_components
    """Mixture components in the plane of the two indices."""
    stage1_quantile: Share = TwoStageFilter.stage1_quantile
    """Share of a component's records inside its Stage 1 ellipse."""
    stage2_quantile: Share = TwoStageFilter.stage2_quantile
    """Share of the reference under the Stage 2 threshold."""
    alpha: float = Field(CalibratedFilter.alpha, gt=0, le=0.5)
    """Share of a new person's spectra that the calibrated filter may leave unaccepted."""
    chapters: Annotated[tuple[str, ...], Listed, Field(min_length=1)] | None = None
    """The chapters to run, by number or name. By default, all of them."""
    title: str | None = None
    """The paper's title, in place of its own."""
    authors: Annotated[tuple[str, ...], Listed] | None = None
    """The paper's authors."""

    @model_validator(mode="after")
    def _the_bvcm_settings_agree(self) -> Self:
        if self.draws // self.thin < 10 or self.chains * self.draws // self.thin > MOST_KEPT_DRAWS:
            raise ValueError(f"draws / thin must be at least 10, and at most {MOST_KEPT_DRAWS:,} over all chains")
        if self.mean == "constant" and not self.covariates:
            raise ValueError("mean=constant has no effect without the report's covariates")
        return self

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Settings from names and values, or an `InputError` that says what to change."""
        for name, value in values.items():
            if name not in cls.model_fields:
                nearest = get_close_matches(str(name).lower(), cls.model_fields, n=1, cutoff=0)[0]
                raise InputError(f"Unknown parameter {name!r}. Did you mean {nearest!r}?")
            if isinstance(value, bool):  # pydantic would take `yes` for the number 1
                raise InputError(f"Bad value for {name} ({value}): it is not a yes-or-no parameter.")
        try:
            return cls(**values)
        except ValidationError as errors:
            error = errors.errors()[0]
            subject = f" for {error['loc'][0]} ({values[str(error['loc'][0])]})" if error["loc"] else ""
            raise InputError(f"Bad value{subject}: {error['msg'].removeprefix('Value error, ')}.") from None

    def limited_to(self, used: Collection[str], job: str) -> Self:
        """The same settings, unless one was given that has no effect on the job."""
        if idle := sorted(name for name in self.model_fields_set - set(used) if getattr(self, name) is not None):
            raise InputError(f"{idle[0]} has no effect on {job}. Leave it out.")
        return self

    def input_paths(self) -> list[Path]:
        """The user's files."""
        return [value for _, value in self if isinstance(value, Path)]
