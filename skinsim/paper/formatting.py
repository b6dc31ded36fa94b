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


def plain(setting: float, percent: bool = False) -> str:
    """A setting with the digits that it has.

    >>> plain(8.0), plain(0.9995, percent=True)
    ('8', '99.95%')
    """
    return f"{100 * setting:g}%" if percent else f"{setting:g}"


def with_interval(value: float, low: float, high: float, percent: bool = True) -> str:
    """A share, or a score, with its interval.

    >>> with_interval(0.934, 0.89, 0.96), with_interval(0.5, 0.4, 0.6, percent=False)
    ('93% (89–96)', '0.50 (0.40–0.60)')
    """
    if pd.isna(value):
        return "–"
    return f"{value:.0%} ({100 * low:.0f}–{100 * high:.0f})" if percent else f"{value:.2f} ({low:.2f}–{high:.2f})"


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
