"""Grouping and counting rows by label, and finding each cluster's median.

In the shapes below, n is the number of rows, k the number of clusters and d the number of columns. Labels are
contiguous int32 of shape (n,). Weights are contiguous float64 of shape (n,), or None.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from kmeans_fast._core cimport DensePoints
from kmeans_fast._native.runner cimport address_of, kernels, run
from kmeans_fast.kernels.task cimport ceil_div, stripes_of
from kmeans_fast.kernels.update.jobs cimport MedianJob

import numpy as np


cdef enum:
    TASKS_PER_THREAD = 4  # More tasks even out unequal clusters, but fewer read whole cache lines.
    MAX_TASK_ELEMENTS = 1 << 24  # A task that read more numbers than this would make Ctrl-C slow.


def count_labels(const int32_t[::1] labels not None, Py_ssize_t k):
    """Return the number of rows with each label, as intp of shape (k,).

    Unlike np.bincount, it makes no int64 copy of the labels. It counts into four tables in turn, so that in a
    run of equal labels each increment need not wait for the one before.
    """
    found = np.zeros((4, k + 1), np.intp)
    cdef Py_ssize_t[:, ::1] counts = found
    with nogil:
        for i in range(labels.shape[0]):
            counts[i & 3, labels[i]] += 1
    return found.sum(axis=0)[:k]


cdef inline void place(Py_ssize_t entry, Py_ssize_t* end, Py_ssize_t* order) noexcept nogil:
    """Write `entry` to `order` at a cluster's `end`, and advance that end. If `order` is NULL, only count."""
    if order != NULL:
        order[end[0]] = entry
    end[0] += 1


def group_by_label(
    const int32_t[::1] labels not None, Py_ssize_t k, const double[::1] weights=None,
    const uint8_t[::1] wanted=None, const int32_t[::1] before=None,
):
    """Return `order` and `starts`, such that cluster c has the rows `order[starts[c]:starts[c + 1]]`.

    Both are intp, and `starts` has the shape (k + 1,). This is a stable counting sort: one pass counts, and a
    second fills in `order`. It leaves out rows of zero weight, and the clusters for which `wanted`, bool of
    shape (k,), is false.

    Given the earlier labels `before`, it lists only the rows that moved. Each is listed as `row` in the
    cluster that it entered, and as `~row` in the cluster that it left.
    """
    cdef bint weighted = weights is not None, selective = wanted is not None, moves = before is not None
    ends, order = np.zeros(k, np.intp), None
    cdef Py_ssize_t* end = <Py_ssize_t*>address_of(ends)
    for counting in (True, False):
        out = <Py_ssize_t*>address_of(order)
        with nogil:
            for row in range(labels.shape[0]):
                if weighted and not weights[row] > 0 or moves and before[row] == labels[row]:
                    continue
                if not selective or wanted[labels[row]]:
                    place(row, end + labels[row], out)
                if moves and (not selective or wanted[before[row]]):
                    place(~row, end + before[row], out)
        if counting:
            starts = np.zeros(k + 1, np.intp)
            ends.cumsum(out=starts[1:])
            ends[:], order = starts[:k], np.empty(starts[k], np.intp)
    return order, starts


@cython.final
cdef class ClusterCounts:
    """Each cluster's cost and size, and whether it changed, found in one pass over the labels.

    `before` is the earlier labels, or None, in which case every row and cluster counts as changed.
    `weighted_costs` is each row's cost times its weight, as float64 of shape (n,).
    """

    cdef readonly object costs, sizes  # float64 and intp, (k,). A size counts only rows of positive weight.
    cdef readonly object changed  # bool, (k,): whether a cluster gained or lost a row since `before`.
    cdef readonly Py_ssize_t n_moved

    def __init__(self, Py_ssize_t k, before, labels, weights, const double[::1] weighted_costs not None):
        self.costs, self.sizes, self.changed = np.zeros(k), np.zeros(k, np.intp), np.full(k, before is None)
        cdef const int32_t[::1] now = labels, then = labels if before is None else before
        cdef const double* row_weights = <double*>address_of(weights)
        cdef double[::1] costs = self.costs
        cdef Py_ssize_t[::1] sizes = self.sizes
        cdef uint8_t[::1] changed = self.changed
        cdef Py_ssize_t n_moved = 0
        with nogil:
            for row in range(weighted_costs.shape[0]):
                costs[now[row]] += weighted_costs[row]
                sizes[now[row]] += row_weights == NULL or row_weights[row] > 0
                if now[row] != then[row]:
                    changed[now[row]] = changed[then[row]] = True
                    n_moved += 1
        self.n_moved = len(labels) if before is None else n_moved


def medians(DensePoints points not None, centers, weights, order, starts):
    """Return new centers, each at the weighted median of its rows in every column.

    They have the shape, (k, d), and the type of `centers`. `order` and `starts` come from `group_by_label`. A
    cluster for which they list no rows keeps its center.
    """
    moved = np.array(centers, np.float64, order="C")
    cdef Py_ssize_t k = len(centers), d = points.view.d, largest = np.diff(starts).max()
    cdef int n_threads = points.threads_for(64.0 * len(order) * d)
    cdef Py_ssize_t n_stripes = max(
        ceil_div(TASKS_PER_THREAD * (n_threads - 1), k), largest * d // <int>MAX_TASK_ELEMENTS, 1
    )
    cdef MedianJob job = MedianJob(
        rows=&points.view, weights=<double*>address_of(weights), members=<Py_ssize_t*>address_of(order),
        starts=<Py_ssize_t*>address_of(starts), columns=stripes_of(d, ceil_div(d, n_stripes)),
        medians=<double*>address_of(moved),
    )
    run(kernels.find_medians, &job, stripes_of(k * job.columns.count, 1), n_threads)
    return moved.astype(centers.dtype, copy=False)
