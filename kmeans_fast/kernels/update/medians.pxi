"""Weighted medians, by Hoare's selection (quickselect) with vectorized partitions.

The values are split at a pivot, and the search goes on in the side that holds the median. The median is the
value with less than half the weight on either side of it. Where the gap between two values splits the weight
evenly, it is their midpoint. The weights are rounded to whole numbers whose sums are exact, so no choice of
pivots and no order of summation can change the result.
"""

# Needs: distance/canonical.pxi, rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    # A panel is the columns that are copied out at once. More use whole cache lines; fewer stay cached.
    PANEL_COLUMNS = 32
    PANEL_ELEMENTS = 1 << 22  # A huge cluster gets a narrower panel, to keep the copy within this size.
    GATHERED_ROWS = 32  # This many rows are read into a small buffer, and then transposed together.
    EDGE_SAMPLE = 7  # If the median lies near an end, the pivot is the outermost of this many values.

cdef struct Part:
    double* values  # (count,), with room for one more vector: some of one column's values.
    double* weights  # The same shape; or NULL if every weight is one.
    Py_ssize_t count
    double weight  # This is the sum of the weights.


cdef inline void keep_chosen(
    Part* part, vd values, vd weights, uint32_t chosen, bint weighted
) noexcept nogil:
    """Append the lanes whose bits are set in `chosen` to the part. Its total weight is not updated."""
    if weighted:
        d_append(part.weights + part.count, weights, chosen)
    part.count += d_append(part.values + part.count, values, chosen)


cdef inline double split_at(Part* lows, Part* highs, double pivot, bint weighted) noexcept nogil:
    """Keep the values of `lows` that are below the pivot, and move those above it to `highs`.

    The values that equal the pivot are dropped, and their total weight is returned.
    """
    cdef Part whole = lows[0], under = lows[0], over = highs[0]
    cdef vd weights = d_splat(0), pivots = d_splat(pivot)
    cdef uint32_t present
    cdef Py_ssize_t i
    under.count = over.count = 0
    for i from 0 <= i < whole.count by DOUBLE_LANES:
        present = (1 << min(DOUBLE_LANES, whole.count - i)) - 1
        values = d_load(whole.values + i)
        if weighted:
            weights = d_load(whole.weights + i)
        keep_chosen(&under, values, weights, d_less_bits(values, pivots) & present, weighted)
        keep_chosen(&over, values, weights, d_less_bits(pivots, values) & present, weighted)
    under.weight = weighted_sum(under.weights, NULL, 0, under.count) if weighted else under.count
    over.weight = weighted_sum(over.weights, NULL, 0, over.count) if weighted else over.count
    lows[0], highs[0] = under, over
    return whole.weight - under.weight - over.weight


cdef inline double outermost(const Part* part, double side) noexcept nogil:
    """Return the part's greatest value if `side` is 1, and its least value if `side` is -1."""
    cdef double found = -INFINITY
    for i in range(part.count):
        found = max(found, side * part.values[i])
    return side * found


cdef inline double pivot_near(const Part* part, double share, uint64_t* state) noexcept nogil:
    """Return a value of the part that has roughly the fraction `share` of the others below it.

    It is the least or the greatest of a sample if `share` is near 0 or 1, and otherwise the median of three.
    The sample is drawn with the random generator `state`, so that no natural order of the rows is slow.
    """
    cdef double[EDGE_SAMPLE] drawn
    cdef Part sample = Part(values=&drawn[0], weights=NULL, count=EDGE_SAMPLE, weight=0)
    for i in range(EDGE_SAMPLE):
        state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
        drawn[i] = part.values[(state[0] >> 32) * <uint64_t>min(part.count, 0xffffffffLL) >> 32]
    if share < 0.125 or share > 0.875:
        return outermost(&sample, -1 if share < 0.5 else 1)
    return max(min(drawn[0], drawn[1]), min(max(drawn[0], drawn[1]), drawn[2]))


cdef inline double weighted_median(Part lows, Part highs, double pivot, bint weighted) noexcept nogil:
    """Return the weighted median of the values in `lows`, with `pivot` as the first guess.

    `highs` is scratch space of the same size. The arrays of both parts are overwritten.
    """
    cdef double wanted = lows.weight / 2  # This much of the remaining weight lies below the median.
    cdef uint64_t state = 0
    while True:
        level = split_at(&lows, &highs, pivot, weighted)
        if wanted == lows.weight:
            return (outermost(&lows, 1) + (pivot if level else outermost(&highs, -1))) / 2
        if wanted > lows.weight:
            wanted -= lows.weight + level
            if wanted <= 0:
                return pivot if wanted else (pivot + outermost(&highs, -1)) / 2
            lows, highs = highs, lows
        pivot = pivot_near(&lows, wanted / lows.weight, &state)


