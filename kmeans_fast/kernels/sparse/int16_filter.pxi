"""Rule out most centers for a sparse row, by approximate dot products with 16-bit centers.

The panel holds the centers column by column, so that one stored value meets all of them in a few vector
steps. The filter bounds |c|^2 - 2 x.c, which is the squared distance from a row x to a center c, less
|x|^2. Only the centers that the bounds cannot rule out get a canonical distance.

Each center c is stored as 16-bit integers q, its levels, times its own step s. Rounding to the nearest
level gives |c - s q| <= s / 2 in every column. Let x have m values, whose magnitudes sum to L. It is
divided by L and rounded to float32, and D is the float32 dot product of that with q. Then

    |x.c - L s D| <= L s (0.51 + (m + 4) / 256).

The first term covers the levels, since |x.(c - s q)| <= L s / 2. For the second, the magnitudes of x / L
sum to one and |q| < 2**15, so no partial sum of D is much beyond 2**15. A rounding of relative size 2**-24
thus adds about 1 / 512 at most, and the term is twice what m + 4 such roundings could add up to. All else
is computed in float64, and SPARSE_MARGIN covers that and the canonical distance's own rounding.
"""
# Needs: assign/checks.pxi, distance/canonical.pxi, rows/prefetch.pxi, sparse/canonical.pxi.

cdef enum:
    PAIRED = 2 * LANES  # A vector holds this many centers: one in each half of each 32-bit lane.
    PASS_VECTORS = 4  # The sums for this many vectors of centers stay in registers.
    LEAD_VALUES = 32  # The panel seldom fits the nearer caches, so it is prefetched this many values ahead.
    MAX_FILTERED_VALUES = 1 << 22  # The error bound does not hold for a row with more values than this.

cdef double SPARSE_MARGIN = 1.0 / (1 << 28)  # This is a share of the row's and center's squared lengths.

cdef struct RowFilter:
    SparseRow row
    const int32_t* upcoming  # The column indices some way ahead, for prefetching; only low halves are read.
    Py_ssize_t index_step  # This is 2 for int64 indices, and 1 for int32.
    float* shares  # (row.width,): the values, divided by the sum of their magnitudes.
    float* dots  # (panel.width,): 2**16 times D, for each center.
    double* floors  # (panel.width,): lower bounds on the squared distance less the row's squared length.
    double ceiling  # This is an upper bound on the same quantity for the closest center.
    double margin  # The floors and the ceiling may each be off by this much more.


cdef int64_t fill_panel(SparseJob* job, Task* task) noexcept nogil:
    """Write the rows of `panel.levels` (d, width) for a range of columns. The result is unused.

    The task's range counts words of WORD columns. It reads the centers and `panel.steps` (width,). In each
    group of PAIRED centers, the first LANES take the low halves of the lanes, and the rest the high halves.
    """
    cdef SparseCenters centers = job.centers
    cdef Panel panel = job.panel
    cdef Py_ssize_t first = task.start * WORD, count = min(task.length * WORD, centers.d - first)
    cdef int32_t* columns = <int32_t*>borrow(task, count, 4)
    memset(panel.levels + first * panel.width, 0, 2 * count * panel.width)
    for center in range(centers.k):
        support, per_step = support_of(&centers, center) + task.start, 1 / panel.steps[center]
        levels = panel.levels + first * panel.width + center // PAIRED * PAIRED
        levels += 2 * (center % LANES) + center // LANES % 2
        for p in range(list_columns(support, support, task.length, columns)):
            prefetch(place_of(&centers, center + 1, first + columns[p]))  # Centers tend to share columns.
            level = coordinate(&centers, center, first + columns[p]) * per_step
            levels[columns[p] * panel.width] = <short>(level + copysign(0.5, level))


cdef int64_t size_panel(SparseJob* job, Task* task) noexcept nogil:
    """Write the panel's `steps`, `below` and `above` (width,) from the centers' `stats` (k,).

    There is one task. It returns how many centers are too large to filter.
    """
    cdef Py_ssize_t unfit = 0
    for center in range(job.panel.width):
        job.panel.steps[center], squared = 0, INFINITY
        if center < job.centers.k:
            job.panel.steps[center] = max(job.centers.stats[center].largest / INT16_MAX, 1e-300)
            squared = job.centers.stats[center].grid / 2
            unfit += not squared < 1e305
        job.panel.below[center] = squared * (1 - SPARSE_MARGIN)
        job.panel.above[center] = squared * (1 + SPARSE_MARGIN)
    return unfit


