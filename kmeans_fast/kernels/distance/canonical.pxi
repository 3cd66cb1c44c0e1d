"""The canonical distance: the float64 computation that decides every label.

Its order of operations is fixed, so that every instruction set gives the same bits. There are eight partial
sums, called lanes. Column j adds its squared difference to lane j % 8, in increasing order of j. The upper
half of the lanes is then added to the lower half, three times, which leaves one number. Other norms keep this
order, but take their terms and their way of combining them from norms.pxi.

Unless a function says otherwise, each row that it takes is a padded row, of shape (width,).
"""

# Needs: distance/norms.pxi, rows/numbers.pxi.

cdef enum:
    PARTS = CANONICAL_LANES // DOUBLE_LANES  # It takes this many vectors to hold the eight lanes.


cdef inline double fold_terms(vd* lanes, Norm norm) noexcept nogil:
    """Combine the eight lanes, held in the PARTS vectors of `lanes`, into one cost. It may overwrite them."""
    if PARTS == 4:
        lanes[0], lanes[1] = combine(lanes[0], lanes[2], norm), combine(lanes[1], lanes[3], norm)
    return combine_lanes(combine(lanes[0], lanes[1], norm) if PARTS > 1 else lanes[0], norm)


cdef inline double fold_lanes(vd* lanes) noexcept nogil:
    """Return the plain sum of the eight lanes, which it overwrites."""
    return fold_terms(lanes, L2)


cdef inline vd fold_places(const vd* sums, Norm norm) noexcept nogil:
    """Do what `fold_terms` does for a vector of costs at once. `sums`, (8,), has a vector for each lane."""
    even = combine(combine(sums[0], sums[4], norm), combine(sums[2], sums[6], norm), norm)
    odd = combine(combine(sums[1], sums[5], norm), combine(sums[3], sums[7], norm), norm)
    return combine(even, odd, norm)


cdef inline double greatest_lane(vd lanes) noexcept nogil:
    cdef double[DOUBLE_LANES] values
    d_store(values, lanes)
    for lane in range(1, DOUBLE_LANES):
        values[0] = max(values[0], values[lane])
    return values[0]


cdef inline double sum_terms(const double* a, const double* b, Py_ssize_t width, Norm norm) noexcept nogil:
    """Return the canonical cost between two padded rows under the given norm."""
    cdef vd[4] lanes
    cdef Py_ssize_t j
    for part in range(PARTS):
        lanes[part] = d_splat(0)
    for j from 0 <= j < width by CANONICAL_LANES:
        for part in range(PARTS):
            difference = d_load(a + j + part * DOUBLE_LANES) - d_load(b + j + part * DOUBLE_LANES)
            lanes[part] = add_term(lanes[part], difference, norm)
    return fold_terms(lanes, norm)


cdef inline double canonical(const double* a, const double* b, Py_ssize_t width) noexcept nogil:
    """Return the canonical squared Euclidean distance between two padded rows."""
    return sum_terms(a, b, width, L2)


cdef inline double canonical_dot(const double* a, const double* b, Py_ssize_t width) noexcept nogil:
    """Return the dot product of two padded rows, summed in the canonical order."""
    cdef vd[4] lanes
    cdef Py_ssize_t j
    for part in range(PARTS):
        lanes[part] = d_splat(0)
    for j from 0 <= j < width by CANONICAL_LANES:
        for part in range(PARTS):
            at = j + part * DOUBLE_LANES
            lanes[part] = lanes[part] + d_load(a + at) * d_load(b + at)
    return fold_lanes(lanes)


cdef inline double weighted_sum(
    const double* costs, const double* weights, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """Return the sum of `costs[i] * weights[first + i]` over i < count, in the canonical order.

    If `weights` is NULL, every weight is one. Neither array needs padding.
    """
    cdef vd[4] lanes
    cdef Py_ssize_t i
    for part in range(PARTS):
        lanes[part] = d_splat(0)
    for i from 0 <= i < count by CANONICAL_LANES:
        for part in range(PARTS):
            at = i + part * DOUBLE_LANES
            term = packed_doubles(<const char*>costs, at, count, FLOAT64)
            if weights != NULL:
                term = term * packed_doubles(<const char*>(weights + first), at, count, FLOAT64)
            lanes[part] = lanes[part] + term
    return fold_lanes(lanes)


cdef inline double squared_length(const double* row, Py_ssize_t width) noexcept nogil:
    return canonical_dot(row, row, width)


cdef inline bint may_be_out_of_range(const double* values, Py_ssize_t width) noexcept nogil:
    """Return whether any of the `width` values may be NaN, infinite or too large.

    This tests the length of them all, so it can be true although each value is in range.
    """
    return not squared_length(values, width) <= MAX_VALUE * MAX_VALUE


cdef inline double to_center(const double* row, const CentersView* centers, Py_ssize_t center) noexcept nogil:
    """Return the canonical cost between a row and one center, under the centers' norm."""
    if centers.norm != L2:
        return sum_terms(row, centers.values + center * centers.width, centers.width, centers.norm)
    return canonical(row, centers.values + center * centers.width, centers.width)


cdef inline vd to_several(
    const double* row, const double* columns, Py_ssize_t stride, Py_ssize_t d, Norm norm
) noexcept nogil:
    """Return a row's canonical costs at DOUBLE_LANES centers, with the same bits as `sum_terms` gives.

    The centers are stored by column: coordinate j of center c is `columns[j * stride + c]`, and the padding
    columns are there too. Nothing is summed across a vector, so this is faster on narrow rows.
    """
    cdef vd[CANONICAL_LANES] lanes
    cdef Py_ssize_t j
    for lane in range(CANONICAL_LANES):
        lanes[lane] = d_splat(0)
    for j from 0 <= j < d by CANONICAL_LANES:
        for lane in range(CANONICAL_LANES):
            if lane < 4 or j + 4 < d:
                difference = d_splat(row[j + lane]) - d_load(columns + (j + lane) * stride)
                lanes[lane] = add_term(lanes[lane], difference, norm)
    return fold_places(lanes, norm)


cdef inline int32_t nearest_exactly(
    RowsView* rows, const double* row, const CentersView* centers
) noexcept nogil:
    """Return the row's nearest center by brute force, and flag `rows` if the row may be out of range.

    A tie goes to the lowest center. A row that reads as NaN goes to center 0.
    """
    cdef int32_t center, nearest = 0
    cdef double least = to_center(row, centers, 0)
    if not rows.unit and may_be_out_of_range(row, rows.width):
        rows.may_be_out_of_range = True
    if least != least:
        return 0
    for center in range(1, centers.k):
        squared = to_center(row, centers, center)
        nearest = center if squared < least else nearest
        least = squared if squared < least else least
    return nearest


cdef inline double cost_of(double squared, bint unit) noexcept nogil:
    """Convert the result of `to_center` to the cost that is reported.

    Between unit rows the cost is 1 - cos, which is half the squared distance. A row of zeros reads as NaN,
    and costs 1. For other rows, the result is already the cost.
    """
    if not unit:
        return squared
    return squared / 2 if squared == squared else 1
