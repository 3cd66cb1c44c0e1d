"""Sparse rows, the centers as the sparse kernels see them, and those kernels' jobs.

In the shapes, there are n rows, d columns, k centers and nnz stored values. A support is a set of columns,
outside which a center or a sum is zero. It is stored as `words` 64-bit words, with a bit for each column.

`Matrix` is a CSR matrix in which each row's columns rise. `Squares` and `CenterStats` hold what a row needs
to know of a center beyond the row's own columns (see canonical.pxi). `Panel` holds the centers as 16-bit
integers (see int16_filter.pxi). `SparseSums` holds each cluster's weighted sum of rows on its support (see
sums.pxi).
"""

from libc.stdint cimport int32_t, int64_t, uint64_t

from kmeans_fast.kernels.rows.jobs cimport RowsView
from kmeans_fast.kernels.task cimport count_bits
from kmeans_fast.kernels.update.jobs cimport SumsHeader


cdef extern from * nogil:
    int first_bit "__builtin_ctzll"(uint64_t)

cdef enum:
    WORD = 64  # One word of a support covers this many columns.

cdef struct Matrix:
    RowsView values  # In, (1, nnz): all stored values, as one long row.
    const void* starts  # In, (n + 1,): SciPy's `indptr`.
    const void* columns  # In, (nnz,): SciPy's `indices`.
    bint wide  # If this is set, those two arrays are int64, and otherwise int32.
    Py_ssize_t n, d
    const double* divisors  # In, (d,), or NULL: each column's scale.
    bint unit  # If this is set, rows are normalized to length one.
    bint may_be_out_of_range  # Kernels set this on meeting a value that may be NaN, infinite or too large.

cdef struct Squares:
    double high  # This is the exact sum of the squares' high parts.
    double low  # This is the sum of their low parts.
    double noise  # This is the sum of the low parts' magnitudes.

cdef struct CenterStats:
    double shrink, stretch  # Their product scales the center to length one. Both are 1 unless `unit` is set.
    double largest  # This is the largest magnitude of a coordinate.
    double grid  # This is twice the squared length. Adding it to a square rounds that to its high part.
    Squares squares

cdef struct SparseCenters:
    char* stored  # In, (k, d). Out for the new centers of an update.
    bint single  # If this is set, the centers are float32, and otherwise float64.
    Py_ssize_t k, d, words
    const double* divisors  # In, (d,), or NULL: each column's scale.
    bint unit  # If this is set, centers are normalized to length one as they are read.
    uint64_t* supports  # In or out, (k, words): the columns where each center is not zero.
    CenterStats* stats  # In or out, (k,).

cdef struct Panel:
    short* levels  # In or out, (d, width): the centers by column, each in multiples of its own step.
    Py_ssize_t width  # This is k, rounded up to a multiple of two float32 vectors.
    double* steps  # In or out, (width,).
    double* below  # In or out, (width,): each center's squared length, a little too low.
    double* above  # In or out, (width,): the same, a little too high.

cdef struct SparseJob:
    Matrix* rows
    SparseCenters centers
    Panel panel  # If its `levels` is NULL, nothing is filtered and every distance is computed.
    int32_t* labels  # In or out, (n,), or NULL.
    const double* caps  # In, (n,): an upper limit on each row's cost.
    double* columns  # In or out, (d, CANONICAL_LANES): the centers from `first_center` on, transposed.
    Py_ssize_t first_center
    double* out  # Out; each kernel gives the shape.

cdef struct SparseSums:
    SumsHeader* headers  # In and out, (k,).
    uint64_t* supports  # In and out, (k, words).
    int64_t* counts  # In and out, (k,): the number of columns in each support.
    const int64_t* starts  # In, (k + 1,): where each cluster starts in `pairs`.
    double* pairs  # In and out, (starts[k], 2): a high and a low part for each column of each support.

cdef struct SparseSumJob:
    Matrix* rows
    SparseCenters centers
    const double* weights  # In, (n,), or NULL.
    # In, (starts[k],), by cluster: a row that enters, or ~row for one that leaves.
    const Py_ssize_t* postings
    const Py_ssize_t* starts  # In, (k + 1,): where each cluster starts in `postings`.
    SparseSums sums

cdef struct JoinJob:
    SparseSums first, second, joined
    Py_ssize_t words

cdef struct SparseMeansJob:
    SparseSums sums
    SparseCenters old, new
    double* squared_moves  # Out, (k,): zeros at first.


cdef inline Py_ssize_t index_at(const void* indices, bint wide, Py_ssize_t place) noexcept nogil:
    """Return entry `place` of an array that is int64 if `wide` is set, and otherwise int32."""
    return (<const int64_t*>indices)[place] if wide else (<const int32_t*>indices)[place]


cdef inline Py_ssize_t count_columns(const uint64_t* a, const uint64_t* b, Py_ssize_t words) noexcept nogil:
    """Return how many columns are in either of the supports `a` and `b`, both (words,)."""
    cdef Py_ssize_t count = 0
    for word in range(words):
        count += count_bits(a[word] | b[word])
    return count


cdef inline Py_ssize_t list_columns(
    const uint64_t* a, const uint64_t* b, Py_ssize_t words, int32_t* columns
) noexcept nogil:
    """List in rising order the columns that are in `a` or `b`, both (words,), and return their number.

    `columns` must have room for eight entries more than that.
    """
    cdef Py_ssize_t count = 0
    cdef uint64_t rest
    for word in range(words):
        rest = a[word] | b[word]
        end = count + count_bits(rest)
        # Columns are taken eight at a time, so that the loop's end is seldom mispredicted.
        while rest:
            for _ in range(8):
                columns[count] = word * WORD + first_bit(rest | <uint64_t>1 << (WORD - 1))
                rest &= rest - 1
                count += 1
        count = end
    return count


cdef inline uint64_t bit_of(uint64_t column) noexcept nogil:
    """Return the bit that stands for a column within its word."""
    return <uint64_t>1 << (column % WORD)


cdef inline bint holds(const uint64_t* support, uint64_t column) noexcept nogil:
    return support[column // WORD] >> (column % WORD) & 1


cdef inline void drop_column(uint64_t* support, uint64_t column) noexcept nogil:
    support[column // WORD] &= ~bit_of(column)
