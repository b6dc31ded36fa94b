"""How a figure reaches the page and the output folder."""

import io
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from IPython.display import display_png
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from skinsim.core.atomic import replacing
from skinsim.paper import session
from skinsim.plots.drawing import Drawing

PRINT_DPI = 300


class Pictures(NamedTuple):
    """One figure as two PNG files."""

    for_print: bytes
    for_page: bytes  # half as wide


def show(name: str, drawing: Drawing | Figure, exact_colours: bool = False) -> None:
    """Write figures/NAME.png for print, and display a lighter copy. Both have 256 colours unless `exact_colours`."""
    if isinstance(drawing, Figure):
        pictures = _rasterise(drawing, exact_colours)
    else:
        pictures = _kept_or_drawn(session.CHECKPOINTS / "figures" / f"{name}.zip", drawing, exact_colours)
    with replacing(session.OUTPUT / "figures" / f"{name}.png") as temporary:
        temporary.write_bytes(pictures.for_print)
    display_png(pictures.for_page, raw=True)


def _kept_or_drawn(path: Path, drawing: Drawing, exact_colours: bool) -> Pictures:
    """Each name keeps only its latest pictures, filed under their key, so the folder does not grow."""
    if (key := drawing.key()) is None:
        return _rasterise(drawing.figure(), exact_colours)
    members = [f"{key}-{exact_colours}-{use}.png" for use in Pictures._fields]
    # A file that is absent, damaged or for another key costs a drawing, nothing more.
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        return Pictures(*map(archive.read, members))
    pictures = _rasterise(drawing.figure(), exact_colours)
    with suppress(OSError), replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for member, picture in zip(members, pictures, strict=True):
            archive.writestr(member, picture)
    return pictures


def _rasterise(figure: Figure, exact_colours: bool) -> Pictures:
    figure.set_dpi(PRINT_DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    large = Image.frombytes("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    small = large.reduce(2)
    if not exact_colours:  # a quarter of the size, and quicker to write
        palette = _palette(small)
        large, small = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in (large, small))
    return Pictures(_png(large, dpi=(PRINT_DPI, PRINT_DPI)), _png(small))


def _palette(image: Image.Image) -> Image.Image:
    """256 colours that cover the image's own, chosen on a quarter of its pixels."""
    sample = image.resize((image.width // 2, image.height // 2), Image.Resampling.NEAREST)
    palette = sample.quantize(method=Image.Quantize.MAXCOVERAGE)
    colours = np.reshape(palette.getpalette() or [], (-1, 3))
    colours[colours.min(axis=1) >= 248] = 255  # Pillow matches colours to six bits, and would tint the paper
    palette.putpalette(colours.ravel().tolist())
    return palette


def _png(image: Image.Image, dpi: tuple[int, int] | None = None) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "png", dpi=dpi)
    return stream.getvalue()
