"""The two filters as assigners, with the bounds and caches that they keep between iterations."""

cimport cython
from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt
from libc.stdint cimport int8_t, int32_t, int64_t

from kmeans_fast._core cimport PlacedCenters, open_ranking
from kmeans_fast._native.runner cimport address_of, allocate, allocate_zeros, kernels, run
from kmeans_fast.kernels.assign.jobs cimport (
    ByteScan, FloatScan, Neighbourhood, OriginJob, Quantized, Scan, ShortlistJob,
)
from kmeans_fast.kernels.distance.norms cimport L2
from kmeans_fast.kernels.rows.jobs cimport WIDEST_VECTOR
from kmeans_fast.kernels.task cimport Stripes, ceil_div, round_up, stripes_of

from kmeans_fast._native import runner


cdef enum:
    # The largest coordinate of a centre is scaled to 2**40, which leaves room in float32 for
    # rows far larger and gaps far smaller. The frame is made anew if it strays by 2**9.
    SCALE_EXPONENT = 40
    SCALE_SLACK = 9
    REACH_SAMPLE = 24  # rows for each cluster that show how far its bounds reach
    CLUSTER_ROWS_A_STRIPE = 1024  # more fill the tiles better; fewer stay in the cache
    UNSORTED_STRIPE = 16384
    LONGEST_STRIPE = 1 << 18  # working space is 12 bytes for each of its rows
    PROBED_ROWS = 32
    SORTING_COST = 500  # of a row, in multiply-adds
    SORTING_COST_A_COLUMN = 8

# Multiplies every proven error. Tests set it to zero, to show that they would notice.
cdef double error_factor = 1


def set_error_factor(double factor):
    global error_factor
    error_factor = factor


cdef make_centering(Centering* centering, DensePoints rows, list owner):
    """All but the scale."""
    cdef OriginJob job = OriginJob(&rows.view, centering)
    centering.width = round_up(rows.view.d, WIDEST_VECTOR)
    centering.origin = <double*>allocate(owner, centering.width, 8)
    centering.float_origin = <float*>allocate(owner, centering.width, 4)
    centering.gamma = error_factor * ldexp(1.1 * (rows.view.d + 4), -24)
    centering.scale, centering.norm = 0, rows.view.norm
    run(kernels.find_origin, &job, stripes_of(1, 1), 1)


cdef bint scale_centering(Centering* centering, Py_ssize_t d, double extent) noexcept:
    """Suit the frame to points up to `extent` from its origin. Returns whether it changed."""
    cdef double farthest_origin = 0
    cdef int exponent
    # Another p-norm is up to sqrt(d) times the Euclidean length.
    frexp((extent or 1) * (1 if centering.norm == L2 else sqrt(d)), &exponent)
    if ldexp(1, -SCALE_SLACK) <= ldexp(centering.scale, exponent - SCALE_EXPONENT) <= ldexp(1, SCALE_SLACK):
        return False
    centering.scale = ldexp(1, SCALE_EXPONENT - max(exponent, -900))
    centering.floor = min(max(ldexp(1, -45), centering.scale * sqrt(d) * 1e-160), 1e18)
    for j in range(d):
        farthest_origin = max(farthest_origin, fabs(centering.origin[j]))
    # Rows past the stated limit are wild, so that they are noticed.
    centering.range_limit = min(ldexp(1, 59), 0.5 * (1e150 - farthest_origin) * centering.scale) ** 2
    return True


cdef make_bytes(
    ByteRows* cache, ByteCenters* packed, DensePoints rows, Py_ssize_t k, bint cached, list owner
):
    cdef Py_ssize_t slots = round_up(k, 2 * WIDEST_VECTOR)
    cache.width, packed.width = round_up(rows.view.d, 4), round_up(rows.view.d, 4 * WIDEST_VECTOR)
    if cached:
        cache.bytes = <int8_t*>allocate(owner, rows.view.n, cache.width)
        cache.headers = <Quantized*>allocate(owner, rows.view.n, sizeof(Quantized))
    packed.by_row = <int8_t*>allocate_zeros(owner, k, packed.width)
    packed.panels = <int8_t*>allocate_zeros(owner, slots, cache.width)
    packed.steps = <float*>allocate_zeros(owner, 4 * slots, 4)
    packed.norms, packed.errors = packed.steps + slots, packed.steps + 2 * slots
    packed.lengths = packed.steps + 3 * slots
    for slot in range(k, slots):
        packed.norms[slot] = 1e38  # farther than any centre


