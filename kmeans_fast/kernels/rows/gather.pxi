"""The kernel that copies chosen rows into C order."""

# Needs: rows/prefetch.pxi.

cdef enum:
    TRANSPOSED_ROWS = 16  # This many rows of a column, a cache line or two, are copied at a time.


cdef inline const char* gathered_row(const GatherJob* job, Py_ssize_t i) noexcept nogil:
    return job.rows.data + (i if job.numbers == NULL else job.numbers[i]) * job.rows.row_step


cdef inline void copy_items(const GatherJob* job, const Task* task, Py_ssize_t size) noexcept nogil:
    """Copy column by column. This is inlined, so that `memcpy` is a single move if `size` is a constant."""
    cdef Py_ssize_t d = job.rows.d, step = job.rows.column_step, first
    cdef const char* rows[TRANSPOSED_ROWS]
    for first from task.start <= first < task.end by TRANSPOSED_ROWS:
        count = min(TRANSPOSED_ROWS, task.end - first)
        for i in range(count):
            rows[i] = gathered_row(job, first + i)
        ahead = gathered_row(job, min(first + 4 * TRANSPOSED_ROWS, task.end - 1))
        for j in range(d):
            out = job.out + (first * d + j) * size
            prefetch(ahead + j * step)
            for i in range(count):
                memcpy(out + i * d * size, rows[i] + j * step, size)


cdef int64_t gather_rows(GatherJob* job, Task* task) noexcept nogil:
    """Fill the task's stripe of `job.out`, and return 0. The values are not converted."""
    cdef Py_ssize_t size = job.rows.d * job.rows.itemsize
    if job.rows.column_step == job.rows.itemsize and size > 16:
        for i in range(task.start, task.end):
            prefetch_bytes(gathered_row(job, min(i + job.rows.lead, task.end - 1)), min(size, LEAD_BYTES))
            memcpy(job.out + i * size, gathered_row(job, i), size)
    elif job.rows.itemsize == 4:
        copy_items(job, task, 4)
    elif job.rows.itemsize == 8:
        copy_items(job, task, 8)
    else:
        copy_items(job, task, job.rows.itemsize)
