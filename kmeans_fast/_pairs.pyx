"""The distances between all pairs of dense rows, summed by cluster."""

from libc.stdint cimport int32_t

from kmeans_fast._core cimport Rows, address_of, run
from kmeans_fast.kernels.silhouette cimport WIDEST_QUERY_TILE, SilhouetteJob
from kmeans_fast.kernels.task cimport round_up, stripes_of

import numpy as np


cdef enum:
    # Every stripe reads all rows, so it should be long; but its own must stay in the cache.
    LONGEST_STRIPE = 512
    STRIPE_ELEMENTS = 1 << 16


def cluster_distances(
    Rows rows not None,
    const int32_t[::1] order not None,
    const Py_ssize_t[::1] starts not None,
    const double[::1] weights not None,
    const double[::1] masses not None,
    bint manhattan,
):
    """For the rows in `order`: the weighted sum of the distances to their own cluster, and the
    least mean distance to another."""
    cdef SilhouetteJob job
    cdef Py_ssize_t n = rows.view.n, longest = min(LONGEST_STRIPE, STRIPE_ELEMENTS // rows.view.d)
    cdef double work_each = 4.0 * n * rows.view.width
    own, other = np.empty((2, n))
    job.rows, job.k, job.manhattan = &rows.view, masses.shape[0], manhattan
    job.order, job.starts, job.weights, job.masses = &order[0], &starts[0], &weights[0], &masses[0]
    job.own, job.other = <double*>address_of(own), <double*>address_of(other)
    job.stripes = stripes_of(n, round_up(rows.share(n, work_each, longest).length, WIDEST_QUERY_TILE))
    run("cluster_distances", &job, job.stripes.count, rows.threads_for(n * work_each))
    return own, other
