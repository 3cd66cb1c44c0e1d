"""Each cluster's longest axis, followed from batch to batch."""

cimport cython

from kmeans_fast._core cimport PlacedCenters, DensePoints
from kmeans_fast._native.runner cimport address_of, run
from kmeans_fast.kernels.axes cimport AxesJob
from kmeans_fast.kernels.rows cimport CANONICAL_LANES
from kmeans_fast.kernels.task cimport round_up

import numpy as np


@cython.final
cdef class PrincipalAxes:
    cdef readonly object directions, spreads

    def __init__(self, Py_ssize_t k, Py_ssize_t d):
        self.directions, self.spreads = np.zeros((k, round_up(d, CANONICAL_LANES))), np.zeros(k)

    def follow(
        self, DensePoints rows not None, weights, centers, const Py_ssize_t[::1] order not None,
        const Py_ssize_t[::1] starts not None, double decay,
    ):
        """`order` has the rows cluster by cluster, and `starts` where each cluster starts in it."""
        cdef PlacedCenters placed = rows.place(centers)
        if self.directions.shape != (placed.view.k, placed.view.width):
            raise ValueError("these axes were made for another shape")
        cdef double work_each = 32.0 * placed.view.width * (2 + rows.view.n / <double>placed.view.k)
        cdef AxesJob job = AxesJob(
            &rows.view, placed.view, <double*>address_of(weights), &order[0], &starts[0], decay,
            <double*>address_of(self.directions), <double*>address_of(self.spreads),
            rows.share(placed.view.k, work_each, 64),
        )
        run("turn_axes", &job, job.clusters.count, rows.threads_for(work_each * placed.view.k))
