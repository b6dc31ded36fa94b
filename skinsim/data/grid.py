"""From a file's wavelengths to the 31 bands, through the passband of a 10 nm instrument."""

from functools import lru_cache

import numpy as np

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array, fault_codes
from skinsim.core.units import PROBES_NM

PASSBAND_NM = 10  # the triangle's width at half height, and so half its base
MAX_STEP_NM = 10  # a wider step blurs the haemoglobin dips at 542 and 577 nm
MAX_SHORTFALL_NM = 2  # by which a grid may miss its first band or 700 nm
LATEST_START_NM = 450
MAX_LOST_SHARE = 0.24  # of a passband, to stray pixels: one pixel at a step of 2 nm, but none at 2.5 nm
SPIKE_POINTS, SPIKE_NOISES = 2, 8  # a spike leaves its neighbours by this much, plus this many typical steps
_cached_grid = lru_cache(maxsize=8)(lambda packed: Grid(np.frombuffer(packed)))


def covers(wavelengths: Array) -> bool:
    """Whether the wavelengths reach from 450 nm or less to 700 nm, or nearly."""
    low, high = LATEST_START_NM + MAX_SHORTFALL_NM, WAVELENGTHS[-1] - MAX_SHORTFALL_NM
    return bool((wavelengths <= low).any() and (wavelengths >= high).any())


def grid_of(wavelengths: Array) -> "Grid":
    """The files of one instrument share a grid, which is then worked out once."""
    return _cached_grid(np.asarray(wavelengths, float).tobytes())


def is_usable(wavelengths: Array) -> bool:
    try:
        return len(wavelengths) > 0 and bool(grid_of(wavelengths))
    except InputError:
        return False


