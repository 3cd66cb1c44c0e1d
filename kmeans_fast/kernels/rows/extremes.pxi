# One look at every row, before the work begins.
# Needs: distance/canonical.pxi, rows/prefetch.pxi, rows/read.pxi.


cdef int64_t find_zero_rows(ReadJob* job, Task* task) noexcept nogil:
    """Mark the rows that read as NaN. A glance at its start clears nearly every other row."""
    cdef double* row = <double*>borrow(task, job.rows.width, 8)
    cdef RowsView starts = job.rows[0]
    starts.d, starts.width, starts.unit = min(starts.d, CANONICAL_LANES), CANONICAL_LANES, False
    for i in range(task.start, task.end):
        read_exact(&starts, i, NULL, 1, row)
        if not squared_length(row, CANONICAL_LANES) > 0:
            read_exact(job.rows, i, NULL, 1, row)
        (<uint8_t*>job.out)[i] = row[0] != row[0]


cdef int64_t find_extremes(ReadJob* job, Task* task) noexcept nogil:
    """The least and the greatest value of each column."""
    cdef Py_ssize_t width = job.rows.width, batch = batch_rows(job.rows), done, j
    cdef double* values = <double*>borrow(task, batch * width, 8)
    cdef double* least = <double*>job.out + 2 * task.index * width
    cdef double* greatest = least + width
    cdef vd nan_flag = d_splat(0)
    for done from 0 <= done < task.length by batch:
        count = min(batch, task.length - done)
        read_exact(job.rows, task.start + done, NULL, count, values)
        for j from 0 <= j < width by DOUBLE_LANES:
            low, high = d_load((least if done else values) + j), d_load((greatest if done else values) + j)
            for i in range(count):
                value = d_load(values + i * width + j)
                low, high = d_min(low, value), d_max(high, value)
                nan_flag = nan_flag + (value - value)
            d_store(least + j, low)
            d_store(greatest + j, high)
    least[0] += d_fold(nan_flag)
    greatest[0] += d_fold(nan_flag)
