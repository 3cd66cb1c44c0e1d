"""The one OpenMP loop, the table of kernels that it runs, and the memory that their jobs use.

kernels/task.pxd explains jobs and tasks. Callers decide how many threads to use by estimating a job's work.
Its unit is one multiply-add of a filter, and one of the canonical distance costs about four units.
"""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from cython.parallel cimport parallel, prange, threadid
from libc.setjmp cimport setjmp
from libc.string cimport memset

from kmeans_fast._native.threads cimport has_lost_its_team, team_size, watch_for_forks
from kmeans_fast.kernels.simd cimport vector
from kmeans_fast.kernels.task cimport CACHE_LINE, CHECKED, aligned, give_back, stripe_length

from importlib import import_module
from importlib.util import find_spec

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

cdef double grain = 1e6  # Less work than this does not repay waking a thread.

cdef object empty = np.empty
cdef object uint8 = np.dtype(np.uint8)
table = None
is_checked = CHECKED

watch_for_forks()


def has_openmp():
    return bool(HAS_OPENMP)


def openmp_threads():
    """Return how many threads OpenMP is now set to use."""
    return min(omp_get_max_threads(), omp_get_thread_limit())


def openmp_binds_threads():
    """Return whether OpenMP pins its threads to cores.

    If it does, the calling thread's affinity is one core, and does not tell how many the process may use.
    """
    return omp_get_proc_bind() != 0


def instruction_sets():
    """Return the names of the instruction sets that this processor runs, best first."""
    runs = {
        "avx512vnni": vector.runs_avx512vnni(),
        "avx512bw": vector.runs_avx512bw(),
        "avxvnni": vector.runs_avxvnni() and find_spec("kmeans_fast.kernels.isa.avxvnni"),
        "avx2": vector.runs_avx2(),
        "neondot": vector.runs_neondot(),
        "baseline": True,
    }
    return [name for name in runs if runs[name]]


def use_instruction_set(str name):
    """Switch to the kernels of `name`, which must be one of `instruction_sets()`."""
    global table, kernels
    table = import_module(f"kmeans_fast.kernels.isa.{name}")
    kernels = (<Kernels*>PyCapsule_GetPointer(table.KERNELS, NULL))[0]


def set_grain(double work):
    """Set the least work that repays a thread, and return the old value.

    Tests lower it, to run small inputs on many threads.
    """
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


cdef int64_t call_kernel(AnyKernel kernel, void* job, Task* task) noexcept nogil:
    """Run the kernel on one task, and return its count. A task that cannot go on jumps back here."""
    task.newest, task.is_out_of_memory, task.broken_invariant = NULL, False, NULL
    if setjmp(task.exit):
        return 0
    return kernel(job, task)


cdef int raise_failure(bint is_out_of_memory, const char* broken_invariant) except -1:
    """Raise the exception for a task that failed, if one did."""
    if is_out_of_memory:
        raise MemoryError("no memory left for a kernel's working space")
    if broken_invariant != NULL:
        raise AssertionError(f"a kernel broke the invariant that {broken_invariant.decode()}")


