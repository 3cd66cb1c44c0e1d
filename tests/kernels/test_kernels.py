"""Each kernel against the reference, on every instruction set and on several threads.

Brute force is held to the reference on small inputs, and the filters to brute force on large ones.
"""

import ctypes
import mmap
import pickle
from math import fsum

import numpy as np
import pytest
import reference
from hard_cases import Case, around, bisectors, blobs, cases
from hypothesis import given
from hypothesis import strategies as st
from kernel_checks import (
    MANY,
    NARROW,
    THREADS,
    WIDE,
    brute_force,
    check_filter,
    rows_of,
    wrong_labels,
)

from kmeans_fast import _core
from kmeans_fast._base.clock import Clock
from kmeans_fast._core import Coordinates, DensePoints
from kmeans_fast._native import filters, runner
from kmeans_fast._native.accumulator import accumulate
from kmeans_fast._native.filters import FloatFilter, GroupFilter, PairFilter
from kmeans_fast._native.queries import ByteQueries
from kmeans_fast._native.seeding import Seeder

pytestmark = pytest.mark.usefixtures("instruction_set", "fine_grain")

TINY = cases(n=[1, 2, 7, 33], d=[*NARROW, 33], k=[1, 2, 5])


def some_weights(random, n):
    """None, whole numbers, or of all sizes; with zeros, but not in the first row."""
    kind = random.integers(3)
    weights = random.integers(1, 4, n) * 1.0 if kind == 1 else 10 ** random.uniform(-8, 2, n)
    weights[1:][random.random(n - 1) < 0.2] = 0
    return weights if kind else None


@given(TINY, THREADS)
def test_canonical_distances_are_those_of_the_reference(case, n_threads):
    data, centers, random = case.make()
    rows, weights = rows_of(data, n_threads), random.random(case.n)
    costs = [[reference.squared_distance(x, c) for c in centers.tolist()] for x in data.tolist()]
    labels = brute_force(rows, centers)
    assert labels.tolist() == reference.label(data.tolist(), centers.tolist())
    assert rows.all_costs(centers, False).tolist() == costs
    distances, inertia = rows.own_costs(centers, labels, weights, True)
    assert np.array_equal(distances, np.sqrt(np.min(costs, axis=1)))
    assert inertia == pytest.approx(fsum(np.min(costs, axis=1) * weights), rel=1e-14, abs=1e-320)


@pytest.mark.parametrize("order", "<>")
def test_every_type_and_layout_is_read_exactly(order):
    random = np.random.default_rng(0)
    for code in "?bBhHiIqQefdg":
        dtype = np.dtype(code).newbyteorder(order)
        for d in (1, 3, 8, 12, 19, 32):
            if dtype.kind in "iu":
                values = np.frombuffer(random.bytes(10 * d * dtype.itemsize), dtype)
            else:
                values = (random.normal(size=10 * d) * random.integers(2, size=10 * d)).astype(
                    dtype
                )
            values = values.reshape(10, d)
            unaligned = np.frombuffer(b"." + values.tobytes(), dtype, offset=1).reshape(10, d)
            repeated = np.broadcast_to(values[:1, :1], (4, d))
            for data in (values, values.copy("F"), values[::-2, ::-2], unaligned, repeated):
                assert np.array_equal(rows_of(data, 2).gather(), data)
                some = np.arange(len(data))[::-2].copy()
                assert np.array_equal(rows_of(data, 2).gather(some), data[some])
                assert np.array_equal(rows_of(data, 2).read(), data.astype(np.float64))
                extremes = np.array([data.min(axis=0), data.max(axis=0)], np.float64)
                assert np.array_equal(rows_of(data, 2).extremes(), extremes)


def test_every_float16_is_read_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(-1, 16)
    with np.errstate(invalid="ignore"):
        assert np.array_equal(rows_of(halves).read(), halves.astype(np.float64), equal_nan=True)


@MANY
@given(cases(n=around(1, 8, 16, 32, 64, 500), d=NARROW + WIDE, k=around(1, 4, 8, 16, 64)), THREADS)
@pytest.mark.parametrize("bounded", [False, True])
def test_float_filter(bounded, case, n_threads):
    check_filter(lambda rows, _: FloatFilter(rows, case.k, bounded), case, n_threads)


