"""Rows grouped and counted by label, and each cluster's median."""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from kmeans_fast._core cimport DensePoints
from kmeans_fast._native.runner cimport address_of, kernels, run
from kmeans_fast.kernels.task cimport ceil_div, stripes_of
from kmeans_fast.kernels.update.jobs cimport MedianJob

import numpy as np


cdef enum:
    TASKS_A_THREAD = 4  # more even out unequal clusters; fewer read whole cache lines
    LONGEST_TASK = 1 << 24  # elements; keeps Ctrl-C prompt


def count_labels(const int32_t[::1] labels not None, Py_ssize_t k):
    """np.bincount, without its widened copy."""
    found = np.zeros((4, k + 1), np.intp)  # Four tables, so that a run of one label does not stall.
    cdef Py_ssize_t[:, ::1] counts = found
    with nogil:
        for i in range(labels.shape[0]):
            counts[i & 3, labels[i]] += 1
    return found.sum(axis=0)[:k]


cdef inline void place(Py_ssize_t entry, Py_ssize_t* end, Py_ssize_t* order) noexcept nogil:
    """Append an entry to a cluster's part of `order`; or only count it, if there is no `order` yet."""
    if order != NULL:
        order[end[0]] = entry
    end[0] += 1


def group_by_label(
    const int32_t[::1] labels not None, Py_ssize_t k, const double[::1] weights=None,
    const uint8_t[::1] wanted=None, const int32_t[::1] before=None,
):
    """Return the row numbers cluster by cluster, and the k + 1 places where clusters start and end.

    This is a stable counting sort. It leaves out rows of zero weight, and clusters that are not wanted.
    Given `before`, it lists only the rows that moved, and each again as ~row in the cluster that it left.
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
    """One pass over a labelling. A cluster's size counts only its rows of positive weight."""

    cdef readonly object costs, sizes  # for each cluster
    cdef readonly object changed  # whether a cluster has gained or lost a row since `before`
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
    """Return the centres, each moved to the weighted median of the rows that `order` lists for it."""
    moved = np.array(centers, np.float64, order="C")
    cdef Py_ssize_t k = len(centers), d = points.view.d, largest = np.diff(starts).max()
    cdef int n_threads = points.threads_for(64.0 * len(order) * d)
    cdef Py_ssize_t n_stripes = max(
        ceil_div(TASKS_A_THREAD * (n_threads - 1), k), largest * d // <int>LONGEST_TASK, 1
    )
    cdef MedianJob job = MedianJob(
        rows=&points.view, weights=<double*>address_of(weights), members=<Py_ssize_t*>address_of(order),
        starts=<Py_ssize_t*>address_of(starts), columns=stripes_of(d, ceil_div(d, n_stripes)),
        medians=<double*>address_of(moved),
    )
    run(kernels.find_medians, &job, stripes_of(k * job.columns.count, 1), n_threads)
    return moved.astype(centers.dtype, copy=False)
