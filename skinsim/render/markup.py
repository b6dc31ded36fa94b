"""Quarto's Markdown, rewritten for Jupyter, which has neither Quarto's numbers nor its bibliography."""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path

from pybtex.database import Entry
from pybtex.database.input.bibtex import Parser
from pybtex.richtext import Text

from skinsim.render import qmd

KINDS = {"sec": "Section", "fig": "Figure", "tbl": "Table", "eq": "Equation", "lst": "Listing", "thm": "Theorem"}
KINDS |= {"lem": "Lemma", "cor": "Corollary", "prp": "Proposition", "def": "Definition", "exm": "Example"}
KINDS |= {"exr": "Exercise", "alg": "Algorithm", "nte": "Note", "tip": "Tip", "wrn": "Warning", "imp": "Important"}
LABEL = rf"(?:{'|'.join(KINDS)})-[\w-]*\w"
DEFINED = re.compile(rf"(?:\{{[^{{}}\n]*#|\| *label: *\W?)({LABEL})")
_HEADING = re.compile(r"^#+ +([^`\n]+?) *\{[^{}\n]*#(sec-[\w-]+)", re.MULTILINE)
_ATTRIBUTES = r"\{(?: *(?:[#.][\w:.-]+|[\w-]+=(?:\"[^\"]*\"|[^\s}]+)|-))+ *\}"
_KEY = r"(?<![\w.])(-?)@(\w(?:[\w:-]*\w)?)"
# In order of precedence, so that nothing is rewritten inside code or mathematics.
_SPANS = re.compile(
    "|".join(
        [
            r"(?P<escaped>\\.|<https?://[^\s>]+>|https?://[^\s)]+|(?<=\])\([^\s()]*\))",
            r"(?P<code>(?P<ticks>`+)(?P<literal>.+?)(?<!`)(?P=ticks)(?!`))(?P<raw>\{=\w+\})?",
            rf"\$\$(?P<equation>.+?)\$\$(?:\s*\{{ *#(?P<tag>{LABEL})[^}}]*\}})?",
            r"(?P<maths>\$[^\s$](?:[^$]*[^\s$])?\$(?!\d))",
            r"(?P<shortcode>\{\{<.*?>\}\} ?)",
            rf"(?<![!\]])\[(?P<span>(?:[^\[\]]|\[[^\[\]]*\])*)\]{_ATTRIBUTES}",
            r"\^\[(?P<aside>(?:[^\[\]]|\[[^\[\]]*\])*)\]",
            r"\[\^(?P<footnote>[^\]\s]+)\]:?",
            r"\[(?P<citations>[^\[\]]*@[^\[\]]*)\](?![(\[])",
            rf"(?P<reference>{_KEY})",
            rf"(?P<attributes>(?:(?<=[)`])| +){_ATTRIBUTES})",
        ]
    ),
    re.DOTALL,
)
_TABLE_CAPTION = re.compile(rf"^(?:Table)?: +(.*?) *\{{ *#({LABEL})[^}}]*\}} *$", re.MULTILINE)
_CAPTIONED_IMAGE = re.compile(rf"^(!\[(.*)\]\(.*\))\{{ *#({LABEL})[^}}]*\}} *$", re.MULTILINE)
_FENCE = re.compile(r"^([^`~]*[`~]{3,}) *\{+[.=]?([\w+-]*)[^\n]*\} *$")


def caption(label: str, text: str) -> str:
    kind, _, name = label.partition("-")
    return f"**{KINDS[kind]} *{name}*.** {text}".strip()


