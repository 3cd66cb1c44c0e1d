# Labelling with the float32 filter. A row passes through up to four sieves:
#
# 1. If its upper bound is under its lower bound, it keeps its label unread (Hamerly, 2010).
# 2. In a tile about the origin it meets every centre; or only a few pivots, for a guess.
# 3. In a tile about its last or guessed centre it meets that centre's neighbours. This is the
#    sharper filter, and often the cheaper, but rows must be sorted for it.
# 4. The canonical distance settles what is left.
# Needs: assign/centering.pxi, assign/checks.pxi, assign/difference_filter.pxi, assign/float_filter.pxi,
#   assign/hamerly.pxi, assign/phillips.pxi, distance/canonical.pxi, rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    MIN_IN_TILE = TILE_ROWS // 4  # fewer rows of a cluster do not repay a tile of their own
    WIDEST_IN_PLACE = 4  # columns; wider rows are turned sooner from a copy
    LEAD_ROWS = 48  # rows are fetched this far ahead

cdef extern from *:
    # Centres are taken about the anchor once its length would blur this share of a tile's radius.
    const float MAX_ANCHOR_ERROR "0x1p-11f"

cdef struct Workspace:
    # One task's working memory.
    FloatScan* job
    Task* task
    Py_ssize_t first
    Queue to_sort
    float* centered
    float* columns
    float* separations  # from the anchor
    float* anchored  # the centres about anchor `anchored_at`; or NULL
    Py_ssize_t anchored_at
    float* distances  # from a row in doubt
    int32_t* listed
    double* exact
    Py_ssize_t in_place  # earlier rows of the stripe can be turned into tiles where they lie
    int64_t pairs, rechecked


cdef void recheck_row(Workspace* work, Py_ssize_t row) noexcept nogil:
    """Label a row that its tile could not: filter it by differences, which is sharper, and give
    the centres that remain to the canonical distance."""
    cdef Scan* scan = &work.job.scan
    cdef Py_ssize_t k = scan.centers.k, j, count = 0
    cdef double least = INFINITY, second = INFINITY
    cdef int32_t label = 0
    cdef float squared_norm
    cdef Margins margins
    read_exact(scan.rows, row, NULL, 1, work.exact)
    center_doubles(&scan.centering, <char*>work.exact, scan.rows.d, work.centered)
    squared_norm = centered_norm(&scan.centering, work.centered, scan.rows.d)
    if squared_norm < scan.centering.range_limit:
        separate(work.job, work.centered, work.distances)
        margins = margins_at(&scan.centering, f_splat(0), sqrtf(squared_norm))
        upper = others = f_splat(INFINITY)
        for j from 0 <= j < k by LANES:
            upper = f_min(upper, f_load(work.distances + j))
        upper = out_of_reach(&margins, above(&margins, f_splat(f_least(upper))))
        for j from 0 <= j < k by LANES:
            lower = f_load(work.distances + j)
            too_far = f_less(upper, lower)
            others = f_select(too_far, f_min(others, lower), others)
            count += i_append(work.listed + count, i_count_from(j), ~bits(too_far))
        for j in range(count):
            squared = to_center(work.exact, &scan.centers, work.listed[j])
            label = work.listed[j] if squared < least else label
            second = min(second, max(least, squared))
            least = min(least, squared)
        others = below(&margins, others)
    else:
        label, count = nearest_exactly(scan.rows, work.exact, &scan.centers), k
        others = f_splat(0)
    work.rechecked += k + count
    scan.labels[row] = label
    if scan.upper != NULL:
        scan.upper[row] = at_least(&scan.centering, least)
        scan.lower[row] = min(f_least(others), at_most(&scan.centering, second))


