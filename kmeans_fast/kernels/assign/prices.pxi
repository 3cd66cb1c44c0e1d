# For size limits: each row's cheapest cluster, when it pays its weighted cost and the cluster's
# price.

cdef enum:
    FOLD_COLUMNS = 24  # folding one distance's lanes takes as long as this many columns
    ROWS_AHEAD = 6  # of the listed rows, fetched early; enough to hide the wait for memory

cdef struct Ranking:
    float[TILE_ROWS] low_weights  # lowered by the screen's error
    float[TILE_ROWS] best
    float[TILE_ROWS] next_best
    int32_t[TILE_ROWS] labels


cdef inline void cost_everywhere(const PriceJob* job, const double* row, double* costs) noexcept nogil:
    """It may write up to a vector past the k costs."""
    cdef Py_ssize_t k = job.centers.k, width = job.centers.width, d = job.rows.d, center
    cdef const double* panel
    if job.centers.manhattan or k * (width + FOLD_COLUMNS) < round_up(k, DOUBLE_LANES) * width:
        for center in range(k):
            costs[center] = to_center(row, &job.centers, center)
    else:
        for center from 0 <= center < k by DOUBLE_LANES:
            panel = job.panels + (center & -CANONICAL_LANES) * width + (center & (CANONICAL_LANES - 1))
            d_store(costs + center, to_several(row, panel, CANONICAL_LANES, d, False))
    if job.rows.unit:
        for center in range(k):
            costs[center] = cost_of(costs[center], True)


cdef inline Py_ssize_t first_within(const double* values, Py_ssize_t count, double bound) noexcept nogil:
    cdef Py_ssize_t j
    cdef uint32_t within
    for j from 0 <= j < count by DOUBLE_LANES:
        within = d_less_bits(d_splat(bound), d_load(values + j)) ^ ((1 << DOUBLE_LANES) - 1)
        if within:
            return min(j + lowest_bit(within), count - 1)
    return 0


cdef void read_roughly(
    const PriceJob* job, Py_ssize_t first, Py_ssize_t count, double* values, float* rough, vf* columns
) noexcept nogil:
    """Up to TILE_ROWS rows as the screen sees them, in two vectors for each column."""
    cdef Py_ssize_t width = job.centers.width, batch = batch_rows(job.rows), done, size, i, j, half
    cdef const double* origin = job.screen.origin
    cdef vd offset, scale = d_splat(job.screen.scale)
    cdef int32_t[LANES] lanes
    cdef vf[4] turned
    for done from 0 <= done < count by batch:
        size = min(batch, count - done)
        read_exact(job.rows, first + done, NULL, size, values)
        for i in range(size):
            for j from 0 <= j < width by DOUBLE_LANES:
                offset = d_load(values + i * width + j) - d_load(origin + j)
                d_store_floats(rough + (done + i) * width + j, offset * scale)
    memset(rough + count * width, 0, 4 * (TILE_ROWS - count) * width)
    count_up(lanes, LANES)
    for j in range(0, job.rows.d, 4):
        for half in range(2):
            f_columns(rough + half * LANES * width + j, lanes, width, turned)
            for i in range(4):
                columns[2 * (j + i) + half] = turned[i]


cdef void rank_roughly(const PriceJob* job, const vf* columns, Ranking* ranking) noexcept nogil:
    """Margins steer the search among ties, so nothing is fused, and they have the same bits on
    every instruction set."""
    cdef Py_ssize_t d = job.rows.d, width = job.centers.width, center, j, half, i
    cdef const float* pair
    cdef vf[2][2] sums
    cdef vf[2] least, second
    cdef vi[2] labels
    cdef vf gap, total
    for half in range(2):
        least[half] = second[half] = f_splat(INFINITY)
        labels[half] = i_splat(0)
    for center in range(0, job.centers.k, 2):
        pair = job.screen.pairs + center * width
        for i in range(2):
            for half in range(2):
                gap = columns[half] - f_splat(pair[i])
                sums[i][half] = gap * gap
        for j in range(1, d):
            for i in range(2):
                for half in range(2):
                    gap = columns[2 * j + half] - f_splat(pair[2 * j + i])
                    sums[i][half] = sums[i][half] + gap * gap
        for i in range(2):
            for half in range(2):
                total = sums[i][half] * f_load(ranking.low_weights + half * LANES)
                total = total + f_splat(job.screen.prices[center + i])
                labels[half] = i_select(f_less(total, least[half]), i_splat(center + i), labels[half])
                second[half] = f_min(second[half], f_max(least[half], total))
                least[half] = f_min(least[half], total)
    for half in range(2):
        f_store(ranking.best + half * LANES, least[half])
        f_store(ranking.next_best + half * LANES, second[half])
        i_store(ranking.labels + half * LANES, labels[half])


