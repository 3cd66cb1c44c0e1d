"""Run several local searches side by side on the same rows, one task for each.

Each search swaps centers (kernels/search/random_swap.pxi) and moves single points (hartigan.pxi).
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from kmeans_fast._core cimport DensePoints
from kmeans_fast._native.runner cimport address_of, allocate, allocate_zeros, kernels, run
from kmeans_fast.kernels.search.jobs cimport Cluster, SwapSearch, goes_on
from kmeans_fast.kernels.task cimport stripes_of

import numpy as np


@cython.final
cdef class SwapSearches:
    """The state of several independent searches.

    `weights` is (n,) float64 and positive, or None. `starts` has one (k, d) array of centers for each
    search. A search ends after `patience` trials in a row that fail to lower its best cost by the share
    `notable`. A descent ends when a round gains less than the share `precision`. A `thorough` search also
    accepts slightly worse results, and waits longer for a slow descent.
    """

    cdef SwapSearch* searches  # (count,).
    cdef Py_ssize_t count
    cdef DensePoints rows
    cdef list memory

    def __init__(
        self, DensePoints rows not None, weights, list starts, int64_t patience, double notable,
        double precision, bint thorough,
    ):
        cdef Py_ssize_t n = rows.view.n, width = rows.view.width, k = len(starts[0])
        self.rows, self.count, self.memory = rows, len(starts), [np.ones(n) if weights is None else weights]
        cdef double* points = <double*>allocate(self.memory, n * width, 8)
        rows.read_into(points)
        self.searches = <SwapSearch*>allocate_zeros(self.memory, self.count, sizeof(SwapSearch))
        for i in range(self.count):
            search, start = self.searches + i, rows.place(starts[i])
            search.points, search.weights = points, <double*>address_of(self.memory[0])
            search.n, search.k, search.width = n, k, width
            search.centers = <double*>allocate(self.memory, 2 * k * width + n, 8)
            search.best_centers, search.costs = search.centers + k * width, search.centers + 2 * k * width
            memcpy(search.centers, start.view.values, 8 * k * width)
            memcpy(search.best_centers, start.view.values, 8 * k * width)
            search.clusters = <Cluster*>allocate_zeros(self.memory, 2 * k, sizeof(Cluster))
            search.accepted_clusters = search.clusters + k
            search.labels = <int32_t*>allocate_zeros(self.memory, 4 * (n + k), 4)
            search.accepted_labels, search.failures = search.labels + n, search.labels + 2 * n
            search.following = search.failures + 2 * k
            search.preceding = search.following + n + k
            search.best_cost, search.patience = INFINITY, patience
            search.notable, search.precision = notable, precision
            search.tolerance, search.optimism = (0.03 / k, 6.0) if thorough else (0.0, 1.5)

    def advance(self, const double[:, :, ::1] uniforms not None, int64_t work_limit):
        """Continue every search, and return whether any is worth continuing further.

        `uniforms` (n_searches, n_trials, 3) holds float64 random numbers in [0, 1). A search pauses when it
        has used its own, or when its total work, counted in distances, reaches `work_limit`.
        """
        for i in range(self.count):
            self.searches[i].uniforms, self.searches[i].n_trials = &uniforms[i, 0, 0], uniforms.shape[1]
            self.searches[i].work_limit = work_limit
        cdef double sweep = 4.0 * self.searches.n * self.searches.k * self.searches.width
        cdef int n_threads = self.rows.threads_for(16 * sweep)  # A descent takes about this many sweeps.
        return run(kernels.search_swaps, self.searches, stripes_of(self.count, 1), n_threads) > 0

    @property
    def work(self):
        """The least work, in distances, of any search that is still going on, or 0 if none is."""
        done = [self.searches[i].work for i in range(self.count) if goes_on(self.searches + i)]
        return min(done, default=0)

    def results(self):
        """Return a list with each search's least cost and the centers that had it.

        The centers are (k, d) float64, in the coordinates in which distances are measured.
        """
        cdef list found = []
        for i in range(self.count):
            points = np.empty((self.searches.k, self.searches.width))
            memcpy(address_of(points), self.searches[i].best_centers, points.nbytes)
            found.append((self.searches[i].best_cost, points[:, :self.rows.view.d]))
        return found
