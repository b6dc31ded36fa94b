"""Quarto's Markdown, rewritten as the plain Markdown that Jupyter shows."""

import re
from dataclasses import dataclass
from itertools import groupby

from skinsim.render import qmd
from skinsim.render.references import LABEL, References, name_of, title_of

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
    return f"**{title_of(label)}.** {text}".strip()


@dataclass
class Translator:
    """For the text of one chapter."""

    references: References
    chapter: str | None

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
            return f"$${found['equation'].rstrip()} \\tag{{{name_of(found['tag']).strip('()')}}}\n$$"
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
        if found["reference"]:
            return re.sub(_KEY, self._in_text, found[0])
        return found[0]

    def _in_text(self, found: re.Match[str]) -> str:
        suppressed, key = found.groups()
        if re.fullmatch(LABEL, label := key[0].lower() + key[1:]):
            return self.references.cross_reference(label, self.chapter, with_kind=not suppressed)
        return "{} ({})".format(*self.references.authors_and_year(key)) if self.references.cites(key) else found[0]

    def _bracketed(self, text: str) -> str:
        """Citations, or cross-references with words of the author's own before them."""

        def rewritten(found: re.Match[str]) -> str:
            suppressed, key = found.groups()
            if re.fullmatch(LABEL, key):
                return self.references.cross_reference(key, self.chapter, not suppressed and text.startswith("@"))
            if not self.references.cites(key):
                return found[0]
            authors, year = self.references.authors_and_year(key)
            return year if suppressed else f"{authors} {year}"

        words = re.sub(_KEY, rewritten, text)
        if words == text:
            return f"[{text}]"
        return words if re.search(f"@{LABEL}", text) else f"({words})"


def _plain_fence(lines: list[str], block: range, info: str) -> None:
    """Name a code block's language as CommonMark does. Raw HTML loses its fences, and other raw text goes."""
    if info == "{=html}":
        lines[block[0]] = lines[block[-1]] = ""
    elif info.startswith("{="):
        lines[block.start : block.stop] = [""] * len(block)
    else:
        lines[block[0]] = _FENCE.sub(r"\1\2", lines[block[0]])
