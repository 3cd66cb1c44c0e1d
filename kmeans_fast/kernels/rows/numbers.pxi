"""The conversion of stored numbers to floats.

The common layouts are converted a vector at a time, and the rest one number at a time. See prefetch.pxi for
how `first` and `picks` choose rows.
"""

# Needs: rows/prefetch.pxi.

cdef enum Layout:
    # Each layout gets its own copy of a reading loop. In a SPACED one, a row's numbers are not adjacent.
    FLOATS, DOUBLES, HALVES, BYTES, SPACED_FLOATS, SPACED_DOUBLES, UNCOMMON


cdef inline Layout layout_of(const RowsView* rows) noexcept nogil:
    """Return which reading loop suits the rows' type, byte order and strides."""
    cdef bint packed = rows.column_step == rows.itemsize
    if rows.swapped:
        return UNCOMMON
    if rows.number == FLOAT32:
        return FLOATS if packed else SPACED_FLOATS
    if rows.number == FLOAT64:
        return DOUBLES if packed else SPACED_DOUBLES
    if packed and rows.number == FLOAT16:
        return HALVES
    return BYTES if packed and rows.number == UINT8 else UNCOMMON


cdef inline Py_ssize_t step_in(Layout layout, Py_ssize_t column_step) noexcept nogil:
    """Return the bytes from one column to the next, as a compile-time constant if the layout fixes it."""
    if layout == FLOATS or layout == DOUBLES:
        return 4 if layout == FLOATS else 8
    return 2 if layout == HALVES else 1 if layout == BYTES else column_step


cdef inline vf floats_at(const char* address, int count, Layout layout, Py_ssize_t step) noexcept nogil:
    """Load `count` numbers, from 1 to LANES, and set the other lanes to zero.

    The layout must be one whose numbers float32 holds exactly. `step` is the bytes from one to the next.
    """
    if layout == FLOATS:
        return f_load(address) if count == LANES else f_load_first(address, count)
    if layout == HALVES:
        return f_load_halves_first(address, count)
    return f_load_bytes_first(address, count) if layout == BYTES else f_gather_first(address, step, count)


cdef inline vd some_doubles(const char* address, int count, Layout layout, Py_ssize_t step) noexcept nogil:
    """Load `count` numbers, from 0 to DOUBLE_LANES, as doubles, and set the other lanes to zero."""
    if layout == DOUBLES:
        return d_load(address) if count == DOUBLE_LANES else d_load_first(address, count)
    if layout == FLOATS:
        return d_load_floats(address) if count == DOUBLE_LANES else d_load_floats_first(address, count)
    if layout == SPACED_DOUBLES:
        return d_gather_first(address, step, count)
    return d_widen(floats_at(address, count, layout, step)) if count else d_splat(0)


cdef inline vd doubles_at(
    const char* row, Py_ssize_t j, Py_ssize_t d, Layout layout, Py_ssize_t column_step
) noexcept nogil:
    """Load a vector of doubles from column j of a stored row of d columns, with zeros past its end."""
    cdef Py_ssize_t step = step_in(layout, column_step)
    if j + DOUBLE_LANES <= d:
        return some_doubles(row + j * step, DOUBLE_LANES, layout, step)
    return some_doubles(row + j * step, max(d - j, 0), layout, step)


cdef inline vd packed_doubles(const char* row, Py_ssize_t j, Py_ssize_t d, Number number) noexcept nogil:
    """Do what `doubles_at` does, for a contiguous row of float32 or float64."""
    return doubles_at(row, j, d, FLOATS if number == FLOAT32 else DOUBLES, 0)


cdef inline double number_at(const char* address, Number number) noexcept nogil:
    """Return one stored number as a double. It must be in native byte order, but need not be aligned."""
    cdef float float32
    cdef float[LANES] lanes
    cdef double float64
    cdef long double long_double
    cdef uint16_t two
    cdef uint32_t four
    cdef uint64_t eight
    if number == FLOAT32:
        memcpy(&float32, address, 4)
        return float32
    if number == FLOAT64:
        memcpy(&float64, address, 8)
        return float64
    if number == LONG_DOUBLE:
        memcpy(&long_double, address, sizeof(long_double))
        return <double>long_double
    if number == BOOL:
        return address[0] != 0
    if number == INT8:
        return <int8_t>address[0]
    if number == UINT8:
        return <uint8_t>address[0]
    if number == INT32 or number == UINT32:
        memcpy(&four, address, 4)
        return <double><int32_t>four if number == INT32 else <double>four
    if number == INT64 or number == UINT64:
        memcpy(&eight, address, 8)
        return <double><int64_t>eight if number == INT64 else <double>eight
    if number == FLOAT16:
        f_store(lanes, f_load_halves_first(address, 1))
        return lanes[0]
    memcpy(&two, address, 2)
    return <double><int16_t>two if number == INT16 else <double>two


cdef inline void convert(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t count, double* out,
    Number number, Py_ssize_t size,
) noexcept nogil:
    """Convert `count` rows of numbers of `size` bytes into `out`, (count, width), without the padding.

    This is inlined once for each type, so that the compiler can vectorize the loop over a contiguous row.
    """
    cdef Py_ssize_t d = rows.d, width = rows.width, step = rows.column_step
    for i in range(count):
        row = row_address(rows, first, picks, i)
        if step == size and d >= CANONICAL_LANES:
            for j in range(d):
                out[i * width + j] = number_at(row + j * size, number)
        else:
            for j in range(d):
                out[i * width + j] = number_at(row + j * step, number)


cdef void convert_swapped(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t count, double* out
) noexcept nogil:
    """Do what `convert` does, for numbers whose bytes must be reversed first."""
    cdef char[16] native
    for i in range(count):
        for j in range(rows.d):
            address = row_address(rows, first, picks, i) + j * rows.column_step
            for byte in range(rows.itemsize):
                native[byte] = address[rows.itemsize - 1 - byte]
            out[i * rows.width + j] = number_at(native, rows.number)


cdef void convert_any(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t count, double* out
) noexcept nogil:
    """Convert `count` rows of any type and layout into the padded rows `out`, (count, width)."""
    if picks == NULL and rows.d * rows.column_step >= CACHE_LINE // 2:
        prefetch_rows(rows, first + rows.lead, NULL, count)
    for i in range(count):
        for part in range(CANONICAL_LANES // DOUBLE_LANES):
            d_store(out + (i + 1) * rows.width - (part + 1) * DOUBLE_LANES, d_splat(0))
    if rows.swapped:
        convert_swapped(rows, first, picks, count, out)
    elif rows.number == FLOAT16:
        convert(rows, first, picks, count, out, FLOAT16, 2)
    elif rows.number == BOOL:
        convert(rows, first, picks, count, out, BOOL, 1)
    elif rows.number == INT8:
        convert(rows, first, picks, count, out, INT8, 1)
    elif rows.number == UINT8:
        convert(rows, first, picks, count, out, UINT8, 1)
    elif rows.number == INT16:
        convert(rows, first, picks, count, out, INT16, 2)
    elif rows.number == UINT16:
        convert(rows, first, picks, count, out, UINT16, 2)
    elif rows.number == INT32:
        convert(rows, first, picks, count, out, INT32, 4)
    elif rows.number == INT64:
        convert(rows, first, picks, count, out, INT64, 8)
    else:
        convert(rows, first, picks, count, out, rows.number, 0)
