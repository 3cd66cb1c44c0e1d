"""Finding rows in memory, and fetching them into the cache before they are needed.

Many functions choose `count` rows by `first` and `picks`. If `picks` is NULL, they are the consecutive rows
from `first` on. Otherwise `picks` has the shape (count,), and the i-th row is `first + picks[i]`.
"""

# Needs: no other kernel file.

cdef enum:
    BATCH_BYTES = 4096  # Rows are read in batches this small, so that fetching overlaps with computing.


cdef inline Py_ssize_t batch_rows(const RowsView* rows) noexcept nogil:
    """Return how many rows to read at a time. Rows that are stored by column are read in fours."""
    return round_up(max(1, min(32, BATCH_BYTES // (8 * rows.width))), 4 if rows.in_columns else 1)


cdef inline const char* row_address(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t i
) noexcept nogil:
    """Return the address of row `first + picks[i]`, or of row `first + i` if `picks` is NULL."""
    return rows.data + (first + (picks[i] if picks != NULL else i)) * rows.row_step


cdef inline Py_ssize_t count_up(int32_t* picks, Py_ssize_t count) noexcept nogil:
    """Pick every row by filling `picks` with 0 to count - 1, and return `count`."""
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
    """Return whether the chosen rows i to i + 3 exist and lie side by side in every column."""
    if not rows.in_columns or i + 4 > count:
        return False
    return picks == NULL or (
        (picks[i + 1] == picks[i] + 1) & (picks[i + 2] == picks[i] + 2) & (picks[i + 3] == picks[i] + 3)
    )


cdef inline void prefetch_columns(const RowsView* rows, const char* row) noexcept nogil:
    """Prefetch a share of the columns, `rows.lead` rows ahead, in an array that is stored by column.

    This is called once for every four rows. The groups of four that share a cache line divide the columns
    among them, so that each line is fetched only once.
    """
    cdef Py_ssize_t turns = 4 if rows.itemsize == 4 else 2, j
    cdef Py_ssize_t turn = <uintptr_t>row % CACHE_LINE * turns // CACHE_LINE
    for j from turn <= j < rows.d by turns:
        prefetch(row + j * rows.column_step + rows.lead * rows.row_step)


cdef inline void prefetch_rows(
    const RowsView* rows, Py_ssize_t first, const int32_t* picks, Py_ssize_t count
) noexcept nogil:
    """Prefetch the chosen rows, or the start of each if they are long.

    It does nothing for rows that are stored by column, or whose columns lie far apart or backward.
    """
    cdef Py_ssize_t size = min(rows.d * rows.column_step, 2 * LEAD_BYTES)
    if 0 < rows.column_step <= CACHE_LINE and not rows.in_columns:
        for i in range(count):
            prefetch_bytes(row_address(rows, first, picks, i), size)
