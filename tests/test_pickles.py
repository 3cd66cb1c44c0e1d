"""Pickles hold public names and plain states, and those of every earlier release open whole."""

import copy
import inspect
import io
import json
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import get_type_hints

import joblib
import numpy as np
import pytest
from data.pickles import X, build, flattened, observe

import kmeans_fast as kf
from kmeans_fast import _migration
from kmeans_fast._base.pickling import VERSION

DATA, PACKAGE = Path(__file__).parent / "data", Path(kf.__file__).parent
STORED = sorted(DATA.glob("pickles-*/*.pickle"))
NAMES = [path.stem for path in STORED if path.parent.name == f"pickles-{VERSION}"]
CLASSES = [kf.KMeansModel, kf.Fit, kf.HardClustering, kf.Choice, kf.Table, kf.Metric, kf.Chunks]
CLONES = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "protocol 2": lambda thing: pickle.loads(pickle.dumps(thing, 2)),
    "protocol 5": lambda thing: pickle.loads(pickle.dumps(thing, 5)),
}

each_clone = pytest.mark.parametrize("clone", CLONES.values(), ids=CLONES)
each_stored = pytest.mark.parametrize("path", STORED, ids=lambda p: f"{p.parent.name}/{p.stem}")


@cache
def pickled_samples():
    return {name: pickle.dumps(thing) for name, thing in build().items()}


def sample(name):
    return pickle.loads(pickled_samples()[name])


def seen(name, thing):
    return flattened(observe(name, thing))


def our_names_in(stored):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(stored)).load()
    return {name for name in names if name.startswith("kmeans_fast")}


def run_fresh(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, timeout=900)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@each_stored
def test_stored_pickles_open_whole_in_a_fresh_process(path):
    script = """
import pickle, sys
thing = pickle.load(open(sys.argv[1], "rb"))
sys.stdout.buffer.write(pickle.dumps(thing))
"""
    passed_on = run_fresh(script, path)
    assert not any("._" in name for name in our_names_in(passed_on))
    expected = json.loads((path.parent / "expected.json").read_text())[path.stem]
    for stored in passed_on, path.read_bytes():
        assert seen(path.stem, pickle.loads(stored)) == [
            pytest.approx(value, nan_ok=True) if isinstance(value, float) else value
            for value in expected
        ]


@each_stored
def test_stored_pickles_give_the_attributes_of_new_objects(path):
    """If this fails, a class's state has changed, and it needs a new version and a migration."""
    stored, new = pickle.loads(path.read_bytes()), sample(path.stem)
    optional = {"agreement", "sizes", "inertia_", "_batch_inertia"}
    assert stored.__getstate__().keys() - optional == new.__getstate__().keys() - optional


def test_an_old_fit_needs_nothing_but_numpy():
    script = """
import pickle, sys
pickle.load(open(sys.argv[1], "rb"))
print(*sys.modules)
"""
    loaded = set(run_fresh(script, DATA / "pickles-0/fit.pickle").decode().split())
    assert not loaded & {"sklearn", "scipy", "pandas", "dask", "matplotlib"}
    assert not loaded & {"kmeans_fast._selection", "kmeans_fast._streams"}


def test_an_old_agreement_of_one_does_not_pass_for_tested():
    once, often = (
        pickle.loads((DATA / f"pickles-0/{name}.pickle").read_bytes())
        for name in ("fit", "fit-repeated")
    )
    assert "untested" in repr(once.agreement)
    assert "of the runs" in repr(often)


def test_the_graph_of_an_old_dask_fit_still_gives_its_labels():
    old = sys.modules["kmeans_fast._dask"]
    memory = sys.modules["kmeans_fast._stream"].Memory
    assert old.recall("labels", old.Visit(memory([1, 0], None, [0.5, 2]), [], [])) == [1, 0]
    assert old.recall("labels", old.Visit(memory(None, None, None), [], [])).dtype == np.int32


