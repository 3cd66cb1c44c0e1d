"""Centering: the float32 coordinates in which the filters see rows and centers.

Float32 errors grow with a point's length, so the filters see a point x as (x - origin) * scale. The origin
is made of medians, so that outliers cannot drag it away from the data. The scale is a power of two, so
multiplying by it is exact. Each centered coordinate is rounded once, so rounding moves a point by at most
ROUNDOFF times its centered length. All bounds are distances, not squares, in these centered units.

Throughout this folder there are n rows, d columns and k centers. The canonical distance is the float64 one
of distance/canonical.pxi, which decides every label. A vector holds LANES floats. Where a function takes
`first`, `picks` and `count`, it works on the rows first + picks[i] for i below count.
"""
# Needs: distance/canonical.pxi, distance/norms.pxi, rows/numbers.pxi, rows/prefetch.pxi, rows/read.pxi.

cdef extern from *:
    const float ROUNDOFF "0x1.01p-24f"  # This is just over the relative error of one rounding.
    # Multiplying a positive float32 result by one of these puts it above, or below, the exact result.
    const float UPWARD "(1 + 0x1p-22f)"
    const float DOWNWARD "(1 - 0x1p-22f)"

cdef enum:
    ORIGIN_SAMPLE = 27  # Three rounds of medians of three reduce this many rows to one.


