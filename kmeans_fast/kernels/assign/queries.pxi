"""Find each row's m nearest centers, or just its label, with the int8 filter and no bounds to keep.

The centers are quantized once, into a ByteIndex, and then serve any number of queries. Blocks of rows meet
the centers a span at a time. Each row has a shortlist, and a limit that is an upper bound on the distance to
its m-th nearest center. The greatest upper bound of any m centers is such a limit, and the m with the least
lower bounds give a good one. A center joins the shortlist if its lower bound is not above the limit. When a
shortlist has grown long, the limit is renewed, and the list is pruned.

At the end, the m centers with the least lower bounds get the canonical distance. The greatest of those is a
tighter limit, so few of the others need it too.

If the job has leading components, they rule out most centers first, and the rest are measured one by one.
If only labels are wanted, float32 settles most of the doubts before the canonical distance is used.

If there are too few rows to keep the threads busy, the centers are cut into parts, and the caller merges the
parts' rankings.
"""
# Needs: assign/byte_dots.pxi, assign/byte_filter.pxi, assign/candidates.pxi, assign/centering.pxi,
#   assign/float_recheck.pxi, assign/heads.pxi, distance/canonical.pxi, distance/costs.pxi,
#   distance/ranking.pxi, rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    QUERY_SPAN = 1024  # The rows' dot products with this many centers fit the L2 cache.
    MAX_LISTED = 1 << 20  # If a block's shortlists could hold more centers than this, it has fewer rows.

cdef struct Shortlist:
    int32_t* slots  # The listed centers in rising order, (count,).
    int32_t* dots  # Their integer dot products with the row, (count,).
    float* lowers  # Their lower bounds, (count,).
    Py_ssize_t count
    Py_ssize_t pruned  # The list had this many centers when it was last pruned.
    float limit

cdef struct Query:
    QueryJob* job
    Py_ssize_t m
    Py_ssize_t capacity  # A shortlist may have this many centers, before a span is added.
    double* row  # The row in float64, (width,).
    double* centers  # A few centers in float64, (BLOCK_ROWS, width).
    float* centered  # The row and one center in float32, (2, centering.width).
    double* costs  # The canonical costs of one shortlist.
    int32_t* picks  # The centers to be measured.
    int32_t* places  # Their places in the shortlist.
    int64_t measured, singles  # These count the rechecks, and the int8 distances outside panels.


cdef int64_t pack_index(ByteIndex* index, Task* task) noexcept nogil:
    """Quantize the task's range of index.stored, (k, d), into index.packed. The result is unused."""
    cdef float* centered = <float*>borrow(task, index.centering.width, 4)
    cdef double* work = <double*>borrow(task, index.stored.width, 8)
    for center in range(task.start, task.end):
        read_centered(index.stored, &index.centering, center, NULL, 1, centered, work)
        place_bytes(&index.centering, centered, index.stored.d, &index.packed, center)


cdef inline uint32_t at_most_bits(const float* values, Py_ssize_t left, float limit) noexcept nogil:
    """Return which of the next LANES values, of which only `left` may exist, are not above `limit`."""
    return ~bits(f_less(f_splat(limit), f_load(values))) & ((1 << min(LANES, left)) - 1)


cdef inline Py_ssize_t count_at_most(const float* values, Py_ssize_t count, float limit) noexcept nogil:
    """Return how many of `values`, (count,), are not above `limit`. There must be at least one value."""
    cdef Py_ssize_t last = (count - 1) // LANES * LANES, above = 0, j
    for j from 0 <= j < last by LANES:
        above += count_bits(bits(f_less(f_splat(limit), f_load(values + j))))
    return last - above + count_bits(at_most_bits(values + last, count - last, limit))


cdef float mth_least(const float* values, Py_ssize_t count, Py_ssize_t m) noexcept nogil:
    """Return a number that at least m of `values`, (count,), do not exceed, and if possible no more than m.

    It bisects the bit patterns of the positive floats, which are ordered as the floats are. Counting by
    vectors takes no branch that depends on the data.
    """
    cdef int32_t low = 0, high = 0x7f800000, middle  # These are the patterns of zero and of infinity.
    cdef Py_ssize_t within = count, below
    cdef float value
    while low < high and within > m:
        middle = low + (high - low) // 2
        memcpy(&value, &middle, 4)
        below = count_at_most(values, count, value)
        if below >= m:
            high, within = middle, below
        else:
            low = middle + 1
    memcpy(&value, &high, 4)
    return value


