"""The dense and the sparse accumulator's stored state, and the counting sort that groups rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from kmeans_fast._core import Coordinates, DensePoints
from kmeans_fast._native import accumulator, sparse_accumulator
from kmeans_fast._native.groups import group_by_label
from kmeans_fast._native.sparse_points import SparsePoints

N, D, K = 60, 70, 5
COORDINATES = Coordinates(None, False)


def after_two_passes(kind):
    """Rows leave clusters, so sparse sums lose columns. The last cluster stays empty."""
    random = np.random.default_rng(0)
    X = random.normal(size=(N, D)) * (random.random((N, D)) < 0.1)
    if kind == "dense":
        points, accumulate = DensePoints(X, COORDINATES, 1), accumulator.accumulate
    else:
        points = SparsePoints(sparse.csr_array(X), COORDINATES, 1)
        accumulate = sparse_accumulator.accumulate
    first, second = random.integers(K - 1, size=(2, N), dtype=np.int32)
    sums = accumulate(points, None, X[:K], None, first, True)
    return sums.merge(accumulate(points, None, X[:K], first, second, False)), X[:K]


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_the_arrays_hold_the_whole_state_and_are_copied(kind):
    sums, centers = after_two_passes(kind)
    arrays = sums.to_arrays()
    loaded = type(sums).from_arrays(arrays, D, COORDINATES)
    for array in arrays.values():
        array.fill(0)
    for name, array in sums.to_arrays().items():
        assert_array_equal(loaded.to_arrays()[name], array, strict=True)
    assert_array_equal(loaded.update(centers), sums.update(centers))
    assert loaded.inertia == sums.inertia
    assert loaded.empty_clusters() == [K - 1]


def test_sparse_columns_out_of_range_are_refused():
    sums, _ = after_two_passes("sparse")
    with pytest.raises(ValueError, match="must rise, and be under 65"):
        type(sums).from_arrays(sums.to_arrays(), 65, COORDINATES)


def test_rows_are_grouped_in_their_order():
    labels, before = np.array([[2, 0, 2, 1, 0], [2, 1, 0, 1, 0]], np.int32)

    def grouped(*options):
        order, starts = group_by_label(labels, 3, *options)
        return [part.tolist() for part in np.split(order, starts[1:-1])]

    assert grouped() == [[1, 4], [3], [0, 2]]
    assert grouped(np.array([1.0, 0, 1, 1, 1]), np.array([True, False, True])) == [[4], [], [0, 2]]
    assert grouped(None, None, before) == [[1, ~2], [~1], [2]]
