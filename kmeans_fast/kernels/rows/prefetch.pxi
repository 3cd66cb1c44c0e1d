# Where rows lie, and fetching them before they are needed.
# Needs: no other kernel file.

cdef enum:
    BATCH_BYTES = 4096  # rows are read this much at a time, so that reading and working overlap


cdef inline Py_ssize_t batch_rows(const RowsView* rows) noexcept nogil:
    return round_up(max(1, min(32, BATCH_BYTES // (8 * rows.width))), 4 if rows.in_columns else 1)


cdef inline const char* row_address(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t i
) noexcept nogil:
    """Row `first + picks[i]`, or `first + i` where there are no picks."""
    return rows.data + (first + (picks[i] if picks != NULL else i)) * rows.row_step


cdef inline Py_ssize_t count_up(int32_t* picks, Py_ssize_t count) noexcept nogil:
    """Pick every row."""
    for i in range(count):
        picks[i] = i
    return count


cdef inline void prefetch_bytes(const void* start, Py_ssize_t size) noexcept nogil:
    for line in range(ceil_div(size, CACHE_LINE)):
        prefetch(<const char*>start + line * CACHE_LINE)
    prefetch(<const char*>start + size - 1)


cdef inline bint four_in_line(
    const RowsView* rows, const int32_t* picks, Py_ssize_t i, Py_ssize_t count
) noexcept nogil:
    """Whether rows i to i + 3 lie side by side in every column."""
    if not rows.in_columns or i + 4 > count:
        return False
    return picks == NULL or (
        (picks[i + 1] == picks[i] + 1) & (picks[i + 2] == picks[i] + 2) & (picks[i + 3] == picks[i] + 3)
    )


cdef inline void prefetch_columns(const RowsView* rows, const char* row) noexcept nogil:
    """Rows that share cache lines take turns, four at a time, to fetch each column's next."""
    cdef Py_ssize_t turns = 4 if rows.itemsize == 4 else 2, j
    cdef Py_ssize_t turn = <uintptr_t>row % CACHE_LINE * turns // CACHE_LINE
    for j from turn <= j < rows.d by turns:
        prefetch(row + j * rows.column_step + rows.lead * rows.row_step)


cdef inline void prefetch_rows(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t size = min(rows.d * rows.column_step, 2 * LEAD_BYTES)
    if 0 < rows.column_step <= CACHE_LINE and not rows.in_columns:
        for i in range(count):
            prefetch_bytes(row_address(rows, first, picks, i), size)
