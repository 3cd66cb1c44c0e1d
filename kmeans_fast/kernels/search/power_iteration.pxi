"""One step of power iteration in every cluster, on a batch of rows.

Let y be a row's offset from its center, w its weight, and u the cluster's old direction. The sum of w (y.u)
y is the cluster's scatter matrix times u. It leans further towards the cluster's longest axis than u does,
and its length estimates the spread along that axis. Earlier batches add u times the old spread, reduced by
the decay. The sums have the order of the canonical distance, so the bits are the same on every processor.
"""
# Needs: distance/canonical.pxi, rows/prefetch.pxi, rows/read.pxi.


cdef inline void add_multiple(
    double* total, const double* row, double factor, Py_ssize_t width
) noexcept nogil:
    """Add `factor` times `row` to `total`. Both have the shape (width,)."""
    cdef Py_ssize_t j
    for j from 0 <= j < width by DOUBLE_LANES:
        d_store(total + j, d_load(total + j) + d_load(row + j) * d_splat(factor))


cdef inline bint set_direction(double* direction, const double* along, Py_ssize_t width) noexcept nogil:
    """Set `direction` to `along` scaled to length one, and return whether that was possible.

    Both have the shape (width,). If it was not possible, `direction` is set to zeros.
    """
    memcpy(direction, along, width * 8)
    normalize(direction, width)
    if squared_length(direction, width) > 0:
        return True
    memset(direction, 0, width * 8)
    return False


cdef int64_t power_iterate(AxesJob* job, Task* task) noexcept nogil:
    """Take one step in each of a range of clusters. The result is unused.

    It reads the rows, `weights` and `order` (n,), `starts` (k + 1,) and `centers` (k, width). It updates
    `directions` (k, width) and `spreads` (k,). A cluster that has no direction yet starts from the first
    offset that is not zero.
    """
    cdef Py_ssize_t width = job.centers.width
    cdef int32_t row
    cdef double* offset = <double*>borrow(task, 2 * width, 8)
    cdef double* total = offset + width
    cdef bint has_direction
    for cluster in range(task.start, task.end):
        direction = job.directions + cluster * width
        has_direction = squared_length(direction, width) > 0
        memset(total, 0, width * 8)
        add_multiple(total, direction, job.decay * job.spreads[cluster], width)
        for place in range(job.starts[cluster], job.starts[cluster + 1]):
            row = job.order[place]
            prefetch_rows(job.rows, job.order[min(place + 2, job.rows.n - 1)], NULL, 1)
            weight = 1 if job.weights == NULL else job.weights[row]
            if weight > 0:
                read_exact(job.rows, 0, &row, 1, offset)
                add_multiple(offset, job.centers.values + cluster * width, -1, width)
                if has_direction:
                    add_multiple(total, offset, weight * canonical_dot(offset, direction, width), width)
                else:
                    has_direction = set_direction(direction, offset, width)
        job.spreads[cluster] = 0
        if canonical_dot(total, direction, width) > 0 and set_direction(direction, total, width):
            job.spreads[cluster] = canonical_dot(total, direction, width)
