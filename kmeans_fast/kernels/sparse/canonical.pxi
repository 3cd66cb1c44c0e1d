"""Read sparse rows, and compute their canonical distance to a dense center.

The squared distance is the sum of squared differences at the row's columns, plus the center's squares at
all other columns. The second part equals the center's squared length less its squares at the row's columns,
so a distance takes time in proportion to the row's stored values.

One large column could make that subtraction lose all its digits. Each square is therefore split at a fixed
binary place into a high and a low part (Rump, Ogita and Oishi, 2008): adding and then subtracting the
center's `grid`, twice its squared length, leaves the high part. The high parts are multiples of one unit
and sum exactly, so only the low parts' sums are rounded. If the distance is so small that this rounding
could show, the other columns are summed one by one instead.
"""
# Needs: distance/canonical.pxi, rows/numbers.pxi, rows/read.pxi.

cdef double MIN_SHARE = 1.0 / 16  # A squared distance below this share of `noise` is summed directly.

cdef struct SparseRow:
    Py_ssize_t count, width  # There are `count` values that are not zero, padded with zeros to `width`.
    const int32_t* columns  # (count,): rising.
    double* values  # (width,).
    double* center_values  # Scratch, (width,): a center's values in those columns.
    int32_t* listed  # Scratch, (count,): for columns that cannot be read in place.
    bint is_zero  # This is set if the row should be normalized but has no direction.


cdef inline Py_ssize_t row_start(const Matrix* rows, Py_ssize_t row) noexcept nogil:
    return index_at(rows.starts, rows.wide, row)


cdef inline Py_ssize_t row_length(const Matrix* rows, Py_ssize_t row) noexcept nogil:
    return row_start(rows, row + 1) - row_start(rows, row)


cdef Py_ssize_t longest_row(const Matrix* rows, const Task* task) noexcept nogil:
    """Return the largest number of stored values in any of the task's rows."""
    cdef Py_ssize_t longest = 0
    for i in range(task.start, task.end):
        longest = max(longest, row_length(rows, i))
    return longest


cdef SparseRow room_for_row(Py_ssize_t longest, Task* task) noexcept nogil:
    """Borrow the memory for a row of up to `longest` values."""
    return SparseRow(
        count=0, width=0, columns=NULL, is_zero=False, listed=<int32_t*>borrow(task, longest, 4),
        values=<double*>borrow(task, longest, 8), center_values=<double*>borrow(task, longest, 8),
    )


cdef inline Py_ssize_t pad_with_zeros(double* values, Py_ssize_t count) noexcept nogil:
    """Write CANONICAL_LANES zeros after the first `count` values, and return the padded width."""
    memset(values + count, 0, 8 * CANONICAL_LANES)
    return round_up(count, CANONICAL_LANES)


cdef inline void drop_zeros(SparseRow* row) noexcept nogil:
    """Remove explicitly stored zeros from a row, so that storing them changes no bit of any result."""
    cdef Py_ssize_t p, kept = 0
    for p from 0 <= p < row.width by DOUBLE_LANES:
        kept += count_bits(d_less_bits(d_splat(0), d_abs(d_load(row.values + p))))
    if kept < row.count:
        kept = 0
        for p in range(row.count):
            row.values[kept], row.listed[kept] = row.values[p], row.columns[p]
            kept += row.values[kept] != 0
        row.columns, row.count, row.width = row.listed, kept, pad_with_zeros(row.values, kept)


cdef void read_row(Matrix* rows, Py_ssize_t i, SparseRow* row) noexcept nogil:
    """Read row `i` in the coordinates of the canonical distance: divided by the scale, then normalized.

    Each of those steps is taken only if the matrix asks for it.
    """
    cdef Py_ssize_t start = row_start(rows, i), count = row_length(rows, i)
    cdef RowsView stored = rows.values
    row.count, row.width = count, round_up(count, CANONICAL_LANES)
    row.columns = row.listed if rows.wide else <int32_t*>rows.columns + start
    for p in range(count if rows.wide else 0):
        row.listed[p] = (<const int64_t*>rows.columns)[start + p]
    if count:
        stored.data, stored.d, stored.width = stored.data + start * stored.column_step, count, row.width
        read_exact(&stored, 0, NULL, 1, row.values)
    drop_zeros(row)
    for p in range(row.count if rows.divisors != NULL else 0):
        row.values[p] /= rows.divisors[row.columns[p]]
    if rows.unit and not normalize(row.values, row.width):
        rows.may_be_out_of_range = True
    row.is_zero = rows.unit and (row.count == 0 or row.values[0] != row.values[0])


cdef inline void read_validated_row(Matrix* rows, Py_ssize_t i, SparseRow* row) noexcept nogil:
    """Read row `i`, and set the matrix's flag if any of its values may be out of range."""
    read_row(rows, i, row)
    if not rows.unit and may_be_out_of_range(row.values, row.width):
        rows.may_be_out_of_range = True


cdef inline char* place_of(const SparseCenters* centers, Py_ssize_t center, Py_ssize_t column) noexcept nogil:
    """Return the address of one stored value of a center."""
    return centers.stored + (center * centers.d + column) * (4 if centers.single else 8)


