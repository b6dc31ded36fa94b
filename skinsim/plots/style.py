"""One look for every figure: colours that survive colour blindness, panels and a shared legend."""

from collections.abc import Iterable
from itertools import cycle
from math import ceil
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from skinsim.core.spectra import Array

WIDTH = 7.6  # inches: the text column
WAVELENGTH, REFLECTANCE = "Wavelength (nm)", "Reflectance (%)"
# Okabe and Ito's palette.
BLUE, RED, GREEN, PINK, ORANGE, SKY, GREY = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#a8a8a8",
)
CYCLE = (BLUE, RED, GREEN, PINK, ORANGE, SKY, "#000000", "#777777", "#882255")
# A label keeps its colour throughout the paper.
_LABELS = {
    BLUE: ("Accepted", "Inside", "Synthetic", "calibrated"),
    RED: ("Rejected", "Wrong shape", "two-stage"),
    ORANGE: ("Candidates", "Candidates past Stage 1", "Outside the range", "pairwise"),
    GREEN: ("BVCM", "rules"),
    PINK: ("pca-gmm",),
    SKY: ("pointwise",),
    GREY: ("Measured",),
    "#000000": ("All", "Unusable", "LOF"),
    "#777777": ("k-NN",),
    "#882255": ("IsolationForest", "Uncovered"),
}
COLOURS = {label: colour for colour, labels in _LABELS.items() for label in labels}
TONE_SCALE = ScalarMappable(
    Normalize(15, 120),
    LinearSegmentedColormap.from_list("tone", ["#f3cf9f", "#c98549", "#7d4220", "#1f1008"]),
)


def use_style() -> None:
    """Apply the paper's style to matplotlib, in place of the user's own."""
    mpl.rcdefaults()
    sizes = dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize", "figure.labelsize", "legend.fontsize"], 9.5)
    details = {
        "font.family": "DejaVu Sans", "xtick.labelsize": 8.5, "ytick.labelsize": 8.5, "axes.linewidth": 0.7,
        "xtick.major.size": 3, "ytick.major.size": 3, "xtick.major.width": 0.7, "ytick.major.width": 0.7,
        "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False,
        "axes.formatter.useoffset": False,
        "text.parse_math": False,  # users' names may hold dollar signs
    }  # fmt: skip
    sns.set_theme(style="ticks", rc=sizes | details)


def colours(labels: Iterable[str]) -> dict[str, str]:
    """Each label's own colour, or else the next one that none of the others has."""
    own = {label: COLOURS.get(label) for label in labels}
    spare = cycle([colour for colour in CYCLE if colour not in own.values()] or CYCLE)
    return {label: colour or next(spare) for label, colour in own.items()}


def short(name: object, width: int = 30) -> str:
    """A user's name for something, cut in the middle to fit a panel."""
    text = " ".join(str(name).split())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-(width // 2 - 1) :]}"


def panels(
    titles: Iterable[str], xlabel: str, ylabel: str, columns: int = 3, height: float = 2.5, share: str = "xy"
) -> tuple[Figure, list[Axes]]:
    """A titled panel for each name, in rows of at most `columns`, sharing the axes named in `share`."""

    def sharing(axis: str) -> Any:
        return "row" if share == "rows" else axis in share

    titles = list(titles)
    columns = min(columns, len(titles))
    rows = ceil(len(titles) / columns)
    figure = Figure((WIDTH, 0.4 + height * rows * (1 if rows == 1 else 0.8)), layout="constrained")
    axes = list(figure.subplots(rows, columns, sharex=sharing("x"), sharey=sharing("y"), squeeze=False).flat)
    for number, (ax, title) in enumerate(zip(axes, titles, strict=False)):
        ax.set_title(short(title, 100 // columns))
        ax.locator_params("x", nbins=max(12 // columns, 4), steps=[1, 2, 5, 10])
        ax.locator_params("y", nbins=6, steps=[1, 2, 5, 10])
        if number + columns >= len(titles):
            ax.tick_params(labelbottom=True)
    for spare in axes[len(titles) :]:
        spare.remove()
    figure.supxlabel(xlabel)
    figure.supylabel(ylabel)
    return figure, axes[: len(titles)]


def add_legend(figure: Figure) -> Figure:
    """One legend above all panels, if there is more than one thing to tell apart."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        entries |= {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    if len(entries) > 1:
        columns = min(max(95 // (max(map(len, entries)) + 6), 1), 5)
        legend = figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns)
        for handle in legend.legend_handles:
            if hasattr(handle, "set_sizes"):  # a scatter's faint dots would not show
                handle.set(sizes=[25], alpha=1)  # type: ignore[union-attr]
        figure.set_figheight(figure.get_figheight() + 0.22 * ceil(len(entries) / columns))
    return figure


def add_tone_bar(figure: Figure) -> Figure:
    figure.colorbar(
        TONE_SCALE, ax=figure.axes, label="Melanin index", extend="both", fraction=0.03, aspect=25, pad=0.02
    )
    return figure


def some(rows: Array, most: int) -> Array:
    """A fixed random choice of the finite rows, few enough to stay legible."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    return rows[np.random.default_rng(0).permutation(len(rows))[:most]]


def mark_empty(ax: Axes) -> None:
    ax.text(0.5, 0.5, "none", color="#666666", ha="center", transform=ax.transAxes)
