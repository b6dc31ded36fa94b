"""One store for every slow result, keyed on everything that shaped it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from skinsim.checkpoints import code, files
from skinsim.checkpoints.keys import digest

log = logging.getLogger(__name__)


class Checkpoints:
    """A folder of results. A file that is stale, damaged or cannot be written costs a refit, nothing more."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self.fitted: set[str] = set()
        self.reused: set[str] = set()

    def fit[E: BaseEstimator](self, name: str, estimator: E, *data: Any, **named: Any) -> E:
        """`estimator.fit(*data, **named)`, or the stored result of the same call."""
        return self._stored(name, (estimator, data, named), lambda: estimator.fit(*data, **named))

    def call[T](self, name: str, function: Callable[..., T], *arguments: Any) -> T:
        """`function(*arguments)`, or the stored result of the same call."""
        return self._call(name, function, arguments)

    def call_each[K, T](self, name: str, function: Callable[..., T], calls: Mapping[K, Sequence[Any]]) -> dict[K, T]:
        """`call` with each of several lists of arguments. Notebooks that ask for the same calls share the work."""
        results = {}
        for label, arguments in calls.items():
            with suppress(_Taken):
                results[label] = self._call(name, function, arguments, wait=False)
        for label in calls.keys() - results.keys():
            results[label] = self._call(name, function, calls[label])
        return {label: results[label] for label in calls}

    def _call[T](self, name: str, function: Callable[..., T], arguments: Sequence[Any], wait: bool = True) -> T:
        inputs = function, arguments, code.digest_of(*code.CALLABLE)
        return self._stored(name, inputs, lambda: function(*arguments), wait)

    def _stored[T](self, name: str, inputs: Any, compute: Callable[[], T], wait: bool = True) -> T:
        key = digest((code.digest_of(*code.COMPUTING), code.library_versions(), inputs))
        path = self.folder / f"{name}-{key[:16]}.npz"
        with _sole_right_to_compute(path, wait):
            # Damage can surface as almost any error from zipfile, NumPy or json.
            with suppress(Exception):
                result = files.load(path, key)
                self.reused.add(name)
                log.info("Checkpoint reused: %s", name)
                return result
            result = compute()
            self.fitted.add(name)
            log.info("Fitted: %s", name)
            try:
                files.save(path, key, result)
            except (OSError, TypeError) as error:
                log.warning("Could not keep %s for next time (%s)", name, getattr(error, "strerror", error))
            # Read back, since an array's layout in memory changes the last digits of sums over it.
            with suppress(Exception):
                result = files.load(path, key)
            return result


class _Taken(Exception):
    """Another process is computing that result."""


def _sole_right_to_compute(path: Path, wait: bool) -> AbstractContextManager[object]:
    """Notebooks that run side by side take each other's fits instead of repeating them."""
    if path.exists():
        return nullcontext()
    from filelock import FileLock  # slow to import

    try:
        return FileLock(path.parent / ".locks" / path.stem).acquire(blocking=wait)
    except TimeoutError:
        raise _Taken from None
    except OSError:
        return nullcontext()
