"""Yinyang's bounds, by which the int8 filter skips groups of centers.

They serve few centers, or too little memory for elkan.pxi. The centers are split into groups that lie
close together (Ding and others, "Yinyang k-means", 2015). Each row keeps an upper bound on the distance to
its own center. For each group it keeps a lower bound on the distances to that group's centers, its own center
aside. By the triangle inequality, a center's move changes a distance by no more than the length of the move,
its drift. So the bounds stay true if the upper one grows by the own center's drift, and each lower one
shrinks by the largest drift in its group.

Rows are taken a chunk at a time, and each chunk goes through four steps:

  1. The bounds are loosened. A row whose upper bound is below all its lower bounds keeps its label.
  2. Any other row is measured against its old center, which may tighten its upper bound. It is queued for
     each group whose lower bound is not above that. A row without bounds is queued for every group.
  3. Each group is measured against its queue by byte_filter.pxi. A center whose lower bound is below the
     row's upper bound becomes a candidate. The least lower bound of the rest is the group's new bound.
  4. candidates.pxi chooses among the candidates.
"""
# Needs: assign/byte_dots.pxi, assign/byte_filter.pxi, assign/candidates.pxi, assign/centering.pxi,
#   rows/prefetch.pxi.

cdef enum:
    SPAN = 256  # This many centers are filtered together, so that their bounds stay in the L1 cache.


cdef inline float bound_span(
    const Chunk* chunk, Py_ssize_t i, Py_ssize_t start, Py_ssize_t count, const int32_t* dots, float* lowers
) noexcept nogil:
    """Write row i's lower bounds for the `count` slots from `start` to `lowers`, and return the least.

    `dots` and `lowers` are (SPAN,). The row's old center is already a candidate, so its bound is set to
    infinity, which keeps it from being added again.
    """
    cdef ByteCenters packed = chunk.job.packed  # The compiler knows that no store can change local copies.
    cdef Quantized row = chunk.headers[i]
    cdef vi own = i_splat(chunk.candidates[i].own)
    cdef vf least = f_splat(INFINITY)
    cdef Py_ssize_t j
    for j from 0 <= j < count by LANES:
        centers = headers_at(&packed, start + j)
        lower = by_triangle(&row, centers, products_of(&row, centers, dots + j))
        lower = f_select(i_equal(i_count_from(start + j), own), f_splat(INFINITY), lower)
        f_store(lowers + j, lower)
        least = f_min(least, lower)
    return f_least(least)


cdef float find_candidates(
    Chunk* chunk, Py_ssize_t i, Py_ssize_t start, Py_ssize_t count, const int32_t* dots, const float* lowers,
    float least,
) noexcept nogil:
    """Add the centers of a span that may be nearest to row i, and return a lower bound for the others.

    The span is `count` slots from `start`. `dots` and `lowers`, both (SPAN,), are the row's results from
    `bound_span`, and `least` is the minimum of `lowers`. Where those bounds from the triangle inequality
    do not rule a center out, the Cauchy-Schwarz bound is tried as well.
    """
    cdef ByteScan* job = chunk.job
    cdef Candidates* candidates = chunk.candidates + i
    cdef Py_ssize_t closest = position_of(least, lowers, count), j, place
    cdef vf others = f_splat(INFINITY)
    cdef float[LANES] sharper
    cdef uint32_t rivals
    if closest >= count:  # The least bound is that of a padding slot, so there is no center to add.
        return least
    # The center with the least bound goes first, since its upper bound rules out most of the rest.
    add_candidate(chunk, i, start + closest, dots[closest], least)
    for j from 0 <= j < count by LANES:
        lower = f_select(i_equal(i_count_from(j), i_splat(closest)), f_splat(INFINITY), f_load(lowers + j))
        if bits(f_less(lower, f_splat(candidates.upper))):
            centers = headers_at(&job.packed, start + j)
            products = products_of(chunk.headers + i, centers, dots + j)
            lower = f_max(by_cauchy(chunk.headers + i, centers, products, job.scan.centering.floor), lower)
            within = f_less(lower, f_splat(candidates.upper))
            rivals = bits(within) & ((1 << min(LANES, count - j)) - 1)
            f_store(sharper, lower)
            lower = f_select(within, f_splat(INFINITY), lower)
            while rivals:
                place = lowest_bit(rivals)
                rivals &= rivals - 1
                add_candidate(chunk, i, start + j + place, dots[j + place], sharper[place])
        others = f_min(others, lower)
    return f_least(others)


