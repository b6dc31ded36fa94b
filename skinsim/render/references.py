"""Cross-references and citations in words, for notebooks, which have neither Quarto's numbers nor its bibliography."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pybtex.database import Entry
from pybtex.database.input.bibtex import Parser
from pybtex.richtext import Text

from skinsim.render import qmd

KINDS = {"sec": "Section", "fig": "Figure", "tbl": "Table", "eq": "Equation", "lst": "Listing", "thm": "Theorem"}
KINDS |= {"lem": "Lemma", "cor": "Corollary", "prp": "Proposition", "def": "Definition", "exm": "Example"}
KINDS |= {"exr": "Exercise", "alg": "Algorithm", "nte": "Note", "tip": "Tip", "wrn": "Warning", "imp": "Important"}
LABEL = rf"(?:{'|'.join(KINDS)})-[\w-]*\w"
_DEFINED = re.compile(rf"(?:\{{[^{{}}\n]*#|label: *)({LABEL})")
_HEADING = re.compile(r"^#+ +([^`\n]+?) *\{[^{}\n]*#(sec-[\w-]+)", re.MULTILINE)


def name_of(label: str) -> str:
    """What stands for a number. Numbers depend on which blocks the other chapters show, so a name is used.

    >>> name_of("fig-maps-raw"), name_of("eq-distance")
    ('*maps-raw*', '(distance)')
    """
    kind, _, name = label.partition("-")
    return f"({name})" if kind == "eq" else f"*{name}*"


def title_of(label: str) -> str:
    return f"{KINDS[label.partition('-')[0]]} {name_of(label)}"


class References:
    """Where each label is defined, and what each citation key stands for."""

    def __init__(self, chapters: Mapping[str, list[qmd.Node]], sources: Path) -> None:
        self._homes: dict[str, str] = {}
        self._headings: dict[str, str] = {}
        for name, nodes in chapters.items():
            text = "\n".join(map(_own_text, qmd.walk(nodes)))
            self._homes |= dict.fromkeys(_DEFINED.findall(text), name)
            self._headings |= {label: title for title, label in _HEADING.findall(text)}
        self._works: dict[str, Entry] = {}
        for file in sorted((sources / "notebooks").rglob("*.bib")):
            self._works |= Parser(encoding="utf-8").parse_file(str(file)).entries

    def cross_reference(self, label: str, chapter: str | None, with_kind: bool = True) -> str:
        """As seen from `chapter`: a label of another chapter links to its notebook."""
        name = f"“{self._headings[label]}”" if label in self._headings else name_of(label)
        home = self._homes.get(label, chapter)
        link = name if home == chapter else f"[{name}]({str(home).replace(' ', '%20')}.ipynb)"
        return f"{KINDS[label.partition('-')[0]]} {link}" if with_kind else link

    def cites(self, key: str) -> bool:
        return key in self._works

    def authors_and_year(self, key: str) -> tuple[str, str]:
        work = self._works[key]
        people = work.persons.get("author") or work.persons.get("editor") or []
        names = [_plain(" ".join(person.prelast_names + person.last_names)) for person in people]
        authors = f"{names[0]} et al." if len(names) > 2 or "others" in names else " and ".join(names)
        return authors or _plain(work.fields.get("title", key)), work.fields.get("year", "n.d.")

    def bibliography(self) -> str:
        return "\n".join(sorted(map(self._listed, self._works)))

    def _listed(self, key: str) -> str:
        fields: Mapping[str, Any] = self._works[key].fields
        authors, year = self.authors_and_year(key)
        details = [_plain(fields[name]) for name in ("title", "journal", "booktitle", "note") if name in fields]
        link = f" <https://doi.org/{fields['doi']}>" if "doi" in fields else ""
        return f"- {authors} ({year}). {'. '.join(details)}.{link}"


def _own_text(node: qmd.Node) -> str:
    match node:
        case qmd.Prose():
            return node.text
        case qmd.Cell():
            return f"label: {node.options.get('label')}"
    return node.attributes


def _plain(latex: str) -> str:
    return str(Text.from_latex(latex))