cdef float limit_from(
    const ByteIndex* index, const Quantized* row, const Shortlist* some, Py_ssize_t start, float bar
) noexcept nogil:
    """Return the greatest upper bound among the centers of `some` whose lower bounds are not above `bar`.

    If some.slots is NULL, the centers are consecutive from `start`.
    """
    cdef float limit = 0
    cdef Py_ssize_t j
    for j from 0 <= j < some.count by LANES:
        chosen = at_most_bits(some.lowers + j, some.count - j, bar)
        while chosen:
            place = j + lowest_bit(chosen)
            chosen &= chosen - 1
            center = index.packed.headers + (start + place if some.slots == NULL else some.slots[place])
            limit = max(limit, one_above(&index.centering, row, center, some.dots[place]))
    return limit


cdef inline void append(Shortlist* listed, int32_t slot, int32_t dot, float lower) noexcept nogil:
    listed.slots[listed.count], listed.dots[listed.count], listed.lowers[listed.count] = slot, dot, lower
    listed.count += 1


cdef inline void append_within(
    Query* query, const Quantized* row, Shortlist* listed, Shortlist span, Py_ssize_t start
) noexcept nogil:
    """Append the centers of `span`, from `start` on, that neither of the filter's bounds rules out.

    The span's lower bounds are by the triangle inequality alone. Those that pass get the other bound too.
    """
    cdef const ByteIndex* index = query.job.index
    cdef Shortlist grown = listed[0]  # The compiler knows that no store can change a local copy.
    cdef int32_t* slots = query.picks
    cdef int32_t* dots = query.places
    cdef bint often = 64 * query.m > start + QUERY_SPAN  # Too many pass for a branch to be predicted.
    cdef Py_ssize_t count = 0, j
    cdef float[LANES] lowers
    for j from 0 <= j < span.count by LANES:
        chosen = at_most_bits(span.lowers + j, span.count - j, grown.limit)
        if often or chosen:
            count += i_append(slots + count, i_count_from(start + j), chosen)
    i_store(slots + count, i_splat(start))
    for j in range(count):
        dots[j] = span.dots[slots[j] - start]
    for j from 0 <= j < count by LANES:
        lower = lower_bounds(row, listed_headers(&index.packed, slots + j), dots + j, index.centering.floor)
        f_store(lowers, lower if row.error < INFINITY else f_splat(0))
        for lane in range(min(LANES, count - j)):
            append(&grown, slots[j + lane], dots[j + lane], lowers[lane])
            grown.count -= lowers[lane] > grown.limit
    listed.count = grown.count


cdef void prune(Shortlist* listed, float limit) noexcept nogil:
    """Lower the list's limit to `limit`, and drop the centers that are beyond it."""
    cdef Shortlist kept = Shortlist(listed.slots, listed.dots, listed.lowers, 0, 0, min(listed.limit, limit))
    for place in range(listed.count):
        append(&kept, listed.slots[place], listed.dots[place], listed.lowers[place])
        kept.count -= listed.lowers[place] > kept.limit
    listed.count, listed.pruned, listed.limit = kept.count, kept.count, kept.limit


