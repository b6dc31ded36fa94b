"""Lines, points, intervals and histograms.

As in seaborn, `x`, `y`, `hue` and `col` name columns or index levels of a tidy table, and `col` makes the panels.
Other keywords go to `panels`.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from skinsim.core.spectra import Array
from skinsim.plots import style
from skinsim.plots.drawing import drawn_later

type Ellipse = tuple[Array, Array, float]  # centre, covariance, Mahalanobis radius
MOST_POINTS = 15_000  # in one panel
MOST_VECTOR_POINTS = 1000  # a denser cloud is a picture within the vector file, which would otherwise open slowly


def tidy(layers: Mapping[Any, Array], columns: Sequence[str], keys: Sequence[str]) -> pd.DataFrame:
    """Arrays with the same `columns` as one table, whose index levels `keys` hold the dictionary's keys.

    >>> tidy({"a": np.ones((2, 1)), "b": np.ones((1, 1))}, ["x"], ["set"]).index.tolist()
    ['a', 'a', 'b']
    """
    tables = {key: pd.DataFrame(values, columns=columns) for key, values in layers.items()}
    return pd.concat(tables, names=list(keys)).droplevel(-1)


class _Facets:
    """A figure with a panel for each value of `col`, and a colour for each value of `hue`."""

    def __init__(self, data: pd.DataFrame, hue: str | None, col: str | None, *labels: str, **layout: Any) -> None:
        table = data.reset_index()
        table = table.assign(hue=table[hue] if hue else "", col=table[col] if col else "")
        titles, self.table, self.palette = _levels(table["col"]), table, style.colours(_levels(table["hue"]))
        self.figure, axes = style.panels(titles, labels[0], labels[1], **layout)
        self.panels = [(ax, table[table["col"] == title]) for ax, title in zip(axes, titles, strict=False)]

    def finished(self, percent: str = "") -> Figure:
        for ax in self.figure.axes:
            for name in percent:
                getattr(ax, f"{name}axis").set_major_formatter(_as_percentage)
        return style.with_legend(self.figure)


def _levels(column: pd.Series) -> list[Any]:
    """All of a categorical's categories, or else the values in the order in which they come."""
    return list(column.cat.categories if column.dtype == "category" else column.dropna().unique())


@drawn_later
def lines(
    data: pd.DataFrame, x: str, y: str, hue: str | None = None, col: str | None = None, percent: str = "", **layout: Any
) -> Figure:
    """Lines, with a band if the table has the columns `low` and `high`. `percent` names the axes that hold shares."""
    facets = _Facets(data, hue, col, x, y, **layout)
    for ax, panel in facets.panels:
        for label, rows in panel.groupby("hue", sort=False):
            colour = facets.palette[label]
            width = 3 if colour == style.GREY else 1.4  # or a good fit would hide what was measured
            dashes, marker = style.DASHES[colour], style.MARKERS[colour] if len(rows) < 20 else ""
            ax.plot(rows[x], rows[y], label=label, color=colour, lw=width, ms=3.5, dashes=dashes, marker=marker)
            if "low" in rows:
                ax.fill_between(rows[x], rows["low"], rows["high"], color=colour, alpha=0.25, lw=0)
        if not percent and panel.filter([y, "low"]).min(axis=None) < 0 < panel.filter([y, "high"]).max(axis=None):
            ax.axhline(0, color=style.GREY, lw=0.6, zorder=0)
    return facets.finished(percent)


@drawn_later
def scatter(
    data: pd.DataFrame,
    x: str,
    y: str,
    hue: str | None = None,
    col: str | None = None,
    ellipses: Iterable[Ellipse] = (),
    **layout: Any,
) -> Figure:
    """Points, the later rows on top, under any `ellipses`."""
    facets = _Facets(data, hue, col, x, y, **{"height": 2.6 if col else 3.0} | layout)
    for ax, panel in facets.panels:
        if len(shown := panel.sample(min(len(panel), MOST_POINTS), random_state=0).sort_index()):
            look = {"s": 3 if len(data) > 500 else 12, "rasterized": len(shown) > MOST_VECTOR_POINTS}
            sns.scatterplot(shown, x=x, y=y, hue="hue", palette=facets.palette, lw=0, alpha=0.55, ax=ax, **look)
        for ellipse in ellipses:
            ax.plot(*outline(*ellipse).T, color="black", lw=0.8)
    return facets.finished()


def outline(centre: Array, covariance: Array, radius: float) -> Array:
    """Points around an ellipsoid's shadow on its first two coordinates."""
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return centre[:2] + radius * circle @ np.linalg.cholesky(covariance[:2, :2]).T


@drawn_later
def intervals(
    data: pd.DataFrame, x: str, y: str, hue: str | None = None, col: str | None = None, percent: str = "", **layout: Any
) -> Figure:
    """Dots at `x` with bars from `low` to `high`, on a scale from 0 to 1, and a row for each value of `y`."""
    facets = _Facets(data, hue, col, x, "", **layout)
    names, labels = _levels(facets.table[y]), list(facets.palette)
    for ax, panel in facets.panels:
        for label, rows in panel.groupby("hue", sort=False):
            colour, dodge = facets.palette[label], (labels.index(label) + 0.5) / len(labels) - 0.5
            heights = np.array([names.index(name) for name in rows[y]]) + 0.7 * dodge
            ax.hlines(heights, rows["low"], rows["high"], color=colour, lw=1.1)
            ax.plot(rows[x], heights, style.MARKERS[colour], color=colour, ms=4.5, label=label)
        for row in range(0, len(names), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", lw=0, zorder=-1)
        ax.set_yticks(range(len(names)), map(style.short, names))
        ax.set(xlim=(-0.07, 1.07), xticks=[0, 0.5, 1], ylim=(max(len(names), 1) - 0.5, -0.5))
    depth = 0.4 + 0.075 * len(names) * (len(labels) + 1.5)
    facets.figure.set_figheight(max(0.5 + depth * ceil(len(facets.panels) / layout.get("columns", 3)), 2.3))
    return facets.finished(percent)


@drawn_later
def histograms(
    groups: Mapping[str, Mapping[str, Array | pd.Series]], xlabel: str, share: str = "", threshold: float | None = None
) -> Figure:
    """Outlines of distributions, given by panel and then by label, on bins that leave out the most extreme values."""
    figure, axes = style.panels(groups, xlabel, "Share of the set", height=2.1, share=share)
    palette = style.colours(label for sets in groups.values() for label in sets)
    for ax, group in zip(axes, groups.values(), strict=False):
        sets = {label: np.asarray(values)[np.isfinite(values)] for label, values in group.items()}
        if not len(pooled := np.concatenate(list(sets.values()))):
            continue
        low, high = np.quantile(pooled, [0.001, 0.999])
        margin = (0.05 * abs(high) or 0.5) if np.isclose(low, high, rtol=1e-9, atol=0) else 0  # for a constant
        bins = np.linspace(low - margin, high + margin, 26 if len(groups) > 1 else 71)
        for label, values in sets.items():
            look = {"color": palette[label], "label": label, "fill": label == "Measured", "lw": 1.3}
            sns.histplot(x=values, bins=bins, stat="proportion", element="step", ax=ax, **look)
        if threshold is not None:
            ax.axvline(threshold, color="black", ls="--", lw=1, label="Threshold")
    for ax in axes:
        ax.set_ylim(0, 1.05 * ax.get_ylim()[1])
        ax.yaxis.set_major_formatter(_as_percentage)
    return style.with_legend(figure)


def _as_percentage(share: float, _position: float) -> str:
    return f"{100 * share:.3g}%"
