"""The float32 and int8 filters as assigners, with the bounds and caches that they keep between passes.

A filter computes distances cheaply, with a bound on their error, and leaves only the doubtful cases to the
canonical distance. These classes own the memory and start the kernels. The algorithms and their proofs are
in kernels/assign, where centering.pxi is the place to start.
"""

cimport cython
from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from kmeans_fast._core cimport Coordinates, PlacedCenters, open_ranking
from kmeans_fast._native.runner cimport address_of, allocate, allocate_zeros, kernels, run
from kmeans_fast.kernels.assign.jobs cimport (
    STEP_CLASSES, ByteScan, FloatScan, Neighborhood, OriginJob, PairScale, Quantized, Scan, ShortlistJob,
)
from kmeans_fast.kernels.distance.norms cimport L2
from kmeans_fast.kernels.rows.jobs cimport MAX_LANES
from kmeans_fast.kernels.task cimport CACHE_LINE, Stripes, ceil_div, round_up, stripes_of

import numpy as np

from kmeans_fast._native import runner


cdef enum:
    # The centers' largest coordinate is scaled to about 2**40, which leaves room in float32 for far larger
    # rows and far smaller gaps. A new scale is chosen if that coordinate strays by a factor over 2**9.
    SCALE_EXPONENT = 40
    SCALE_SLACK = 9
    RUN_COLUMNS = 32  # No instruction set sums fewer columns in a run, and each run takes 4 more bytes.
    REACH_SAMPLE = 24  # This many rows per cluster are sampled, to see how far its rows' bounds reach.
    STRIPE_ROWS_PER_CLUSTER = 1024  # More rows would fill the tiles better, but fewer stay in the cache.
    UNSORTED_STRIPE = 16384  # A stripe has at most this many rows, unless they are sorted by cluster.
    MAX_STRIPE = 1 << 18  # This limits a task's working memory, which is 12 bytes per row.
    MAX_SEPARATION_BYTES = 1 << 22  # A larger table of distances between centers would leave the cache.
    PROBED_ROWS = 32  # About this many rows are tried, to estimate whether sorting pays.
    SORTING_COST = 500  # Sorting a row takes as long as this many multiply-adds.
    SORTING_COST_PER_COLUMN = 8  # Each column of the row adds this many more.

# These multiply gamma and the int8 rounding errors. Tests set them to zero, to show that they would notice.
cdef double float_factor = 1, byte_factor = 1


def set_error_factors(double of_floats=1, double of_bytes=1):
    """Multiply those errors in the filters that are made from now on. This is only for tests."""
    global float_factor, byte_factor
    float_factor, byte_factor = of_floats, of_bytes


cdef make_centering(Centering* centering, DensePoints rows, list owner):
    """Fill in a centering for these rows, except for what `scale_centering` sets. `owner` keeps its
    memory.

    A sum of d products is rounded d times, each by at most 2**-24. Gamma allows for four more operations,
    and a tenth more for the errors of the errors.
    """
    cdef OriginJob job = OriginJob(&rows.view, centering)
    centering.width = round_up(rows.view.d, MAX_LANES)
    centering.origin = <double*>allocate(owner, centering.width, 8)
    centering.float_origin = <float*>allocate(owner, centering.width, 4)
    centering.gamma = float_factor * ldexp(1.1 * (rows.view.d + 4), -24)
    centering.scale, centering.norm, centering.error_factor = 0, rows.view.norm, byte_factor
    run(kernels.find_origin, &job, stripes_of(1, 1), 1)


cdef bint scale_centering(Centering* centering, Py_ssize_t d, double extent) noexcept:
    """Suit the scale to points whose coordinates are within `extent` of the origin's.

    Return whether the scale changed. If it did, the floor and the range limit are set to match.
    """
    cdef double farthest_origin = 0
    cdef int exponent
    # Under another p-norm, a length can be up to sqrt(d) times the Euclidean one.
    frexp((extent or 1) * (1 if centering.norm == L2 else sqrt(d)), &exponent)
    if ldexp(1, -SCALE_SLACK) <= ldexp(centering.scale, exponent - SCALE_EXPONENT) <= ldexp(1, SCALE_SLACK):
        return False
    centering.scale = ldexp(1, SCALE_EXPONENT - max(exponent, -900))
    centering.floor = min(max(ldexp(1, -45), centering.scale * sqrt(d) * 1e-160), 1e18)
    for j in range(d):
        farthest_origin = max(farthest_origin, fabs(centering.origin[j]))
    # A row with a value above 1e150 must count as out of range, so that brute force sees and reports it.
    centering.range_limit = min(ldexp(1, 59), 0.5 * (1e150 - farthest_origin) * centering.scale) ** 2
    return True


