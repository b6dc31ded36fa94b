"""How numbers, words and tables reach the page. Users' text stays text."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from IPython.display import Markdown

_ENTITIES = {ord(markup): f"&#{ord(markup)};" for markup in "\\`*_{}[]<>&$@~^|#"}


def as_markdown(value: object) -> str:
    """What an inline expression prints. Only a `Markdown` object may carry markup."""
    if isinstance(value, Markdown):
        return value.data
    return " ".join(str(value).split()).translate(_ENTITIES)


def when(condition: object) -> Markdown:
    """Open a block, closed by `:::`, that is on the page only if the condition holds."""
    return Markdown("::: {}" if condition else "::: {.content-hidden}")


def pct(share: float, decimals: int = 1) -> str:
    """A share as a percentage that never rounds to none or all.

    >>> pct(0.25), pct(0.0001), pct(0)
    ('25.0%', '<0.1%', '0.0%')
    """
    smallest = 10.0 ** -(decimals + 2)
    if 0 < share < smallest / 2 or 0 < 1 - share < smallest / 2:
        return f"<{smallest:.{decimals}%}" if share < 0.5 else f">{1 - smallest:.{decimals}%}"
    return "n/a" if pd.isna(share) else f"{share:.{decimals}%}"


def num(value: float, decimals: int = 0) -> str:
    return "n/a" if pd.isna(value) else f"{value:z,.{decimals}f}".replace("-", "−")


def listing(items: Iterable[object]) -> str:
    """a, b and c."""
    *first, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def table(frame: pd.DataFrame, formats: Any = 0, **by_column: Any) -> Markdown:
    """A table for the page. A format is a number of decimals or a function, for all columns or for one.

    It is Markdown because any HTML output makes Quarto load scripts from the network.
    """

    def cell(value: Any, form: Any) -> str:
        if isinstance(value, str) or pd.isna(value):
            return value if isinstance(value, str) else "–"
        return form(value) if callable(form) else num(value, form)

    forms = [by_column.get(name, formats) for name in frame.columns]
    rows = [["", *frame.columns], *([name, *map(cell, values, forms)] for name, *values in frame.itertuples())]
    header, *body = (f"| {' | '.join(map(as_markdown, row))} |" for row in rows)
    return Markdown("\n".join([header, "|:--|" + "--:|" * len(forms), *body]))
