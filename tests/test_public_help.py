"""`help()` is enough: each public callable has a numpydoc docstring that matches its signature."""

import inspect
import re
from functools import cached_property

import pytest
from processes import check_script

import kmeans_fast as kf

MODULES = [kf, kf.plot, kf.scores, kf.sklearn, kf.stop]
# Only the library constructs these, so they list their attributes in place of parameters.
RESULTS = {kf.Choice, kf.Fit, kf.HardClustering, kf.stop.Record, kf.stop.Step}
# The loop calls these methods of a stop rule. The example is in the rule's own docstring.
HOOKS = {"fires", "observe"}
HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").partition(".")[0] == "kmeans_fast"


def members(kind):
    """Yield the name and function of each public method and property that we wrote."""
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        if isinstance(member, property):
            member = member.fget
        elif isinstance(member, cached_property):
            member = member.func
        elif isinstance(member, classmethod | staticmethod):
            member = member.__func__
        if not name.startswith("_") and inspect.isfunction(member) and is_ours(member):
            yield name, member


def public_callables():
    """Return each public function, class, method and property once, with a name for it."""
    found = {}
    for module in MODULES:
        for name in module.__all__:
            if callable(thing := getattr(module, name)):
                found.setdefault(thing, name)
            if inspect.isclass(thing):
                for member_name, member in members(thing):
                    found.setdefault(member, f"{name}.{member_name}")
    del found[kf.KMeansWarning]  # It takes its arguments from Python's own exceptions.
    return found


def sections(thing):
    """Return the text under each heading of a docstring, with the opening text as "Summary"."""
    summary, *parts = HEADING.split(inspect.getdoc(thing) or "")
    return {"Summary": summary, **dict(zip(parts[::2], parts[1::2], strict=True))}


def names_in(section):
    """Return the names that a section describes. One entry may describe several: `a, b : int`."""
    entries = re.findall(r"^(\S.*?)(?: : .*)?\n +\S", section, re.MULTILINE)
    return [name.strip("* ") for entry in entries for name in entry.split(",")]


PUBLIC = public_callables()
each_callable = pytest.mark.parametrize("thing", PUBLIC, ids=PUBLIC.values())


def test_every_kind_of_callable_is_found():
    kinds = {"kmeans", "KMeans", "KMeans.fit", "KMeansModel.load", "Fit.centers", "Fit.sizes"}
    assert kinds <= set(PUBLIC.values())


@each_callable
def test_the_parameters_are_those_of_the_signature(thing):
    if thing in RESULTS:
        assert names_in(sections(thing)["Attributes"])
    else:
        expected = [p for p in inspect.signature(thing).parameters if p not in ("self", "cls")]
        assert names_in(sections(thing).get("Parameters", "")) == expected


@each_callable
def test_there_is_a_summary_a_result_and_an_example(thing):
    found = sections(thing)
    assert found["Summary"].strip()
    if inspect.isfunction(thing) and thing.__annotations__["return"] not in (None, "None"):
        assert "Returns" in found or "Yields" in found
    if thing.__name__ not in HOOKS:
        assert ">>>" in found.get("Examples", "")


def test_help_works_without_the_extras():
    script = """
import inspect, pydoc
sys.modules["matplotlib"] = sys.modules["sklearn"] = None
import kmeans_fast as kf
print(*dir(kf), inspect.signature(kf.Choice.plot), pydoc.plain(pydoc.render_doc(kf)))
"""
    text = check_script(script).stdout
    assert text.startswith("Choice Chunks Fit HardClustering KMeansModel")
    assert "choose_k(X" in text
    assert {"KMeans", "plot"} < set(dir(kf))