cdef make_byte_rows(ByteRows* cache, DensePoints rows, bint cached, list owner):
    """Allocate the quantized rows if `cached`. `owner` keeps the memory."""
    cache.width = round_up(rows.view.d, 4)
    if cached:
        cache.bytes = <int8_t*>allocate(owner, rows.view.n, cache.width)
        cache.headers = <Quantized*>allocate(owner, rows.view.n, sizeof(Quantized))


cdef make_byte_centers(ByteCenters* packed, Py_ssize_t k, Py_ssize_t d, list owner):
    """Allocate the arrays for k quantized centers. `owner` keeps the memory."""
    packed.slots, packed.width = round_up(k, 2 * MAX_LANES), round_up(d, 4 * MAX_LANES)
    packed.slot_bytes = ceil_div(d, RUN_COLUMNS) * (RUN_COLUMNS + 4)
    packed.by_row = <int8_t*>allocate_zeros(owner, k, packed.width)
    packed.panels = <int8_t*>allocate_zeros(owner, packed.slots, packed.slot_bytes)
    packed.fields = <float*>allocate_zeros(owner, packed.slots, 2 * sizeof(Quantized) + 4)
    packed.headers = <Quantized*>packed.fields + packed.slots
    packed.offsets = <int32_t*>(packed.headers + packed.slots)
    for slot in range(k, packed.slots):
        packed.fields[packed.slots + slot] = 1e38  # This squared norm puts padding beyond any center.


