"""The jobs that move centres: running sums and their means, and medians."""

from libc.stdint cimport int32_t

from kmeans_fast.kernels.rows.jobs cimport CentersView, RowsView
from kmeans_fast.kernels.task cimport Stripes


cdef struct SumsHeader:
    # One cluster. In memory it is followed by two padded rows: the high and the low parts of
    # the weighted sum of its rows.
    double count  # of rows with positive weight
    double weight, weight_low
    double cost  # the weighted sum of squared distances to its centre
    double max_row_cost  # the largest squared distance of a row as it entered
    double removed_weight  # of the rows that have left
    double rounding_error  # No column's sum is off by more than this. It is 0 while all are exact.
    double has_sums  # 0 while the two rows are uninitialised
    double[8] padding  # to whole cache lines

cdef struct SumJob:
    RowsView* rows
    CentersView centers
    const double* weights  # or NULL
    const int32_t* before  # or NULL, if no row had a label
    const int32_t* labels
    bint afresh  # count every row, not only those that moved
    Stripes stripes, clusters  # a task is one stripe of rows and one range of clusters
    Py_ssize_t slice_start, slice_length  # the rows of each stripe that this run covers
    SumsHeader* headers  # k for each stripe

cdef struct MergeJob:
    SumsHeader* target
    SumsHeader* sources
    Py_ssize_t n_sources, k, d, width

cdef struct MeansJob:
    SumsHeader* headers
    CentersView old, new
    RowsView* old_stored
    RowsView* new_stored

cdef struct MedianJob:
    RowsView* rows
    const double* weights  # or NULL
    const Py_ssize_t* members  # row numbers, cluster after cluster
    const Py_ssize_t* starts  # k + 1 places in `members`
    Stripes columns  # a task is one of these stripes, in one cluster
    double* medians  # k rows of d, which come in as guesses; a cluster without members keeps its own


cdef inline SumsHeader* header_of(SumsHeader* headers, Py_ssize_t index, Py_ssize_t width) noexcept nogil:
    return <SumsHeader*>(<double*>headers + index * (sizeof(SumsHeader) // 8 + 2 * width))


cdef inline double* sums_of(SumsHeader* header) noexcept nogil:
    return <double*>(header + 1)
