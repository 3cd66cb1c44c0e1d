"""Saving and loading models."""

import io
import json
import os
import pickle
import tempfile
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import kmeans_fast as kf

VERSION_1 = Path(__file__).parents[1] / "data" / "version-1.npz"
HEADER = {"version": 1, "metric": "euclidean", "scaled": False, "columns": None}
load = kf.KMeansModel.load


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def parts(model):
    scale = None if model.scale is None else model.scale.tolist()
    return model.centers.dtype, model.centers.tolist(), model.metric, scale, model.columns


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def npy_claiming(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + bytes(16)


def forge(path, header=HEADER, compression=zipfile.ZIP_STORED, **members):
    """A file with sound checksums. Members are arrays, bytes, or None to leave them out."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("kmeans_fast.npy", npy(np.frombuffer(text, np.uint8)))
        for name, member in {"centers": np.eye(2), **members}.items():
            if member is not None:
                content = member if isinstance(member, bytes) else npy(member)
                archive.writestr(f"{name}.npy", content, compression)
    return path


def test_a_version_1_file_opens_for_ever():
    centers, names = [[1.5, -2, 0.25], [0, 3, 8]], ("height", "größe", "重さ")
    assert parts(load(VERSION_1)) == (np.float32, centers, "cosine", [1, 0.1, 30], names)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("scale", [None, "standard"])
def test_a_loaded_model_is_the_saved_one(path, dtype, metric, scale):
    X = np.random.default_rng(0).normal(size=(60, 3)).astype(dtype)
    fit = kf.kmeans(X, 4, metric=metric, scale=scale, init=X[:4])
    fit.model.save(path)
    assert os.listdir(path.parent) == ["model"]
    assert parts(load(path)) == parts(fit.model)
    assert np.array_equal(load(str(path)).predict(X), fit.labels)


@given(st.lists(st.text(st.characters(exclude_categories=())), min_size=1, max_size=4))
@example(["", "ends in nul\0", " ", '"\\\n', "\ud83d\ude00", "\U0001f600", "007", "007"])
def test_column_names_stay_exactly_as_they_were(path, names):
    kf.KMeansModel(np.ones((1, len(names))), columns=names).save(path)
    assert load(path).columns == tuple(names)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    kf.KMeansModel([1, 2]).save(path)

    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        kf.KMeansModel([3, 4, 5]).save(path)
    assert load(path).k == 2
    assert os.listdir(path.parent) == ["model"]


def test_saving_again_keeps_the_link_and_the_permissions(path):
    kf.KMeansModel([1, 2]).save(path)
    path.chmod(0o640)
    link = path.with_name("latest")
    link.symlink_to(path)
    kf.KMeansModel([3, 4, 5]).save(link)
    assert link.is_symlink()
    assert (load(path).k, path.stat().st_mode & 0o777) == (3, 0o640)


def test_a_bad_path_is_named(path):
    model = kf.KMeansModel([1, 2])
    for call in (model.save, load):
        with pytest.raises(FileNotFoundError, match=r"inner\.npz"):
            call(path / "inner.npz")
    os.mkfifo(path)
    for unfit in (path, path.parent, f"{path.parent}/new/", ""):
        with pytest.raises(ValueError, match="ordinary file"):
            model.save(unfit)


def test_a_metric_that_is_code_is_refused(path):
    for metric in (kf.Metric(lambda X, centers: X), kf.Metric("manhattan", center=np.median)):
        with pytest.raises(ValueError, match="hold no code"):
            kf.KMeansModel(np.eye(2), metric).save(path)
    assert not path.exists()


def test_a_metric_that_only_names_a_distance_is_saved(path):
    model = kf.KMeansModel(np.eye(2), kf.Metric("manhattan"))
    model.save(path)
    assert parts(load(path)) == parts(model)


def test_foreign_files(path):
    other = io.BytesIO()
    np.savez(other, centers=np.eye(2))
    pickled = pickle.dumps(kf.KMeansModel([1]))
    for content in (b"", b"a,b\n1,2\n", npy(np.eye(2)), other.getvalue(), pickled):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is not a kmeans-fast model"):
            load(path)


def test_a_newer_file(path):
    with pytest.raises(ValueError, match="newer kmeans-fast: it has format 2"):
        load(forge(path, {"version": 2}, centers=None))


def test_other_writers_may_differ_in_order_and_add_to_the_file(path):
    centers = np.asfortranarray([[1, 2], [3, 4]], ">f8")
    model = load(forge(path, {**HEADER, "note": "hello"}, centers=centers, more=np.ones(3)))
    assert model.centers.tolist() == [[1, 2], [3, 4]]


HUGE = "{'descr': '<f8', 'fortran_order': False, 'shape': (100000, 10000)}"
DAMAGE = {
    "no centers": {"centers": None},
    "empty centers": {"centers": np.empty((0, 2))},
    "flat centers": {"centers": np.ones(2)},
    "whole centers": {"centers": np.eye(2, dtype=int)},
    "NaN": {"centers": np.array([[np.nan]])},
    "pickle": {"centers": np.array([[None]])},
    "lying shape": {"centers": npy_claiming(HUGE)},
    "nested shape": {"centers": npy_claiming("-" * 9000 + "1")},
    "bomb": {"centers": np.broadcast_to(0.0, (1000, 1000)), "compression": zipfile.ZIP_DEFLATED},
    "no scale": {"header": {**HEADER, "scaled": True}},
    "zero scale": {"header": {**HEADER, "scaled": True}, "scale": np.zeros(2)},
    "unknown metric": {"header": {**HEADER, "metric": "nearness"}},
    "too few names": {"header": {**HEADER, "columns": ["a"]}},
    "numbers for names": {"header": {**HEADER, "columns": [1, 2]}},
    "version 0": {"header": {**HEADER, "version": 0}},
    "no object": {"header": []},
    "nested header": {"header": b"[" * 100_000},
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_found_before_any_large_allocation(path, damage):
    forge(path, **DAMAGE[damage])
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="is a damaged kmeans-fast model"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 4_000_000  # The least claim is 8 MB.
    finally:
        tracemalloc.stop()


def test_a_member_that_claims_gigabytes(path):
    content = bytearray(VERSION_1.read_bytes())
    sizes = content.rindex(b"PK\x01\x02") + 20
    content[sizes : sizes + 8] = (2**32 - 2).to_bytes(4, "little") * 2
    path.write_bytes(content)
    with pytest.raises(ValueError, match="larger than the whole file"):
        load(path)


def test_a_file_cut_short_is_damaged(path):
    content = VERSION_1.read_bytes()
    for length in range(45, len(content), 7):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="is a damaged"):
            load(path)


def test_a_garbled_file_gives_the_same_model_or_a_value_error(path):
    random, content, right = np.random.default_rng(0), VERSION_1.read_bytes(), load(VERSION_1)
    refusals = []
    for _ in range(1000):
        start, (removed, added) = random.integers(len(content)), random.integers(1, 9, 2)
        noise = random.bytes(removed if random.random() < 0.8 else added)
        path.write_bytes(content[:start] + noise + content[start + removed :])
        try:
            assert parts(load(path)) == parts(right)
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > 500
    assert all("kmeans-fast model file" in refusal for refusal in refusals)


def loads_soundly(path):
    """Whether it gave a model, which must work. Else the message must name the file's fault."""
    try:
        model = load(path)
    except ValueError as error:
        assert "kmeans-fast" in str(error)  # noqa: PT017
        return False
    assert 0 <= model.predict(model.centers)[0] < model.k
    model.save(path)
    assert parts(load(path)) == parts(model)
    return True


@pytest.mark.filterwarnings("error")
def test_garbled_members_with_sound_checksums_reach_the_parsers(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    random, loaded = np.random.default_rng(0), []
    with zipfile.ZipFile(VERSION_1) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for _ in range(30 * settings().max_examples):
        name = random.choice(list(members))
        content = bytearray(members[name])
        for place in random.integers(len(content), size=random.integers(1, 3)):
            likely = random.choice(list(b"0129-,()[]{}'\" <>|fiuOVL\\\0\x7f\xff"))
            content[place] = likely if random.random() < 0.7 else random.integers(256)
        with zipfile.ZipFile(path, "w") as archive:
            for member in {**members, name: content}.items():
                archive.writestr(*member)
        loaded.append(loads_soundly(path))
    assert 0.02 < np.mean(loaded) < 0.9


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)


@given(
    st.dictionaries(st.sampled_from([*HEADER, "means"]), JSON, max_size=1),
    st.sampled_from(["euclidean", "cosine", "manhattan"]),
    st.booleans(),
    arrays(st.sampled_from(["<f4", ">f8"]), array_shapes(min_dims=2, max_dims=2, max_side=2)),
    st.none() | arrays(float, st.integers(1, 2)),
)
def test_any_fields_and_numbers_give_a_working_model_or_a_value_error(
    path, odd, metric, means, centers, scale
):
    header = {**HEADER, "metric": metric, "means": means, "scaled": scale is not None, **odd}
    loads_soundly(forge(path, header, centers=centers, scale=scale))


@pytest.mark.skipif(not hasattr(os, "seteuid"), reason="needs the users of a Unix")
def test_a_write_protected_file_is_not_replaced():
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as folder:  # Unlike pytest's, another user can reach it.
        path = Path(folder, "model.npz")
        kf.KMeansModel([1]).save(path)
        path.chmod(0o444)
        path.parent.chmod(0o777)
        os.seteuid(user or 65534)  # Root may write anything.
        try:
            with pytest.raises(PermissionError, match=r"model\.npz"):
                kf.KMeansModel([2]).save(path)
        finally:
            os.seteuid(user)
        assert os.listdir(folder) == ["model.npz"]
        assert kf.KMeansModel.load(path).centers.tolist() == [[1]]
