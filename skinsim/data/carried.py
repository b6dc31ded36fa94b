"""The columns that travel with the spectra: which is the id, and how the others are named and typed."""

import re
from collections.abc import Iterable

import pandas as pd
import pyarrow as pa

from skinsim.core.spectra import BANDS, FAULT
from skinsim.data.cells import Cells, as_text

INDEX_NAMES = ("indexlevel0", "unnamed0")  # what pandas calls an index without a name
ID_NAMES = (  # best first, without case or punctuation
    *("id", "spectrumid", "sampleid", "recordid", "measurementid", "specimenid", "identifier", "samplename"),
    *("spectrum", "sample", "name", "dataname", "record", "measurement", "specimen", "label"),
    *INDEX_NAMES,
)


def plain(name: str) -> str:
    """A name without case or punctuation."""
    return re.sub(r"[\W_]", "", name).lower()


def id_column(names: dict[int, str]) -> int | None:
    """The position of the best-named id column, or else of an unnamed first one."""
    positions = {plain(name): position for position, name in reversed(names.items())}
    first = min(names, default=None)
    unnamed_first = first if first is not None and first <= 1 and names[first] == "" else None
    return next((positions[name] for name in ID_NAMES if name in positions), unnamed_first)


def distinct_names(names: dict[int, str], taken: Iterable[str] = ()) -> dict[int, str]:
    """A name for each column that is neither `taken` nor one of skinsim's own."""
    distinct, used = {}, {"id", FAULT, *BANDS, *taken}
    for position, name in names.items():
        name = name or f"column_{position + 1}"
        while name in used:
            name = f"input_{name}"
        distinct[position] = name
        used.add(name)
    return distinct


def carried_names(names: dict[int, str], identifier: int | None = None) -> dict[int, str]:
    """Distinct names, with "id" for the column at `identifier`, or else for the best-named one."""
    identifier = id_column(names) if identifier is None else identifier
    others = distinct_names({position: name for position, name in names.items() if position != identifier})
    return others if identifier is None else {identifier: "id"} | others


def as_frame(columns: dict[str, Cells], index: pd.Index) -> pd.DataFrame:
    """Carried cells as a table: text is trimmed, and other types are kept."""
    if not columns:
        return pd.DataFrame(index=index)
    trimmed = {name: as_text(cells) if cells.type == pa.string() else cells for name, cells in columns.items()}
    return pa.table(trimmed).to_pandas(types_mapper=_nullable).set_axis(index)


def _nullable(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Integers and booleans must not change type in the chunks that have gaps."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None
