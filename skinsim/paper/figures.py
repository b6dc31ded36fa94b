"""How a figure reaches the page and the output folder."""

import io

from IPython.display import display_png
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from skinsim.core.atomic import replacing
from skinsim.paper import session

PRINT_DPI = 300


def show(name: str, figure: Figure, exact_colours: bool = False) -> None:
    """Draw once: a print-quality file under figures/, and a light copy for the page."""
    figure.set_dpi(PRINT_DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image, light = (
        Image.frombytes("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB"),
        io.BytesIO(),
    )
    with replacing(session.OUTPUT / "figures" / f"{name}.png") as temporary:
        image.save(temporary, dpi=(PRINT_DPI, PRINT_DPI), compress_level=1)
    image = image.reduce(2)
    (image if exact_colours else image.quantize(method=Image.Quantize.MAXCOVERAGE)).save(light, "png")
    display_png(light.getvalue(), raw=True)
