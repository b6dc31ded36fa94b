"""One store for every slow result, keyed on everything that shaped it."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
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
        return self._stored(name, (function, arguments, code.shipped_data()), lambda: function(*arguments))

    def _stored[T](self, name: str, inputs: Any, compute: Callable[[], T]) -> T:
        key = digest((code.computing_code(), code.library_versions(), inputs))
        path = self.folder / f"{name}-{key[:16]}.npz"
        with ExitStack() as held:
            if not path.exists():
                from filelock import FileLock  # slow to import

                # Notebooks that run side by side wait for each other's fit instead of repeating it.
                with suppress(OSError):
                    held.enter_context(FileLock(self.folder / ".locks" / path.stem))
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
            except OSError as error:
                log.warning("Could not keep %s for next time (%s)", name, error.strerror)
            return result
