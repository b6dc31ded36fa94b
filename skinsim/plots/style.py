"""One look for every figure: colours that survive colour blindness, panels and a shared legend."""

from collections.abc import Iterable
from itertools import cycle
from math import ceil
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

WIDTH = 7.6  # inches: the text column
# Okabe and Ito's palette, and grey for measured skin.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
BLACK, GREY = "#000000", "#a0a0a0"
# With each colour go a marker and dashes, so that labels can be told apart without it.
MARKERS = {BLUE: "o", RED: "s", GREEN: "D", PINK: "^", ORANGE: "v", SKY: "<", BLACK: "P", GREY: "X"}
DASHES = {BLUE: "", RED: (4, 1.5), GREEN: (5, 1, 1, 1), PINK: (1, 1), ORANGE: (7, 2), SKY: (2, 2), BLACK: "", GREY: ""}
# These labels have the same colour throughout the paper.
COLOURS = {
    **dict.fromkeys(("accepted", "inside", "with z", "default filter"), BLUE),
    **dict.fromkeys(("rejected", "outside", "without z", "two-stage"), RED),
    **dict.fromkeys(("undecided", "candidates"), ORANGE),
    "uncovered": PINK,
    "measured": GREY,
}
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
        "axes.prop_cycle": f"cycler(color={list(MARKERS)})",
        "axes.titley": 1.0,  # or matplotlib measures every tick label to place each title
        "font.family": "DejaVu Sans",
    }
    mpl.rcParams.update(look)


def colours(labels: Iterable[Any]) -> dict[Any, str]:
    """A palette for seaborn: each label's own colour, or else the next one that none of the others has."""
    own = {label: COLOURS.get(str(label).lower()) for label in labels}
    spare = cycle([colour for colour in MARKERS if colour not in own.values()] or MARKERS)
    return {label: colour or next(spare) for label, colour in own.items()}


def short(name: object, width: int = 34) -> str:
    """A user's name for something, cut in the middle to fit a panel. Its dollar signs start no mathematics."""
    text = " ".join(str(name).split())
    text = text if len(text) <= width else f"{text[: width // 2]}…{text[-(width // 2 - 1) :]}"
    return text.replace("$", r"\$")


def panels(
    titles: Iterable[object], xlabel: str, ylabel: str, columns: int = 3, height: float = 2.3, share: str = "xy"
) -> tuple[Figure, list[Axes]]:
    """A titled panel for each name, in rows of at most `columns`.

    `share` names the axes that all panels share, or is "row" for both axes within each row.
    """

    def sharing(axis: str) -> Any:
        return share if share == "row" else axis in share

    titles = list(titles) or [""]
    columns = min(columns, len(titles))
    rows = ceil(len(titles) / columns)
    figure = Figure((WIDTH, 0.4 + height * rows * (1 if rows == 1 else 0.8)), layout="constrained")
    axes = list(figure.subplots(rows, columns, sharex=sharing("x"), sharey=sharing("y"), squeeze=False).flat)
    for number, (ax, title) in enumerate(zip(axes, titles, strict=False)):
        ax.set_title(short(title, 100 // columns))
        ax.locator_params("x", nbins=max(12 // columns, 4), steps=[1, 2, 5, 10])
        ax.locator_params("y", nbins=6, steps=[1, 2, 5, 10])
        for axis, label in ((ax.xaxis, xlabel), (ax.yaxis, ylabel)):  # or seaborn would label every panel
            axis.set_label_text(" ").set_visible(not label)
        if number + columns >= len(titles):
            ax.tick_params(labelbottom=True)
    for spare in axes[len(titles) :]:
        spare.remove()
    figure.supxlabel(xlabel)
    figure.supylabel(ylabel)
    return figure, axes[: len(titles)]


def with_legend(figure: Figure) -> Figure:
    """One legend above all panels, in place of their own, and a word in any panel that has no data."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        entries |= {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
        if own := ax.get_legend():
            own.remove()
        if not ax.has_data():
            ax.text(0.5, 0.5, "none", color="#666666", ha="center", transform=ax.transAxes)
    if len(entries) > 1:
        columns = min(max(95 // (max(map(len, entries)) + 7), 1), 5)
        labels = [short(label, 60) for label in entries]
        legend = figure.legend(entries.values(), labels, loc="outside upper center", ncols=columns, handlelength=2.6)
        for line in legend.get_lines():  # a scatter's faint dots would not show
            line.set(markersize=5, alpha=1)
        figure.set_figheight(figure.get_figheight() + 0.22 * ceil(len(entries) / columns))
    return figure