cdef double extent_of(const Centering* centering, PlacedCenters centers) noexcept:
    """Return the largest absolute difference between any center's coordinate and the origin's."""
    cdef double[8] lanes = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef const double* values = centers.view.values
    for _ in range(centers.view.k):
        for block in range(centers.view.width // 8):
            for j in range(8):
                lanes[j] = max(lanes[j], fabs(values[j] - centering.origin[8 * block + j]))
            values += 8
    for j in range(1, 8):
        lanes[0] = max(lanes[0], lanes[j])
    return lanes[0]


cdef class Filter:
    """The state that both filters share, and the counts of the work in their last pass.

    Attributes
    ----------
    passes : int
        The number of calls to `assign` so far.
    filtered : int
        The number of distances that the filter computed.
    examined : int
        The number of rows that their bounds did not settle.
    rechecked : int
        The number of further distances that it took to settle the filter's doubts.
    """

    cdef DensePoints rows
    cdef Py_ssize_t n
    cdef Scan* scan
    cdef PlacedCenters previous  # These are the centers of the last pass.
    cdef PlacedCenters replaced  # This keeps the centers before those alive until the drifts are measured.
    cdef list memory  # This owns all the arrays that the job points to.
    cdef readonly int64_t passes, filtered, examined, rechecked

    cdef prepare(self, Scan* scan, DensePoints rows, Py_ssize_t k, bint bounded, Py_ssize_t n_lower):
        """Set up `scan` for k centers. If `bounded`, each row gets an upper and `n_lower` lower bounds."""
        self.rows, self.n, self.scan, self.memory = rows, rows.view.n, scan, []
        scan.rows = &rows.view
        scan.drifts = <float*>allocate_zeros(self.memory, k + MAX_LANES, 4)
        scan.centers.k = k
        if bounded:
            scan.upper = <float*>allocate(self.memory, rows.view.n, 4)
            scan.lower = <float*>allocate(self.memory, rows.view.n * n_lower, 4)
        make_centering(&scan.centering, rows, self.memory)

    def move_to(self, DensePoints rows not None):
        """Go on with another copy of the same rows, or with no rows for now if `rows` is empty."""
        if rows.view.n not in (0, self.n) or rows.view.d != self.rows.view.d:
            raise ValueError("this assigner was made for another shape")
        self.rows, self.scan.rows = rows, &rows.view

    cdef bint begin(self, centers, before) except -1:
        """Point the scan at new centers, and at the old centers and labels if the bounds can be used.

        Return whether the scale has changed, which makes all bounds and cached rows invalid.
        """
        cdef Scan* scan = self.scan
        cdef PlacedCenters placed = self.rows.place(centers)
        if placed.view.k != scan.centers.k:
            raise ValueError("this assigner was made for another shape")
        cdef bint rescaled = scale_centering(&scan.centering, scan.rows.d, extent_of(&scan.centering, placed))
        cdef bint bounded = scan.upper != NULL and before is not None and self.previous is not None
        scan.before = <int32_t*>address_of(before) if bounded and not rescaled else NULL
        scan.previous.values = NULL
        if scan.before != NULL:
            scan.previous = self.previous.view
        scan.centers = placed.view
        self.replaced, self.previous = self.previous, placed
        return rescaled

    cdef Stripes center_stripes(self) noexcept:
        """Split the centers into tasks for packing."""
        return self.rows.share(self.scan.centers.k, 64.0 * self.scan.rows.d)

    cdef start_pass(self, int32_t[::1] labels):
        if labels.shape[0] != self.scan.rows.n:
            raise ValueError("this assigner was made for another shape")
        self.scan.labels, self.scan.examined, self.scan.rechecked = &labels[0], 0, 0

    cdef end_pass(self, int64_t filtered):
        self.filtered, self.examined, self.rechecked = filtered, self.scan.examined, self.scan.rechecked
        self.passes += 1


@cython.final
cdef class FloatFilter(Filter):
    """An assigner that filters in float32, and skips work by Hamerly's bounds and Phillips's neighbor
    lists.

    Parameters
    ----------
    rows : DensePoints of shape (n, d)
        The rows to label.
    k : int
        The number of centers.
    bounded : bool
        Whether to keep bounds between passes, which takes 8 bytes per row.
    cache_after : float, default=inf
        Once the passes have read this many times n rows, the centered rows are cached in float32.
    """

    cdef FloatScan job
    cdef double reads_until_cache
    cdef readonly DensePoints cache

    def __init__(self, DensePoints rows not None, Py_ssize_t k, bint bounded, double cache_after=INFINITY):
        cdef Py_ssize_t padded = round_up(k + 1, MAX_LANES), center
        self.prepare(&self.job.scan, rows, k, bounded, 1)
        self.job.by_row = <float*>allocate_zeros(self.memory, (k + 1) * rows.view.d, 4)
        self.job.by_column = <float*>allocate_zeros(self.memory, padded * rows.view.d, 4)
        self.job.norms = <float*>allocate(self.memory, 2 * padded, 4)
        self.job.reaches = self.job.norms + padded
        self.job.neighborhoods = <Neighborhood*>allocate(self.memory, k, sizeof(Neighborhood))
        for center in range(k, padded):
            self.job.norms[center] = INFINITY
        self.job.all_centers = <int32_t*>allocate(self.memory, 2 * padded + MAX_LANES, 4)
        for center in range(k + MAX_LANES):
            self.job.all_centers[center] = min(center, k)
        self.reads_until_cache = cache_after * rows.view.n

    def assign(self, centers, before, int32_t[::1] labels not None):
        """Write the index of each row's nearest center to `labels`.

        Parameters
        ----------
        centers : ndarray of shape (k, d)
            The centers. They must not be changed in place afterwards.
        before : int32 ndarray of shape (n,), or None
            The labels that the last call wrote. With None, the bounds are not used.
        labels : int32 ndarray of shape (n,)
            The output.
        """
        cdef Scan* scan = self.scan
        cdef Py_ssize_t k = scan.centers.k, d = scan.rows.d, longest = UNSORTED_STRIPE
        self.pack(centers, before)
        if scan.before == NULL or self.passes & (self.passes - 1) == 0:  # It is zero or a power of two.
            self.job.by_cluster = self.sorted_work() < INFINITY
        cdef list memory = []
        self.job.separations = NULL
        if self.job.by_cluster and 4 * k * k <= min(MAX_SEPARATION_BYTES, scan.rows.n * d):
            # Otherwise every stripe would measure the centers against each other again.
            self.job.separations = <float*>allocate(memory, k * (k + MAX_LANES), 4)
        if scan.before != NULL or self.job.by_cluster:
            self.sample_reaches()
            clusters = self.rows.share(k, 2.0 * k * (d + 8))
            run(kernels.bound_neighborhoods, &self.job, clusters, self.rows.n_threads)
        if self.job.by_cluster:
            longest = min(max(longest, STRIPE_ROWS_PER_CLUSTER * k), MAX_STRIPE)
        stripes = self.rows.share(scan.rows.n, (k + 16.0) * (d + 8), longest)
        self.start_pass(labels)
        self.job.fills_cache = scan.before == NULL
        if self.cache is None and self.reads_until_cache <= 0:
            plain = Coordinates(None, False, scan.rows.norm)
            self.cache = DensePoints(np.empty((scan.rows.n, d), np.float32), plain, 1)
            self.job.cache, self.job.fills_cache = self.cache.view, True
        self.end_pass(run(kernels.float_scan, &self.job, stripes, self.rows.n_threads))
        self.reads_until_cache -= self.examined

    def nearest(self, centers, Py_ssize_t count, bint rooted):
        """Return each row's `count` nearest of `centers`, (k, d), as `DensePoints.nearest` does.

        The result is the centers' indices and their costs, both (n, count), nearest first. If `rooted` is
        true, the costs are replaced by their square roots. No bounds are kept for a later pass.
        """
        cdef Scan* scan = self.scan
        cdef ShortlistJob job
        found = open_ranking(&job.ranking, scan.rows.n, scan.centers.k, count)
        job.filter, job.ranking.rooted = &self.job, rooted
        self.pack(centers, None)
        stripes = self.rows.share(scan.rows.n, (scan.centers.k + 16.0 * count) * (scan.rows.d + 8))
        self.rechecked = run(kernels.rank_shortlists, &job, stripes, self.rows.n_threads)
        self.previous = None
        return found

    cdef pack(self, centers, before):
        """Start a pass: convert the centers to centered float32, and measure their drifts."""
        self.begin(centers, before)
        run(kernels.pack_floats, &self.job, self.center_stripes(), self.rows.n_threads)
        self.replaced = None

    def expected_work(self, centers):
        """Return about how many multiply-adds per row a first pass with `centers`, (k, d), would take."""
        self.pack(centers, None)
        return min(self.sorted_work(), self.scan.centers.k * (self.scan.rows.d + 5.0))

    cdef double sorted_work(self) except -1:
        """Return the work if rows are sorted by their nearest pivot first, or infinity if that is no gain.

        Sorting has an overhead, but then a row is measured only against its center's neighbors, not
        against all k centers. If the overhead alone does not rule it out, this chooses the pivots and
        counts the neighbors for a sample of rows. All costs are estimated in multiply-adds per row.
        """
        cdef Scan* scan = self.scan
        cdef Py_ssize_t k = scan.centers.k, d = scan.rows.d, i
        cdef Py_ssize_t n_pivots = k if scan.before != NULL else round_up(<Py_ssize_t>(3 * sqrt(k)), 8)
        cdef double cluster_rows = min(scan.rows.n / <double>self.rows.n_threads, MAX_STRIPE) / n_pivots
        cdef double overhead = SORTING_COST + SORTING_COST_PER_COLUMN * d + 4 * k * (d + 5) / cluster_rows
        cdef double worthwhile = 0.8 * k * (d + 5)  # The estimate is rough, so it must win clearly.
        if scan.before == NULL:
            overhead = 1.5 * overhead + n_pivots * (d + 5)
        if n_pivots > k or cluster_rows < 8 or overhead > worthwhile:
            return INFINITY
        self.job.pivots, self.job.n_pivots = self.job.all_centers + k + MAX_LANES, n_pivots
        for i in range(n_pivots):
            self.job.pivots[i] = i * k // n_pivots
        stripes = stripes_of(scan.rows.n, scan.rows.n // PROBED_ROWS)
        cdef int n_threads = self.rows.threads_for(4.0 * PROBED_ROWS * k * d)
        cdef double n_neighbors = run(kernels.probe_neighbors, &self.job, stripes, n_threads)
        cdef double work = (n_neighbors / stripes.count + 4) * (1 + 16 / cluster_rows) * (d + 5) + overhead
        return work if work < worthwhile else INFINITY

    cdef sample_reaches(self):
        """Choose, for each center, the distance within which other centers count as near it.

        A center that is more than upper + lower from a row's own center is more than lower from the row,
        so it cannot reduce the row's lower bound. The reach is the largest such sum among a sample of the
        cluster's rows. If the cluster has no row in the sample, every center counts as near.
        """
        cdef Scan* scan = self.scan
        cdef Py_ssize_t k = scan.centers.k, sample = min(scan.rows.n, REACH_SAMPLE * k), i, row
        cdef Py_ssize_t step = scan.rows.n // sample
        cdef float* reaches = self.job.reaches
        for i in range(k):
            reaches[i] = 0
        for i in range(sample if scan.before != NULL else 0):
            row = i * step
            reaches[scan.before[row]] = max(reaches[scan.before[row]], scan.upper[row] + scan.lower[row])
        for i in range(k):
            reaches[i] = min(reaches[i] or 1e18, 1e18)


cdef class ByteFilter(Filter):
    """The base of the assigners that filter in int8. They differ in their lower bounds."""

    cdef ByteScan job

    cdef prepare_bytes(self, DensePoints rows, const int32_t[::1] order, Py_ssize_t n_lower, bint cached):
        """Set up the job, with the centers in the slots given by `order`, (k,)."""
        cdef ByteScan* job = &self.job
        cdef Py_ssize_t k = order.shape[0]
        self.prepare(&job.scan, rows, k, True, n_lower)
        cdef int32_t* center_in = <int32_t*>allocate(self.memory, 2 * k, 4)
        job.center_in, job.slot_of = center_in, center_in + k
        for slot in range(k):
            center_in[slot], center_in[k + order[slot]] = order[slot], slot
        job.group_drifts = <float*>allocate(self.memory, job.n_groups, 4)
        make_byte_rows(&job.cache, rows, cached, self.memory)
        make_byte_centers(&job.packed, k, rows.view.d, self.memory)
        job.centered = <float*>allocate(self.memory, k * job.scan.centering.width, 4)

    @property
    def singles(self):
        """How many of the last pass's int8 distances were computed one by one, outside panels."""
        return self.job.pairs.singles

    def assign(self, centers, before, int32_t[::1] labels not None):
        """Write each row's nearest center to `labels`. The arguments are those of `FloatFilter.assign`."""
        cdef ByteScan* job = &self.job
        cdef Scan* scan = self.scan
        cdef Py_ssize_t k = scan.centers.k, d = scan.rows.d, slot, group
        if self.begin(centers, before):
            job.cache.filled = False
        run(kernels.pack_bytes, job, self.center_stripes(), self.rows.n_threads)
        self.replaced = None
        for group in range(job.n_groups):
            job.group_drifts[group] = 0
            for slot in range(group * job.group_slots, min(k, (group + 1) * job.group_slots)):
                job.group_drifts[group] = max(job.group_drifts[group], scan.drifts[job.center_in[slot]])
        stripes = self.rows.share(scan.rows.n, (k / 3.0 + 16) * d, 2048)
        self.start_pass(labels)
        job.pairs.singles = 0
        self.end_pass(run(kernels.byte_scan, job, stripes, self.rows.n_threads))
        job.cache.filled = job.cache.bytes != NULL


@cython.final
cdef class GroupFilter(ByteFilter):
    """An assigner that filters in int8, and skips groups of centers by Yinyang's bounds.

    Parameters
    ----------
    rows : DensePoints of shape (n, d)
        The rows to label.
    order : int32 ndarray of shape (k,)
        A permutation of the centers. Each group is a consecutive run of it.
    max_groups : int
        The most groups to keep bounds for, at least one. Each row takes 4 bytes per group, and 4 more.
    cached : bool
        Whether to keep the quantized rows, which takes a byte per element and 16 bytes per row.
    """

    def __init__(
        self, DensePoints rows not None, const int32_t[::1] order not None, Py_ssize_t max_groups, bint cached
    ):
        self.job.group_slots = round_up(ceil_div(len(order), max_groups), 2 * runner.table.VECTOR_LANES)
        self.job.n_groups = ceil_div(len(order), self.job.group_slots)
        self.prepare_bytes(rows, order, self.job.n_groups, cached)


@cython.final
cdef class PairFilter(ByteFilter):
    """An assigner that filters in int8, and skips single centers by Elkan's bounds.

    Each row takes a byte per element, a byte per center with k rounded up to a multiple of 64, and 28 bytes.

    Parameters
    ----------
    rows : DensePoints of shape (n, d)
        The rows to label.
    k : int
        The number of centers.
    max_singles : int
        A row that needs more centers than this is measured against all of them.
    """

    def __init__(self, DensePoints rows not None, Py_ssize_t k, Py_ssize_t max_singles):
        self.job.group_slots, self.job.n_groups = k, 1
        self.prepare_bytes(rows, np.arange(k, dtype=np.int32), 0, True)
        pairs = &self.job.pairs
        pairs.width, pairs.max_singles = round_up(k, CACHE_LINE), max(1, min(max_singles, k))
        pairs.codes = <uint8_t*>allocate(self.memory, rows.view.n, pairs.width)
        pairs.scales = <PairScale*>allocate(self.memory, rows.view.n, sizeof(PairScale))
        pairs.decrements = <uint8_t*>allocate_zeros(self.memory, STEP_CLASSES, pairs.width)
        pairs.remainders = <double*>allocate_zeros(self.memory, k * STEP_CLASSES, 8)
