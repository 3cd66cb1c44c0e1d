"""Running sums of each cluster, which merge across blocks and iterations and give the means."""

cimport cython
from libc.stdint cimport int32_t

from kmeans_fast._core cimport Centers, Coordinates, Rows
from kmeans_fast._runner cimport address_of, allocate, run
from kmeans_fast.kernels.rows cimport CANONICAL_LANES
from kmeans_fast.kernels.tally cimport Account, MeansJob, MergeJob, TallyJob, account_of, sums_of
from kmeans_fast.kernels.task cimport ceil_div, round_up, stripes_of

import numpy as np


cdef enum:
    # Stripes of rows give threads work, but each has accounts of its own to clear and merge.
    MOST_STRIPES = 64
    FEWEST_ROWS = 2048
    FEWEST_ROWS_A_CLUSTER = 256
    MOST_STRIPE_BYTES = 4 << 20
    LONGEST_TASK = 1 << 25  # elements; keeps Ctrl-C prompt
    TASK_ELEMENTS = 16384  # of sums to merge or divide; fewer do not repay a thread

# Costs are tracked by their changes, so a fall by this factor loses as many digits.
cdef double STEEPEST_FALL = 1e4
cdef double FAINTEST_WEIGHT = 1e-155  # a cluster that has faded below this starts anew
cdef object empty = np.empty


