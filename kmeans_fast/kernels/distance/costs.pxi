# Canonical distances in bulk: to the nearest centre, to a row's own, or to all.
# Needs: distance/canonical.pxi, distance/norms.pxi, rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    SUMMED_ROWS = 32  # in each subtotal of the inertia, whatever the batches in which they are read
    # A block of so many rows and centres keeps its sums in registers, and shares its loads.
    BLOCK_ROWS = 2 + 2 * (LANES // 16)
    BLOCK_CENTERS = 2 + 2 * (LANES // 16)


cdef inline void read_validated(
    RowsView* rows, Py_ssize_t first, Py_ssize_t count, double* out
) noexcept nogil:
    read_exact(rows, first, NULL, count, out)
    if not rows.unit and may_be_out_of_range(out, count * rows.width):
        rows.may_be_out_of_range = True


cdef inline void take_roots(double* values, Py_ssize_t count) noexcept nogil:
    for i in range(count):
        values[i] = sqrt(values[i])


cdef inline void to_block(
    const double* rows, const double* centers, Py_ssize_t width, Norm norm, int n_centers, double* out,
    Py_ssize_t k,
) noexcept nogil:
    """`sum_terms`, for BLOCK_ROWS rows and a few centres at once."""
    cdef vd[BLOCK_ROWS][BLOCK_CENTERS][PARTS] lanes
    cdef vd[BLOCK_CENTERS] coordinates
    cdef Py_ssize_t j
    for i in range(BLOCK_ROWS):
        for c in range(n_centers):
            for part in range(PARTS):
                lanes[i][c][part] = d_splat(0)
    for j from 0 <= j < width by CANONICAL_LANES:
        for part in range(PARTS):
            for c in range(n_centers):
                coordinates[c] = d_load(centers + c * width + j + part * DOUBLE_LANES)
            for i in range(BLOCK_ROWS):
                value = d_load(rows + i * width + j + part * DOUBLE_LANES)
                for c in range(n_centers):
                    lanes[i][c][part] = add_term(lanes[i][c][part], value - coordinates[c], norm)
    for i in range(BLOCK_ROWS):
        for c in range(n_centers):
            out[i * k + c] = fold_terms(lanes[i][c], norm)


cdef inline void compare(
    const DistanceJob* job, const double* rows, Py_ssize_t count, double* out, Norm norm
) noexcept nogil:
    """Each centre stays in the cache while all the rows meet it."""
    cdef Py_ssize_t k = job.centers.k, width = job.centers.width, d = job.rows.d, i, center
    cdef Py_ssize_t in_panels = k - k % CANONICAL_LANES if job.panels != NULL else 0
    cdef Py_ssize_t in_blocks = count - count % BLOCK_ROWS
    cdef const double* centers = job.centers.values
    for center from 0 <= center < in_panels by DOUBLE_LANES:
        lane = center % CANONICAL_LANES
        for i in range(count):
            d_store(out + i * k + center, to_several(
                rows + i * width, job.panels + (center - lane) * width + lane, CANONICAL_LANES, d, norm
            ))
    center = in_panels
    while center + BLOCK_CENTERS <= k:
        for i from 0 <= i < in_blocks by BLOCK_ROWS:
            to_block(
                rows + i * width, centers + center * width, width, norm, BLOCK_CENTERS, out + i * k + center,
                k,
            )
        center += BLOCK_CENTERS
    for center in range(center, k):
        for i from 0 <= i < in_blocks by BLOCK_ROWS:
            to_block(rows + i * width, centers + center * width, width, norm, 1, out + i * k + center, k)
    for center in range(in_panels, k if in_blocks < count else 0):
        for i in range(in_blocks, count):
            out[i * k + center] = to_center(rows + i * width, &job.centers, center)


cdef void to_all(const DistanceJob* job, const double* rows, Py_ssize_t count, double* out) noexcept nogil:
    """The costs of some rows at every centre."""
    if job.centers.norm == L2:
        compare(job, rows, count, out, L2)
    else:
        compare(job, rows, count, out, job.centers.norm)
    for i in range(count * job.centers.k if job.halved else 0):
        out[i] = cost_of(out[i], True)


cdef inline Py_ssize_t compared_rows(const RowsView* rows, Py_ssize_t k) noexcept nogil:
    """A batch for `to_all`: whole blocks, whose costs stay in the cache."""
    return round_up(min(batch_rows(rows), ceil_div(2048, k)), BLOCK_ROWS)


cdef enum Measure:
    NEAREST, OWN_COST, ALL_COSTS


cdef inline int64_t measure(DistanceJob* job, Task* task, Measure what) noexcept nogil:
    cdef RowsView* rows = job.rows
    cdef CentersView centers = job.centers
    cdef Py_ssize_t batch = compared_rows(rows, centers.k) if what == ALL_COSTS else batch_rows(rows)
    cdef Py_ssize_t outputs = centers.k if what == ALL_COSTS else 1, first
    cdef double* values = <double*>borrow(task, min(batch, task.end - task.start) * rows.width, 8)
    cdef double subtotal = 0, total = 0
    for first from task.start <= first < task.end by batch:
        count = min(batch, task.end - first)
        if what == ALL_COSTS:
            read_validated(rows, first, count, values)
            to_all(job, values, count, job.out + first * outputs)
        else:
            read_exact(rows, first, NULL, count, values)
        for i in range(first, first + count):
            row = values + (i - first) * centers.width
            if what == NEAREST:
                job.labels[i] = nearest_exactly(rows, row, &centers)
            elif what == OWN_COST:
                job.out[i] = cost_of(to_center(row, &centers, job.labels[i]), rows.unit)
                subtotal += job.out[i] if job.weights == NULL else job.out[i] * job.weights[i]
                if i % SUMMED_ROWS == SUMMED_ROWS - 1:
                    total, subtotal = total + subtotal, 0
        if what != NEAREST and job.rooted:
            take_roots(job.out + first * outputs, count * outputs)
    if what == OWN_COST:
        job.totals[task.index] = total + subtotal
    return (task.end - task.start) * (1 if what == OWN_COST else centers.k)


cdef int64_t exact_scan(DistanceJob* job, Task* task) noexcept nogil:
    return measure(job, task, NEAREST)


cdef int64_t own_costs(DistanceJob* job, Task* task) noexcept nogil:
    return measure(job, task, OWN_COST)


cdef int64_t all_costs(DistanceJob* job, Task* task) noexcept nogil:
    return measure(job, task, ALL_COSTS)


cdef int64_t costs_of_few(DistanceJob* job, Task* task) noexcept nogil:
    """All costs of a few rows, at a stripe of very many centres. Those are read as they are
    stored, which may be half the bytes, and take the part of the rows."""
    cdef DistanceJob swapped = job[0]
    cdef Py_ssize_t n = job.rows.n, width = job.rows.width, batch = compared_rows(job.stored, n), first
    cdef double* centers = <double*>borrow(task, batch * width, 8)
    cdef double* costs = <double*>borrow(task, batch * n, 8)
    swapped.centers.values, swapped.centers.k = <double*>borrow(task, n * width, 8), n
    read_validated(job.rows, 0, n, swapped.centers.values)
    for first from task.start <= first < task.end by batch:
        count = min(batch, task.end - first)
        read_exact(job.stored, first, NULL, count, centers)
        to_all(&swapped, centers, count, costs)
        take_roots(costs, count * n if job.rooted else 0)
        for i in range(n):
            for c in range(count):
                job.out[i * job.centers.k + first + c] = costs[c * n + i]
    return (task.end - task.start) * n


cdef int64_t largest_move(ShiftJob* job, Task* task) noexcept nogil:
    cdef Py_ssize_t width = job.old.width
    for center in range(job.old.k):
        job.largest = max(
            job.largest, canonical(job.old.values + center * width, job.new.values + center * width, width)
        )
