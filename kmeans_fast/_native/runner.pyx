"""The one OpenMP loop, the table of kernels that it runs, and the memory that their jobs use."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport parallel, prange, threadid
from libc.stdint cimport uintptr_t
from libc.string cimport memset

from kmeans_fast._native.threads cimport has_lost_its_team, team_size, watch_for_forks
from kmeans_fast.kernels cimport vector
from kmeans_fast.kernels.task cimport CACHE_LINE, Kernel, Scratch, aligned, give_back, must_stop

from importlib import import_module

import numpy as np


cdef extern from * nogil:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define HAS_OPENMP 1
    #else
    #define HAS_OPENMP 0
    #define omp_get_max_threads() 1
    #define omp_get_thread_limit() 1
    #define omp_get_proc_bind() 0
    #endif
    """
    const bint HAS_OPENMP
    int omp_get_max_threads()
    int omp_get_thread_limit()
    int omp_get_proc_bind()

# Work is counted in multiply-adds of a screen; a canonical one costs about four.
cdef double grain = 1e6  # less than this does not repay waking a thread

cdef object empty = np.empty
cdef object uint8 = np.dtype(np.uint8)
cdef dict kernels = {}
table = None

watch_for_forks()


def has_openmp():
    return bool(HAS_OPENMP)


def openmp_threads():
    return min(omp_get_max_threads(), omp_get_thread_limit())


def openmp_binds_threads():
    """If so, the calling thread's affinity is one core, and says nothing of the others."""
    return omp_get_proc_bind() != 0


def instruction_sets():
    """Those that this processor runs, best first."""
    runs = {
        "avx512vnni": vector.runs_avx512vnni(),
        "avx512bw": vector.runs_avx512bw(),
        "avx2": vector.runs_avx2(),
        "neondot": vector.runs_neondot(),
        "baseline": True,
    }
    return [name for name in runs if runs[name]]


def use_instruction_set(str name):
    global table, kernels
    table = import_module(f"kmeans_fast.kernels.isa.{name}")
    kernels = table.KERNELS


def set_grain(double work):
    """Tests lower it, to put small inputs on many threads. Returns the old value."""
    global grain
    work, grain = grain, work
    return work


cdef extern from "<time.h>" nogil:
    struct timespec:
        long tv_sec, tv_nsec
    enum: CLOCK_MONOTONIC
    int clock_gettime(int, timespec*)


cdef inline double seconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec


@cython.final
cdef class Team:
    """Threads that share a job's tasks. The caller's thread looks for signals between its own."""

    cdef Kernel kernel
    cdef void* job
    cdef Py_ssize_t n_tasks
    cdef int n_threads
    cdef bint cancelled, exhausted
    cdef object error
    cdef int64_t total
    cdef double looked  # when

    cdef int64_t do(self, Py_ssize_t task, bint watchful) noexcept nogil:
        cdef Scratch scratch = Scratch(NULL, False, <void*>self, is_cancelled)
        cdef int64_t count
        if self.cancelled:
            return 0
        if watchful:
            scratch.is_cancelled = look_for_signals
        count = self.kernel(self.job, task, &scratch)
        give_back(&scratch)
        if scratch.exhausted:  # A worker cannot raise: taking the GIL would need memory too.
            self.exhausted = self.cancelled = True
        must_stop(&scratch)
        return count

    cdef void look(self) noexcept:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.error, self.cancelled = error, True

    cdef void share_tasks(self) noexcept nogil:
        cdef Py_ssize_t task
        cdef int64_t total = 0
        for task in prange(self.n_tasks, schedule="dynamic", num_threads=self.n_threads):
            total += self.do(task, threadid() == 0)
        self.total = total

    cdef void work(self) noexcept nogil:
        cdef Py_ssize_t task
        self.looked = seconds()
        if self.n_threads > 1:
            self.n_threads = team_size(self.n_threads)
        if self.n_threads == 1:
            for task in range(self.n_tasks):
                self.total += self.do(task, True)
        elif has_lost_its_team():
            with parallel(num_threads=1):  # A nested loop starts threads of its own.
                self.share_tasks()
        else:
            self.share_tasks()


cdef bint is_cancelled(void* team) noexcept nogil:
    return (<Team>team).cancelled


cdef bint look_for_signals(void* team) noexcept nogil:
    # Taking the GIL can cost a busy program milliseconds, so it is done sparingly.
    cdef double now = seconds()
    if now - (<Team>team).looked >= 0.05:
        (<Team>team).looked = now
        with gil:
            (<Team>team).look()
    return is_cancelled(team)


cdef int64_t run(str kernel, void* job, Py_ssize_t n_tasks, int n_threads) except -1:
    """Do a job's tasks without the GIL. Returns the sum of their counts."""
    cdef Team team = Team.__new__(Team)
    team.kernel, team.job = <Kernel><uintptr_t>kernels[kernel], job
    # A team of one size throughout lets OpenMP keep its threads.
    team.n_tasks, team.n_threads = n_tasks, n_threads if n_tasks > 1 else 1
    with nogil:
        team.work()
    if team.error is not None:
        raise team.error
    if team.exhausted:
        raise MemoryError("no memory left for a kernel's working space")
    PyErr_CheckSignals()  # for loops of short jobs
    return team.total


cdef void* address_of(array) except? NULL:
    """Of an array's first element, or NULL for None. The caller keeps the array alive."""
    cdef Py_buffer buffer
    cdef void* address
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    address = buffer.buf
    PyBuffer_Release(&buffer)
    return address


cdef void* allocate(list owner, Py_ssize_t count, Py_ssize_t size) except NULL:
    """Aligned memory, with a vector to spare, that lives as long as its owner."""
    block = empty(count * size + 2 * CACHE_LINE, uint8)
    owner.append(block)
    return aligned(address_of(block))


cdef void* allocate_zeros(list owner, Py_ssize_t count, Py_ssize_t size) except NULL:
    return memset(allocate(owner, count, size), 0, count * size + CACHE_LINE)
