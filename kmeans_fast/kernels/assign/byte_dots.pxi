"""Exact integer dot products of quantized rows and centers.

x86 multiplies unsigned by signed bytes, so a row's bytes are stored with ROW_BIAS added. That adds ROW_BIAS
times the sum of the center's bytes to a product. So every sum starts from minus that amount.

Centers are stored twice. `by_row` serves single pairs. `panels` serves blocks of rows, at several times the
speed. A panel is PANEL centers, and a quad is four columns. A panel is stored as a series of runs (see
vector.h). Each run has the values from which its sums start, (PANEL,), and then its quads, (quads, PANEL, 4).
The int16 sums of a run may wrap around on the way, but `quantize` makes sure that their true values fit.

Centers are padded with zeros, so reading past the end of a row adds nothing.
"""
# Needs: assign/byte_filter.pxi.

cdef enum:
    PANEL = 2 * LANES
    PANEL_ROWS = REGISTERS // 4  # The sums of this many rows with a panel fill half the vector registers.
    FEW_PANEL_ROWS = 2  # A last group of so few rows gets a loop of its own.


cdef void place_bytes(
    const Centering* centering, const float* centered, Py_ssize_t d, ByteCenters* packed, Py_ssize_t slot
) noexcept nogil:
    """Quantize one centered center, and store it at `slot` in every array of `packed`."""
    cdef int8_t* row = packed.by_row + slot * packed.width
    cdef Py_ssize_t quads = ceil_div(d, 4), run_quads = RUN_QUADS if RUN_QUADS else quads, first
    cdef int32_t* out = <int32_t*>(packed.panels + (slot - slot % PANEL) * packed.slot_bytes) + slot % PANEL
    cdef Quantized header = quantize(centering, centered, d, CENTER_LEVELS, 0, row)
    cdef int32_t low, high
    packed.offsets[slot] = 0
    for first from 0 <= first < quads by run_quads:
        low = high = 0
        for j in range(first, first + run_quads):
            memcpy(out + (j - first + 1) * PANEL, row + 4 * j, 4)
            low, high = low + row[4 * j] + row[4 * j + 1], high + row[4 * j + 2] + row[4 * j + 3]
        low, high = low * -<int>ROW_BIAS, high * -<int>ROW_BIAS
        out[0] = <int32_t>(<uint16_t>low | <uint32_t>high << 16) if RUN_QUADS else low + high
        packed.offsets[slot] += low + high
        out += (run_quads + 1) * PANEL
    store_header(packed, slot, header)


cdef inline void store_header(ByteCenters* packed, Py_ssize_t slot, Quantized header) noexcept nogil:
    packed.headers[slot] = header
    for field in range(4):
        packed.fields[field * packed.slots + slot] = (<float*>&header)[field]


cdef inline const int8_t* as_row(const ByteCenters* packed, Py_ssize_t slot, int8_t* row) noexcept nogil:
    """Copy the center in `slot` to `row`, (packed.width,), with the bias of a row, and return that."""
    cdef const int8_t* center = packed.by_row + slot * packed.width
    for j in range(packed.width):
        row[j] = <int8_t>(center[j] + ROW_BIAS)
    return row


cdef inline int32_t dot_one(
    const int8_t* row, Py_ssize_t d, const ByteCenters* packed, Py_ssize_t slot
) noexcept nogil:
    """Return the dot product of a quantized row, (d,), and the center in `slot`."""
    cdef const int8_t* center = packed.by_row + slot * packed.width
    cdef vi total = i_splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < d by 4 * LANES:
        total = i_dot(total, i_load(row + j), i_load(center + j))
    return i_sum(total) + packed.offsets[slot]


cdef inline void dot_four(
    const int8_t* row, Py_ssize_t d, const ByteCenters* packed, const int32_t* slots, int32_t* dots
) noexcept nogil:
    """Write the dot products of a row, (d,), and the centers in `slots`, (4,), to `dots`, (4,)."""
    cdef const int8_t* centers[4]
    cdef vi[4] totals
    cdef int32_t[4] sums
    cdef Py_ssize_t j
    for c in range(4):
        centers[c], totals[c] = packed.by_row + slots[c] * packed.width, i_splat(0)
    for j from 0 <= j < d by 4 * LANES:
        values = i_load(row + j)
        for c in range(4):
            totals[c] = i_dot(totals[c], values, i_load(centers[c] + j))
    i_store_four_sums(sums, totals)
    for c in range(4):
        dots[c] = sums[c] + packed.offsets[slots[c]]


