"""What a name says its numbers are, and which of several named series is the reflectance."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache

from skinsim.core.errors import InputError


class Kind(Enum):
    """`LIKELY` and `UNLIKELY` names, such as R or dark, may also be what someone called a sample."""

    REFLECTANCE = auto()
    LIKELY = auto()
    UNKNOWN = auto()
    UNLIKELY = auto()
    ABSORBANCE = auto()
    OTHER = auto()


SURE = (Kind.REFLECTANCE, Kind.ABSORBANCE, Kind.OTHER)
_REFLECTANCE = r"refl\w*|réfl\w*|remission|albedo"
_ABSORBANCE = r"absorbance|absorbanz|extinktion|optical density|log r"
_OTHER = (
    r"transmi\w*|absorptance|sd|std|stdev|stddev|stderr|sem|deviation|variance|uncertainty|err|error|counts|scope"
    r"|(ir)?radiance|emissi\w*|illuminant|k s|f r|spectralon|specular(?! (in|ex|comp))"
    r"|(dark|white) (ref|reference|current|standard|tile|signal)"
)
_SPREAD = r"se|var|cv|ci|sigma|min|max|lower|upper"
CALIBRATION = r"dark|white|ref|reference|blank|background|baseline|lamp"
_KINDS = {  # the first pattern that occurs among a name's words decides
    Kind.OTHER: rf"{_OTHER}|({_REFLECTANCE}|r) ({_SPREAD})$|^({_SPREAD}) ({_REFLECTANCE}|r)$",
    Kind.ABSORBANCE: rf"{_ABSORBANCE}|abs$|^od$",
    Kind.REFLECTANCE: _REFLECTANCE,
    Kind.LIKELY: r"r|rd|rt|mean|average|avg|values?|percent|fraction|sci|sce|spin|spex",
    Kind.UNLIKELY: (
        rf"^({CALIBRATION}|raw|intensity|signal|param\w*|rsp?|pixel|index|energy|wavenumber|mu ?[as]|n)$"
        rf"|^([at]|t[dtc]|trans|abs|{_SPREAD})|([at]|t[dtc]|trans|abs|{_SPREAD})$"
    ),
}
_PATTERNS = {kind: re.compile(rf"\b(?:{pattern})\b") for kind, pattern in _KINDS.items()}
_INCLUDED = r"sci|spin|total|rt|included|incl"
_EXCLUDED = r"sce|spex|diffuse|rd|excluded|excl"
_UNPROCESSED = r"raw|uncorrected|uncalibrated"
_BARE = rf"{_REFLECTANCE}|{_ABSORBANCE}|transmi\w*|r|t|abs|values?|percent|pct|fraction|counts|nm|a u|data"
_STATED = rf"(({_BARE}|emissi\w*|(ir)?radiance|sd|standard deviation|spectra|spectrum|mode)\b ?)+"
_SETTING = re.compile(
    r"\W*(y ?(units?|mode|axis)|(\w+[ _])?mode|meas\w*[ _]type|(data|spectrum) ?type|quantity|ordinate|units?)\b(.*)",
    re.IGNORECASE,
)


@lru_cache(maxsize=2**15)  # enough for the widest table
def words_of(name: str) -> str:
    """The name's words in lower case, without numbers or punctuation, and with %R and %T spelt out."""
    for letter, word in (("R", "reflectance"), ("T", "transmittance")):
        name = re.sub(rf"% ?{letter}\b|\b{letter} ?[(\[]?%", f" {word} ", name, flags=re.IGNORECASE)
    name = re.sub(r"\b(SD|SE|STD)(?=\d\d\b)", "sample", name)  # SD01 is somebody's initials
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+", name.lower()))


def kind_of(name: str) -> Kind:
    return _kind_of_words(words_of(name))


@lru_cache(maxsize=4096)
def _kind_of_words(words: str) -> Kind:
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.search(words)), Kind.UNKNOWN)


def says(name: str, pattern: str) -> bool:
    return bool(re.search(rf"\b(?:{pattern})\b", words_of(name)))


def is_only_quantity(name: str) -> bool:
    """Whether the name is a quantity or unit alone, such as `%R` or `[counts]`, and so no sample's name."""
    return not re.search(r"\d", name) and bool(re.fullmatch(rf"(({_BARE})\b ?)*", words_of(name)))