cdef double whole_weights(
    const double* weights, const Py_ssize_t* members, Py_ssize_t count, double* out
) noexcept nogil:
    """Write the weights of `members`, (count,), to `out`, (count,), as whole numbers, and return their sum.

    They are scaled by a power of two so that they total less than 2**52, and rounded, but never to zero.
    Equal weights stay equal, and whole ones keep their ratios.
    """
    cdef double total = 0
    cdef int exponent
    for i in range(count):
        out[i] = weights[members[i]]
        total += out[i]
    frexp(total, &exponent)
    factor = ldexp(1, 51 - exponent)
    for i in range(count):
        out[i] = max(1, rint(out[i] * factor))
    return weighted_sum(out, NULL, 0, count)


cdef void gather_columns(
    const RowsView* rows, const Py_ssize_t* members, Py_ssize_t count, Py_ssize_t first, Py_ssize_t n_columns,
    double* out, Py_ssize_t stride,
) noexcept nogil:
    """Copy `n_columns` columns from `first` on, of the rows `members`, (count,), to `out`.

    `out` has the shape (n_columns, stride), so each column becomes contiguous. The divisors are not applied.
    """
    cdef double[GATHERED_ROWS * PANEL_COLUMNS] batch
    cdef RowsView panel = rows[0]
    cdef Py_ssize_t done
    cdef int32_t itself = 0
    panel.data, panel.divisors = rows.data + first * rows.column_step, NULL
    panel.d, panel.width = n_columns, round_up(n_columns, CANONICAL_LANES)
    for done from 0 <= done < count by GATHERED_ROWS:
        size = min(GATHERED_ROWS, count - done)
        for i in range(size):
            prefetch_rows(&panel, members[min(done + i + GATHERED_ROWS, count - 1)], NULL, 1)
            read_exact(&panel, members[done + i], &itself, 1, batch + i * PANEL_COLUMNS)
        for j in range(n_columns):
            for i in range(size):
                out[j * stride + done + i] = batch[i * PANEL_COLUMNS + j]


cdef int64_t find_medians(MedianJob* job, Task* task) noexcept nogil:
    """Find one cluster's medians in one stripe of columns, and return the number of values read.

    It reads the cluster's `job.members`, with their rows and weights. It takes its first guesses from
    `job.medians`, (k, d), and writes the results there.
    """
    cdef Py_ssize_t cluster = task.index // job.columns.count, stripe = task.index % job.columns.count
    cdef Py_ssize_t count = job.starts[cluster + 1] - job.starts[cluster]
    # The stride is an odd number of cache lines, so that the columns do not evict each other.
    cdef Py_ssize_t stride = round_up(count, 2 * CANONICAL_LANES) + CANONICAL_LANES
    cdef Py_ssize_t start = stripe * job.columns.length, end = start + stripe_length(&job.columns, stripe)
    cdef Py_ssize_t panel = max(1, min(end - start, PANEL_COLUMNS, PANEL_ELEMENTS // stride)), first
    cdef const Py_ssize_t* members = job.members + job.starts[cluster]
    cdef double* medians = job.medians + cluster * job.rows.d
    cdef bint weighted = job.weights != NULL
    cdef double* columns = <double*>borrow(task, (panel + 1) * stride, 8)
    cdef double* weights = <double*>borrow(task, 3 * stride * weighted, 8)
    cdef Part column = Part(values=NULL, weights=NULL, count=count, weight=count)
    cdef Part spare = Part(values=columns + panel * stride, weights=NULL, count=0, weight=0)
    if count == 0:
        return 0
    if weighted:
        column.weights, spare.weights = weights + stride, weights + 2 * stride
        column.weight = whole_weights(job.weights, members, count, weights)
    for first from start <= first < end by panel:
        gather_columns(job.rows, members, count, first, min(panel, end - first), columns, stride)
        for j in range(first, min(first + panel, end)):
            column.values = columns + (j - first) * stride
            if weighted:
                memcpy(column.weights, weights, count * 8)
                medians[j] = weighted_median(column, spare, medians[j], True)
            else:
                medians[j] = weighted_median(column, spare, medians[j], False)
    return count * (end - start)
