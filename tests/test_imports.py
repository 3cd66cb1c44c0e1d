"""Imports run one way."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import kmeans_fast as kf

ROOT = Path(kf.__file__).parent


def name_of(path):
    parts = path.relative_to(ROOT.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


FILES = [path for path in ROOT.rglob("*") if path.suffix in (".py", ".pyx", ".pxd")]
MODULES = {name_of(path) for path in FILES}


def imported_by(path):
    """As it loads. A function may import later, to keep start-up light; so may a type checker."""
    text = path.read_text(encoding="utf-8")
    if path.suffix != ".py":  # Of Cython, only the imports parse as Python.
        text = "\n".join(re.findall(r"^from \S+ c?import (?:\([^)]*\)|.*)", text, re.MULTILINE))
    for node in ast.parse(text.replace(" cimport ", " import ")).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in MODULES else node.module


def test_no_module_needs_itself():
    graph = {name: set() for name in MODULES}
    for path in FILES:
        graph[name_of(path)].update(imported_by(path))
    order = list(TopologicalSorter(graph).static_order())  # raises on a cycle, and names it
    assert order.index("kmeans_fast._lloyd") < order.index("kmeans_fast._kmeans")
