"""Sparse rows, the centres as those meet them, and their jobs."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from kmeans_fast.kernels.rows.jobs cimport RowsView
from kmeans_fast.kernels.task cimport count_bits
from kmeans_fast.kernels.update.jobs cimport SumsHeader


cdef extern from * nogil:
    int first_bit "__builtin_ctzll"(uint64_t)

cdef enum:
    WORD = 64  # a set of columns is a row of words, with a bit for each column

cdef struct Matrix:
    # CSR, in which each row's columns rise.
    RowsView values  # all that are stored, as one long row
    const void* starts
    const void* columns
    bint wide  # whether those two have 64 bits
    Py_ssize_t n, d
    const double* divisors  # or NULL
    bint unit
    bint may_be_out_of_range

cdef struct Squares:
    # A sum of squares, each split in two.
    double high  # exact
    double low
    double noise  # the sum of the low parts' magnitudes

cdef struct CenterStats:
    # What a row needs to know of a centre beyond the row's own columns.
    double shrink, stretch  # their product brings it to length one; both 1 for the Euclidean metric
    double largest  # magnitude of a coordinate
    double grid  # twice its squared length. Adding this rounds a square to its high part.
    Squares squares

cdef struct SparseCenters:
    char* stored  # k x d
    bint single  # whether they are float32
    Py_ssize_t k, d, words
    const double* divisors  # or NULL
    bint unit
    uint64_t* supports  # for each centre, the columns where it is not zero
    CenterStats* stats

cdef struct Panel:
    # The centres by column, each as a multiple of its own step.
    short* levels  # d x width
    Py_ssize_t width  # k, padded to two vectors
    double* steps
    double* below  # each squared length, a little too low
    double* above  # and a little too high

cdef struct SparseJob:
    Matrix* rows
    SparseCenters centers
    Panel panel  # without levels, every distance is canonical
    int32_t* labels
    const double* caps
    double* columns  # for each, CANONICAL_LANES coordinates: of the centres from `first_center`
    Py_ssize_t first_center
    double* out

cdef struct SparseSums:
    # Each cluster's weighted sum of rows, at the columns where it may not be zero.
    SumsHeader* headers
    uint64_t* supports
    int64_t* counts  # of each support
    const int64_t* starts  # of each cluster in `pairs`
    double* pairs  # a high and a low part for each column

cdef struct SparseSumJob:
    Matrix* rows
    SparseCenters centers
    const double* weights  # or NULL
    const Py_ssize_t* postings  # cluster by cluster: a row that enters, or ~row for one that leaves
    const Py_ssize_t* starts  # of each cluster in `postings`
    SparseSums sums

cdef struct JoinJob:
    SparseSums first, second, joined
    Py_ssize_t words

cdef struct SparseMeansJob:
    SparseSums sums
    SparseCenters old, new
    double* squared_moves  # zeros at first


cdef inline Py_ssize_t index_at(const void* indices, bint wide, Py_ssize_t place) noexcept nogil:
    return (<const int64_t*>indices)[place] if wide else (<const int32_t*>indices)[place]


cdef inline Py_ssize_t count_columns(const uint64_t* a, const uint64_t* b, Py_ssize_t words) noexcept nogil:
    """In either set."""
    cdef Py_ssize_t count = 0
    for word in range(words):
        count += count_bits(a[word] | b[word])
    return count


cdef inline Py_ssize_t list_columns(
    const uint64_t* a, const uint64_t* b, Py_ssize_t words, int32_t* columns
) noexcept nogil:
    """Those in either set, rising. It may write eight more."""
    cdef Py_ssize_t count = 0
    cdef uint64_t rest
    for word in range(words):
        rest = a[word] | b[word]
        end = count + count_bits(rest)
        # Eight at a time, so that the loop's end is seldom mispredicted.
        while rest:
            for _ in range(8):
                columns[count] = word * WORD + first_bit(rest | <uint64_t>1 << (WORD - 1))
                rest &= rest - 1
                count += 1
        count = end
    return count


cdef inline uint64_t bit_of(uint64_t column) noexcept nogil:
    return <uint64_t>1 << (column % WORD)


cdef inline bint holds(const uint64_t* support, uint64_t column) noexcept nogil:
    return support[column // WORD] >> (column % WORD) & 1


cdef inline void drop_column(uint64_t* support, uint64_t column) noexcept nogil:
    support[column // WORD] &= ~bit_of(column)
