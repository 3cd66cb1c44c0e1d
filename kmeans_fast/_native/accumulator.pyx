"""Running sums of each cluster, which merge across blocks and iterations and give the means."""

cimport cython
from libc.stdint cimport int32_t

from kmeans_fast._core cimport DensePoints, PlacedCenters
from kmeans_fast._native.runner cimport address_of, allocate, kernels, run
from kmeans_fast.kernels.rows.jobs cimport CANONICAL_LANES
from kmeans_fast.kernels.task cimport ceil_div, round_up, stripes_of
from kmeans_fast.kernels.update.jobs cimport MeansJob, MergeJob, SumJob, header_of, sums_of

import numpy as np


cdef enum:
    # Stripes of rows give threads work, but each has accounts of its own to clear and merge.
    MAX_STRIPES = 64
    MIN_ROWS = 2048
    MIN_ROWS_A_CLUSTER = 256
    MAX_STRIPE_BYTES = 4 << 20
    LONGEST_TASK = 1 << 25  # elements; keeps Ctrl-C prompt
    TASK_ELEMENTS = 16384  # of sums to merge or divide; fewer do not repay a thread

# Costs are tracked by their changes, so a fall by this factor loses as many digits.
cdef double STEEPEST_FALL = 1e4
cdef double MIN_WEIGHT = 1e-155  # a cluster that has decayed below this starts anew
cdef object empty = np.empty

cdef SumsHeader example
cdef object HEADER = np.asarray(<SumsHeader[:1]>&example).dtype  # the struct, as NumPy sees it
cdef list FIELDS = [name for name in HEADER.names if name != "padding"]


cdef class Accumulator:
    """What follows from each cluster's header alone. It covers all rows, or those that just moved."""

    holds_changes = True

    cdef prepare(self, table, Py_ssize_t d, Coordinates coordinates, int n_threads):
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
        for name in FIELDS:
            self.headers()[name] = arrays[name]
        self.n_moved, self.is_inexact = int(arrays["n_moved"]), bool(arrays["is_inexact"])
        self.max_inertia = float(arrays["max_inertia"])

    def __reduce__(self):
        return type(self).from_arrays, (self.to_arrays(), self.d, self.coordinates, self.n_threads)

    @property
    def needs_recount(self):
        """Whether rounding may have built up, so that the rows must be summed afresh."""
        return self.is_inexact or self.inertia * STEEPEST_FALL < self.max_inertia

    @property
    def inertia(self):
        cdef double total = 0
        cdef Py_ssize_t cluster
        for cluster in range(self.k):
            total += self.header(cluster).cost
        return total / 2 if self.coordinates.unit else total

    @property
    def costs(self):
        return self.headers()["cost"] * (0.5 if self.coordinates.unit else 1.0)

    @property
    def weights(self):
        headers = self.headers()
        return headers["weight"] + headers["weight_low"]

    @property
    def max_row_cost(self):
        return self.headers()["max_row_cost"].max() * (0.5 if self.coordinates.unit else 1.0)

    def empty_clusters(self):
        cdef Py_ssize_t cluster
        return [cluster for cluster in range(self.k) if self.header(cluster).count == 0]

    def decay(self, factor):
        """Multiply the weights of the rows so far, by one factor or by one for each cluster."""
        cdef const double[::1] factors = np.full(self.k, factor, np.float64)
        for cluster in range(self.k):
            header = self.header(cluster)
            header.weight *= factors[cluster]
            header.weight_low *= factors[cluster]
            header.cost *= factors[cluster]
            if header.weight < MIN_WEIGHT:
                header.count = header.weight = header.weight_low = header.cost = header.has_sums = 0
            for j in range(2 * self.width if header.has_sums else 0):
                sums_of(header)[j] *= factors[cluster]


