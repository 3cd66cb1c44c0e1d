# Each row's few nearest centres, by the float32 filter.
#
# The centres are dealt into hands. If a row is to have n centres, the n-th least of the hands'
# least scores is at least its n-th least score. Every centre whose true distance may lie within
# that one's goes on the row's shortlist, which the canonical distance then ranks.
# Needs: assign/float_filter.pxi, distance/canonical.pxi, distance/costs.pxi, distance/ranking.pxi,
#   rows/prefetch.pxi.

cdef enum:
    BUCKETS_FOR_EACH = 8  # with more, fewer of the nearest share a hand and lengthen the list

cdef struct Shortlists:
    float* scores  # TILE_ROWS for each centre, less the part that a row's centres share
    float* buckets  # the least of each hand's
    Py_ssize_t n_buckets
    int32_t* listed  # k for each row
    int32_t[TILE_ROWS] lengths


cdef inline void score_some(
    const FloatScan* job, const Tile* tile, Py_ssize_t first, int count, Shortlists* lists, float* buckets
) noexcept nogil:
    cdef vf[TILE_CENTERS][2] sums
    cdef Py_ssize_t at
    sum_products(tile, job.by_row, job.scan.rows.d, job.norms, job.all_centers + first, count, sums)
    for c in range(count):
        for half in range(2):
            at = c * TILE_ROWS + half * LANES
            f_store(lists.scores + first * TILE_ROWS + at, sums[c][half])
            f_store(buckets + at, f_min(f_load(buckets + at), sums[c][half]))


cdef void score_tile(const FloatScan* job, const Tile* tile, Shortlists* lists) noexcept nogil:
    cdef Py_ssize_t k = job.scan.centers.k, first, bucket = 0
    for first from 0 <= first < lists.n_buckets * TILE_ROWS by LANES:
        f_store(lists.buckets + first, f_splat(INFINITY))
    for first from 0 <= first < k by TILE_CENTERS:
        if k - first > TILE_CENTERS // 2:
            score_some(job, tile, first, TILE_CENTERS, lists, lists.buckets + bucket * TILE_ROWS)
        else:
            score_some(job, tile, first, TILE_CENTERS // 2, lists, lists.buckets + bucket * TILE_ROWS)
        bucket = bucket + TILE_CENTERS if bucket + TILE_CENTERS < lists.n_buckets else 0


cdef inline vf nth_least(const float* buckets, Py_ssize_t n_buckets, Py_ssize_t n) noexcept nogil:
    cdef vf[MAX_INSERTED] least
    for rank in range(n):
        least[rank] = f_splat(INFINITY)
    for bucket in range(n_buckets):
        offer = f_load(buckets + bucket * TILE_ROWS)
        for rank in range(n):
            least[rank], offer = f_min(least[rank], offer), f_max(least[rank], offer)
    return least[n - 1]


cdef void fill_shortlists(
    const FloatScan* job, const Tile* tile, Py_ssize_t n, Shortlists* lists
) noexcept nogil:
    """A wild row lists every centre."""
    cdef Py_ssize_t k = job.scan.centers.k, row
    cdef vf[2] limits
    cdef Margins margins
    cdef uint32_t in_range = 0, excluded, chosen
    range_limit = f_splat(job.scan.centering.range_limit)
    for half in range(2):
        margins = margins_at(&job.scan.centering, f_sqrt(tile.radius2[half]), 0)
        nth = nth_least(lists.buckets + half * LANES, lists.n_buckets, n) + tile.shared[half]
        limits[half] = out_of_reach(&margins, above(&margins, nth))
        in_range |= bits(f_less(tile.radius2[half], range_limit)) << (half * LANES)
    memset(lists.lengths, 0, sizeof(lists.lengths))
    for center in range(k):
        excluded = 0
        for half in range(2):
            nth = f_load(lists.scores + center * TILE_ROWS + half * LANES) + tile.shared[half]
            excluded |= bits(f_less(limits[half], nth)) << (half * LANES)
        chosen = ~(excluded & in_range) & ((<uint64_t>1 << TILE_ROWS) - 1)
        while chosen:
            row = lowest_bit(chosen)
            chosen &= chosen - 1
            lists.listed[row * k + lists.lengths[row]] = center
            lists.lengths[row] += 1


cdef int64_t rank_shortlists(ShortlistJob* job, Task* task) noexcept nogil:
    """Returns how many canonical distances it took."""
    cdef Scan* scan = &job.filter.scan
    cdef RowsView* rows = scan.rows
    cdef Py_ssize_t k = scan.centers.k, d = rows.d, width = scan.centering.width, first, c
    cdef float* centered = <float*>borrow(task, TILE_ROWS * width, 4)
    cdef double* exact = <double*>borrow(task, batch_rows(rows) * rows.width, 8)
    cdef double* costs = <double*>borrow(task, k, 8)
    cdef int64_t measured = 0
    cdef Shortlists lists
    cdef Tile tile
    tile.columns = <float*>borrow(task, TILE_ROWS * width, 4)
    lists.n_buckets = round_up(min(k, BUCKETS_FOR_EACH * job.ranking.count), TILE_CENTERS)
    lists.scores = <float*>borrow(task, (k + TILE_CENTERS) * TILE_ROWS, 4)
    lists.buckets = <float*>borrow(task, lists.n_buckets * TILE_ROWS, 4)
    lists.listed = <int32_t*>borrow(task, k * TILE_ROWS, 4)
    for first from task.start <= first < task.end by TILE_ROWS:
        count = min(TILE_ROWS, task.end - first)
        read_tile(rows, &scan.centering, first, NULL, count, centered, exact)
        fill_tile(&tile, centered, width, d, job.filter.by_row + k * d)
        score_tile(job.filter, &tile, &lists)
        fill_shortlists(job.filter, &tile, job.ranking.count, &lists)
        for i in range(count):
            read_validated(rows, first + i, 1, exact)
            for c in range(lists.lengths[i]):
                costs[c] = cost_of(to_center(exact, &scan.centers, lists.listed[i * k + c]), rows.unit)
            keep_nearest(&job.ranking, first + i, costs, lists.listed + i * k, lists.lengths[i])
            measured += lists.lengths[i]
        finish_ranking(&job.ranking, first, count)
        if lists.lengths[0] > 2 * job.ranking.count:  # Centres that tie are slow.
            stop_if_cancelled(task)
    return measured
