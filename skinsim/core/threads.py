"""How the cores are used. skinsim's matrices are small, so the libraries' own threads only wait for each other,
and badly so when other programs keep the cores busy."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from math import ceil
from threading import Lock

import numpy as np
from threadpoolctl import ThreadpoolController

from skinsim.core.spectra import Array

MOST_ROWS = 8192  # in a block; with fewer, the threads spend their time handing over the interpreter's lock
_lock, _blas_limit, _holders = Lock(), ExitStack(), 0


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread, within a block or as a decorator.

    OpenMP's limit belongs to the calling thread. BLAS's belongs to the process, so the first thread to come sets it
    and the last to leave lifts it.
    """
    global _holders
    with _lock:
        if not _holders:
            _blas_limit.enter_context(_libraries().select(user_api="blas").limit(limits=1))
        _holders += 1
    try:
        with _libraries().select(user_api="openmp").limit(limits=1):
            yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _blas_limit.close()


def in_blocks[T](function: Callable[[Array], T], values: Array, most_rows: int = MOST_ROWS) -> list[T]:
    """The function of each block of rows, on as many threads as BLAS may use."""
    blocks = np.array_split(values, max(ceil(len(values) / most_rows), 1))
    threads = min((library["num_threads"] for library in _libraries().select(user_api="blas").info()), default=1)
    with one_thread():
        if threads == 1 or len(blocks) == 1:
            return [function(block) for block in blocks]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, blocks))
