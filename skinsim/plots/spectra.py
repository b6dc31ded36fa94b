"""Spectra as curves, coloured by melanin index on one scale."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from skinsim.core.indices import EUMELANIN_CLASSES, eumelanin_class, melanin_index
from skinsim.core.shape import derivative, logit
from skinsim.core.spectra import WAVELENGTHS, Array, Spectra, as_array
from skinsim.plots import style
from skinsim.plots.drawing import drawn_later

MOST_CURVES = 300
CLASS_RANGES = ("MI < 25", "MI 25–50", "MI 50–75", "MI 75–100", "MI ≥ 100")
LABELS: dict[Callable[[Array], Array], str] = {
    as_array: style.REFLECTANCE,
    derivative: "Slope (points per nm)",
    logit: "Logit reflectance",
}


@drawn_later
def curves(
    groups: Mapping[str, Spectra],
    quantity: Callable[[Array], Array] = as_array,
    ylabel: str | None = None,
    columns: int = 3,
    counts: bool = True,
) -> Figure:
    """Some `quantity` of a sample of each group's spectra, against wavelength."""
    titles = [f"{style.short(name, 22)} ({len(group):,})" if counts else name for name, group in groups.items()]
    figure, axes = style.panels(titles, style.WAVELENGTH, ylabel or LABELS[quantity], columns)
    samples = [style.some(as_array(group), MOST_CURVES) for group in groups.values()]
    for ax, values in zip(axes, samples, strict=True):
        if not len(values):
            style.mark_empty(ax)
            continue
        paths = np.stack(np.broadcast_arrays(WAVELENGTHS, quantity(values)), axis=-1)
        tones = style.TONE_SCALE.to_rgba(np.nan_to_num(melanin_index(values), nan=200, posinf=200))
        width, alpha = (0.45, 0.6) if len(values) > 40 else (1.2, 1.0)
        ax.add_collection(LineCollection(list(paths), colors=tones, linewidths=width, alpha=alpha))
    if len(drawn := quantity(np.vstack(samples))):  # a few wild curves must not set the scale
        low, high = np.quantile(drawn.min(axis=1), 0.005), np.quantile(drawn.max(axis=1), 0.995)
        axes[0].set(xlim=(390, 710), ylim=(low - 0.06 * (high - low), high + 0.12 * (high - low) + 1e-9))
    return style.add_tone_bar(figure)


def by_verdict(values: Array, accepted: Array) -> dict[str, Array]:
    """Groups for `curves`."""
    return {"Accepted": values[accepted], "Not accepted": values[~accepted]}


def by_class(values: Array) -> dict[str, Array]:
    """All spectra, then each eumelanin class."""
    classes = eumelanin_class(melanin_index(values))
    ranges = zip(EUMELANIN_CLASSES, CLASS_RANGES, strict=True)
    return {"All": values} | {f"{name}, {span}": values[classes == name] for name, span in ranges}


def spread(values: Array) -> pd.DataFrame:
    """Mean ± SD by wavelength, for `lines`."""
    table = pd.DataFrame(values, columns=WAVELENGTHS)
    return pd.concat([table.mean() + side * table.std() for side in (0, -1, 1)], axis=1)
