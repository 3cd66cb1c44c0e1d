# Labelling with the float32 screen. A row passes through up to four sieves:
#
# 1. If its upper bound is under its lower bound, it keeps its label unread (Hamerly, 2010).
# 2. In a tile about the origin it meets every centre; or only a few scouts, for a guess.
# 3. In a tile about its last or guessed centre it meets that centre's neighbours. This is the
#    sharper screen, and often the cheaper, but rows must be sorted for it.
# 4. The canonical distance settles what is left.

cdef enum:
    MIN_IN_TILE = TILE_ROWS // 4  # fewer rows of a cluster do not repay a tile of their own
    WIDEST_IN_PLACE = 4  # columns; wider rows are turned sooner from a copy
    LEAD_ROWS = 48  # rows are fetched this far ahead

cdef extern from *:
    # Centres are taken about the anchor once its length would blur this share of a tile's radius.
    const float MAX_BLUR "0x1p-11f"

cdef struct Bench:
    # One task's working memory.
    FloatScan* job
    Task* task
    Py_ssize_t first
    Queue to_sort
    float* framed
    float* columns
    float* separations  # from the anchor
    float* centered  # the centres about anchor `centered_on`; or NULL
    Py_ssize_t centered_on
    float* distances  # from a row in doubt
    int32_t* listed
    double* exact
    Py_ssize_t in_place  # earlier rows of the stripe can be turned into tiles where they lie
    int64_t pairs, rechecked


cdef void settle_doubt(Bench* bench, Py_ssize_t row) noexcept nogil:
    """Label a row that its tile could not: screen it by differences, which is sharper, and give
    the centres that remain to the canonical distance."""
    cdef Scan* scan = &bench.job.scan
    cdef Py_ssize_t k = scan.centers.k, j, count = 0
    cdef vf lower, upper, others
    cdef double squared, least = INFINITY, second = INFINITY
    cdef int32_t label = 0
    cdef float squared_norm
    cdef mask too_far
    cdef Margins margins
    read_exact(scan.rows, row, NULL, 1, bench.exact)
    into_frame(&scan.frame, <char*>bench.exact, scan.rows.d, bench.framed)
    squared_norm = framed_norm(&scan.frame, bench.framed, scan.rows.d)
    if squared_norm < scan.frame.wild:
        separate(bench.job, bench.framed, bench.distances)
        margins = margins_at(&scan.frame, f_splat(0), sqrtf(squared_norm))
        upper = others = f_splat(INFINITY)
        for j from 0 <= j < k by LANES:
            upper = f_min(upper, f_load(bench.distances + j))
        upper = out_of_reach(&margins, above(&margins, f_splat(f_least(upper))))
        for j from 0 <= j < k by LANES:
            lower = f_load(bench.distances + j)
            too_far = f_less(upper, lower)
            others = f_select(too_far, f_min(others, lower), others)
            count += i_append(bench.listed + count, i_count_from(j), ~bits(too_far))
        for j in range(count):
            squared = to_center(bench.exact, &scan.centers, bench.listed[j])
            label = bench.listed[j] if squared < least else label
            second = min(second, max(least, squared))
            least = min(least, squared)
        others = below(&margins, others)
    else:
        label, count = nearest_exactly(scan.rows, bench.exact, &scan.centers), k
        others = f_splat(0)
    bench.rechecked += k + count
    scan.labels[row] = label
    if scan.upper != NULL:
        scan.upper[row] = at_least(&scan.frame, least)
        scan.lower[row] = min(f_least(others), at_most(&scan.frame, second))


