"""Whole runs against the reference, and the same bits however they are computed."""

from itertools import pairwise

import numpy as np
import pytest
import reference
from hard_cases import around, cases, lattice, line
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import bits, noise

import kmeans_fast as kf
from kmeans_fast._native import machine, runner
from kmeans_fast._native.filters import FloatFilter, GroupFilter, PairFilter
from kmeans_fast._native.queries import ByteQueries
from kmeans_fast._rows.assigners import BruteForce
from kmeans_fast._rows.dense import DenseRows

pytestmark = pytest.mark.filterwarnings("ignore:X has only .* distinct rows")

# Without the smallest factor, at which a fit may refuse the spread.
PLACES = [("f4", 0, 1), ("f4", 1e5, 1), ("f4", 0, 1e-25), ("f8", 0, 1), ("f8", 1.7e9, 1e100)]


def check_steps(X, start, weights, n_threads):
    """Each step follows from the one before as the reference says."""
    steps, rows, listed = [], X.tolist(), None if weights is None else weights.tolist()
    options = {"sample_weight": weights, "n_threads": n_threads, "callback": steps.append}
    fit = kf.kmeans(X, len(start), init=start, max_iter=3, **options)

    state = reference.assign(rows, start.tolist(), listed)
    assert steps[0].centers.tolist() == state.centers
    for before, step in pairwise(steps):
        means = reference.update(rows, state.labels, state.centers, listed)
        expected = reference.assign(rows, np.array(means, start.dtype).tolist(), listed)
        ulps = np.spacing(np.abs(X).max(axis=0).astype(start.dtype))
        assert (np.abs(step.centers - expected.centers) <= ulps).all()

        labels, state = state.labels, reference.assign(rows, step.centers.tolist(), listed)
        moves = map(reference.squared_distance, before.centers.tolist(), state.centers, strict=True)
        assert step.shift == pytest.approx(max(moves) ** 0.5, rel=1e-12, abs=0)
        assert step.n_moved == np.count_nonzero(np.subtract(labels, state.labels))
        assert step.inertia == pytest.approx(state.inertia, rel=1e-9, abs=0)
    assert (fit.centers.tolist(), fit.labels.tolist()) == (state.centers, state.labels)
    assert fit.inertia == pytest.approx(state.inertia, rel=1e-13, abs=0)


@settings(max_examples=settings.default.max_examples // 4)
@given(
    cases(n=[100], d=[2, 9], k=[17], places=PLACES) | cases([33], [100], [5], places=PLACES),
    st.booleans(),
)
def test_each_step_is_that_of_the_reference(instruction_set, n_threads, case, weighted):
    X, start, random = case.make()
    check_steps(X, start, random.integers(3, size=case.n) * 0.3 if weighted else None, n_threads)


@settings(max_examples=settings.default.max_examples * 6)
@given(cases([5, 9, 20], [1, 2], [1, 2, 3, 5], [lattice, line], PLACES), st.booleans())
def test_ties_and_empty_clusters_go_as_in_the_reference(case, weighted):
    X, start, random = case.make()
    weights = np.append(1.0, random.integers(3, size=case.n - 1)) if weighted else None
    check_steps(X, start, weights, 1)


@pytest.mark.parametrize("copies", [1, 300])
def test_many_empty_clusters_take_the_farthest_rows(copies):
    X = np.random.default_rng(0).permutation(np.repeat(noise(3600 // copies, 2), copies, axis=0))
    fit = kf.kmeans(X, 8, init=np.zeros((8, 2)), max_iter=0)
    assert fit.sizes.min() > 0
    assert np.linalg.norm(fit.centers, axis=1).max() == np.linalg.norm(X, axis=1).max()
    assert all((center == X).all(axis=1).any() for center in fit.centers[1:])


@given(cases(around(512, 4096), [2, 17, 40, 100], [3, 33, 260], places=PLACES))
def test_every_assigner_gives_the_same_bits(case):
    X, start, _ = case.make()
    assigners = [
        lambda rows, *_: BruteForce(rows),
        lambda rows, *_: FloatFilter(rows, case.k, False),
        lambda rows, *_: FloatFilter(rows, case.k, True),
    ]
    if runner.table.HAS_BYTE_DOT:
        order = np.arange(case.k, dtype=np.int32)
        assigners.append(lambda rows, *_: ByteQueries(rows))
        assigners.append(lambda rows, *_: PairFilter(rows, case.k, case.k // 3))
        assigners.append(lambda rows, *_: GroupFilter(rows, order, 4, True))
    usual = bits(kf.kmeans(X, case.k, init=start, max_iter=4))
    for assigner in assigners:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(DenseRows, "assigner", made_by(assigner))
            assert bits(kf.kmeans(X, case.k, init=start, max_iter=4)) == usual


def made_by(assigner):
    return lambda rows, coordinates, *_: assigner(rows.dense_points(coordinates))


def variations(X):
    """Options that may change the time alone."""
    yield from ({"X": X, "n_threads": n_threads} for n_threads in (2, 3, 7))
    yield from ({"X": X, "max_memory": int(X.size * share)} for share in (0, 0.3, 1.3, 100))
    spaced = np.repeat(X, 2, axis=1)[:, ::2]
    yield from ({"X": other} for other in (X.copy("F"), spaced, X.astype(X.dtype.newbyteorder())))
    try:
        for name in runner.instruction_sets():
            runner.use_instruction_set(name)
            yield {"X": X}
    finally:
        machine.choose_instruction_set()


@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "uniform"])
@pytest.mark.parametrize(
    ("n", "d", "k", "dtype", "weighted"),
    [(9000, 3, 12, "f8", True), (5200, 2, 70, "f4", False), (700, 110, 40, "f4", False)],
)
def test_one_seed_gives_one_result(fine_grain, init, n, d, k, dtype, weighted):
    X, weights = noise(n, d, dtype), np.arange(n) % 7 / 3 if weighted else None
    options = {"k": k, "init": init, "sample_weight": weights, "max_iter": 5, "random_state": 1}
    if init == "auto":
        options["effort"] = "fast"
    usual = bits(kf.kmeans(X, **options, n_threads=1))
    for variation in variations(X):
        assert bits(kf.kmeans(**options, **variation)) == usual, {**variation, "X": ...}


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize(("d", "k"), [(3, 10), (20, 10), (200, 100)])
def test_no_cache_changes_a_long_run(metric, dtype, d, k):
    X = (np.random.default_rng(0).normal(size=(4000, d)) * 1000).astype(dtype)
    cached, plain = (
        kf.kmeans(X, k, metric=metric, init=X[:k], max_iter=10, max_memory=max_memory)
        for max_memory in (None, 0)
    )
    assert np.array_equal(cached.centers, plain.centers)
    assert np.array_equal(cached.labels, cached.model.transform(X).argmin(axis=1))