cdef void filter_span(
    Chunk* chunk, const int32_t* queue, Py_ssize_t count, Py_ssize_t group, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    """Measure the rows in `queue`, (count,), against the slots from `start` to `end` of one group.

    There are at most PANEL_ROWS rows and SPAN slots. It updates the rows' candidates and the group's
    bounds.
    """
    cdef ByteScan* job = chunk.job
    cdef const int8_t* rows[PANEL_ROWS]
    cdef int32_t[PANEL_ROWS * SPAN] dots
    cdef float[SPAN] lowers
    for r in range(count):
        rows[r] = chunk.bytes + queue[r] * job.cache.width
    dot_block(rows, count, job.scan.rows.d, &job.packed, start, end, dots, SPAN)
    for r in range(count):
        least = bound_span(chunk, queue[r], start, end - start, dots + r * SPAN, lowers)
        if least < chunk.candidates[queue[r]].upper:
            least = find_candidates(chunk, queue[r], start, end - start, dots + r * SPAN, lowers, least)
        bound = chunk.lower + queue[r] * job.n_groups + group
        bound[0] = min(bound[0], least)


cdef void filter_group(Chunk* chunk, Py_ssize_t group, Task* task) noexcept nogil:
    """Measure all the rows in a group's queue against that group, a span at a time. This is step 3."""
    cdef const int32_t* queue = chunk.queues + group * chunk.size
    cdef Py_ssize_t length = chunk.queue_lengths[group], first = group * chunk.job.group_slots, start, done
    cdef Py_ssize_t end = min(first + chunk.job.group_slots, chunk.job.scan.centers.k)
    for start from first <= start < end by SPAN:
        rechecked = chunk.rechecked
        for done from 0 <= done < length by PANEL_ROWS:
            filter_span(
                chunk, queue + done, min(PANEL_ROWS, length - done), group, start, min(start + SPAN, end)
            )
        if chunk.rechecked - rechecked > length:  # Tied centers can make a task far slower than planned.
            stop_if_cancelled(task)
    chunk.pairs += length * (end - first)


cdef inline float loosen_groups(float* lower, const float* drifts, Py_ssize_t count) noexcept nogil:
    """Subtract each group's drift from a row's bound for it, and return the least bound. Both are
    (count,).
    """
    cdef Py_ssize_t g, whole = count - count % LANES
    cdef vf lanes = f_splat(INFINITY)
    cdef float least
    for g from 0 <= g < whole by LANES:
        bounds = (f_load(lower + g) - f_load(drifts + g)) * f_splat(DOWNWARD)
        f_store(lower + g, bounds)
        lanes = f_min(lanes, bounds)
    least = f_least(lanes) if whole else INFINITY
    for g in range(whole, count):
        lower[g] = (lower[g] - drifts[g]) * DOWNWARD
        least = min(least, lower[g])
    return least


cdef Py_ssize_t find_unsettled(Chunk* chunk, Py_ssize_t count, int32_t* picks) noexcept nogil:
    """Do step 1 for `count` rows. List those in doubt in `picks`, (count,), and return how many there are.

    If there are no bounds from an earlier pass, every row is in doubt.
    """
    cdef ByteScan* job = chunk.job
    cdef Scan* scan = &job.scan
    cdef Py_ssize_t found = 0
    cdef float least
    for i in range(count):
        picks[found], row = i, chunk.first + i
        if scan.before == NULL:
            found += 1
            continue
        scan.labels[row] = scan.before[row]
        scan.upper[row] = (scan.upper[row] + scan.drifts[scan.before[row]]) * UPWARD
        least = loosen_groups(chunk.lower + i * job.n_groups, job.group_drifts, job.n_groups)
        found += not scan.upper[row] < least
    return found


cdef inline void start_search(Chunk* chunk, Py_ssize_t i) noexcept nogil:
    """Do step 2: measure row i against its old center, and queue it for the groups that may beat that.

    Those groups' bounds are reset to infinity, for step 3 to rebuild. A row that is out of range gets no
    candidates and joins no queue.
    """
    cdef ByteScan* job = chunk.job
    cdef Candidates* candidates = chunk.candidates + i
    cdef float* lower = chunk.lower + i * job.n_groups
    cdef Py_ssize_t g
    cdef uint32_t due
    candidates.upper, candidates.own, candidates.count = INFINITY, -1, 0
    if not chunk.headers[i].error < INFINITY:
        memset(lower, 0, job.n_groups * 4)
        return
    if job.scan.before != NULL:
        candidates.upper = job.scan.upper[chunk.first + i]
        candidates.own = job.slot_of[job.scan.before[chunk.first + i]]
        dot = dot_one(chunk.bytes + i * job.cache.width, job.scan.rows.d, &job.packed, candidates.own)
        add_candidate(
            chunk, i, candidates.own, dot,
            one_below(chunk.headers + i, job.packed.headers + candidates.own, dot),
        )
        chunk.pairs += 1
    for g from 0 <= g < job.n_groups by LANES:
        due = (1 << min(LANES, job.n_groups - g)) - 1
        if job.scan.before != NULL:
            bounds = f_load_first(lower + g, min(LANES, job.n_groups - g))
            due &= ~bits(f_less(f_splat(candidates.upper), bounds))
        while due:
            group = g + lowest_bit(due)
            due &= due - 1
            lower[group] = INFINITY
            chunk.queues[group * chunk.size + chunk.queue_lengths[group]] = i
            chunk.queue_lengths[group] += 1


cdef Py_ssize_t search_groups(Chunk* chunk, Py_ssize_t count, Task* task) noexcept nogil:
    """Do steps 1 to 3 for the chunk's `count` rows, and return how many it left in chunk.picks."""
    cdef ByteScan* job = chunk.job
    cdef Py_ssize_t width = job.cache.width, lead = 1 + LEAD_BYTES // width
    chunk.lower = job.scan.lower + chunk.first * job.n_groups
    found = find_unsettled(chunk, count, chunk.picks)
    quantize_picks(chunk, found, task)
    memset(chunk.queue_lengths, 0, job.n_groups * 4)
    for p in range(found):
        if job.cache.filled and p + lead < found:
            prefetch_bytes(chunk.bytes + chunk.picks[p + lead] * width, width)
        start_search(chunk, chunk.picks[p])
    for group in range(job.n_groups):
        filter_group(chunk, group, task)
    return found
