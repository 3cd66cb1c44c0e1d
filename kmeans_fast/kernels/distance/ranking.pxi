# Each row's few nearest centres, in order. Ties go to the lowest centre.
# Needs: distance/costs.pxi.

cdef enum:
    MAX_COUNTED = 24  # costs that are ranked by counting, which is quadratic but never branches


cdef inline void rank_by_counting(const double* costs, Py_ssize_t n_costs, int32_t* places) noexcept nogil:
    """A cost's rank is the number of lower costs, and of equal ones that come earlier."""
    cdef Py_ssize_t j
    cdef uint32_t lower, higher, present = (1 << n_costs) - 1
    for i in range(n_costs):
        lower = higher = 0
        for j from 0 <= j < n_costs by DOUBLE_LANES:
            lower |= d_less_bits(d_load(costs + j), d_splat(costs[i])) << j
            higher |= d_less_bits(d_splat(costs[i]), d_load(costs + j)) << j
        places[count_bits(lower & present | ~higher & ((1 << i) - 1))] = i


cdef inline Py_ssize_t first_within(const double* values, Py_ssize_t count, double bound) noexcept nogil:
    cdef Py_ssize_t j
    cdef uint32_t within
    for j from 0 <= j < count by DOUBLE_LANES:
        within = d_less_bits(d_splat(bound), d_load(values + j)) ^ ((1 << DOUBLE_LANES) - 1)
        if within:
            return min(j + lowest_bit(within), count - 1)
    return 0


cdef inline void insert_place(
    const double* costs, int32_t* places, Py_ssize_t rank, int32_t place
) noexcept nogil:
    """Into a sorted list, from which the entry at `rank` drops out."""
    while rank and costs[place] < costs[places[rank - 1]]:
        places[rank] = places[rank - 1]
        rank -= 1
    places[rank] = place


cdef void rank_by_insertion(
    const double* costs, Py_ssize_t n_costs, Py_ssize_t count, int32_t* places
) noexcept nogil:
    cdef Py_ssize_t start
    cdef uint32_t lower
    for place in range(count):
        insert_place(costs, places, place, place)
    for start from count <= start < n_costs by DOUBLE_LANES:
        lower = d_less_bits(d_load(costs + start), d_splat(costs[places[count - 1]]))
        lower &= (1 << min(DOUBLE_LANES, n_costs - start)) - 1
        while lower:
            place = start + lowest_bit(lower)
            lower &= lower - 1
            if costs[place] < costs[places[count - 1]]:
                insert_place(costs, places, count - 1, place)


cdef inline void keep_nearest(
    const Nearest* ranking, Py_ssize_t row, const double* costs, const int32_t* centers, Py_ssize_t n_costs
) noexcept nogil:
    """Of these rising centres, or of all if they are NULL. It reads a vector past the costs."""
    cdef Py_ssize_t count = ranking.count
    cdef int32_t[MAX_INSERTED] places
    if n_costs <= MAX_COUNTED:
        memset(places, 0, MAX_COUNTED * 4)  # NaN leaves gaps.
        rank_by_counting(costs, n_costs, places)
    else:
        rank_by_insertion(costs, n_costs, count, places)
    for rank in range(count):
        ranking.centers[row * count + rank] = places[rank] if centers == NULL else centers[places[rank]]
        ranking.costs[row * count + rank] = costs[places[rank]]


cdef inline void finish_ranking(const Nearest* ranking, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    if ranking.rooted:
        take_roots(ranking.costs + first * ranking.count, count * ranking.count)


cdef int64_t rank_costs(RankJob* job, Task* task) noexcept nogil:
    """From a matrix of costs."""
    cdef Py_ssize_t k = job.distances.centers.k
    cdef double* padded = <double*>borrow(task, k, 8)
    for i in range(task.start, task.end):
        memcpy(padded, job.distances.out + i * k, k * 8)
        keep_nearest(&job.ranking, i, padded, NULL, k)
    finish_ranking(&job.ranking, task.start, task.length)


cdef int64_t rank_exactly(RankJob* job, Task* task) noexcept nogil:
    """From each row's canonical distance to every centre."""
    cdef RowsView* rows = job.distances.rows
    cdef Py_ssize_t k = job.distances.centers.k, batch = compared_rows(rows, k), first
    cdef double* values = <double*>borrow(task, batch * rows.width, 8)
    cdef double* costs = <double*>borrow(task, batch * k, 8)
    for first from task.start <= first < task.end by batch:
        count = min(batch, task.end - first)
        read_validated(rows, first, count, values)
        to_all(&job.distances, values, count, costs)
        for i in range(count):
            keep_nearest(&job.ranking, first + i, costs + i * k, NULL, k)
        finish_ranking(&job.ranking, first, count)
    return (task.end - task.start) * k
