"""Draw row numbers on all threads, by the kernels of kernels/search/draws.pxi."""

from libc.stdint cimport uint64_t

from kmeans_fast._native.runner cimport address_of, kernels, run
from kmeans_fast.kernels.search.jobs cimport ChanceJob, StrataJob
from kmeans_fast.kernels.task cimport Stripes, stripes_of

import numpy as np


cdef enum:
    TASK_ROWS = 8192  # Drawing for fewer rows than this does not repay a thread.


def stratified(Py_ssize_t n, Py_ssize_t count, uint64_t seed, Py_ssize_t turn, int n_threads):
    """Cut n rows into `count` equal runs, and return a random row of each, as intp of shape (count,).

    `count` is from 1 to n. With one seed, successive turns go through all the rows of each run.
    """
    numbers = np.empty(count, np.intp)
    cdef StrataJob job = StrataJob(n, count, seed, turn, <Py_ssize_t*>address_of(numbers))
    run(kernels.draw_strata, &job, stripes_of(count, TASK_ROWS), n_threads)
    return numbers


def by_chance(Py_ssize_t n, weights, costs, double per_weight, double per_cost, uint64_t seed, int n_threads):
    """Draw each of n rows with its own chance. Return their numbers, and their weights over their chances.

    `weights` and `costs` are contiguous float64 of shape (n,), or None. The chance is the weight times
    `per_weight`, or the weighted cost times `per_cost` if that is more.
    """
    cdef Stripes stripes = stripes_of(n, TASK_ROWS)
    places = np.empty(stripes.count, np.intp)
    cdef ChanceJob job = ChanceJob(
        weights=<double*>address_of(weights), costs=<double*>address_of(costs), per_weight=per_weight,
        per_cost=per_cost, seed=seed, places=<Py_ssize_t*>address_of(places), numbers=NULL, new_weights=NULL,
    )
    count = run(kernels.draw_by_chance, &job, stripes, n_threads)
    places[:] = places.cumsum() - places
    numbers, new_weights = np.empty(count, np.intp), np.empty(count)
    job.numbers, job.new_weights = <Py_ssize_t*>address_of(numbers), <double*>address_of(new_weights)
    run(kernels.draw_by_chance, &job, stripes, n_threads)
    return numbers, new_weights
