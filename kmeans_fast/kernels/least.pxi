# The few least costs in each row of a matrix, in order. Ties go to the lowest column.


cdef inline void insert_cost(
    double* columns, double* costs, Py_ssize_t place, double column, double cost
) noexcept nogil:
    """Into sorted lists, from which the entry at `place` drops out."""
    while place and cost < costs[place - 1]:
        columns[place], costs[place] = columns[place - 1], costs[place - 1]
        place -= 1
    columns[place], costs[place] = column, cost


cdef int64_t least_costs(void* argument, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    cdef LeastJob* job = <LeastJob*>argument
    cdef Py_ssize_t k = job.k, count = job.count, first = stripe * job.stripes.length, i, column, start
    cdef const double* costs
    cdef double* kept
    cdef uint32_t lower
    for i in range(first, first + stripe_length(&job.stripes, stripe)):
        costs, kept = job.costs + i * k, job.out + (2 * i + 1) * count
        for column in range(count):
            insert_cost(kept - count, kept, column, column, costs[column])
        for start from count <= start < k by DOUBLE_LANES:
            lower = d_less_bits(
                packed_doubles(<const char*>costs, start, k, FLOAT64), d_splat(kept[count - 1])
            )
            lower &= (1 << min(DOUBLE_LANES, k - start)) - 1
            while lower:
                column = start + lowest_bit(lower)
                lower &= lower - 1
                if costs[column] < kept[count - 1]:
                    insert_cost(kept - count, kept, count - 1, column, costs[column])
    return 0


publish("least_costs", least_costs)