cdef uint32_t choose_roughly(
    const PriceJob* job, Py_ssize_t first, Py_ssize_t count, const vf* columns
) noexcept nogil:
    """Choose in float32. Returns a bit for each row whose choice is in doubt.

    With u = 2^-24, rounding x and c moves a distance t by at most u (t + 2|c|), and so its square
    by under 2^-17 t^2 + 2^-28 |c|^2. The first term and the arithmetic are within `error` of the
    cost; the second, and the rounding of the price, are within the centre's slack.
    """
    cdef PriceScreen screen = job.screen
    cdef double error = (256 + job.rows.d) / <double>(1 << 24), best, margin
    cdef Ranking ranking
    cdef uint32_t doubts = 0
    cdef Py_ssize_t i, label
    for i in range(TILE_ROWS):
        ranking.low_weights[i] = 1 - error
    for i in range(0 if job.weights == NULL else count):
        ranking.low_weights[i] = job.weights[first + i] * (1 - error)
    rank_roughly(job, columns, &ranking)
    for i in range(count):
        label, best = ranking.labels[i], ranking.best[i]
        margin = ranking.next_best[i] - best - 3 * error * (best - screen.prices[label])
        margin -= 2 * screen.slacks[label]
        job.labels[first + i], job.margins[first + i] = label, margin * screen.to_cost
        if not (margin > 0 and ranking.next_best[i] < 1e37 and ranking.low_weights[i] > 1e-20):
            doubts |= <uint32_t>1 << i
    return doubts


cdef inline void choose_for_row(
    const PriceJob* job, Py_ssize_t i, const double* costs, double* totals
) noexcept nogil:
    cdef vd weight = d_splat(1 if job.weights == NULL else job.weights[i])
    cdef vd total, least = d_splat(INFINITY), second = least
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
    cdef Py_ssize_t k = job.centers.k, width = job.centers.width
    cdef Py_ssize_t first, count, i
    cdef bint screened = job.screen.pairs != NULL
    cdef uint32_t doubts
    cdef double* values = <double*>borrow(task, 0 if job.rows == NULL else batch_rows(job.rows) * width, 8)
    cdef float* rough = <float*>borrow(task, screened * TILE_ROWS * width, 4)
    cdef vf* columns = <vf*>borrow(task, screened * TILE_ROWS * width, 4)
    cdef double* costs = <double*>borrow(task, k, 8)
    cdef double* totals = <double*>borrow(task, k, 8)
    for i in range(k, round_up(k, DOUBLE_LANES)):
        costs[i] = 0
    for first from task.start <= first < task.end by TILE_ROWS:
        count = min(TILE_ROWS, task.end - first)
        doubts = (<int64_t>1 << count) - 1
        if screened:
            read_roughly(job, first, count, values, rough, columns)
            doubts = choose_roughly(job, first, count, columns)
        while doubts:
            i, doubts = first + lowest_bit(doubts), doubts & (doubts - 1)
            if job.rows != NULL:
                read_exact(job.rows, i, NULL, 1, values)
                cost_everywhere(job, values, costs)
            else:
                memcpy(costs, job.costs + i * k, 8 * k)
            choose_for_row(job, i, costs, totals)
    return 0


cdef int64_t listed_costs(PriceJob* job, Task* task) noexcept nogil:
    """Of the listed rows."""
    cdef double* row = <double*>borrow(task, job.centers.width, 8)
    cdef Py_ssize_t i, byte, row_bytes = min(job.rows.d * job.rows.itemsize, LEAD_BYTES)
    for i in range(task.end):
        for byte from 0 <= byte < row_bytes by CACHE_LINE:
            prefetch(row_address(job.rows, job.listed[min(i + ROWS_AHEAD, task.end - 1)], NULL, 0) + byte)
        read_exact(job.rows, job.listed[i], NULL, 1, row)
        cost_everywhere(job, row, job.costs + i * job.centers.k)
    return 0


kernels.choose_cheapest = choose_cheapest
kernels.listed_costs = listed_costs
