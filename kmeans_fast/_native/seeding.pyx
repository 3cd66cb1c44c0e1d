"""Greedy k-means++ (Arthur and Vassilvitskii, 2007) on dense rows.

Each round draws a few trial rows, in proportion to their weighted cost at the seeds chosen so far. The
trial that lowers the total cost most becomes the next seed. A batched round draws the trials of several seeds
at once, so the threads meet less often. This file draws and chooses, and the kernels of
kernels/search/plus_plus.pxi make the passes over the rows.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from kmeans_fast._core cimport DensePoints
from kmeans_fast._native.filters cimport make_byte_centers, make_byte_rows, make_centering, scale_centering
from kmeans_fast._native.runner cimport address_of, allocate, allocate_zeros, kernels, run
from kmeans_fast.kernels.distance.norms cimport has_dot_product
from kmeans_fast.kernels.rows.jobs cimport ReadJob, RowsView
from kmeans_fast.kernels.search.jobs cimport MAX_TRIALS, SeedJob
from kmeans_fast.kernels.task cimport Stripes, round_up, stripe_length, stripes_of

import numpy as np


cdef enum:
    SEEDS_PER_NEWCOMER = 8  # A batch adds one seed for this many that there are, so that few of them collide.
    MAX_STRIPES = 256  # A draw walks along the stripes and then along one of them, so both should be short.
    MAX_WIDTH_TOGETHER = 40  # On wider rows, a trial in each lane is slower than one trial at a time.


@cython.final
cdef class Seeder:
    """The working memory for choosing up to k seeds among n rows.

    `weights` is (n,) float64 or None. `filtered` asks for the byte filter, which is used only if the
    metric's norm has a dot product.
    """

    cdef SeedJob job
    cdef Stripes stripes
    cdef DensePoints rows
    cdef list memory
    cdef double unit  # This turns the kernels' costs into the metric's.
    cdef readonly double gain  # The seeds after the first have saved this much.

    def __init__(self, DensePoints rows not None, weights, Py_ssize_t k, bint filtered):
        cdef SeedJob* job = &self.job
        cdef Py_ssize_t n = rows.view.n, width = rows.view.width
        self.rows, self.memory, self.unit = rows, [weights], 0.5 if rows.view.unit else 1
        job.rows, job.weights = &rows.view, <double*>address_of(weights)
        # The stripes depend on the data's shape alone, so the threads cannot change the order of a sum.
        self.stripes = stripes_of(n, round_up(max(64, 2048 // width, min(n // MAX_STRIPES, 1 << 16)), 16))
        job.seeds.width = job.trials.width = width
        job.seeds.norm = job.trials.norm = rows.view.norm
        job.seeds.values = <double*>allocate(self.memory, (k + MAX_TRIALS) * width + k, 8)
        job.trials.values = job.seeds.values + k * width
        job.safe_costs = job.trials.values + MAX_TRIALS * width
        job.costs = <double*>allocate(self.memory, n, 16)
        job.labels = <int32_t*>(job.costs + n)
        job.closer_trials = <uint32_t*>(job.labels + n)
        job.gains = <double*>allocate(self.memory, self.stripes.count * (MAX_TRIALS + 1), 8)
        job.potentials = job.gains + self.stripes.count * MAX_TRIALS
        if filtered and has_dot_product(rows.view.norm):
            make_centering(&job.centering, rows, self.memory)
            make_byte_rows(&job.cache, rows, True, self.memory)
            make_byte_centers(&job.packed, MAX_TRIALS, rows.view.d, self.memory)
        elif width <= MAX_WIDTH_TOGETHER:
            job.by_column = <double*>allocate_zeros(self.memory, MAX_TRIALS * width, 8)

    cdef read(self, Py_ssize_t row, double* out):
        """Read one row into `out` (width,), in the coordinates in which distances are measured."""
        cdef RowsView one = self.rows.view
        cdef ReadJob job = ReadJob(&one, out)
        one.data += row * one.row_step
        run(kernels.read_stripe, &job, stripes_of(1, 1), 1)

    cdef double typical_extent(self) except -1:
        """Return the largest offset of any coordinate from the origin, among a few evenly spaced rows.

        It sets the filter's scale. Rows that are a million times larger go unfiltered.
        """
        cdef SeedJob* job = &self.job
        cdef double extent = 0
        for i in range(MAX_TRIALS):
            self.read(i * job.rows.n // MAX_TRIALS, job.trials.values)
            for j in range(job.rows.d):
                extent = max(extent, fabs(job.trials.values[j] - job.centering.origin[j]))
        return extent

    cdef Py_ssize_t draw(self, double uniform) noexcept:
        """Draw a row in proportion to its weighted cost, or return -1 if every cost is zero."""
        cdef SeedJob* job = &self.job
        cdef Py_ssize_t chosen = -1
        cdef double total = 0
        for stripe in range(self.stripes.count):
            total += job.potentials[stripe]
        target, total = uniform * total, 0
        for stripe in range(self.stripes.count):
            if job.potentials[stripe] > 0:
                chosen, share = stripe, total
                total += job.potentials[stripe]
                if total > target:
                    break
        if chosen < 0:
            return -1
        first, total = chosen * self.stripes.length, share
        for row in range(first, first + stripe_length(&self.stripes, chosen)):
            share = job.costs[row] if job.weights == NULL else job.costs[row] * job.weights[row]
            if share > 0:
                chosen, total = row, total + share
                if total > target:
                    break
        return chosen

    cdef list choose_winners(self, const Py_ssize_t* drawn, const double* floors, Py_ssize_t count):
        """Make seeds of the `count` trials of greatest gain, and return their rows. Ties go to the first.

        A trial is passed over if a better one has just come closer to it, since much of its gain is then
        gone, or if its gain is not above the next of the `floors` (count,).
        """
        cdef SeedJob* job = &self.job
        cdef double[MAX_TRIALS] gains
        cdef Py_ssize_t best, width = job.seeds.width
        cdef list chosen = []
        memset(gains, 0, sizeof(gains))
        for stripe in range(self.stripes.count):
            for trial in range(job.trials.k):
                gains[trial] += job.gains[stripe * MAX_TRIALS + trial]
        job.winners = 0
        for _ in range(count):
            best = 0
            for trial in range(job.trials.k):
                best = trial if gains[trial] > gains[best] else best
            if not job.closer_trials[drawn[best]] & job.winners and gains[best] * self.unit > floors[0]:
                job.winners |= <uint32_t>1 << best
                self.gain += gains[best] * self.unit
                floors += 1
            gains[best] = -1
        for trial in range(job.trials.k):
            if job.winners >> trial & 1:
                memcpy(job.seeds.values + job.seeds.k * width, job.trials.values + trial * width, 8 * width)
                job.seeds.k += 1
                chosen.append(drawn[trial])
        return chosen

    def add(self, start, const double[::1] floors not None, Py_ssize_t trials, bint batched, random, clock):
        """Return a list of the row numbers of up to k - 1 more seeds.

        `start` is the number of the first seed's row, or else the rows' costs at some given centers, as
        float64 of shape (n,). Each seed in turn must gain more than its entry in `floors` (k - 1,). `trials`
        rows are drawn for each, by the generator `random`. If `batched`, a round may add several seeds. The
        list ends early if a round adds none, or if `clock` says that time is up.
        """
        cdef SeedJob* job = &self.job
        cdef Py_ssize_t width = job.seeds.width, n = job.rows.n, count
        cdef Py_ssize_t[MAX_TRIALS] drawn
        cdef const double[::1] uniforms
        cdef list chosen = []
        trials = min(trials, MAX_TRIALS)
        job.seeds.k, job.winners, job.has_costs = 1, 1, not isinstance(start, int)
        if job.has_costs:
            np.asarray(<double[:n]>job.costs)[:] = start / self.unit
        else:
            self.read(start, job.seeds.values)
        if job.cache.bytes != NULL:
            scale_centering(&job.centering, job.rows.d, self.typical_extent())
        while job.winners and len(chosen) < len(floors):
            count = MAX_TRIALS if job.has_costs else 1 + job.seeds.k // SEEDS_PER_NEWCOMER
            count = min(count, MAX_TRIALS // trials if batched else 1, len(floors) - len(chosen))
            job.trials.k = count * trials
            run(kernels.add_seeds, job, self.stripes, self.rows.threads_for(8.0 * n * (width + 8)))
            uniforms = random.random(job.trials.k)
            for trial in range(job.trials.k):
                drawn[trial] = self.draw(uniforms[trial])
                if drawn[trial] < 0:
                    return chosen
                self.read(drawn[trial], job.trials.values + trial * width)
            run(kernels.prepare_trials, job, stripes_of(1, 1), 1)
            work = 8.0 * n * (width + 24) * job.trials.k
            run(kernels.score_trials, job, self.stripes, self.rows.threads_for(work))
            chosen += self.choose_winners(drawn, &floors[len(chosen)], count)
            if (n * width * count > 65536 or len(chosen) % 64 < count) and clock.tick("seeding"):
                break
        return chosen
