"""The code and libraries behind a result. A change to them makes it stale, with no version to remember to raise."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
COMPUTING = ("checkpoints", "core", "models", "filters", "generators", "evaluation", "simulators", "fitting.py")
# These only pass values in, or show what came out.
NEVER_COMPUTING = ("cli", "api", "render", "plots", "settings")
_IMPORTED = ("numpy", "scipy", "pandas", "sklearn")  # by every run, so asking them costs nothing
_SLOW_TO_IMPORT = ("umap-learn", "pynndescent", "numba", "colour-science", "arviz-stats")
_IMPORT = re.compile(r"^\s*(?:from|import) (skinsim[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


@cache
def computing_code() -> str:
    """A digest of the packages that compute, with their tables."""
    return _digest_of(file for name in COMPUTING for file in _files_under(PACKAGE / name))


@cache
def shipped_data() -> str:
    """A digest of the data sets, which a function can load without being given them."""
    return _digest_of(_files_under(PACKAGE / "data" / "files"))


@cache
def code_behind(module: str) -> str:
    """A digest of one of skinsim's modules and of all that it imports from skinsim, however indirectly."""
    files, waiting = set(), [module]
    while waiting:
        file = _file_of(waiting.pop())
        if file and file not in files:
            files.add(file)
            for imported, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
                waiting += [imported, *(f"{imported}.{name}" for name in re.findall(r"\w+", names))]
    return _digest_of(sorted(files))


@cache
def library_versions() -> dict[str, str | None]:
    versions = {name: import_module(name).__version__ for name in _IMPORTED}
    for name in _SLOW_TO_IMPORT:
        versions[name] = next((found.version for found in metadata.distributions(name=name)), None)
    return versions


def _file_of(module: str) -> Path | None:
    """The module's source, unless it cannot bear on a result or is no module at all."""
    parts = module.split(".")[1:]
    if not parts or parts[0] in NEVER_COMPUTING:
        return None
    path = PACKAGE.joinpath(*parts)
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


def _files_under(path: Path) -> list[Path]:
    files = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    return [file for file in files if file.is_file() and file.parent.name != "__pycache__"]


def _digest_of(files: Iterable[Path]) -> str:
    sha = hashlib.sha256()
    for file in files:
        sha.update(file.read_bytes())
    return sha.hexdigest()
