"""Figures on the candidates, and on matching."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from skinsim.plots import style
from skinsim.plots.drawing import drawn_later

STAGE_LOOKS = {"As sampled": (style.SLATE, "s"), "Matched": (style.BLUE, "o"), "Corrected": (style.ORANGE, "D")}


@drawn_later
def loop_scores(trials: pd.DataFrame) -> Figure:
    """`Diagnosis.trials` as dots with intervals: a row for each simulator, and a panel for each measure."""
    names = list(trials.index.unique("simulator"))
    figure, axes = style.panels(["Accepted", "Reach", "Score"], "", "", height=0.5 + 0.42 * max(len(names), 2))
    for ax, measure in zip(axes, ("accepted", "reach", "score"), strict=True):
        for place, (stage, (colour, marker)) in enumerate(STAGE_LOOKS.items()):
            rows = trials[trials.index.get_level_values("stage") == stage]
            heights = np.array([names.index(name) for name, _ in rows.index]) + 0.24 * (place - 1)
            ax.hlines(heights, rows[f"{measure}_low"], rows[f"{measure}_high"], color=colour, lw=1.1)
            fill = "white" if stage == "Corrected" else colour  # hollow, as they are no evidence for the simulator
            ax.plot(rows[measure], heights, marker, color=colour, ms=4.5, label=stage, mfc=fill)
        for row in range(0, len(names), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", lw=0, zorder=-1)
        ax.set_yticks(range(len(names)), [style.short(name) for name in names])
        ax.set(xlim=(-0.04, 1.04), xticks=[0, 0.5, 1], ylim=(max(len(names), 1) - 0.5, -0.5))
        if not names:
            style.mark_empty(ax)
    return style.add_legend(figure)


@drawn_later
def swatches(groups: Mapping[str, pd.DataFrame], rows: int = 2, columns: int = 30) -> Figure:
    """For each table from `colours`, tiles at even quantiles of lightness, light to dark."""
    figure, axes = style.panels(
        [f"{style.short(name)} ({len(table):,})" for name, table in groups.items()], "", "", 1, 0.85, ""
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