cdef double measure_between(Query* query, const Shortlist* listed, float low, float high) noexcept nogil:
    """Find the canonical costs of the listed centers with low < lower bound <= high.

    It reads query.row, and writes query.costs at those centers' places. If they are at least m, it returns a
    squared distance that m of them do not exceed.
    """
    cdef RowsView* stored = query.job.index.stored
    cdef Py_ssize_t count = 0, done
    cdef double[BLOCK_ROWS] costs
    cdef double least = INFINITY, greatest = 0
    for place in range(listed.count):
        query.picks[count], query.places[count] = listed.slots[place], place
        count += (not listed.lowers[place] <= low) & (listed.lowers[place] <= high)
    prefetch_rows(stored, 0, query.picks, min(BLOCK_ROWS, count))
    for done from 0 <= done < count by BLOCK_ROWS:
        size = min(BLOCK_ROWS, count - done)
        prefetch_rows(stored, 0, query.picks + done + size, min(BLOCK_ROWS, count - done - size))
        read_exact(stored, 0, query.picks + done, size, query.centers)
        if size == BLOCK_ROWS:
            to_block(query.centers, query.row, stored.width, L2, 1, costs, 1)
        for c in range(size):
            if size < BLOCK_ROWS:
                costs[c] = canonical(query.centers + c * stored.width, query.row, stored.width)
            query.costs[query.places[done + c]] = cost_of(costs[c], query.job.halved)
            least, greatest = min(least, costs[c]), max(greatest, costs[c])
    query.measured += count
    return least if query.m == 1 else greatest


cdef void measure_list(Query* query, Py_ssize_t row, Shortlist* listed) noexcept nogil:
    """Fill query.costs for a shortlist, and drop the centers that prove not to need them."""
    cdef float bar = mth_least(listed.lowers, listed.count, round_up(query.m, BLOCK_ROWS))
    read_exact(query.job.rows, row, NULL, 1, query.row)
    limit = max(bar, at_least(&query.job.index.centering, measure_between(query, listed, NAN, bar)))
    measure_between(query, listed, bar, limit)
    cdef Py_ssize_t kept = 0
    for place in range(listed.count):
        query.costs[kept] = query.costs[place]
        kept += not listed.lowers[place] > min(limit, listed.limit)
    prune(listed, limit)


cdef void recheck_in_float(
    Query* query, Py_ssize_t row, const Quantized* header, Shortlist* listed
) noexcept nogil:
    """Drop the listed centers that float32 shows not to be the nearest. The row must be in range."""
    cdef const ByteIndex* index = query.job.index
    cdef float* center = query.centered + index.centering.width
    read_centered(query.job.rows, &index.centering, row, NULL, 1, query.centered, query.row)
    for place in range(listed.count):
        read_centered(index.stored, &index.centering, listed.slots[place], NULL, 1, center, query.row)
        listed.lowers[place] = squared_gap(query.centered, center, index.stored.d)
    query.measured += listed.count
    prune(listed, bound_gaps(&index.centering, header, listed.lowers, listed.count))
    if listed.count > 1:  # These go on to the canonical distance, and a doubt must count only once.
        query.measured -= listed.count


cdef void keep_only_nearest(Query* query, Py_ssize_t row, Shortlist* listed) noexcept nogil:
    """Cut a shortlist that is full of near ties to its m nearest centers, by the canonical distance."""
    measure_list(query, row, listed)
    rank_places(query.costs, listed.count, query.m, query.places)
    cdef Py_ssize_t last = query.places[query.m - 1], count = listed.count
    listed.count, listed.pruned = 0, query.m
    for place in range(count):
        if not ranks_after(query.costs, place, last):
            append(listed, listed.slots[place], listed.dots[place], listed.lowers[place])


cdef inline void add_span(
    Query* query, Py_ssize_t row, const Quantized* header, Shortlist* listed, Shortlist* span,
    Py_ssize_t start,
) noexcept nogil:
    """Bound a row's distances to the centers of `span`, from `start` on, and list those within its limit."""
    cdef const ByteIndex* index = query.job.index
    cdef Py_ssize_t m = query.m, closest = 0
    cdef float bar = 0
    cdef bint is_alone = False
    if header.error < INFINITY:
        bar = bound_all(
            &index.centering, header[0], &index.packed, start, span.count, span.dots, span.lowers, False
        )
    else:  # The filter knows nothing about a row that is out of range.
        memset(span.lowers, 0, 4 * span.count)
    if bar > listed.limit:
        return
    if m == 1:
        closest = min(position_of(bar, span.lowers, span.count), span.count - 1)
        center = index.packed.headers + start + closest
        listed.limit = min(listed.limit, one_above(&index.centering, header, center, span.dots[closest]))
        is_alone = count_at_most(span.lowers, span.count, listed.limit) == 1
    elif listed.count == 0 and span.count >= m:
        listed.limit = limit_from(index, header, span, start, mth_least(span.lowers, span.count, m))
    if is_alone:
        append(listed, start + closest, span.dots[closest], span.lowers[closest])
    else:
        append_within(query, header, listed, span[0], start)
    if listed.count > min(2 * max(listed.pruned, m) + LANES, query.capacity):
        prune(listed, limit_from(index, header, listed, 0, mth_least(listed.lowers, listed.count, m)))
        if listed.count > query.capacity:
            keep_only_nearest(query, row, listed)


