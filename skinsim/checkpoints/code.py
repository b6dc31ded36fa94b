"""The code and libraries behind a result. A change to them makes it stale, with no version to remember to raise."""

import hashlib
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
COMPUTING = ("checkpoints", "core", "models", "filters", "generators", "evaluation", "simulators", "fitting.py")
CALLABLE = ("api", "data", "settings.py")  # a stored function can use these too, but an estimator's `fit` cannot
_IMPORTED = ("numpy", "scipy", "pandas", "sklearn")  # by every run, so asking them costs nothing
_SLOW_TO_IMPORT = ("umap-learn", "pynndescent", "numba", "colour-science", "arviz-stats", "formulaic")


@cache
def digest_of(*parts: str) -> str:
    """A digest of these files and folders of the package, with the tables that they hold."""
    sha = hashlib.sha256()
    for part in parts:
        for file in [PACKAGE / part, *sorted((PACKAGE / part).rglob("[!.]*"))]:
            if file.is_file() and file.parent.name != "__pycache__":
                sha.update(file.read_bytes())
    return sha.hexdigest()


@cache
def library_versions() -> dict[str, str | None]:
    versions = {name: import_module(name).__version__ for name in _IMPORTED}
    for name in _SLOW_TO_IMPORT:
        versions[name] = next((found.version for found in metadata.distributions(name=name)), None)
    return versions
