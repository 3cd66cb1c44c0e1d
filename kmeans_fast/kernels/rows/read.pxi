"""Reading rows of any type and layout as padded rows of float64.

See prefetch.pxi for how `first` and `picks` choose rows.
"""

# Needs: distance/canonical.pxi, rows/numbers.pxi, rows/prefetch.pxi.


cdef inline void copy_four_columns(
    const RowsView* rows, const char* row, Py_ssize_t j, int count, double* out, Layout layout
) noexcept nogil:
    """Copy `count` columns from j on, at most a vector's worth, of four rows that lie side by side.

    `row` is the address of the first of them, and `out` has the shape (4, width). Spare lanes become zero.
    """
    cdef vd[4] doubles
    cdef vf[4] floats
    cdef float[LANES] halves
    if count:  # Otherwise all lanes are padding, but the loads still need a valid address.
        row += j * rows.column_step
    if layout == SPACED_DOUBLES:
        d_rows_first(row, rows.column_step, count, doubles)
    else:
        f_rows_first(row, rows.column_step, count, floats)
    for i in range(4):
        d_store(out + i * rows.width + j, doubles[i] if layout == SPACED_DOUBLES else d_widen(floats[i]))
        if layout == SPACED_FLOATS and j + DOUBLE_LANES < rows.width:
            f_store(halves, floats[i])
            d_store(out + i * rows.width + j + DOUBLE_LANES, d_load_floats(halves + DOUBLE_LANES))


cdef inline void copy_four(const RowsView* rows, const char* row, double* out, Layout layout) noexcept nogil:
    """Copy four rows that lie side by side, from the address `row` to `out`, (4, width)."""
    cdef Py_ssize_t lanes = DOUBLE_LANES if layout == SPACED_DOUBLES else LANES, j = 0
    while j + lanes <= rows.d:
        copy_four_columns(rows, row, j, lanes, out, layout)
        j += lanes
    while j < rows.width:
        copy_four_columns(rows, row, j, max(rows.d - j, 0), out, layout)
        j += lanes


cdef inline void copy_rows(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t count, double* out, Layout layout
) noexcept nogil:
    """Copy `count` rows of a common layout to `out`, (count, width). This is inlined for each layout."""
    cdef RowsView view = rows[0]  # The compiler knows that no store can change a local copy.
    cdef Py_ssize_t i = 0, j, step = step_in(layout, view.column_step)
    while i < count:
        row = row_address(&view, first, picks, i)
        if (layout == SPACED_FLOATS or layout == SPACED_DOUBLES) and four_in_line(&view, picks, i, count):
            prefetch_columns(&view, row)
            copy_four(&view, row, out + i * view.width, layout)
            i += 4
            continue
        for j from 0 <= j < view.width by DOUBLE_LANES:
            if picks == NULL:
                prefetch(row + j * step + view.lead * view.row_step)
            d_store(out + i * view.width + j, doubles_at(row, j, view.d, layout, step))
        i += 1


cdef inline void multiply(double* row, Py_ssize_t width, double factor) noexcept nogil:
    cdef Py_ssize_t j
    for j from 0 <= j < width by DOUBLE_LANES:
        d_store(row + j, d_load(row + j) * d_splat(factor))


cdef inline double largest_magnitude(const double* row, Py_ssize_t width) noexcept nogil:
    """Return the largest absolute value in the row, or NaN if the row holds one."""
    cdef double largest = 0
    for j in range(width):
        if fabs(row[j]) > largest or row[j] != row[j]:
            largest = fabs(row[j])
    return largest


cdef bint normalize(double* row, Py_ssize_t width) noexcept nogil:
    """Scale a padded row to length one in place, and return whether its values were in range.

    A row of zeros becomes NaN. If the squares could overflow or underflow, the row is first scaled by a power
    of two.
    """
    cdef double largest = 0, squares = squared_length(row, width)
    cdef int exponent
    if not 1e-200 < squares < 1e200:
        largest = largest_magnitude(row, width)
        frexp(largest, &exponent)
        for j in range(width):
            row[j] = ldexp(row[j], -exponent)
        squares = squared_length(row, width)
    multiply(row, width, 1 / sqrt(squares) if squares > 0 else NAN)
    return largest <= MAX_VALUE


cdef void read_exact(
    RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t count, double* out
) noexcept nogil:
    """Read `count` rows into `out`, (count, width), in the coordinates of the canonical distance.

    Each row is converted to float64, divided by `rows.divisors` if there are any, and then normalized if
    `rows.unit` is set. Only unit rows are checked here for values that are out of range.
    """
    cdef Py_ssize_t j
    cdef Layout layout = layout_of(rows)
    if layout == FLOATS:
        copy_rows(rows, first, picks, count, out, FLOATS)
    elif layout == DOUBLES:
        copy_rows(rows, first, picks, count, out, DOUBLES)
    elif layout == HALVES:
        copy_rows(rows, first, picks, count, out, HALVES)
    elif layout == BYTES:
        copy_rows(rows, first, picks, count, out, BYTES)
    elif layout == SPACED_FLOATS:
        copy_rows(rows, first, picks, count, out, SPACED_FLOATS)
    elif layout == SPACED_DOUBLES:
        copy_rows(rows, first, picks, count, out, SPACED_DOUBLES)
    else:
        convert_any(rows, first, picks, count, out)
    if rows.divisors == NULL and not rows.unit:
        return
    for i in range(count):
        row = out + i * rows.width
        if rows.divisors != NULL:
            for j from 0 <= j < rows.width by DOUBLE_LANES:
                d_store(row + j, d_load(row + j) / d_load(rows.divisors + j))
        if rows.unit and not normalize(row, rows.width):
            rows.may_be_out_of_range = True


cdef inline Py_ssize_t read_picked(
    RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t done, Py_ssize_t count, double* out
) noexcept nogil:
    """Read the next batch of picked rows into `out`, prefetch later ones, and return the batch's size.

    `picks`, (count,), is in increasing order, and its first `done` rows have already been read. `out` has the
    shape (batch_rows(rows), width).
    """
    cdef Py_ssize_t size = min(batch_rows(rows), count - done), lead = rows.lead
    if picks[count - 1] - picks[0] == count - 1:
        read_exact(rows, first + picks[done], NULL, size, out)
        return size
    if done == 0:
        prefetch_rows(rows, first, picks, min(lead, count))
    # Short rows that are picked densely share cache lines, and need no prefetching.
    if rows.d * rows.itemsize > 16 or count < picks[count - 1] // 4:
        prefetch_rows(rows, first, picks + done + lead, min(size, count - done - lead))
    read_exact(rows, first, picks + done, size, out)
    return size


cdef int64_t read_stripe(ReadJob* job, Task* task) noexcept nogil:
    """Read the task's stripe of `job.rows` into `job.out`, float64 of shape (n, width), and return 0."""
    read_exact(job.rows, task.start, NULL, task.length, <double*>job.out + task.start * job.rows.width)