cdef inline void add_span_by_heads(
    Query* query, Py_ssize_t row, const int8_t* bytes, const Quantized* header, Quantized head,
    Shortlist* listed, Shortlist* span, Py_ssize_t start,
) noexcept nogil:
    """Do as `add_span` for m = 1 and a row that is in range, when the span's dot products are of heads.

    The center with the least bound sets a first limit. Those within it are measured, and set a better one.
    """
    cdef const Centering* centering = &query.job.index.centering
    cdef const ByteCenters* packed = &query.job.index.packed
    cdef int32_t* slots = query.picks
    cdef Py_ssize_t d = query.job.rows.d, count = 0, j
    cdef float least = bound_by_heads(query.job.components, head, start, span.count, span.dots, span.lowers)
    if least > listed.limit:
        return
    guess = start + min(position_of(least, span.lowers, span.count), span.count - 1)
    dot = dot_one(bytes, d, packed, guess)
    limit = min(listed.limit, one_above(centering, header, packed.headers + guess, dot))
    for j from 0 <= j < span.count by LANES:
        chosen = at_most_bits(span.lowers + j, span.count - j, max(limit, least))
        count += i_append(slots + count, i_count_from(start + j), chosen)
    query.singles += count + 1
    least = measure_listed(bytes, header[0], d, packed, centering.floor, slots, count, span.dots, span.lowers)
    best = min(position_of(least, span.lowers, count), count - 1)
    listed.limit = min(limit, one_above(centering, header, packed.headers + slots[best], span.dots[best]))
    for j from 0 <= j < count by LANES:
        chosen = at_most_bits(span.lowers + j, count - j, listed.limit)
        while chosen:
            place = j + lowest_bit(chosen)
            chosen &= chosen - 1
            append(listed, slots[place], span.dots[place], span.lowers[place])
    if listed.count > query.capacity:
        keep_only_nearest(query, row, listed)


cdef inline void open_list(
    Query* query, Py_ssize_t row, const Quantized* header, Shortlist* listed, Py_ssize_t start
) noexcept nogil:
    """Empty a row's shortlist. If the row is not finite, all centers tie, so list the first m for good."""
    listed.count, listed.pruned, listed.limit = 0, 0, INFINITY
    if not header.error < INFINITY:
        read_validated(query.job.rows, row, 1, query.row)
        if not squared_length(query.row, query.job.rows.width) < INFINITY:
            listed.count, listed.limit = query.m, -1
            for place in range(query.m):
                listed.slots[place], listed.lowers[place] = start + place, -1


cdef inline void close_list(
    Query* query, Py_ssize_t row, const Quantized* header, Shortlist* listed, Py_ssize_t out
) noexcept nogil:
    """Rank a row's finished shortlist, and write the result to row `out` of the job's ranking."""
    cdef Nearest* ranking = &query.job.ranking
    if ranking.costs != NULL:
        measure_list(query, row, listed)
        keep_nearest(ranking, out, query.costs, listed.slots, listed.count)
        finish_ranking(ranking, out, 1)
        return
    if listed.count > 1:
        prune(listed, INFINITY)
    if listed.count > 1 and header.error < INFINITY:
        recheck_in_float(query, row, header, listed)
    if listed.count > 1:
        keep_only_nearest(query, row, listed)
    ranking.centers[out] = listed.slots[0]


