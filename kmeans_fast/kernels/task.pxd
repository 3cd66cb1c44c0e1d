"""What every kernel is: a function that does one numbered task of a job, with scratch memory."""

from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.stdlib cimport free, malloc


cdef extern from * nogil:
    int count_bits "__builtin_popcountll"(uint64_t)

cdef enum:
    CACHE_LINE = 64

cdef struct Scratch:
    void* newest  # each allocation starts with a pointer to the one before
    bint exhausted
    void* team
    bint (*is_cancelled)(void* team) noexcept nogil

# It returns a count of its work, which the runner sums.
ctypedef int64_t (*Kernel)(void* job, Py_ssize_t task, Scratch* scratch) noexcept nogil

cdef struct Stripes:
    # A range cut into consecutive pieces of one length, the last one short.
    Py_ssize_t total
    Py_ssize_t length
    Py_ssize_t count


cdef inline Py_ssize_t ceil_div(Py_ssize_t size, Py_ssize_t unit) noexcept nogil:
    return (size + unit - 1) // unit


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t unit) noexcept nogil:
    return ceil_div(size, unit) * unit


cdef inline Stripes stripes_of(Py_ssize_t total, Py_ssize_t length) noexcept nogil:
    cdef Stripes stripes
    stripes.total = total
    stripes.length = max(length, 1)
    stripes.count = ceil_div(total, stripes.length)
    return stripes


cdef inline Py_ssize_t stripe_length(const Stripes* stripes, Py_ssize_t stripe) noexcept nogil:
    return min(stripes.length, stripes.total - stripe * stripes.length)


cdef inline void* aligned(void* address) noexcept nogil:
    return <void*>((<uintptr_t>address + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)


cdef inline void* borrow(Scratch* scratch, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """Aligned memory, with a vector to spare, until the task ends. Check `exhausted` before use."""
    cdef void** block = <void**>malloc(count * size + 3 * CACHE_LINE)
    if block == NULL:
        scratch.exhausted = True
        return NULL
    block[0] = scratch.newest
    scratch.newest = block
    return aligned(block + 1)


cdef inline bint must_stop(Scratch* scratch) noexcept nogil:
    """Whether the job is given up. A task asks if it can take far longer than was planned."""
    return scratch.is_cancelled(scratch.team)


cdef inline void give_back(Scratch* scratch) noexcept nogil:
    cdef void** block
    while scratch.newest != NULL:
        block = <void**>scratch.newest
        scratch.newest = block[0]
        free(block)
