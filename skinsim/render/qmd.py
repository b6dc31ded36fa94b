"""A Quarto source as a tree of prose, code cells and fenced divs.

`quarto convert` takes over a second a file, and knows neither divs nor inline expressions.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

from skinsim.core.errors import InputError
from skinsim.paper.chapters import INCLUDE, index_parts, read_source

INLINE = re.compile(r"(?<!`)`\{python\}[ \t]([^`]+)`")  # as Quarto finds them
_CELL = re.compile(r"(?P<indent>\s*)`{3,}\s*\{python([ ,][^}]*)?\}\s*")
_OPTIONS = re.compile(r"(?:#\s*\|.*(?:\n|\Z))*")
_OPENING = re.compile(r" {0,3}:{3,}\s*(\{.*\}|[^\s:{][^\s{]*?)\s*:*\s*")
_CLOSING = re.compile(r" {0,3}:{3,}\s*")
_WHEN = re.compile(r"`\{python\}\s+when\((.+)\)\s*`\s*")
FRONT_MATTER = re.compile(r"\A\s*---\n(\S.*?)\n(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_RAW_HTML = re.compile(r"^(\s*)<(?!!--|script|style|pre)", re.MULTILINE)
_PARSER = MarkdownIt("commonmark").disable("inline")


@dataclass(eq=False)
class Prose:
    """Whole paragraphs. Either all of them have inline expressions, or none has."""

    text: str


@dataclass(eq=False)
class Cell:
    """Python, with its `#|` options."""

    text: str

    @property
    def code(self) -> str:
        return _OPTIONS.sub("", self.text, count=1).strip("\n")

    @property
    def options(self) -> dict[str, Any]:
        lines = _OPTIONS.findall(self.text)[0]
        try:
            return dict(yaml.safe_load(re.sub(r"(?m)^#\s*\| ?", "", lines)) or {})
        except (yaml.YAMLError, TypeError, ValueError) as error:
            raise InputError(f"A cell's options are not YAML. Put quotes around text with a colon:\n{lines}") from error


@dataclass(eq=False)
class Div:
    """A `:::` block. One that `when(...)` opens has a condition."""

    text: str = "{}"  # its attributes
    condition: str | None = None
    children: list["Node"] = field(default_factory=list)

    def is_shown_in(self, to: str) -> bool:
        """Whether Quarto's own conditional content is part of this format."""
        named = re.search(r"""(when|unless)-format=["']?(\w+)""", self.text)
        matches = not named or named[2].replace("typst", "pdf").startswith(to) == (named[1] == "when")
        return (".content-hidden" if matches else ".content-visible") not in self.text


type Node = Prose | Cell | Div


def read_sources(sources: Path) -> tuple[list[Node], dict[str, list[Node]]]:
    """The set-up, and each chapter by name."""
    setup, *paths = (part for part in index_parts(sources) if isinstance(part, Path))
    return read(setup, sources), {path.stem: read(path, sources) for path in paths}


def read(path: Path, root: Path) -> list[Node]:
    """A chapter. Quarto looks for the files that it includes in `root`, beside index.qmd."""
    return parse(_with_includes(path, root))


def _with_includes(path: Path, root: Path) -> str:
    text = FRONT_MATTER.sub("", read_source(path))
    lines, literal = text.split("\n"), literal_lines(blocks(text))
    for number, line in enumerate(lines):
        if number not in literal and (include := INCLUDE.fullmatch(line)):
            lines[number] = _with_includes(root / include[1].lstrip("/"), root)
    return "\n".join(lines)


def blocks(text: str) -> list[Token]:
    """Markdown's blocks, of which only the kinds, lines and code are of use."""
    # Unlike CommonMark, Pandoc goes on reading Markdown after most HTML tags.
    return [token for token in _PARSER.parse(_RAW_HTML.sub(r"\1x", text)) if token.map]


def lines_of(token: Token) -> range:
    return range(*token.map or (0, 0))


def literal_lines(tokens: list[Token]) -> set[int]:
    """The lines of code, comments and scripts, in which nothing is markup."""
    return {line for token in tokens if token.type in ("fence", "code_block", "html_block") for line in lines_of(token)}


def parse(text: str) -> list[Node]:
    lines, tokens = text.split("\n"), blocks(text)
    fences = {lines_of(token).start: token for token in tokens if token.type == "fence"}
    literal = literal_lines(tokens)
    starts = {lines_of(token).start for token in tokens if token.level == 0}
    open_divs = [Div()]
    paragraph: list[str] = []

    def end_paragraph() -> None:
        _add_prose(open_divs[-1].children, "\n".join(paragraph).strip("\n"))
        paragraph.clear()

    resume_at = 0
    for number, line in enumerate(lines):
        if number < resume_at:
            continue
        if number in starts and not lines[number - 1].strip():
            end_paragraph()
        if number in fences and (opening := _CELL.fullmatch(line)):
            end_paragraph()
            code = lines[number + 1 :][: fences[number].content.count("\n")]
            open_divs[-1].children.append(Cell("\n".join(line.removeprefix(opening["indent"]) for line in code)))
            resume_at = lines_of(fences[number]).stop
        elif number in literal:
            paragraph.append(line)
        elif div := _opened_by(line):
            end_paragraph()
            open_divs[-1].children.append(div)
            open_divs.append(div)
        elif _CLOSING.fullmatch(line) and len(open_divs) > 1:
            end_paragraph()
            open_divs.pop()
        else:
            paragraph.append(line)
    end_paragraph()
    return open_divs[0].children


def _opened_by(line: str) -> Div | None:
    if when := _WHEN.fullmatch(line):
        return Div(condition=when[1])
    if fence := _OPENING.fullmatch(line):
        return Div(fence[1] if fence[1].startswith("{") else f"{{.{fence[1]}}}")
    return None


def _add_prose(siblings: list[Node], text: str) -> None:
    if not text.strip():
        return
    previous = siblings[-1] if siblings else None
    if isinstance(previous, Prose) and bool(INLINE.search(previous.text)) == bool(INLINE.search(text)):
        previous.text += f"\n\n{text}"
    else:
        siblings.append(Prose(text))


def walk(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if isinstance(node, Div):
            yield from walk(node.children)