cdef int64_t answer_queries(QueryJob* job, Task* task) noexcept nogil:
    """Rank one part of the centers for one stripe of rows, and return the number of distances rechecked.

    It reads job.rows, job.index and job.components, and adds to job.singles. Row r's result goes to row
    r * n_parts + part of job.ranking. Each part must have at least m centers.
    """
    cdef ByteIndex* index = job.index
    cdef Py_ssize_t k = index.stored.n, d = job.rows.d, width = index.packed.width, m = job.ranking.count
    cdef Py_ssize_t stripe = task.index // job.n_parts, part = task.index % job.n_parts, first, start
    cdef Py_ssize_t first_row = stripe * job.stripes.length, n_rows = stripe_length(&job.stripes, stripe)
    cdef Py_ssize_t first_slot = k * part // job.n_parts // PANEL * PANEL
    cdef Py_ssize_t end = k * (part + 1) // job.n_parts // PANEL * PANEL if part + 1 < job.n_parts else k
    cdef Query query = Query(job, m, 4 * m + QUERY_SPAN // 4, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0)
    cdef Py_ssize_t room = min(k, query.capacity + QUERY_SPAN) + MAX_LANES
    cdef Py_ssize_t size = max(1, min(n_rows, QUERY_ROWS, MAX_LISTED // room))
    cdef Py_ssize_t stride = round_up(min(k, QUERY_SPAN), 2 * MAX_LANES) + MAX_LANES
    cdef int32_t* dots = <int32_t*>borrow(task, round_up(size, PANEL_ROWS) * stride, 4)
    cdef int32_t* entries = <int32_t*>borrow(task, 3 * size * room, 4)
    cdef int8_t* bytes = <int8_t*>borrow(task, size, width)
    cdef Shortlist span = Shortlist(NULL, NULL, <float*>borrow(task, stride, 4), 0, 0, 0)
    cdef const int8_t* rows[QUERY_ROWS]
    cdef Quantized[QUERY_ROWS] headers
    cdef Shortlist[QUERY_ROWS] lists
    cdef int32_t[QUERY_ROWS] picks
    cdef HeadBlock heads
    cdef bint by_heads
    if job.components != NULL:
        make_room_for_heads(&heads, job.components, task)
    query.row = <double*>borrow(task, (1 + BLOCK_ROWS) * job.rows.width + room, 8)
    query.centers = query.row + job.rows.width
    query.costs = query.centers + BLOCK_ROWS * job.rows.width
    query.centered = <float*>borrow(task, 2 * index.centering.width, 4)
    query.picks = <int32_t*>borrow(task, 2 * room, 4)
    query.places = query.picks + room
    for first from first_row <= first < first_row + n_rows by size:
        count = count_up(picks, min(size, first_row + n_rows - first))
        quantize_rows(job.rows, &index.centering, first, picks, count, bytes, width, headers, task)
        by_heads = job.components != NULL
        for i in range(count):
            by_heads &= headers[i].error < INFINITY
            rows[i], lists[i].slots = bytes + i * width, entries + 3 * i * room
            lists[i].dots, lists[i].lowers = lists[i].slots + room, <float*>(lists[i].slots + 2 * room)
            open_list(&query, first + i, headers + i, lists + i, first_slot)
        if by_heads:
            project_rows(job.components, rows, headers, count, &heads)
        for start from first_slot <= start < end by QUERY_SPAN:
            span.count, stop = min(QUERY_SPAN, end - start), min(start + QUERY_SPAN, end)
            if by_heads:
                dot_block(
                    heads.rows, count, job.components.count, &job.components.heads, start, stop, dots, stride
                )
            else:
                dot_block(rows, count, d, &index.packed, start, stop, dots, stride)
            for i in range(count):
                span.dots = dots + i * stride
                if by_heads:
                    add_span_by_heads(
                        &query, first + i, rows[i], headers + i, heads.headers[i], lists + i, &span, start
                    )
                else:
                    add_span(&query, first + i, headers + i, lists + i, &span, start)
            stop_if_cancelled(task)
        for i in range(count):
            close_list(&query, first + i, headers + i, lists + i, (first + i) * job.n_parts + part)
    add_atomically(&job.singles, query.singles)
    return query.measured
