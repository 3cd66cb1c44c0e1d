"""The jobs that move centers: those for running sums and their means, and the one for medians.

A table of sums has one record for each cluster. A record is a `SumsHeader` followed by two padded rows, which
are the high and the low parts of the weighted sum of the cluster's rows (see sums.pxi).
"""

from libc.stdint cimport int32_t

from kmeans_fast.kernels.rows.jobs cimport CentersView, RowsView
from kmeans_fast.kernels.task cimport Stripes


cdef struct SumsHeader:
    double count  # This counts the cluster's rows of positive weight.
    double weight, weight_low  # These are the high and the low part of the total weight.
    double cost  # This is the weighted sum of the rows' squared distances to the center.
    double max_row_cost  # This is the largest squared distance that any row had when it entered.
    double removed_weight  # This is the total weight of the rows that have left.
    double rounding_error  # No column's sum is off by more than this. It is 0 while all are exact.
    double has_sums  # It is 0 while the two rows of sums are uninitialized.
    double[8] padding  # This fills the header to whole cache lines.

cdef struct SumJob:
    RowsView* rows
    CentersView centers
    const double* weights  # In, (n,), or NULL.
    const int32_t* before  # In, (n,): the previous labels; or NULL if there were none.
    const int32_t* labels  # In, (n,).
    bint afresh  # If it is set, every row is summed, and not only those that moved.
    Stripes stripes, clusters  # A task covers one stripe of rows and one range of clusters.
    Py_ssize_t slice_start, slice_length  # One run covers only this slice of each stripe's rows.
    SumsHeader* headers  # Out, (stripes.count, k) records. Later slices add to the first.

cdef struct MergeJob:
    SumsHeader* target  # In and out, (k,) records.
    SumsHeader* sources  # In, (n_sources, k) records.
    Py_ssize_t n_sources, k, d, width

cdef struct DecayJob:
    SumsHeader* headers  # In and out, (k,) records.
    const double* factors  # In, (k,).
    Py_ssize_t width

cdef struct MeansJob:
    SumsHeader* headers  # In, (k,) records. Their costs are updated.
    CentersView old, new  # In and out respectively, (k, width).
    RowsView* old_stored  # In, (k, d): the old centers as they are stored.
    RowsView* new_stored  # Out, (k, d): the new centers, in float32 or float64.

cdef struct MedianJob:
    RowsView* rows
    const double* weights  # In, (n,), or NULL.
    const Py_ssize_t* members  # In, (starts[k],): the row numbers, cluster by cluster.
    const Py_ssize_t* starts  # In, (k + 1,): where each cluster starts in `members`, and then the end.
    Stripes columns  # A task covers one of these stripes of columns, in one cluster.
    double* medians  # In and out, (k, d). They come in as guesses, which an empty cluster keeps.


cdef inline SumsHeader* header_of(SumsHeader* headers, Py_ssize_t index, Py_ssize_t width) noexcept nogil:
    """Return the header of record number `index` in the table that starts at `headers`."""
    return <SumsHeader*>(<double*>headers + index * (sizeof(SumsHeader) // 8 + 2 * width))


cdef inline double* sums_of(SumsHeader* header) noexcept nogil:
    """Return the sums that follow a header, of shape (2, width): the high parts and then the low parts."""
    return <double*>(header + 1)
