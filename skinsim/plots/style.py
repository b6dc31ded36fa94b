"""One look for every figure: colours that survive colour blindness, panels and a shared legend."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from math import ceil
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from skinsim.core.spectra import Array

type Panels[T] = dict[str, dict[str, T]]  # data by the title of a panel, then by label
WIDTH = 7.6  # inches: the text column
WAVELENGTH, REFLECTANCE = "Wavelength (nm)", "Reflectance (%)"
# Okabe and Ito's palette, then darker colours for figures that compare many filters.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
BLACK, SLATE, WINE, INDIGO, OLIVE, BROWN = "#000000", "#777777", "#882255", "#332288", "#999933", "#8c510a"
GREY = "#a8a8a8"  # measured skin
CYCLE = (BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK, SLATE, WINE, INDIGO, OLIVE, BROWN)


class Look(NamedTuple):
    """What goes with a colour, so that labels can be told apart without it."""

    marker: str
    dash: Any
    labels: tuple[str, ...]  # these have the colour, and so the marker and dash, throughout the paper


LOOKS = {
    BLUE: Look("o", "-", ("Accepted", "Inside", "With Z", "calibrated")),
    RED: Look("s", "--", ("Rejected", "Outside", "Without Z", "two-stage")),
    GREEN: Look("D", "-.", ("BVCM", "rules")),
    PINK: Look("^", ":", ("pca-gmm",)),
    ORANGE: Look("v", (0, (7, 2)), ("Candidates", "Candidates past Stage 1", "pairwise")),
    SKY: Look("<", (0, (3, 1, 1, 1, 1, 1)), ("pointwise",)),
    BLACK: Look(">", "-.", ("All", "LOF")),
    SLATE: Look("P", ":", ("k-NN",)),
    WINE: Look("X", (0, (7, 2)), ("Uncovered", "IsolationForest")),
    INDIGO: Look("*", (0, (2, 1)), ("Gaussian",)),
    OLIVE: Look("p", "-", ("Gaussian mixture",)),
    BROWN: Look("d", (0, (3, 1, 1, 1, 1, 1)), ("two-stage, quadratic",)),
    GREY: Look("o", "-", ("Measured",)),
}
COLOURS = {label: colour for colour, look in LOOKS.items() for label in look.labels}
TONE_SCALE = ScalarMappable(
    Normalize(15, 120),
    LinearSegmentedColormap.from_list("tone", ["#f3cf9f", "#c98549", "#7d4220", "#1f1008"]),
)


def use_style() -> None:
    """Apply the paper's style to matplotlib, in place of the user's own."""
    mpl.rcdefaults()
    text = ("font.size", "axes.labelsize", "axes.titlesize", "figure.labelsize", "legend.fontsize")
    ink = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    look: dict[Any, Any] = {
        **dict.fromkeys(text, 9.5),
        **dict.fromkeys(ink, "#262626"),
        **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), 8.5),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 3),
        **dict.fromkeys(("xtick.major.width", "ytick.major.width", "axes.linewidth"), 0.7),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon", "axes.formatter.useoffset"), False),
        "axes.prop_cycle": f"cycler(color={list(CYCLE)})",
        "axes.titley": 1.0,  # or matplotlib measures every tick label to place each title
        "font.family": "DejaVu Sans",
        "text.parse_math": False,  # users' names may hold dollar signs
    }
    mpl.rcParams.update(look)


def colours(labels: Iterable[str]) -> dict[str, str]:
    """Each label's own colour, or else the next one that none of the others has."""
    own = {label: COLOURS.get(label) for label in labels}
    spare = cycle([colour for colour in CYCLE if colour not in own.values()] or CYCLE)
    return {label: colour or next(spare) for label, colour in own.items()}


def shared_colours(groups: Mapping[str, Iterable[str]]) -> dict[str, str]:
    """`colours` for the labels of all panels, which have one legend."""
    return colours(label for group in groups.values() for label in group)


def as_percentage(share: float, _position: float = 0) -> str:
    """A tick label for a share."""
    return f"{100 * share:.3g}%"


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
        columns = min(max(95 // (max(map(len, entries)) + 7), 1), 5)
        legend = figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns, handlelength=2.6)
        for handle in legend.legend_handles:
            if hasattr(handle, "set_sizes"):  # a scatter's faint dots would not show
                handle.set(sizes=[25], alpha=1)  # type: ignore[union-attr]
        figure.set_figheight(figure.get_figheight() + 0.22 * ceil(len(entries) / columns))
    return figure


def add_tone_bar(figure: Figure) -> Figure:
    """The key to `TONE_SCALE`, beside all panels."""
    figure.colorbar(
        TONE_SCALE, ax=figure.axes, label="Melanin index", extend="both", fraction=0.03, aspect=25, pad=0.02
    )
    return figure


def some(rows: Array, most: int) -> Array:
    """A fixed random choice of the finite rows, few enough to stay legible."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    return rows[np.random.default_rng(0).permutation(len(rows))[:most]]


def mark_empty(ax: Axes) -> None:
    """Say that a panel has no data, lest it look broken."""
    ax.text(0.5, 0.5, "none", color="#666666", ha="center", transform=ax.transAxes)
