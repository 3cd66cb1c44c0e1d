"""Tasks, which are the pieces of work that kernels do, and their scratch memory.

A job is a struct that holds the arguments of one parallel computation. The runner (_native/runner.pyx) cuts a
range of items, such as rows or clusters, into consecutive stripes, and calls the kernel once for each stripe.
Such a call is a task. Tasks run on any thread and in any order, without the GIL.

A kernel cannot raise an exception, since even taking the GIL needs memory. A task that cannot go on jumps
back to the runner with `longjmp` instead. The runner frees what the task borrowed, and raises in the calling
thread.
"""

from libc.setjmp cimport jmp_buf, longjmp
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.stdlib cimport free, malloc


cdef extern from * nogil:
    int count_bits "__builtin_popcountll"(uint64_t)
    void add_atomically "__sync_fetch_and_add"(int64_t*, int64_t)
    const bint CHECKED "KMEANS_FAST_CHECKED"  # It is true in a build that asserts the invariants.

cdef enum:
    CACHE_LINE = 64  # This is in bytes, and no vector is wider.

cdef struct Task:
    Py_ssize_t index, start, end, length  # Stripe number `index` is range(start, end).
    void* newest  # This is the last borrowed block. Each block starts with a pointer to the one before.
    void* team  # This is the runner's Team, or NULL under `run_here`.
    bint (*is_cancelled)(void* team) noexcept nogil
    jmp_buf exit  # A task that cannot go on jumps here.
    bint is_out_of_memory
    const char* broken_invariant

cdef struct Stripes:
    # `total` items are cut into `count` consecutive stripes of `length` items. The last may be shorter.
    Py_ssize_t total
    Py_ssize_t length
    Py_ssize_t count


cdef inline Py_ssize_t ceil_div(Py_ssize_t size, Py_ssize_t unit) noexcept nogil:
    return (size + unit - 1) // unit


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t unit) noexcept nogil:
    return ceil_div(size, unit) * unit


cdef inline Stripes stripes_of(Py_ssize_t total, Py_ssize_t length) noexcept nogil:
    """Cut `total` items into stripes of `length` items, or of one item if `length` is less."""
    return Stripes(total, max(length, 1), ceil_div(total, max(length, 1)))


cdef inline Py_ssize_t stripe_length(const Stripes* stripes, Py_ssize_t stripe) noexcept nogil:
    return min(stripes.length, stripes.total - stripe * stripes.length)


cdef inline void* aligned(void* address) noexcept nogil:
    """Round an address up to the start of a cache line."""
    return <void*>((<uintptr_t>address + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)


cdef inline void* borrow(Task* task, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """Return uninitialized memory for `count` items of `size` bytes, which lasts until the task ends.

    It starts on a cache line and has room for one more vector at its end. If no memory is left, the task ends
    at once, and the job raises MemoryError.
    """
    cdef void** block = <void**>malloc(count * size + 3 * CACHE_LINE)
    if block == NULL:
        task.is_out_of_memory = True
        longjmp(task.exit, 1)
    block[0], task.newest = task.newest, block
    return aligned(block + 1)


cdef inline void give_back(Task* task, void* kept) noexcept nogil:
    """Free all that was borrowed since `kept` was the newest block. If it is NULL, free everything."""
    while task.newest != kept:
        block = <void**>task.newest
        task.newest = block[0]
        free(block)


cdef inline void stop_if_cancelled(Task* task) noexcept nogil:
    """End the task if its job was canceled, for example by Ctrl-C.

    A kernel should call this now and then if one of its tasks can take far longer than was planned.
    """
    if task.is_cancelled(task.team):
        longjmp(task.exit, 1)


cdef inline void check(Task* task, bint holds, const char* invariant) noexcept nogil:
    """In a checked build, end the job with an AssertionError unless the invariant holds."""
    if CHECKED and not holds:
        task.broken_invariant = invariant
        longjmp(task.exit, 1)