cdef int64_t find_origin(OriginJob* job, Task* task) noexcept nogil:
    """Choose the origin from a few evenly spaced rows. The job has one task, whose result is unused.

    Each column gets a median of medians of three. A row that is out of range, or holds NaN, counts as
    zeros. It reads job.rows, and writes the centering's `origin` and `float_origin`, both
    (centering.width,).
    """
    cdef Py_ssize_t width = job.rows.width, count = ORIGIN_SAMPLE, j
    cdef double* sample = <double*>borrow(task, count * width, 8)
    for i in range(count):
        read_exact(job.rows, (2 * i + 1) * job.rows.n // (2 * count), NULL, 1, sample + i * width)
        if not largest_magnitude(sample + i * width, width) <= MAX_VALUE:
            memset(sample + i * width, 0, width * 8)
    while count > 1:
        count //= 3
        for j from 0 <= j < count * width by DOUBLE_LANES:
            a, b = d_load(sample + j), d_load(sample + count * width + j)
            c = d_load(sample + 2 * count * width + j)
            d_store(sample + j, d_max(d_min(a, b), d_min(d_max(a, b), c)))
    for j in range(job.centering.width):
        job.centering.origin[j] = sample[j] if j < width else 0
        job.centering.float_origin[j] = <float>job.centering.origin[j]


cdef inline void center_doubles(
    const Centering* centering, const char* row, Py_ssize_t d, float* out
) noexcept nogil:
    """Center one contiguous float64 row, (d,), into `out`, with zeros up to the next whole vector."""
    cdef Py_ssize_t j, whole = (d - 1) // DOUBLE_LANES * DOUBLE_LANES
    cdef vd scale = d_splat(centering.scale)
    cdef const double* origin = centering.origin
    f_store(out + whole // LANES * LANES, f_splat(0))
    for j from 0 <= j < whole by DOUBLE_LANES:
        d_store_floats(out + j, (d_load(row + 8 * j) - d_load(origin + j)) * scale)
    d_store_floats(out + whole, (d_load_first(row + 8 * whole, d - whole) - d_load(origin + whole)) * scale)


cdef inline void center_four(
    const RowsView* rows, const Centering* centering, const char* row, Py_ssize_t j, int count, float* out
) noexcept nogil:
    """Center `count` columns, from column j on, of four consecutive float32 rows stored column by column.

    `row` is the address of the first of them, count is at most LANES, and `out` is (4, centering.width).
    """
    cdef vf[4] values
    cdef vf origin = f_load(centering.float_origin + j), scale = f_splat(<float>centering.scale)
    cdef Py_ssize_t width = centering.width
    f_rows_first(row + j * rows.column_step, rows.column_step, count, values)
    for i in range(4):
        f_store(out + i * width + j, (values[i] - origin) * scale)


cdef inline void center_floats(
    const RowsView* rows, const Centering* centering, Py_ssize_t first, const int32_t* picks,
    Py_ssize_t count, float* out, Layout layout,
) noexcept nogil:
    """Center the picked rows into `out`, (count, centering.width), without passing through float64.

    This is for types that float32 holds exactly. The origin is made of the rows' own values, so float32
    holds it exactly too, and only the subtraction rounds.
    """
    cdef RowsView view = rows[0]  # The compiler knows that no store can change a local copy.
    cdef Py_ssize_t width = centering.width, whole = (view.d - 1) // LANES * LANES, i = 0, j
    cdef Py_ssize_t step = step_in(layout, view.column_step)
    cdef const float* origin = centering.float_origin
    cdef vf scale = f_splat(<float>centering.scale), last_origin = f_load(origin + whole)
    while i < count:
        row = row_address(&view, first, picks, i)
        if layout == SPACED_FLOATS and four_in_line(&view, picks, i, count):
            prefetch_columns(&view, row)
            for j from 0 <= j < whole by LANES:
                center_four(&view, centering, row, j, LANES, out)
            center_four(&view, centering, row, whole, view.d - whole, out)
            i, out = i + 4, out + 4 * width
            continue
        for j from 0 <= j < whole by LANES:
            f_store(out + j, (floats_at(row + j * step, LANES, layout, step) - f_load(origin + j)) * scale)
        f_store(
            out + whole, (floats_at(row + whole * step, view.d - whole, layout, step) - last_origin) * scale
        )
        i, out = i + 1, out + width


cdef inline Layout centered_layout(const RowsView* rows, const Centering* centering) noexcept nogil:
    """Return the layout whose loop centers these rows, or UNCOMMON if `read_exact` must read them first."""
    cdef bint plain = rows.divisors == NULL and not rows.unit and 1e-30 < centering.scale < 1e30
    return layout_of(rows) if plain and centering.float_origin != NULL else UNCOMMON


cdef void read_centered(
    RowsView* rows, const Centering* centering, Py_ssize_t first, const int32_t* picks, Py_ssize_t count,
    float* out, double* work,
) noexcept nogil:
    """Center the picked rows, of any type and layout, into `out`, (count, centering.width).

    If `picks` is NULL, the rows are consecutive. Each is filled with zeros from d to the next whole
    vector. `work` is scratch space for one batch, (min(count, batch_rows(rows)), rows.width).
    """
    cdef Py_ssize_t d = rows.d, width = centering.width, done = 0
    cdef Layout layout = centered_layout(rows, centering)
    cdef RowsView view
    cdef Centering own_centering
    if layout == FLOATS:
        center_floats(rows, centering, first, picks, count, out, FLOATS)
    elif layout == HALVES:
        center_floats(rows, centering, first, picks, count, out, HALVES)
    elif layout == BYTES:
        center_floats(rows, centering, first, picks, count, out, BYTES)
    elif layout == SPACED_FLOATS:
        center_floats(rows, centering, first, picks, count, out, SPACED_FLOATS)
    elif layout == DOUBLES:
        view, own_centering = rows[0], centering[0]
        for i in range(count):
            center_doubles(&own_centering, row_address(&view, first, picks, i), d, out + i * width)
    else:
        while done < count:
            batch = min(batch_rows(rows), count - done)
            if picks == NULL:
                read_exact(rows, first + done, NULL, batch, work)
            else:
                read_exact(rows, first, picks + done, batch, work)
            for i in range(batch):
                center_doubles(centering, <char*>(work + i * rows.width), d, out + (done + i) * width)
            done += batch


cdef inline float centered_norm(const Centering* centering, const float* point, Py_ssize_t d) noexcept nogil:
    """Return the squared length of a centered point, which is padded with zeros to whole vectors."""
    cdef vf terms = f_splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < d by LANES:
        terms = add_float_term(terms, f_load(point + j), centering.norm)
    cdef float cost = combine_float_lanes(terms, centering.norm)
    return cost if is_squared(centering.norm) else cost * cost


cdef inline double scaled_distance(const Centering* centering, double cost) noexcept nogil:
    """Convert a canonical cost, which is a square under the Euclidean norm, to a centered distance."""
    return (sqrt(cost) if is_squared(centering.norm) else cost) * centering.scale


cdef inline float at_least(const Centering* centering, double cost) noexcept nogil:
    """Return an upper bound on the centered distance whose canonical cost is given."""
    return <float>(scaled_distance(centering, cost) + centering.floor) * UPWARD


cdef inline float at_most(const Centering* centering, double cost) noexcept nogil:
    """Return a lower bound on the centered distance whose canonical cost is given. It is never infinite."""
    return <float>min(scaled_distance(centering, cost) - centering.floor, 1e30) * DOWNWARD


cdef inline void load_center(const Scan* scan, Py_ssize_t center, float* out) noexcept nogil:
    """Write one center's centered coordinates to `out`, (centering.width,).

    If there are previous centers, also store an upper bound on how far it has moved in scan.drifts.
    """
    cdef const double* values = scan.centers.values + center * scan.centers.width
    center_doubles(&scan.centering, <const char*>values, scan.rows.d, out)
    if scan.previous.values != NULL:
        scan.drifts[center] = at_least(&scan.centering, to_center(values, &scan.previous, center))
