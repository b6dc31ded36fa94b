"""A figure as a recipe, so that one whose data and code are unchanged need not be drawn again, and as files."""

import io
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NamedTuple

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

PRINT_DPI = 300


class Drawing(partial[Figure]):
    """A call of a plotting function that has not been made yet."""

    def figure(self) -> Figure:
        """Draw it."""
        return self()

    def _repr_png_(self) -> bytes:
        """What Jupyter shows when a cell ends in a drawing."""
        return pictures(self).for_page


def drawn_later[**P](function: Callable[P, Figure]) -> Callable[P, Drawing]:
    """Make a plotting function return its `Drawing`. It must depend on nothing but its arguments."""

    @wraps(function)
    def recipe(*arguments: P.args, **options: P.kwargs) -> Drawing:
        return Drawing(function, *arguments, **options)

    return recipe


class Pictures(NamedTuple):
    """One figure as three files."""

    vector: bytes  # SVG
    for_print: bytes  # PNG
    for_page: bytes  # PNG, half as wide


def pictures(drawing: Any, _surroundings: object = None) -> Pictures:
    """The files of a figure, of a seaborn grid, or of a function that returns either.

    `_surroundings` is whatever else should be in the key when the result is stored.
    """
    figure = (drawing() if callable(drawing) else drawing).figure
    if figure.canvas.manager:  # pyplot's, which Jupyter would show a second time
        from matplotlib.pyplot import close

        close(figure)
    figure.set_dpi(PRINT_DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    large = Image.frombytes("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    figure.set_layout_engine(None)  # the layout is settled, and takes longer than the drawing
    vector, for_print, for_page = (io.BytesIO() for _ in Pictures._fields)
    figure.savefig(vector, format="svg", dpi=PRINT_DPI, metadata={"Date": None, "Creator": None})
    large.save(for_print, "png", dpi=(PRINT_DPI, PRINT_DPI), compress_level=3)
    large.reduce(2).save(for_page, "png")
    return Pictures(vector.getvalue(), for_print.getvalue(), for_page.getvalue())
