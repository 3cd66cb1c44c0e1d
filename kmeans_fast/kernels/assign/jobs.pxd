"""The jobs of the float32 and int8 filters, and those of size limits."""

from libc.stdint cimport int8_t, int32_t, int64_t

from kmeans_fast.kernels.distance.jobs cimport Nearest
from kmeans_fast.kernels.distance.norms cimport Norm
from kmeans_fast.kernels.rows.jobs cimport CentersView, RowsView


cdef struct Centering:
    # Filters see (row - origin) * scale, in float32. Bounds are distances in those units.
    double* origin
    float* float_origin  # the same numbers; or NULL, if float32 may not hold them
    double scale  # a power of two
    Py_ssize_t width  # d, padded to WIDEST_VECTOR
    float gamma  # bounds the relative error of a float32 sum of d products
    float floor  # covers underflow, in the filters and in the canonical distance
    float range_limit  # a row with a squared length of this or more is not filtered
    Norm norm

cdef struct OriginJob:
    RowsView* rows
    Centering* centering

cdef struct Scan:
    # What both filters are given.
    RowsView* rows
    Centering centering
    CentersView centers
    CentersView previous  # the centres that the bounds describe; no values if there are none
    float* drifts  # for each centre, at least how far it has moved since
    const int32_t* before  # the labels that the bounds describe, or NULL
    int32_t* labels
    float* upper  # for each row, at least the distance to its centre; or NULL
    float* lower  # at most the distance to any other centre (of each group)
    int64_t examined  # the rows that bounds did not settle
    int64_t rechecked  # the canonical distances that the filter left to compute

cdef struct Neighbourhood:
    float own_drift
    float near_drift  # the largest among the other centres that are not far
    float far  # at most the distance to any far centre
    float nearest  # at most the distance to any other centre

cdef struct FloatScan:
    Scan scan
    float* by_row  # k + 1 rows of d; the last is zero, and fills up short lists
    float* by_column  # panels of WIDEST_VECTOR centres, column by column
    float* norms  # squared, padded with infinity
    float* reaches  # for each centre, where "far" begins
    Neighbourhood* neighbourhoods
    int32_t* all_centers  # 0 to k - 1, filled up with k
    int32_t* pivots  # some centres from all over, among which a row finds a first guess
    Py_ssize_t n_pivots
    bint by_cluster

cdef struct ShortlistJob:
    FloatScan* filter
    Nearest ranking

cdef struct Quantized:
    # A row is nearly step * its bytes.
    float step
    float squared_norm  # the squared length of that, less the slack for float32
    float error  # at least its distance from the true row
    float length  # at most the true row's length, and nearly that
    int32_t total  # the sum of the bytes

cdef struct ByteRows:
    int8_t* bytes  # rows of `width`; or NULL, where they are not kept
    Quantized* headers
    Py_ssize_t width  # d, padded to four
    bint filled

cdef struct ByteCenters:
    # Centres lie in slots, ordered so that neighbours share a panel and a group.
    int8_t* by_row  # rows of `width`, padded with zeros to whole vectors
    Py_ssize_t width
    int8_t* panels  # four columns of each centre of a panel in turn
    float* steps
    float* norms
    float* errors
    float* lengths

cdef struct ByteScan:
    Scan scan
    ByteRows cache
    ByteCenters packed
    const int32_t* center_in  # by slot
    const int32_t* slot_of  # by centre
    Py_ssize_t n_groups, group_slots
    float* group_drifts

cdef struct PriceFilter:
    Centering centering  # only its origin, scale and width are set
    const float* by_row  # the centres: rows of d, filled up with zeros; NULL for no filter
    const float* prices  # each less its slack; padded with infinity
    const float* slacks  # the errors that do not depend on the row
    double to_cost  # from a squared distance here

cdef struct PriceJob:
    RowsView* rows  # or NULL, if the costs are given
    CentersView centers
    const double* panels  # the centres again: eight at a time, column by column
    double* costs  # k for each row: given to `choose_cheapest`, or made by `listed_costs`
    const Py_ssize_t* listed
    const double* weights  # or NULL
    const double* prices  # padded with infinity
    int32_t* labels
    double* margins  # the second choice is dearer by at least this
    PriceFilter filter

cdef struct RelaxJob:
    # One number for each node, padded with infinity. A reached node's are infinite too.
    Py_ssize_t n_nodes
    double* distances
    const double* prices
    const double* penalties  # zero for a node that is short, and infinity for the others
    const double* steps  # the costs of going on from the node just reached
    double distance, price  # of that node
