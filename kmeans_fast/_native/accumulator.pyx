"""The running sums of each cluster, which merge across blocks and iterations and give the means.

`accumulate` sums a block of rows, or only the changes that its moved rows make. `merge` adds such results
together, and `update` turns the total into new centers. kernels/update/sums.pxi has the arithmetic. In the
shapes below, n is the number of rows, k the number of clusters and d the number of columns.
"""

cimport cython
from libc.stdint cimport int32_t

from kmeans_fast._core cimport DensePoints, PlacedCenters
from kmeans_fast._native.runner cimport address_of, allocate, kernels, run
from kmeans_fast.kernels.rows.jobs cimport CANONICAL_LANES
from kmeans_fast.kernels.task cimport ceil_div, round_up, stripes_of
from kmeans_fast.kernels.update.jobs cimport DecayJob, MeansJob, MergeJob, SumJob, header_of, sums_of

import numpy as np


cdef enum:
    # More stripes of rows keep more threads busy, but each has its own table of sums to clear and merge.
    MAX_STRIPES = 64
    MIN_ROWS = 1024
    MIN_ROWS_PER_CLUSTER = 24
    TASKS_PER_THREAD = 3
    # The tables may take a byte for this many elements of the rows, within these limits.
    ELEMENTS_PER_BYTE = 8
    MIN_SUMS_BYTES = 1 << 20
    MAX_SUMS_BYTES = 4 << 20
    MAX_TASK_ELEMENTS = 1 << 25  # A task that read more numbers than this would make Ctrl-C slow.
    TASK_ELEMENTS = 16384  # Merging or dividing fewer sums than this does not repay a thread.

# Costs are updated by their changes, so a fall by this factor loses four digits and calls for a recount.
cdef double MAX_INERTIA_FALL = 1e4
cdef object empty = np.empty

cdef SumsHeader example
cdef object HEADER = np.asarray(<SumsHeader[:1]>&example).dtype  # This is the struct as a NumPy dtype.
cdef list FIELDS = [name for name in HEADER.names if name != "padding"]


