"""Find each row's m nearest centers, with the float32 filter making a shortlist first.

A center's score is its float32 squared distance from the row, without the part that all centers share.
Finding the m-th least score exactly would be slow. So the centers are split into buckets, and only each
bucket's least score is kept. These minima belong to different centers, so at least m centers score no more
than the m-th least minimum. With the margins of float_filter.pxi, that gives an upper bound on the true
distance to the m-th nearest center. Every center that may lie within that bound goes on the row's
shortlist, which is then ranked by the canonical distance.
"""
# Needs: assign/float_filter.pxi, distance/canonical.pxi, distance/costs.pxi, distance/ranking.pxi,
#   rows/prefetch.pxi.

cdef enum:
    BUCKETS_PER_RANK = 8  # With fewer, near centers would often share a bucket, which lengthens the list.
    MAX_SORTED = 32  # Finding the n-th least takes quadratic time, so a larger n is split into such shares.

cdef struct Shortlists:
    float* scores  # Each center's score for each row, (k + TILE_CENTERS, TILE_ROWS).
    float* buckets  # The least score in each bucket, (n_buckets, TILE_ROWS).
    Py_ssize_t n_buckets
    int32_t* listed  # Each row's shortlist, (TILE_ROWS, k), of which `lengths` entries are in use.
    int32_t[TILE_ROWS] lengths


cdef inline void score_some(
    const FloatScan* job, const Tile* tile, Py_ssize_t first, int count, Shortlists* lists, float* buckets
) noexcept nogil:
    """Store the scores of `count` centers from `first`, and update `buckets`, (count, TILE_ROWS), with
    them.
    """
    cdef vf[TILE_CENTERS][2] sums
    cdef Py_ssize_t at
    sum_products(tile, job.by_row, job.scan.rows.d, job.norms, job.all_centers + first, count, sums)
    for c in range(count):
        for half in range(2):
            at = c * TILE_ROWS + half * LANES
            f_store(lists.scores + first * TILE_ROWS + at, sums[c][half])
            f_store(buckets + at, f_min(f_load(buckets + at), sums[c][half]))


cdef void score_tile(const FloatScan* job, const Tile* tile, Shortlists* lists) noexcept nogil:
    """Fill in the tile's scores and bucket minima. Center c belongs to bucket c % n_buckets."""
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
    """Return a score that at least n bucket minima do not exceed, for one vector of rows.

    The buckets are dealt into groups, each of which supplies an equal share of the n.
    """
    cdef Py_ssize_t n_groups = ceil_div(n, MAX_SORTED), share = ceil_div(n, n_groups), bucket
    cdef vf greatest = f_splat(-INFINITY)
    cdef vf[MAX_SORTED] least
    for group in range(n_groups):
        for rank in range(share):
            least[rank] = f_splat(INFINITY)
        for bucket from group <= bucket < n_buckets by n_groups:
            offer = f_load(buckets + bucket * TILE_ROWS)
            for rank in range(share):
                least[rank], offer = f_min(least[rank], offer), f_max(least[rank], offer)
        greatest = f_max(greatest, least[share - 1])
    return greatest


cdef void fill_shortlists(
    const FloatScan* job, const Tile* tile, Py_ssize_t n, Shortlists* lists
) noexcept nogil:
    """List, in rising order, the centers that may be among each row's n nearest.

    The error bound does not hold for a row that is out of range, so such a row lists every center.
    """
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
    """Rank the nearest centers of the task's rows, and return how many canonical distances that took.

    It reads the filter's rows, centers, `by_row` and `norms`. It writes the stripe's part of
    ranking.centers and ranking.costs, both (n, ranking.count).
    """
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
    lists.n_buckets = round_up(min(k, BUCKETS_PER_RANK * job.ranking.count), TILE_CENTERS)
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
        if lists.lengths[0] > 2 * job.ranking.count:  # Tied centers can make a task far slower than planned.
            stop_if_cancelled(task)
    return measured
