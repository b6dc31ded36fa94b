"""How the cores are used. skinsim's matrices are small, so the libraries' own threads only wait for each other,
and badly so when other programs keep the cores busy."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from skinsim.core.spectra import BLOCK, Array

FEWEST_BLOCKS_FOR_THREADS = 4


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread, within a block or as a decorator."""
    with _libraries().limit(limits=1):
        yield


def in_blocks[T](function: Callable[[Array], T], values: Array) -> list[T]:
    """The function of each block of rows, on as many threads as BLAS may use."""
    blocks = np.split(values, range(BLOCK, len(values), BLOCK))
    threads = min((library["num_threads"] for library in _libraries().select(user_api="blas").info()), default=1)
    with one_thread():
        if threads == 1 or len(blocks) < FEWEST_BLOCKS_FOR_THREADS:
            return [function(block) for block in blocks]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, blocks))
