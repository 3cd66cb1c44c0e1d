"""The int8 filter: bounds on distances, from rows and centers that are rounded to bytes.

Each centered point is quantized: it is approximated by a step size of its own times a vector of small
integers. The dot product of two such vectors is an exact integer, and is very quick to compute.

Let x be a row and c a center, and let x' and c' be their quantized forms. Their errors e = |x - x'| and f
= |c - c'| are measured when they are rounded. Two bounds follow, and the filter takes the better:

  1. |x - c| is within e + f of |x' - c'|, by the triangle inequality. The latter is computed from
     |x' - c'|^2 = |x'|^2 + |c'|^2 - 2 x'.c'.
  2. |x - c|^2 is within 2 (e |c| + f |x'|) of |x|^2 + |c|^2 - 2 x'.c'. The two differ by twice
     x.c - x'.c' = (x - x').c + x'.(c - c'), and Cauchy-Schwarz bounds these terms by e |c| and f |x'|.

The first is tighter for rows close to their centers, and the second for centers close to the origin.
Evaluating either in float32 adds an error of at most BYTE_SLACK times the squared lengths.

byte_dots.pxi computes the integer dot products. A center's place in its arrays is called its slot.
"""
# Needs: assign/centering.pxi, rows/prefetch.pxi.

cdef extern from *:
    const float BYTE_SLACK "0x1p-20f"
    const float MIN_STEP "0x1p-63f"  # What is too small for this step lies within centering.floor.
    const float MIN_SQUARE "0x1p-100f"  # The rough square root needs a positive, normal number.

cdef enum:
    ROW_LEVELS = 127  # A row's coordinates are rounded to at most plus or minus this.

cdef struct Headers:
    # These are the fields of Quantized, for LANES centers.
    vf step, squared_norm, error, length


cdef Quantized quantize(
    const Centering* centering, const float* centered, Py_ssize_t d, int levels, int bias, int8_t* out
) noexcept nogil:
    """Round a centered point to integers from -levels to levels, and return its step, lengths and error.

    `centered` is padded with zeros up to the first whole vector that covers d. `out` is written as far, with
    `bias` added. The returned error also covers the rounding to float32. It is infinite for a point that is
    out of range.

    Where dot products are summed in runs, the step is also large enough that the 16 integers which fall to
    one int16 have a length of at most 2 * levels + 1, of which rounding adds at most 2. By Cauchy-Schwarz,
    a row's and a center's then have a dot product of at most 255 * 127, which fits.
    """
    cdef Quantized header
    cdef vf largest = f_splat(0), longest_run = f_splat(0)
    cdef vf squares = f_splat(0), errors = f_splat(0)
    cdef vi whole_squares = i_splat(0)
    cdef Py_ssize_t j, start, run_columns = 4 * RUN_QUADS if RUN_QUADS else d
    for start from 0 <= start < d by run_columns:
        run = f_splat(0)
        for j from start <= j < min(start + run_columns, d) by LANES:
            value = f_load(centered + j)
            largest, run = f_max(largest, f_abs(value)), f_fma(value, value, run)
        squares, longest_run = squares + run, f_max(longest_run, f_run_sums(run))
    if not f_sum(squares) < centering.range_limit:
        memset(out, bias, d)
        return Quantized(step=0, squared_norm=0, error=INFINITY, length=0)
    header.step = max(f_greatest(largest) / levels, MIN_STEP)
    if RUN_QUADS:
        header.step = max(header.step, sqrtf(f_greatest(longest_run)) / (2 * levels - 1))
    step, per_step = f_splat(header.step), f_splat(1 / header.step)
    for j from 0 <= j < d by LANES:
        value = f_load(centered + j)
        whole = i_round(value * per_step)
        i_store_bytes(out + j, whole + i_splat(bias))
        rounded = f_fma(f_from_ints(whole), step, -value)
        errors = f_fma(rounded, rounded, errors)
        whole_squares = whole_squares + whole * whole
    header.length = max(
        sqrtf(f_sum(squares)) * (1 - centering.gamma - 8 * ROUNDOFF) - centering.floor, <float>0
    )
    header.squared_norm = <float>i_sum(whole_squares) * header.step * header.step * (1 - BYTE_SLACK)
    header.error = (
        sqrtf(f_sum(errors)) * (1 + centering.gamma + 16 * ROUNDOFF) * centering.error_factor
        + 4 * ROUNDOFF * sqrtf(f_sum(squares)) + centering.floor
    )
    return header


