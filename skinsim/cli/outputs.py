"""Where a command writes, and its progress meanwhile."""

import os
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from skinsim.core.errors import InputError
from skinsim.data.account import LeftOutWarning
from skinsim.data.folders import stem_of as stem_of
from skinsim.data.writing import check_output


@contextmanager
def destination(arguments: Namespace, stem: str, inputs: list[Path], rows: int | None = None) -> Iterator[Path]:
    """The table to write within the block: the one given with -o, or else a new CSV named after `stem`.

    `rows` is its length, where that is known before the work. The name of any plot is checked too.
    """
    if chosen := arguments.output:
        check_output(chosen, inputs, rows)
    if plot := getattr(arguments, "plot", None):
        check_output(plot, inputs, extensions=(".png", ".svg", ".pdf"))
    # A command prints what was left out of its input, so it needs no warning as well.
    with (
        warnings.catch_warnings(action="ignore", category=LeftOutWarning),
        nullcontext(chosen) if chosen else _unused_name(stem) as output,
    ):
        yield output


@contextmanager
def _unused_name(stem: str) -> Iterator[Path]:
    """A name that no file has. A hidden file claims it within the block, so that runs side by side get one each."""
    for number in count(1):
        output = Path(f"{stem}.csv" if number == 1 else f"{stem}-{number}.csv")
        claim = Path(f".claim-{output}")
        try:
            claim.touch(exist_ok=False)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"{output}: cannot write here ({error.strerror}). Choose a place with -o.") from error
        try:
            if not os.path.lexists(output):  # asked after claiming, since a run writes its file before it lets go
                yield output
                return
        finally:
            claim.unlink(missing_ok=True)


def plain_signs(text: str) -> str:
    """The tones' names with signs that every terminal's encoding has."""
    return text.replace("–", "-").replace("≥", ">=")


def with_progress(chunks: Iterator[pd.DataFrame], total: int | None) -> Iterator[pd.DataFrame]:
    with tqdm(total=total, unit=" spectra", unit_scale=True, delay=1, leave=False) as bar:
        for chunk in chunks:
            yield chunk
            bar.update(len(chunk))
