"""How a figure reaches the page and the output folder."""

from importlib.metadata import version
from typing import Any

import matplotlib as mpl
from IPython.display import display

from skinsim.checkpoints import Checkpoints
from skinsim.core.atomic import replacing
from skinsim.paper import session
from skinsim.plots.drawing import pictures

_LIBRARIES = [version(name) for name in ("matplotlib", "seaborn", "pillow")]


def show(name: str, drawing: Any) -> None:
    """Write figures/NAME.png and NAME.svg for print, and display a lighter copy.

    `drawing` is a figure, or better a function that draws one, which runs only if its code or data have changed.
    """
    style = {name: repr(mpl.rcParams[name]) for name in mpl.rcParams if name != "backend"}
    try:
        files = Checkpoints(session.CHECKPOINTS).call("figure", pictures, drawing, (style, _LIBRARIES))
    except TypeError:  # a finished figure has no key, nor has a function that uses something without one
        files = pictures(drawing)
    for suffix, content in (("png", files.for_print), ("svg", files.vector)):
        with replacing(session.OUTPUT / "figures" / f"{name}.{suffix}") as temporary:
            temporary.write_bytes(content)
    display({"image/png": files.for_page}, metadata={"skinsim": {"figure": name}}, raw=True)
