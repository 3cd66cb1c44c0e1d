"""The scans that validate rows before a fit: for rows of zeros, and for each column's range."""

# Needs: distance/canonical.pxi, rows/prefetch.pxi, rows/read.pxi.


cdef int64_t find_zero_rows(ReadJob* job, Task* task) noexcept nogil:
    """Mark which rows of the task's stripe cannot be normalized, and return 0.

    It reads `job.rows`, which are unit rows, and writes `job.out`, uint8 of shape (n,). A row of zeros reads
    as NaN. Nearly every other row has a nonzero value in its first eight columns, so the rest is seldom read.
    """
    cdef double* row = <double*>borrow(task, job.rows.width, 8)
    cdef RowsView starts = job.rows[0]
    starts.d, starts.width, starts.unit = min(starts.d, CANONICAL_LANES), CANONICAL_LANES, False
    for i in range(task.start, task.end):
        read_exact(&starts, i, NULL, 1, row)
        if not squared_length(row, CANONICAL_LANES) > 0:
            read_exact(job.rows, i, NULL, 1, row)
        (<uint8_t*>job.out)[i] = row[0] != row[0]


cdef int64_t find_extremes(ReadJob* job, Task* task) noexcept nogil:
    """Find each column's least and greatest value in the task's stripe of `job.rows`, and return 0.

    `job.out` is float64 of shape (n_stripes, 2, width). The task writes its minima and then its maxima at
    `task.index`. If it meets a NaN or an infinity in any column, both results for column 0 become NaN.
    """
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
                nan_flag = nan_flag + (value - value)  # This adds 0 if the value is finite, and else NaN.
            d_store(least + j, low)
            d_store(greatest + j, high)
    least[0] += d_fold(nan_flag)
    greatest[0] += d_fold(nan_flag)
