"""An IPython extension for plain `quarto render`, so that `when` and inline expressions work as in a notebook."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from IPython import InteractiveShell

from skinsim.core.errors import InputError
from skinsim.paper import session
from skinsim.paper.formatting import as_markdown
from skinsim.render import publishing, qmd


def load_ipython_extension(shell: InteractiveShell) -> None:
    for name in ("chapters", "title", "authors"):
        if getattr(session.settings, name):
            raise InputError(f"Plain Quarto cannot use the parameter {name}. Give it to `skinsim report` instead.")
    publishing.refuse_to_overwrite(session.OUTPUT.parent, [], session.settings.input_paths())
    follower = _Follower(shell, qmd.read(Path(os.environ.get("QUARTO_DOCUMENT_FILE", "index.qmd")), Path()))
    shell.events.register("pre_run_cell", follower.before_cell)
    shell.ast_transformers.append(follower)
    shell.user_expressions = follower.inline  # type: ignore[method-assign,assignment]


class _Follower(ast.NodeTransformer):
    """Quarto sends the kernel each cell and inline expression, but no `:::`. So this follows along in the source."""

    def __init__(self, shell: InteractiveShell, nodes: list[qmd.Node]) -> None:
        self.shell, self.ahead, self.skips_cell = shell, list(_steps(nodes)), False
        self.left_out: set[qmd.Node] = set()

    def _reach(self, code: str) -> qmd.Node | None:
        for number, (expected, node) in enumerate(self.ahead):
            if code.strip() and "".join(code.split()) == "".join(expected.split()):
                del self.ahead[: number + 1]
                return node
        return None

    def before_cell(self, cell: Any) -> None:
        self.skips_cell = self._reach(cell.raw_cell) in self.left_out

    def visit(self, node: ast.AST) -> ast.AST:
        return ast.Module([], []) if self.skips_cell else node

    def inline(self, expressions: dict[str, str]) -> dict[str, Any]:
        results: dict[str, Any] = {}
        for key, code in expressions.items():
            try:  # Quarto would print the code in place of an empty string
                results[key] = {"status": "ok", "data": {"text/markdown": self._value(code) or "&#8203;"}}
            except Exception as error:
                results[key] = {"status": "error", "ename": type(error).__name__, "evalue": f"{error}, in `{code}`"}
        return results

    def _value(self, code: str) -> str:
        node = self._reach(code)
        if not (isinstance(node, qmd.Div) and node.condition):
            return "" if node in self.left_out else as_markdown(self.shell.ev(code.strip()))
        if not (applies := node not in self.left_out and bool(self.shell.ev(node.condition.strip()))):
            self.left_out.update(qmd.walk(node.children))
        return session.when(applies).data


def _steps(nodes: list[qmd.Node]) -> Iterator[tuple[str, qmd.Node]]:
    """The code that Quarto is going to send, in order, and where it stands."""
    for node in qmd.walk(nodes):
        match node:
            case qmd.Cell() if node.options.get("eval") is not False:
                yield node.code, node
            case qmd.Div() if node.condition:
                yield f"when({node.condition})", node
            case qmd.Prose(text) | qmd.Div(text):
                yield from ((code, node) for code in qmd.INLINE.findall(text))
