"""How a figure reaches the page and the output folder."""

import io
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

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
        sample = small.resize((small.width // 2, small.height // 2), Image.Resampling.NEAREST)
        palette = sample.quantize(method=Image.Quantize.MAXCOVERAGE)
        large, small = _in_palette(large, palette), _in_palette(small, palette)
    return Pictures(_png(large, dpi=(PRINT_DPI, PRINT_DPI)), _png(small))


def _in_palette(image: Image.Image, palette: Image.Image) -> Image.Image:
    reduced = image.quantize(palette=palette, dither=Image.Dither.NONE)
    # Pillow matches colours to six bits, which can tint the paper, so make whichever entry it chose white.
    paper = Image.new("RGB", (1, 1), "white").quantize(palette=palette, dither=Image.Dither.NONE).tobytes()[0]
    colours = reduced.getpalette() or []
    colours[3 * paper : 3 * paper + 3] = [255, 255, 255]
    reduced.putpalette(colours)
    return reduced


def _png(image: Image.Image, dpi: tuple[int, int] | None = None) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "png", dpi=dpi)
    return stream.getvalue()
