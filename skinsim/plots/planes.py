"""Point clouds: index planes, embeddings, anchor pairs and predictions against measurements."""

from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from skinsim.core.spectra import BANDS, Array
from skinsim.filters.pairwise import GRID, PairwiseFilter
from skinsim.plots import style
from skinsim.plots.drawing import drawn_later

MOST_POINTS = 10_000
type Ellipse = tuple[Array, Array, float]  # centre, covariance, Mahalanobis radius


def outline(ellipse: Ellipse) -> Array:
    """Points around an ellipsoid's shadow on its first two coordinates."""
    centre, covariance, radius = ellipse
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return centre[:2] + radius * circle @ np.linalg.cholesky(covariance[:2, :2]).T


@drawn_later
def planes(
    groups: Mapping[str, Mapping[str, Array]],
    xlabel: str,
    ylabel: str,
    ellipses: Iterable[Ellipse] = (),
    columns: int = 3,
    share: str = "xy",
    legend: bool = True,
) -> Figure:
    """Layers of points in their first two coordinates, the first layer lowest."""
    figure, axes = style.panels(groups, xlabel, ylabel, columns, height=3.4 if len(groups) == 1 else 2.7, share=share)
    outlines = [outline(ellipse) for ellipse in ellipses]
    colours = style.shared_colours(groups)
    for ax, layers in zip(axes, groups.values(), strict=True):
        for label, points in layers.items():
            shown = style.some(points[:, :2], MOST_POINTS)
            size = 3 if len(shown) > 200 else 12
            ax.scatter(shown[:, 0], shown[:, 1], s=size, lw=0, alpha=0.55, color=colours[label], label=label)
        for points in outlines:
            ax.plot(*points.T, color="black", lw=0.8)
    return style.add_legend(figure) if legend else figure


@drawn_later
def anchor_pairs(rule: PairwiseFilter, values: Array) -> Figure:
    """Each pair's records, with the GP's mean and predictive interval."""
    titles = [f"{BANDS[judged]} given {BANDS[given]} nm" for given, judged in rule.pairs_]
    labels = "Reflectance at the shorter wavelength (%)", "Reflectance at the longer wavelength (%)"
    figure, axes = style.panels(titles, *labels, columns=4, height=2.0, share="")
    for ax, pair, mean, sd in zip(axes, rule.pairs_, rule.means_, rule.sds_, strict=True):
        seen = (values[:, pair[0]].min() <= GRID) & (values[:, pair[0]].max() >= GRID)
        x, y = style.some(values[:, pair], 2000).T
        ax.scatter(x, y, s=2, lw=0, color=style.GREY, label="Measured")
        limits = (mean + side * rule.offset_ * sd for side in (1, -1))
        ax.fill_between(
            GRID[seen],
            *(limit[seen] for limit in limits),
            color=style.BLUE,
            alpha=0.2,
            lw=0,
            label="Interval",
        )
        ax.plot(GRID[seen], mean[seen], color=style.BLUE, lw=1.2, label="Mean")
        ax.set_ylim(0, 1.15 * values[:, pair[1]].max())
    return style.add_legend(figure)


@drawn_later
def agreement(groups: Mapping[str, tuple[Array, Array]]) -> Figure:
    """Predicted against measured reflectance over all bands, darker where values are denser."""
    figure, axes = style.panels(groups, "Measured reflectance (%)", "Predicted reflectance (%)", height=2.2)
    edges = np.arange(np.ceil(max(np.max(pair) for pair in groups.values())) + 2)  # cells of one point
    counts = [np.histogram2d(x.ravel(), y.ravel(), edges)[0] for x, y in groups.values()]
    scale = LogNorm(1, max(np.max(counts), 10))
    blues = LinearSegmentedColormap.from_list("density", ["#c6dbef", style.BLUE, "#001a33"])
    for ax, cells in zip(axes, counts, strict=True):
        mesh = ax.pcolormesh(edges, edges, cells.T, norm=scale, cmap=blues)
        ax.axline((0, 0), slope=1, color=style.ORANGE, lw=0.7)
    figure.colorbar(mesh, ax=axes, label="Values in a cell", format="{x:,.0f}", fraction=0.03, pad=0.02)
    return figure
