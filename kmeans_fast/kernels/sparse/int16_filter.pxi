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

Dividing by L only keeps float32 in range. A row that is in range anyway is used as it is stored, and all
the errors above are then L times as large, like the dot product itself.
"""
# Needs: assign/checks.pxi, distance/canonical.pxi, rows/numbers.pxi, sparse/canonical.pxi.

cdef enum:
    PAIRED = 2 * LANES  # A vector holds this many centers: one in each half of each 32-bit lane.
    PASS_VECTORS = 4  # The sums for this many vectors of centers stay in registers.
    LEAD_VALUES = 32  # The panel seldom fits the nearer caches, so it is prefetched this many values ahead.
    MAX_FILTERED_VALUES = 1 << 22  # The error bound does not hold for a row with more values than this.

cdef double SPARSE_MARGIN = 1.0 / (1 << 28)  # This is a share of the row's and center's squared lengths.
cdef double MAX_IN_PLACE = 1e25  # If L is between this and its inverse, float32 has the range for a row.

cdef struct Stored:
    const void* values  # (count,): float32 or float64.
    Py_ssize_t count
    const int32_t* columns  # Their column indices. Of an int64 index, only the low half is read.
    const int32_t* upcoming  # The column indices some way ahead, for prefetching.
    Py_ssize_t column_step, upcoming_step  # These are 2 for int64 indices, and 1 for int32.

cdef struct RowFilter:
    SparseRow row
    float* shares  # (row.width,): the values, divided by the sum of their magnitudes.
    float* dots  # (panel.width,): 2**16 times the dot product with each center's levels.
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


cdef inline vf add_value(
    vf* sums, const short* levels, Py_ssize_t width, const Stored* row, Py_ssize_t p, int vectors, bint single
) noexcept nogil:
    """Add the row's value `p` times its column of the panel to `sums` (2 * vectors,). Return its magnitude.

    Each level is converted from the high half of a lane, so the sums are 2**16 times too large.
    """
    cdef vf value = f_splat((<float*>row.values)[p] if single else <float>(<double*>row.values)[p])
    for v in range(vectors):
        prefetch(levels + row.upcoming[p * row.upcoming_step] * width + v * PAIRED)
        both = i_load(levels + row.columns[p * row.column_step] * width + v * PAIRED)
        sums[2 * v] = f_fma(f_from_ints(both << 16), value, sums[2 * v])
        sums[2 * v + 1] = f_fma(f_from_ints(both & i_splat(-(1 << 16))), value, sums[2 * v + 1])
    return f_abs(value)


cdef inline vf dot_levels(
    const Panel* panel, const Stored* row, Py_ssize_t first, int vectors, bint single, float* dots
) noexcept nogil:
    """Write the row's dot products with `vectors` * PAIRED centers, from `first` on, and return L."""
    cdef vf[2 * PASS_VECTORS] sums
    cdef vf total = f_splat(0)
    for v in range(2 * vectors):
        sums[v] = f_splat(0)
    for p in range(row.count):
        total = total + add_value(sums, panel.levels + first, panel.width, row, p, vectors, single)
    for v in range(2 * vectors):
        f_store(dots + first + v * LANES, sums[v])
    return total


cdef inline float dot_all(const Panel* panel, Stored row, bint single, float* dots) noexcept nogil:
    """Fill `dots` (panel.width,) as `RowFilter` describes it, and return L as float32 sums it."""
    cdef vf total = f_splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < panel.width by PASS_VECTORS * PAIRED:
        vectors = (panel.width - j) // PAIRED
        if vectors == 1:
            total = dot_levels(panel, &row, j, 1, single, dots)
        elif vectors == 2:
            total = dot_levels(panel, &row, j, 2, single, dots)
        elif vectors == 3:
            total = dot_levels(panel, &row, j, 3, single, dots)
        else:
            total = dot_levels(panel, &row, j, PASS_VECTORS, single, dots)
    return f_first(total)


cdef inline Stored stored_row(const Matrix* rows, Py_ssize_t i) noexcept nogil:
    """Return row `i` as it lies in the matrix. The indices that are read ahead never pass the array's end."""
    cdef Py_ssize_t start = row_start(rows, i), count = row_length(rows, i), step = 2 if rows.wide else 1
    cdef const int32_t* columns = <const int32_t*>rows.columns
    cdef Py_ssize_t ahead = min(start + LEAD_VALUES, row_start(rows, rows.n) - count)
    return Stored(
        values=rows.values.data + start * rows.values.column_step, count=count,
        columns=columns + start * step, column_step=step, upcoming=columns + ahead * step, upcoming_step=step,
    )