cdef inline float measure_listed(
    const int8_t* bytes, Quantized row, Py_ssize_t d, const ByteCenters* centers, float floor, int32_t* slots,
    Py_ssize_t count, int32_t* dots, float* lowers,
) noexcept nogil:
    """Measure a quantized row against `count` centers one by one, and return the least lower bound.

    It reads `slots`, and writes `dots` and `lowers`. All are (count + LANES,), and `count` is at least one.
    The lower bounds are padded with infinity.
    """
    cdef ByteCenters packed = centers[0]  # The compiler knows that no store can change a local copy.
    cdef vf least = f_splat(INFINITY)
    cdef Py_ssize_t j
    i_store(slots + count, i_splat(slots[0]))
    for j in range(0, count, 4):
        dot_four(bytes, d, &packed, slots + j, dots + j)
    for j from 0 <= j < count by LANES:
        lower = lower_bounds(&row, listed_headers(&packed, slots + j), dots + j, floor)
        lower = f_select(f_less(f_from_ints(i_count_from(j)), f_splat(count)), lower, f_splat(INFINITY))
        f_store(lowers + j, lower)
        least = f_min(least, lower)
    return f_least(least)


cdef inline void dot_panel(
    const int8_t** rows, int n_rows, Py_ssize_t d, const int8_t* panel, int vectors, int32_t* dots,
    Py_ssize_t stride,
) noexcept nogil:
    """Compute the dot products of some rows, each (d,), with the first one or two vectors of a panel.

    `n_rows` is at most PANEL_ROWS, and `dots` is (n_rows, stride). This is inlined for each constant shape.
    """
    cdef Py_ssize_t quads = ceil_div(d, 4), run_quads = RUN_QUADS if RUN_QUADS else quads, first
    cdef vi[PANEL_ROWS][2] sums, runs
    cdef vi[2] centers
    cdef int32_t quad
    for i in range(n_rows):
        sums[i][0] = sums[i][1] = i_splat(0)
    for first from 0 <= first < quads by run_quads:
        for i in range(n_rows):
            for v in range(vectors):
                runs[i][v] = i_load(panel + 4 * v * LANES)
        for j in range(run_quads):
            for v in range(vectors):
                centers[v] = i_load(panel + 4 * ((j + 1) * PANEL + v * LANES))
            for i in range(n_rows):
                memcpy(&quad, rows[i] + 4 * (first + j), 4)
                for v in range(vectors):
                    runs[i][v] = i_dot_run(runs[i][v], i_splat(quad), centers[v])
        for i in range(n_rows):
            for v in range(vectors):
                sums[i][v] = sums[i][v] + i_end_run(runs[i][v]) if RUN_QUADS else runs[i][v]
        panel += 4 * (run_quads + 1) * PANEL
    for i in range(n_rows):
        for v in range(vectors):
            i_store(dots + i * stride + v * LANES, sums[i][v])


cdef void dot_block(
    const int8_t** rows, Py_ssize_t count, Py_ssize_t d, const ByteCenters* packed, Py_ssize_t start,
    Py_ssize_t end, int32_t* dots, Py_ssize_t stride,
) noexcept nogil:
    """Compute the dot products of `count` rows with the slots from `start`, a multiple of PANEL, to `end`.

    `rows` points to the rows, and `dots` is (count, stride). Both need room for `count` rounded up to a
    multiple of PANEL_ROWS. Each panel meets all the rows while it is in the L1 cache.
    """
    cdef Py_ssize_t slot, done
    for done in range(count, round_up(count, PANEL_ROWS)):
        rows[done] = rows[0]
    for slot from start <= slot < end by PANEL:
        panel = packed.panels + slot * packed.slot_bytes
        for done from 0 <= done < count by PANEL_ROWS:
            out = dots + done * stride + slot - start
            if end - slot <= LANES:
                dot_panel(rows + done, PANEL_ROWS, d, panel, 1, out, stride)
            elif count - done <= FEW_PANEL_ROWS:
                dot_panel(rows + done, FEW_PANEL_ROWS, d, panel, 2, out, stride)
            else:
                dot_panel(rows + done, PANEL_ROWS, d, panel, 2, out, stride)
