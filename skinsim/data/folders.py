"""Which files are read from a path."""

import re
from pathlib import Path

from skinsim.data.bioskin import RUN_FILES, is_bioskin_run

# What operating systems, editors and people keep beside their measurements.
_NOT_DATA = re.compile(
    r"(\.|~\$|readme|licen[cs]e).*|thumbs\.db|desktop\.ini|.*\.(md|pdf|docx?|html|png|jpe?g|svg|py|r|m|ipynb|log)",
    re.IGNORECASE,
)


def files_of(path: Path | str) -> list[Path]:
    """The file itself, or the members of a folder in the order in which they are read: 2 before 10."""
    path = Path(path)
    if not path.is_dir():
        return [path]
    if is_bioskin_run(path):
        return [path / name for name in RUN_FILES]
    members = [member for member in path.iterdir() if not member.is_dir() and not _NOT_DATA.fullmatch(member.name)]
    return sorted(members, key=lambda member: (_padded(member.name), member.name))


def _padded(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
