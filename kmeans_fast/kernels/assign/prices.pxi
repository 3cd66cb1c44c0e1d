# For size limits: each row's cheapest cluster, when it pays its weighted cost and the cluster's
# price.
# Needs: assign/difference_filter.pxi, assign/float_filter.pxi, distance/canonical.pxi, distance/ranking.pxi,
#   rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    FOLD_COLUMNS = 24  # folding one distance's lanes takes as long as this many columns
    ROWS_AHEAD = 6  # of the listed rows, fetched early; enough to hide the wait for memory


cdef inline void cost_everywhere(const PriceJob* job, const double* row, double* costs) noexcept nogil:
    """It may write up to a vector past the k costs."""
    cdef Py_ssize_t k = job.centers.k, width = job.centers.width, d = job.rows.d, center
    if job.centers.norm != L2 or k * (width + FOLD_COLUMNS) < round_up(k, DOUBLE_LANES) * width:
        for center in range(k):
            costs[center] = to_center(row, &job.centers, center)
    else:
        for center from 0 <= center < k by DOUBLE_LANES:
            panel = job.panels + (center & -CANONICAL_LANES) * width + (center & (CANONICAL_LANES - 1))
            d_store(costs + center, to_several(row, panel, CANONICAL_LANES, d, L2))
    if job.rows.unit:
        for center in range(k):
            costs[center] = cost_of(costs[center], True)


cdef inline void keep_cheapest_two(const PriceJob* job, Tile* tile, const float* weights) noexcept nogil:
    """Margins steer the search among ties, so they must have the same bits on every instruction set.
    That rules out the dot products of the other float32 filter, which are fused."""
    cdef vf[DIFFERENCE_CENTERS][2] costs
    cdef int32_t[DIFFERENCE_CENTERS] listed
    cdef Py_ssize_t d = job.rows.d, first
    count_up(listed, DIFFERENCE_CENTERS)
    for first from 0 <= first < job.centers.k by DIFFERENCE_CENTERS:
        sum_differences(tile, job.filter.by_row + first * d, d, listed, L2, costs)
        for c in range(DIFFERENCE_CENTERS):
            for half in range(2):
                cost = costs[c][half] * f_load(weights + half * LANES)
                keep_best_two(tile, half, cost + f_splat(job.filter.prices[first + c]), first + c)


cdef uint32_t choose_by_filter(
    const PriceJob* job, Py_ssize_t first, Py_ssize_t count, const float* centered, float* columns
) noexcept nogil:
    """Choose in float32. Returns a bit for each row whose choice is in doubt.

    With u = 2^-24, rounding x and c moves a distance t by at most u (t + 2|c|), and so its square
    by under 2^-17 t^2 + 2^-28 |c|^2. The first term and the arithmetic are within `error` of the
    cost; the second, and the rounding of the price, are within the centre's slack.
    """
    cdef PriceFilter filter = job.filter
    cdef double error = (256 + job.rows.d) / <double>(1 << 24), best
    cdef float[TILE_ROWS] low_weights, cheapest, second
    cdef int32_t[TILE_ROWS] labels
    cdef Tile tile
    cdef uint32_t doubts = 0
    cdef Py_ssize_t label
    for i in range(TILE_ROWS):
        low_weights[i] = 1 - error
    for i in range(0 if job.weights == NULL else count):
        low_weights[i] = job.weights[first + i] * (1 - error)
    tile.columns = columns
    fill_difference_tile(&tile, centered, filter.centering.width, job.rows.d, NULL, L2)
    keep_cheapest_two(job, &tile, low_weights)
    for half in range(2):
        f_store(cheapest + half * LANES, tile.best[half])
        f_store(second + half * LANES, tile.second[half])
        i_store(labels + half * LANES, tile.label[half])
    for i in range(count):
        label, best = labels[i], cheapest[i]
        margin = second[i] - best - 3 * error * (best - filter.prices[label])
        margin -= 2 * filter.slacks[label]
        job.labels[first + i], job.margins[first + i] = label, margin * filter.to_cost
        if not (margin > 0 and second[i] < 1e37 and low_weights[i] > 1e-20):
            doubts |= <uint32_t>1 << i
    return doubts


cdef inline void choose_for_row(
    const PriceJob* job, Py_ssize_t i, const double* costs, double* totals
) noexcept nogil:
    cdef vd weight = d_splat(1 if job.weights == NULL else job.weights[i])
    cdef vd least = d_splat(INFINITY), second = least
    cdef double[2 * CANONICAL_LANES] lanes
    cdef const double* prices = job.prices
    cdef double best = INFINITY, next_best = INFINITY
    cdef Py_ssize_t k = job.centers.k, j
    for j from 0 <= j < k by DOUBLE_LANES:
        total = d_load(costs + j) * weight + d_load(prices + j)
        d_store(totals + j, total)
        second, least = d_min(second, d_max(least, total)), d_min(least, total)
    d_store(lanes, least)
    d_store(lanes + DOUBLE_LANES, second)
    for j in range(DOUBLE_LANES):
        next_best = min(min(next_best, lanes[DOUBLE_LANES + j]), max(best, lanes[j]))
        best = min(best, lanes[j])
    job.labels[i], job.margins[i] = first_within(totals, k, best), next_best - best


cdef int64_t choose_cheapest(PriceJob* job, Task* task) noexcept nogil:
    cdef Py_ssize_t k = job.centers.k, width = job.centers.width, first
    cdef uint32_t doubts
    cdef double* values = <double*>borrow(task, 0 if job.rows == NULL else batch_rows(job.rows) * width, 8)
    cdef float* centered = <float*>borrow(task, TILE_ROWS * job.filter.centering.width, 4)
    cdef float* columns = <float*>borrow(task, TILE_ROWS * job.filter.centering.width, 4)
    cdef double* costs = <double*>borrow(task, k, 8)
    cdef double* totals = <double*>borrow(task, k, 8)
    for i in range(k, round_up(k, DOUBLE_LANES)):
        costs[i] = 0
    for first from task.start <= first < task.end by TILE_ROWS:
        count = min(TILE_ROWS, task.end - first)
        doubts = (<int64_t>1 << count) - 1
        if job.filter.by_row != NULL:
            read_tile(job.rows, &job.filter.centering, first, NULL, count, centered, values)
            doubts = choose_by_filter(job, first, count, centered, columns)
        while doubts:
            i, doubts = first + lowest_bit(doubts), doubts & (doubts - 1)
            if job.rows != NULL:
                read_exact(job.rows, i, NULL, 1, values)
                cost_everywhere(job, values, costs)
            else:
                memcpy(costs, job.costs + i * k, 8 * k)
            choose_for_row(job, i, costs, totals)


cdef int64_t listed_costs(PriceJob* job, Task* task) noexcept nogil:
    """Of the listed rows."""
    cdef double* row = <double*>borrow(task, job.centers.width, 8)
    cdef Py_ssize_t byte, row_bytes = min(job.rows.d * job.rows.itemsize, LEAD_BYTES)
    for i in range(task.end):
        for byte from 0 <= byte < row_bytes by CACHE_LINE:
            prefetch(row_address(job.rows, job.listed[min(i + ROWS_AHEAD, task.end - 1)], NULL, 0) + byte)
        read_exact(job.rows, job.listed[i], NULL, 1, row)
        cost_everywhere(job, row, job.costs + i * job.centers.k)
