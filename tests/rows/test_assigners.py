"""The choice of a method. A wrong one changes no label, so only these tests can notice it."""

import numpy as np
import pytest
from kernel_checks import brute_force, rows_of, wrong_labels

from kmeans_fast._core import Coordinates, DensePoints
from kmeans_fast._native import runner
from kmeans_fast._native.filters import FloatFilter, GroupFilter, PairFilter
from kmeans_fast._native.queries import ByteQueries
from kmeans_fast._rows.assigners import BruteForce, SinglePass, choose_assigner
from kmeans_fast._rows.cost_model import SPEEDS


@pytest.fixture(autouse=True)
def _with_byte_dots(instruction_set):
    assert SPEEDS[runner.table.NAME].lanes == runner.table.VECTOR_LANES
    if not runner.table.HAS_BYTE_DOT:
        pytest.skip("this instruction set has only the float32 filter")


def noise(n, d):
    return np.random.default_rng(d).standard_normal((n, d), np.float32)


def crowded(centers):
    """Centers that differ by less than the int8 filter can see, apart from two."""
    return np.vstack([centers[:2] * 3, centers[2] + centers[2:] / 1000])


def methods(X, passes, max_memory=None):
    """The filter that makes each pass."""
    rows, used, before = rows_of(X), [], None
    assigner = choose_assigner(rows, len(passes[0]), max_memory)
    for centers in passes:
        assigner.assign(centers, before, labels := np.empty(len(X), np.int32))
        used.append(type(assigner.filter))
        before = labels
    assert np.array_equal(before, brute_force(rows, passes[-1]))
    return used


@pytest.mark.parametrize(
    ("d", "k", "max_memory", "expected"),
    [
        (384, 500, None, PairFilter),
        (384, 500, 4000 * 600, GroupFilter),
        (384, 500, 4000 * 20, GroupFilter),
        (8, 500, None, FloatFilter),
        (64, 4, None, FloatFilter),
    ],
)
def test_each_regime_gets_its_method(d, k, max_memory, expected):
    X = noise(4000, d)
    assert methods(X, [X[:k]], max_memory) == [expected]


@pytest.mark.parametrize(
    ("dtype", "d", "n_passes", "max_memory", "is_cached"),
    [
        ("f8", 20, 5, None, True),
        ("f8", 20, 2, None, False),
        ("f8", 20, 5, 4000 * 80, False),
        ("f8", 3, 5, None, False),
        ("f4", 20, 5, None, False),
    ],
)
def test_long_runs_on_float64_get_a_float32_cache(dtype, d, n_passes, max_memory, is_cached):
    X = noise(4000, d).astype(dtype)
    assigner = choose_assigner(rows := rows_of(X), 10, max_memory)
    assert wrong_labels(assigner, rows, [X[i : i + 10].copy() for i in range(n_passes)]) == 0
    assert (assigner.filter.cache is not None) == is_cached


def test_many_doubts_in_the_first_pass_do_not_end_int8():
    """Word vectors have a crowd of near copies, of which a random start draws several."""
    X = noise(4000, 256)
    X[:15] = X[:15] / 1000
    start = X[:400].copy()
    assert set(methods(X, [start, start / 2, start / 3, start / 4])) == {PairFilter}


def test_the_method_changes_in_both_directions():
    X = noise(3000, 256)
    clear = [X[i : i + 300].copy() for i in range(25)]
    used = methods(X, [*clear[:2], *map(crowded, clear[2:5]), *clear[5:]])
    assert (used[0], used[4], used[-1]) == (PairFilter, FloatFilter, PairFilter)


def test_a_sample_shows_that_int8_would_be_loose():
    X = noise(4000, 256)
    centers, single = X[:300].copy(), SinglePass(rows_of(X), 300)
    assert methods(X, [crowded(centers)]) == [FloatFilter]
    assert isinstance(single.method(crowded(centers), 1), FloatFilter)
    assert isinstance(single.method(centers, 1), ByteQueries)


@pytest.mark.parametrize(("rank", "expected"), [(20, 32), (768, 0)])
def test_leading_components_are_used_where_the_data_has_them(rank, expected):
    X = noise(12_000, rank) @ np.linalg.qr(noise(768, 768))[0][:rank]
    method = SinglePass(rows_of(X), 500).method(X[:500].copy(), 1)
    assert method.n_components == expected


@pytest.mark.parametrize("count", [1, 64, 65, 500])
def test_centers_that_are_queried_again_get_prepared_for_any_batch(count):
    centers = noise(4096, 128)
    coordinates = Coordinates(None, False)

    def method(n):
        rows = DensePoints(centers[:n], coordinates, 1)
        SinglePass(rows, 4096).nearest(centers, count, False)
        return SinglePass(rows, 4096).method(centers, count, is_ranking=True)

    assert isinstance(method(1), BruteForce)
    for _ in range(10):
        method(1)
    assert all(isinstance(method(n), ByteQueries) for n in (1, 5, 6, 50))


def test_small_queries_learn_that_int8_is_loose():
    X = noise(400, 256)
    X[::2, 0] += 1000
    single, centers = SinglePass(rows_of(X[:100]), 300), X[100:]
    used = []
    for _ in range(10):
        used.append(type(method := single.method(centers, 1)))
        method.assign(centers, None, np.empty(100, np.int32))
    assert used.count(ByteQueries) == 1
    assert used[-1] is FloatFilter
