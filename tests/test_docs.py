"""The code in the manual and in the docstrings runs, and the manual's links lead somewhere."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path
from textwrap import dedent

import pytest

import kmeans_fast

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON_BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
ANY_CODE = re.compile(r"```.*?```|`.*?`", re.DOTALL)
LOCAL_LINK = re.compile(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
# Not the kernels, some of which this processor may be unable to load.
MODULES = ["kmeans_fast"] + [
    module.name
    for module in pkgutil.walk_packages(kmeans_fast.__path__, "kmeans_fast.")
    if ".kernels" not in module.name
]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_page_runs(page, scratch_folder):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in PYTHON_BLOCK.finditer(text):
        lines_above = "\n" * text.count("\n", 0, block.start(1))  # so that errors name their line
        exec(compile(lines_above + dedent(block[1]), page, "exec"), names)


def anchors(page):
    headings = HEADING.findall(page.read_text("utf-8"))
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
def test_links_lead_to_files_and_headings(page):
    for name, anchor in LOCAL_LINK.findall(ANY_CODE.sub("", page.read_text("utf-8"))):
        target = page.parent / (name or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("name", MODULES)
def test_docstrings_run(name, scratch_folder):
    runner = doctest.DocTestRunner(verbose=False)
    for test in doctest.DocTestFinder().find(import_module(name)):
        runner.run(test)
    assert runner.failures == 0