cdef void quantize_rows(
    RowsView* rows, const Centering* centering, Py_ssize_t first, const int32_t* picks, Py_ssize_t count,
    int8_t* out, Py_ssize_t width, Quantized* headers, Task* task,
) noexcept nogil:
    """Quantize the picked rows. Pick i goes to row i of `out`, (any, width), and to headers[i].

    The picks must be in rising order, since writing one row can spill into the next.
    """
    cdef void* kept = task.newest
    cdef Py_ssize_t batch = 4 if rows.in_columns else 1, lead = rows.lead, i
    cdef float* several = <float*>borrow(task, batch * centering.width, 4)
    cdef int8_t* last = <int8_t*>borrow(task, centering.width, 1)
    cdef double* work = <double*>borrow(task, batch * rows.width, 8)
    for p in range(count):
        i, centered = picks[p], several + (p & (batch - 1)) * centering.width
        prefetch_rows(rows, first, picks + p + lead, p + lead < count)
        if centered == several:
            read_centered(rows, centering, first, picks + p, min(batch, count - p), several, work)
        if i * width + centering.width <= (picks[count - 1] + 1) * width:
            headers[i] = quantize(centering, centered, rows.d, ROW_LEVELS, ROW_BIAS, out + i * width)
        else:  # Its last vector could spill into another task's rows, so it goes through a buffer.
            headers[i] = quantize(centering, centered, rows.d, ROW_LEVELS, ROW_BIAS, last)
            memcpy(out + i * width, last, width)
    give_back(task, kept)


cdef inline float longest(const Centering* centering, float length) noexcept nogil:
    """Return an upper bound on a point's true length, from the lower bound that `quantize` stored."""
    return length * (1 + 3 * centering.gamma + 32 * ROUNDOFF) + 3 * centering.floor


cdef inline vf root_below(vf squared, vf less) noexcept nogil:
    """Return a lower bound on sqrt(squared) - less, using a fast, approximate square root."""
    return f_fma(
        f_rough_sqrt(f_max(squared, f_splat(MIN_SQUARE))), f_splat(1 - 2 * ROUGH_SQRT_ERROR), -less
    )


cdef inline Headers headers_at(const ByteCenters* packed, Py_ssize_t slot) noexcept nogil:
    """Return the headers of LANES consecutive centers, from `slot` on."""
    cdef const float* fields = packed.fields + slot
    return Headers(
        f_load(fields), f_load(fields + packed.slots), f_load(fields + 2 * packed.slots),
        f_load(fields + 3 * packed.slots),
    )


cdef inline Headers listed_headers(const ByteCenters* packed, const int32_t* slots) noexcept nogil:
    """Return the headers of the centers in `slots`, (LANES,)."""
    cdef vf[4] fields
    f_columns(<const float*>packed.headers, slots, 4, fields)
    return Headers(fields[0], fields[1], fields[2], fields[3])


cdef inline vf products_of(const Quantized* row, Headers centers, const int32_t* dots) noexcept nogil:
    """Return -2 x'.c' for LANES centers, given their integer dot products, `dots`, (LANES,)."""
    return f_from_ints(i_load(dots)) * centers.step * f_splat(-2 * row.step)


cdef inline vf by_triangle(const Quantized* row, Headers centers, vf products) noexcept nogil:
    """Return lower bounds on a row's distances to LANES centers, by bound 1 above."""
    cdef vf norms = centers.squared_norm + f_splat(row.squared_norm)
    return root_below(products + norms, centers.error + f_splat(row.error))


