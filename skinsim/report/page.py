"""How a notebook starts, and how its figures, tables and words reach the page. Users' text stays text."""

import io
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from IPython import get_ipython
from IPython.display import Markdown, display_png
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from skinsim.data.writing import replacing
from skinsim.plots.style import use_style
from skinsim.report.study import Study
from skinsim.settings import Settings

PRINT_DPI = 300
_ENTITIES = {ord(markup): f"&#{ord(markup)};" for markup in "\\`*_{}[]<>&$@~^|#"}
# The runner points these at its staging folder; plain `quarto render` writes straight to output/.
OUTPUT = Path(os.environ.get("SKINSIM_STAGING", "output"))
CHECKPOINTS = Path(os.environ.get("SKINSIM_CHECKPOINTS", OUTPUT / "checkpoints"))
STAGED = "SKINSIM_STAGING" in os.environ


def start(namespace: Mapping[str, Any], predefined: set[str]) -> Study:
    """The study for the parameters that papermill or Quarto put into a notebook's namespace.

    Both accept a misspelt name in silence, so every new name is taken for a parameter and checked.
    """
    new = {name for name in namespace.keys() - predefined - {"predefined"} if not name.startswith("_")}
    names = new | (namespace.keys() & Settings.model_fields)
    settings = Settings.checked({name: namespace[name] for name in sorted(names)})
    use_style()
    # Plain Quarto gets the same escaping. It would print the expression itself for an empty string.
    get_ipython().display_formatter.formatters["text/markdown"].for_type(
        str, lambda text: as_markdown(text) or "&#8203;"
    )
    if STAGED:
        log = logging.getLogger("skinsim")
        log.handlers, log.level = [logging.FileHandler(OUTPUT / f"{os.getpid()}.log")], logging.INFO
    return Study(settings, CHECKPOINTS)


def as_markdown(value: object) -> str:
    """What an inline expression prints. Only a `Markdown` object may carry markup."""
    if isinstance(value, Markdown):
        return value.data
    return " ".join(str(value).split()).translate(_ENTITIES)


def when(condition: object) -> Markdown:
    """Open a block, closed by `:::`, that is on the page only if the condition holds."""
    return Markdown("::: {}" if condition else "::: {.content-hidden}")


def pct(share: float, decimals: int = 1) -> str:
    """A share as a percentage that never rounds to none or all.

    >>> pct(0.25), pct(0.0001), pct(0)
    ('25.0%', '<0.1%', '0.0%')
    """
    smallest = 10.0 ** -(decimals + 2)
    if 0 < share < smallest / 2 or 0 < 1 - share < smallest / 2:
        return f"<{smallest:.{decimals}%}" if share < 0.5 else f">{1 - smallest:.{decimals}%}"
    return "n/a" if pd.isna(share) else f"{share:.{decimals}%}"


def num(value: float, decimals: int = 0) -> str:
    return "n/a" if pd.isna(value) else f"{value:z,.{decimals}f}".replace("-", "−")


def listing(items: Iterable[object]) -> str:
    """a, b and c."""
    *first, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def show(name: str, figure: Figure, exact_colours: bool = False) -> None:
    """Draw once: a print-quality file under figures/, and a light copy for the page."""
    figure.set_dpi(PRINT_DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image, light = (
        Image.frombytes("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB"),
        io.BytesIO(),
    )
    with replacing(OUTPUT / "figures" / f"{name}.png") as temporary:
        image.save(temporary, dpi=(PRINT_DPI, PRINT_DPI), compress_level=1)
    image = image.reduce(2)
    (image if exact_colours else image.quantize(method=Image.Quantize.MAXCOVERAGE)).save(light, "png")
    display_png(light.getvalue(), raw=True)


def table(frame: pd.DataFrame, formats: Any = 0, **by_column: Any) -> Markdown:
    """A table for the page. A format is a number of decimals or a function, for all columns or for one.

    It is Markdown because any HTML output makes Quarto load scripts from the network.
    """

    def cell(value: Any, form: Any) -> str:
        if isinstance(value, str) or pd.isna(value):
            return value if isinstance(value, str) else "–"
        return form(value) if callable(form) else num(value, form)

    forms = [by_column.get(name, formats) for name in frame.columns]
    rows = [["", *frame.columns], *([name, *map(cell, values, forms)] for name, *values in frame.itertuples())]
    header, *body = (f"| {' | '.join(map(as_markdown, row))} |" for row in rows)
    return Markdown("\n".join([header, "|:--|" + "--:|" * len(forms), *body]))
