"""One pass that labels rows with the float32 filter.

A row goes through up to four steps, and leaves as soon as its label is certain:

  1. If its upper bound is below its lower bound, it keeps its label without being read (hamerly.pxi).
  2. In a tile anchored at the origin, it is measured against every center (float_filter.pxi). If rows are
     sorted by cluster, a row with bounds skips this step. One without them is measured only against a few
     centers, the pivots, to guess its cluster.
  3. In a tile anchored at its last or guessed center, it is measured against that center's neighbors
     (phillips.pxi). This has a smaller error than step 2 and is often cheaper, but the rows must be sorted.
  4. The canonical distance decides among the centers that remain.
"""
# Needs: assign/centering.pxi, assign/checks.pxi, assign/difference_filter.pxi, assign/float_filter.pxi,
#   assign/hamerly.pxi, assign/phillips.pxi, distance/canonical.pxi, rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    MIN_IN_TILE = TILE_ROWS // 4  # A cluster with fewer queued rows does not repay a tile of its own.
    MAX_IN_PLACE_COLUMNS = 4  # Wider rows are quicker to transpose from a copy than where they lie.
    LEAD_ROWS = 48  # Rows are prefetched this far ahead, to hide the wait for memory.

cdef extern from *:
    # The anchor is subtracted from the centers once gamma times its length exceeds this share of the radius.
    const float MAX_ANCHOR_ERROR "0x1p-11f"

cdef struct Workspace:
    # This is one task's working memory. Picks count from `first`, the first row of the task's stripe.
    FloatScan* job
    Task* task
    Py_ssize_t first
    RowsView* rows  # Tiles are read from these rows, the input or the cache, through `centering`.
    Centering centering
    Queue to_sort  # These rows wait for step 3.
    float* centered  # A tile's rows before they are transposed, (TILE_ROWS, centering.width).
    float* columns  # The same rows transposed, (d, TILE_ROWS).
    float* separations  # Squared distances from the anchor to the centers, (k + MAX_LANES,).
    float* anchored  # The centers minus center `anchored_at`, (k + 1, d), or NULL until needed.
    Py_ssize_t anchored_at
    float* distances  # Squared distances from a row in doubt to the centers, (k + MAX_LANES,).
    int32_t* listed  # The centers that a tile or a row is measured against, (k + MAX_LANES,).
    double* exact  # Rows in float64, (batch_rows, rows.width).
    Py_ssize_t in_place  # Picks below this can be transposed straight from `rows`.
    int64_t pairs, rechecked  # These count the distances computed in tiles, and in `recheck_row`.


