"""Hamerly's bounds, which let a row keep its label without being read.

Each row keeps an upper bound on the distance to its own center, and one lower bound on the distances to
all the others (Hamerly, "Making k-means even faster", 2010). While the upper bound is below the lower, the
label cannot have changed. When a center moves, the triangle inequality says that no distance to it changes
by more than the length of the move, which is called its drift. So after each update of the centers, the
bounds are loosened by the drifts, and only the rows whose bounds then overlap are queued to be measured.
Measuring a row gives it tight bounds again.
"""
# Needs: assign/centering.pxi, assign/float_filter.pxi.

cdef enum:
    RINGS = 8  # A cluster's rows are sorted into this many ranges of radius, so that most tiles are tight.

cdef struct Queue:
    int32_t* picks  # The queued rows, counted from the start of the task's stripe, (count,).
    int32_t* keys  # Their sort keys, cluster * RINGS + ring, (count,).
    Py_ssize_t count


cdef inline void enqueue(
    Queue* queue, vi picks, vi labels, vf radius, vf nearest, uint32_t chosen
) noexcept nogil:
    """Append the lanes whose bits are set in `chosen` to the queue, each with its sort key.

    A row's ring depends on its `radius`, as a multiple of the distance, `nearest`, from its center to the
    next center. Each ring is about sqrt(2) times as wide as the one before. A float's bits, read as an
    integer, grow by 2^23 when it doubles, so subtracting bits gives a cheap logarithm of the ratio.
    """
    cdef vf ring = f_from_ints(f_bits(radius) - f_bits(nearest)) * f_splat(1.0 / (1 << 22))
    ring = f_min(f_max(ring + f_splat(RINGS - 3), f_splat(0)), f_splat(RINGS - 1))
    i_append(queue.keys + queue.count, labels * i_splat(RINGS) + i_round(ring), chosen)
    queue.count += i_append(queue.picks + queue.count, picks, chosen)


cdef inline void loosen_bounds(
    const FloatScan* job, Py_ssize_t first, Py_ssize_t count, Queue* unsettled, bint keyed
) noexcept nogil:
    """Loosen the bounds of `count` rows from `first`, and queue the rows whose labels are then in doubt.

    The upper bound u grows by the drift of the row's own center. For the lower bound, phillips.pxi has
    split the other centers into near and far ones, as seen from the own center:

      1. A near center is no closer than the old lower bound minus `near_drift`, the largest drift among them.
      2. A far center is at least `far` from the own center, and so at least far - u from the row.
      3. Any other center is at least `nearest` from the own center, and so at least nearest - u from the row.

    The lesser of 1 and 2 holds for every other center, and so does 3, so the better of these is kept. The
    old labels are copied to scan.labels. The last few rows, which do not fill a vector, are always queued.
    The queue's sort keys are valid only if `keyed` is true.
    """
    cdef const int32_t* before = job.scan.before + first
    cdef const float* neighborhoods = <const float*>job.neighborhoods
    cdef int32_t* labels = job.scan.labels + first
    cdef float* uppers = job.scan.upper + first
    cdef float* lowers = job.scan.lower + first
    cdef Py_ssize_t i, whole = count - count % LANES
    cdef Queue queue = unsettled[0]
    cdef vf[4] around  # These hold own_drift, near_drift, far and nearest for each row's center.
    cdef uint32_t chosen
    for i from 0 <= i < whole by LANES:
        f_columns(neighborhoods, before + i, 4, around)
        upper = (f_load(uppers + i) + around[0]) * f_splat(UPWARD)
        lower = f_min(f_load(lowers + i) - around[1], around[2] - upper)
        lower = f_max(lower, around[3] - upper) * f_splat(DOWNWARD)
        f_store(uppers + i, upper)
        f_store(lowers + i, lower)
        i_store(labels + i, i_load(before + i))
        chosen = ~bits(f_less(upper, lower))
        if keyed:
            enqueue(&queue, i_count_from(i), i_load(before + i), upper, around[3], chosen)
        else:
            queue.count += i_append(queue.picks + queue.count, i_count_from(i), chosen)
    for i in range(whole, count):
        queue.picks[queue.count], queue.keys[queue.count] = i, before[i] * RINGS
        queue.count += 1
    unsettled[0] = queue


cdef struct TileResult:
    float[TILE_ROWS] uppers, lowers
    int32_t[TILE_ROWS] labels
    uint32_t doubtful  # Bit i is set if the label of row i is not certain.


cdef inline void bound_tile(
    const Centering* centering, const Tile* tile, float anchor_length, float beyond, TileResult* result
) noexcept nogil:
    """Turn a filtered tile's best two scores into labels and bounds, and mark the rows that are in doubt.

    `beyond` is the least computed squared distance from the anchor to a center that the tile skipped. By
    the triangle inequality, such a center is at least sqrt(beyond) minus the row's radius from the row. A
    row is in doubt if its bounds overlap, or if it is out of range, which means too long for float32.
    """
    cdef Margins margins
    cdef uint32_t sure = 0
    for half in range(2):
        radius = f_sqrt(tile.radius2[half])
        margins = margins_at(centering, radius, anchor_length)
        if tile.about_anchor:
            margins.squared = margins_at(centering, radius, 0).squared
        upper = above(&margins, tile.best[half] + tile.shared[half])
        lower = below(&margins, tile.second[half] + tile.shared[half])
        if beyond < INFINITY:
            radius = f_fma(radius, f_splat(1) + margins.relative, margins.absolute)
            lower = f_min(lower, (below(&margins, f_splat(beyond)) - radius) * f_splat(DOWNWARD))
        sure |= (
            bits(f_less(upper, lower)) & bits(f_less(tile.radius2[half], f_splat(centering.range_limit)))
        ) << (half * LANES)
        f_store(result.uppers + half * LANES, upper)
        f_store(result.lowers + half * LANES, lower)
        i_store(result.labels + half * LANES, tile.label[half])
    result.doubtful = ~sure


cdef inline void store_result(
    const Scan* scan, Py_ssize_t first, const int32_t* picks, Py_ssize_t count, const TileResult* result,
    bint consecutive,
) noexcept nogil:
    """Copy a tile's labels to the picked rows, and its bounds too if bounds are kept.

    `consecutive` promises that the picks are TILE_ROWS rows in a run, which can be copied all at once.
    """
    cdef int32_t* labels = scan.labels + first
    cdef float* uppers = scan.upper
    cdef float* lowers = scan.lower
    cdef Py_ssize_t row
    if consecutive:
        memcpy(labels + picks[0], result.labels, sizeof(result.labels))
        if uppers != NULL:
            memcpy(uppers + first + picks[0], result.uppers, sizeof(result.uppers))
            memcpy(lowers + first + picks[0], result.lowers, sizeof(result.lowers))
        return
    for i in range(count):
        row = picks[i]
        labels[row] = result.labels[i]
        if uppers != NULL:
            uppers[first + row], lowers[first + row] = result.uppers[i], result.lowers[i]
