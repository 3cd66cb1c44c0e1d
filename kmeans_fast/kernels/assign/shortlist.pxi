# Each row's few nearest centres, by the float32 screen.
#
# The centres are dealt into hands. If a row is to have n centres, the n-th least of the hands'
# least scores is at least its n-th least score. Every centre whose true distance may lie within
# that one's goes on the row's shortlist, which the canonical distance then ranks.

cdef enum:
    HANDS_FOR_EACH = 8  # with more, fewer of the nearest share a hand and lengthen the list

cdef struct Shortlists:
    float* scores  # TILE_ROWS for each centre, less the part that a row's centres share
    float* hands  # the least of each hand's
    Py_ssize_t n_hands
    int32_t* listed  # k for each row
    int32_t[TILE_ROWS] lengths


cdef inline void score_some(
    const FloatScan* job, const Tile* tile, Py_ssize_t first, int count, Shortlists* lists, float* hands
) noexcept nogil:
    cdef vf[TILE_CENTERS][2] sums
    cdef Py_ssize_t c, half, at
    sum_products(tile, job.by_row, job.scan.rows.d, job.norms, job.everyone + first, count, sums)
    for c in range(count):
        for half in range(2):
            at = c * TILE_ROWS + half * LANES
            f_store(lists.scores + first * TILE_ROWS + at, sums[c][half])
            f_store(hands + at, f_min(f_load(hands + at), sums[c][half]))


cdef void score_tile(const FloatScan* job, const Tile* tile, Shortlists* lists) noexcept nogil:
    cdef Py_ssize_t k = job.scan.centers.k, first, hand = 0
    for first from 0 <= first < lists.n_hands * TILE_ROWS by LANES:
        f_store(lists.hands + first, f_splat(INFINITY))
    for first from 0 <= first < k by TILE_CENTERS:
        if k - first > TILE_CENTERS // 2:
            score_some(job, tile, first, TILE_CENTERS, lists, lists.hands + hand * TILE_ROWS)
        else:
            score_some(job, tile, first, TILE_CENTERS // 2, lists, lists.hands + hand * TILE_ROWS)
        hand = hand + TILE_CENTERS if hand + TILE_CENTERS < lists.n_hands else 0


cdef inline vf nth_least(const float* hands, Py_ssize_t n_hands, Py_ssize_t n) noexcept nogil:
    cdef vf[MAX_INSERTED] least
    cdef vf offer
    cdef Py_ssize_t hand, rank
    for rank in range(n):
        least[rank] = f_splat(INFINITY)
    for hand in range(n_hands):
        offer = f_load(hands + hand * TILE_ROWS)
        for rank in range(n):
            least[rank], offer = f_min(least[rank], offer), f_max(least[rank], offer)
    return least[n - 1]


cdef void draw_up_lists(
    const FloatScan* job, const Tile* tile, Py_ssize_t n, Shortlists* lists
) noexcept nogil:
    """A wild row lists every centre."""
    cdef Py_ssize_t k = job.scan.centers.k, half, center, row
    cdef vf[2] limits
    cdef vf nth
    cdef Margins margins
    cdef uint32_t tame = 0, excluded, chosen
    for half in range(2):
        margins = margins_at(&job.scan.frame, f_sqrt(tile.radius2[half]), 0)
        nth = nth_least(lists.hands + half * LANES, lists.n_hands, n) + tile.shared[half]
        limits[half] = out_of_reach(&margins, above(&margins, nth))
        tame |= bits(f_less(tile.radius2[half], f_splat(job.scan.frame.wild))) << (half * LANES)
    memset(lists.lengths, 0, sizeof(lists.lengths))
    for center in range(k):
        excluded = 0
        for half in range(2):
            nth = f_load(lists.scores + center * TILE_ROWS + half * LANES) + tile.shared[half]
            excluded |= bits(f_less(limits[half], nth)) << (half * LANES)
        chosen = ~(excluded & tame) & ((<uint64_t>1 << TILE_ROWS) - 1)
        while chosen:
            row = lowest_bit(chosen)
            chosen &= chosen - 1
            lists.listed[row * k + lists.lengths[row]] = center
            lists.lengths[row] += 1


cdef int64_t rank_shortlists(ShortlistJob* job, Task* task) noexcept nogil:
    """Returns how many canonical distances it took."""
    cdef Scan* scan = &job.screen.scan
    cdef RowsView* rows = scan.rows
    cdef Py_ssize_t k = scan.centers.k, d = rows.d, width = scan.frame.width, first, count, i, c
    cdef float* framed = <float*>borrow(task, TILE_ROWS * width, 4)
    cdef double* exact = <double*>borrow(task, batch_rows(rows) * rows.width, 8)
    cdef double* costs = <double*>borrow(task, k, 8)
    cdef int64_t measured = 0
    cdef Shortlists lists
    cdef Tile tile
    tile.columns = <float*>borrow(task, TILE_ROWS * width, 4)
    lists.n_hands = round_up(min(k, HANDS_FOR_EACH * job.ranking.count), TILE_CENTERS)
    lists.scores = <float*>borrow(task, (k + TILE_CENTERS) * TILE_ROWS, 4)
    lists.hands = <float*>borrow(task, lists.n_hands * TILE_ROWS, 4)
    lists.listed = <int32_t*>borrow(task, k * TILE_ROWS, 4)
    for first from task.start <= first < task.end by TILE_ROWS:
        count = min(TILE_ROWS, task.end - first)
        read_tile(rows, &scan.frame, first, NULL, count, framed, exact)
        fill_tile(&tile, framed, width, d, job.screen.by_row + k * d)
        score_tile(job.screen, &tile, &lists)
        draw_up_lists(job.screen, &tile, job.ranking.count, &lists)
        for i in range(count):
            read_vetted(rows, first + i, 1, exact)
            for c in range(lists.lengths[i]):
                costs[c] = cost_of(to_center(exact, &scan.centers, lists.listed[i * k + c]), rows.unit)
            keep_nearest(&job.ranking, first + i, costs, lists.listed + i * k, lists.lengths[i])
            measured += lists.lengths[i]
        finish_ranking(&job.ranking, first, count)
        if lists.lengths[0] > 2 * job.ranking.count:  # Centres that tie are slow.
            stop_if_cancelled(task)
    return measured


kernels.rank_shortlists = rank_shortlists
