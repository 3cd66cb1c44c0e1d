"""The kernel that copies rows into C order."""

# Needs: rows/prefetch.pxi.

cdef enum:
    TRANSPOSED_ROWS = 16  # This many rows of a column, a cache line or two, are copied at a time.


cdef inline void copy_items(const ReadJob* job, const Task* task, Py_ssize_t size) noexcept nogil:
    """Copy the task's rows. This is inlined, so that `memcpy` is a single move if `size` is a constant."""
    cdef RowsView view = job.rows[0]
    cdef Py_ssize_t first
    for first from task.start <= first < task.end by TRANSPOSED_ROWS:
        for j in range(view.d):
            column = row_address(&view, first, NULL, 0) + j * view.column_step
            out = <char*>job.out + (first * view.d + j) * size
            prefetch(column + 4 * TRANSPOSED_ROWS * view.row_step)
            for i in range(min(TRANSPOSED_ROWS, task.end - first)):
                memcpy(out + i * view.d * size, column + i * view.row_step, size)


cdef int64_t pack_stripe(ReadJob* job, Task* task) noexcept nogil:
    """Copy the task's stripe of `job.rows` to `job.out`, and return 0.

    `job.out` has the shape (n, d), in C order, and the rows' own type. The numbers are not converted.
    """
    if job.rows.itemsize == 4:
        copy_items(job, task, 4)
    elif job.rows.itemsize == 8:
        copy_items(job, task, 8)
    else:
        copy_items(job, task, job.rows.itemsize)
