# Where rows lie, and fetching them before they are needed.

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