cdef inline vf by_cauchy(const Quantized* row, Headers centers, vf products, float floor) noexcept nogil:
    """Return lower bounds on a row's distances to LANES centers, by bound 2 above.

    Since |x'| <= |x| + e, the error of the square is at most 2 e |c| + f (2 |x| + 2 e). The code has 2.1
    and 16 in place of those twos, because true lengths can exceed the stored ones, as in `longest`.
    """
    cdef vf squared = f_fma(
        centers.length, f_fma(centers.length, f_splat(1 - BYTE_SLACK), f_splat(<float>-2.1 * row.error)),
        f_splat(row.length * row.length * (1 - BYTE_SLACK)),
    )
    cdef vf slack = f_splat(<float>-2.1 * row.length - 16 * row.error)
    return root_below(f_fma(centers.error, slack, squared + products), f_splat(floor))


cdef inline vf lower_bounds(
    const Quantized* row, Headers centers, const int32_t* dots, float floor
) noexcept nogil:
    """Return the better of the two lower bounds for LANES centers. `floor` is the centering's."""
    cdef vf products = products_of(row, centers, dots)
    return f_max(by_cauchy(row, centers, products, floor), by_triangle(row, centers, products))


cdef inline float bound_all(
    const Centering* centering, Quantized row, const ByteCenters* packed, Py_ssize_t start, Py_ssize_t count,
    const int32_t* dots, float* lowers, bint both,
) noexcept nogil:
    """Write lower bounds for the `count` slots from `start` to `lowers`, and return the least of them.

    `dots` and `lowers` are (count,), padded to whole vectors. The row must be in range. Unless `both` is
    set, only bound 1 is used, which takes half the time.
    """
    cdef ByteCenters centers = packed[0]  # The compiler knows that no store can change a local copy.
    cdef vf least = f_splat(INFINITY)
    cdef float floor = centering.floor
    cdef Py_ssize_t j
    for j from 0 <= j < count by LANES:
        headers = headers_at(&centers, start + j)
        if both:
            lower = lower_bounds(&row, headers, dots + j, floor)
        else:
            lower = by_triangle(&row, headers, products_of(&row, headers, dots + j))
        f_store(lowers + j, lower)
        least = f_min(least, lower)
    return f_least(least)


cdef inline float product_of(const Quantized* row, const Quantized* center, int32_t dot) noexcept nogil:
    """Return -2 x'.c' for one center, given the integer dot product."""
    return <float>dot * center.step * (-2 * row.step)


cdef inline float one_below(const Quantized* row, const Quantized* center, int32_t dot) noexcept nogil:
    """Return a lower bound on a row's distance to one center, by bound 1."""
    cdef float squared = center.squared_norm + row.squared_norm + product_of(row, center, dot)
    return (root(squared) * DOWNWARD - (row.error + center.error)) * DOWNWARD


cdef inline float one_above(
    const Centering* centering, const Quantized* row, const Quantized* center, int32_t dot
) noexcept nogil:
    """Return an upper bound on a row's distance to one center: the lesser of bounds 1 and 2.

    The stored squared norms had BYTE_SLACK taken off, so here it is added instead.
    """
    cdef float product = product_of(row, center, dot)
    cdef float norms = (center.squared_norm + row.squared_norm) * (1 + 3 * BYTE_SLACK)
    cdef float row_length = longest(centering, row.length), length = longest(centering, center.length)
    cdef float slack = (row.error * length + center.error * (row_length + row.error)) * <float>2.01
    cdef float squares = (row_length * row_length + length * length) * (1 + BYTE_SLACK)
    return UPWARD * min(
        root(norms + product) * UPWARD + (row.error + center.error),
        root(squares + product + slack) + centering.floor,
    )


cdef inline float root(float squared) noexcept nogil:
    return sqrtf(max(squared, <float>0))