cdef inline void fetch_ahead(
    Workspace* work, const int32_t* picks, Py_ssize_t known, Py_ssize_t quarter
) noexcept nogil:
    """A quarter of a tile at a time, between its stages, so that memory is never idle."""
    cdef Py_ssize_t start = LEAD_ROWS + quarter * (TILE_ROWS // 4)
    cdef const RowsView* rows = work.job.scan.rows
    if rows.d * rows.itemsize > 16:
        prefetch_rows(rows, work.first, picks + start, min(TILE_ROWS // 4, known - start))
    elif start < known:  # Such rows share their cache lines.
        prefetch_bytes(row_address(rows, work.first, picks, start) + 1024, 2 * CACHE_LINE)


cdef inline float last_pick(const int32_t* picks) noexcept nogil:
    return f_greatest(f_max(f_from_ints(i_load(picks)), f_from_ints(i_load(picks + LANES))))


cdef inline void load_tile(
    Workspace* work, Tile* tile, const int32_t* picks, Py_ssize_t count, Py_ssize_t known, const float* anchor
) noexcept nogil:
    cdef Scan* scan = &work.job.scan
    cdef RowsView* rows = scan.rows
    if work.in_place > 0 and count == TILE_ROWS and last_pick(picks) < work.in_place:
        transpose_tile(
            tile, <const float*>row_address(rows, work.first, NULL, 0), picks, rows.row_step // 4, rows.d,
            anchor, &scan.centering,
        )
        fetch_ahead(work, picks, known, 1)
        return
    read_tile(rows, &scan.centering, work.first, picks, count, work.centered, work.exact)
    fetch_ahead(work, picks, known, 1)
    if has_dot_product(rows.norm):
        fill_tile(tile, work.centered, scan.centering.width, rows.d, anchor)
    else:
        fill_difference_tile(tile, work.centered, scan.centering.width, rows.d, anchor, rows.norm)


cdef inline Py_ssize_t rows_in_place(const Scan* scan) noexcept nogil:
    """How many, from the first, can be read four floats at a time without passing the last row."""
    cdef const RowsView* rows = scan.rows
    if centered_layout(rows, &scan.centering) != FLOATS or rows.d > WIDEST_IN_PLACE:
        return 0
    cdef bint aligned_rows = rows.row_step > 0 and (rows.row_step | <uintptr_t>rows.data) % 4 == 0
    return rows.n - 3 if aligned_rows and has_dot_product(rows.norm) else 0


cdef const float* centers_about(Workspace* work, Py_ssize_t anchor) noexcept nogil:
    """Laid out like `by_row`."""
    cdef Py_ssize_t k = work.job.scan.centers.k, d = work.job.scan.rows.d, j
    cdef const float* by_row = work.job.by_row
    if work.anchored == NULL:
        work.anchored, work.anchored_at = <float*>borrow(work.task, (k + 1) * d, 4), k
    if work.anchored_at != anchor:
        for center in range(k + 1):
            for j from 0 <= j < d by LANES:  # What spills into the next row is written over.
                f_store(
                    work.anchored + center * d + j,
                    f_load(by_row + center * d + j) - f_load(by_row + anchor * d + j),
                )
        work.anchored_at = anchor
    return work.anchored


cdef inline void filter_tile(
    Workspace* work, const int32_t* picks, Py_ssize_t count, Py_ssize_t known, Py_ssize_t anchor,
    const int32_t* listed, Py_ssize_t n_listed, TileResult* result,
) noexcept nogil:
    """Anchor k is the origin, about which rows meet the listed centres. About any other, they
    meet its neighbours. `known` picks can be read, of which the tile takes `count`."""
    cdef FloatScan* job = work.job
    cdef Scan* scan = &job.scan
    cdef Py_ssize_t d = scan.rows.d, k = scan.centers.k
    cdef const float* separations = job.norms
    cdef const float* by_row = job.by_row
    cdef float anchor_length = 0, beyond = INFINITY, radius2, error
    cdef Tile tile
    fetch_ahead(work, picks, known, 0)
    tile.columns, tile.about_anchor = work.columns, False
    load_tile(work, &tile, picks, count, known, job.by_row + anchor * d)
    if anchor < k:
        anchor_length, listed, separations = sqrtf(job.norms[anchor]), work.listed, work.separations
        radius2 = f_greatest(f_max(tile.radius2[0], tile.radius2[1]))
        n_listed = list_neighbours(
            separations, k, TILE_REACH * TILE_REACH * radius2 + scan.centering.floor, work.listed, &beyond
        )
        error = scan.centering.gamma * anchor_length / MAX_ANCHOR_ERROR
        tile.about_anchor = has_dot_product(scan.centering.norm) and n_listed > 1 and error * error > radius2
    if tile.about_anchor:
        by_row, tile.shared[0], tile.shared[1] = centers_about(work, anchor), tile.radius2[0], tile.radius2[1]
    fetch_ahead(work, picks, known, 2)
    if has_dot_product(scan.centering.norm):
        filter_by_products(&tile, by_row, d, separations, listed, n_listed)
    else:
        filter_by_differences(&tile, by_row, d, k, listed, n_listed, scan.centering.norm)
    fetch_ahead(work, picks, known, 3)
    bound_tile(&scan.centering, &tile, anchor_length, beyond, result)
    work.pairs += count * n_listed


cdef inline void defer(
    Workspace* work, const int32_t* picks, const TileResult* result, uint32_t chosen, bint ringed
) noexcept nogil:
    """Queue rows to be filtered again, about the centres that they have just been given."""
    cdef vf[4] around
    cdef int lane
    for lane from 0 <= lane < TILE_ROWS by LANES:
        around[3] = f_splat(0)
        if ringed:
            f_columns(<const float*>work.job.neighbourhoods, result.labels + lane, 4, around)
        enqueue(
            &work.to_sort, i_load(picks + lane), i_load(result.labels + lane), f_load(result.uppers + lane),
            around[3], chosen >> lane,
        )


cdef enum Stage:
    GUESS  # about the origin, among the pivots; every row is deferred
    FIRST_TRY  # about the origin; rows in doubt are deferred
    LAST_TRY  # rows in doubt are settled


cdef void label_rows(
    Workspace* work, const int32_t* picks, Py_ssize_t count, Py_ssize_t known, Py_ssize_t anchor, Stage stage
) noexcept nogil:
    cdef FloatScan* job = work.job
    cdef Py_ssize_t k = job.scan.centers.k, done, i
    cdef const int32_t* listed = job.pivots if stage == GUESS else job.all_centers
    cdef uint32_t present, doubtful
    cdef TileResult result
    if anchor < k:
        separate(job, job.by_row + anchor * job.scan.rows.d, work.separations)
    for done from 0 <= done < count by TILE_ROWS:
        size = min(TILE_ROWS, count - done)
        filter_tile(
            work, picks + done, size, known - done, anchor, listed, job.n_pivots if stage == GUESS else k,
            &result,
        )
        present = (<uint64_t>1 << size) - 1
        if stage == GUESS:
            defer(work, picks + done, &result, present, True)
            continue
        store_result(
            &job.scan, work.first, picks + done, size, &result,
            stage == FIRST_TRY and size == TILE_ROWS and picks[done + size - 1] - picks[done] == size - 1,
        )
        doubtful = result.doubtful & present
        if doubtful and stage == FIRST_TRY:
            defer(work, picks + done, &result, doubtful, False)
        if doubtful and stage == LAST_TRY:  # Centres that tie are slow.
            stop_if_cancelled(work.task)
        while doubtful and stage == LAST_TRY:
            i = lowest_bit(doubtful)
            recheck_row(work, work.first + picks[done + i])
            doubtful &= doubtful - 1


cdef void label_by_cluster(Workspace* work, int32_t* ordered) noexcept nogil:
    """Sort the queue by its keys, and label each cluster's rows about its centre."""
    cdef Queue queue = work.to_sort
    cdef Py_ssize_t k = work.job.scan.centers.k, start = 0, n_leftover = 0
    cdef int32_t* ends = <int32_t*>borrow(work.task, k * RINGS + 1, 4)
    memset(ends, 0, (k * RINGS + 1) * 4)
    for i in range(queue.count):
        ends[queue.keys[i] + 1] += 1
    for i in range(k * RINGS):
        ends[i + 1] += ends[i]
    for i in range(queue.count):
        ordered[ends[queue.keys[i]]] = queue.picks[i]
        ends[queue.keys[i]] += 1
    for cluster in range(k):
        size = ends[cluster * RINGS + RINGS - 1] - start
        if size >= MIN_IN_TILE:
            label_rows(work, ordered + start, size, queue.count - start, cluster, LAST_TRY)
        else:
            memcpy(queue.picks + n_leftover, ordered + start, size * 4)
            n_leftover += size
        start += size
    label_rows(work, queue.picks, n_leftover, n_leftover, k, LAST_TRY)


cdef int64_t float_scan(FloatScan* job, Task* task) noexcept nogil:
    """Label a stripe of rows. Returns how many distances it filtered."""
    cdef Scan* scan = &job.scan
    cdef Py_ssize_t k = scan.centers.k, count = task.length
    cdef Queue in_order
    cdef Workspace work
    work.job, work.task, work.first = job, task, task.start
    work.anchored, work.in_place = NULL, min(count, rows_in_place(scan) - work.first)
    work.pairs = work.rechecked = work.to_sort.count = in_order.count = 0
    in_order.picks = <int32_t*>borrow(task, count + TILE_ROWS, 4)
    work.to_sort.picks = <int32_t*>borrow(task, count, 4)
    work.to_sort.keys = in_order.keys = <int32_t*>borrow(task, count, 4)
    work.centered = <float*>borrow(task, TILE_ROWS * scan.centering.width, 4)
    work.columns = <float*>borrow(task, TILE_ROWS * scan.centering.width, 4)
    work.separations = <float*>borrow(task, k + WIDEST_VECTOR, 4)
    work.distances = <float*>borrow(task, k + WIDEST_VECTOR, 4)
    work.listed = <int32_t*>borrow(task, k + WIDEST_VECTOR, 4)
    work.exact = <double*>borrow(task, batch_rows(scan.rows) * scan.rows.width, 8)
    if scan.before == NULL:
        in_order.count = count_up(in_order.picks, count)
    elif job.by_cluster:
        loosen_bounds(job, work.first, count, &work.to_sort, True)
    else:
        loosen_bounds(job, work.first, count, &in_order, False)
    add_atomically(&scan.examined, in_order.count + work.to_sort.count)
    label_rows(
        &work, in_order.picks, in_order.count, in_order.count, k, GUESS if job.by_cluster else FIRST_TRY
    )
    if work.to_sort.count:
        label_by_cluster(&work, in_order.picks)
    add_atomically(&scan.rechecked, work.rechecked)
    check_assignment(scan, NULL, k, 1, task)
    return work.pairs
