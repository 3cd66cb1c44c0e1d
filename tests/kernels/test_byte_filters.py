"""The int8 filter against brute force: under pair bounds, under group bounds, and for queries."""

import numpy as np
import pytest
from hard_cases import Case, around, blobs, cases, flat, lattice, line, noise
from hypothesis import given
from hypothesis import strategies as st
from kernel_checks import MANY, THREADS, WIDE, brute_force, check_filter, rows_of, wrong_labels

from kmeans_fast._native import filters, runner
from kmeans_fast._native.filters import GroupFilter, PairFilter
from kmeans_fast._native.queries import ByteQueries, forecast, set_reach_factor

USUAL = cases(n=around(1, 8, 100, 300), d=[1, *WIDE], k=around(1, 8, 16, 32, 64, 160))
LARGE = (
    cases(n=around(1024, 2048), d=[6, 20], k=[40])
    | cases(n=[50], d=[10], k=around(512, 576))
    | cases(n=[250], d=[2049], k=[3])
)


@pytest.fixture(autouse=True)
def _with_byte_dots(instruction_set, fine_grain):
    if not runner.table.HAS_BYTE_DOT:
        pytest.skip("this instruction set has no byte filter")


def in_groups(k, groups, cached):
    return lambda rows, random: GroupFilter(
        rows, random.permutation(k).astype(np.int32), groups, cached
    )


def each_filter(rows, k):
    order = np.arange(k, dtype=np.int32)
    return PairFilter(rows, k, k), GroupFilter(rows, order, 3, True), ByteQueries(rows)


@MANY
@given(USUAL, st.sampled_from([1, 2, 3, 100]), THREADS)
@pytest.mark.parametrize("cached", [False, True])
def test_group_bounds(cached, case, groups, n_threads):
    check_filter(in_groups(case.k, groups, cached), case, n_threads)


@MANY
@given(USUAL, st.sampled_from([1000, 8, 2]), THREADS)
def test_pair_bounds(case, max_singles, n_threads):
    check_filter(lambda rows, _: PairFilter(rows, case.k, max_singles), case, n_threads)


@MANY
@given(USUAL, THREADS)
def test_labels_of_queries(case, n_threads):
    check_filter(lambda rows, _: ByteQueries(rows), case, n_threads)


@MANY
@given(
    USUAL | cases(n=[3, 65], d=[33, 300], k=around(1024, 2500)),
    st.sampled_from([32, 32, 96, 256]),
    THREADS,
)
def test_leading_components(case, n_components, n_threads):
    check_filter(lambda rows, _: ByteQueries(rows, n_components), case, n_threads)