cdef inline void bound_centers(
    const SparseJob* job, RowFilter* state, Py_ssize_t count, double total, double factor
) noexcept nogil:
    """Turn `state.dots` into floors, a ceiling and a margin, for a row of `count` values.

    `total` is at least L. The values were divided by `factor` before their dot products were taken.
    """
    cdef const Panel* panel = &job.panel
    cdef vd slack = d_splat((0.51 + (count + 4) / 256.0) * 2 * total), scale = d_splat(2 * factor / 65536)
    cdef vd least = d_splat(INFINITY)
    cdef Py_ssize_t j
    for j from 0 <= j < job.centers.k by DOUBLE_LANES:
        steps, dots = d_load(panel.steps + j), d_load_floats(state.dots + j) * scale
        d_store(state.floors + j, d_load(panel.below + j) - steps * (dots + slack))
        least = d_min(least, d_load(panel.above + j) - steps * (dots - slack))
    state.ceiling, state.margin = -greatest_lane(-least), SPARSE_MARGIN * total * total + DBL_MIN


cdef inline bint filter_in_place(const SparseJob* job, Py_ssize_t i, RowFilter* state) noexcept nogil:
    """Do as `filter_row` without reading row `i` first, if its values suit that. Return whether they did.

    `has_plain_floats` must hold. On short rows, reading would take longer than the dot products.
    """
    cdef Stored row = stored_row(job.rows, i)
    cdef double total
    if job.rows.values.itemsize == 4:
        total = dot_all(&job.panel, row, True, state.dots)
    else:
        total = dot_all(&job.panel, row, False, state.dots)
    if not 1 / MAX_IN_PLACE < total < MAX_IN_PLACE or row.count > MAX_FILTERED_VALUES:
        return False
    bound_centers(job, state, row.count, total * (1 + (row.count + 4) * 2.0**-22), 1)
    return True


cdef void filter_row(const SparseJob* job, Py_ssize_t i, RowFilter* state) noexcept nogil:
    """Set the floors, ceiling and margin for row `i`, which must already be in `state.row`.

    If there is no panel, or the row is too large or too long for the bound, no center is ruled out.
    """
    cdef Py_ssize_t j
    cdef vd lanes = d_splat(0)
    for j from 0 <= j < state.row.width by DOUBLE_LANES:
        lanes = lanes + d_abs(d_load(state.row.values + j))
    total = d_fold(lanes) + 1e-300
    if not total <= MAX_VALUE:
        job.rows.may_be_out_of_range = True
    if job.panel.levels == NULL or not total <= MAX_VALUE or state.row.count > MAX_FILTERED_VALUES:
        for j in range(job.centers.k):
            state.floors[j] = -INFINITY
        state.ceiling = state.margin = 0
        return
    for j from 0 <= j < state.row.width by DOUBLE_LANES:
        d_store_floats(state.shares + j, d_load(state.row.values + j) * d_splat(1 / total))
    cdef Stored row = stored_row(job.rows, i)
    row.values, row.count, row.columns, row.column_step = state.shares, state.row.count, state.row.columns, 1
    dot_all(&job.panel, row, True, state.dots)
    bound_centers(job, state, row.count, total, total)


cdef inline bint has_plain_floats(const Matrix* rows) noexcept nogil:
    """Return whether the values are aligned floats, which need neither scaling nor normalizing."""
    cdef Layout layout = layout_of(&rows.values)
    cdef bint is_aligned = <uintptr_t>rows.values.data % rows.values.itemsize == 0
    return (layout == FLOATS or layout == DOUBLES) and is_aligned and rows.divisors == NULL and not rows.unit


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
    cdef bint is_plain = job.panel.levels != NULL and has_plain_floats(job.rows), in_place
    for i in range(task.start, task.end):
        in_place = is_plain and filter_in_place(job, i, &state)
        if not in_place:
            read_row(job.rows, i, &state.row)
            if state.row.is_zero:
                job.labels[i] = 0
                continue
            filter_row(job, i, &state)
        count, reach = 0, d_splat(state.ceiling + 2 * state.margin)
        for j from 0 <= j < job.centers.k by DOUBLE_LANES:
            count += i_append(rivals + count, i_count_from(j), d_less_bits(d_load(state.floors + j), reach))
        job.labels[i], least = rivals[0] if count else 0, INFINITY
        if in_place and (count > 1 or CHECKED):
            read_row(job.rows, i, &state.row)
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
