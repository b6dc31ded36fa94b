"""A result as a .npz file of plain arrays and one JSON manifest, with no pickle."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skinsim.core.atomic import replacing
from skinsim.core.spectra import Array

_COLLECTIONS = {"list": list, "tuple": tuple, "set": set}


def save(path: Path, key: str, result: Any) -> None:
    """Raises `TypeError` for a result that would not come back as it went in."""
    arrays: dict[str, Any] = {}
    manifest = json.dumps({"key": key, "result": _encode(result, arrays)})
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, manifest=manifest.encode(), **arrays)


def load(path: Path, key: str) -> Any:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        manifest = json.loads(arrays["manifest"].item())
        if manifest["key"] != key:
            raise ValueError("stored for other inputs")
        return _decode(manifest["result"], arrays)


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    """Plain values stay as they are. Anything else becomes a list: its kind, then its parts."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is np.ndarray and not value.dtype.hasobject:
        arrays[name := f"array{len(arrays)}"] = value
        return ["array", name]
    kind, *parts = taken_apart(value)
    return [kind, *(_encode(part, arrays) for part in parts)]


def taken_apart(value: Any) -> tuple[Any, ...]:
    """The name of a value's kind, and the simpler values that it is made of."""
    kind = type(value)
    match value:
        case _ if kind in _COLLECTIONS.values():
            return kind.__name__, *value
        case _ if kind is dict:
            return "dict", *value.items()
        case np.generic():
            return "scalar", np.asarray(value)
        case bytes():
            return "bytes", np.frombuffer(value, np.uint8)
        case np.ndarray() if kind is np.ndarray:
            return "objects", value.shape, list(value.flat)
        case pd.DataFrame():
            return "table", [_values(column) for _, column in value.items()], value.index, value.columns, value.attrs
        case pd.Series():
            return "column", _values(value), value.index, value.name
        case pd.MultiIndex():
            return "levels", [value.get_level_values(level) for level in range(value.nlevels)]
        case pd.RangeIndex():
            return "range", value.start, value.stop, value.step, value.name
        case pd.Index():
            return "index", _values(value), value.name
        case pd.Categorical():
            return "categories", value.codes, value.categories, value.ordered
        case pd.api.extensions.ExtensionArray():
            return "extension", value.to_numpy(object, na_value=None).tolist(), str(value.dtype)
        case _ if kind.__module__.startswith("skinsim.") and _is_record(kind):
            return "record", kind.__module__, kind.__name__, tuple(value) if isinstance(value, tuple) else vars(value)
    raise TypeError(f"a {kind.__name__} cannot be stored")


def _values(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _is_record(kind: type) -> bool:
    return issubclass(kind, BaseEstimator | tuple) or dataclasses.is_dataclass(kind)


def _decode(tree: Any, arrays: Any) -> Any:
    if not isinstance(tree, list):
        return tree
    match [tree[0], *(_decode(part, arrays) for part in tree[1:])]:
        case ["array", name]:
            return arrays[name]
        case [kind, *items] if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](items)
        case ["dict", *items]:
            return dict(items)
        case ["scalar", array]:
            return array[()]
        case ["bytes", array]:
            return array.tobytes()
        case ["objects", shape, items]:
            return np.fromiter(items, object).reshape(shape)
        case ["table", columns, index, names, attrs]:
            table = pd.DataFrame({place: pd.Series(own, dtype=own.dtype) for place, own in enumerate(columns)})
            table = table.reindex(range(len(index))).set_axis(index).set_axis(names, axis=1)
            table.attrs = attrs
            return table
        case ["column", values, index, name]:
            return pd.Series(values, index, values.dtype, name)
        case ["levels", levels]:
            return pd.MultiIndex.from_arrays(levels)
        case ["range", start, stop, step, name]:
            return pd.RangeIndex(start, stop, step, name=name)
        case ["index", values, name]:
            return pd.Index(values, values.dtype, name=name, tupleize_cols=False)
        case ["categories", codes, categories, ordered]:
            return pd.Categorical.from_codes(codes, categories, ordered)
        case ["extension", items, dtype]:
            return pd.array(items, dtype)
        # Only skinsim's own, already imported classes are rebuilt, and none is called, so a file cannot run code.
        case ["record", module, name, state] if module.startswith("skinsim."):
            kind = getattr(sys.modules[module], name)
            if issubclass(kind, tuple):
                return tuple.__new__(kind, state)
            if _is_record(kind):
                vars(record := object.__new__(kind)).update(state)
                return record
    raise ValueError("not a skinsim checkpoint")
