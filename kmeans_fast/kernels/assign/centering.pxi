# Rows and centres in the screens' frame: about a robust origin, scaled to suit float32.
#
# Each coordinate is rounded once, so a point moves by at most ROUNDOFF times its length.

cdef extern from *:
    const float ROUNDOFF "0x1.01p-24f"
    # One float32 operation, then a product with one of these, errs on the named side.
    const float UPWARD "(1 + 0x1p-22f)"
    const float DOWNWARD "(1 - 0x1p-22f)"

cdef enum:
    ORIGIN_SAMPLE = 27


cdef int64_t find_origin(FrameJob* job, Task* task) noexcept nogil:
    """In each column, the median of medians of three, among rows from all over the block."""
    cdef Py_ssize_t width = job.rows.width, count = ORIGIN_SAMPLE, i, j
    cdef double* sample = <double*>borrow(task, count * width, 8)
    cdef vd a, b, c
    for i in range(count):
        read_exact(job.rows, (2 * i + 1) * job.rows.n // (2 * count), NULL, 1, sample + i * width)
        if not largest_magnitude(sample + i * width, width) <= LARGEST_VALUE:
            memset(sample + i * width, 0, width * 8)
    while count > 1:
        count //= 3
        for j from 0 <= j < count * width by DOUBLE_LANES:
            a, b = d_load(sample + j), d_load(sample + count * width + j)
            c = d_load(sample + 2 * count * width + j)
            d_store(sample + j, d_max(d_min(a, b), d_min(d_max(a, b), c)))
    for j in range(job.frame.width):
        job.frame.origin[j] = sample[j] if j < width else 0
        job.frame.float_origin[j] = <float>job.frame.origin[j]
    return 0


cdef inline void into_frame(
    const Frame* frame, const char* row, Py_ssize_t d, float* out
) noexcept nogil:
    """From packed float64."""
    cdef Py_ssize_t j, whole = (d - 1) // DOUBLE_LANES * DOUBLE_LANES
    cdef vd scale = d_splat(frame.scale)
    cdef const double* origin = frame.origin
    f_store(out + whole // LANES * LANES, f_splat(0))
    for j from 0 <= j < whole by DOUBLE_LANES:
        d_store_floats(out + j, (d_load(row + 8 * j) - d_load(origin + j)) * scale)
    d_store_floats(out + whole, (d_load_first(row + 8 * whole, d - whole) - d_load(origin + whole)) * scale)


cdef inline void frame_four(
    const RowsView* rows, const Frame* frame, const char* row, Py_ssize_t j, int count, float* out
) noexcept nogil:
    """A vector's worth of columns, from j, of four rows in line."""
    cdef vf[4] values
    cdef vf origin = f_load(frame.float_origin + j), scale = f_splat(<float>frame.scale)
    cdef Py_ssize_t width = frame.width, i
    f_rows_first(row + j * rows.column_step, rows.column_step, count, values)
    for i in range(4):
        f_store(out + i * width + j, (values[i] - origin) * scale)


cdef inline void frame_floats(
    const RowsView* rows, const Frame* frame, Py_ssize_t first, const int32_t* picks, Py_ssize_t count,
    float* out, Layout layout,
) noexcept nogil:
    """The origin is made of the rows' own values, so float32 holds it too."""
    cdef RowsView view = rows[0]  # A copy, which the compiler knows that no store changes.
    cdef Py_ssize_t width = frame.width, whole = (view.d - 1) // LANES * LANES, i = 0, j
    cdef Py_ssize_t step = step_in(layout, view.column_step)
    cdef const float* origin = frame.float_origin
    cdef const char* row
    cdef vf scale = f_splat(<float>frame.scale), last_origin = f_load(origin + whole)
    while i < count:
        row = row_address(&view, first, picks, i)
        if layout == SPACED_FLOATS and four_in_line(&view, picks, i, count):
            prefetch_columns(&view, row)
            for j from 0 <= j < whole by LANES:
                frame_four(&view, frame, row, j, LANES, out)
            frame_four(&view, frame, row, whole, view.d - whole, out)
            i, out = i + 4, out + 4 * width
            continue
        for j from 0 <= j < whole by LANES:
            f_store(out + j, (floats_at(row + j * step, LANES, layout, step) - f_load(origin + j)) * scale)
        f_store(
            out + whole, (floats_at(row + whole * step, view.d - whole, layout, step) - last_origin) * scale
        )
        i, out = i + 1, out + width


cdef inline Layout framed_layout(const RowsView* rows, const Frame* frame) noexcept nogil:
    """UNCOMMON for rows that must pass through float64."""
    cdef bint plain = rows.divisors == NULL and not rows.unit and 1e-30 < frame.scale < 1e30
    return layout_of(rows) if plain and frame.float_origin != NULL else UNCOMMON


cdef void read_framed(
    RowsView* rows, const Frame* frame, Py_ssize_t first, const int32_t* picks, Py_ssize_t count,
    float* out, double* work,
) noexcept nogil:
    """Rows of frame.width, zero from d to the next whole vector. `work` holds one batch."""
    cdef Py_ssize_t d = rows.d, width = frame.width, i, done = 0, batch
    cdef Layout layout = framed_layout(rows, frame)
    cdef RowsView view
    cdef Frame own_frame
    if layout == FLOATS:
        frame_floats(rows, frame, first, picks, count, out, FLOATS)
    elif layout == HALVES:
        frame_floats(rows, frame, first, picks, count, out, HALVES)
    elif layout == BYTES:
        frame_floats(rows, frame, first, picks, count, out, BYTES)
    elif layout == SPACED_FLOATS:
        frame_floats(rows, frame, first, picks, count, out, SPACED_FLOATS)
    elif layout == DOUBLES:
        view, own_frame = rows[0], frame[0]
        for i in range(count):
            into_frame(&own_frame, row_address(&view, first, picks, i), d, out + i * width)
    else:
        while done < count:
            batch = min(batch_rows(rows), count - done)
            if picks == NULL:
                read_exact(rows, first + done, NULL, batch, work)
            else:
                read_exact(rows, first, picks + done, batch, work)
            for i in range(batch):
                into_frame(frame, <char*>(work + i * rows.width), d, out + (done + i) * width)
            done += batch


cdef inline float framed_norm(const Frame* frame, const float* point, Py_ssize_t d) noexcept nogil:
    """The square of a point's length."""
    cdef vf terms = f_splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < d by LANES:
        terms = add_float_term(terms, f_load(point + j), frame.norm)
    cdef float cost = combine_float_lanes(terms, frame.norm)
    return cost if is_squared(frame.norm) else cost * cost


cdef inline double framed_distance(const Frame* frame, double cost) noexcept nogil:
    return (sqrt(cost) if is_squared(frame.norm) else cost) * frame.scale


cdef inline float at_least(const Frame* frame, double cost) noexcept nogil:
    """An upper bound in the frame, from a canonical distance."""
    return <float>(framed_distance(frame, cost) + frame.floor) * UPWARD


cdef inline float at_most(const Frame* frame, double cost) noexcept nogil:
    return <float>min(framed_distance(frame, cost) - frame.floor, 1e30) * DOWNWARD


cdef inline void frame_center(const Scan* scan, Py_ssize_t center, float* out) noexcept nogil:
    """Also notes how far it has drifted."""
    cdef const double* values = scan.centers.values + center * scan.centers.width
    into_frame(&scan.frame, <const char*>values, scan.rows.d, out)
    if scan.previous.values != NULL:
        scan.drifts[center] = at_least(&scan.frame, to_center(values, &scan.previous, center))


kernels.find_origin = find_origin
