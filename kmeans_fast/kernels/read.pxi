# Reading rows of any type and layout into padded float64.

from libc.math cimport NAN, fabs, frexp, ldexp, sqrt
from libc.stdint cimport int8_t, int16_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

from kmeans_fast.kernels.rows cimport *


cdef enum:
    BATCH_BYTES = 4096  # rows are read this much at a time, so that reading and working overlap


cdef inline Py_ssize_t batch_rows(const RowsView* rows) noexcept nogil:
    return max(1, min(32, BATCH_BYTES // (8 * rows.width)))


cdef inline const char* row_address(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t i
) noexcept nogil:
    """Row `first + picks[i]`, or `first + i` where there are no picks."""
    return rows.data + (first + (picks[i] if picks != NULL else i)) * rows.row_step


cdef inline Py_ssize_t count_up(int32_t* picks, Py_ssize_t count) noexcept nogil:
    """Pick every row."""
    cdef Py_ssize_t i
    for i in range(count):
        picks[i] = i
    return count


cdef inline void prefetch_bytes(const void* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(ceil_div(size, CACHE_LINE)):
        prefetch(<const char*>start + line * CACHE_LINE)
    prefetch(<const char*>start + size - 1)


cdef inline void prefetch_rows(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    cdef Py_ssize_t size = min(rows.d * rows.column_step, 2 * LEAD_BYTES)
    if 0 < rows.column_step <= CACHE_LINE:
        for i in range(count):
            prefetch_bytes(row_address(rows, first, picks, i), size)


cdef inline double from_float16(uint32_t half) noexcept nogil:
    # Without branches, so that it vectorises. A subnormal gets a leading one, which is taken off.
    cdef uint32_t magnitude = half & 0x7fff, sign = (half & 0x8000) << 16
    cdef uint32_t subnormal = -<uint32_t>(magnitude < 0x400), special = -<uint32_t>(magnitude >= 0x7c00)
    cdef uint32_t rebased = sign | (magnitude << 13) + ((112 + (subnormal & 1) + (special & 112)) << 23)
    cdef uint32_t leading = sign | subnormal & (113 << 23)
    cdef float value, excess
    memcpy(&value, &rebased, 4)
    memcpy(&excess, &leading, 4)
    return value - excess


cdef inline double number_at(const char* address, Number number) noexcept nogil:
    cdef float float32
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
    memcpy(&two, address, 2)
    if number == FLOAT16:
        return from_float16(two)
    return <double><int16_t>two if number == INT16 else <double>two


cdef inline void convert(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t count, double* out,
    Number number, Py_ssize_t size,
) noexcept nogil:
    """Inlined once for each type, so that the compiler can vectorise it."""
    cdef Py_ssize_t i, j, d = rows.d, width = rows.width, step = rows.column_step
    cdef const char* row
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
    cdef Py_ssize_t i, j, byte
    cdef const char* address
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
    cdef Py_ssize_t i, part
    if picks == NULL and rows.d * rows.column_step >= CACHE_LINE // 2:
        prefetch_rows(rows, first + rows.lead, NULL, count)
    for i in range(count):
        for part in range(CANONICAL_LANES // DOUBLE_LANES):
            d_store(out + (i + 1) * rows.width - (part + 1) * DOUBLE_LANES, d_splat(0))
    if rows.swapped:
        convert_swapped(rows, first, picks, count, out)
    elif rows.number == FLOAT32:
        convert(rows, first, picks, count, out, FLOAT32, 4)
    elif rows.number == FLOAT64:
        convert(rows, first, picks, count, out, FLOAT64, 8)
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


cdef inline bint is_packed(const RowsView* rows, Number number) noexcept nogil:
    return rows.number == number and rows.column_step == rows.itemsize and not rows.swapped


cdef inline vd packed_doubles(
    const char* row, Py_ssize_t j, Py_ssize_t d, Number number
) noexcept nogil:
    """Columns from j of a packed float32 or float64 row, with zeros past d."""
    cdef int rest = max(d - j, 0) if j + DOUBLE_LANES > d else DOUBLE_LANES
    if number == FLOAT32:
        if rest == DOUBLE_LANES:
            return d_load_floats(row + 4 * j)
        return d_load_floats_first(row + 4 * j, rest)
    return d_load(row + 8 * j) if rest == DOUBLE_LANES else d_load_first(row + 8 * j, rest)


cdef inline void copy_packed(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t count, double* out,
    Number number,
) noexcept nogil:
    cdef Py_ssize_t i, j, d = rows.d, width = rows.width, lead = rows.lead * rows.row_step
    cdef const char* row
    for i in range(count):
        row = row_address(rows, first, picks, i)
        for j from 0 <= j < width by DOUBLE_LANES:
            if picks == NULL:
                prefetch(row + j * (4 if number == FLOAT32 else 8) + lead)
            d_store(out + i * width + j, packed_doubles(row, j, d, number))


cdef inline void multiply(double* row, Py_ssize_t width, double factor) noexcept nogil:
    cdef Py_ssize_t j
    for j from 0 <= j < width by DOUBLE_LANES:
        d_store(row + j, d_load(row + j) * d_splat(factor))


cdef inline double largest_magnitude(const double* row, Py_ssize_t width) noexcept nogil:
    """NaN if the row holds one."""
    cdef Py_ssize_t j
    cdef double largest = 0
    for j in range(width):
        if fabs(row[j]) > largest or row[j] != row[j]:
            largest = fabs(row[j])
    return largest


cdef bint normalize(double* row, Py_ssize_t width) noexcept nogil:
    """Bring a row to length one; one of zeros becomes NaN. Returns whether it was in range."""
    cdef double largest = 0, squares = squared_length(row, width)
    cdef int exponent
    cdef Py_ssize_t j
    if not 1e-200 < squares < 1e200:
        largest = largest_magnitude(row, width)
        frexp(largest, &exponent)
        for j in range(width):
            row[j] = ldexp(row[j], -exponent)
        squares = squared_length(row, width)
    multiply(row, width, 1 / sqrt(squares) if squares > 0 else NAN)
    return largest <= LARGEST_VALUE


cdef void read_exact(
    RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t count, double* out
) noexcept nogil:
    """Rows in the coordinates of the canonical distance: divided, then normalised."""
    cdef Py_ssize_t i, j
    cdef double* row
    if is_packed(rows, FLOAT32):
        copy_packed(rows, first, picks, count, out, FLOAT32)
    elif is_packed(rows, FLOAT64):
        copy_packed(rows, first, picks, count, out, FLOAT64)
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
            rows.suspect = True


cdef inline Py_ssize_t read_picked(
    RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t done, Py_ssize_t count, double* out
) noexcept nogil:
    """The next batch of `count` rising picks, while later ones are fetched. Returns its size."""
    cdef Py_ssize_t size = min(batch_rows(rows), count - done), lead = rows.lead
    if picks[count - 1] - picks[0] == count - 1:
        read_exact(rows, first + picks[done], NULL, size, out)
        return size
    if done == 0:
        prefetch_rows(rows, first, picks, min(lead, count))
    if rows.d * rows.itemsize > 16 or count < picks[count - 1] // 4:  # Else they share cache lines.
        prefetch_rows(rows, first, picks + done + lead, min(size, count - done - lead))
    read_exact(rows, first, picks + done, size, out)
    return size


cdef int64_t read_stripe(void* argument, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    cdef ReadJob* job = <ReadJob*>argument
    cdef Py_ssize_t first = stripe * job.stripes.length
    cdef double* out = <double*>job.out + first * job.rows.width
    read_exact(job.rows, first, NULL, stripe_length(&job.stripes, stripe), out)
    return 0


cdef int64_t find_blanks(void* argument, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    """Mark the rows that read as NaN. A glance at its start clears nearly every other row."""
    cdef ReadJob* job = <ReadJob*>argument
    cdef Py_ssize_t first = stripe * job.stripes.length, i
    cdef double* row = <double*>borrow(scratch, job.rows.width, 8)
    cdef RowsView starts = job.rows[0]
    starts.d, starts.width, starts.unit = min(starts.d, CANONICAL_LANES), CANONICAL_LANES, False
    for i in range(first, first if scratch.exhausted else first + stripe_length(&job.stripes, stripe)):
        read_exact(&starts, i, NULL, 1, row)
        if not squared_length(row, CANONICAL_LANES) > 0:
            read_exact(job.rows, i, NULL, 1, row)
        (<uint8_t*>job.out)[i] = row[0] != row[0]
    return 0


cdef int64_t survey(void* argument, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    """The least and the greatest value of each column."""
    cdef SurveyJob* job = <SurveyJob*>argument
    cdef Py_ssize_t width = job.rows.width, batch = batch_rows(job.rows)
    cdef Py_ssize_t length = stripe_length(&job.stripes, stripe), done = 0, count, i, j
    cdef double* values = <double*>borrow(scratch, batch * width, 8)
    cdef double* least = job.extremes + 2 * stripe * width
    cdef double* greatest = least + width
    cdef vd low, high, value, spoiler = d_splat(0)
    if scratch.exhausted:
        return 0
    while done < length:
        count = min(batch, length - done)
        read_exact(job.rows, stripe * job.stripes.length + done, NULL, count, values)
        for j from 0 <= j < width by DOUBLE_LANES:
            low, high = d_load((least if done else values) + j), d_load((greatest if done else values) + j)
            for i in range(count):
                value = d_load(values + i * width + j)
                low, high = d_min(low, value), d_max(high, value)
                spoiler = spoiler + (value - value)
            d_store(least + j, low)
            d_store(greatest + j, high)
        done += count
    least[0] += d_fold(spoiler)
    greatest[0] += d_fold(spoiler)
    return 0


publish("read_stripe", read_stripe)
publish("find_blanks", find_blanks)
publish("survey", survey)
