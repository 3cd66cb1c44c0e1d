"""Each cluster's sum of sparse rows, kept only at the columns that those use."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from kmeans_fast._core cimport Coordinates
from kmeans_fast._runner cimport address_of, run
from kmeans_fast._sparse_rows cimport Outlines, SparseRows, blank_outlines, outlines_of, share_clusters
from kmeans_fast.kernels.sparse cimport (
    WORD, JoinJob, PostJob, SparseMeansJob, Sums, count_columns, list_columns,
)
from kmeans_fast.kernels.tally cimport Account
from kmeans_fast.kernels.task cimport ceil_div

import weakref

import numpy as np


@cython.final
cdef class SparseSums:
    """The arrays of a `Sums`."""

    cdef readonly object accounts, pairs
    cdef object supports, counts, starts
    cdef Py_ssize_t k, words

    def __init__(self, Py_ssize_t k, Py_ssize_t words):
        self.k, self.words = k, words
        self.accounts = np.zeros((k, sizeof(Account) // 8))
        self.supports, self.counts = np.zeros((k, words), np.uint64), np.zeros(k, np.int64)
        self.starts = np.zeros(k + 1, np.int64)

    def __reduce__(self):
        state = self.accounts, self.supports, self.counts, self.starts, self.pairs
        return SparseSums, (self.k, self.words), state

    def __setstate__(self, state):
        self.accounts, self.supports, self.counts, self.starts, self.pairs = [
            np.require(array, requirements=["C", "A", "W"]) for array in state
        ]

    cdef make_room(self):
        self.counts.cumsum(out=self.starts[1:])
        self.pairs = np.empty((self.starts[self.k], 2))

    cdef Sums view(self) except *:
        return Sums(
            <Account*>address_of(self.accounts), <uint64_t*>address_of(self.supports),
            <int64_t*>address_of(self.counts), <int64_t*>address_of(self.starts),
            <double*>address_of(self.pairs),
        )

    def of_cluster(self, Py_ssize_t cluster):
        """Its columns, and for each the high and the low part of its sum."""
        cdef const uint64_t* support = self.view().supports + cluster * self.words
        columns = np.empty(self.counts[cluster] + 8, np.int32)
        count = list_columns(support, support, self.words, <int32_t*>address_of(columns))
        return columns[:count], self.pairs[self.starts[cluster]:][:count]

    def multiply(self, const double[::1] factors not None):
        """Each cluster's sums, but not its account."""
        cdef Sums sums = self.view()
        cdef Py_ssize_t cluster, p
        for cluster in range(self.k):
            for p in range(2 * sums.starts[cluster], 2 * (sums.starts[cluster] + sums.counts[cluster])):
                sums.pairs[p] *= factors[cluster]

    def join(self, SparseSums other not None, int n_threads):
        """The sums of both, and whether they are worn. They take over this one's accounts."""
        cdef SparseSums joined = SparseSums(self.k, self.words)
        cdef JoinJob job
        cdef Py_ssize_t cluster
        job.first, job.second, job.joined, job.words = self.view(), other.view(), joined.view(), self.words
        if (other.k, other.words) != (self.k, self.words):
            raise ValueError("the two tallies differ in shape")
        for cluster in range(self.k):
            job.joined.counts[cluster] = count_columns(
                job.first.supports + cluster * job.words, job.second.supports + cluster * job.words, job.words
            )
        joined.accounts = self.accounts
        joined.make_room()
        job.joined, job.clusters = joined.view(), share_clusters(self.k, len(joined.pairs))
        return joined, run("join_sums", &job, job.clusters.count, n_threads) > 0

    def means(self, centers, Coordinates coordinates not None, int n_threads):
        """As centres. From here on the accounts' costs are about those."""
        cdef Outlines old = outlines_of(centers, coordinates, n_threads)
        moved = np.zeros(centers.shape, centers.dtype)
        cdef Outlines new = blank_outlines(moved, coordinates)
        new.origin, new.squared_moves = weakref.ref(centers), np.zeros(self.k)
        cdef SparseMeansJob job = SparseMeansJob(
            self.view(), old.view, new.view, share_clusters(self.k, len(self.pairs) + centers.size / WORD),
            <double*>address_of(new.squared_moves),
        )
        run("move_to_sparse_means", &job, job.clusters.count, n_threads)
        new.remember(moved)
        return moved


cdef tuple group_postings(
    const int32_t[::1] labels, const int32_t* before, const double* weights, Py_ssize_t k
):
    """A counting sort. Without `before` every row enters; with it, those that moved also leave."""
    cdef int64_t[::1] ends = np.zeros(k + 2, np.int64), postings = None
    cdef Py_ssize_t row, counting
    for counting in (1, 0):
        for row in range(len(labels)):
            if (before == NULL or before[row] != labels[row]) and (weights == NULL or weights[row] > 0):
                if not counting:
                    postings[ends[labels[row] + 1]] = row
                ends[labels[row] + 1 + counting] += 1
                if before != NULL:
                    if not counting:
                        postings[ends[before[row] + 1]] = ~row
                    ends[before[row] + 1 + counting] += 1
        if counting:
            ends = np.cumsum(ends)
            postings = np.empty(ends[k + 1], np.int64)
    return postings.base, ends.base


def sum_sparse_rows(SparseRows rows not None, weights, centers, before, labels):
    """Of the rows that moved since `before`; of all, if that is None."""
    cdef Outlines outlines = rows.outline(centers)
    cdef Py_ssize_t k = outlines.view.k
    cdef SparseSums sums = SparseSums(k, ceil_div(rows.view.d, WORD))
    cdef PostJob job
    job.rows, job.centers, job.weights = &rows.view, outlines.view, <double*>address_of(weights)
    postings, starts = group_postings(labels, <int32_t*>address_of(before), job.weights, k)
    job.postings, job.starts = <int64_t*>address_of(postings), <int64_t*>address_of(starts)
    job.sums, job.clusters = sums.view(), share_clusters(k, len(postings) * rows.row_work)
    run("mark_postings", &job, job.clusters.count, rows.values.n_threads)
    sums.make_room()
    job.sums = sums.view()
    run("post_sparse_rows", &job, job.clusters.count, rows.values.n_threads)
    return sums
