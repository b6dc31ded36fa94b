"""One SHA-256 for any nest of containers, arrays, tables, estimators, functions and classes."""

import dataclasses
import dis
import hashlib
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, EllipsisType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skinsim.checkpoints.code import digest_of
from skinsim.checkpoints.files import taken_apart

_PLAIN = (NoneType, EllipsisType, bool, int, float, complex, str, bytes, slice, range)
NOTEBOOK = "__main__"  # the module of what a notebook defines, which has no file and sees the notebook's variables


def digest(value: Any) -> str:
    sha = hashlib.sha256()
    for piece in _pieces(value, ()):
        sha.update(piece)
    return sha.hexdigest()


def _pieces(value: Any, within: tuple[Any, ...]) -> Iterator[Any]:
    """Buffers that together tell `value` from any other. `within` holds the things being described."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, _PLAIN):
        yield f"{value!r},".encode()
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    elif type(value) in (tuple, list) and set(map(type, value)) <= set(_PLAIN):  # a column of text, in one go
        yield repr(tuple(value)).encode()
    elif type(value) in (tuple, list):
        yield b"("
        for item in value:
            yield from _pieces(item, within)
        yield b")"
    elif any(value is outer for outer in within):  # it refers to itself
        yield b"again"
    else:
        yield from _pieces(_parts(value), (*within, value))


def _parts(value: Any) -> tuple[Any, ...]:
    match value:
        case Mapping():
            return "mapping", list(value.items())
        case set() | frozenset():
            return "set", sorted(map(repr, value))
        case tuple():
            return "named tuple", type(value), tuple(value)
        case partial():
            return "partial", value.func, value.args, value.keywords
        case MethodType():
            return "method", value.__func__, value.__self__
        case property():
            return "property", value.fget, value.fset
        case cached_property():
            return "property", value.func
        case FunctionType():
            return _function_parts(value)
        case CodeType():
            return "code", value.co_code, value.co_consts, value.co_names
        case ModuleType():
            return "module", value.__name__, _source_of(value.__name__)
        case type() if value.__module__ == NOTEBOOK:
            return "class", value.__name__, value.__bases__, _members(value)
        case _ if hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):  # cached, static or of the class
            return "wrapped", type(value), value.__wrapped__
        case _ if callable(value) and hasattr(value, "__name__"):  # a library's class, or a compiled function
            module = getattr(value, "__module__", None) or ""
            return "callable", module, value.__name__, _source_of(module)
        case _ if dataclasses.is_dataclass(value):
            return "record", type(value), [getattr(value, field.name) for field in dataclasses.fields(value)]
        case _ if isinstance(value, BaseEstimator) or type(value).__module__ == NOTEBOOK:
            return "object", type(value), vars(value)
    try:
        return taken_apart(value)
    except TypeError:
        name = type(value).__name__
        raise TypeError(f"A stored result cannot depend on a {name}. Pass arrays and plain values.") from None


def _members(kind: type) -> dict[str, Any]:
    """A notebook's class's own methods and constants, without the bookkeeping that Python and libraries add."""

    def is_own(name: str, member: Any) -> bool:
        if name.startswith("__"):  # a generated method is renamed after it is compiled
            return isinstance(member, FunctionType) and member.__qualname__ == member.__code__.co_qualname
        return type(member).__module__.partition(".")[0] not in ("_abc", "collections", "sklearn")

    defaults = [field.default_factory for field in getattr(kind, "__dataclass_fields__", {}).values()]
    members = {name: member for name, member in vars(kind).items() if is_own(name, member)}
    return members | {"default factories": list(filter(callable, defaults))}


def _function_parts(function: FunctionType) -> tuple[Any, ...]:
    module, code = function.__module__ or "", function.__code__
    place = module, function.__qualname__, _source_of(module)
    if module != NOTEBOOK and "<" not in function.__qualname__:  # a lambda or an inner function carries values
        return "function", place
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    names = sorted(_names_in(code) & function.__globals__.keys()) if module == NOTEBOOK else []
    seen = {name: function.__globals__[name] for name in names}
    return "function", place, code, function.__defaults__, function.__kwdefaults__, enclosed, seen


def _names_in(code: CodeType) -> set[str]:
    """The global variables that it reads. `co_names` would add any that is merely named like an attribute."""
    own = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return own.union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _source_of(module: str) -> str | bytes | None:
    """Of skinsim, the whole package that holds the module; of anything else, its own file."""
    package, *inner = module.split(".")
    if package == "skinsim":
        return digest_of(*inner[:1])
    file = getattr(sys.modules.get(module), "__file__", None) if module != NOTEBOOK else None
    return Path(file).read_bytes() if file and file.endswith(".py") else None
