# Each row's cheapest cluster, when it pays its weighted cost and the cluster's price.

from libc.math cimport INFINITY
from libc.string cimport memcpy

from kmeans_fast.kernels.transport cimport PriceJob


cdef enum:
    FOLD_COLUMNS = 24  # folding one distance's lanes takes as long as this many columns


cdef inline vd squared_gaps(const double* row, const double* panel, Py_ssize_t j) noexcept nogil:
    cdef vd difference = d_splat(row[j]) - d_load(panel + j * CANONICAL_LANES)
    return difference * difference


cdef inline vd canonical_across(const double* row, const double* panel, Py_ssize_t d) noexcept nogil:
    """The canonical distance, bit for bit, with a centre in each lane."""
    cdef vd[CANONICAL_LANES] sums
    cdef Py_ssize_t j, lane
    if d <= 2:
        return squared_gaps(row, panel, 0) + squared_gaps(row, panel, 1)
    if d <= 4:
        return (
            (squared_gaps(row, panel, 0) + squared_gaps(row, panel, 2))
            + (squared_gaps(row, panel, 1) + squared_gaps(row, panel, 3))
        )
    for lane in range(CANONICAL_LANES):
        sums[lane] = squared_gaps(row, panel, lane)
    for j from CANONICAL_LANES <= j < d by CANONICAL_LANES:
        for lane in range(CANONICAL_LANES):
            sums[lane] = sums[lane] + squared_gaps(row, panel, j + lane)
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))


cdef inline void cost_everywhere(const PriceJob* job, const double* row, double* costs) noexcept nogil:
    """It may write up to a vector past the k costs."""
    cdef Py_ssize_t k = job.centers.k, width = job.centers.width, d = job.rows.d, center
    cdef const double* panels = job.panels
    if k * (width + FOLD_COLUMNS) < round_up(k, DOUBLE_LANES) * width:
        for center in range(k):
            costs[center] = to_center(row, &job.centers, center)
    else:
        for center from 0 <= center < k by DOUBLE_LANES:
            d_store(costs + center, canonical_across(
                row, panels + (center & -CANONICAL_LANES) * width + (center & (CANONICAL_LANES - 1)), d
            ))
    if job.rows.unit:
        for center in range(k):
            costs[center] = cost_of(costs[center], True)


cdef inline void choose_for_row(
    const PriceJob* job, Py_ssize_t i, const double* costs, double* totals
) noexcept nogil:
    cdef vd weight = d_splat(1 if job.weights == NULL else job.weights[i])
    cdef vd total, least = d_splat(INFINITY), second = least
    cdef double[2 * CANONICAL_LANES] lanes
    cdef const double* prices = job.prices
    cdef double best = INFINITY, next_best = INFINITY
    cdef Py_ssize_t k = job.centers.k, j, label = 0
    cdef uint32_t cheapest
    for j from 0 <= j < k by DOUBLE_LANES:
        total = d_load(costs + j) * weight + d_load(prices + j)
        d_store(totals + j, total)
        second, least = d_min(second, d_max(least, total)), d_min(least, total)
    d_store(lanes, least)
    d_store(lanes + DOUBLE_LANES, second)
    for j in range(DOUBLE_LANES):
        next_best = min(min(next_best, lanes[DOUBLE_LANES + j]), max(best, lanes[j]))
        best = min(best, lanes[j])
    for j from 0 <= j < k by DOUBLE_LANES:
        cheapest = d_less_bits(d_splat(best), d_load(totals + j)) ^ ((1 << DOUBLE_LANES) - 1)
        if cheapest:
            label = j + lowest_bit(cheapest)
            break
    job.labels[i], job.margins[i] = min(label, k - 1), next_best - best


cdef int64_t choose_cheapest(void* argument, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    cdef PriceJob* job = <PriceJob*>argument
    cdef Py_ssize_t k = job.centers.k, width = job.centers.width, first = stripe * job.stripes.length
    cdef Py_ssize_t end = first + stripe_length(&job.stripes, stripe), count, i
    cdef Py_ssize_t batch = 1 if job.rows == NULL else batch_rows(job.rows)
    cdef double* values = <double*>borrow(scratch, batch * width, 8)
    cdef double* costs = <double*>borrow(scratch, k, 8)
    cdef double* totals = <double*>borrow(scratch, k, 8)
    if scratch.exhausted:
        return 0
    for i in range(k, round_up(k, DOUBLE_LANES)):
        costs[i] = 0
    while first < end:
        count = min(batch, end - first)
        if job.rows != NULL:
            read_exact(job.rows, first, NULL, count, values)
        for i in range(count):
            if job.rows != NULL:
                cost_everywhere(job, values + i * width, costs)
            else:
                memcpy(costs, job.costs + first * k, 8 * k)
            choose_for_row(job, first + i, costs, totals)
        first += count
    return 0


cdef int64_t listed_costs(void* argument, Py_ssize_t count, Scratch* scratch) noexcept nogil:
    """Of the first `count` listed rows."""
    cdef PriceJob* job = <PriceJob*>argument
    cdef double* row = <double*>borrow(scratch, job.centers.width, 8)
    cdef Py_ssize_t i
    for i in range(count):
        prefetch(row_address(job.rows, job.listed[i], NULL, 0))
    for i in range(0 if scratch.exhausted else count):
        read_exact(job.rows, job.listed[i], NULL, 1, row)
        cost_everywhere(job, row, job.costs + i * job.centers.k)
    return 0


publish("choose_cheapest", choose_cheapest)
publish("listed_costs", listed_costs)
