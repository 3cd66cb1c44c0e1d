"""Canonical distances in bulk: from each row to its nearest center, to its own center, or to all centers."""

# Needs: distance/canonical.pxi, distance/norms.pxi, rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    SUMMED_ROWS = 32  # Each subtotal of the inertia has this many rows, so that batch sizes change no bit.
    # A block of this many rows and centers keeps its sums in registers, and uses each load several times.
    BLOCK_ROWS = 2 + 2 * (LANES // 16)
    BLOCK_CENTERS = 2 + 2 * (LANES // 16)


cdef inline void read_validated(
    RowsView* rows, Py_ssize_t first, Py_ssize_t count, double* out
) noexcept nogil:
    """Read consecutive rows into `out`, (count, width), and flag `rows` if any may be out of range."""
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
    """Do what `sum_terms` does, for a block of rows and centers at once.

    `rows` has the shape (BLOCK_ROWS, width), and `centers` (n_centers, width), with at most BLOCK_CENTERS of
    them. The cost of row i at center c goes to `out[i * k + c]`.
    """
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
    """Write the canonical costs of `rows`, (count, width), at all centers to `out`, (count, k).

    The outer loops are over the centers, so that each stays in the cache while all the rows meet it. The
    centers in `job.panels` go first, then the others in blocks, and the rows that fill no block go last.
    """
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
    """Run `compare` under the centers' norm, and apply `cost_of` to the results if `job.halved` is set."""
    if job.centers.norm == L2:
        compare(job, rows, count, out, L2)
    else:
        compare(job, rows, count, out, job.centers.norm)
    for i in range(count * job.centers.k if job.halved else 0):
        out[i] = cost_of(out[i], True)


cdef inline Py_ssize_t compared_rows(const RowsView* rows, Py_ssize_t k) noexcept nogil:
    """Return how many rows to give `to_all` at a time: whole blocks, whose costs fit in the cache."""
    return round_up(min(batch_rows(rows), ceil_div(2048, k)), BLOCK_ROWS)


cdef enum Measure:
    NEAREST, OWN_COST, ALL_COSTS


cdef inline int64_t measure(DistanceJob* job, Task* task, Measure what) noexcept nogil:
    """Do one task of `exact_scan`, `own_costs` or `all_costs`. This is inlined once for each."""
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
    """Label the task's stripe of rows by brute force, and return the number of distances computed.

    It reads `job.rows` and `job.centers`, and writes `job.labels`, (n,).
    """
    return measure(job, task, NEAREST)


cdef int64_t own_costs(DistanceJob* job, Task* task) noexcept nogil:
    """Find the cost of each row in the stripe at its own center, and return the number of rows.

    It reads `job.labels` and `job.weights`, both (n,). It writes the costs, or their roots if `job.rooted` is
    set, to `job.out`, (n,). The weighted sum of the costs themselves goes to `job.totals[task.index]`.
    """
    return measure(job, task, OWN_COST)


cdef int64_t all_costs(DistanceJob* job, Task* task) noexcept nogil:
    """Write the costs of the stripe's rows at every center to `job.out`, (n, k), and return their number."""
    return measure(job, task, ALL_COSTS)


cdef int64_t costs_of_few(DistanceJob* job, Task* task) noexcept nogil:
    """Write the costs of all rows at a stripe of centers to `job.out`, (n, k), and return their number.

    This suits a few rows and very many centers. The two swap roles: the centers are read in batches from
    `job.stored`, where they may take only half the bytes, and the rows stay in the cache.
    """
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
    """Raise `job.largest` to the largest squared Euclidean distance that any center moved, and return 0.

    One task compares all of `job.old` with `job.new`, both (k, width).
    """
    cdef Py_ssize_t width = job.old.width
    for center in range(job.old.k):
        job.largest = max(
            job.largest, canonical(job.old.values + center * width, job.new.values + center * width, width)
        )
