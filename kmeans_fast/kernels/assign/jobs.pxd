"""The jobs of the float32 and int8 filters, and those of size limits.

There are n rows, d columns and k centers. "In" marks an array that kernels only read, and "Out" one that
they write. The terms are explained in centering.pxi and in the file of each algorithm.
"""

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from kmeans_fast.kernels.distance.jobs cimport Nearest
from kmeans_fast.kernels.distance.norms cimport Norm
from kmeans_fast.kernels.rows.jobs cimport CentersView, RowsView
from kmeans_fast.kernels.task cimport Stripes


cdef struct Centering:
    # The filters see (row - origin) * scale, in float32. All bounds are distances in those units.
    double* origin  # Out of find_origin, then in, (width,).
    float* float_origin  # The same in float32, (width,), or NULL if float32 may not hold it.
    double scale  # This is a power of two, so scaling is exact.
    Py_ssize_t width  # This is d, rounded up to a multiple of MAX_LANES.
    float gamma  # A float32 sum of d products errs by at most this times the sum of their magnitudes.
    float error_factor  # This multiplies the int8 rounding errors. It is one, except in tests.
    float floor  # This distance covers underflow, in the filters and in the canonical distance.
    float range_limit  # A row whose squared length reaches this is out of range, and is not filtered.
    Norm norm

cdef struct OriginJob:
    RowsView* rows  # In, (n, d).
    Centering* centering  # Its two origins are written.

cdef struct Scan:
    # Both filters are given these fields.
    RowsView* rows  # In, (n, d).
    Centering centering
    CentersView centers
    CentersView previous  # The bounds describe these centers. Their `values` are NULL if there are none.
    float* drifts  # Out of packing, then in, (k,) and padding. Upper bounds on how far the centers moved.
    const int32_t* before  # In, (n,). The labels that the bounds describe, or NULL if there are no bounds.
    int32_t* labels  # Out, (n,).
    float* upper  # In and out, (n,), or NULL. Upper bounds on the distance to each row's own center.
    float* lower  # In and out, (n,) or (n, n_groups), or NULL. Lower bounds for the other centers.
    int64_t examined  # Tasks add the number of rows that their bounds did not settle.
    int64_t rechecked  # Tasks add the number of distances that they computed to settle doubts.

cdef struct Neighborhood:
    float own_drift  # This is how far the center itself has moved, at most.
    float near_drift  # This is the largest drift among the other centers that are near it.
    float far  # This is a lower bound on its distance to any center that is not near.
    float nearest  # This is a lower bound on its distance to any other center.

cdef struct FloatScan:
    Scan scan
    float* by_row  # Out of pack_floats, (k + 1, d). The centers, then a zero row for the origin and padding.
    float* by_column  # Out of pack_floats, (panels, d, MAX_LANES). The centers, transposed in panels.
    float* norms  # Out of pack_floats, (k,), padded with infinity. The centers' squared lengths.
    float* reaches  # In, (k,). The distance within which other centers count as near each center.
    Neighborhood* neighborhoods  # Out of bound_neighborhoods, then in, (k,).
    float* separations  # Out of bound_neighborhoods, then in, (k, k + MAX_LANES); or NULL if not kept.
    int32_t* all_centers  # In, (k + MAX_LANES,). The numbers 0 to k - 1, padded with k.
    int32_t* pivots  # In, (n_pivots,). Evenly spaced center indices, among which a row finds a first guess.
    Py_ssize_t n_pivots
    RowsView cache  # In and out, (n, d). The centered rows in float32, unless its `data` is NULL.
    bint fills_cache  # This says whether the pass must write the cache before it reads it.
    bint by_cluster  # This says whether to sort the rows by cluster and use neighbor lists.

cdef struct ShortlistJob:
    FloatScan* filter  # In. Its centers must have been packed.
    Nearest ranking  # Out, (n, ranking.count).

cdef struct Quantized:
    # This describes a point x, which is approximated by x' = step * its bytes.
    float step
    float squared_norm  # This is |x'|^2 * (1 - BYTE_SLACK), which allows for float32 errors.
    float error  # This is an upper bound on |x - x'|.
    float length  # This is a tight lower bound on |x|.

cdef struct ByteRows:
    int8_t* bytes  # Out until filled, then in, (n, width). The quantized rows, or NULL for no cache.
    Quantized* headers  # Likewise, (n,).
    Py_ssize_t width  # This is d, rounded up to a multiple of four.
    bint filled  # This says whether the cache holds every row, under the present centering.

cdef struct ByteCenters:
    # Packing writes these arrays. They are indexed by slot, of which there are k, and some for padding.
    int8_t* by_row  # The quantized centers, (k, width), padded with zeros to whole vectors.
    Py_ssize_t width
    int32_t* offsets  # What to add to a dot product with `by_row`, to take out the rows' bias, (k,).
    int8_t* panels  # The same centers in the layout of byte_dots.pxi, (slots, slot_bytes).
    Py_ssize_t slot_bytes
    Quantized* headers  # Their steps, lengths and errors, (slots,).
    float* fields  # The same numbers, with one array for each field, (4, slots).
    Py_ssize_t slots