cdef inline double scaled_at(
    const SparseCenters* centers, Py_ssize_t center, Py_ssize_t column
) noexcept nogil:
    """Return one value of a center, divided by its column's scale but not normalized."""
    cdef char* place = place_of(centers, center, column)
    cdef double value = (<float*>place)[0] if centers.single else (<double*>place)[0]
    return value if centers.divisors == NULL else value / centers.divisors[column]


cdef inline double coordinate(
    const SparseCenters* centers, Py_ssize_t center, Py_ssize_t column
) noexcept nogil:
    """Return one value of a center in the coordinates of the canonical distance."""
    cdef const CenterStats* stats = centers.stats + center
    cdef double value = scaled_at(centers, center, column)
    return value * stats.shrink * stats.stretch if centers.unit else value


cdef inline uint64_t* support_of(const SparseCenters* centers, Py_ssize_t center) noexcept nogil:
    return centers.supports + center * centers.words


cdef inline Squares split_squares(const double* values, Py_ssize_t width, double grid) noexcept nogil:
    """Split the squares of `values` (width,) at `grid`, and sum the parts in the canonical order."""
    cdef vd[4] highs, lows, noises
    cdef Py_ssize_t j
    for part in range(PARTS):
        highs[part] = lows[part] = noises[part] = d_splat(0)
    for j from 0 <= j < width by CANONICAL_LANES:
        for part in range(PARTS):
            square = d_load(values + j + part * DOUBLE_LANES)
            square = square * square
            high = (square + d_splat(grid)) - d_splat(grid)
            highs[part], lows[part] = highs[part] + high, lows[part] + (square - high)
            noises[part] = noises[part] + d_abs(square - high)
    return Squares(fold_lanes(highs), fold_lanes(lows), fold_lanes(noises))


cdef void compute_stats(
    SparseCenters centers, Py_ssize_t center, const int32_t* columns, Py_ssize_t count, double* values
) noexcept nogil:
    """Compute a center's `CenterStats`, and drop from its support any columns where it is zero.

    `columns` (count,) lists the support, outside which the center must be zero. `values` is scratch of the
    shape (count + CANONICAL_LANES,). Normalizing takes two factors: `shrink` is a power of two that keeps
    the squares from overflowing or underflowing, and `stretch` does the rest.
    """
    cdef CenterStats* stats = centers.stats + center
    cdef Py_ssize_t p, kept = 0
    cdef vd largest = d_splat(0)
    cdef int exponent
    for p in range(count):
        values[kept] = scaled_at(&centers, center, columns[p])
        if values[kept] == 0:
            drop_column(support_of(&centers, center), columns[p])
        else:
            kept += 1
    width = pad_with_zeros(values, kept)
    for p from 0 <= p < width by DOUBLE_LANES:
        largest = d_max(largest, d_abs(d_load(values + p)))
    stats.largest, stats.shrink, stats.stretch = greatest_lane(largest), 1, 1
    if centers.unit and kept:
        frexp(stats.largest, &exponent)
        stats.shrink = ldexp(1, -max(exponent, -1000))
        multiply(values, width, stats.shrink)
        stats.stretch = 1 / sqrt(squared_length(values, width))
        multiply(values, width, stats.stretch)
        stats.largest = stats.largest * stats.shrink * stats.stretch
    stats.grid = 2 * squared_length(values, width)
    stats.squares = split_squares(values, width, stats.grid)


cdef inline uint64_t nonzero_bits(const char* stored, bint single, Py_ssize_t count) noexcept nogil:
    """Return a bit for each of `count` stored values that is not zero. `count` is at most WORD."""
    cdef Py_ssize_t j
    cdef uint64_t found = 0
    for j from 0 <= j < count by DOUBLE_LANES:
        values = packed_doubles(stored, j, count, FLOAT32 if single else FLOAT64)
        found |= <uint64_t>d_less_bits(d_splat(0), d_abs(values)) << j
    return found


cdef int64_t describe_centers(SparseCenters* job, Task* task) noexcept nogil:
    """Write `supports` (k, words) and `stats` (k,) for a range of centers. The result is unused.

    It reads `stored` (k, d) and `divisors` (d,).
    """
    cdef SparseCenters centers = job[0]
    for center in range(task.start, task.end):
        support = support_of(&centers, center)
        for word in range(centers.words):
            stored = place_of(&centers, center, word * WORD)
            count = centers.d - word * WORD
            support[word] = (
                nonzero_bits(stored, centers.single, WORD) if count >= WORD
                else nonzero_bits(stored, centers.single, count)
            )
        room = room_for_row(count_columns(support, support, centers.words), task)
        count = list_columns(support, support, centers.words, room.listed)
        compute_stats(centers, center, room.listed, count, room.values)
        give_back(task, NULL)


