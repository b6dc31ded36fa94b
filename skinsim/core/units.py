"""Telling percent from fractions, and both from other scales, by a vote of the spectra."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from skinsim.core.errors import InputError

PROBES_NM = (450, 640, 670, 700)  # one blue band and three red ones tell the units


class UnitVotes:
    """Each spectrum votes with the median of its red probes, so neither a stray value nor the order matters."""

    def __init__(self) -> None:
        self.size = 0
        self._count: Counter[str] = Counter()
        self._first: dict[str, int] = {}

    def add(self, probes: NDArray[np.floating]) -> None:
        """Count the (4, n) values at `PROBES_NM`."""
        blue, a, b, c = probes
        red = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
        usable = (red > 0) & (red < np.inf)
        # Skin reflects more red than blue. Black objects and failed readings do not.
        like_skin = usable & (red / 1.2 > blue)
        kinds = {
            "usable": usable,
            "percent": (red > 1.5) & (red <= 100),
            "fraction": like_skin & (red > 0.01) & (red < 0.7),
            "above 1": red > 1,
            "above 100": usable & (red > 100),
            "falling": usable & (red < 1.5) & (blue / 1.2 > red),
            "scaled skin": like_skin & (red > 100),
        }
        for kind, votes in kinds.items():
            if count := int(np.count_nonzero(votes)):
                self._count[kind] += count
                self._first.setdefault(kind, self.size + int(votes.argmax()) + 1)
        self.size += len(red)

    def refuse_mixed(self, remedy: str) -> None:
        count, first = self._count, self._first
        if min(count["percent"], count["fraction"]) >= self._many:
            raise InputError(
                f"units are mixed: {count['percent']:,} spectra are in percent (first: number {first['percent']}) "
                f"and {count['fraction']:,} are fractions (first: number {first['fraction']}). {remedy}"
            )

    def winner(self) -> str:
        """Either "percent" or "fraction". A mixture of the two, or any other scale, is refused."""
        count = self._count
        if count["scaled skin"] >= max(self._many, 2) or count["above 100"] > count["usable"] / 2:
            raise InputError(
                f"{count['above 100']:,} of {self.size:,} spectra lie above 100, so these are raw counts, or on a "
                "scale such as 0-255 or 0-10,000. Convert them to percent, or give --units percent if they are."
            )
        self.refuse_mixed("Convert one kind, or give --units.")
        is_percent = count["percent"] >= self._many or count["above 1"] >= count["usable"] / 2
        return "percent" if is_percent else "fraction"

    @property
    def suggest_absorbance(self) -> bool:
        """Whether nearly all spectra are small and fall towards the red, as skin's absorbance does."""
        return self._count["falling"] > 0.9 * self._count["usable"]

    @property
    def _many(self) -> float:
        usable = self._count["usable"]
        return max(0.05 * usable, min(3, usable / 3), 1)
