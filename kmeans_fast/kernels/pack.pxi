# A copy of rows in C order.

cdef enum:
    TURNED_ROWS = 16  # of a column at a time, which is a cache line or two


cdef inline void copy_items(const ReadJob* job, Py_ssize_t stripe, Py_ssize_t size) noexcept nogil:
    cdef RowsView view = job.rows[0]
    cdef Py_ssize_t start = stripe * job.stripes.length, end = start + stripe_length(&job.stripes, stripe)
    cdef Py_ssize_t first, i, j
    cdef const char* column
    cdef char* out
    for first from start <= first < end by TURNED_ROWS:
        for j in range(view.d):
            column = row_address(&view, first, NULL, 0) + j * view.column_step
            out = <char*>job.out + (first * view.d + j) * size
            prefetch(column + 4 * TURNED_ROWS * view.row_step)
            for i in range(min(TURNED_ROWS, end - first)):
                memcpy(out + i * view.d * size, column + i * view.row_step, size)


cdef int64_t pack_stripe(void* argument, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    """Copy the numbers as they are, row after row."""
    cdef ReadJob* job = <ReadJob*>argument
    if job.rows.itemsize == 4:
        copy_items(job, stripe, 4)
    elif job.rows.itemsize == 8:
        copy_items(job, stripe, 8)
    else:
        copy_items(job, stripe, job.rows.itemsize)
    return 0


publish("pack_stripe", pack_stripe)
