# One look at every row, before the work begins.


cdef int64_t find_blanks(void* argument, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    """Mark the rows that read as NaN. A glance at its start clears nearly every other row."""
    cdef ReadJob* job = <ReadJob*>argument
    cdef Py_ssize_t first = stripe * job.stripes.length, i
    cdef double* row = <double*>borrow(scratch, job.rows.width, 8)
    cdef RowsView starts = job.rows[0]
    starts.d, starts.width, starts.unit = min(starts.d, CANONICAL_LANES), CANONICAL_LANES, False
    for i in range(first, first if scratch.exhausted else first + stripe_length(&job.stripes, stripe)):
        read_exact(&starts, i, NULL, 1, row)
        if not squared_length(row, CANONICAL_LANES) > 0:
            read_exact(job.rows, i, NULL, 1, row)
        (<uint8_t*>job.out)[i] = row[0] != row[0]
    return 0


cdef int64_t survey(void* argument, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    """The least and the greatest value of each column."""
    cdef SurveyJob* job = <SurveyJob*>argument
    cdef Py_ssize_t width = job.rows.width, batch = batch_rows(job.rows)
    cdef Py_ssize_t length = stripe_length(&job.stripes, stripe), done = 0, count, i, j
    cdef double* values = <double*>borrow(scratch, batch * width, 8)
    cdef double* least = job.extremes + 2 * stripe * width
    cdef double* greatest = least + width
    cdef vd low, high, value, spoiler = d_splat(0)
    if scratch.exhausted:
        return 0
    while done < length:
        count = min(batch, length - done)
        read_exact(job.rows, stripe * job.stripes.length + done, NULL, count, values)
        for j from 0 <= j < width by DOUBLE_LANES:
            low, high = d_load((least if done else values) + j), d_load((greatest if done else values) + j)
            for i in range(count):
                value = d_load(values + i * width + j)
                low, high = d_min(low, value), d_max(high, value)
                spoiler = spoiler + (value - value)
            d_store(least + j, low)
            d_store(greatest + j, high)
        done += count
    least[0] += d_fold(spoiler)
    greatest[0] += d_fold(spoiler)
    return 0


publish("find_blanks", find_blanks)
publish("survey", survey)
