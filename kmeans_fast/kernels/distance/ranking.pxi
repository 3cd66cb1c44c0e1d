"""Finding each row's few nearest centers, in order. A tie goes to the lowest center.

A place is an index into an array of costs. The functions here load whole vectors, so such an array must have
room for one more vector at its end.
"""

# Needs: distance/costs.pxi.

cdef enum:
    MAX_COUNTED = 24  # Up to this many costs are ranked by counting, which is quadratic but never branches.


cdef inline void rank_by_counting(const double* costs, Py_ssize_t n_costs, int32_t* places) noexcept nogil:
    """Write the indices that sort `costs`, (n_costs,), to `places`, (n_costs,).

    A cost's rank is the number of lower costs, plus the number of equal ones that come earlier.
    """
    cdef Py_ssize_t j
    cdef uint32_t lower, higher, present = (1 << n_costs) - 1
    for i in range(n_costs):
        lower = higher = 0
        for j from 0 <= j < n_costs by DOUBLE_LANES:
            lower |= d_less_bits(d_load(costs + j), d_splat(costs[i])) << j
            higher |= d_less_bits(d_splat(costs[i]), d_load(costs + j)) << j
        places[count_bits(lower & present | ~higher & ((1 << i) - 1))] = i


cdef inline Py_ssize_t first_within(const double* values, Py_ssize_t count, double bound) noexcept nogil:
    """Return the index of the first of `values`, (count,), that is not above `bound`.

    If there is none, the result is still a valid index.
    """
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
    """Insert `place` into `places[:rank]`, which is sorted by cost. The old `places[rank]` drops out."""
    while rank and costs[place] < costs[places[rank - 1]]:
        places[rank] = places[rank - 1]
        rank -= 1
    places[rank] = place


cdef void rank_by_insertion(
    const double* costs, Py_ssize_t n_costs, Py_ssize_t count, int32_t* places
) noexcept nogil:
    """Write the indices of the `count` least of `costs`, (n_costs,), to `places`, (count,), in order.

    This is an insertion sort that skips, a vector at a time, the costs that are too high to enter the list.
    """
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
    """Store one row's nearest centers and their costs in `ranking`.

    `costs`, (n_costs,), belongs to the candidates `centers`, (n_costs,), which are in increasing order. If
    `centers` is NULL, every center is a candidate.
    """
    cdef Py_ssize_t count = ranking.count
    cdef int32_t[MAX_INSERTED] places
    if n_costs <= MAX_COUNTED:
        memset(places, 0, MAX_COUNTED * 4)  # NaN costs share a rank, which leaves some places unwritten.
        rank_by_counting(costs, n_costs, places)
    else:
        rank_by_insertion(costs, n_costs, count, places)
    for rank in range(count):
        ranking.centers[row * count + rank] = places[rank] if centers == NULL else centers[places[rank]]
        ranking.costs[row * count + rank] = costs[places[rank]]


cdef inline void finish_ranking(const Nearest* ranking, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Replace the costs of `count` rows from `first` on by their square roots, if the ranking asks for it."""
    if ranking.rooted:
        take_roots(ranking.costs + first * ranking.count, count * ranking.count)


cdef int64_t rank_costs(RankJob* job, Task* task) noexcept nogil:
    """Rank the centers for the task's stripe of rows by costs that are already known, and return 0.

    It reads the costs from `job.distances.out`, (n, k), and writes both arrays of `job.ranking`, (n, count).
    """
    cdef Py_ssize_t k = job.distances.centers.k
    cdef double* padded = <double*>borrow(task, k, 8)
    for i in range(task.start, task.end):
        memcpy(padded, job.distances.out + i * k, k * 8)
        keep_nearest(&job.ranking, i, padded, NULL, k)
    finish_ranking(&job.ranking, task.start, task.length)


cdef int64_t rank_exactly(RankJob* job, Task* task) noexcept nogil:
    """Rank the centers for the stripe's rows by brute force, and return the number of distances computed.

    It reads the rows and centers of `job.distances`, and writes both arrays of `job.ranking`, (n, count).
    """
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
