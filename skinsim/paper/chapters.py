"""Where the paper's sources are, and which chapters index.qmd lists."""

import os
import re
from pathlib import Path

_CHECKOUT, _INSTALLED = Path(__file__).parents[2], Path(__file__).parents[1] / "render" / "sources"
SOURCES = Path(os.environ.get("SKINSIM_SOURCES") or (_INSTALLED if _INSTALLED.is_dir() else _CHECKOUT))
INCLUDE = re.compile(r"""^ *\{\{< *include +["']?(.+?)["']? *>\}\} *$""", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


def read_source(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def index_parts(sources: Path = SOURCES) -> list[str | Path]:
    """index.qmd as its own text and the files that it includes, in order. The first file is the set-up."""
    pieces = INCLUDE.split(_COMMENT.sub("", read_source(sources / "index.qmd")))
    return [sources / piece.lstrip("/") if position % 2 else piece for position, piece in enumerate(pieces)]


def chapter_names(sources: Path = SOURCES) -> list[str]:
    """The chapters in the paper's order, by the names of their notebooks, such as `4-two-stage`."""
    return [part.stem for part in index_parts(sources) if isinstance(part, Path)][1:]
