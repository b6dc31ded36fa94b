"""Figures on why candidates fail."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.stats import binned_statistic_dd
from sklearn.neighbors import NearestNeighbors

from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.plots import style
from skinsim.simulators.rejections import Pattern


def departure_map(departures: Array, groups: Sequence[Pattern]) -> Figure:
    """A row of colour for each rejected spectrum, a panel for each pattern."""
    titles = [f"Pattern {number} ({len(group.members):,})" for number, group in enumerate(groups, 1)]
    figure, axes = style.panels(titles, style.WAVELENGTH, "Spectra, smallest departure on top", 4, 2.8, "x")
    limit = np.quantile(np.abs(departures), 0.98)
    for ax, group in zip(axes, groups, strict=True):
        rows = style.some(departures[group.members], 3000)
        rows = rows[np.argsort(np.linalg.norm(rows, axis=1))]
        image = ax.imshow(
            rows,
            "RdBu_r",
            vmin=-limit,
            vmax=limit,
            aspect="auto",
            extent=(395, 705, 1, 0),
            interpolation="nearest",
        )
        ax.set_yticks([])
    figure.colorbar(image, ax=axes, label="Departure (SD); red is too high", extend="both", fraction=0.03, pad=0.02)
    return figure


def patterns(values: Array, groups: Sequence[Pattern], measured: Array) -> Figure:
    """Each pattern's typical spectrum beside the five nearest measured ones."""
    titles = [f"Pattern {number}" for number in range(1, len(groups) + 1)]
    figure, axes = style.panels(titles, style.WAVELENGTH, style.REFLECTANCE, columns=4, share="x")
    typical = values[[group.typical for group in groups]]
    neighbours = measured[NearestNeighbors().fit(measured).kneighbors(typical, 5, return_distance=False)]
    for ax, spectrum, near in zip(axes, typical, neighbours, strict=True):
        ax.plot(WAVELENGTHS, near.T, color=style.GREY, lw=1, label=["Nearest measured"] * len(near))
        ax.plot(WAVELENGTHS, spectrum, color=style.RED, label="Typical rejected")
        ax.set_ylim(bottom=0)
    return style.add_legend(figure)


def acceptance_pairs(parameters: pd.DataFrame, accepted: Array) -> Figure:
    """The share accepted over each pair of parameters; white where no candidate falls."""
    count, bins = parameters.shape[1] - 1, int(np.clip(np.sqrt(len(parameters) / 40), 3, 16))
    figure = Figure((style.WIDTH, 1.2 + 5 * count / max(count, 3)), layout="constrained")
    grid = figure.subplots(count, count, sharex="col", sharey="row", squeeze=False)
    for ax in grid[np.triu_indices(count, 1)]:
        ax.remove()
    for column, row in combinations(range(count + 1), 2):
        pair, ax = parameters.iloc[:, [column, row]], grid[row - 1, column]
        known = pair.notna().all(axis=1).to_numpy()
        points, hits = (pair[known].to_numpy(), accepted[known]) if known.any() else (np.zeros((1, 2)), [np.nan])
        cells = binned_statistic_dd(points, hits, bins=bins)
        mesh = ax.pcolormesh(*cells.bin_edges, cells.statistic.T, cmap="cividis", vmin=0, vmax=1)
        ax.set(xlabel=style.short(pair.columns[0], 19), ylabel=style.short(pair.columns[1], 19))
        ax.yaxis.label.set_size(8.5)
        ax.locator_params(nbins=3)
        ax.label_outer()
    figure.colorbar(mesh, ax=figure.axes, label="Accepted", format=PercentFormatter(1), fraction=0.03, aspect=30)
    return figure


def swatches(groups: Mapping[str, pd.DataFrame], rows: int = 4, columns: int = 30) -> Figure:
    """For each table from `colours`, tiles at even quantiles of lightness, light to dark."""
    figure, axes = style.panels(
        [f"{style.short(name)} ({len(table):,})" for name, table in groups.items()], "", "", 1, 1.4, ""
    )
    for ax, table in zip(axes, groups.values(), strict=True):
        ax.set_axis_off()
        codes = table.dropna(subset="srgb").sort_values("L*", ascending=False)["srgb"].to_numpy()
        if len(codes):
            tiles = to_rgba_array(codes[np.linspace(0, len(codes) - 1, rows * columns).round().astype(int)])
            ax.pcolormesh(tiles.reshape(columns, rows, 4).swapaxes(0, 1)[::-1], edgecolors="white", lw=0.8)
        else:
            style.mark_empty(ax)
    return figure
