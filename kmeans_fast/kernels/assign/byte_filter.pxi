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

Centers are stored in an order that suits yinyang.pxi, and a center's place in that order is its slot. Some
processors need one side of a dot product to be unsigned, so CENTER_BIAS is added to the centers' bytes.
That adds CENTER_BIAS times the sum of the row's bytes to the product, which is subtracted again.
"""
# Needs: assign/centering.pxi, rows/prefetch.pxi.

cdef extern from *:
    const float BYTE_SLACK "0x1p-20f"
    const float MIN_STEP "0x1p-63f"  # What is too small for this step lies within centering.floor.
    const float MIN_SQUARE "0x1p-100f"  # The rough square root needs a positive, normal number.

cdef enum:
    ROW_LEVELS = 127  # A row's largest coordinate is rounded to plus or minus this.
    PANEL = 2 * LANES  # A panel is this many centers, whose dot products with a row are computed at once.
    PANEL_ROWS = REGISTERS // 4  # The sums of this many rows with a panel fill half the vector registers.


cdef Quantized quantize(
    const Centering* centering, const float* centered, Py_ssize_t d, int levels, int8_t* out
) noexcept nogil:
    """Round a centered point to integers from -levels to levels, and return its step, lengths and error.

    `centered` is padded with zeros, and `out` is written, up to the first whole vector that covers d. The
    returned error also covers the rounding to float32. It is infinite for a point that is out of range.
    """
    cdef Quantized header
    cdef vf largest = f_splat(0)
    cdef vf squares = f_splat(0), errors = f_splat(0)
    cdef vi total = i_splat(0), whole_squares = i_splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < d by LANES:
        value = f_load(centered + j)
        largest = f_max(largest, f_abs(value))
        squares = squares + value * value
    if not f_sum(squares) < centering.range_limit:
        memset(out, 0, d)
        return Quantized(step=0, squared_norm=0, error=INFINITY, length=0, total=0)
    header.step = max(f_greatest(largest) / levels, MIN_STEP)
    step, per_step = f_splat(header.step), f_splat(1 / header.step)
    for j from 0 <= j < d by LANES:
        value = f_load(centered + j)
        whole = i_round(value * per_step)
        i_store_bytes(out + j, whole)
        rounded = f_fma(f_from_ints(whole), step, -value)
        errors = f_fma(rounded, rounded, errors)
        total = total + whole
        whole_squares = whole_squares + whole * whole
    header.total = i_sum(total)
    header.length = max(
        sqrtf(f_sum(squares)) * (1 - centering.gamma - 8 * ROUNDOFF) - centering.floor, <float>0
    )
    header.squared_norm = <float>i_sum(whole_squares) * header.step * header.step * (1 - BYTE_SLACK)
    header.error = (
        sqrtf(f_sum(errors)) * (1 + centering.gamma + 16 * ROUNDOFF)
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
            headers[i] = quantize(centering, centered, rows.d, ROW_LEVELS, out + i * width)
        else:  # Its last vector could spill into another task's rows, so it goes through a buffer.
            headers[i] = quantize(centering, centered, rows.d, ROW_LEVELS, last)
            memcpy(out + i * width, last, width)
    give_back(task, kept)


cdef void place_bytes(
    const Centering* centering, const float* centered, Py_ssize_t d, ByteCenters* packed, Py_ssize_t slot
) noexcept nogil:
    """Quantize one centered center, and store it at `slot` in every array of `packed`."""
    cdef int8_t* row = packed.by_row + slot * packed.width
    cdef Py_ssize_t quads = ceil_div(d, 4)
    cdef int8_t* column = packed.panels + 4 * ((slot - slot % PANEL) * quads + slot % PANEL)
    cdef Quantized header = quantize(centering, centered, d, CENTER_LEVELS, row)
    for j in range(d):
        row[j] = <int8_t>(row[j] + CENTER_BIAS)
    for j in range(quads):
        memcpy(column + 4 * PANEL * j, row + 4 * j, 4)
    packed.steps[slot], packed.errors[slot] = header.step, header.error
    packed.norms[slot], packed.lengths[slot] = header.squared_norm, header.length


cdef int64_t pack_bytes(ByteScan* job, Task* task) noexcept nogil:
    """Quantize the centers in the task's range of slots. The result is unused.

    It reads scan.centers, scan.previous and `center_in`, (k,). It writes those slots in every array of
    job.packed, and those centers' entries in scan.drifts, (k,).
    """
    cdef float* centered = <float*>borrow(task, job.scan.centering.width, 4)
    for slot in range(task.start, task.end):
        load_center(&job.scan, job.center_in[slot], centered)
        place_bytes(&job.scan.centering, centered, job.scan.rows.d, &job.packed, slot)


cdef inline int32_t dot_one(const int8_t* row, const ByteCenters* packed, Py_ssize_t slot) noexcept nogil:
    """Return the integer dot product of a quantized row and the center in `slot`, with the bias still in
    it.

    It reads past the row's end, which adds nothing, since the center is zero there.
    """
    cdef const int8_t* center = packed.by_row + slot * packed.width
    cdef vi total = i_splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < packed.width by 4 * LANES:
        total = i_dot(total, i_load(center + j), i_load(row + j))
    return i_sum(total)


cdef inline void dot_panel(
    const int8_t** rows, const int8_t* panel, Py_ssize_t quads, int32_t* dots, Py_ssize_t stride, int vectors
) noexcept nogil:
    """Compute the integer dot products of PANEL_ROWS rows with the first one or two vectors of a panel.

    A quad is four columns. Each row is (4 * quads,), `panel` is (quads, PANEL, 4), and `dots` is
    (PANEL_ROWS, stride).
    """
    cdef vi[PANEL_ROWS][2] sums
    cdef vi[2] centers
    cdef int32_t quad
    for i in range(PANEL_ROWS):
        sums[i][0] = sums[i][1] = i_splat(0)
    for j in range(quads):
        for v in range(vectors):
            centers[v] = i_load(panel + 4 * (j * PANEL + v * LANES))
        for i in range(PANEL_ROWS):
            memcpy(&quad, rows[i] + 4 * j, 4)
            for v in range(vectors):
                sums[i][v] = i_dot(sums[i][v], centers[v], i_splat(quad))
    for i in range(PANEL_ROWS):
        for v in range(vectors):
            i_store(dots + i * stride + v * LANES, sums[i][v])


cdef inline float longest(const Centering* centering, float length) noexcept nogil:
    """Return an upper bound on a point's true length, from the lower bound that `quantize` stored."""
    return length * (1 + 3 * centering.gamma + 32 * ROUNDOFF) + 3 * centering.floor


