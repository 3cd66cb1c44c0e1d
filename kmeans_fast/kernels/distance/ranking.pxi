"""Finding each row's few nearest centers, in order. A tie goes to the lowest center.

A place is an index into an array of costs. The functions here load whole vectors, so such an array must have
room for one more vector at its end.
"""

# Needs: distance/costs.pxi.

cdef enum:
    # Ranking by counting is quadratic, but never branches. It suits few costs, and also some hundreds if at
    # least a third of them are wanted.
    FEW_COSTS = 24
    MAX_COUNTED = 64 * LANES
    MAX_INSERTED = 128  # Up to this many are kept in a sorted list. A heap is quicker for more.


cdef inline void rank_by_counting(
    const double* costs, Py_ssize_t n_costs, Py_ssize_t count, int32_t* places
) noexcept nogil:
    """Do what `rank_places` does, for at most MAX_COUNTED costs.

    A cost's rank is the number of lower costs, plus the number of equal ones that come earlier.
    """
    cdef Py_ssize_t last = (n_costs - 1) // DOUBLE_LANES * DOUBLE_LANES, lower, j
    cdef uint32_t present = (1 << (n_costs - last)) - 1
    cdef uint16_t[MAX_COUNTED] ties, ranked
    for j from 0 <= j < n_costs by 2 * LANES:  # NaN costs can leave some ranks unwritten.
        i_store(ties + j, i_splat(0))
        i_store(ranked + j, i_splat(0))
    for i in range(n_costs):
        lower = count_bits(d_less_bits(d_load(costs + last), d_splat(costs[i])) & present)
        for j from 0 <= j < last by DOUBLE_LANES:
            lower += count_bits(d_less_bits(d_load(costs + j), d_splat(costs[i])))
        ranked[lower + ties[lower]] = i
        ties[lower] += 1
    for rank in range(count):
        places[rank] = ranked[rank]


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


cdef inline bint ranks_after(const double* costs, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (costs[a] > costs[b]) | ((costs[a] == costs[b]) & (a > b))


cdef inline void sift_down(
    const double* costs, int32_t* heap, Py_ssize_t size, Py_ssize_t hole, int32_t place
) noexcept nogil:
    """Put `place` at or below `hole` in `heap`, (size,), in which each parent ranks after its children."""
    cdef Py_ssize_t child = 2 * hole + 1
    while child < size:
        child += ranks_after(costs, heap[min(child + 1, size - 1)], heap[child])
        if not ranks_after(costs, heap[child], place):
            break
        heap[hole], hole, child = heap[child], child, 2 * child + 1
    heap[hole] = place


cdef void rank_places(
    const double* costs, Py_ssize_t n_costs, Py_ssize_t count, int32_t* places
) noexcept nogil:
    """Write the indices of the `count` least of `costs`, (n_costs,), to `places`, (count,), in order.

    The least so far are kept in a sorted list, or in a heap if they are many. Costs that are too high to
    enter are skipped a vector at a time.
    """
    cdef bint in_heap = count > MAX_INSERTED
    cdef int32_t* last = places if in_heap else places + count - 1
    cdef Py_ssize_t start
    cdef uint32_t lower
    if n_costs <= max(FEW_COSTS, min(3 * count, MAX_COUNTED)):
        rank_by_counting(costs, n_costs, count, places)
        return
    for place in range(count):
        if in_heap:
            sift_down(costs, places, count, count - 1 - place, count - 1 - place)
        else:
            insert_place(costs, places, place, place)
    for start from count <= start < n_costs by DOUBLE_LANES:
        lower = d_less_bits(d_load(costs + start), d_splat(costs[last[0]]))
        lower &= (1 << min(DOUBLE_LANES, n_costs - start)) - 1
        while lower:
            place = start + lowest_bit(lower)
            lower &= lower - 1
            if not costs[place] < costs[last[0]]:
                continue
            if in_heap:
                sift_down(costs, places, count, 0, place)
            else:
                insert_place(costs, places, count - 1, place)
    for size in range(count - 1 if in_heap else 0, 0, -1):
        place, places[size] = places[size], places[0]
        sift_down(costs, places, size, 0, place)


cdef inline void keep_nearest(
    const Nearest* ranking, Py_ssize_t row, const double* costs, const int32_t* centers, Py_ssize_t n_costs
) noexcept nogil:
    """Store one row's nearest centers and their costs in `ranking`.

    `costs`, (n_costs,), belongs to the candidates `centers`, (n_costs,), which are in increasing order. If
    `centers` is NULL, every center is a candidate.
    """
    cdef int32_t* places = ranking.centers + row * ranking.count
    rank_places(costs, n_costs, ranking.count, places)
    for rank in range(ranking.count):
        ranking.costs[row * ranking.count + rank] = costs[places[rank]]
        places[rank] = places[rank] if centers == NULL else centers[places[rank]]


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