cdef class Accumulator:
    """The base of the dense and the sparse accumulator, with all that needs only the clusters' headers.

    An accumulator holds either the sums of all rows, or the changes made by the rows that just moved.
    `n_moved` counts the rows that changed cluster.
    """

    cdef prepare(self, table, Py_ssize_t d, Coordinates coordinates, int n_threads):
        """Take `table`, float64 with one row for each cluster, as this accumulator's storage."""
        self.table, self.first_header = table, <SumsHeader*>address_of(table)
        self.k, self.d, self.width = len(table), d, (table.shape[1] - sizeof(SumsHeader) // 8) // 2
        self.coordinates, self.n_threads = coordinates, n_threads

    cdef SumsHeader* header(self, Py_ssize_t cluster) noexcept:
        return header_of(self.first_header, cluster, self.width)

    cdef headers(self):
        """Return a view of the headers, whose fields can be read and written by name."""
        return np.ndarray(self.k, HEADER, self.table, 0, self.table.strides[:1])

    cdef check_shape(self, Py_ssize_t k, Py_ssize_t d):
        if k != self.k or d != self.d:
            raise ValueError(f"these sums have the shape {self.k, self.d}, and not {k, d}")

    def to_arrays(self):
        """Return a copy of the whole state, as plain arrays that `from_arrays` accepts."""
        headers = self.headers()
        arrays = {name: headers[name].copy() for name in FIELDS}
        scalars = {"n_moved": self.n_moved, "is_inexact": self.is_inexact, "max_inertia": self.max_inertia}
        return arrays | {name: np.array(value) for name, value in scalars.items()}

    cdef load_headers(self, arrays):
        """Restore what `Accumulator.to_arrays` saved."""
        for name in FIELDS:
            self.headers()[name] = arrays[name]
        self.n_moved, self.is_inexact = int(arrays["n_moved"]), bool(arrays["is_inexact"])
        self.max_inertia = float(arrays["max_inertia"])

    def __reduce__(self):
        return type(self).from_arrays, (self.to_arrays(), self.d, self.coordinates, self.n_threads)

    @property
    def needs_recount(self):
        """Whether rounding errors may have built up, so that all rows must be summed afresh."""
        return self.is_inexact or self.inertia * MAX_INERTIA_FALL < self.max_inertia

    @property
    def inertia(self):
        """The weighted sum of all rows' costs at their centers."""
        cdef double total = 0
        cdef Py_ssize_t cluster
        for cluster in range(self.k):
            total += self.header(cluster).cost
        return total / 2 if self.coordinates.unit else total

    @property
    def costs(self):
        """Each cluster's share of the inertia, as float64 of shape (k,)."""
        return self.headers()["cost"] * (0.5 if self.coordinates.unit else 1.0)

    @property
    def weights(self):
        """Each cluster's total weight, as float64 of shape (k,)."""
        headers = self.headers()
        return headers["weight"] + headers["weight_low"]

    @property
    def max_row_cost(self):
        """The largest unweighted cost that any row had when it entered its cluster."""
        return self.headers()["max_row_cost"].max() * (0.5 if self.coordinates.unit else 1.0)

    def empty_clusters(self):
        """Return a list of the clusters that have no row of positive weight."""
        cdef Py_ssize_t cluster
        return [cluster for cluster in range(self.k) if self.header(cluster).count == 0]

    def preview(self, centers):
        """Return what `update(centers)` would, and the inertia that it would save. Nothing changes."""
        before, costs, max_inertia = self.inertia, self.headers()["cost"].copy(), self.max_inertia
        means = self.update(centers)
        gain = before - self.inertia
        self.headers()["cost"], self.max_inertia = costs, max_inertia
        return means, gain

    def decay(self, factor):
        """Multiply the weights of all rows so far by `factor`, a float or an array of shape (k,)."""
        cdef const double[::1] factors = np.full(self.k, factor, np.float64)
        cdef DecayJob job = DecayJob(self.first_header, &factors[0], self.width)
        run(kernels.decay_sums, &job, stripes_of(self.k, TASK_ELEMENTS // (self.width + 8)), self.n_threads)


@cython.final
cdef class DenseAccumulator(Accumulator):
    """An accumulator that keeps each cluster's sum in every column."""

    def __init__(self, Py_ssize_t k, Py_ssize_t d, Coordinates coordinates not None, int n_threads):
        """Allocate the table for k clusters of d columns. It may be large, so it is left uninitialized."""
        table = empty((k, sizeof(SumsHeader) // 8 + 2 * round_up(d, CANONICAL_LANES)))
        self.prepare(table, d, coordinates, n_threads)

    cdef column_sums(self):
        """Return views of the high and the low parts of the sums, each of shape (k, d)."""
        sums = self.table[:, sizeof(SumsHeader) // 8:]
        return sums[:, :self.d], sums[:, self.width:self.width + self.d]

    def to_arrays(self):
        """Return a copy of the whole state. Its "sums" and "sums_low" have the shape (k, d)."""
        arrays = Accumulator.to_arrays(self)
        has_sums = arrays["has_sums"][:, None] != 0
        arrays["sums"], arrays["sums_low"] = [np.where(has_sums, part, 0.0) for part in self.column_sums()]
        return arrays

    @classmethod
    def from_arrays(cls, arrays, d, coordinates, n_threads=1):
        """Rebuild an accumulator of d columns from the mapping that `to_arrays` returned."""
        cdef DenseAccumulator loaded = cls(len(arrays["count"]), d, coordinates, n_threads)
        loaded.table.fill(0)
        loaded.load_headers(arrays)
        high, low = loaded.column_sums()
        high[:], low[:] = arrays["sums"], arrays["sums_low"]
        return loaded

    cdef add(self, SumsHeader* sources, Py_ssize_t n_sources):
        """Add the records `sources`, (n_sources, k), to these sums, and note whether they became inexact."""
        cdef MergeJob job = MergeJob(
            target=self.first_header, sources=sources, n_sources=n_sources, k=self.k, d=self.d,
            width=self.width,
        )
        clusters = stripes_of(self.k, TASK_ELEMENTS // (self.width * n_sources))
        self.is_inexact = run(kernels.merge_sums, &job, clusters, self.n_threads) > 0

    def merge(self, Accumulator other not None):
        """Add the sums of `other`, which has the same k and d, to these in place, and return self."""
        self.check_shape(other.k, other.d)
        if type(other) is not DenseAccumulator:
            other = other.to_dense()
        self.add(other.first_header, 1)
        self.n_moved += other.n_moved
        return self

    def split(self, sources, targets):
        """Make each target cluster drop its own rows and take half the weight of its source cluster.

        `sources` and `targets` are integer arrays of equal length.
        """
        factors = np.ones(self.k)
        factors[sources] = 0.5
        self.decay(factors)
        self.table[targets] = self.table[sources]

    def largest_move(self, before, after):
        """Return the largest distance that a center moved from `before` to `after`, both (k, d)."""
        return self.coordinates.largest_move(before, after)

    def grand_mean(self):
        """Return the weighted mean of all rows, with the divisors multiplied back, as float64 (d,)."""
        cdef double[::1] mean = np.zeros(self.d)
        cdef double weight = 0
        cdef double* sums
        cdef Py_ssize_t cluster, j
        for cluster in range(self.k):
            if self.header(cluster).count > 0:
                weight += self.header(cluster).weight + self.header(cluster).weight_low
                sums = sums_of(self.header(cluster))
                for j in range(self.d):
                    mean[j] += sums[j] + sums[self.width + j]
        return mean.base / weight * (1 if self.coordinates.divisors is None else self.coordinates.divisors)

    def update(self, centers):
        """Return the clusters' means as new, read-only centers, of the same shape and type as `centers`.

        `centers`, (k, d), are those that the costs refer to so far. Afterward, the costs refer to the new
        centers. An empty cluster keeps its center.
        """
        cdef PlacedCenters old = self.coordinates.place(centers)
        stored = empty(centers.shape, centers.dtype)
        cdef PlacedCenters new = self.coordinates.allocate_centers(stored)
        cdef MeansJob job = MeansJob(
            headers=self.first_header, old=old.view, new=new.view, old_stored=&old.rows.view,
            new_stored=&new.rows.view,
        )
        self.max_inertia = max(self.max_inertia, self.inertia)
        run(kernels.move_to_means, &job, stripes_of(self.k, TASK_ELEMENTS // self.width), self.n_threads)
        self.coordinates.remember(new)
        stored.setflags(False)
        return stored


def accumulate(
    DensePoints rows not None, const double[::1] weights, centers, before, const int32_t[::1] labels not None,
    bint afresh,
):
    """Return a DenseAccumulator of the changes made by the rows whose labels differ from `before`.

    If `before` is None or `afresh` is true, it holds the sums of all rows instead. `labels` and `before` are
    contiguous int32 of shape (n,), and `weights` is float64 of shape (n,), or None. The costs are measured
    from `centers`, (k, d).

    The stripes of rows fix the order of the sums, so they depend only on n, k and d. If there are more
    threads than stripes, the clusters are shared out too, which changes no bit.
    """
    cdef PlacedCenters placed = rows.place(centers)
    cdef Py_ssize_t n = rows.view.n, k = placed.view.k, width = placed.view.width
    cdef Py_ssize_t table_bytes = k * (sizeof(SumsHeader) + 16 * width)
    cdef int n_threads = rows.threads_for(n * (32.0 if afresh or before is None else 4.0) * (width + 8))
    cdef DenseAccumulator sums = DenseAccumulator(k, rows.view.d, rows.coordinates, rows.n_threads)
    cdef list memory = []
    cdef SumJob job
    cdef Py_ssize_t room = min(max(MIN_SUMS_BYTES, n * rows.view.d // ELEMENTS_PER_BYTE), MAX_SUMS_BYTES)
    n_stripes = min(n // max(MIN_ROWS, MIN_ROWS_PER_CLUSTER * k), MAX_STRIPES, room // table_bytes)
    n_stripes = n_stripes - n_stripes % 2 or 1
    # Clusters differ in size, so each further thread brings a few more tasks.
    n_ranges = ceil_div(1 + TASKS_PER_THREAD * (n_threads - 1), n_stripes)
    job.rows, job.centers = &rows.view, placed.view
    job.weights = &weights[0] if weights is not None else <const double*>NULL
    job.before, job.labels, job.afresh = <int32_t*>address_of(before), &labels[0], afresh
    job.stripes, job.clusters = stripes_of(n, ceil_div(n, n_stripes)), stripes_of(k, ceil_div(k, n_ranges))
    job.headers = sums.first_header if n_stripes == 1 else <SumsHeader*>allocate(
        memory, n_stripes, table_bytes
    )
    job.slice_length = max(1, MAX_TASK_ELEMENTS // width)
    for job.slice_start in range(0, job.stripes.length, job.slice_length):
        sums.n_moved += run(
            kernels.sum_rows, &job, stripes_of(job.stripes.count * job.clusters.count, 1), n_threads
        )
    if n_stripes > 1 or n == 0:
        sums.table[:, :sizeof(SumsHeader) // 8] = 0
    if n_stripes > 1:
        sums.add(job.headers, job.stripes.count)
    return sums