class Translator:
    """Knows where each label is defined, and what each citation key stands for."""

    def __init__(self, chapters: Mapping[str, list[qmd.Node]], sources: Path) -> None:
        self.chapter: str | None = None  # the one being translated; a label of another links to its notebook
        self.homes: dict[str, str] = {}
        self._headings: dict[str, str] = {}
        for name, nodes in chapters.items():
            text = "\n".join(node.text for node in qmd.walk(nodes))
            self.homes |= dict.fromkeys(DEFINED.findall(text), name)
            self._headings |= {label: title for title, label in _HEADING.findall(text)}
        self._works: dict[str, Entry] = {}
        for file in sorted((sources / "notebooks").rglob("*.bib")):
            self._works |= Parser(encoding="utf-8").parse_file(str(file)).entries

    def in_words(self, label: str) -> tuple[str, str]:
        """A label's kind, and the name that stands for its number."""
        kind, _, name = label.partition("-")
        plain = f"({name})" if kind == "eq" else f"*{name}*"
        return KINDS[kind], f"“{self._headings[label]}”" if label in self._headings else plain

    def bibliography(self) -> str:
        return "\n".join(sorted(map(_listed, self._works.values())))

    def markdown(self, text: str) -> str:
        """Any paragraphs without divs."""
        lines = text.split("\n")
        tokens = qmd.blocks(text)
        for token in tokens:
            if token.type == "fence":
                _plain_fence(lines, qmd.lines_of(token), token.info.strip())
        literal = qmd.literal_lines(tokens)
        pieces = []
        for is_literal, numbers in groupby(range(len(lines)), literal.__contains__):
            piece = "\n".join(lines[number] for number in numbers)
            pieces.append(piece if is_literal else self._paragraphs(piece))
        return "\n".join(pieces).strip("\n")

    def _paragraphs(self, text: str) -> str:
        text = _TABLE_CAPTION.sub(lambda table: caption(table[2], table[1]), text)
        text = _CAPTIONED_IMAGE.sub(lambda image: f"{image[1]}\n\n{caption(image[3], image[2])}", text)
        return "\n\n".join(map(self.spans, text.split("\n\n")))

    def spans(self, text: str) -> str:
        return _SPANS.sub(self._span, text)

    def _span(self, found: re.Match[str]) -> str:
        if found["raw"]:
            return found["literal"] if found["raw"] == "{=html}" else ""
        if found["tag"]:
            return f"$${found['equation'].rstrip()} \\tag{{{found['tag'].partition('-')[2]}}}\n$$"
        if found["shortcode"] or found["attributes"]:
            return ""
        if found["span"] is not None:
            return f"*{self.spans(found['span'])}*" if found["span"] else ""
        if found["aside"]:
            return f" ({self.spans(found['aside'])})"
        if found["footnote"]:
            return f"<sup>{found['footnote']}</sup>"
        if found["citations"]:
            return self._bracketed(found["citations"])
        return re.sub(_KEY, self._reference, found[0]) if found["reference"] else found[0]

    def _bracketed(self, text: str) -> str:
        """Citations, or cross-references with words of the author's own before them."""
        words = re.sub(_KEY, lambda found: self._reference(found, bracketed=True), text)
        if words == text:
            return f"[{text}]"
        return words if re.search(f"@{LABEL}", text) else f"({words})"

    def _reference(self, found: re.Match[str], bracketed: bool = False) -> str:
        suppressed, key = found.groups()
        if re.fullmatch(LABEL, label := key[0].lower() + key[1:]):
            (kind, name), home = self.in_words(label), self.homes.get(label, self.chapter)
            link = name if home == self.chapter else f"[{name}]({str(home).replace(' ', '%20')}.ipynb)"
            return f"{kind} {link}" if found.string.startswith("@") and not suppressed else link
        if key not in self._works:
            return found[0]
        authors, year = _authors_and_year(self._works[key])
        return (year if suppressed else f"{authors} {year}") if bracketed else f"{authors} ({year})"


def _authors_and_year(work: Entry) -> tuple[str, str]:
    people = work.persons.get("author") or work.persons.get("editor") or []
    names = _plain(" ".join(person.prelast_names + person.last_names) for person in people)
    authors = f"{names[0]} et al." if len(names) > 2 or "others" in names else " and ".join(names)
    return authors or _plain([work.fields.get("title", work.key)])[0], work.fields.get("year", "n.d.")


def _listed(work: Entry) -> str:
    details = _plain(work.fields[name] for name in ("title", "journal", "booktitle", "note") if name in work.fields)
    link = f" <https://doi.org/{work.fields['doi']}>" if "doi" in work.fields else ""
    return "- {} ({}). {}.{}".format(*_authors_and_year(work), ". ".join(details), link)


def _plain(latex: Iterable[str]) -> list[str]:
    return [str(Text.from_latex(text)) for text in latex]


def _plain_fence(lines: list[str], block: range, info: str) -> None:
    """Name a code block's language as CommonMark does. Raw HTML loses its fences, and other raw text goes."""
    if info == "{=html}":
        lines[block[0]] = lines[block[-1]] = ""
    elif info.startswith("{="):
        lines[block.start : block.stop] = [""] * len(block)
    else:
        lines[block[0]] = _FENCE.sub(r"\1\2", lines[block[0]])
