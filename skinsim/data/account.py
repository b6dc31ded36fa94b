"""What the user said of a file, and what the reader has to say back: notes, what it left out, or a refusal."""

import csv
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError

import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array

_DAMAGE = (  # what the libraries raise on a broken file; NumPy parses its header as Python
    *(OSError, EOFError, ValueError, SyntaxError, TokenError, NotImplementedError),
    *(csv.Error, zlib.error, zipfile.BadZipFile, pa.ArrowException),
)


class LeftOutWarning(UserWarning):
    """A file holds something that was not judged."""


@dataclass
class Account:
    """One reading of a file. `used` holds the options that had an effect, so that any other can be refused."""

    wavelengths: Array | None = None
    absorbance: bool = False
    series: str | None = None
    used: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)  # what was chosen or assumed
    left_out: dict[str, Counter[str]] = field(default_factory=dict)

    def leave_out(self, what: str, names: Iterable[str] | Counter[str]) -> None:
        """Count these things by name. `what` is their plural, such as "columns"."""
        if counts := Counter(names):
            self.left_out.setdefault(what, Counter()).update(counts)

    def refuse_idle_options(self) -> None:
        if self.wavelengths is not None and "--wavelengths" not in self.used:
            raise InputError("it names its own wavelengths. Leave out --wavelengths.")
        if (asked := self.series) and not self.used & {name.strip().casefold() for name in (asked, *asked.split(","))}:
            raise InputError(f"it has no series, column, sheet or label {asked!r}. Correct or leave out --series.")

    def losses(self) -> list[str]:
        return [f"left out {names.total():,} of the {what} ({listed(names)})" for what, names in self.left_out.items()]


def listed(names: Iterable[str], most: int = 6) -> str:
    distinct = [repr(name[:40]) for name in dict.fromkeys(names)]
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if len(distinct) > most else "")


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Whatever a bad file causes becomes one message that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error
    except UnicodeError as error:
        raise InputError(f"{path}: the text changes encoding ({error}). Save it as UTF-8.") from error
    except _DAMAGE as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{path}: the file is damaged ({cause}). Save or export it again.") from error
