"""The functions by which compiled modules run kernels and allocate memory. See runner.pyx."""

from libc.stdint cimport int64_t

from kmeans_fast.kernels.table cimport Job, Kernels
from kmeans_fast.kernels.task cimport Stripes, Task


ctypedef int64_t (*AnyKernel)(void* job, Task* task) noexcept nogil

cdef double grain
cdef Kernels kernels  # These are the kernels of the instruction set in use.

cdef int64_t run_on_team(AnyKernel kernel, void* job, Stripes stripes, int n_threads) except -1
cdef int64_t run_on_caller(AnyKernel kernel, void* job, Py_ssize_t count) except -1 nogil
cdef void* address_of(array) except? NULL
cdef void* allocate(list owner, Py_ssize_t count, Py_ssize_t size) except NULL
cdef void* allocate_zeros(list owner, Py_ssize_t count, Py_ssize_t size) except NULL


cdef inline int64_t run(
    int64_t (*kernel)(Job*, Task*) noexcept nogil, Job* job, Stripes stripes, int n_threads
) except -1:
    """Run one task for each stripe, without the GIL. Return the sum of what the tasks return."""
    return run_on_team(<AnyKernel>kernel, job, stripes, n_threads)


cdef inline int64_t run_here(
    int64_t (*kernel)(Job*, Task*) noexcept nogil, Job* job, Py_ssize_t count
) except -1 nogil:
    """Run one short task of `count` items, from code that has already released the GIL."""
    return run_on_caller(<AnyKernel>kernel, job, count)
