"""What every kernel is: a function that does one numbered task of a job, with memory that it borrows."""

from libc.setjmp cimport jmp_buf, longjmp
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.stdlib cimport free, malloc


cdef extern from * nogil:
    int count_bits "__builtin_popcountll"(uint64_t)
    void add_atomically "__sync_fetch_and_add"(int64_t*, int64_t)
    const bint CHECKED "KMEANS_FAST_CHECKED"  # whether this build asserts the invariants

cdef enum:
    CACHE_LINE = 64

cdef struct Task:
    Py_ssize_t index, start, end, length  # which of the job's stripes it covers
    void* newest  # of the borrowed blocks; each starts with a pointer to the one before
    void* team
    bint (*is_cancelled)(void* team) noexcept nogil
    # A kernel cannot raise, since taking the GIL needs memory too. A task that cannot go on jumps
    # back to the runner instead, which frees what it borrowed and raises in the calling thread.
    jmp_buf exit
    bint is_out_of_memory
    const char* broken_invariant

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
    return Stripes(total, max(length, 1), ceil_div(total, max(length, 1)))


cdef inline Py_ssize_t stripe_length(const Stripes* stripes, Py_ssize_t stripe) noexcept nogil:
    return min(stripes.length, stripes.total - stripe * stripes.length)


cdef inline void* aligned(void* address) noexcept nogil:
    return <void*>((<uintptr_t>address + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)


cdef inline void* borrow(Task* task, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """Aligned memory, with a vector to spare, until the task ends. If there is none, the task ends."""
    cdef void** block = <void**>malloc(count * size + 3 * CACHE_LINE)
    if block == NULL:
        task.is_out_of_memory = True
        longjmp(task.exit, 1)
    block[0], task.newest = task.newest, block
    return aligned(block + 1)


cdef inline void give_back(Task* task, void* kept) noexcept nogil:
    """Free what has been borrowed since `kept` was the newest block; or everything, if it is NULL."""
    while task.newest != kept:
        block = <void**>task.newest
        task.newest = block[0]
        free(block)


cdef inline void stop_if_cancelled(Task* task) noexcept nogil:
    """End the task if its job is given up. A task asks if it can take far longer than was planned."""
    if task.is_cancelled(task.team):
        longjmp(task.exit, 1)


cdef inline void check(Task* task, bint holds, const char* invariant) noexcept nogil:
    """In a checked build, end the job with an AssertionError unless the invariant holds."""
    if CHECKED and not holds:
        task.broken_invariant = invariant
        longjmp(task.exit, 1)
