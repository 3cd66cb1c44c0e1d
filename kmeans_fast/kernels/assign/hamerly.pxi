# A row's two bounds: how a tile sets them, how drift loosens them, and queues of rows that fail.
# Needs: assign/centering.pxi, assign/float_filter.pxi.

cdef enum:
    RINGS = 8  # a cluster's rows are sorted by radius, in half octaves, so that most tiles are tight

cdef struct Queue:
    int32_t* picks
    int32_t* keys  # cluster * RINGS + ring
    Py_ssize_t count


cdef inline void enqueue(
    Queue* queue, vi picks, vi labels, vf radius, vf nearest, uint32_t chosen
) noexcept nogil:
    """Rings are relative to the distance from the centre to its nearest neighbour."""
    cdef vf ring = f_from_ints(f_bits(radius) - f_bits(nearest)) * f_splat(1.0 / (1 << 22))
    ring = f_min(f_max(ring + f_splat(RINGS - 3), f_splat(0)), f_splat(RINGS - 1))
    i_append(queue.keys + queue.count, labels * i_splat(RINGS) + i_round(ring), chosen)
    queue.count += i_append(queue.picks + queue.count, picks, chosen)


cdef inline void loosen_bounds(
    const FloatScan* job, Py_ssize_t first, Py_ssize_t count, Queue* unsettled, bint keyed
) noexcept nogil:
    """Allow for the centres' drift, and queue the rows whose labels are then in doubt."""
    cdef const int32_t* before = job.scan.before + first
    cdef const float* neighbourhoods = <const float*>job.neighbourhoods
    cdef int32_t* labels = job.scan.labels + first
    cdef float* uppers = job.scan.upper + first
    cdef float* lowers = job.scan.lower + first
    cdef Py_ssize_t i, whole = count - count % LANES
    cdef Queue queue = unsettled[0]
    cdef vf[4] around  # the fields of Neighbourhood
    cdef uint32_t chosen
    for i from 0 <= i < whole by LANES:
        f_columns(neighbourhoods, before + i, 4, around)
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
    uint32_t doubtful  # a bit for each row


cdef inline void bound_tile(
    const Centering* centering, const Tile* tile, float anchor_length, float beyond, TileResult* result
) noexcept nogil:
    """Centres that the tile did not meet are at least sqrt(beyond) from its anchor."""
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
