"""Spectra as curves, coloured by melanin index on one scale."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from skinsim.core.indices import melanin_index
from skinsim.core.spectra import WAVELENGTHS, Array, Spectra, as_array, as_table
from skinsim.plots import style
from skinsim.plots.drawing import drawn_later

MOST_CURVES = 300


@drawn_later
def curves(
    groups: Mapping[str, Spectra],
    quantity: Callable[[Array], Array] = np.asarray,
    ylabel: str = "Reflectance (%)",
    counts: bool = True,
) -> Figure:
    """Some `quantity` of a sample of each group's spectra, against wavelength."""
    titles = [f"{name} ({len(group):,})" if counts else name for name, group in groups.items()]
    figure, axes = style.panels(titles, "Wavelength (nm)", ylabel, columns=4 if len(groups) == 4 else 3)
    samples = [some(as_array(group, fewer_bands=True), MOST_CURVES) for group in groups.values()]
    for ax, values in zip(axes, samples, strict=True):
        if len(values):
            paths = np.stack(np.broadcast_arrays(WAVELENGTHS[-values.shape[1] :], quantity(values)), axis=-1)
            tones = style.TONE_SCALE.to_rgba(np.nan_to_num(melanin_index(as_table(values)), nan=200, posinf=200))
            width, alpha = (0.45, 0.6) if len(values) > 40 else (1.2, 1.0)
            ax.add_collection(LineCollection(list(paths), colors=tones, linewidths=width, alpha=alpha))
    if len(drawn := quantity(np.vstack(samples))):  # a few wild curves must not set the scale
        low, high = np.quantile(drawn.min(axis=1), 0.005), np.quantile(drawn.max(axis=1), 0.995)
        axes[0].set(xlim=(385, 715), ylim=(low - 0.06 * (high - low), high + 0.12 * (high - low) + 1e-9))
    style.with_legend(figure)
    figure.colorbar(style.TONE_SCALE, ax=axes, label="Melanin index", extend="both", fraction=0.03, aspect=25, pad=0.02)
    return figure


def some(rows: Array, most: int) -> Array:
    """A fixed random choice of the finite rows, few enough to stay legible."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    return rows[np.random.default_rng(0).permutation(len(rows))[:most]]


def by_verdict(values: Array, verdicts: Array) -> dict[str, Array]:
    """Groups for `curves`, from the verdicts or from whether each spectrum is accepted."""
    words = np.asarray(verdicts)
    if words.dtype == bool:
        words = np.where(words, "accepted", "rejected")
    rarer = [verdict for verdict in ("undecided", "uncovered") if verdict in words]
    return {verdict.capitalize(): values[words == verdict] for verdict in ("accepted", "rejected", *rarer)}
