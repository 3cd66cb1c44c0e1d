# Weighted medians, by Hoare's selection with vector partitions.
#
# The median is the value with less than half the weight on either side. Where a gap between two
# values splits the weight evenly, it is their midpoint. Weights are rounded to whole numbers
# whose sums are exact, so no choice of pivots or order of summation can change the result.
# Needs: distance/canonical.pxi, rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    PANEL_COLUMNS = 32  # are copied out at once: more use whole cache lines, fewer stay in the cache
    PANEL_ELEMENTS = 1 << 22  # and a huge cluster gets a narrower panel, to bound the copy
    GATHERED_ROWS = 32
    EDGE_SAMPLE = 7  # near an end of the values, the pivot is the outermost of this many

cdef struct Part:
    # Some of a column's values.
    double* values
    double* weights
    Py_ssize_t count
    double weight


cdef inline void keep_chosen(
    Part* part, vd values, vd weights, uint32_t chosen, bint weighted
) noexcept nogil:
    if weighted:
        d_append(part.weights + part.count, weights, chosen)
    part.count += d_append(part.values + part.count, values, chosen)


cdef inline double split_at(Part* lows, Part* highs, double pivot, bint weighted) noexcept nogil:
    """Of the values in `lows`, keep those under the pivot, and put those over it in `highs`.
    Returns the weight of the rest, which equal it."""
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
    """The greatest value for side 1, and the least for side -1."""
    cdef double found = -INFINITY
    for i in range(part.count):
        found = max(found, side * part.values[i])
    return side * found


cdef inline double pivot_near(const Part* part, double share, uint64_t* state) noexcept nogil:
    """A value with about this share of the others below it. They are sampled at scrambled
    places, so that no natural order of the rows is slow."""
    cdef double[EDGE_SAMPLE] drawn
    cdef Part sample = Part(values=&drawn[0], weights=NULL, count=EDGE_SAMPLE, weight=0)
    for i in range(EDGE_SAMPLE):
        state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
        drawn[i] = part.values[(state[0] >> 32) * <uint64_t>min(part.count, 0xffffffffLL) >> 32]
    if share < 0.125 or share > 0.875:
        return outermost(&sample, -1 if share < 0.5 else 1)
    return max(min(drawn[0], drawn[1]), min(max(drawn[0], drawn[1]), drawn[2]))


cdef inline double weighted_median(Part lows, Part highs, double pivot, bint weighted) noexcept nogil:
    """Of the values in `lows`, starting from a guess. It overwrites both parts."""
    cdef double wanted = lows.weight / 2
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
    """The members' weights, scaled by a power of two to total under 2**52, and rounded to positive
    whole numbers. Equal ones stay equal, and whole ones keep their ratios. Returns the total."""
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
    """Some columns of the members, unscaled, each in a run of its own."""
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
    cdef Py_ssize_t cluster = task.index // job.columns.count, stripe = task.index % job.columns.count
    cdef Py_ssize_t count = job.starts[cluster + 1] - job.starts[cluster]
    cdef Py_ssize_t stride = round_up(count, 2 * CANONICAL_LANES) + CANONICAL_LANES  # odd, in cache lines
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
