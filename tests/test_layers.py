"""Every import, wherever it stands in a file, runs down the layers, and none goes round in a circle."""

import ast
import graphlib
import importlib.util
import re

import pytest

from tests.paths import ROOT

# Lowest first.
LAYERS = (
    *("base", "native", "layout", "arch", "isa", "semantics", "engine", "timing", "checks", "runtime"),
    *("banks", "advice", "debug", "report", "gpu", "validate", "api", "launchfile", "frontends", "sweeps"),
    *("compiler", "cli"),
)
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "wavesim").rglob("*.py")
}


def imports_of(module):
    path = FILES[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    found = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            found |= {name.name for name in node.names}
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            found |= {full if (full := f"{source}.{name.name}") in FILES else source for name in node.names}
    return found & FILES.keys()


@pytest.fixture(scope="module")
def imports():
    return {module: imports_of(module) for module in FILES if module.count(".") and "__main__" not in module}


def depth(module):
    """`wavesim` itself gathers the public names, so it lies above all."""
    return LAYERS.index(module.split(".")[1]) if "." in module else len(LAYERS)


def test_no_module_lies_loose_at_the_top(imports):
    assert {path.name for path in (ROOT / "wavesim").glob("*.py")} == {"__init__.py", "__main__.py"}
    assert {module.split(".")[1] for module in imports} == set(LAYERS)


def test_imports_run_down_the_layers(imports):
    upward = [
        f"{module} imports {other}"
        for module, others in sorted(imports.items())
        for other in sorted(others)
        if depth(other) > depth(module)
    ]
    assert not upward, "\n".join(upward)


def test_no_import_goes_round_in_a_circle(imports):
    assert set(graphlib.TopologicalSorter(imports).static_order()) >= imports.keys()


def test_the_manual_lists_the_layers_in_their_order():
    table = (ROOT / "docs/architecture.md").read_text().partition("## Packages")[2].partition("\n## ")[0]
    assert tuple(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == LAYERS
