"""The one list of names that can leave numbers out, and the rule that applies it. docs/formats.md has both."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from skinsim.core.errors import InputError
from skinsim.data.account import Account, listed

# For each kind: the names that mean nothing else, and those that might also be somebody's or some sample's.
NAMES = {
    "reflectance": ("reflectance, sci, specular included", "r, rt, total, spin, included, albedo, remission, plain"),
    "diffuse": ("sce, specular excluded", "rd, diffuse, spex, excluded"),
    "processed": ("", "processed, corrected, %"),
    "unspecified": ("", "mean, average, value, data, spectrum, y, a.u, raw, sample, dark, white, ref, reference"),
    "absorbance": ("absorbance, abs, log 1/r", "a"),
    "transmittance": ("transmittance, transmission", "t, tt, td"),
    "emission": ("radiance, irradiance, emission", ""),
    "spread": ("sd, std, stdev, stddev, stderr", "se, sem, min, max"),
    "other": ("counts, wavenumber, illuminant, mua, mus, k-m, k/s, f r", "specular, rs, rsp"),
}
READABLE = ("reflectance", "diffuse", "processed", "unspecified")  # best first; ISSA includes the specular component
_RIVALS = ("absorbance", "transmittance", "emission")
_RAW = {"raw", "sample", "dark", "white", "ref", "reference"}  # beside a rival, these are what it was made from
_KINDS = {name: kind for kind, lists in NAMES.items() for names in lists if names for name in names.split(", ")}
_CERTAIN = {name for names, _ in NAMES.values() if names for name in names.split(", ")}
_SPELLINGS = (
    (r"([\s_,;()\[\]]|\.(?!\w))+", " "),
    (r"% ?r\b|\br %|\br%|\brefl(ect(ances?|ion|ivity)?)?\b", "reflectance"),
    (r"% ?t\b|\bt ?%", "transmittance"),
    (r"(?<=\w) ?%|% ?(?=\w)|(?<=\w) +(percent|fraction|counts|a\.?u|0-1|1\.0|-) *$", ""),  # a unit
    (r"(?<=ance)[ .]?\d+ *$", ""),  # a number
    (r"^ *(reflectance|r) +(?=\w)|(?<=\w) +reflectance *$", ""),  # as in mean reflectance, or R_std
)


@lru_cache(maxsize=2**15)  # enough for the widest table
def _spelt(name: str) -> str:
    name = name.casefold()
    for pattern, replacement in _SPELLINGS:
        name = re.sub(pattern, replacement, name)
    return " ".join(name.split())


def kind_of(name: str) -> str | None:
    """The kind of a whole name that is on the list.

    >>> [kind_of(name) for name in ("R (%)", "mean_reflectance", "%T", "S.D.", "reflection from glasses")]
    ['reflectance', 'unspecified', 'transmittance', None, None]
    """
    return None if name in ("a", "t") else _KINDS.get(_spelt(name))  # only as capitals are these quantities


def is_certain(name: str, *kinds: str) -> bool:
    """Whether the name can only be a quantity's: of one of these kinds, if any are given."""
    return _spelt(name) in _CERTAIN and (not kinds or kind_of(name) in kinds)


def asked_for(names: Collection[str], account: Account) -> list[str]:
    """Those that `--series` names, in any case."""
    if account.series is None:
        return []
    wanted = {part.strip().casefold() for part in (account.series, *account.series.split(","))}
    found = [name for name in names if name.casefold() in wanted]
    account.used |= {name.casefold() for name in found} | (wanted & {"all"})
    return found or list(names) * ("all" in wanted)


def choose(names: Iterable[str], account: Account, what: str, may_be_samples: bool = False) -> list[str]:
    """The distinct names whose numbers are judged. `what` is the plural of what they name."""
    names = list(dict.fromkeys(names))
    if asked := asked_for(names, account):
        if not account.absorbance and all(is_certain(name, "absorbance") for name in asked):
            raise InputError(_not_reflectance(asked))
        return asked
    if all(map(kind_of, names)):
        if len(names) > 1 and all(re.fullmatch("[A-Z]{2}", name) for name in names):  # they may be initials
            raise unsettled(names, what)
        if all(_spelt(name) in _RAW for name in names if kind_of(name) in READABLE):
            names = [name for name in names if kind_of(name) in _RIVALS] or names
        for kind in ("absorbance",) * account.absorbance + READABLE:
            if best := [name for name in names if kind_of(name) == kind]:
                return best
        raise InputError(_not_reflectance(names))
    if not may_be_samples:
        return [name for name in names if not is_certain(name) or kind_of(name) in READABLE]
    if any(map(is_certain, names)):
        raise unsettled(sorted(names, key=is_certain, reverse=True), what)
    return names


def choose_one(names: Iterable[str], account: Account, what: str, allows_all: bool = False) -> list[str]:
    """Like `choose`, where several are judged only if `--series` asks for them and the layout allows it."""
    chosen = choose(names, account, what)
    if len(chosen) > 1 and not (allows_all and asked_for(chosen, account)):
        raise unsettled(chosen, what, allows_all)
    return chosen


def unsettled(names: Iterable[str], what: str, allows_all: bool = True) -> InputError:
    return InputError(
        f"its {what} {listed(names, 12)} may hold different quantities, and their names do not settle which to "
        f"judge. Choose with --series NAME{', or give --series all' * allows_all}."
    )


def check_settings(rows: Iterable[list[str]], heading: str, account: Account) -> None:
    """Refuse numbers that a title or setting, such as `Technique: Absorbance`, says are not reflectance."""
    if is_certain(heading, "reflectance", "diffuse"):
        return
    others = _RIVALS[1:] if account.absorbance else _RIVALS
    lines = (f"{' '.join(row)}, {''.join(row[1:2])}" for row in rows)  # a value ends its line, or follows its key
    for line in (line for line in lines if "refl" not in line.lower()):
        for part in re.split(r"[,;(\[]|\s\w+:", re.sub(r"(?i)\b(mode|spectr(a|um)|data|scan)\b", "", line)):
            value = "".join(re.findall(r"[\w%]+", part)[-1:])
            if is_certain(value, *others) and not asked_for([value], account):
                raise InputError(_not_reflectance([value]))


def _not_reflectance(names: list[str]) -> str:
    kinds = {kind_of(name) for name in names}
    remedy = "If that is log10(1 / R), give --units absorbance" if "absorbance" in kinds else "Export reflectance"
    kind = next((f"{kind} " for kind in ("absorbance", "transmittance") if kind in kinds), "")
    return f"it holds {kind}{listed(names)}, not reflectance. {remedy}. If the name misleads, give --series all."
