"""Dense rows and centres as the kernels see them, and the job of reading them."""

from kmeans_fast.kernels.distance.norms cimport Norm


cdef enum:
    CANONICAL_LANES = 8  # float64 rows are padded with zeros to a multiple of this
    WIDEST_VECTOR = 16  # and float32 rows to a multiple of this
    MAX_INSERTED = 64  # nearest centres that the kernels rank, in quadratic time
    LEAD_BYTES = 4096  # rows are fetched this far ahead, which doubles what memory delivers

cdef enum Number:
    FLOAT32, FLOAT64, FLOAT16, LONG_DOUBLE, BOOL
    INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64

cdef struct RowsView:
    const char* data
    Py_ssize_t n, d
    Py_ssize_t width  # d, padded to CANONICAL_LANES
    Py_ssize_t row_step, column_step, itemsize  # in bytes
    Py_ssize_t lead  # LEAD_BYTES, in rows
    Number number
    bint swapped
    bint in_columns  # whether it is the columns that are packed, as in Fortran and in frames
    const double* divisors  # padded with ones, or NULL
    bint unit  # whether rows are read at length one
    Norm norm
    bint may_be_out_of_range  # set by a kernel that met a value which may be out of range

cdef struct CentersView:
    double* values  # k rows of `width`
    Py_ssize_t k, width
    Norm norm

cdef struct ReadJob:
    RowsView* rows
    void* out  # the kernel says what it holds