class Grid:
    """Each band is a straight line's value there, fitted to the pixels with triangular weights.

    With pixels evenly on both sides that is their weighted mean. At the end of a grid the line takes out the
    bias of a one-sided mean, and between two pixels 10 nm apart it is linear interpolation.

    `centres` are the bands that the grid reaches. `used` holds the positions of the pixels that matter, `nm` their
    wavelengths, and `probes` says which of them tell the units.
    """

    def __init__(self, wavelengths: Array) -> None:
        order = np.argsort(wavelengths, kind="stable")
        nm = np.round(wavelengths[order], 3)
        self.words = f"{len(nm)} bands from {nm[0]:g} to {nm[-1]:g} nm"
        if not covers(nm):
            raise InputError(f"its {self.words} do not cover 450-700 nm. Export 400-700 nm if you can.")
        self.centres = WAVELENGTHS[nm[0] - MAX_SHORTFALL_NM <= WAVELENGTHS]
        first = max(np.searchsorted(nm, self.centres[0], "right") - 1, 0)
        last = min(np.searchsorted(nm, WAVELENGTHS[-1]), len(nm) - 1)
        needed = (nm >= nm[first]) & (nm <= nm[last])
        _check_steps(nm[needed])
        used = needed | ((nm > self.centres[0] - PASSBAND_NM) & (nm < WAVELENGTHS[-1] + PASSBAND_NM))
        self.used, self.nm, self._needed = order[used], nm[used], needed[used]
        self.probes = np.array([np.abs(self.nm - probe).argmin() for probe in PROBES_NM])

        self._offsets = self.nm - self.centres[:, None]
        self._shares = np.maximum(1 - np.abs(self._offsets) / PASSBAND_NM, 0) * np.gradient(self.nm) / PASSBAND_NM
        for band in np.flatnonzero((self._shares > 0).sum(axis=1) < 2):  # a line needs two pixels
            self._shares[band, np.argsort(np.abs(self._offsets[band]))[:2]] += 1e-3
        s0, s1, s2 = ((self._shares * self._offsets**power).sum(axis=1, keepdims=True) for power in range(3))
        self._weights = self._shares * (s2 - s1 * self._offsets) / (s0 * s2 - s1**2)
        self._is_exact = np.array_equal(self.nm, self.centres)
        self._is_fine = bool(self._shares.max() <= MAX_LOST_SHARE)
        how = "interpolated" if np.median(np.diff(self.nm)) > 9 else f"averaged over {PASSBAND_NM} nm passbands"
        self.words += ", taken as they are" if self._is_exact else f", {how}"
        if nm[0] > self.centres[0] or nm[-1] < WAVELENGTHS[-1]:
            self.words += f", extended to {self.centres[0]}-700 nm"
        if len(self.centres) < len(WAVELENGTHS):
            self.words += f", giving only the {len(self.centres)} bands from {self.centres[0]} nm"
        if unused := len(nm) - len(self.nm):
            self.words += f", {unused:,} outside {self.centres[0]}-700 nm not used"

    def bands(self, values: Array) -> tuple[Array, Array]:
        """The (bands, n) means of (pixels, n) values in percent, and the pixel that spoils each spectrum, or -1.

        A spoiling value shows in the nearest band, so that the bands alone give the right verdict.
        """
        with np.errstate(all="ignore"):
            bands = values if self._is_exact else self._weights @ values
            suspect = ~((values.min(axis=0) > 0) & (values.max(axis=0) < 100))
            if self._is_fine:
                steps = np.diff(values, axis=0)
                suspect |= np.abs(steps, out=steps).max(axis=0) > SPIKE_POINTS
            spoilers = np.full(values.shape[1], -1)
            if len(rows := np.flatnonzero(suspect)):
                bands[:, rows], spoilers[rows] = self._mended(values[:, rows])
        return bands, spoilers

    def _mended(self, values: Array) -> tuple[Array, Array]:
        """Like `bands`, leaving out the pixels that cannot be used."""
        needed = self._needed[:, None]
        unphysical = ~((values > 0) & (values < 100))
        spoiled = (unphysical & needed).any(axis=0)
        left_out = unphysical
        if self._is_fine:
            strays = _strays(values, unphysical)
            few = (self._shares @ (strays & needed)).max(axis=0) <= MAX_LOST_SHARE
            spoiled &= ~few
            left_out = np.where(few, strays, unphysical)
        bands = values if self._is_exact else self._lines_through(values, ~left_out)

        spoilers = np.where(spoiled, (fault_codes(values) * needed).argmax(axis=0), -1)
        rows = np.flatnonzero(spoiled)
        nearest_band = np.abs(self._offsets).argmin(axis=0)
        if not self._is_exact:  # a band without pixels must not make a spectrum at 0% or 100% look incomplete
            bands[:, rows] = np.where(np.isnan(bands[:, rows]), values[spoilers[rows], rows], bands[:, rows])
        bands[nearest_band[spoilers[rows]], rows] = values[spoilers[rows], rows]
        return bands, spoilers

    def _lines_through(self, values: Array, kept: Array) -> Array:
        """The same fit for each spectrum's own pixels; their mean where only one is left."""
        s0, s1, s2 = ((self._shares * self._offsets**power) @ kept for power in range(3))
        t0, t1 = ((self._shares * self._offsets**power) @ np.where(kept, values, 0) for power in range(2))
        spread = s0 * s2 - s1**2
        return np.where(spread > 1e-6 * s0**2, (s2 * t0 - s1 * t1) / spread, t0 / s0)


def _check_steps(nm: Array) -> None:
    steps = np.diff(nm)
    if (steps == 0).any():
        raise InputError(f"{nm[steps.argmin()]:g} nm occurs twice. Remove one, or save each export in its own file.")
    if steps.max().round() > MAX_STEP_NM:
        gap = f"between {nm[steps.argmax()]:g} and {nm[steps.argmax() + 1]:g} nm"
        raise InputError(f"it is too coarse to judge, with no band {gap}. Export steps of {MAX_STEP_NM} nm or less.")


def _strays(values: Array, unphysical: Array) -> Array:
    """Pixels that are impossible, or far from the median of their five: hot or dead ones, alone or in pairs."""
    padded = np.pad(values, ((2, 2), (0, 0)), mode="reflect")
    a, b, c, d, e = (padded[shift : shift + len(values)] for shift in range(5))
    low, high = np.fmax(np.fmin(a, b), np.fmin(d, e)), np.fmin(np.fmax(a, b), np.fmax(d, e))
    median = np.fmax(np.fmin(low, high), np.fmin(np.fmax(low, high), c))
    typical_step = np.median(np.nan_to_num(np.abs(np.diff(values, axis=0)), posinf=0), axis=0)
    reach = SPIKE_NOISES * typical_step
    # On very dark skin, noise crosses 0%. Leaving those pixels out would make the skin lighter.
    is_noise = (values <= 0) & (values > -reach) & (values != median) & (median < reach)
    return (unphysical & ~is_noise) | (np.abs(values - median) > SPIKE_POINTS + reach)