cdef void recheck_row(Workspace* work, Py_ssize_t row) noexcept nogil:
    """Label a row that its tile left in doubt, and set its bounds.

    The row is filtered again by differences, whose error is smaller. The centers that may still be nearest
    get the canonical distance. A row that is out of range is labeled by brute force, and gets bounds that
    will not let it be skipped.
    """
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
        measure_centers(work.job, work.centered, work.distances)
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
    """Prefetch one quarter of a later tile's rows. `known` is the number of picks that can be read.

    It is called four times between the stages of a tile, so that memory is never idle.
    """
    cdef Py_ssize_t start = LEAD_ROWS + quarter * (TILE_ROWS // 4)
    cdef const RowsView* rows = work.rows
    if rows.d * rows.itemsize > 16:
        prefetch_rows(rows, work.first, picks + start, min(TILE_ROWS // 4, known - start))
    elif start < known:  # Rows this short share cache lines, so one prefetch serves several.
        prefetch_bytes(row_address(rows, work.first, picks, start) + 1024, 2 * CACHE_LINE)


cdef inline float last_pick(const int32_t* picks) noexcept nogil:
    """Return the greatest of TILE_ROWS picks. Stripes are short enough for float32 to hold it exactly."""
    return f_greatest(f_max(f_from_ints(i_load(picks)), f_from_ints(i_load(picks + LANES))))


cdef inline void load_tile(
    Workspace* work, Tile* tile, const int32_t* picks, Py_ssize_t count, Py_ssize_t known, const float* anchor
) noexcept nogil:
    """Read `count` picked rows into the tile, relative to `anchor`, (d,), in the form that the norm needs."""
    cdef Scan* scan = &work.job.scan
    cdef RowsView* rows = work.rows
    if work.in_place > 0 and count == TILE_ROWS and last_pick(picks) < work.in_place:
        transpose_tile(
            tile, <const float*>row_address(rows, work.first, NULL, 0), picks, rows.row_step // 4, rows.d,
            anchor, &work.centering,
        )
        fetch_ahead(work, picks, known, 1)
        return
    read_tile(rows, &work.centering, work.first, picks, count, work.centered, work.exact)
    fetch_ahead(work, picks, known, 1)
    if has_dot_product(rows.norm):
        fill_tile(tile, work.centered, scan.centering.width, rows.d, anchor)
    else:
        fill_difference_tile(tile, work.centered, scan.centering.width, rows.d, anchor, rows.norm)


cdef inline Py_ssize_t rows_in_place(const RowsView* rows, const Centering* centering) noexcept nogil:
    """Return how many rows, from the first on, can be transposed where they lie.

    That needs narrow, aligned float32 rows. Four floats are read from each whatever d is, so the last
    three rows are left out, to avoid reading past the end.
    """
    if centered_layout(rows, centering) != FLOATS or rows.d > MAX_IN_PLACE_COLUMNS:
        return 0
    cdef bint aligned_rows = rows.row_step > 0 and (rows.row_step | <uintptr_t>rows.data) % 4 == 0
    return rows.n - 3 if aligned_rows and has_dot_product(rows.norm) else 0


cdef const float* centers_about(Workspace* work, Py_ssize_t anchor) noexcept nogil:
    """Return the centers minus center `anchor`, (k + 1, d). The result is kept for the anchor's next tile."""
    cdef Py_ssize_t k = work.job.scan.centers.k, d = work.job.scan.rows.d, j
    cdef const float* by_row = work.job.by_row
    if work.anchored == NULL:
        work.anchored, work.anchored_at = <float*>borrow(work.task, (k + 1) * d, 4), k
    if work.anchored_at != anchor:
        for center in range(k + 1):
            for j from 0 <= j < d by LANES:  # What spills into the next row is overwritten in its turn.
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
    """Filter one tile of `count` picked rows, and write their labels and bounds to `result`.

    If `anchor` is k, which stands for the origin, the rows are measured against the `n_listed` centers in
    `listed`. Otherwise they are measured against the neighbors of center `anchor`, whose separations must
    be in work.separations. `known` picks can be read, and those past `count` are used for prefetching.
    """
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
        n_listed = list_neighbors(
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
    """Queue the tile's rows whose bits are set in `chosen`, for step 3 with the centers just found for
    them.

    `ringed` says that job.neighborhoods is up to date, so that the rows can be sorted by radius too.
    """
    cdef vf[4] around
    cdef int lane
    for lane from 0 <= lane < TILE_ROWS by LANES:
        around[3] = f_splat(0)
        if ringed:
            f_columns(<const float*>work.job.neighborhoods, result.labels + lane, 4, around)
        enqueue(
            &work.to_sort, i_load(picks + lane), i_load(result.labels + lane), f_load(result.uppers + lane),
            around[3], chosen >> lane,
        )


cdef enum Stage:
    GUESS  # Rows are measured against the pivots, and all are queued for step 3.
    FIRST_TRY  # Rows are measured against every center, and those in doubt are queued for step 3.
    LAST_TRY  # Rows that are left in doubt go on to step 4.


cdef void label_rows(
    Workspace* work, const int32_t* picks, Py_ssize_t count, Py_ssize_t known, Py_ssize_t anchor, Stage stage
) noexcept nogil:
    """Filter `count` picked rows a tile at a time, and deal with the results as `stage` says.

    `anchor` and `known` are as in `filter_tile`.
    """
    cdef FloatScan* job = work.job
    cdef Py_ssize_t k = job.scan.centers.k, done, i
    cdef const int32_t* listed = job.pivots if stage == GUESS else job.all_centers
    cdef uint32_t present, doubtful
    cdef TileResult result
    if anchor < k and job.separations != NULL:
        memcpy(work.separations, job.separations + anchor * (k + MAX_LANES), 4 * (k + MAX_LANES))
    elif anchor < k:
        measure_centers(job, job.by_row + anchor * job.scan.rows.d, work.separations)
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
        if doubtful and stage == LAST_TRY:  # Tied centers can make a task far slower than planned.
            stop_if_cancelled(work.task)
        while doubtful and stage == LAST_TRY:
            i = lowest_bit(doubtful)
            recheck_row(work, work.first + picks[done + i])
            doubtful &= doubtful - 1


cdef void label_by_cluster(Workspace* work, int32_t* ordered) noexcept nogil:
    """Sort the queued rows by cluster and ring, and label each cluster's rows with its center as the
    anchor.

    It is a counting sort into `ordered`, (queue.count,). Clusters with too few rows share tiles that are
    anchored at the origin.
    """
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


cdef void use_cache(Workspace* work, Py_ssize_t count) noexcept nogil:
    """Read tiles from the cache from now on, after writing the stripe's `count` rows to it if that is due."""
    cdef FloatScan* job = work.job
    cdef Py_ssize_t d = job.cache.d, width = work.centering.width, done, j
    for done from 0 <= done < (count if job.fills_cache else 0) by TILE_ROWS:
        size, out = min(TILE_ROWS, count - done), <float*>job.cache.data + (work.first + done) * d
        read_centered(work.rows, &work.centering, work.first + done, NULL, size, work.centered, work.exact)
        for i in range(size):
            if (count - done - i) * d < width:  # Whole vectors would spill into another task's rows.
                memcpy(out + i * d, work.centered + i * width, 4 * d)
            else:
                for j from 0 <= j < d by LANES:
                    f_store(out + i * d + j, f_load(work.centered + i * width + j))
    work.rows, work.centering.scale = &job.cache, 1
    work.centering.float_origin = job.by_row + job.scan.centers.k * d  # This row is all zeros.


cdef int64_t float_scan(FloatScan* job, Task* task) noexcept nogil:
    """Label the task's stripe of rows, and return how many distances were computed in tiles.

    It reads scan.rows, the centers in all their layouts, scan.before, (n,), `neighborhoods`, (k,), and
    `pivots`. It writes the stripe's part of scan.labels, and updates that of scan.upper and scan.lower if
    they are kept. All three are (n,). It adds its counts to scan.examined and scan.rechecked.
    """
    cdef Scan* scan = &job.scan
    cdef Py_ssize_t k = scan.centers.k, count = task.length
    cdef Queue in_order
    cdef Workspace work
    work.job, work.task, work.first = job, task, task.start
    work.anchored, work.rows, work.centering = NULL, scan.rows, scan.centering
    work.pairs = work.rechecked = work.to_sort.count = in_order.count = 0
    in_order.picks = <int32_t*>borrow(task, count + TILE_ROWS, 4)
    work.to_sort.picks = <int32_t*>borrow(task, count, 4)
    work.to_sort.keys = in_order.keys = <int32_t*>borrow(task, count, 4)
    work.centered = <float*>borrow(task, TILE_ROWS * scan.centering.width, 4)
    work.columns = <float*>borrow(task, TILE_ROWS * scan.centering.width, 4)
    work.separations = <float*>borrow(task, k + MAX_LANES, 4)
    work.distances = <float*>borrow(task, k + MAX_LANES, 4)
    work.listed = <int32_t*>borrow(task, k + MAX_LANES, 4)
    work.exact = <double*>borrow(task, batch_rows(scan.rows) * scan.rows.width, 8)
    if job.cache.data != NULL:
        use_cache(&work, count)
    work.in_place = min(count, rows_in_place(work.rows, &work.centering) - work.first)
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
    check_assignment(scan, NULL, k, 1, NULL, task)
    return work.pairs
