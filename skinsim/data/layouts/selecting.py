"""Labels on spectra: when they choose among them, and when they only give cause to ask."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from skinsim.data.account import Account
from skinsim.data.cells import plain
from skinsim.data.quantities import asked_for, choose, is_certain, kind_of, unsettled

# The columns whose cells name each row's quantity. Any other column is the user's own.
QUANTITY_COLUMNS = ("quantity", "statistic", "stat", "mode", "scisce", "specular", "specularcomponent", "grouptraits")
_LAST_WORD = re.compile(r"(.*[^\W_])[\s_.-]*[\s_.(\[-]([^\s_.(\[]+?)[)\]]?")


def may_choose(column: str, labels: Iterable[str]) -> bool:
    """Whether a column that starts with these labels is worth reading whole for `unwanted_labels`."""
    named = [label for label in labels if plain(label) and label != column]
    return plain(column) in QUANTITY_COLUMNS or (column != "id" and bool(named) and all(map(kind_of, named)))


def unwanted_labels(column: str, every_label: Iterable[str], account: Account, what: str) -> list[str]:
    """The labels whose spectra are left out. Unlabelled spectra never are."""
    counts, place = Counter(every_label), f"labels in {column!r},"
    labels = [label for label in counts if plain(label) and label != column]
    if not labels or not may_choose(column, labels):
        return []
    if plain(column) in QUANTITY_COLUMNS:
        chosen = choose(labels, account, place, may_be_samples=True)
    else:
        chosen = asked_for(labels, account) or _all_or_ask(labels, account, place)
    unwanted = Counter({label: counts[label] for label in labels if label not in chosen})
    account.leave_out(what, unwanted)
    return list(unwanted)


def by_ending(names: Collection[str], account: Account, what: str) -> list[str]:
    """All of these samples' names, unless they differ only as cheek_SCI and cheek_SCE do, or all end like (Abs)."""
    parts = {name: match.groups() if (match := _LAST_WORD.fullmatch(name)) else (name, "plain") for name in names}
    families = defaultdict(list)
    for name, (stem, ending) in parts.items():
        families[stem].append(ending)
        families[name].append("plain")
    endings = dict.fromkeys(ending for _, ending in parts.values())
    if len(endings) > 1:
        sets = (family for family in families.values() if len(set(family)) > 1 and all(map(kind_of, family)))
        endings = dict.fromkeys(ending for family in sets for ending in family if ending in endings)
    if not all(map(kind_of, endings)):
        return list(names)
    chosen = asked_for(endings, account) or _all_or_ask(list(endings), account, f"{what}' endings")
    return [name for name, (_, ending) in parts.items() if ending in chosen or ending not in endings]


def _all_or_ask(labels: list[str], account: Account, what: str) -> list[str]:
    """Names in a place of the user's own leave nothing out. If they plainly name quantities, the user must choose."""
    kinds = {kind_of(label) for label in labels}
    if len(labels) == 1 and is_certain(labels[0], "transmittance", "absorbance", "emission"):
        return choose(labels, account, what)
    if len(kinds) > 1 and (any(map(is_certain, labels)) or kinds - {"reflectance", "diffuse"} == {"transmittance"}):
        raise unsettled(labels, what)
    return labels
