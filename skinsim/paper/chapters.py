"""Where the paper's sources are, which chapters index.qmd lists, and which of them run."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from skinsim.core.errors import InputError

_CHECKOUT, _INSTALLED = Path(__file__).parents[2], Path(__file__).parents[1] / "render" / "sources"
SOURCES = Path(os.environ.get("SKINSIM_SOURCES") or (_INSTALLED if _INSTALLED.is_dir() else _CHECKOUT))
RECORD = ".skinsim-files.json"  # in an output folder: the files that skinsim wrote
INCLUDE = re.compile(r"""^ *\{\{< *include +["']?(.+?)["']? *>\}\} *$""", re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
# The abstract and the record are not among them: by their turn, the others have stored what they quote.
_SLOWEST = (
    "5-better-methods",
    "2-embeddings",
    "6-diagnosis",
    "3-bvcm",
    "6b-pigments",
    "4-two-stage",
    "1-data-and-rules",
)


def read_source(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: the paper needs this file, as UTF-8 text, but it cannot be read.") from error


def index_parts(sources: Path = SOURCES) -> list[str | Path]:
    """index.qmd as its own text and the files that it includes, in order. The first file is the set-up."""
    pieces = INCLUDE.split(_COMMENT.sub("", read_source(sources / "index.qmd")))
    return [sources / piece.lstrip("/") if position % 2 else piece for position, piece in enumerate(pieces)]


def chapter_names(sources: Path = SOURCES) -> list[str]:
    """The chapters in the paper's order, by the names of their notebooks, such as `4-two-stage`."""
    return [part.stem for part in index_parts(sources) if isinstance(part, Path)][1:]


def is_called(chapter: str, name: str) -> bool:
    """`3-bvcm` also goes by `3` and by `bvcm`."""
    return name.lower() in (chapter.lower(), *chapter.lower().split("-", 1))


def chosen_chapters(wanted: Sequence[str] | None, sources: Path = SOURCES) -> list[str]:
    """Those that run for the parameter `chapters`. The abstract and the record always do."""
    chapters = chapter_names(sources)
    for name in wanted or ():
        if not any(is_called(chapter, name) for chapter in chapters):
            raise InputError(f"There is no chapter {name!r}. Give numbers or names from: {', '.join(chapters)}.")
    names = [*(wanted or chapters), "0", "record"]
    return [chapter for chapter in chapters if any(is_called(chapter, name) for name in names)]


def slowest_first(names: list[str]) -> list[str]:
    """The order in which to start the chapters, so that the kernels finish together and seldom wait for a fit."""
    return [name for name in _SLOWEST if name in names] + [name for name in names if name not in _SLOWEST]
