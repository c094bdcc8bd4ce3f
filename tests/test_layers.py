"""Imports point one way, through the layers that docs/internals.md lists."""

import ast
import graphlib
import re
from pathlib import Path

import fastgd

PACKAGE = Path(fastgd.__file__).parent
MAP = Path(__file__).parents[1] / "docs" / "internals.md"


def imports():
    """The modules that each module needs when it runs, as tuples such as ("_solvers", "trace")."""
    modules = {
        path.relative_to(PACKAGE).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")
    }
    for module, path in modules.items():
        source = re.sub(r"if TYPE_CHECKING:\n    from fastgd.*\n", "", path.read_text("utf-8"))
        names = [
            (*node.module.split(".")[1:], alias.name)
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fastgd")
            for alias in node.names
        ]
        yield module, {name if name in modules else name[:-1] for name in names} & set(modules)


def test_no_module_imports_itself_by_way_of_others():
    graph = dict(imports())
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph) > 50


def test_each_module_is_in_a_layer_and_imports_nothing_above_it():
    table = MAP.read_text("utf-8").partition("## The layers")[2].partition("\n## ")[0]
    layers = re.findall(r"^\| `(\w+)(?:\.py|/)`", table, re.MULTILINE)
    for module, needed in imports():
        if module not in (("__init__",), ("__main__",)):
            below = layers[layers.index(module[0]) :]
            assert {other[0] for other in needed} <= set(below), module


def test_only_the_runtime_uses_more_of_numba_than_prange():
    for path in PACKAGE.rglob("*.py"):
        if path.parent.name != "_runtime":
            lines = re.findall(
                r"(?:from|import) (?:numba|llvmlite|ctypes).*", path.read_text("utf-8")
            )
            assert set(lines) <= {"from numba import prange"}, path
