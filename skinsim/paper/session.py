"""How a notebook starts, and where it writes."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from IPython import get_ipython

from skinsim.paper.chapters import chapter_names as chapter_names
from skinsim.paper.formatting import as_markdown
from skinsim.paper.study import Study
from skinsim.plots.style import use_style
from skinsim.settings import Settings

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