@given(LARGE, st.booleans())
def test_several_chunks_and_many_centers(case, cached):
    check_filter(in_groups(case.k, 100, cached), case, 1)
    check_filter(lambda rows, _: PairFilter(rows, case.k, case.k // 2), case, 1)


@MANY
@given(
    USUAL | cases(n=[1, 3, 65], d=[3, 33], k=around(1024, 2500)),
    st.sampled_from([2, 1, 5, 64, 200, 1100]),
    THREADS,
)
def test_nearest_centers(case, count, n_threads):
    data, centers, random = case.make()
    unit = random.random() < 0.2 and centers.any(axis=1).all()
    data = data.astype(random.choice([data.dtype, "f4"])) if float(abs(data).max()) < 1e30 else data
    rows, count = rows_of(data, n_threads, None, unit), min(count, case.k)
    costs = rows.all_costs(centers, False)
    closest, distances = ByteQueries(rows).nearest(centers, count, True)
    assert np.array_equal(closest, costs.argsort(kind="stable")[:, :count])
    assert np.array_equal(distances, np.sqrt(np.sort(costs)[:, :count]))
    assert wrong_labels(ByteQueries(rows), rows, [centers]) == 0


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_a_query_with_a_bad_value_is_flagged_without_measuring_every_center(value):
    data, centers, _ = Case(noise, 10, 40, 3000, ("f8", 0, 1), 0).make()
    data[:, 5] = value
    queries = ByteQueries(rows := rows_of(data))
    queries.nearest(centers, 3, False)
    assert rows.may_be_out_of_range
    assert queries.doubts == 0


@pytest.mark.parametrize("d", [32, 100, 60_000])
def test_rows_of_full_bytes_overflow_no_sum(d):
    random = np.random.default_rng(0)
    data = np.zeros((27, d), np.float32)
    data[:4] = np.where(random.random((4, d)) < 0.001, 0.5, 1) * [[1], [1], [-1], [-1]]
    rows, centers = rows_of(data), data[8::-1].copy()
    for row_filter in each_filter(rows, 9):
        assert wrong_labels(row_filter, rows, [centers, centers + np.float32(0.01)]) == 0


def test_the_bounds_spare_work():
    data, centers, _ = Case(blobs, 1000, 100, 70, ("f4", 0, 1), 0).make()
    *bounded, queries = each_filter(rows_of(data), 70)
    labels = np.empty(1000, np.int32)
    queries.assign(centers, None, labels)
    assert queries.doubts < 0.1
    for row_filter in bounded:
        row_filter.assign(centers, None, labels)
        assert row_filter.rechecked < 100
        row_filter.assign(centers + np.float32(0.1), labels, labels)
        assert row_filter.examined < 100


def test_one_restless_center_costs_each_row_one_pair():
    data, centers, _ = Case(blobs, 1000, 100, 70, ("f4", 0, 1), 0).make()
    centers = np.vstack([centers, -centers[:1]])
    row_filter, labels = PairFilter(rows_of(data), 71, 20), np.empty(1000, np.int32)
    row_filter.assign(centers, None, labels)
    row_filter.assign(np.vstack([centers[:-1], -centers[1:2]]), labels, labels)
    assert row_filter.filtered == row_filter.singles
    assert 1000 < row_filter.singles <= 2 * 1000


def creep(row_filter, rows, centers):
    """One center nears the rows, by far less than a step of their codes in each pass."""
    moves = np.zeros_like(centers)
    moves[1, 0] = -1 / 1024
    return wrong_labels(row_filter, rows, [centers + i * moves for i in range(300)])


def creeping_case():
    data = np.linspace(0.8, 1, 64)[:, None]
    return rows_of(data), np.array([[0.0], [2.0], [50.0]])


def test_drifts_below_a_step_add_up():
    rows, centers = creeping_case()
    assert creep(row_filter := PairFilter(rows, 3, 3), rows, centers) == 0
    assert row_filter.examined < 32


def notices(find_wrong):
    """Whether brute force disagrees. A checked build finds that out by itself."""
    try:
        return find_wrong() > 0
    except AssertionError:
        return runner.is_checked


@pytest.mark.parametrize("which", range(3), ids=["pairs", "groups", "queries"])
def test_these_cases_catch_rounding_errors_that_are_understated(which):
    data, centers, _ = Case(noise, 2000, 8, 64, ("f4", 0, 1), 0).make()
    rows = rows_of(data)
    filters.set_error_factors(of_bytes=0)
    try:
        assert notices(lambda: wrong_labels(each_filter(rows, 64)[which], rows, [centers]))
    finally:
        filters.set_error_factors()


def test_leading_components_leave_few_centers_of_flat_data():
    data, centers, _ = Case(flat, 500, 200, 300, ("f4", 0, 1), 0).make()
    queries = ByteQueries(rows := rows_of(data), 32)
    assert wrong_labels(queries, rows, [centers]) == 0
    assert 1 <= queries.singles < 10


def test_these_cases_catch_reaches_that_are_understated():
    data, centers, _ = Case(noise, 2000, 100, 200, ("f4", 0, 1), 0).make()
    rows = rows_of(data)
    assert wrong_labels(ByteQueries(rows, 32), rows, [centers]) == 0
    set_reach_factor(0.5)
    try:
        assert notices(lambda: wrong_labels(ByteQueries(rows, 32), rows, [centers.copy()]))
    finally:
        set_reach_factor(1)


@pytest.mark.parametrize("which", range(3), ids=["pairs", "groups", "queries"])
def test_the_float_recheck_allows_for_terms_that_its_sums_swallow(which):
    """Each small term of center 0 is under half a last digit of the sum, so it seems the nearer."""
    near = np.zeros((2, 2**15), np.float32)
    near[0], near[0, :64], near[1, :64] = 0.95 * 2**-12, 1, 1 + 2**-17
    rows, centers = rows_of(np.zeros_like(near)), np.vstack([near, -2 * near, [0 * near[0]]])
    centers[4, :64] = 3
    assert list(brute_force(rows, centers)) == [1, 1]
    assert wrong_labels(each_filter(rows, 5)[which], rows, [centers]) == 0
    filters.set_error_factors(of_floats=0)
    try:
        assert notices(lambda: wrong_labels(each_filter(rows, 5)[which], rows, [centers.copy()]))
    finally:
        filters.set_error_factors()


@pytest.mark.parametrize("landscape", [line, lattice])
def test_codes_hold_where_the_triangle_inequality_has_no_slack(landscape):
    data, centers, random = Case(landscape, 500, 5, 40, ("f8", 0, 1), 0).make()
    rows, step = rows_of(data), (random.permutation(centers) - centers) / 400
    passes = [centers + i * step for i in range(100)]
    assert wrong_labels(PairFilter(rows, 40, 40), rows, passes) == 0


def test_centers_are_prepared_once():
    data, centers, _ = Case(blobs, 5, 40, 100, ("f4", 0, 1), 0).make()
    rows, labels = rows_of(data), np.empty(5, np.int32)
    assert [forecast(rows, centers).setup_share() for _ in range(2)] == [1, 1 / 2]
    ByteQueries(rows).assign(centers, None, labels)
    assert forecast(rows, centers).setup_share() == 0
    others = centers[::-1].copy()
    assert forecast(rows, others).setup_share() == 1
    ByteQueries(rows).assign(others, None, labels)
    assert np.array_equal(labels, brute_force(rows, others))
