"""Find each row's cheapest cluster when clusters charge prices, as they do under size limits.

In a cluster, a row pays its weighted cost plus the cluster's price. Its margin is a lower bound on how much
more it would pay in its second choice. A float32 filter settles most rows, and the rows that it leaves in
doubt are measured by the canonical distance.
"""
# Needs: assign/difference_filter.pxi, assign/float_filter.pxi, distance/canonical.pxi, distance/ranking.pxi,
#   rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    FOLD_COLUMNS = 24  # Adding up the lanes of one distance takes as long as this many columns.
    ROWS_AHEAD = 6  # Listed rows are prefetched this far ahead, which hides the wait for memory.


cdef inline void cost_everywhere(const PriceJob* job, const double* row, double* costs) noexcept nogil:
    """Write the unweighted cost of `row` (width,) at every center into `costs` (k,).

    It takes one center at a time or a vector of centers, whichever is faster. It may write up to a vector
    past the k costs.
    """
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
    """Leave in the tile each row's two lowest priced costs, and the label of the lowest.

    `weights` has the shape (TILE_ROWS,). Margins steer the search among ties, so they must have the same
    bits on every instruction set. That rules out the dot products of float_filter.pxi, which use fused
    multiply-adds, so this sums squared differences instead.
    """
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
    """Write the labels and margins of `count` rows from `first` on, working in float32.

    Return a bit for each row whose choice is in doubt. `centered` (TILE_ROWS, centering.width) holds the
    rows after centering, and `columns` is scratch of the same size.

    Let x and c be a row and a center after centering, t = |x - c|, and u = 2^-24. Rounding x and c to
    float32 moves t by at most u (|x| + |c|), which is at most u (t + 2|c|) by the triangle inequality.
    Squaring, and splitting the cross term by the inequality of means, shows that t^2 moves by less than
    2^-17 t^2 + 2^-28 |c|^2. The first term and the rounding of the arithmetic are together within the share
    `error` of the cost. The second term and the rounding of the price are within the center's slack. This
    needs weights of at most 1, which the caller ensures by scaling them.

    Weights are lowered by `error` and prices by the slack, so each computed total is a lower bound. The
    best one is too low by at most 3 `error` times its cost plus twice its slack, and the margin gives that
    up. A row is in doubt if no margin is left, or if float32 may have overflowed or underflowed.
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
    """Write the label and margin of row `i`, given its unweighted `costs`. Ties go to the lowest label.

    `costs` and the scratch `totals` have the shape (k,), padded to whole vectors.
    """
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
    """Choose the cheapest cluster for each row of one stripe. The result is unused.

    It reads `prices` (k,), `weights` (n,), and either the rows and centers or, if `rows` is NULL, `costs`
    (n, k). It writes `labels` and `margins` (n,).
    """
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
    """Write the unweighted costs of the rows in `listed` (task.end,) into `costs` (task.end, k).

    One task covers the whole list, and its result is unused.
    """
    cdef double* row = <double*>borrow(task, job.centers.width, 8)
    cdef Py_ssize_t byte, row_bytes = min(job.rows.d * job.rows.itemsize, LEAD_BYTES)
    for i in range(task.end):
        for byte from 0 <= byte < row_bytes by CACHE_LINE:
            prefetch(row_address(job.rows, job.listed[min(i + ROWS_AHEAD, task.end - 1)], NULL, 0) + byte)
        read_exact(job.rows, job.listed[i], NULL, 1, row)
        cost_everywhere(job, row, job.costs + i * job.centers.k)