cdef inline void add_value(
    vf* sums, const short* levels, Py_ssize_t width, const RowFilter* state, Py_ssize_t p, int vectors
) noexcept nogil:
    """Add the row's value `p` times its column of the panel to `sums` (2 * vectors,).

    Each level is converted from the high half of a lane, so the sums are 2**16 times too large.
    """
    cdef vf share = f_splat(state.shares[p])
    for v in range(vectors):
        prefetch(levels + state.upcoming[p * state.index_step] * width + v * PAIRED)
        both = i_load(levels + state.row.columns[p] * width + v * PAIRED)
        sums[2 * v] = f_fma(f_from_ints(both << 16), share, sums[2 * v])
        sums[2 * v + 1] = f_fma(f_from_ints(both & i_splat(-(1 << 16))), share, sums[2 * v + 1])


cdef inline void dot_levels(
    const Panel* panel, RowFilter* state, Py_ssize_t first, int vectors
) noexcept nogil:
    """Write the row's dot products with `vectors` * PAIRED centers, from `first` on, into `state.dots`."""
    cdef vf[2 * PASS_VECTORS] sums
    cdef const short* levels = panel.levels + first
    cdef Py_ssize_t width = panel.width, count = state.row.count
    cdef Py_ssize_t paired = count - count % 2 if vectors == 1 else 0
    for v in range(2 * PASS_VECTORS):
        sums[v] = f_splat(0)
    # With one vector, each addition would wait for the last, so two values are summed side by side.
    for p in range(0, paired, 2):
        add_value(sums, levels, width, state, p, 1)
        add_value(sums + 2, levels, width, state, p + 1, 1)
    for p in range(paired, count):
        add_value(sums, levels, width, state, p, vectors)
    for v in range(2 * vectors):
        f_store(state.dots + first + v * LANES, sums[v] + sums[v + 2] if vectors == 1 else sums[v])