@cython.final
cdef class Team:
    """The state that the threads share while they run one job.

    Only the calling thread checks for signals such as Ctrl-C, which it does between its tasks. A signal
    handler that raises, or a task that fails, cancels the tasks that have not started.
    """

    cdef AnyKernel kernel
    cdef void* job
    cdef Stripes stripes
    cdef int n_threads
    cdef bint cancelled, is_out_of_memory
    cdef const char* broken_invariant
    cdef object error
    cdef int64_t total
    cdef double last_signal_check

    cdef int64_t run_task(self, Py_ssize_t index, bint is_caller) noexcept nogil:
        """Run the task of stripe `index`, free what it borrowed, note any failure, and return its count."""
        if self.cancelled:
            return 0
        cdef Task task
        task.index, task.start = index, index * self.stripes.length
        task.length = stripe_length(&self.stripes, index)
        task.end, task.team, task.is_cancelled = task.start + task.length, <void*>self, is_cancelled
        if is_caller:
            task.is_cancelled = poll_signals
        cdef int64_t count = call_kernel(self.kernel, self.job, &task)
        give_back(&task, NULL)
        if task.is_out_of_memory:
            self.is_out_of_memory = self.cancelled = True
        if task.broken_invariant != NULL:
            self.broken_invariant, self.cancelled = task.broken_invariant, True
        task.is_cancelled(task.team)
        return count

    cdef void check_signals(self) noexcept:
        """Run Python's signal handlers. If one raises, keep the exception and cancel the job."""
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.error, self.cancelled = error, True

    cdef void share_tasks(self) noexcept nogil:
        """Run all tasks in parallel. Each thread takes the next one whenever it is free."""
        cdef Py_ssize_t index
        cdef int64_t total = 0
        for index in prange(self.stripes.count, schedule="dynamic", num_threads=self.n_threads):
            total += self.run_task(index, threadid() == 0)
        self.total = total

    cdef void run_tasks(self) noexcept nogil:
        """Run all tasks, on as many of the wanted threads as can be started."""
        self.last_signal_check = seconds()
        if self.n_threads > 1:
            self.n_threads = team_size(self.n_threads)
        if self.n_threads == 1:
            for index in range(self.stripes.count):
                self.total += self.run_task(index, True)
        elif has_lost_its_team():
            with parallel(num_threads=1):  # A nested loop starts new threads instead of using the lost ones.
                self.share_tasks()
        else:
            self.share_tasks()


cdef bint is_cancelled(void* team) noexcept nogil:
    return team != NULL and (<Team>team).cancelled


cdef bint poll_signals(void* team) noexcept nogil:
    """Check for signals, and return whether the job is canceled.

    Taking the GIL can cost a busy program milliseconds, so signals are checked at most every 50 ms.
    """
    cdef double now = seconds()
    if now - (<Team>team).last_signal_check >= 0.05:
        (<Team>team).last_signal_check = now
        with gil:
            (<Team>team).check_signals()
    return is_cancelled(team)


cdef int64_t run_on_team(AnyKernel kernel, void* job, Stripes stripes, int n_threads) except -1:
    """Do the work of `run` in runner.pxd. Call that instead, since it checks the job's type."""
    cdef Team team = Team.__new__(Team)
    team.kernel, team.job, team.stripes = kernel, job, stripes
    # The team is not shrunk to the number of tasks, since OpenMP keeps its threads if the size is constant.
    team.n_threads = n_threads if stripes.count > 1 else 1
    with nogil:
        team.run_tasks()
    if team.error is not None:
        raise team.error
    raise_failure(team.is_out_of_memory, team.broken_invariant)
    PyErr_CheckSignals()  # A loop of jobs that are too short to poll must still answer Ctrl-C.
    return team.total


cdef int64_t run_on_caller(AnyKernel kernel, void* job, Py_ssize_t count) except -1 nogil:
    """Do the work of `run_here` in runner.pxd. Call that instead, since it checks the job's type."""
    cdef Task task
    task.index, task.start, task.end, task.length = 0, 0, count, count
    task.team, task.is_cancelled = NULL, is_cancelled
    cdef int64_t total = call_kernel(kernel, job, &task)
    give_back(&task, NULL)
    if task.is_out_of_memory or task.broken_invariant != NULL:
        with gil:
            raise_failure(task.is_out_of_memory, task.broken_invariant)
    return total


cdef void* address_of(array) except? NULL:
    """Return the address of an array's first element, or NULL for None.

    Neither its type nor its layout is checked. The caller must keep the array alive.
    """
    cdef Py_buffer buffer
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    address = buffer.buf
    PyBuffer_Release(&buffer)
    return address


cdef void* allocate(list owner, Py_ssize_t count, Py_ssize_t size) except NULL:
    """Return uninitialized memory for `count` items of `size` bytes, which the list `owner` keeps alive.

    It starts on a cache line and has room for one more vector at its end.
    """
    block = empty(count * size + 2 * CACHE_LINE, uint8)
    owner.append(block)
    return aligned(address_of(block))


cdef void* allocate_zeros(list owner, Py_ssize_t count, Py_ssize_t size) except NULL:
    """Do what `allocate` does, and set the memory to zero, including the spare vector."""
    return memset(allocate(owner, count, size), 0, count * size + CACHE_LINE)