cdef double extent_of(const Centering* centering, PlacedCenters centers) noexcept:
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
    """What the filters share. After each pass it tells how much work that was."""

    cdef DensePoints rows
    cdef Scan* scan
    cdef PlacedCenters previous  # the centres of the last pass
    cdef PlacedCenters replaced  # those before them, until their drift has been measured
    cdef list memory
    cdef readonly int64_t passes, filtered, examined, rechecked

    cdef prepare(self, Scan* scan, DensePoints rows, Py_ssize_t k, Py_ssize_t n_lower):
        self.rows, self.scan, self.memory = rows, scan, []
        scan.rows = &rows.view
        scan.drifts = <float*>allocate_zeros(self.memory, k + WIDEST_VECTOR, 4)
        scan.centers.k = k
        if n_lower:
            scan.upper = <float*>allocate(self.memory, rows.view.n, 4)
            scan.lower = <float*>allocate(self.memory, rows.view.n * n_lower, 4)
        make_centering(&scan.centering, rows, self.memory)

    cdef bint begin(self, centers, before) except -1:
        """Returns whether the frame is new, which voids all that was kept."""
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
    """Filters in float32. If bounded, it keeps eight bytes a row."""

    cdef FloatScan job

    def __init__(self, DensePoints rows not None, Py_ssize_t k, bint bounded):
        cdef Py_ssize_t padded = round_up(k + 1, WIDEST_VECTOR), center
        self.prepare(&self.job.scan, rows, k, bounded)
        self.job.by_row = <float*>allocate_zeros(self.memory, (k + 1) * rows.view.d, 4)
        self.job.by_column = <float*>allocate_zeros(self.memory, padded * rows.view.d, 4)
        self.job.norms = <float*>allocate(self.memory, 2 * padded, 4)
        self.job.reaches = self.job.norms + padded
        self.job.neighbourhoods = <Neighbourhood*>allocate(self.memory, k, sizeof(Neighbourhood))
        for center in range(k, padded):
            self.job.norms[center] = INFINITY
        self.job.all_centers = <int32_t*>allocate(self.memory, 2 * padded + WIDEST_VECTOR, 4)
        for center in range(k + WIDEST_VECTOR):
            self.job.all_centers[center] = min(center, k)

    def assign(self, centers, before, int32_t[::1] labels not None):
        cdef Scan* scan = self.scan
        cdef Py_ssize_t k = scan.centers.k, d = scan.rows.d, longest = UNSORTED_STRIPE
        self.pack(centers, before)
        if scan.before == NULL or self.passes & (self.passes - 1) == 0:
            n_pivots = k if scan.before != NULL else round_up(<Py_ssize_t>(3 * sqrt(k)), 8)
            self.job.by_cluster = self.sorting_pays(n_pivots)
        if scan.before != NULL or self.job.by_cluster:
            self.sample_reaches()
            clusters = self.rows.share(k, 2.0 * k * (d + 8))
            run(kernels.bound_neighbourhoods, &self.job, clusters, self.rows.n_threads)
        if self.job.by_cluster:
            longest = min(max(longest, CLUSTER_ROWS_A_STRIPE * k), LONGEST_STRIPE)
        stripes = self.rows.share(scan.rows.n, (k + 16.0) * (d + 8), longest)
        self.start_pass(labels)
        self.end_pass(run(kernels.float_scan, &self.job, stripes, self.rows.n_threads))

    def nearest(self, centers, Py_ssize_t count, bint rooted):
        """As `DensePoints.nearest`. It keeps no bounds."""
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
        self.begin(centers, before)
        run(kernels.pack_floats, &self.job, self.center_stripes(), self.rows.n_threads)
        self.replaced = None

    cdef bint sorting_pays(self, Py_ssize_t n_pivots) except -1:
        """Whether rows sorted by the nearest of so many centres would be labelled sooner.
        Costs are in multiply-adds for each row."""
        cdef Scan* scan = self.scan
        cdef Py_ssize_t k = scan.centers.k, d = scan.rows.d, i
        cdef double cluster_rows = min(scan.rows.n / <double>self.rows.n_threads, LONGEST_STRIPE) / n_pivots
        cdef double overhead = SORTING_COST + SORTING_COST_A_COLUMN * d + 4 * k * (d + 5) / cluster_rows
        cdef double worthwhile = 0.8 * k * (d + 5)  # The estimate is rough, so it must win clearly.
        if scan.before == NULL:
            overhead = 1.5 * overhead + n_pivots * (d + 5)
        if n_pivots > k or cluster_rows < 8 or overhead > worthwhile:
            return False
        self.job.pivots, self.job.n_pivots = self.job.all_centers + k + WIDEST_VECTOR, n_pivots
        for i in range(n_pivots):
            self.job.pivots[i] = i * k // n_pivots
        stripes = stripes_of(scan.rows.n, scan.rows.n // PROBED_ROWS)
        cdef int n_threads = self.rows.threads_for(4.0 * PROBED_ROWS * k * d)
        cdef double center_values = run(kernels.probe_neighbours, &self.job, stripes, n_threads)
        return (center_values / stripes.count + 4) * (1 + 16 / cluster_rows) * (d + 5) + overhead < worthwhile

    cdef sample_reaches(self):
        """A centre that is farther than upper + lower cannot lower a row's bound."""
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


@cython.final
cdef class ByteFilter(Filter):
    """Filters in int8. It keeps 4 bytes a row for each group and 4 more, if there are groups,
    and a byte an element and 20 a row, if cached. Neighbours in `order` share a group."""

    cdef ByteScan job

    def __init__(
        self, DensePoints rows not None, const int32_t[::1] order not None, Py_ssize_t max_groups, bint cached
    ):
        cdef ByteScan* job = &self.job
        cdef Py_ssize_t k = order.shape[0], panel = 2 * runner.table.VECTOR_LANES, slot
        cdef int32_t* center_in
        cdef int32_t* slot_of
        job.group_slots = round_up(ceil_div(k, max(max_groups, 1)), panel)
        job.n_groups = ceil_div(k, job.group_slots)
        self.prepare(&job.scan, rows, k, job.n_groups if max_groups else 0)
        job.center_in = center_in = <int32_t*>allocate(self.memory, 2 * k, 4)
        job.slot_of = slot_of = center_in + k
        for slot in range(k):
            center_in[slot], slot_of[order[slot]] = order[slot], slot
        job.group_drifts = <float*>allocate(self.memory, job.n_groups, 4)
        make_bytes(&job.cache, &job.packed, rows, k, cached, self.memory)

    def assign(self, centers, before, int32_t[::1] labels not None):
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
        self.end_pass(run(kernels.byte_scan, job, stripes, self.rows.n_threads))
        job.cache.filled = job.cache.bytes != NULL
