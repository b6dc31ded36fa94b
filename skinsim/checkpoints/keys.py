"""One SHA-256 for any nest of containers, arrays, tables, estimators and functions."""

import dataclasses
import hashlib
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, EllipsisType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skinsim.checkpoints.code import COMPUTING, code_behind

_PLAIN = (NoneType, EllipsisType, bool, int, float, complex, str, bytes, slice, range)


def digest(value: Any) -> str:
    sha = hashlib.sha256()
    for piece in _pieces(value, ()):
        sha.update(piece)
    return sha.hexdigest()


def _pieces(value: Any, within: tuple[Any, ...]) -> Iterator[Any]:
    """Buffers that together tell `value` from any other. `within` holds the functions being described."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, _PLAIN):
        yield f"{value!r},".encode()
    elif isinstance(value, np.ndarray):
        array = value.astype(str) if value.dtype == object else value
        yield f"{array.dtype}{array.shape}".encode()
        yield np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    elif isinstance(value, tuple | list):
        yield b"("
        for item in value:
            yield from _pieces(item, within)
        yield b")"
    elif any(value is function for function in within):  # it calls itself
        yield b"again"
    else:
        yield from _pieces(_parts(value), (*within, value))


def _parts(value: Any) -> tuple[Any, ...]:
    match value:
        case Mapping():
            return "mapping", list(value.items())
        case set() | frozenset():
            return "set", sorted(map(repr, value))
        case pd.DataFrame():
            return "table", value.index.to_numpy(), [(name, column.to_numpy()) for name, column in value.items()]
        case pd.Series():
            return "column", value.name, value.index.to_numpy(), value.to_numpy()
        case partial():
            return "partial", value.func, value.args, value.keywords
        case MethodType():
            return "method", value.__func__, value.__self__
        case FunctionType():
            return _function_parts(value)
        case CodeType():
            return "code", value.co_code, value.co_consts, value.co_names
        case ModuleType():
            return "module", value.__name__, _source_of(value.__name__)
        case BaseEstimator():
            return "estimator", type(value), vars(value)
        case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return "record", type(value), [getattr(value, field.name) for field in dataclasses.fields(value)]
        case _ if callable(value) and hasattr(value, "__name__"):  # a class, or a compiled function
            module = getattr(value, "__module__", None) or ""
            return "callable", module, value.__name__, _source_of(module)
    raise TypeError(f"A stored result cannot depend on a {type(value).__name__}. Pass arrays and plain values.")


def _function_parts(function: FunctionType) -> tuple[Any, ...]:
    module = function.__module__
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    if module == "__main__":  # a notebook's own, which has no file and sees the notebook's variables
        names = sorted(_names_in(function.__code__) & function.__globals__.keys())
        seen = {name: function.__globals__[name] for name in names}
        return "function", function.__code__, function.__defaults__, function.__kwdefaults__, enclosed, seen
    place = module, function.__qualname__, function.__code__.co_firstlineno, _source_of(module)
    if "<" in function.__qualname__:  # a lambda or an inner function, which carries values of its own
        return "function", place, function.__code__, function.__defaults__, function.__kwdefaults__, enclosed
    return "function", place


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _source_of(module: str) -> str | bytes | None:
    """What every key does not already cover."""
    package, _, rest = module.partition(".")
    if package == "skinsim":
        return None if rest.partition(".")[0] in COMPUTING else code_behind(module)
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file).read_bytes() if file and file.endswith(".py") else None
