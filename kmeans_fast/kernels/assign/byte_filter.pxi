# The byte filter: rows and centres rounded to int8, each with a step of its own.
#
# The dot product of two rounded points is an exact integer. Write x and c for the true points,
# x' and c' for the rounded ones, and e and f for their rounding errors. Two bounds follow, and
# the filter takes the better:
#
#     |x - c| is within e + f of |x' - c'|                                (triangle inequality)
#     |x - c|^2 is within 2 (e |c| + f |x'|) of |x|^2 + |c|^2 - 2 x'.c'   (Cauchy-Schwarz)
#
# The first suits rows that are close to their centres, and the second centres that are close to
# the origin. Float32 adds at most BYTE_SLACK times the squared lengths to either.
# Needs: assign/centering.pxi, rows/prefetch.pxi.

cdef extern from *:
    const float BYTE_SLACK "0x1p-20f"
    const float SMALLEST_STEP "0x1p-63f"  # rows too small for it are within the frame's floor
    const float SMALLEST_SQUARE "0x1p-100f"

cdef enum:
    ROW_LEVELS = 127
    PANEL = 2 * LANES  # centres that meet a row at once
    PANEL_ROWS = REGISTERS // 4


cdef Quantized quantize(
    const Centering* centering, const float* centered, Py_ssize_t d, int levels, int8_t* out
) noexcept nogil:
    """Writes whole vectors. A wild row gets an infinite error."""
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
    header.step = max(f_greatest(largest) / levels, SMALLEST_STEP)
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
    """Each picked row goes to its own place in `out` and `headers`. Picks must rise."""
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
        else:  # Its last vector would spill into another task's rows.
            headers[i] = quantize(centering, centered, rows.d, ROW_LEVELS, last)
            memcpy(out + i * width, last, width)
    give_back(task, kept)


cdef void place_bytes(
    const Centering* centering, const float* centered, Py_ssize_t d, ByteCenters* packed, Py_ssize_t slot
) noexcept nogil:
    """Round a centre into its slot."""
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
    cdef float* centered = <float*>borrow(task, job.scan.centering.width, 4)
    for slot in range(task.start, task.end):
        load_center(&job.scan, job.center_in[slot], centered)
        place_bytes(&job.scan.centering, centered, job.scan.rows.d, &job.packed, slot)


cdef inline int32_t dot_one(const int8_t* row, const ByteCenters* packed, Py_ssize_t slot) noexcept nogil:
    """It reads past the row's end, where the centre is zero."""
    cdef const int8_t* center = packed.by_row + slot * packed.width
    cdef vi total = i_splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < packed.width by 4 * LANES:
        total = i_dot(total, i_load(center + j), i_load(row + j))
    return i_sum(total)


cdef inline void dot_panel(
    const int8_t** rows, const int8_t* panel, Py_ssize_t quads, int32_t* dots, Py_ssize_t stride, int vectors
) noexcept nogil:
    """PANEL_ROWS rows against the first one or two vectors of a panel."""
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
    """At least the true length, from the one that is kept."""
    return length * (1 + 3 * centering.gamma + 32 * ROUNDOFF) + 3 * centering.floor


cdef inline vf root_below(vf squared, vf less) noexcept nogil:
    return f_fma(
        f_rough_sqrt(f_max(squared, f_splat(SMALLEST_SQUARE))), f_splat(1 - 2 * ROUGH_SQRT_ERROR), -less
    )


cdef inline vf products_of(
    const Quantized* row, const ByteCenters* packed, Py_ssize_t slot, const int32_t* dots
) noexcept nogil:
    """-2 x'.c' for a vector of centres."""
    cdef vf whole = f_from_ints(i_load(dots) - i_splat(CENTER_BIAS * row.total))
    return whole * f_load(packed.steps + slot) * f_splat(-2 * row.step)


cdef inline vf by_triangle(
    const Quantized* row, const ByteCenters* packed, Py_ssize_t slot, vf products
) noexcept nogil:
    """At most the distances from a row to a vector of centres."""
    cdef vf norms = f_load(packed.norms + slot) + f_splat(row.squared_norm)
    return root_below(products + norms, f_load(packed.errors + slot) + f_splat(row.error))


cdef inline vf by_cauchy(
    const Centering* centering, const Quantized* row, const ByteCenters* packed, Py_ssize_t slot, vf products
) noexcept nogil:
    """Likewise. The factors 2.1 and 16 allow for lengths above those kept, as in `longest`."""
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
    return <float>(dot - CENTER_BIAS * row.total) * packed.steps[slot] * (-2 * row.step)


cdef inline float one_below(
    const Quantized* row, const ByteCenters* packed, Py_ssize_t slot, float product
) noexcept nogil:
    cdef float errors = row.error + packed.errors[slot]
    return (root(packed.norms[slot] + row.squared_norm + product) * DOWNWARD - errors) * DOWNWARD


cdef inline float one_above(
    const Centering* centering, const Quantized* row, const ByteCenters* packed, Py_ssize_t slot,
    float product,
) noexcept nogil:
    """At least the distance from a row to one centre."""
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
