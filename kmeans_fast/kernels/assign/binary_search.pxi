"""Label rows of one column, by binary search among the sorted centers.

A rounded difference never shrinks as the center moves away. So the least cost is at one of the two centers
around the row, and any centers that tie with it lie next to those.
"""
# Needs: distance/costs.pxi, rows/prefetch.pxi.


cdef inline double cost_on_line(const SortedJob* job, double value, Py_ssize_t place) noexcept nogil:
    cdef double gap = fabs(value - job.values[place])
    return gap * gap if is_squared(job.rows.norm) else gap


cdef inline int32_t nearest_on_line(const SortedJob* job, double value) noexcept nogil:
    cdef Py_ssize_t place = 0, count = job.count, owner
    while count > 1:
        place += count // 2 * (job.values[place + count // 2] <= value)
        count -= count // 2
    if place + 1 < job.count:
        place += cost_on_line(job, value, place + 1) < cost_on_line(job, value, place)
    cdef double least = cost_on_line(job, value, place)
    while place and cost_on_line(job, value, place - 1) == least:
        place -= 1
    owner = job.owners[place]
    while place + 1 < job.count and cost_on_line(job, value, place + 1) == least:
        place += 1
        owner = min(owner, job.owners[place])
    return owner


cdef int64_t search_sorted(SortedJob* job, Task* task) noexcept nogil:
    """Write the labels of the task's stripe of rows. The result is unused."""
    cdef Py_ssize_t batch = batch_rows(job.rows), width = job.rows.width, first
    cdef double* values = <double*>borrow(task, batch * width, 8)
    for first from task.start <= first < task.end by batch:
        count = min(batch, task.end - first)
        read_validated(job.rows, first, count, values)
        for i in range(count):
            job.labels[first + i] = nearest_on_line(job, values[i * width])
