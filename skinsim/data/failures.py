"""Whatever a bad file causes, as one message that names it."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import pyarrow as pa

from skinsim.core.errors import InputError

_DAMAGE = (  # what the libraries raise on a broken file; NumPy parses its header as Python
    *(OSError, EOFError, ValueError, SyntaxError, TokenError, NotImplementedError),
    *(csv.Error, zlib.error, zipfile.BadZipFile, pa.ArrowException),
)


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error
    except UnicodeError as error:
        raise InputError(f"{path}: the text changes encoding ({error}). Save it as UTF-8.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path}: the file is damaged or not a table ({' '.join(str(error).split()).rstrip('.')}). "
            "Export it again as CSV, xlsx, Parquet or .npy."
        ) from error
