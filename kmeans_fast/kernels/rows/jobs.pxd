"""The kernels' views of dense rows and centers, and the jobs of reading and copying rows.

In the shapes that kernels give, n is the number of rows, k the number of centers and d the number of columns.
`width` is d rounded up to a multiple of CANONICAL_LANES. A padded row is `width` doubles, with zeros after
the first d. A unit row is one that is normalized to length one as it is read.
"""

from kmeans_fast.kernels.distance.norms cimport Norm


cdef enum:
    CANONICAL_LANES = 8  # Rows of float64 are padded with zeros to a multiple of this.
    MAX_LANES = 16  # Rows of float32 are padded to a multiple of this.
    LEAD_BYTES = 4096  # Rows are prefetched this far ahead, which doubles the rate that memory delivers.

cdef enum Number:
    FLOAT32, FLOAT64, FLOAT16, LONG_DOUBLE, BOOL
    INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64

cdef struct RowsView:
    const char* data  # In, (n, d), with the strides below.
    Py_ssize_t n, d
    Py_ssize_t width  # This is d, rounded up to a multiple of CANONICAL_LANES.
    Py_ssize_t row_step, column_step, itemsize  # These are in bytes.
    Py_ssize_t lead  # The kernels prefetch this many rows ahead.
    Number number
    bint swapped  # It is true if the byte order is not the processor's.
    bint in_columns  # It is true if each column is contiguous, as in Fortran order and in a DataFrame.
    const double* divisors  # In, (width,), padded with ones; or NULL. Each column is divided by its own.
    bint unit  # It is true if rows are normalized to length one as they are read.
    Norm norm
    bint may_be_out_of_range  # A kernel sets this if it meets what may be NaN, infinite or too large.

cdef struct CentersView:
    double* values  # In, unless the job says otherwise, (k, width).
    Py_ssize_t k, width
    Norm norm

cdef struct ReadJob:
    RowsView* rows
    void* out  # Out. Each kernel gives the type and the shape.

cdef struct GatherJob:
    RowsView* rows
    const Py_ssize_t* numbers  # In, (m,): the rows to copy; or NULL for all of them.
    char* out  # Out, (m, d), in C order and in the rows' own type.