cdef inline vf root_below(vf squared, vf less) noexcept nogil:
    """Return a lower bound on sqrt(squared) - less, using a fast, approximate square root."""
    return f_fma(
        f_rough_sqrt(f_max(squared, f_splat(MIN_SQUARE))), f_splat(1 - 2 * ROUGH_SQRT_ERROR), -less
    )


cdef inline vf products_of(
    const Quantized* row, const ByteCenters* packed, Py_ssize_t slot, const int32_t* dots
) noexcept nogil:
    """Return -2 x'.c' for LANES centers from `slot`, given their integer dot products, `dots`, (LANES,)."""
    cdef vf whole = f_from_ints(i_load(dots) - i_splat(CENTER_BIAS * row.total))
    return whole * f_load(packed.steps + slot) * f_splat(-2 * row.step)


cdef inline vf by_triangle(
    const Quantized* row, const ByteCenters* packed, Py_ssize_t slot, vf products
) noexcept nogil:
    """Return lower bounds on a row's distances to LANES centers from `slot`, by bound 1 above.

    `products` is the result of `products_of`.
    """
    cdef vf norms = f_load(packed.norms + slot) + f_splat(row.squared_norm)
    return root_below(products + norms, f_load(packed.errors + slot) + f_splat(row.error))


cdef inline vf by_cauchy(
    const Centering* centering, const Quantized* row, const ByteCenters* packed, Py_ssize_t slot, vf products
) noexcept nogil:
    """Return lower bounds on a row's distances to LANES centers from `slot`, by bound 2 above.

    Since |x'| <= |x| + e, the error of the square is at most 2 e |c| + f (2 |x| + 2 e). The code has 2.1
    and 16 in place of those twos, because true lengths can exceed the stored ones, as in `longest`.
    """
    cdef vf lengths = f_load(packed.lengths + slot)
    cdef vf squared = f_fma(
        lengths, f_fma(lengths, f_splat(1 - BYTE_SLACK), f_splat(<float>-2.1 * row.error)),
        f_splat(row.length * row.length * (1 - BYTE_SLACK)),
    )
    cdef vf slack = f_splat(<float>-2.1 * row.length - 16 * row.error)
    return root_below(
        f_fma(f_load(packed.errors + slot), slack, squared + products), f_splat(centering.floor)
    )


cdef inline float product_of(
    const Quantized* row, const ByteCenters* packed, Py_ssize_t slot, int32_t dot
) noexcept nogil:
    """Return -2 x'.c' for the center in `slot`, given the integer dot product."""
    return <float>(dot - CENTER_BIAS * row.total) * packed.steps[slot] * (-2 * row.step)


cdef inline float one_below(
    const Quantized* row, const ByteCenters* packed, Py_ssize_t slot, float product
) noexcept nogil:
    """Return a lower bound on a row's distance to one center, by bound 1. `product` is -2 x'.c'."""
    cdef float errors = row.error + packed.errors[slot]
    return (root(packed.norms[slot] + row.squared_norm + product) * DOWNWARD - errors) * DOWNWARD


cdef inline float one_above(
    const Centering* centering, const Quantized* row, const ByteCenters* packed, Py_ssize_t slot,
    float product,
) noexcept nogil:
    """Return an upper bound on a row's distance to one center: the lesser of bounds 1 and 2.

    `product` is -2 x'.c'. The stored squared norms had BYTE_SLACK taken off, so here it is added instead.
    """
    cdef float norms = (packed.norms[slot] + row.squared_norm) * (1 + 3 * BYTE_SLACK)
    cdef float error = packed.errors[slot]
    cdef float row_length = longest(centering, row.length), length = longest(centering, packed.lengths[slot])
    cdef float slack = (row.error * length + error * (row_length + row.error)) * <float>2.01
    cdef float squares = (row_length * row_length + length * length) * (1 + BYTE_SLACK)
    return UPWARD * min(
        root(norms + product) * UPWARD + (row.error + error),
        root(squares + product + slack) + centering.floor,
    )


cdef inline float root(float squared) noexcept nogil:
    return sqrtf(max(squared, <float>0))