def reflectance_among(names: Sequence[str], absorbance: bool) -> list[int]:
    """The positions of the series that hold reflectance, or absorbance if that was asked for.

    A name that says otherwise is refused, unless there is a better one beside it.
    """
    kinds = [kind_of(name) for name in names]
    # A letter that all names share cannot be what tells samples apart.
    if all(re.fullmatch(r"\W*A\W*", name) for name in names):
        kinds = [Kind.ABSORBANCE] * len(names)
    if all(re.fullmatch(r"(.*[\W_])?T\W*", name) for name in names):
        kinds = [kind if kind is Kind.REFLECTANCE else Kind.OTHER for kind in kinds]

    def of(*wanted: Kind) -> list[int]:
        return [position for position, kind in enumerate(kinds) if kind in wanted]

    if absorbance and (asked := of(Kind.ABSORBANCE) or _absorbance_by_letter(names)):
        return asked
    chosen = of(Kind.REFLECTANCE)
    if not chosen and of(Kind.UNKNOWN):
        companions = _companions(names, kinds)
        chosen = [at for at in of(Kind.LIKELY, Kind.UNKNOWN, Kind.UNLIKELY) if names[at] not in companions]
    chosen = chosen or of(Kind.LIKELY) or of(Kind.UNLIKELY)
    if not chosen:
        raise InputError(_no_reflectance(names, is_absorbance=bool(of(Kind.ABSORBANCE))))

    chosen = [at for at in chosen if not says(names[at], _UNPROCESSED)] or chosen
    if any(says(names[at], _INCLUDED) for at in chosen):  # ISSA was measured with the specular component included
        chosen = [at for at in chosen if not says(names[at], _EXCLUDED)] or chosen
    return chosen


def the_reflectance(names: Sequence[str], absorbance: bool, what: str) -> int:
    """Like `reflectance_among`, where only one series can be meant. `what` is the plural of what is named."""
    chosen = reflectance_among(names, absorbance)
    for settles in (is_only_quantity, lambda name: kind_of(name) is Kind.LIKELY, _stays_in_contention):
        if len(chosen) > 1:
            chosen = [at for at in chosen if settles(names[at])] or chosen
    if len(chosen) > 1:
        raise InputError(
            f"the {what} {listed(names[at] for at in chosen)} could each be the reflectance. "
            "Keep one of them, or name one, and only one, reflectance."
        )
    return chosen[0]


def check_stated_quantity(lines: Iterable[str], series: str, absorbance: bool) -> None:
    """Refuse a table whose title or settings, such as `Mode: Absorbance`, say what its headings do not."""
    if kind_of(series) in (Kind.REFLECTANCE, Kind.ABSORBANCE):
        return
    settings = (match[match.re.groups] if (match := _SETTING.match(line)) else line for line in lines)
    stated = [text.strip(' :=,;"\t') for text in settings if re.fullmatch(_STATED, words_of(text))]
    if stated := [text for text in stated if kind_of(text) in SURE]:
        reflectance_among(stated, absorbance)


def listed(names: Iterable[str], most: int = 4) -> str:
    distinct = [repr(name[:40]) for name in dict.fromkeys(names)]
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if len(distinct) > most else "")


def _absorbance_by_letter(names: Sequence[str]) -> list[int]:
    """A beside R, but not beside B and C."""
    if any(kind_of(name) is Kind.UNKNOWN for name in names):
        return []
    return [at for at, name in enumerate(names) if says(name, "a|abs")]


def _companions(names: Sequence[str], kinds: list[Kind]) -> set[str]:
    """Names that say something only beside another: cheek_se beside cheek, and T beside R, but not in Q, R, S, T."""
    known, suffixed = set(names), re.compile(rf"(.+?)[\W_]+(t|trans|{_SPREAD})\W*", re.IGNORECASE)
    found = {name for name in names if (match := suffixed.fullmatch(name)) and match[1] in known}
    are_letters = any(len(words_of(name)) == 1 for name, kind in zip(names, kinds, strict=True) if kind is Kind.UNKNOWN)
    if not are_letters and any(words_of(name) in ("r", "rd", "rt") for name in names):
        found |= {name for name in names if re.fullmatch("a|t|t[dtc]|rs|rsp", words_of(name))}
    return found


def _stays_in_contention(name: str) -> bool:
    """An unlikely name drops out. A white reference does not, since what stands beside it may be raw counts."""
    return kind_of(name) is not Kind.UNLIKELY or says(name, CALIBRATION)


def _no_reflectance(names: Sequence[str], is_absorbance: bool) -> str:
    if is_absorbance:
        return (
            f"it holds absorbance ({listed(names)}), not reflectance. "
            "If that is log10(1 / R), give --units absorbance; otherwise export reflectance, and name it so."
        )
    is_transmittance = any(says(name, r"t|transmi\w*") for name in names)
    return (
        f"it holds {'transmittance ' * is_transmittance}{listed(names)}, which is not reflectance. "
        "Export reflectance or, if these numbers are reflectance, name them so."
    )
