"""Greedy k-means++ (Arthur and Vassilvitskii, 2007) on dense rows.

Each round draws a few trial rows, in proportion to their weighted cost at the seeds chosen so far. The
trial that lowers the total cost most becomes the next seed. This file draws and chooses, and the kernels of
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


cdef enum:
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

    def __init__(self, DensePoints rows not None, weights, Py_ssize_t k, bint filtered):
        cdef SeedJob* job = &self.job
        cdef Py_ssize_t n = rows.view.n, width = rows.view.width
        self.rows, self.memory = rows, [weights]
        job.rows, job.weights = &rows.view, <double*>address_of(weights)
        # The stripes depend on the data's shape alone, so the threads cannot change the order of a sum.
        self.stripes = stripes_of(n, round_up(max(128, 16384 // width, min(n // MAX_STRIPES, 1 << 16)), 16))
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

    cdef Py_ssize_t best_trial(self) noexcept:
        """Return the trial with the greatest gain over all stripes. Ties go to the first."""
        cdef SeedJob* job = &self.job
        cdef double[MAX_TRIALS] gains
        cdef Py_ssize_t best = 0
        memset(gains, 0, sizeof(gains))
        for stripe in range(self.stripes.count):
            for trial in range(job.trials.k):
                gains[trial] += job.gains[stripe * MAX_TRIALS + trial]
        for trial in range(job.trials.k):
            best = trial if gains[trial] > gains[best] else best
        return best

    def seed(self, Py_ssize_t first, const double[:, ::1] uniforms not None, clock):
        """Return a list of the seeds' row numbers, starting with `first`.

        `uniforms` (k - 1, n_trials) holds float64 random numbers in [0, 1). Each of its rows draws the
        trials of one round, up to MAX_TRIALS. The list is shorter than k if every row already has a seed on
        it, or if `clock` says that time is up.
        """
        cdef SeedJob* job = &self.job
        cdef Py_ssize_t width = job.seeds.width, n = job.rows.n
        cdef Py_ssize_t[MAX_TRIALS] drawn
        cdef list chosen = [first]
        cdef int n_threads = self.rows.threads_for(8.0 * n * (width + 24) * uniforms.shape[1])
        job.seeds.k, job.trials.k = 1, min(uniforms.shape[1], MAX_TRIALS)
        self.read(first, job.seeds.values)
        if job.cache.bytes != NULL:
            scale_centering(&job.centering, job.rows.d, self.typical_extent())
        for round_ in range(uniforms.shape[0]):
            run(kernels.add_seed, job, self.stripes, n_threads)
            for trial in range(job.trials.k):
                drawn[trial] = self.draw(uniforms[round_, trial])
                if drawn[trial] < 0:
                    return chosen
                self.read(drawn[trial], job.trials.values + trial * width)
            run(kernels.prepare_trials, job, stripes_of(1, 1), 1)
            run(kernels.score_trials, job, self.stripes, n_threads)
            job.winner = self.best_trial()
            chosen.append(drawn[job.winner])
            memcpy(job.seeds.values + job.seeds.k * width, job.trials.values + job.winner * width, 8 * width)
            job.seeds.k += 1
            if (n * width > 65536 or round_ % 64 == 63) and clock.tick("seeding"):
                break
        return chosen
