"""A result as a .npz file of plain arrays and one JSON manifest, with no pickle."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skinsim.core.atomic import replacing
from skinsim.core.spectra import Array


def save(path: Path, key: str, result: Any) -> None:
    arrays: dict[str, Any] = {}
    manifest = json.dumps({"key": key, "result": _encode(result, arrays)})
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, manifest=manifest, **arrays)


def load(path: Path, key: str) -> Any:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        manifest = json.loads(arrays["manifest"].item())
        if manifest["key"] != key:
            raise ValueError("stored for other inputs")
        return _decode(manifest["result"], arrays)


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