@cython.final
cdef class DenseAccumulator(Accumulator):
    """Each cluster's sum at every column."""

    def __init__(self, Py_ssize_t k, Py_ssize_t d, Coordinates coordinates not None, int n_threads):
        """The table is left uninitialised, for it may be large."""
        table = empty((k, sizeof(SumsHeader) // 8 + 2 * round_up(d, CANONICAL_LANES)))
        self.prepare(table, d, coordinates, n_threads)

    cdef column_sums(self):
        """Return k x d views of the high and of the low parts."""
        sums = self.table[:, sizeof(SumsHeader) // 8:]
        return sums[:, :self.d], sums[:, self.width:self.width + self.d]

    def to_arrays(self):
        arrays = Accumulator.to_arrays(self)
        has_sums = arrays["has_sums"][:, None] != 0
        arrays["sums"], arrays["sums_low"] = [np.where(has_sums, part, 0.0) for part in self.column_sums()]
        return arrays

    @classmethod
    def from_arrays(cls, arrays, d, coordinates, n_threads=1):
        cdef DenseAccumulator loaded = cls(len(arrays["count"]), d, coordinates, n_threads)
        loaded.table.fill(0)
        loaded.load_headers(arrays)
        high, low = loaded.column_sums()
        high[:], low[:] = arrays["sums"], arrays["sums_low"]
        return loaded

    cdef add(self, SumsHeader* sources, Py_ssize_t n_sources):
        cdef MergeJob job = MergeJob(
            target=self.first_header, sources=sources, n_sources=n_sources, k=self.k, d=self.d,
            width=self.width,
        )
        clusters = stripes_of(self.k, TASK_ELEMENTS // (self.width * n_sources))
        self.is_inexact = run(kernels.merge_sums, &job, clusters, self.n_threads) > 0

    def merge(self, Accumulator other not None):
        """Add another's sums to these, in place."""
        self.check_shape(other.k, other.d)
        if type(other) is not DenseAccumulator:
            other = other.to_dense()
        self.add(other.first_header, 1)
        self.n_moved += other.n_moved
        return self

    def split(self, sources, targets):
        """Each target cluster forgets its own rows, and takes half the weight of its source's."""
        factors = np.ones(self.k)
        factors[sources] = 0.5
        self.decay(factors)
        self.table[targets] = self.table[sources]

    def largest_move(self, before, after):
        return self.coordinates.largest_move(before, after)

    def grand_mean(self):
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
        """The means, as centres. From here on the costs are about those."""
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
    """Return the sums of the rows that moved since `before`; of all, if that is None or `afresh`."""
    cdef PlacedCenters placed = rows.place(centers)
    cdef Py_ssize_t n = rows.view.n, k = placed.view.k, width = placed.view.width
    cdef Py_ssize_t table_bytes = k * (sizeof(SumsHeader) + 16 * width)
    cdef int n_threads = rows.threads_for(n * (32.0 if afresh or before is None else 4.0) * (width + 8))
    cdef DenseAccumulator sums = DenseAccumulator(k, rows.view.d, rows.coordinates, rows.n_threads)
    cdef list memory = []
    cdef SumJob job
    n_stripes = min(n // max(MIN_ROWS, MIN_ROWS_A_CLUSTER * k), MAX_STRIPES, MAX_STRIPE_BYTES // table_bytes)
    n_stripes = n_stripes - n_stripes % 2 or 1
    n_ranges = ceil_div(n_threads, n_stripes)
    job.rows, job.centers = &rows.view, placed.view
    job.weights = &weights[0] if weights is not None else <const double*>NULL
    job.before, job.labels, job.afresh = <int32_t*>address_of(before), &labels[0], afresh
    job.stripes, job.clusters = stripes_of(n, ceil_div(n, n_stripes)), stripes_of(k, ceil_div(k, n_ranges))
    job.headers = sums.first_header if n_stripes == 1 else <SumsHeader*>allocate(
        memory, n_stripes, table_bytes
    )
    job.slice_length = max(1, LONGEST_TASK // width)
    for job.slice_start in range(0, job.stripes.length, job.slice_length):
        sums.n_moved += run(
            kernels.sum_rows, &job, stripes_of(job.stripes.count * job.clusters.count, 1), n_threads
        )
    if n_stripes > 1 or n == 0:
        sums.table[:, :sizeof(SumsHeader) // 8] = 0
    if n_stripes > 1:
        sums.add(job.headers, job.stripes.count)
    return sums
