"""An IPython extension, for what the notebooks hold beside Python: `%%when`, `%%prose` and `%show_errors`."""

import re
from functools import cache
from typing import Any

from IPython import get_ipython
from IPython.display import Markdown, display

from skinsim.paper import session
from skinsim.paper.chapters import SOURCES
from skinsim.paper.formatting import as_markdown
from skinsim.render import FOR_PAGE, qmd

_EXPRESSION = re.compile(r"`\{py\} ([^`]+)`")
_QUARTO_MARKUP = re.compile(r"@|:::|\{[#.=]|\{\{<")


def load_ipython_extension(shell: Any) -> None:
    shell.input_transformers_cleanup.insert(0, _if_it_applies)
    for magic, kind in ((prose, "cell"), (show_errors, "line"), (finish, "line")):
        shell.register_magic_function(magic, kind)
    shell.display_formatter.mimebundle_formatter.for_type(
        Markdown, lambda markdown: {"text/markdown": _for_jupyter(markdown.data)} | _for_page(markdown=markdown.data)
    )


def _if_it_applies(lines: list[str]) -> list[str]:
    """A cell that starts with `%%when CONDITION` lines runs only if they all hold.

    A real magic would run the cell inside another, which loses its result and its errors.
    """
    while lines and lines[0].startswith("%%when "):
        if not get_ipython().ev(lines[0].removeprefix("%%when").strip()):
            return [f"display({_for_page(skipped=True)}, raw=True)\n"]
        lines = lines[1:]
    return lines


def prose(for_print: str, text: str) -> None:
    """Show Markdown, with the value of each `{py} expression` in its place."""
    values = {code: as_markdown(get_ipython().ev(code.strip())) for code in _EXPRESSION.findall(text)}
    shown = {"text/markdown": _EXPRESSION.sub(lambda found: _for_jupyter(values[found[1]]), text).rstrip()}
    display(({} if for_print else shown) | _for_page(values=values), raw=True)


def show_errors(_: str) -> None:
    """An error in the rest of this cell is printed as its output. papermill would fail the notebook for it."""
    shell = get_ipython()

    def restore(_: object) -> None:
        shell.events.unregister("post_run_cell", restore)
        shell.set_custom_exc((), None)

    shell.set_custom_exc((Exception,), lambda _, kind, error, *__, **___: print(f"{kind.__name__}: {error}"))
    shell.events.register("post_run_cell", restore)


def finish(_: str) -> None:
    """Tell the runner which checkpoints this notebook used, and clear the kernel for the next."""
    store = get_ipython().user_ns["study"].store
    display(_for_page(fitted=sorted(store.fitted), reused=sorted(store.reused)), raw=True)
    get_ipython().reset()


def _for_page(**facts: object) -> dict[str, Any]:
    return {FOR_PAGE: facts} if session.STAGED else {}


def _for_jupyter(markdown: str) -> str:
    """Markdown that code put out, without its divs and other Quarto markup."""
    if "<script" in markdown:  # Jupyter would strip it, and leave an empty frame
        return "*This figure is interactive: open it on the report's page.*"
    if not _QUARTO_MARKUP.search(markdown):
        return markdown
    prose = (node.text for node in qmd.walk(qmd.parse(markdown)) if isinstance(node, qmd.Prose))
    return "\n\n".join(map(_translator().markdown, prose))


@cache
def _translator() -> Any:
    from skinsim.render.markup import Translator  # slow to import, and seldom needed

    return Translator(qmd.read_sources(SOURCES)[1], SOURCES)
