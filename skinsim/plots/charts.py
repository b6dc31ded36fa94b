"""Line charts, histograms, intervals and bars."""

from collections.abc import Mapping
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skinsim.core.indices import TONES
from skinsim.core.spectra import BANDS, Array
from skinsim.plots import style
from skinsim.plots.drawing import drawn_later


@drawn_later
def lines(
    groups: Mapping[str, Mapping[str, pd.Series | pd.DataFrame]],
    xlabel: str,
    ylabel: str,
    columns: int = 3,
    share: str = "xy",
    percent: str = "",
    log_x: bool = False,
    legend: bool = True,
) -> Figure:
    """A line per series, against its index. A table's three columns are a line and the limits of its band."""
    figure, axes = style.panels(groups, xlabel, ylabel, columns, share=share)
    colours = style.shared_colours(groups)
    for ax, group in zip(axes, groups.values(), strict=True):
        for label, data in group.items():
            _line(ax, label, pd.DataFrame(data), colours[label])
        if not any(map(len, group.values())):
            style.mark_empty(ax)
        if log_x:  # linear up to 1%, so that zero has a place
            ax.set_xscale("symlog", linthresh=0.01, linscale=0.5)
            ax.set(xlim=(-0.001, 1), xticks=[0, 0.01, 0.1, 1])
        for name in percent:
            getattr(ax, f"{name}axis").set_major_formatter(style.as_percentage)
    return style.add_legend(figure) if legend else figure


def _line(ax: Axes, label: str, table: pd.DataFrame, colour: str) -> None:
    marker, dash, _ = style.LOOKS[colour]
    width = 3.5 if label == "Measured" else 1.4  # or a good fit would hide it
    if len(table) == 1:
        ax.plot(table.iloc[:, 0], marker, color=colour, label=label, ms=6)
    else:
        dots = marker if 0 < len(table) < 20 else ""
        ax.plot(table.iloc[:, 0], color=colour, label=label, lw=width, ls=dash, marker=dots, ms=3)
    if table.shape[1] > 1:
        low, high = table.iloc[:, 1], table.iloc[:, 2]
        ax.fill_between(table.index, low, high, color=colour, alpha=0.35 if label == "Measured" else 0.12, lw=0)
        if label != "Measured":
            ax.plot(table.index, np.column_stack([low, high]), color=colour, lw=0.5, ls=dash)


@drawn_later
def traces(posteriors: Mapping[str, Mapping[str, Array]]) -> Figure:
    """A column for each sampler's first chain; rows for two hyperparameters and the intercept at 550 nm."""
    figure = Figure((style.WIDTH, 4.2), layout="constrained")
    grid = figure.subplots(3, len(posteriors), sharex=True, sharey="row")
    for position, (sampler, posterior) in enumerate(posteriors.items()):
        series = {
            "ρ (nm)": posterior["length_scale"][0],
            "Amplitude": posterior["amplitude"][0],
            "β₀ at 550 nm": posterior["coefficients"][0, :, 0, BANDS.index("550")],
        }
        for ax, (name, draws) in zip(grid[:, position], series.items(), strict=True):
            ax.plot(draws, color=style.CYCLE[1 - position], lw=0.7)
            ax.set(xlabel="Iteration", ylabel=name)
            ax.label_outer()
        grid[0, position].set_title(f"{sampler.capitalize()} sampler")
    return figure


@drawn_later
def histograms(
    groups: Mapping[str, Mapping[str, Array | pd.Series]],
    xlabel: str,
    share: str = "",
    threshold: float | None = None,
) -> Figure:
    """Outlines of each set's distribution, on common bins that leave out the most extreme values."""
    figure, axes = style.panels(groups, xlabel, "Share of the set", height=2.2, share=share)
    colours = style.shared_colours(groups)
    for ax, group in zip(axes, groups.values(), strict=True):
        sets = {label: np.asarray(values)[np.isfinite(values)] for label, values in group.items()}
        pooled = np.concatenate(list(sets.values()))
        if not len(pooled):
            style.mark_empty(ax)
            continue
        low, high = np.quantile(pooled, [0.001, 0.999])
        margin = (0.05 * abs(high) or 0.5) if np.isclose(low, high, rtol=1e-9, atol=0) else 0  # for a constant
        bins = np.linspace(low - margin, high + margin, 26 if len(groups) > 1 else 71)
        for label, values in sets.items():
            shares = np.histogram(values, bins)[0] / max(len(values), 1)
            ax.stairs(shares, bins, color=colours[label], label=label, fill=label == "Measured", lw=1.3)
        if threshold is not None:
            ax.axvline(threshold, color="black", ls="--", lw=1, label="Threshold")
        ax.yaxis.set_major_formatter(style.as_percentage)
    return style.add_legend(figure)


@drawn_later
def intervals(
    groups: Mapping[str, Mapping[str, pd.DataFrame]],
    xlabel: str,
    nominal: Mapping[str, float],
    share: str = "xy",
    legend: bool = True,
) -> Figure:
    """Tables from `shares_by` as dots with intervals. A panel named in `nominal` gets a line at that share."""
    figure, axes = style.panels(groups, xlabel, "", share=share)
    present = dict.fromkeys(row for group in groups.values() for table in group.values() for row in table.index)
    rows = [row for row in dict.fromkeys([*TONES, *present]) if row in present]  # the same in every panel
    colours = style.shared_colours(groups)
    for ax, (title, group) in zip(axes, groups.items(), strict=True):
        for position, (label, table) in enumerate(group.items()):
            if len(table):
                y = np.array([rows.index(row) for row in table.index]) + 0.7 * ((position + 0.5) / len(group) - 0.5)
                colour = colours[label]
                ax.hlines(y, table["low"], table["high"], color=colour, lw=1.1)
                ax.plot(table["share"], y, style.LOOKS[colour].marker, color=colour, ms=4.5, label=label)
        if title in nominal:
            ax.axvline(nominal[title], color=style.GREY, lw=1, zorder=0)
        for row in range(0, len(rows), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", lw=0, zorder=-1)
        ax.set_yticks(range(len(rows)), [style.short(row) for row in rows])
        ax.set_ylim(max(len(rows), 1) - 0.5, -0.5)
        ax.xaxis.set_major_formatter(style.as_percentage)
    depth = len(rows) * (max(map(len, groups.values())) + 1.5)
    figure.set_figheight(max(0.5 + ceil(len(groups) / 3) * (0.45 + 0.085 * depth), 2.6))
    return style.add_legend(figure) if legend else figure