cdef double squares_elsewhere(
    const SparseRow* row, const SparseCenters* centers, Py_ssize_t center
) noexcept nogil:
    """Return the sum of a center's squares outside the row's columns, added one by one."""
    cdef Py_ssize_t p = 0
    cdef uint64_t rest
    cdef double total = 0
    for word in range(centers.words):
        rest = support_of(centers, center)[word]
        while p < row.count and row.columns[p] < (word + 1) * WORD:
            rest &= ~bit_of(row.columns[p])
            p += 1
        while rest:
            value = coordinate(centers, center, word * WORD + first_bit(rest))
            total += value * value
            rest &= rest - 1
    return total


cdef inline double with_other_columns(
    const SparseRow* row, const SparseCenters* centers, Py_ssize_t center, double here, double high,
    double low,
) noexcept nogil:
    """Return the squared distance, given its part `here` at the row's columns.

    `high` and `low` are the sums of the parts of the center's squares at those same columns.
    """
    cdef const Squares* squares = &centers.stats[center].squares
    cdef double total = here + ((squares.high - high) + (squares.low - low))
    if total >= squares.noise * MIN_SHARE:
        return total
    return here + squares_elsewhere(row, centers, center)


cdef double sparse_canonical(
    const SparseRow* row, const SparseCenters* centers, Py_ssize_t center
) noexcept nogil:
    """Return the canonical squared distance from a row to a center."""
    cdef const CenterStats* stats = centers.stats + center
    cdef SparseCenters own = centers[0]
    for p in range(row.count):
        row.center_values[p] = coordinate(&own, center, row.columns[p])
    pad_with_zeros(row.center_values, row.count)
    cdef Squares center_values = split_squares(row.center_values, row.width, stats.grid)
    cdef double here = canonical(row.values, row.center_values, row.width)
    return with_other_columns(row, centers, center, here, center_values.high, center_values.low)


cdef inline double sparse_cost(
    const SparseRow* row, const SparseCenters* centers, Py_ssize_t center
) noexcept nogil:
    """Return a row's unweighted cost at a center. A row without a direction costs 1 at every center."""
    return 1 if row.is_zero else cost_of(sparse_canonical(row, centers, center), centers.unit)


cdef int64_t sparse_costs(SparseJob* job, Task* task) noexcept nogil:
    """Write the unweighted costs of one stripe of rows. The result is unused.

    If `labels` (n,) is given, `out` (n,) receives each row's cost at its own center. If it is NULL, `out`
    (n, k) receives the costs at all centers.
    """
    cdef SparseRow row = room_for_row(longest_row(job.rows, task), task)
    for i in range(task.start, task.end):
        read_validated_row(job.rows, i, &row)
        if job.labels != NULL:
            job.out[i] = sparse_cost(&row, &job.centers, job.labels[i])
        else:
            for center in range(job.centers.k):
                job.out[i * job.centers.k + center] = sparse_cost(&row, &job.centers, center)


cdef int64_t sparse_moves(SparseMeansJob* job, Task* task) noexcept nogil:
    """Write how far each of a range of centers has moved, squared, into `squared_moves` (k,).

    It reads the centers `old` and `new` (k, d), only on their supports. The result is unused.
    """
    cdef SparseCenters old = job.old, new = job.new
    cdef uint64_t rest
    for center in range(task.start, task.end):
        total = 0
        for word in range(old.words):
            rest = support_of(&old, center)[word] | support_of(&new, center)[word]
            while rest:
                column = word * WORD + first_bit(rest)
                difference = coordinate(&old, center, column) - coordinate(&new, center, column)
                total += difference * difference
                rest &= rest - 1
        job.squared_moves[center] = total


cdef int64_t read_sparse(SparseJob* job, Task* task) noexcept nogil:
    """Read one stripe of rows for Python's use. The result is unused.

    If `labels` (n,) is given, it receives each row's `is_zero`. If it is NULL, `out` (nnz,) receives the
    values that `read_row` gives, each at its stored place. Stored zeros are skipped, so `out` must start as
    zeros.
    """
    cdef SparseRow row = room_for_row(longest_row(job.rows, task), task)
    for i in range(task.start, task.end):
        read_row(job.rows, i, &row)
        if job.labels != NULL:
            job.labels[i] = row.is_zero
            continue
        place = row_start(job.rows, i)
        for p in range(row.count):
            while index_at(job.rows.columns, job.rows.wide, place) != row.columns[p]:
                place += 1
            job.out[place] = row.values[p]


cdef int64_t sparse_extremes(SparseJob* job, Task* task) noexcept nogil:
    """Update each column's extremes with one stripe of rows, and return how many values are NaN.

    `out` (d, 3) holds each column's least and greatest stored value, and the number of those values. All
    stripes update the same array, so they must run on one thread.
    """
    cdef Py_ssize_t missing = 0
    cdef SparseRow row = room_for_row(longest_row(job.rows, task), task)
    for i in range(task.start, task.end):
        read_row(job.rows, i, &row)
        for p in range(row.count):
            found, value = job.out + 3 * <Py_ssize_t>row.columns[p], row.values[p]
            found[0], found[1], found[2] = min(found[0], value), max(found[1], value), found[2] + 1
            missing += value != value
    return missing
