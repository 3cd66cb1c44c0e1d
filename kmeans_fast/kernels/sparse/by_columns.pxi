"""Compute sparse rows' canonical distances to eight centers at once.

The eight centers are copied column by column, so that a stored value meets them all in one cache line. The
bits are those of `sparse_canonical`: each sum has the order that it has there, except for the sum of the
high parts, which is exact in any order.
"""
# Needs: distance/canonical.pxi, distance/norms.pxi, sparse/canonical.pxi.


cdef int64_t fill_columns(SparseJob* job, Task* task) noexcept nogil:
    """Copy a range of columns of eight centers into `columns` (d, CANONICAL_LANES). The result is unused.

    The centers start at `first_center`. If fewer than eight remain, the last is repeated.
    """
    cdef SparseCenters centers = job.centers
    for lane in range(CANONICAL_LANES):
        center = min(job.first_center + lane, centers.k - 1)
        for column in range(task.start, task.end):
            job.columns[column * CANONICAL_LANES + lane] = coordinate(&centers, center, column)


cdef inline void measure_columns(
    const SparseRow* row, const double* columns, vd grid, double* here, double* high, double* low
) noexcept nogil:
    """Compute three sums over the row's columns, for one vector of centers.

    `here` receives the sum of squared differences. `high` and `low` receive the sums of the high and low
    parts of the centers' squares. All three are (DOUBLE_LANES,). `columns` points at the first of these
    centers in the (d, CANONICAL_LANES) table, and `grid` holds each center's `grid`.
    """
    cdef vd[CANONICAL_LANES] differences, lows
    cdef vd highs = d_splat(0)
    cdef Py_ssize_t p
    for lane in range(CANONICAL_LANES):
        differences[lane] = lows[lane] = d_splat(0)
    for p from 0 <= p < row.count by CANONICAL_LANES:
        for lane in range(CANONICAL_LANES):
            if p + lane < row.count:
                center_values = d_load(columns + <Py_ssize_t>row.columns[p + lane] * CANONICAL_LANES)
                square = center_values * center_values
                rounded = (square + grid) - grid
                highs, lows[lane] = highs + rounded, lows[lane] + (square - rounded)
                differences[lane] = add_term(
                    differences[lane], d_splat(row.values[p + lane]) - center_values, L2
                )
    d_store(here, fold_places(differences, L2))
    d_store(high, highs)
    d_store(low, fold_places(lows, L2))


cdef int64_t costs_by_columns(SparseJob* job, Task* task) noexcept nogil:
    """Write the costs of one stripe of rows at up to eight centers into `out` (n, k). The result is unused.

    It reads the rows, the centers from `first_center` on, and their copy in `columns` (d, CANONICAL_LANES).
    """
    cdef Py_ssize_t k = job.centers.k, lane
    cdef SparseRow row = room_for_row(longest_row(job.rows, task), task)
    cdef double[CANONICAL_LANES] grids, here, high, low
    for lane in range(CANONICAL_LANES):
        grids[lane] = job.centers.stats[min(job.first_center + lane, k - 1)].grid
    for i in range(task.start, task.end):
        read_validated_row(job.rows, i, &row)
        for lane from 0 <= lane < CANONICAL_LANES by DOUBLE_LANES:
            measure_columns(
                &row, job.columns + lane, d_load(grids + lane), here + lane, high + lane, low + lane
            )
        for lane in range(min(CANONICAL_LANES, k - job.first_center)):
            center = job.first_center + lane
            job.out[i * k + center] = 1 if row.is_zero else cost_of(
                with_other_columns(&row, &job.centers, center, here[lane], high[lane], low[lane]),
                job.centers.unit,
            )
