"""Where a command writes, and its progress meanwhile."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from skinsim.data.writing import check_output


def stem_of(file: Path) -> str:
    return Path(file.resolve().name.removesuffix(".gz")).stem


@contextmanager
def destination(chosen: Path | None, stem: str, inputs: Iterable[Path]) -> Iterator[Path]:
    """The path to write within the block: the chosen one, or else a new CSV named after `stem`."""
    # A name that the user did not choose must not replace anything.
    names = (Path(f"{stem}{f'-{number}' if number > 1 else ''}.csv") for number in count(1))
    output = chosen or next(name for name in names if not name.exists())
    check_output(output, inputs)
    yield output


def with_progress(chunks: Iterator[pd.DataFrame], total: int | None) -> Iterator[pd.DataFrame]:
    with tqdm(total=total, unit=" spectra", unit_scale=True, delay=1, leave=False) as bar:
        for chunk in chunks:
            yield chunk
            bar.update(len(chunk))
