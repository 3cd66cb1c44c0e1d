"""The distances between all pairs of dense rows, summed by cluster."""

cimport cython
from libc.stdint cimport int32_t

from kmeans_fast._core cimport DensePoints
from kmeans_fast._native.runner cimport address_of, kernels, run
from kmeans_fast.kernels.distance.jobs cimport MAX_QUERY_TILE, PairsJob
from kmeans_fast.kernels.task cimport round_up, stripes_of

import numpy as np


cdef enum:
    # A task reads the other rows once for all its queries, so more are better while they fit in the cache.
    MAX_QUERIES = 512
    QUERY_ELEMENTS = 1 << 16


@cython.final
cdef class Pairs:
    """The sums of distances between n rows that the silhouette needs.

    `order`, int32 of shape (n,), lists the row numbers cluster by cluster. `weights`, float64 of shape (n,),
    and all results follow that order. The methods take `starts`, intp of shape (k + 1,), which holds where
    each cluster starts in `order`, and then n.
    """

    cdef PairsJob job
    cdef DensePoints rows
    cdef tuple arrays
    cdef Py_ssize_t n, max_queries
    cdef double work_each

    def __init__(
        self, DensePoints rows not None, const int32_t[::1] order not None, const double[::1] weights not None
    ):
        self.rows, self.arrays, self.n = rows, (order, weights), rows.view.n
        self.job.rows, self.job.order, self.job.weights = &rows.view, &order[0], &weights[0]
        self.work_each = 4.0 * self.n * rows.view.width
        self.max_queries = round_up(min(MAX_QUERIES, 1 + QUERY_ELEMENTS // rows.view.d), MAX_QUERY_TILE)

    def own_and_other(self, const Py_ssize_t[::1] starts not None, const double[::1] masses not None):
        """Return each row's distances to its own cluster and to the nearest other, as two (n,) arrays.

        The first holds the weighted sum of the distances to the row's own cluster, and the second the least
        weighted mean distance to any other. `masses`, float64 of shape (k,), is each cluster's total weight.
        This measures each pair twice, but needs no (k, n) array.
        """
        cdef PairsJob job = self.job
        cdef Py_ssize_t length = self.rows.share(self.n, self.work_each, self.max_queries).length
        own, other = np.empty((2, self.n))
        job.starts, job.count, job.masses = &starts[0], masses.shape[0], &masses[0]
        job.own, job.other = <double*>address_of(own), <double*>address_of(other)
        stripes = stripes_of(self.n, round_up(length, MAX_QUERY_TILE))
        run(kernels.pair_stripe, &job, stripes, self.rows.threads_for(self.n * self.work_each))
        return own, other

    def all_sums(self, starts):
        """Return the weighted sum of the distances from each cluster to each row, as float64 (k, n).

        Each cluster is cut into parts, and every two parts meet in one round, so a pair of rows from
        different parts is measured only once.
        """
        cdef PairsJob job = self.job
        cdef Py_ssize_t k = len(starts) - 1
        # The parts depend only on the clusters and on d, so threads cannot change the order of any sum.
        parts = [np.arange(starts[j], starts[j + 1], self.max_queries) for j in range(k)]
        cdef const Py_ssize_t[::1] firsts = np.concatenate([*parts, starts[k:]])
        cdef const Py_ssize_t[::1] clusters = np.arange(k).repeat([len(part) for part in parts])
        sums = np.zeros((k, self.n))
        job.starts, job.clusters, job.count = &firsts[0], &clusters[0], clusters.shape[0]
        job.sums = <double*>address_of(sums)
        for job.round in range(job.count):
            run(
                kernels.pair_parts, &job, stripes_of(job.count, 1),
                self.rows.threads_for(self.n * self.work_each / job.count),
            )
        return sums