cdef inline void look_ahead(const Matrix* rows, Py_ssize_t i, RowFilter* state) noexcept nogil:
    """Point `state.upcoming` at the indices LEAD_VALUES ahead of row `i`, without passing the array's end."""
    cdef Py_ssize_t place = min(row_start(rows, i) + LEAD_VALUES, row_start(rows, rows.n) - state.row.count)
    state.index_step = 2 if rows.wide else 1
    state.upcoming = <const int32_t*>rows.columns + place * state.index_step
    prefetch_bytes(<const char*>state.upcoming + LEAD_BYTES // 2, 4 * state.index_step * state.row.count)


cdef void filter_row(const SparseJob* job, Py_ssize_t i, RowFilter* state) noexcept nogil:
    """Set the floors, ceiling and margin for row `i`, which must already be in `state.row`.

    If there is no panel, or the row is too large or too long for the bound, no center is ruled out.
    """
    cdef const Panel* panel = &job.panel
    cdef Py_ssize_t j
    cdef vd lanes = d_splat(0)
    for j from 0 <= j < state.row.width by DOUBLE_LANES:
        lanes = lanes + d_abs(d_load(state.row.values + j))
    total = d_fold(lanes) + 1e-300
    if not total <= MAX_VALUE:
        job.rows.may_be_out_of_range = True
    if panel.levels == NULL or not total <= MAX_VALUE or state.row.count > MAX_FILTERED_VALUES:
        for j in range(job.centers.k):
            state.floors[j] = -INFINITY
        state.ceiling = state.margin = 0
        return
    for j from 0 <= j < state.row.width by DOUBLE_LANES:
        d_store_floats(state.shares + j, d_load(state.row.values + j) * d_splat(1 / total))
    look_ahead(job.rows, i, state)
    for j from 0 <= j < panel.width by PASS_VECTORS * PAIRED:
        vectors = (panel.width - j) // PAIRED
        if vectors == 1:
            dot_levels(panel, state, j, 1)
        elif vectors == 2:
            dot_levels(panel, state, j, 2)
        elif vectors == 3:
            dot_levels(panel, state, j, 3)
        else:
            dot_levels(panel, state, j, PASS_VECTORS)
    slack, scale = d_splat((0.51 + (state.row.count + 4) / 256.0) * 65536), d_splat(2 * total / 65536)
    lanes = d_splat(INFINITY)
    for j from 0 <= j < job.centers.k by DOUBLE_LANES:
        steps, dots = d_load(panel.steps + j) * scale, d_load_floats(state.dots + j)
        d_store(state.floors + j, d_load(panel.below + j) - steps * (dots + slack))
        lanes = d_min(lanes, d_load(panel.above + j) - steps * (dots - slack))
    state.ceiling, state.margin = -greatest_lane(-lanes), SPARSE_MARGIN * total * total + DBL_MIN


cdef RowFilter room_for_filter(const SparseJob* job, Task* task) noexcept nogil:
    """Borrow the memory for filtering the task's rows. The padding gets infinite floors, so it never wins."""
    cdef RowFilter state
    memset(&state, 0, sizeof(state))
    cdef Py_ssize_t longest = longest_row(job.rows, task)
    state.row, state.shares = room_for_row(longest, task), <float*>borrow(task, longest, 4)
    state.dots = <float*>borrow(task, job.panel.width, 4)
    state.floors = <double*>borrow(task, job.panel.width, 8)
    for j in range(job.panel.width):
        state.floors[j] = INFINITY
    return state


cdef int64_t sparse_labels(SparseJob* job, Task* task) noexcept nogil:
    """Write the nearest center of each row of one stripe into `labels` (n,).

    It reads the rows, the centers and the panel, and returns how many canonical distances it computed. Ties
    go to the lowest label, and a row without a direction gets label 0.
    """
    cdef Py_ssize_t j, count, rechecked = 0
    cdef RowFilter state = room_for_filter(job, task)
    cdef int32_t* rivals = <int32_t*>borrow(task, job.panel.width, 4)
    for i in range(task.start, task.end):
        read_row(job.rows, i, &state.row)
        if state.row.is_zero:
            job.labels[i] = 0
            continue
        filter_row(job, i, &state)
        count, reach = 0, d_splat(state.ceiling + 2 * state.margin)
        for j from 0 <= j < job.centers.k by DOUBLE_LANES:
            count += i_append(rivals + count, i_count_from(j), d_less_bits(d_load(state.floors + j), reach))
        job.labels[i], least = rivals[0] if count else 0, INFINITY
        for j in range(count if count > 1 else 0):
            squared = sparse_canonical(&state.row, &job.centers, rivals[j])
            if squared < least:
                job.labels[i], least = rivals[j], squared
            rechecked += 1
        for j in range(job.centers.k if CHECKED else 0):
            least = sparse_canonical(&state.row, &job.centers, job.labels[i])
            squared = sparse_canonical(&state.row, &job.centers, j)
            check(task, not (squared < least or squared == least and j < job.labels[i]), EXACT_LABELS)
    return rechecked


cdef int64_t sparse_capped_costs(SparseJob* job, Task* task) noexcept nogil:
    """Write the costs of one stripe of rows at every center into `out` (k, n), each limited to the row's
    cap.

    It reads the rows, the centers, the panel and `caps` (n,). A distance is computed only if the filter
    cannot show that the cost exceeds the cap. The result is unused.
    """
    cdef RowFilter state = room_for_filter(job, task)
    cdef double reach = INFINITY
    for i in range(task.start, task.end):
        read_row(job.rows, i, &state.row)
        if not state.row.is_zero:
            filter_row(job, i, &state)
            reach = job.caps[i] * (2 if job.centers.unit else 1) * (1 + SPARSE_MARGIN)
            reach += state.margin - squared_length(state.row.values, state.row.width)
        for center in range(job.centers.k):
            cost = job.caps[i]
            if state.row.is_zero or not state.floors[center] > reach:
                cost = min(cost, sparse_cost(&state.row, &job.centers, center))
            job.out[center * job.rows.n + i] = cost