@MANY
@given(
    cases(n=around(1, 16, 32, 500), d=NARROW + WIDE, k=around(1, 8, 64))
    | cases(n=[4097], d=[3, 9], k=[12, 40]),
    st.sampled_from([0, 1, 2]),
    THREADS,
)
@pytest.mark.parametrize("norm", [_core.L2, _core.L1], ids=["L2", "L1"])
def test_float_filter_with_a_cache(norm, case, cache_after, n_threads):
    check_filter(
        lambda rows, _: FloatFilter(rows, case.k, True, cache_after), case, n_threads, norm
    )


@given(cases(n=[4097, 20000], d=[9, 64], k=[40, 70], landscapes=[blobs, bisectors]), THREADS)
@pytest.mark.parametrize("norm", [_core.L2, _core.L1], ids=["L2", "L1"])
def test_float_filter_with_a_table_of_separations(norm, case, n_threads):
    check_filter(lambda rows, _: FloatFilter(rows, case.k, True), case, n_threads, norm)


@given(cases(n=around(4096, 12000), d=[1, 2, 3, 5, 9], k=around(400, 512)), st.booleans(), THREADS)
def test_float_filter_on_rows_that_it_sorts_by_cluster(case, bounded, n_threads):
    check_filter(lambda rows, _: FloatFilter(rows, case.k, bounded), case, n_threads)


@given(cases(n=around(16384, 40000), d=[2, 17], k=[3, 9]), THREADS)
def test_float_filter_over_several_stripes(case, n_threads):
    check_filter(lambda rows, _: FloatFilter(rows, case.k, True), case, n_threads)


def test_the_filters_spare_work():
    """So the tests above do go through the guesses, the sorted tiles and the bounds."""
    data, centers, _ = Case(blobs, 16000, 3, 400, ("f4", 0, 1), 0).make()
    rows, labels = rows_of(data), np.empty(16000, np.int32)
    row_filter = FloatFilter(rows, 400, True)
    row_filter.assign(centers, None, labels)
    assert row_filter.filtered < 0.7 * 16000 * 400
    row_filter.assign(centers + np.float32(0.2), labels, labels)
    assert 0 < row_filter.examined < 0.7 * 16000
    assert row_filter.filtered < 0.7 * row_filter.examined * 400


def test_these_cases_catch_an_error_bound_that_is_too_small():
    data, centers, _ = Case(bisectors, 500, 16, 16, ("f8", 0, 1), 0).make()
    rows = rows_of(data)
    filters.set_error_factors(of_floats=0)
    try:
        if runner.is_checked:
            with pytest.raises(AssertionError, match="the one that brute force gives"):
                wrong_labels(FloatFilter(rows, 16, False), rows, [centers])
        else:
            assert wrong_labels(FloatFilter(rows, 16, False), rows, [centers]) > 0
    finally:
        filters.set_error_factors()


def far_pairs(spread, gap):
    """Pairs of centers `gap` apart, in ten far groups, and rows as near to a pair as that."""
    random = np.random.default_rng(0)
    sites = random.normal(size=(10, 64)).repeat(10, axis=0) + random.normal(0, spread, (100, 64))
    sites = random.permutation(sites)
    return (random.normal(np.tile(sites, (copies, 1)), gap) for copies in (80, 2))


def test_centers_taken_about_a_far_anchor_keep_a_margin():
    """A row's guessed center is far from it, compared with its two nearest."""
    data, centers = far_pairs(3e-3, 1e-6)
    rows = rows_of(data)
    assert wrong_labels(FloatFilter(rows, 200, True), rows, [centers]) == 0


def test_centers_taken_about_a_far_anchor_spare_rechecks():
    data, centers = far_pairs(1e-4, 1e-4)
    row_filter = FloatFilter(rows := rows_of(data), 200, True)
    assert wrong_labels(row_filter, rows, [centers]) == 0
    assert row_filter.rechecked < 0.6 * 8000 * 200