cdef struct Components:
    # components.pxi finds this basis for k centers of d columns, and heads.pxi filters with it.
    const Centering* centering
    const ByteCenters* centers  # In.
    Py_ssize_t k, d
    Py_ssize_t count  # The basis has this many vectors: a multiple of 32 up to 256.
    double* vectors  # Out of sketch_components, then in, (count, centering.width).
    ByteCenters basis  # Out of pack_components, then in. Each of its `count` slots holds a vector.
    ByteCenters heads  # Out of pack_heads, then in. These are the centers' `count` coordinates in the basis.
    float reach_factor  # This multiplies the reaches. It is one, except in tests.

cdef enum:
    QUERY_ROWS = 64  # This many queries share the cost of fetching a panel from memory.
    STEP_CLASSES = 48  # A row's pair bounds count in steps of 2**c, for some c below this.

cdef struct PairScale:
    float base
    int32_t step_class

cdef struct PairBounds:
    # elkan.pxi explains these.
    uint8_t* codes  # In and out, (n, width), or NULL if the bounds are Yinyang's.
    PairScale* scales  # In and out, (n,).
    uint8_t* decrements  # Out of pack_bytes, then in, (STEP_CLASSES, width). The drifts, in whole steps.
    double* remainders  # In and out, (k, STEP_CLASSES). The fractions of a step that are still owed.
    Py_ssize_t width  # This is k, rounded up to a multiple of CACHE_LINE.
    Py_ssize_t max_singles  # A row with more centers due than this is measured against all of them.
    int64_t singles  # Tasks add the number of distances that they computed outside panels.

cdef struct ByteScan:
    Scan scan
    ByteRows cache
    ByteCenters packed
    const int32_t* center_in  # In, (k,). The center in each slot. Neighbors share a group of slots.
    const int32_t* slot_of  # In, (k,). The slot of each center.
    Py_ssize_t n_groups, group_slots  # Each group is a run of `group_slots` slots. The last may be short.
    float* centered  # Out of pack_bytes, then in, (k, centering.width). The centers in float32, by slot.
    float* group_drifts  # In, (n_groups,). The largest drift in each group.
    PairBounds pairs

cdef struct ByteIndex:
    # A model's centers, quantized once for all queries. Center c is in slot c.
    RowsView* stored  # In, (k, d). The centers as they are stored.
    Centering centering
    ByteCenters packed

cdef struct QueryJob:
    ByteIndex* index
    RowsView* rows  # In, (n, d).
    Stripes stripes  # These cut the rows. Each stripe has one task for each part of the centers.
    Py_ssize_t n_parts
    Nearest ranking  # Out, (n * n_parts, ranking.count). With NULL costs, only the labels are wanted.
    bint halved  # This asks for `cost_of` unit rows.
    const Components* components  # In, or NULL. These may be given only if ranking.count is one.
    int64_t singles  # Tasks add the number of centers that the leading components did not rule out.

cdef struct PriceFilter:
    Centering centering  # Only its origin, scale and width are set.
    const float* by_row  # In, (k, d), padded with rows of zeros. The centers, or NULL for no filter.
    const float* prices  # In, (k,), padded with infinity. Each center's price minus its slack.
    const float* slacks  # In, (k,). Bounds on the errors that do not depend on the row.
    double to_cost  # This factor converts a centered squared distance to a cost.

cdef struct PriceJob:
    RowsView* rows  # In, (n, d), or NULL if the costs are given.
    CentersView centers
    const double* panels  # In, (ceil(k / 8), centers.width, 8). The centers, transposed in panels.
    double* costs  # In for choose_cheapest without rows, (n, k). Out for listed_costs, (listed rows, k).
    const Py_ssize_t* listed  # In, (listed rows,). The rows whose costs listed_costs computes.
    const double* weights  # In, (n,), or NULL if all are one.
    const double* prices  # In, (k,), padded with infinity.
    int32_t* labels  # Out, (n,).
    double* margins  # Out, (n,). Lower bounds on how much more each row's second choice costs.
    PriceFilter filter

cdef struct RelaxJob:
    # Distances and prices are infinite in the padding, and for the nodes that have already been reached.
    Py_ssize_t n_nodes
    double* distances  # In and out, (n_nodes,). The shortest distance found so far to each node.
    const double* prices  # In, (n_nodes,).
    const double* penalties  # In, (n_nodes,). Zero for a node that is short of rows, otherwise infinity.
    const double* steps  # In, (n_nodes,). The cost of going on to each node from the one just reached.
    double distance, price  # These belong to the node just reached.
