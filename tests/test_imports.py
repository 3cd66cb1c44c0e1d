"""Folders are layers. A module imports only from its own or a lower one, and never in a circle."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import kmeans_fast as kf

ROOT = Path(kf.__file__).parent
LAYERS = [
    {"_base"},
    {"kernels"},
    {"_core", "_native"},
    {"_inputs"},
    {"_rows"},
    {"_metrics"},
    {"_sources"},
    {"stop"},
    {"_lloyd"},
    {"_search"},
    {"_streams"},
    {"_results"},
    {"_scores"},
    {"_model"},
    {"_fit"},
    {"_options"},
    {"_kmeans"},
    {"scores"},
    {"plot"},
    {"_selection"},
    {"sklearn"},
    {"_migration"},
    {""},
]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names}
FILES = [
    path for path in ROOT.rglob("*.p*") if path.suffix in (".py", ".pyi", ".pyx", ".pxd", ".pxi")
]
CYTHON_IMPORT = re.compile(r"^ *(from \S+ c?import (?:\([^)]*\)|.*)|c?import .*)", re.MULTILINE)


def name_of(path):
    parts = path.relative_to(ROOT.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


MODULES = {name_of(path) for path in FILES}


def height_of(module):
    return HEIGHTS[[*module.split("."), ""][1]]


def imports_in(text, is_python=True):
    """Our own modules that it imports anywhere, also inside functions and only for types."""
    if not is_python:  # Of Cython, only the imports parse as Python.
        text = "\n".join(CYTHON_IMPORT.findall(text)).replace("cimport ", "import ")
    found = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            submodules = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else node.module for name in submodules}
    return found & MODULES


def imported_by(path):
    return imports_in(path.read_text("utf-8"), path.suffix in (".py", ".pyi")) - {name_of(path)}


def test_imports_are_found_inside_functions_and_for_types():
    text = "if TYPES:\n from kmeans_fast._fit import Fit\ndef f():\n import kmeans_fast.stop"
    assert imports_in(text) == {"kmeans_fast._fit", "kmeans_fast.stop"}


@pytest.mark.parametrize("folder", sorted(HEIGHTS))
def test_no_module_imports_from_a_higher_layer(folder):
    paths = [path for path in FILES if [*name_of(path).split("."), ""][1] == folder]
    assert paths
    for path in paths:
        higher = {name for name in imported_by(path) if height_of(name) > HEIGHTS[folder]}
        assert not higher, path


def test_no_module_needs_itself():
    graph = {name: set() for name in MODULES}
    for path in FILES:
        graph[name_of(path)] |= imported_by(path)
    order = list(TopologicalSorter(graph).static_order())  # On a cycle this raises, and names it.
    assert order.index("kmeans_fast._lloyd.loop") < order.index("kmeans_fast._kmeans")


def test_the_root_has_few_modules_and_every_module_has_a_layer():
    assert len({name_of(path) for path in FILES if path.parent == ROOT}) <= 12
    assert {[*name.split("."), ""][1] for name in MODULES} == set(HEIGHTS)