def fenced(values, at_end):
    """A copy next to a page that may not be touched."""
    size = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
    for fence in (memory, memory[-mmap.PAGESIZE :]):
        address, length = ctypes.c_void_p(fence.ctypes.data), ctypes.c_size_t(mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, length, 0) == 0
    start = mmap.PAGESIZE + at_end * (size - values.nbytes)
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "i2"])
def test_the_filters_read_every_layout(dtype):
    random = np.random.default_rng(0)
    for d in (1, 3, 5, 8, 9, 16, 19, 35):
        values = (random.random((70, d)) * 255).astype(dtype)
        centers = random.random((9, d)) * 255
        right = brute_force(rows_of(values.astype(np.float64)), centers)
        for at_end in (False, True):
            in_columns = fenced(values.T, at_end).T
            backwards = fenced(values[:, ::-1], at_end)[:, ::-1]
            for data in (fenced(values, at_end), in_columns, backwards):
                row_filter, labels = FloatFilter(rows_of(data), 9, False), np.empty(70, np.int32)
                row_filter.assign(centers, None, labels)
                assert np.array_equal(labels, right)
                assert row_filter.rechecked < 70


@given(cases(n=around(16, 32, 64), d=NARROW + WIDE, k=[3, 9]), st.booleans())
def test_no_kernel_reaches_past_its_arrays(case, at_end):
    data, centers, random = case.make()
    rows, centers = rows_of(fenced(data, at_end)), fenced(centers, at_end)
    weights, right = fenced(np.ones(case.n), at_end), brute_force(rows, centers)
    before, labels = fenced(right, at_end), fenced(right, at_end)
    filters = [FloatFilter(rows, case.k, True), FloatFilter(rows, case.k, True, 0)]
    if has_bytes := runner.table.HAS_BYTE_DOT:
        filters.append(GroupFilter(rows, np.arange(case.k, dtype=np.int32), 1, True))
        filters += [PairFilter(rows, case.k, case.k), ByteQueries(rows)]
    for row_filter in filters:
        row_filter.assign(centers[::-1].copy(), None, before)
        row_filter.assign(centers, before, labels)
        assert np.array_equal(labels, right)
    accumulate(rows, weights, centers, before, labels, False)
    rows.own_costs(centers, labels, weights, False)
    rows.nearest(centers, 2, False), filters[0].nearest(centers, 2, False)
    filters[-1].nearest(centers, 2, False)
    Seeder(rows, weights, 3, has_bytes).add(0, np.full(2, -np.inf), 3, False, random, Clock())


@given(TINY | cases(n=around(100), d=[2, 9], k=[3, 17]), THREADS)
def test_running_sums_give_exact_means(case, n_threads):
    data, centers, random = case.make()
    rows, weights = rows_of(data, n_threads), some_weights(random, case.n)
    listed = None if weights is None else weights.tolist()
    labels = random.integers(case.k, size=case.n, dtype=np.int32)
    sums = accumulate(rows, weights, centers, None, labels, False)
    for _ in range(3):
        exact = reference.update(data.tolist(), labels.tolist(), centers.tolist(), listed)
        centers = sums.update(centers)
        for j, center in enumerate(centers):
            members = data[(labels == j) & (True if weights is None else weights > 0)]
            assert (j in sums.empty_clusters()) == (len(members) == 0)
            ulp = np.spacing(np.abs(members).max(initial=0).astype(centers.dtype))
            assert np.abs(center - exact[j]).max() <= ulp

        moved = random.random(case.n) < 0.3
        before, labels = labels, np.where(moved, random.permutation(labels), labels)
        changes = accumulate(rows, weights, centers, before, labels, False)
        assert changes.n_moved == np.count_nonzero(labels != before)
        if sums.merge(pickle.loads(pickle.dumps(changes))).needs_recount:
            sums = accumulate(rows, weights, centers, before, labels, True)
        inertia = rows.own_costs(centers, labels, weights, False)[1]
        assert sums.inertia == pytest.approx(inertia, rel=1e-9, abs=1e-300)


@given(cases(n=around(4096, 8192, 20000), d=[1, 9], k=[2, 7, 40]))
def test_sums_over_many_stripes_are_the_same_on_any_threads(case):
    data, centers, random = case.make()
    weights, labels = some_weights(random, case.n), brute_force(rows_of(data), centers)
    outcomes = set()
    for n_threads in (1, 2, 5):
        sums = accumulate(rows_of(data, n_threads), weights, centers, None, labels, False)
        means = sums.update(centers)
        outcomes.add((means.tobytes(), sums.costs.tobytes(), sums.weights.tobytes()))
    assert len(outcomes) == 1
    members = labels == labels[0]
    column, row_weights = data[members, 0], np.ones(case.n) if weights is None else weights
    exact = fsum(column * row_weights[members]) / fsum(row_weights[members])
    ulp = np.spacing(np.abs(column).max().astype(means.dtype))
    assert abs(means[labels[0], 0] - exact) <= 3 * ulp


