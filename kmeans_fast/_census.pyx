"""Each cluster's members, for centres that running sums cannot give; and their medians."""

cimport cython
from libc.stdint cimport int32_t, uint8_t

from kmeans_fast._core cimport Rows
from kmeans_fast._runner cimport address_of, run
from kmeans_fast.kernels.medians cimport MedianJob
from kmeans_fast.kernels.task cimport ceil_div, stripes_of

import numpy as np


cdef enum:
    TASKS_A_THREAD = 4  # more even out unequal clusters; fewer read whole cache lines
    LONGEST_TASK = 1 << 24  # elements; keeps Ctrl-C prompt


@cython.final
cdef class Census:
    """One pass over a labelling. A cluster's members are its rows that pull."""

    cdef readonly object labels, pull
    cdef readonly object costs, sizes  # for each cluster
    cdef readonly object changed  # whether a cluster has gained or lost a row since `before`
    cdef readonly Py_ssize_t n_moved

    def __init__(
        self, Py_ssize_t k, before, labels, pull, const double[::1] weighted_costs not None
    ):
        self.labels, self.pull, self.changed = labels, pull, np.full(k, before is None)
        self.costs, self.sizes = np.zeros(k), np.zeros(k, np.intp)
        cdef const int32_t* now = <int32_t*>address_of(labels)
        cdef const int32_t* then = now if before is None else <int32_t*>address_of(before)
        cdef const double* pulls = <double*>address_of(pull)
        cdef double* costs = <double*>address_of(self.costs)
        cdef Py_ssize_t* sizes = <Py_ssize_t*>address_of(self.sizes)
        cdef uint8_t* changed = <uint8_t*>address_of(self.changed)
        cdef Py_ssize_t row, n_moved = 0
        with nogil:
            for row in range(weighted_costs.shape[0]):
                costs[now[row]] += weighted_costs[row]
                sizes[now[row]] += pulls == NULL or pulls[row] > 0
                if now[row] != then[row]:
                    changed[now[row]] = changed[then[row]] = True
                    n_moved += 1
        self.n_moved = len(labels) if before is None else n_moved

    def group(self, wanted):
        """The members of the wanted clusters, one cluster after another, and where each starts."""
        starts = np.append(0, (self.sizes * wanted).cumsum())
        members = np.empty(starts[len(wanted)], np.intp)
        cdef const int32_t[::1] labels = self.labels
        cdef const double* pulls = <double*>address_of(self.pull)
        cdef const uint8_t[::1] chosen = wanted.view(np.uint8)
        cdef Py_ssize_t[::1] places = starts.copy(), out = members
        cdef Py_ssize_t row
        with nogil:
            for row in range(labels.shape[0]):
                if chosen[labels[row]] and (pulls == NULL or pulls[row] > 0):
                    out[places[labels[row]]] = row
                    places[labels[row]] += 1
        return members, starts

    def medians(self, Rows rows not None, centers, wanted):
        """The centres, with the wanted ones moved to their members' weighted medians."""
        members, starts = self.group(wanted)
        medians = np.array(centers, np.float64, order="C")
        cdef Py_ssize_t k = len(centers), d = rows.view.d
        cdef int n_threads = rows.threads_for(64.0 * len(members) * d)
        cdef Py_ssize_t n_stripes = max(
            ceil_div(TASKS_A_THREAD * (n_threads - 1), k), self.sizes.max() * d // <int>LONGEST_TASK, 1
        )
        cdef MedianJob job = MedianJob(
            &rows.view, <double*>address_of(self.pull), <Py_ssize_t*>address_of(members),
            <Py_ssize_t*>address_of(starts), stripes_of(d, ceil_div(d, n_stripes)),
            <double*>address_of(medians),
        )
        run("find_medians", &job, k * job.columns.count, n_threads)
        return medians.astype(centers.dtype, copy=False)
