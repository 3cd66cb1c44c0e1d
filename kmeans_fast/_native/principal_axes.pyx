"""Track each cluster's longest axis from batch to batch, by kernels/search/power_iteration.pxi."""

cimport cython

from kmeans_fast._core cimport DensePoints, PlacedCenters
from kmeans_fast._native.runner cimport address_of, kernels, run
from kmeans_fast.kernels.rows.jobs cimport CANONICAL_LANES
from kmeans_fast.kernels.search.jobs cimport AxesJob
from kmeans_fast.kernels.task cimport round_up

import numpy as np


@cython.final
cdef class PrincipalAxes:
    """Estimates of the longest axes of k clusters in d columns.

    `directions` (k, width) holds a padded unit vector for each cluster, or zeros if it has none yet.
    `spreads` (k,) holds the weighted sum of the rows' squared offsets along it. Both are float64.
    """

    cdef readonly object directions, spreads

    def __init__(self, Py_ssize_t k, Py_ssize_t d):
        self.directions, self.spreads = np.zeros((k, round_up(d, CANONICAL_LANES))), np.zeros(k)

    def follow(
        self, DensePoints rows not None, weights, centers, const Py_ssize_t[::1] order not None,
        const Py_ssize_t[::1] starts not None, double decay,
    ):
        """Update the axes with a batch of n rows. Earlier batches keep the share `decay` of their weight.

        `weights` is (n,) float64 or None, and `centers` is (k, d). `order` (n,) lists the rows cluster by
        cluster, and `starts` (k + 1,) says where each cluster starts in it. Both are intp.
        """
        cdef PlacedCenters placed = rows.place(centers)
        if self.directions.shape != (placed.view.k, placed.view.width):
            raise ValueError("these axes were made for another shape")
        cdef double work_each = 32.0 * placed.view.width * (2 + rows.view.n / <double>placed.view.k)
        cdef AxesJob job = AxesJob(
            rows=&rows.view, centers=placed.view, weights=<double*>address_of(weights), order=&order[0],
            starts=&starts[0], decay=decay, directions=<double*>address_of(self.directions),
            spreads=<double*>address_of(self.spreads),
        )
        run(
            kernels.power_iterate, &job, rows.share(placed.view.k, work_each, 64),
            rows.threads_for(work_each * placed.view.k),
        )
