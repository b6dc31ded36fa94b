"""One store for every slow result: plain arrays in a .npz file, keyed on everything that shaped them."""

import hashlib
import json
import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skinsim.core.atomic import replacing
from skinsim.core.spectra import Array

FORMAT_VERSION = 1
log = logging.getLogger(__name__)


class Checkpoints:
    """A folder of results. A file that is stale, damaged or cannot be written costs a refit, nothing more."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)

    def fit[E: BaseEstimator](self, name: str, estimator: E, *data: Any, **named: Any) -> E:
        """`estimator.fit(*data, **named)`, or the stored result of the same call."""
        return self.cached(name, (estimator, data, named), lambda: estimator.fit(*data, **named))

    def call[T](self, name: str, function: Callable[..., T], *arguments: Any) -> T:
        """`function(*arguments)`, or the stored result of the same call."""
        return self.cached(name, (function.__qualname__, arguments), lambda: function(*arguments))

    def cached[T](self, name: str, inputs: Any, compute: Callable[[], T]) -> T:
        """The result stored for `inputs`, computing and storing it if there is none."""
        key = digest((FORMAT_VERSION, _code_digest(), inputs))
        path = self.folder / f"{name}-{key[:16]}.npz"
        with ExitStack() as held:
            if not path.exists():
                from filelock import FileLock  # slow to import

                # Notebooks that run side by side wait for each other's fit instead of repeating it.
                with suppress(OSError):
                    held.enter_context(FileLock(self.folder / ".locks" / path.stem))
            # Damage can surface as almost any error from zipfile, NumPy or json.
            with suppress(Exception):
                result = _load(path, key)
                log.info("Checkpoint reused: %s", name)
                return result
            result = compute()
            log.info("Fitted: %s", name)
            try:
                _save(path, key, result)
            except OSError as error:
                log.warning("Could not keep %s for next time (%s)", name, error.strerror)
            return result


def digest(value: Any) -> str:
    """SHA-256 of nested containers, arrays and estimators."""
    arrays: dict[str, Array] = {}
    sha = hashlib.sha256(json.dumps(_encode(value, arrays)).encode())
    for array in arrays.values():
        sha.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return sha.hexdigest()


@cache
def _code_digest() -> str:
    """Any change to the code that computes results makes them stale, with no version to remember to raise."""
    root = Path(__file__).parent
    sources = [
        path
        for path in sorted(root.rglob("*.py"))
        if path.parent.name not in ("plots", "paper", "render", "cli", "api", "data")
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    match value:
        case np.ndarray():
            arrays[name := f"array{len(arrays)}"] = value.astype(str) if value.dtype == object else value
            return {"array": name}
        case np.generic():
            return value.item()
        case BaseEstimator():
            return {
                "class": [type(value).__module__, type(value).__name__],
                "state": _encode(vars(value), arrays),
            }
        case dict():
            return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
        case tuple() | list():
            return {"tuple": [_encode(item, arrays) for item in value]}
    return value


def _decode(tree: Any, arrays: Any) -> Any:
    match tree:
        case {"array": name}:
            return arrays[name]
        case {"class": [module, name], "state": state} if module.startswith("skinsim."):
            # Only skinsim's own, already imported estimators are rebuilt, so a file cannot run code.
            estimator = BaseEstimator.__new__(kind := getattr(sys.modules[module], name))
            if issubclass(kind, BaseEstimator):
                vars(estimator).update(_decode(state, arrays))
                return estimator
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(_decode(item, arrays) for item in items)
    if isinstance(tree, dict):
        raise ValueError("not a skinsim checkpoint")
    return tree


def _save(path: Path, key: str, result: Any) -> None:
    arrays: dict[str, Any] = {}
    manifest = json.dumps({"key": key, "result": _encode(result, arrays)})
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, manifest=manifest, **arrays)


def _load(path: Path, key: str) -> Any:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        manifest = json.loads(arrays["manifest"].item())
        if manifest["key"] != key:
            raise ValueError("stored for other inputs")
        return _decode(manifest["result"], arrays)
