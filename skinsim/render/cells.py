"""What the generated cells of a notebook call while it runs."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from IPython import get_ipython
from IPython.display import Markdown, display
from IPython.utils.capture import capture_output

from skinsim.paper import session
from skinsim.paper.chapters import SOURCES
from skinsim.paper.formatting import as_markdown
from skinsim.render import FOR_PAGE

_QUARTO_MARKUP = re.compile(r"@|:::|\{[#.=]|\{\{<")
_SCRIPTED = "*This figure is interactive: open it on the report's page.*"


def prose(template: str, *values: object) -> None:
    """Show Markdown with the values in its numbered fields. Only a `Markdown` value may carry markup."""
    words = [as_markdown(value) for value in values]
    display(_bundle(template.format(*map(_for_jupyter, words)), words), raw=True)


def hide_unless(condition: bool) -> None:
    """Unless the condition holds, the rest of this cell runs without showing anything."""
    if not condition:
        capture = capture_output()
        capture.__enter__()
        _after_this_cell(lambda: capture.__exit__(None, None, None))


def show_errors() -> None:
    """An error in the rest of this cell is printed as its output. papermill would fail the notebook for it."""
    shell = get_ipython()
    shell.set_custom_exc((Exception,), lambda _, kind, error, *__, **___: print(f"{kind.__name__}: {error}"))
    _after_this_cell(lambda: shell.set_custom_exc((), None))


def _after_this_cell(action: Callable[[], object]) -> None:
    events = get_ipython().events

    def once(_: object) -> None:
        events.unregister("post_run_cell", once)
        action()

    events.register("post_run_cell", once)


def adapt_outputs(chapter: str) -> None:
    """Have the Markdown that cells put out shown without Quarto's markup."""
    get_ipython().display_formatter.mimebundle_formatter.for_type(
        Markdown, lambda markdown: _bundle(_for_jupyter(markdown.data, chapter), markdown.data)
    )


def finish() -> None:
    """Tell the runner what it needs to know of this notebook's run, and clear the kernel for the next."""
    shell = get_ipython()
    switches = {name: value for name, value in shell.user_ns.items() if re.fullmatch(r"applies_\d+", name)}
    store = shell.user_ns["study"].store
    record = {"switches": switches, "fitted": sorted(store.fitted), "reused": sorted(store.reused)}
    display({FOR_PAGE: record}, raw=True)
    shell.reset()


def _bundle(shown: str, for_page: list[str] | str) -> dict[str, Any]:
    return {"text/markdown": shown} | ({FOR_PAGE: {"markdown": for_page}} if session.STAGED else {})


def _for_jupyter(markdown: str, chapter: str | None = None) -> str:
    if "<script" in markdown:  # Jupyter would strip it, and leave an empty frame
        return _SCRIPTED
    if not _QUARTO_MARKUP.search(markdown):
        return markdown
    from skinsim.render.markup import Translator  # slow to import, and seldom needed
    from skinsim.render.notebooks import for_jupyter

    return for_jupyter(markdown, Translator(_references(), chapter))


@cache
def _references() -> Any:
    from skinsim.render.notebooks import read_sources
    from skinsim.render.references import References

    return References(read_sources(SOURCES)[1], SOURCES)
