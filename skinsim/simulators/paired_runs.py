"""Two runs of one simulator, row by row."""

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import as_array


def require_pairs(before: pd.DataFrame, after: pd.DataFrame, parameters: tuple[pd.DataFrame, pd.DataFrame]) -> None:
    """Refuse two tables whose rows are not the same skins in the same order."""

    def refusal(cause: str) -> InputError:
        return InputError(
            f"The baseline and the candidates are not row-for-row pairs: {cause}. "
            "Run both versions on the same inputs, in the same order."
        )

    if len(before) != len(after):
        raise refusal(f"they have {len(before):,} and {len(after):,} rows")
    # A table without ids was numbered by the reader, and such numbers say nothing.
    ids, numbering = (
        (before["id"].to_numpy(), after["id"].to_numpy()),
        np.arange(1, len(after) + 1).astype(str),
    )
    if not any((own == numbering).all() for own in ids) and (differ := ids[0] != ids[1]).any():
        row = differ.argmax()
        raise refusal(f"row {row + 1} has the ids {ids[0][row]!r} and {ids[1][row]!r}")
    old, new = parameters[0].align(parameters[1], join="inner", axis=1)
    if len(old.columns):
        agree = np.isclose(old, new, rtol=1e-3, equal_nan=True)
        # One column may differ, as a version number or an output would; a row where all differ is another skin.
        if not (same := agree.any(axis=1)).all():
            raise refusal(f"row {same.argmin() + 1} has other parameters")
        if agree.all():
            return
    lightness = pd.DataFrame({side: as_array(table).mean(axis=1) for side, table in enumerate((before, after))})
    if len(after) >= 20 and lightness.corr(method="spearman").iloc[0, 1] < 0.7:
        raise refusal("the lightness of a row in one says little about the same row in the other")
