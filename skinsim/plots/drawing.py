"""A figure as a recipe, so that one whose data and code are unchanged need not be drawn again."""

import hashlib
import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import PIL
from matplotlib.figure import Figure


def _source_digest() -> bytes:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


# A kernel can outlive an edit, so a key holds both the code that it started with and the code now on disk.
_SOURCES_AT_IMPORT = _source_digest()


@dataclass(frozen=True)
class Drawing:
    """A call of a plotting function that has not been made yet."""

    function: Callable[..., Figure]
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    def figure(self) -> Figure:
        """Draw it."""
        return self.function(*self.arguments, **self.options)

    def key(self) -> str | None:
        """A digest of the data, skinsim's code, the style and the libraries; None if other code has a part."""
        versions = [library.__version__ for library in (mpl, np, pd, PIL)]
        style = {name: repr(mpl.rcParams[name]) for name in mpl.rcParams if name != "backend"}
        surroundings = _SOURCES_AT_IMPORT, _source_digest(), versions, style
        name = self.function.__module__, self.function.__qualname__
        stream = io.BytesIO()
        try:
            _ValuePickler(stream).dump((surroundings, name, self.arguments, self.options))
        except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError):
            return None
        return hashlib.sha256(stream.getvalue()).hexdigest() if name[0].startswith("skinsim.") else None

    def _repr_png_(self) -> bytes:
        """What Jupyter shows when a cell ends in a drawing."""
        stream = io.BytesIO()
        self.figure().savefig(stream, format="png")
        return stream.getvalue()


def drawn_later[**P](function: Callable[P, Figure]) -> Callable[P, Drawing]:
    """Make a plotting function return its `Drawing`. It must depend on nothing but its arguments."""

    @wraps(function)
    def recipe(*arguments: P.args, **options: P.kwargs) -> Drawing:
        return Drawing(function, arguments, options)

    return recipe


class _ValuePickler(pickle.Pickler):
    """Writes equal values as equal bytes, whether they were just computed or read from a checkpoint."""

    KNOWN_CODE = ("skinsim", "numpy", "pandas", "pyarrow", "builtins", "copyreg")

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.fast = True  # no references to earlier objects

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.dtype != object:
            return tuple, ([str(value.dtype), value.shape, value.tobytes()],)
        # Code is pickled by its name alone, which would hide a change to a notebook's own function.
        if callable(value) and str(getattr(value, "__module__", "")).partition(".")[0] not in self.KNOWN_CODE:
            raise pickle.PicklingError
        return NotImplemented
