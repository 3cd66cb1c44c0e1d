"""Keep each cluster's weighted sum of sparse rows, only at the columns that those rows use.

The kernels are in kernels/sparse/sums.pxi, and kernels/sparse/jobs.pxd gives the shapes of the arrays.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from kmeans_fast._core cimport Coordinates
from kmeans_fast._native.accumulator cimport Accumulator, DenseAccumulator
from kmeans_fast._native.runner cimport address_of, kernels, run
from kmeans_fast._native.sparse_points cimport SparseLayout, SparsePoints, layout_for, share_clusters
from kmeans_fast.kernels.sparse.jobs cimport (
    WORD, JoinJob, SparseMeansJob, SparseSumJob, SparseSums, bit_of, count_columns, list_columns,
)
from kmeans_fast.kernels.task cimport ceil_div, stripes_of
from kmeans_fast.kernels.update.jobs cimport SumsHeader

import weakref

import numpy as np

from kmeans_fast._native.groups import group_by_label


@cython.final
cdef class SparseAccumulator(Accumulator):
    """The sums of k clusters in d columns, without a (k, d) table.

    Merging it with a `DenseAccumulator` gives a dense one.
    """

    cdef object supports, counts, starts, pairs  # These are the arrays of a `SparseSums`.
    cdef Py_ssize_t words

    def __init__(self, Py_ssize_t k, Py_ssize_t d, Coordinates coordinates not None, int n_threads):
        self.prepare(np.zeros((k, sizeof(SumsHeader) // 8)), d, coordinates, n_threads)
        self.words = ceil_div(d, WORD)
        self.supports, self.counts = np.zeros((k, self.words), np.uint64), np.zeros(k, np.int64)
        self.starts = np.zeros(k + 1, np.int64)

    cdef make_room(self):
        """Set `starts` from `counts`, and allocate `pairs` without filling it."""
        self.counts.cumsum(out=self.starts[1:])
        self.pairs = np.empty((self.starts[self.k], 2))

    cdef SparseSums view(self) except *:
        """Return the arrays as the struct that the kernels take."""
        return SparseSums(
            headers=self.first_header, supports=<uint64_t*>address_of(self.supports),
            counts=<int64_t*>address_of(self.counts), starts=<int64_t*>address_of(self.starts),
            pairs=<double*>address_of(self.pairs),
        )

    def to_arrays(self):
        """Return the state as a dict of plain arrays, which `from_arrays` reads.

        Besides the headers, it has `n_columns` (k,) int64, the number of columns in each cluster's sum.
        `columns` (int32), `sums` and `sums_low` (float64) list those columns and the high and low parts of
        their sums, cluster by cluster. Each has the shape (n_columns.sum(),).
        """
        cdef SparseSums sums = self.view()
        cdef Py_ssize_t cluster, done = 0
        cdef int32_t[::1] columns = np.empty(self.counts.sum() + 8, np.int32)
        for cluster in range(self.k):
            support = sums.supports + cluster * self.words
            done += list_columns(support, support, self.words, &columns[done])
        # A merge drops the columns that have returned to zero, which leaves gaps between clusters.
        gaps = self.starts[:self.k] - (self.counts.cumsum() - self.counts)
        high, low = self.pairs[np.arange(done) + gaps.repeat(self.counts)].T.copy()
        return Accumulator.to_arrays(self) | {
            "n_columns": self.counts.copy(), "columns": columns.base[:done], "sums": high, "sums_low": low
        }

    @classmethod
    def from_arrays(cls, arrays, Py_ssize_t d, coordinates, n_threads=1):
        """Return an accumulator of d columns from the dict that `to_arrays` made, after checking its
        columns.
        """
        cdef SparseAccumulator loaded = cls(len(arrays["count"]), d, coordinates, n_threads)
        loaded.load_headers(arrays)
        loaded.counts[:] = arrays["n_columns"]
        loaded.make_room()
        loaded.pairs[:, 0], loaded.pairs[:, 1] = arrays["sums"], arrays["sums_low"]
        cdef const int32_t[::1] columns = np.array(arrays["columns"], np.int32)
        cdef SparseSums sums = loaded.view()
        cdef Py_ssize_t cluster, p
        if len(columns) != len(loaded.pairs) or loaded.counts.min() < 0:
            raise ValueError("n_columns does not match the columns of the sparse sums")
        for cluster in range(loaded.k):
            for p in range(sums.starts[cluster], sums.starts[cluster + 1]):
                if not (columns[p - 1] if p > sums.starts[cluster] else -1) < columns[p] < d:
                    raise ValueError(f"the columns of each sparse sum must rise, and be under {d}")
                sums.supports[cluster * loaded.words + columns[p] // <int>WORD] |= bit_of(columns[p])
        return loaded

    def to_dense(self):
        """Return a `DenseAccumulator` with the same sums."""
        cdef DenseAccumulator dense = DenseAccumulator(self.k, self.d, self.coordinates, self.n_threads)
        arrays = self.to_arrays()
        dense.table.fill(0)
        dense.load_headers(arrays | {"has_sums": 1})
        high, low = dense.column_sums()
        places = np.arange(self.k).repeat(self.counts), arrays["columns"]
        high[places], low[places] = arrays["sums"], arrays["sums_low"]
        return dense

    def decay(self, factor):
        """Multiply the weights of the rows so far by `factor`, which is one number or a (k,) array."""
        Accumulator.decay(self, factor)
        cdef const double[::1] factors = np.where(self.weights > 0, factor, 0.0)
        cdef SparseSums sums = self.view()
        cdef Py_ssize_t cluster, p
        for cluster in range(self.k):
            for p in range(2 * sums.starts[cluster], 2 * (sums.starts[cluster] + sums.counts[cluster])):
                sums.pairs[p] *= factors[cluster]

    def merge(self, Accumulator more not None):
        """Add another accumulator's sums to these, and return the result.

        The result is this accumulator, changed in place, unless the other is dense.
        """
        self.check_shape(more.k, more.d)
        if type(more) is not SparseAccumulator:
            return self.to_dense().merge(more)
        cdef SparseAccumulator joined = SparseAccumulator(self.k, self.d, self.coordinates, 1)
        cdef SparseSums first = self.view(), second = (<SparseAccumulator>more).view()
        cdef int64_t[::1] counts = joined.counts
        cdef Py_ssize_t cluster, words = self.words
        for cluster in range(self.k):
            counts[cluster] = count_columns(
                first.supports + cluster * words, second.supports + cluster * words, words
            )
        joined.make_room()
        cdef JoinJob job = JoinJob(first=first, second=second, joined=joined.view(), words=words)
        job.joined.headers = self.first_header
        clusters = share_clusters(self.k, len(joined.pairs))
        self.is_inexact = run(kernels.join_sums, &job, clusters, self.n_threads) > 0
        self.supports, self.counts = joined.supports, joined.counts
        self.starts, self.pairs = joined.starts, joined.pairs
        self.n_moved += more.n_moved
        return self

    def grand_mean(self):
        """Return the weighted mean of all rows as (d,) float64, with the columns' scale multiplied back in.
        """
        arrays, weights = self.to_arrays(), self.weights
        sums = np.where((weights > 0).repeat(self.counts), arrays["sums"] + arrays["sums_low"], 0.0)
        mean = np.bincount(arrays["columns"], sums, self.d) / weights.sum()
        return mean if self.coordinates.divisors is None else mean * self.coordinates.divisors

    def update(self, centers):
        """Return the clusters' means as a read-only array with the shape (k, d) and type of `centers`.

        An empty cluster keeps its center. From here on, the stored costs are measured from the new centers.
        """
        self.check_shape(centers.shape[0], centers.shape[1])
        cdef SparseLayout old = layout_for(centers, self.coordinates, self.n_threads)
        means = np.zeros(centers.shape, centers.dtype)
        cdef SparseLayout new = SparseLayout(means, self.coordinates)
        new.moved_from, new.squared_moves = weakref.ref(centers), np.zeros(self.k)
        cdef SparseMeansJob job = SparseMeansJob(
            sums=self.view(), old=old.view, new=new.view, squared_moves=<double*>address_of(new.squared_moves)
        )
        clusters = share_clusters(self.k, len(self.pairs) + centers.size / WORD)
        self.max_inertia = max(self.max_inertia, self.inertia)
        run(kernels.move_to_sparse_means, &job, clusters, self.n_threads)
        new.remember(self.coordinates)
        means.setflags(False)
        return means

    def largest_move(self, before, after):
        """Return the largest distance between a center of `before` and the same center of `after`, both (k,
        d).

        Neither array is copied. If `update` made `after` from `before`, the moves that it recorded are
        used.
        """
        cdef SparseLayout old, new = layout_for(after, self.coordinates, 1)
        cdef SparseMeansJob job
        squared = new.squared_moves
        if new.moved_from is None or new.moved_from() is not before:
            old, squared = layout_for(before, self.coordinates, 1), np.empty(new.view.k)
            job.old, job.new, job.squared_moves = old.view, new.view, <double*>address_of(squared)
            run(kernels.sparse_moves, &job, stripes_of(new.view.k, 1), 1)
        return float(np.sqrt(squared.max()))


def accumulate(SparsePoints points not None, weights, centers, before, labels, bint afresh):
    """Return a `SparseAccumulator` of the change in the sums from the labels `before` to `labels`.

    If `before` is None or `afresh` is set, it holds the sums of all rows instead. Both label arrays are
    (n,) int32, `weights` is (n,) float64 or None, and `centers` is (k, d).
    """
    cdef SparseLayout layout = points.layout(centers)
    cdef Py_ssize_t k = layout.view.k
    cdef SparseAccumulator sums = SparseAccumulator(
        k, points.view.d, points.coordinates, points.values.n_threads
    )
    sums.n_moved = len(labels) if before is None else np.count_nonzero(before != labels)
    postings, starts = group_by_label(labels, k, weights, None, None if afresh else before)
    cdef SparseSumJob job = SparseSumJob(
        rows=&points.view, centers=layout.view, weights=<double*>address_of(weights),
        postings=<Py_ssize_t*>address_of(postings), starts=<Py_ssize_t*>address_of(starts), sums=sums.view(),
    )
    clusters = share_clusters(k, len(postings) * points.row_work)
    run(kernels.mark_postings, &job, clusters, sums.n_threads)
    sums.make_room()
    job.sums = sums.view()
    run(kernels.sum_sparse_rows, &job, clusters, sums.n_threads)
    return sums