@cython.final
cdef class MeanTally:
    """One account for each cluster: of all rows, or of those that have just moved."""

    cdef object table
    cdef double* accounts
    cdef Py_ssize_t k, d, width
    cdef Coordinates coordinates
    cdef int n_threads
    cdef bint worn
    cdef double highest_cost
    cdef public Py_ssize_t n_moved

    holds_changes = True

    def __init__(self, table, Py_ssize_t d, Coordinates coordinates, int n_threads, Py_ssize_t n_moved):
        self.coordinates, self.n_threads, self.n_moved = coordinates, n_threads, n_moved
        self.table = table if table.flags.behaved else table.copy()  # Unpickled, it may be unaligned.
        self.accounts = <double*>address_of(self.table)
        self.k, self.d, self.width = len(table), d, round_up(d, CANONICAL_LANES)

    def __reduce__(self):
        arguments = self.table, self.d, self.coordinates, self.n_threads, self.n_moved
        return MeanTally, arguments, (self.worn, self.highest_cost)

    def __setstate__(self, state):
        self.worn, self.highest_cost = state

    cdef Account* account(self, Py_ssize_t cluster) noexcept:
        return account_of(self.accounts, cluster, self.width)

    cdef add(self, double* sources, Py_ssize_t n_sources):
        cdef MergeJob job = MergeJob(
            self.accounts, sources, n_sources, self.d, self.width,
            stripes_of(self.k, TASK_ELEMENTS // (self.width * n_sources)),
        )
        self.worn = run("merge_accounts", &job, job.clusters.count, self.n_threads) > 0

    def merge(self, tally):
        """Add another's accounts to these, in place."""
        cdef MeanTally other = tally if type(tally) is MeanTally else tally.dense()
        self.add(other.accounts, 1)
        self.n_moved += other.n_moved
        return self

    @property
    def stale(self):
        """Whether rounding may have built up, so that the rows must be summed afresh."""
        return self.worn or self.inertia * STEEPEST_FALL < self.highest_cost

    @property
    def inertia(self):
        cdef double total = 0
        cdef Py_ssize_t cluster
        for cluster in range(self.k):
            total += self.account(cluster).cost
        return total / 2 if self.coordinates.unit else total

    @property
    def costs(self):
        return self.table[:, 3] * (0.5 if self.coordinates.unit else 1.0)

    @property
    def weights(self):
        return self.table[:, 1] + self.table[:, 2]

    @property
    def highest_row_cost(self):
        return self.table[:, 4].max() * (0.5 if self.coordinates.unit else 1.0)

    def fade(self, memory):
        cdef const double[::1] factors = np.full(self.k, memory, np.float64)
        cdef Account* account
        cdef double* sums
        cdef Py_ssize_t cluster, j
        for cluster in range(self.k):
            account = self.account(cluster)
            account.weight *= factors[cluster]
            account.weight_low *= factors[cluster]
            account.cost *= factors[cluster]
            if account.weight < FAINTEST_WEIGHT:
                account.count = account.weight = account.weight_low = account.cost = account.opened = 0
            sums = sums_of(account)
            for j in range(2 * self.width if account.opened else 0):
                sums[j] *= factors[cluster]

    def share(self, hosts, twins):
        """Each twin forgets its own rows, and takes half the weight of its host's."""
        memory = np.ones(self.k)
        memory[hosts] = 0.5
        self.fade(memory)
        self.table[twins] = self.table[hosts]

    def grand_mean(self):
        cdef double[::1] mean = np.zeros(self.d)
        cdef double weight = 0
        cdef double* sums
        cdef Py_ssize_t cluster, j
        for cluster in range(self.k):
            if self.account(cluster).count > 0:
                weight += self.account(cluster).weight + self.account(cluster).weight_low
                sums = sums_of(self.account(cluster))
                for j in range(self.d):
                    mean[j] += sums[j] + sums[self.width + j]
        return mean.base / weight * (1 if self.coordinates.divisors is None else self.coordinates.divisors)

    def empty_clusters(self):
        cdef Py_ssize_t cluster
        return [cluster for cluster in range(self.k) if self.account(cluster).count == 0]

    def update(self, centers):
        """The means, as centres. From here on the costs are about those."""
        cdef Centers old = self.coordinates.place(centers)
        stored = empty(centers.shape, centers.dtype)
        cdef Centers new = self.coordinates.blank(stored)
        cdef MeansJob job = MeansJob(
            self.accounts, old.view, new.view, &old.rows.view, &new.rows.view,
            stripes_of(self.k, TASK_ELEMENTS // self.width),
        )
        self.highest_cost = max(self.highest_cost, self.inertia)
        run("move_to_means", &job, job.clusters.count, self.n_threads)
        self.coordinates.remember(new)
        stored.setflags(False)
        return stored


def tally_rows(
    Rows rows not None, const double[::1] weights, centers, before,
    const int32_t[::1] labels not None, bint afresh
):
    """The accounts of the rows that moved since `before`; of all, if that is None or `afresh`."""
    cdef Centers placed = rows.place(centers)
    cdef Py_ssize_t n = rows.view.n, k = placed.view.k, width = placed.view.width
    cdef Py_ssize_t table_bytes = k * (sizeof(Account) + 16 * width), n_stripes, n_ranges
    cdef int n_threads = rows.threads_for(n * (32.0 if afresh or before is None else 4.0) * (width + 8))
    table = empty((k, table_bytes // (8 * k)))
    cdef MeanTally tally = MeanTally(table, rows.view.d, rows.coordinates, rows.n_threads, 0)
    cdef list memory = []
    cdef TallyJob job
    n_stripes = min(
        n // max(FEWEST_ROWS, FEWEST_ROWS_A_CLUSTER * k), MOST_STRIPES, MOST_STRIPE_BYTES // table_bytes
    )
    n_stripes = n_stripes - n_stripes % 2 or 1
    n_ranges = ceil_div(n_threads, n_stripes)
    job.rows, job.centers = &rows.view, placed.view
    job.weights = &weights[0] if weights is not None else <const double*>NULL
    job.before, job.labels, job.afresh = <int32_t*>address_of(before), &labels[0], afresh
    job.stripes, job.clusters = stripes_of(n, ceil_div(n, n_stripes)), stripes_of(k, ceil_div(k, n_ranges))
    job.accounts = tally.accounts if n_stripes == 1 else <double*>allocate(memory, n_stripes, table_bytes)
    job.lap_start, job.lap_length = 0, max(1, LONGEST_TASK // width)
    while job.lap_start < job.stripes.length:
        tally.n_moved += run("tally_rows", &job, job.stripes.count * job.clusters.count, n_threads)
        job.lap_start += job.lap_length
    if n_stripes > 1 or n == 0:
        tally.table[:, :sizeof(Account) // 8] = 0
    if n_stripes > 1:
        tally.add(job.accounts, job.stripes.count)
    return tally