cdef inline void fetch_ahead(
    Bench* bench, const int32_t* picks, Py_ssize_t known, Py_ssize_t quarter
) noexcept nogil:
    """A quarter of a tile at a time, between its stages, so that memory is never idle."""
    cdef Py_ssize_t start = LEAD_ROWS + quarter * (TILE_ROWS // 4)
    cdef const RowsView* rows = bench.job.scan.rows
    if rows.d * rows.itemsize > 16:
        prefetch_rows(rows, bench.first, picks + start, min(TILE_ROWS // 4, known - start))
    elif start < known:  # Such rows share their cache lines.
        prefetch_bytes(row_address(rows, bench.first, picks, start) + 1024, 2 * CACHE_LINE)


cdef inline float last_pick(const int32_t* picks) noexcept nogil:
    return f_greatest(f_max(f_from_ints(i_load(picks)), f_from_ints(i_load(picks + LANES))))


cdef inline void load_tile(
    Bench* bench, Tile* tile, const int32_t* picks, Py_ssize_t count, Py_ssize_t known, const float* anchor
) noexcept nogil:
    cdef Scan* scan = &bench.job.scan
    cdef RowsView* rows = scan.rows
    if bench.in_place > 0 and count == TILE_ROWS and last_pick(picks) < bench.in_place:
        turn_tile(
            tile, <const float*>row_address(rows, bench.first, NULL, 0), picks, rows.row_step // 4, rows.d,
            anchor, &scan.frame,
        )
        fetch_ahead(bench, picks, known, 1)
        return
    read_tile(rows, &scan.frame, bench.first, picks, count, bench.framed, bench.exact)
    fetch_ahead(bench, picks, known, 1)
    if has_dot_product(rows.norm):
        fill_tile(tile, bench.framed, scan.frame.width, rows.d, anchor)
    else:
        fill_difference_tile(tile, bench.framed, scan.frame.width, rows.d, anchor, rows.norm)


cdef inline Py_ssize_t rows_in_place(const Scan* scan) noexcept nogil:
    """How many, from the first, can be read four floats at a time without passing the last row."""
    cdef const RowsView* rows = scan.rows
    if framed_layout(rows, &scan.frame) != FLOATS or not has_dot_product(rows.norm) or rows.d > WIDEST_IN_PLACE:
        return 0
    return rows.n - 3 if rows.row_step > 0 and (rows.row_step | <uintptr_t>rows.data) % 4 == 0 else 0


cdef const float* centers_about(Bench* bench, Py_ssize_t anchor) noexcept nogil:
    """Laid out like `by_row`."""
    cdef Py_ssize_t k = bench.job.scan.centers.k, d = bench.job.scan.rows.d, center, j
    cdef const float* by_row = bench.job.by_row
    if bench.centered == NULL:
        bench.centered, bench.centered_on = <float*>borrow(bench.task, (k + 1) * d, 4), k
    if bench.centered_on != anchor:
        for center in range(k + 1):
            for j from 0 <= j < d by LANES:  # What spills into the next row is written over.
                f_store(
                    bench.centered + center * d + j,
                    f_load(by_row + center * d + j) - f_load(by_row + anchor * d + j),
                )
        bench.centered_on = anchor
    return bench.centered


cdef inline void screen_tile(
    Bench* bench, const int32_t* picks, Py_ssize_t count, Py_ssize_t known, Py_ssize_t anchor,
    const int32_t* listed, Py_ssize_t n_listed, Verdict* verdict,
) noexcept nogil:
    """Anchor k is the origin, about which rows meet the listed centres. About any other, they
    meet its neighbours. `known` picks can be read, of which the tile takes `count`."""
    cdef FloatScan* job = bench.job
    cdef Scan* scan = &job.scan
    cdef Py_ssize_t d = scan.rows.d, k = scan.centers.k
    cdef const float* separations = job.norms
    cdef const float* by_row = job.by_row
    cdef float anchor_length = 0, beyond = INFINITY, radius2, blur
    cdef Tile tile
    fetch_ahead(bench, picks, known, 0)
    tile.columns, tile.centered = bench.columns, False
    load_tile(bench, &tile, picks, count, known, job.by_row + anchor * d)
    if anchor < k:
        anchor_length, listed, separations = sqrtf(job.norms[anchor]), bench.listed, bench.separations
        radius2 = f_greatest(f_max(tile.radius2[0], tile.radius2[1]))
        n_listed = list_neighbours(
            separations, k, TILE_REACH * TILE_REACH * radius2 + scan.frame.floor, bench.listed, &beyond
        )
        blur = scan.frame.gamma * anchor_length / MAX_BLUR
        tile.centered = has_dot_product(scan.frame.norm) and n_listed > 1 and blur * blur > radius2
    if tile.centered:
        by_row, tile.shared[0], tile.shared[1] = centers_about(bench, anchor), tile.radius2[0], tile.radius2[1]
    fetch_ahead(bench, picks, known, 2)
    if has_dot_product(scan.frame.norm):
        meet(&tile, by_row, d, separations, listed, n_listed)
    else:
        filter_by_differences(&tile, by_row, d, k, listed, n_listed, scan.frame.norm)
    fetch_ahead(bench, picks, known, 3)
    judge(&scan.frame, &tile, anchor_length, beyond, verdict)
    bench.pairs += count * n_listed


cdef inline void defer(
    Bench* bench, const int32_t* picks, const Verdict* verdict, uint32_t chosen, bint ringed
) noexcept nogil:
    """Queue rows to be screened again, about the centres that they have just been given."""
    cdef vf[4] around
    cdef int lane
    for lane from 0 <= lane < TILE_ROWS by LANES:
        around[3] = f_splat(0)
        if ringed:
            f_columns(<const float*>bench.job.neighbourhoods, verdict.labels + lane, 4, around)
        enqueue(
            &bench.to_sort, i_load(picks + lane), i_load(verdict.labels + lane),
            f_load(verdict.uppers + lane), around[3], chosen >> lane,
        )


cdef enum Stage:
    GUESS  # about the origin, among the scouts; every row is deferred
    FIRST_TRY  # about the origin; rows in doubt are deferred
    LAST_TRY  # rows in doubt are settled


cdef void label_rows(
    Bench* bench, const int32_t* picks, Py_ssize_t count, Py_ssize_t known, Py_ssize_t anchor, Stage stage
) noexcept nogil:
    cdef FloatScan* job = bench.job
    cdef Py_ssize_t k = job.scan.centers.k, done, size, i
    cdef const int32_t* listed = job.scouts if stage == GUESS else job.everyone
    cdef uint32_t present, doubtful
    cdef Verdict verdict
    if anchor < k:
        separate(job, job.by_row + anchor * job.scan.rows.d, bench.separations)
    for done from 0 <= done < count by TILE_ROWS:
        size = min(TILE_ROWS, count - done)
        screen_tile(
            bench, picks + done, size, known - done, anchor, listed,
            job.n_scouts if stage == GUESS else k, &verdict,
        )
        present = (<uint64_t>1 << size) - 1
        if stage == GUESS:
            defer(bench, picks + done, &verdict, present, True)
            continue
        record(
            &job.scan, bench.first, picks + done, size, &verdict,
            stage == FIRST_TRY and size == TILE_ROWS and picks[done + size - 1] - picks[done] == size - 1,
        )
        doubtful = verdict.doubtful & present
        if doubtful and stage == FIRST_TRY:
            defer(bench, picks + done, &verdict, doubtful, False)
        if doubtful and stage == LAST_TRY:  # Centres that tie are slow.
            stop_if_cancelled(bench.task)
        while doubtful and stage == LAST_TRY:
            i = lowest_bit(doubtful)
            settle_doubt(bench, bench.first + picks[done + i])
            doubtful &= doubtful - 1


cdef void label_by_cluster(Bench* bench, int32_t* ordered) noexcept nogil:
    """Sort the queue by its keys, and label each cluster's rows about its centre."""
    cdef Queue queue = bench.to_sort
    cdef Py_ssize_t k = bench.job.scan.centers.k, i, start = 0, size, cluster, n_strays = 0
    cdef int32_t* ends = <int32_t*>borrow(bench.task, k * RINGS + 1, 4)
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
            label_rows(bench, ordered + start, size, queue.count - start, cluster, LAST_TRY)
        else:
            memcpy(queue.picks + n_strays, ordered + start, size * 4)
            n_strays += size
        start += size
    label_rows(bench, queue.picks, n_strays, n_strays, k, LAST_TRY)


cdef int64_t float_scan(FloatScan* job, Task* task) noexcept nogil:
    """Label a stripe of rows. Returns how many distances it screened."""
    cdef Scan* scan = &job.scan
    cdef Py_ssize_t k = scan.centers.k, count = task.length
    cdef Queue in_order
    cdef Bench bench
    bench.job, bench.task, bench.first = job, task, task.start
    bench.centered, bench.in_place = NULL, min(count, rows_in_place(scan) - bench.first)
    bench.pairs = bench.rechecked = bench.to_sort.count = in_order.count = 0
    in_order.picks = <int32_t*>borrow(task, count + TILE_ROWS, 4)
    bench.to_sort.picks = <int32_t*>borrow(task, count, 4)
    bench.to_sort.keys = in_order.keys = <int32_t*>borrow(task, count, 4)
    bench.framed = <float*>borrow(task, TILE_ROWS * scan.frame.width, 4)
    bench.columns = <float*>borrow(task, TILE_ROWS * scan.frame.width, 4)
    bench.separations = <float*>borrow(task, k + WIDEST_VECTOR, 4)
    bench.distances = <float*>borrow(task, k + WIDEST_VECTOR, 4)
    bench.listed = <int32_t*>borrow(task, k + WIDEST_VECTOR, 4)
    bench.exact = <double*>borrow(task, batch_rows(scan.rows) * scan.rows.width, 8)
    if scan.before == NULL:
        in_order.count = count_up(in_order.picks, count)
    elif job.by_cluster:
        loosen_bounds(job, bench.first, count, &bench.to_sort, True)
    else:
        loosen_bounds(job, bench.first, count, &in_order, False)
    add_atomically(&scan.examined, in_order.count + bench.to_sort.count)
    label_rows(
        &bench, in_order.picks, in_order.count, in_order.count, k, GUESS if job.by_cluster else FIRST_TRY
    )
    if bench.to_sort.count:
        label_by_cluster(&bench, in_order.picks)
    add_atomically(&scan.rechecked, bench.rechecked)
    check_assignment(scan, NULL, k, 1, task)
    return bench.pairs


kernels.float_scan = float_scan