def test_no_old_module_hides_a_present_one():
    for name in _migration.OLD_NAMES:
        path = PACKAGE.joinpath(*name.split("."))
        exists = (path / "__init__.py").exists() or any(path.parent.glob(f"{path.name}.py*"))
        assert hasattr(sys.modules[f"kmeans_fast.{name}"], "__file__") == exists


@pytest.mark.parametrize("name", NAMES)
def test_new_pickles_name_nothing_private(name):
    allowed = {"kmeans_fast.unpickle", "kmeans_fast.stop.Shift"}
    assert our_names_in(pickled_samples()[name]) <= allowed


@pytest.mark.parametrize("name", NAMES)
def test_a_newer_version_is_refused(name, monkeypatch):
    thing = sample(name)
    with monkeypatch.context() as patch:
        patch.setattr("kmeans_fast._base.pickling.VERSION", VERSION + 1)
        stored = pickle.dumps(thing)
    with pytest.raises(ValueError, match=r"from a newer kmeans-fast.*Upgrade"):
        pickle.loads(stored)


@each_clone
@pytest.mark.parametrize("name", NAMES)
def test_clones_give_the_same(name, clone):
    np.testing.assert_equal(seen(name, clone(sample(name))), seen(name, sample(name)))


@pytest.mark.parametrize("name", NAMES)
def test_joblib_may_map_the_arrays(name, tmp_path):
    joblib.dump(sample(name), tmp_path / "stored")
    mapped = joblib.load(tmp_path / "stored", mmap_mode="r")
    np.testing.assert_equal(seen(name, mapped), seen(name, sample(name)))


def test_a_model_owns_its_centers_and_its_scale():
    model, buffers = sample("model"), []
    head = pickle.dumps(model, 5, buffer_callback=buffers.append)
    memory = [bytearray(buffer.raw()) for buffer in buffers]
    loaded = pickle.loads(head, buffers=memory)
    assert len(memory) == 2
    for block in memory:
        block[:] = bytes(len(block))
    assert np.array_equal(loaded.transform(X), model.transform(X))


@each_clone
def test_the_parts_of_a_fit_survive_alone(clone):
    fit = sample("fit")
    assert "untested" in repr(clone(fit).agreement)
    assert "untested" in repr(clone(fit.agreement))
    assert repr(clone(fit.history)) == repr(fit.history) == repr(clone(fit).history)
    names = our_names_in(pickle.dumps([fit.agreement, fit.history]))
    assert names == {"kmeans_fast.unpickle", "kmeans_fast.stop.Record"}


class NamedModel(kf.KMeansModel):
    __slots__ = ("__dict__", "name")

    def __init__(self, name):
        super().__init__([0, 10])
        self.name = name


class OwnTable(kf.Table):
    pass


class OwnChunks(kf.Chunks):
    pass


class OwnMetric(kf.Metric):
    pass


@each_clone
def test_subclasses_and_added_attributes_are_kept(clone):
    things = NamedModel("a"), OwnTable({"k": [1]}), OwnChunks(list), OwnMetric("cosine")
    for thing in (*things, sample("fit")):
        thing.note = "mine"
        copied = clone(thing)
        assert (type(copied), repr(copied), copied.note) == (type(thing), repr(thing), "mine")
    assert clone(things[0]).name == "a"


@pytest.mark.parametrize("kind", [*CLASSES, kf.KMeansWarning])
def test_public_classes_show_their_source_and_their_types(kind):
    assert f"class {kind.__name__}(" in inspect.getsource(kind)
    get_type_hints(kind)
    for name, member in vars(kind).items():
        # The types of `plot` are Matplotlib's, which is optional.
        if inspect.isfunction(function := getattr(member, "fget", member)) and name != "plot":
            get_type_hints(function)


@each_clone
def test_a_warning_names_no_private_module(clone):
    warning = kf.KMeansWarning("look")
    warning.add_note("here")
    again = clone(warning)
    assert (type(again), str(again), again.__notes__) == (kf.KMeansWarning, "look", ["here"])
    assert b"_base" not in pickle.dumps(warning)