@given(
    cases(n=around(16, 128, 2048), d=[1, 3, 8, 21, 65], k=[2, 9, 20]),
    st.sampled_from([3, 1, 8]),
)
def test_seeding_is_greedy_k_means_plus_plus(case, trials):
    data, _, random = case.make()
    weights, floors = some_weights(random, case.n), np.full(case.k - 1, -np.inf)
    uniforms = np.random.default_rng(0).random((case.k - 1, trials))

    def choose(n_threads, filtered, batched):
        seeder = Seeder(rows_of(data, n_threads), weights, case.k, filtered)
        return [0, *seeder.add(0, floors, trials, batched, np.random.default_rng(0), Clock())]

    for batched in (True, False):
        seeds = choose(1, False, batched)
        for n_threads in (2, 5):
            assert choose(n_threads, runner.table.HAS_BYTE_DOT, batched) == seeds

    def weighted_costs(chosen):
        costs = rows_of(data).all_costs(data[chosen].astype(np.float64), False)
        return costs if weights is None else costs * weights[:, None]

    costs = weighted_costs([0])
    for seed, draws in zip(seeds[1:], uniforms, strict=False):
        if costs.sum() < 1e-300:
            return  # Such sums round too coarsely to be compared.
        drawn = costs.cumsum().searchsorted(draws * costs.sum(), "right").tolist()
        gains = np.maximum(costs - weighted_costs(drawn), 0).sum(axis=0)
        assert gains[drawn.index(seed)] == pytest.approx(gains.max(), rel=1e-9, abs=0)
        costs = np.minimum(costs, weighted_costs([seed]))
    assert len(seeds) == case.k or not costs.any()


@given(st.sampled_from([1, 2, 7, 12, 40, *around(128), 400]), st.integers(0, 2**32))
@pytest.mark.parametrize("k", [12, 24, 25, 70, 256, 257, 700, 1100])
def test_ranking_is_a_stable_sort(k, count, seed):
    random, count = np.random.default_rng(seed), min(count, k)
    costs = random.integers(random.choice([1, 5, 1000]), size=(9, k)) * 1.0
    closest, least = _core.rank_costs(costs, count, False, 2)
    assert np.array_equal(closest, costs.argsort(kind="stable")[:, :count])
    assert np.array_equal(least, np.sort(costs)[:, :count])


@MANY
@given(
    cases(n=around(1, 32, 130), d=NARROW + WIDE, k=around(2, 8, 24, 64, 200)),
    st.sampled_from([2, 1, 5, 33, 64, 150]),
    THREADS,
)
def test_nearest_centers_by_shortlists_and_by_brute_force(case, count, n_threads):
    data, centers, random = case.make()
    unit = random.random() < 0.2 and centers.any(axis=1).all()
    rows, count = rows_of(data, n_threads, None, unit), min(count, case.k)
    costs = rows.all_costs(centers, False)
    for method in (rows, FloatFilter(rows, case.k, False)):
        closest, distances = method.nearest(centers, count, True)
        assert np.array_equal(closest, costs.argsort(kind="stable")[:, :count])
        assert np.array_equal(distances, np.sqrt(np.sort(costs)[:, :count]))


@given(cases(n=[1, 3, 9, 131], d=[1, 5, *around(8, 64)], k=[1, 4, 7, 19, 300]), THREADS)
@pytest.mark.parametrize("manhattan", [False, True])
def test_all_costs_are_each_pairs_own(manhattan, case, n_threads):
    """By panels, by blocks, and with the centers in the part of the rows."""
    data, centers, _ = case.make()
    rows = DensePoints(
        data, Coordinates(None, False, _core.L1 if manhattan else _core.L2), n_threads
    )
    each = [
        rows.own_costs(centers, np.full(case.n, j, np.int32), None, False) for j in range(case.k)
    ]
    assert np.array_equal(rows.all_costs(centers, False).T, [costs for costs, _ in each])
