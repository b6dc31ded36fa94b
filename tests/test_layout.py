"""The package's shape, as docs/methods.md describes it."""

import ast
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import skinsim
from skinsim.filters import pointwise
from skinsim.filters.registry import METHODS, Method

ROOT = Path(__file__).parents[1]


def test_imports_point_down_the_documented_layers():
    table = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8").partition("| In `skinsim/`")[2].split("\n\n")[0]
    layers = re.findall(r"`(\w+)/?`", table)
    for path in (ROOT / "skinsim").rglob("*.py"):
        layer = path.relative_to(ROOT / "skinsim").parts[0].removesuffix(".py")
        if layer.startswith("__"):
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("skinsim."):
                assert layers.index(node.module.split(".")[1]) >= layers.index(layer), f"{path} imports {node.module}"


def test_a_new_filter_is_its_class_and_one_line(monkeypatch, bioskin):
    @dataclass(repr=False, eq=False)
    class Narrow(skinsim.PointwiseFilter):
        def _fit(self, values, subjects):
            super()._fit(values, subjects)
            self.offset_ = -0.5

    monkeypatch.setattr(pointwise, "Narrow", Narrow, raising=False)
    monkeypatch.setitem(METHODS, "narrow", Method("pointwise.Narrow", {"quantiles": "quantiles"}))
    table = skinsim.check(bioskin, "narrow", quantiles=(0, 1))
    assert (table["verdict"] == "accepted").equals(table["pointwise_distance"] <= 0.5)
    with pytest.raises(skinsim.InputError, match="no effect"):
        skinsim.check(bioskin, "narrow", seed=1)


def test_help_loads_no_numerical_library():
    script = "import sys, skinsim.cli; skinsim.cli._parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "sklearn"} & set(loaded)


def test_the_chapters_use_documented_names_alone():
    docs = " ".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    code = " ".join(chapter.read_text(encoding="utf-8") for chapter in (ROOT / "notebooks").glob("*.qmd"))
    used = {*re.findall(r"\b(?:skinsim|study|plots|impostors)\.([a-zA-Z]\w+)", code), *skinsim.__all__}
    assert sorted(name for name in used if not re.search(rf"[`.]{name}\b", docs)) == []
    assert set(re.findall(r"from (skinsim\.\w+)", code)) == {"skinsim.paper"}
