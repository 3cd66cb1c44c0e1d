"""One pass that labels rows with the int8 filter, using Yinyang's bounds to skip groups of centers.

The centers are split into groups that lie close together (Ding and others, "Yinyang k-means", 2015). Each
row keeps an upper bound on the distance to its own center. For each group it keeps a lower bound on the
distances to that group's centers, its own center aside. By the triangle inequality, a center's move
changes a distance by no more than the length of the move, its drift. So the bounds stay true if the upper
one grows by the own center's drift, and each lower one shrinks by the largest drift in its group.

Rows are taken a chunk at a time, and each chunk goes through four steps:

  1. The bounds are loosened. A row whose upper bound is below all its lower bounds keeps its label.
  2. Any other row is measured against its old center, which may tighten its upper bound. It is queued for
     each group whose lower bound is not above that. A row without bounds is queued for every group.
  3. Each group is measured against its queue by byte_filter.pxi. A center whose lower bound is below the
     row's upper bound becomes a candidate. The least lower bound of the rest is the group's new bound.
  4. If a row has several candidates left, the canonical distance decides, and the losers go back into
     their groups' bounds.

Throughout, `i` is a row's index within its chunk.
"""
# Needs: assign/byte_filter.pxi, assign/centering.pxi, assign/checks.pxi, distance/canonical.pxi,
#   rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    CHUNK_BYTES = 458752  # A chunk has at most this many bytes of rows, so that it stays in the L2 cache.
    SPAN = 256  # This many centers are filtered together, so that their bounds stay in the L1 cache.
    MAX_CANDIDATES = 14  # With this many, a Candidates struct is about the size of two cache lines.

cdef struct Candidates:
    # These are the centers that may still be one row's nearest, with a lower bound for each.
    float upper  # This is an upper bound on the distance to the nearest center.
    int32_t own  # This is the slot of the old label, which is a candidate from the start, or else -1.
    int32_t count
    int32_t[MAX_CANDIDATES] slots
    float[MAX_CANDIDATES] lowers

cdef struct Chunk:
    ByteScan* job
    Py_ssize_t first, size  # These are the chunk's first row, and the most rows that it can hold.
    const int8_t* bytes  # The quantized rows, (size, cache.width).
    const Quantized* headers  # Their steps, lengths and errors, (size,).
    Candidates* candidates  # Each row's candidates, (size,).
    float* lower  # The groups' lower bounds, (size, n_groups).
    int32_t* queues  # The rows to measure against each group, (n_groups, size).
    int32_t* queue_lengths  # The number of rows in each queue, (n_groups,).
    double* exact  # One row in float64, (rows.width,).
    int64_t pairs, rechecked  # These count the int8 distances and the canonical ones.


cdef inline void drop_candidate(Chunk* chunk, Py_ssize_t i, int32_t slot, float lower) noexcept nogil:
    """Make the bound of the slot's group cover a candidate that has lost, whose own bound is `lower`."""
    cdef float* bound = chunk.lower + i * chunk.job.n_groups + slot // <int32_t>chunk.job.group_slots
    bound[0] = min(bound[0], lower)


cdef inline void drop_beaten(Chunk* chunk, Py_ssize_t i) noexcept nogil:
    """Remove row i's candidates whose lower bounds are above its upper bound."""
    cdef Candidates* candidates = chunk.candidates + i
    cdef int32_t kept = 0
    for c in range(candidates.count):
        if candidates.lowers[c] > candidates.upper:
            drop_candidate(chunk, i, candidates.slots[c], candidates.lowers[c])
        else:
            candidates.slots[kept], candidates.lowers[kept] = candidates.slots[c], candidates.lowers[c]
            kept += 1
    candidates.count = kept


cdef void recheck_candidates(Chunk* chunk, Py_ssize_t i) noexcept nogil:
    """Keep only row i's nearest candidate, by the canonical distance. Ties go to the lowest center."""
    cdef ByteScan* job = chunk.job
    cdef Candidates* candidates = chunk.candidates + i
    cdef int32_t winner = 0
    cdef double least = INFINITY
    read_exact(job.scan.rows, chunk.first + i, NULL, 1, chunk.exact)
    for c in range(candidates.count):
        if candidates.lowers[c] > candidates.upper:
            continue
        center = job.center_in[candidates.slots[c]]
        squared = to_center(chunk.exact, &job.scan.centers, center)
        candidates.lowers[c] = at_most(&job.scan.centering, squared)
        chunk.rechecked += 1
        if squared < least or squared == least and center < job.center_in[candidates.slots[winner]]:
            winner, least = c, squared
            candidates.upper = min(candidates.upper, at_least(&job.scan.centering, squared))
    for c in range(candidates.count):
        if c != winner:
            drop_candidate(chunk, i, candidates.slots[c], candidates.lowers[c])
    candidates.slots[0], candidates.lowers[0] = candidates.slots[winner], candidates.lowers[winner]
    candidates.count = 1


cdef inline void add_candidate(
    Chunk* chunk, Py_ssize_t i, int32_t slot, int32_t dot, float lower
) noexcept nogil:
    """Add the center in `slot` to row i's candidates, and tighten the row's upper bound with it.

    `dot` is their integer dot product, and `lower` a lower bound on their distance. A full list first
    loses its beaten candidates. If it is then still over half full, the canonical distance cuts it to one.
    """
    cdef Candidates* candidates = chunk.candidates + i
    cdef float product = product_of(chunk.headers + i, &chunk.job.packed, slot, dot)
    cdef float upper = one_above(
        &chunk.job.scan.centering, chunk.headers + i, &chunk.job.packed, slot, product
    )
    if candidates.count == MAX_CANDIDATES:
        drop_beaten(chunk, i)
        if candidates.count > MAX_CANDIDATES // 2:
            recheck_candidates(chunk, i)
    candidates.slots[candidates.count], candidates.lowers[candidates.count] = slot, lower
    candidates.count += 1
    candidates.upper = min(candidates.upper, upper)


cdef struct RowPanel:
    # These rows are measured against a span together. If there are too few, the last one is repeated.
    const int8_t* bytes[PANEL_ROWS]
    Quantized[PANEL_ROWS] headers  # These are copies, so the compiler knows that no store changes them.
    int32_t[PANEL_ROWS] own_slots
    vf[PANEL_ROWS] least_bounds  # These are the least lower bounds so far, lane by lane.


cdef inline void bound_panel(
    RowPanel* rows, const ByteCenters* packed, Py_ssize_t slot, Py_ssize_t quads, int vectors, int32_t* dots,
    float* lowers,
) noexcept nogil:
    """Compute the rows' dot products with the panel that starts at `slot`, and the lower bounds they give.

    The results fill vectors * LANES columns of `dots` and `lowers`, both (PANEL_ROWS, SPAN). A row's old
    center is already a candidate, so its bound is set to infinity, which keeps it from being added again.
    """
    cdef Py_ssize_t lane
    dot_panel(rows.bytes, packed.panels + 4 * slot * quads, quads, dots, SPAN, vectors)
    for r in range(PANEL_ROWS):
        for lane from 0 <= lane < vectors * LANES by LANES:
            lower = products_of(rows.headers + r, packed, slot + lane, dots + r * SPAN + lane)
            lower = by_triangle(rows.headers + r, packed, slot + lane, lower)
            lower = f_select(
                i_equal(i_count_from(slot + lane), i_splat(rows.own_slots[r])), f_splat(INFINITY), lower
            )
            f_store(lowers + r * SPAN + lane, lower)
            rows.least_bounds[r] = f_min(rows.least_bounds[r], lower)


cdef inline Py_ssize_t position_of(float value, const float* values, Py_ssize_t count) noexcept nogil:
    """Return an index at which `values`, padded to whole vectors, holds its minimum, `value`.

    It uses no branch that depends on the data, since the processor could not predict one.
    """
    cdef vf place = f_splat(count)
    cdef Py_ssize_t j
    for j from 0 <= j < count by LANES:
        place = f_select(f_less(f_splat(value), f_load(values + j)), place, f_from_ints(i_count_from(j)))
    return <Py_ssize_t>f_least(place)


cdef float find_candidates(
    Chunk* chunk, Py_ssize_t i, Py_ssize_t start, Py_ssize_t count, const int32_t* dots, const float* lowers,
    float least,
) noexcept nogil:
    """Add the centers of a span that may be nearest to row i, and return a lower bound for the others.

    The span is `count` slots from `start`. `dots` and `lowers`, both (SPAN,), are the row's results from
    `bound_panel`, and `least` is the minimum of `lowers`. Where those bounds from the triangle inequality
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
            bound = products_of(chunk.headers + i, &job.packed, start + j, dots + j)
            bound = by_cauchy(&job.scan.centering, chunk.headers + i, &job.packed, start + j, bound)
            lower = f_max(bound, lower)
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
    cdef Py_ssize_t quads = job.cache.width // 4, slot, i
    cdef ByteCenters packed = job.packed
    cdef RowPanel rows
    cdef int32_t[PANEL_ROWS * SPAN] dots
    cdef float[PANEL_ROWS * SPAN] lowers
    cdef float least
    for r in range(PANEL_ROWS):
        i = queue[min(r, count - 1)]
        rows.bytes[r], rows.headers[r] = chunk.bytes + i * job.cache.width, chunk.headers[i]
        rows.own_slots[r], rows.least_bounds[r] = chunk.candidates[i].own, f_splat(INFINITY)
    for slot from start <= slot < end by PANEL:
        if end - slot > LANES:
            bound_panel(&rows, &packed, slot, quads, 2, dots + slot - start, lowers + slot - start)
        else:
            bound_panel(&rows, &packed, slot, quads, 1, dots + slot - start, lowers + slot - start)
    for r in range(count):
        least = f_least(rows.least_bounds[r])
        if least < chunk.candidates[queue[r]].upper:
            least = find_candidates(
                chunk, queue[r], start, end - start, dots + r * SPAN, lowers + r * SPAN, least
            )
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
    cdef float product
    candidates.upper, candidates.own, candidates.count = INFINITY, -1, 0
    if not chunk.headers[i].error < INFINITY:
        return
    if job.scan.before != NULL:
        candidates.upper = job.scan.upper[chunk.first + i]
        candidates.own = job.slot_of[job.scan.before[chunk.first + i]]
        dot = dot_one(chunk.bytes + i * job.cache.width, &job.packed, candidates.own)
        product = product_of(chunk.headers + i, &job.packed, candidates.own, dot)
        add_candidate(
            chunk, i, candidates.own, dot, one_below(chunk.headers + i, &job.packed, candidates.own, product)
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


cdef void finish_searches(Chunk* chunk, int32_t* picks, Py_ssize_t count) noexcept nogil:
    """Do step 4 for the `count` picked rows, and store their labels and upper bounds."""
    cdef Scan* scan = &chunk.job.scan
    cdef Py_ssize_t i, n_open = 0, lead = scan.rows.lead
    cdef int32_t* still_open = chunk.queues
    for p in range(count):
        if chunk.candidates[picks[p]].count > 1:
            drop_beaten(chunk, picks[p])
            still_open[n_open] = picks[p]
            n_open += chunk.candidates[picks[p]].count > 1
    prefetch_rows(scan.rows, chunk.first, still_open, min(lead, n_open))
    for p in range(n_open):
        prefetch_rows(scan.rows, chunk.first, still_open + p + lead, p + lead < n_open)
        recheck_candidates(chunk, still_open[p])
    for p in range(count):
        i = picks[p]
        candidates = chunk.candidates + i
        if candidates.count == 1:
            scan.labels[chunk.first + i] = chunk.job.center_in[candidates.slots[0]]
        else:  # A row that is out of range has no candidates, so it is labeled by brute force.
            read_exact(scan.rows, chunk.first + i, NULL, 1, chunk.exact)
            scan.labels[chunk.first + i] = nearest_exactly(scan.rows, chunk.exact, &scan.centers)
            memset(chunk.lower + i * chunk.job.n_groups, 0, chunk.job.n_groups * 4)
        if scan.upper != NULL:
            scan.upper[chunk.first + i] = candidates.upper


cdef int64_t byte_scan(ByteScan* job, Task* task) noexcept nogil:
    """Label the task's stripe of rows, and return how many int8 distances that took.

    It reads scan.rows, scan.centers, `packed`, scan.before, (n,), scan.drifts, (k,), and `group_drifts`,
    (n_groups,). It writes the stripe's part of scan.labels, (n,), and updates that of scan.upper, (n,),
    and scan.lower, (n, n_groups), if they are kept. If there is a cache, it reads it, or else fills it if
    it is not filled yet. It adds its counts to scan.examined and scan.rechecked.
    """
    cdef Scan* scan = &job.scan
    cdef ByteRows* cache = &job.cache
    cdef Py_ssize_t length = task.length, done
    cdef Py_ssize_t size = min(length, max(PANEL_ROWS, min(1024, CHUNK_BYTES // cache.width)))
    cdef Py_ssize_t lead = 1 + LEAD_BYTES // cache.width
    cdef bint kept = cache.bytes != NULL, bounded = scan.upper != NULL
    cdef int8_t* rounded = <int8_t*>borrow(task, 0 if kept else size, cache.width)
    cdef Quantized* headers = <Quantized*>borrow(task, size, sizeof(Quantized))
    cdef int32_t* picks = <int32_t*>borrow(task, size, 4)
    cdef Chunk chunk
    chunk.job, chunk.size, chunk.pairs, chunk.rechecked = job, size, 0, 0
    chunk.candidates = <Candidates*>borrow(task, size, sizeof(Candidates))
    chunk.lower = <float*>borrow(task, 0 if bounded else size * job.n_groups, 4)
    chunk.queues = <int32_t*>borrow(task, size * job.n_groups, 4)
    chunk.queue_lengths = <int32_t*>borrow(task, job.n_groups, 4)
    chunk.exact = <double*>borrow(task, scan.rows.width, 8)
    for done from 0 <= done < length by size:
        chunk.first, count = task.start + done, min(size, length - done)
        if bounded:
            chunk.lower = scan.lower + chunk.first * job.n_groups
        if kept:
            rounded, headers = cache.bytes + chunk.first * cache.width, cache.headers + chunk.first
        chunk.bytes, chunk.headers = rounded, headers
        found = find_unsettled(&chunk, count, picks)
        if not cache.filled:
            quantize_rows(
                scan.rows, &scan.centering, chunk.first, picks, found, rounded, cache.width, headers, task
            )
        memset(chunk.queue_lengths, 0, job.n_groups * 4)
        for p in range(found):
            if cache.filled and p + lead < found:
                prefetch_bytes(rounded + picks[p + lead] * cache.width, cache.width)
            start_search(&chunk, picks[p])
        for p in range(job.n_groups):
            filter_group(&chunk, p, task)
        stop_if_cancelled(task)
        finish_searches(&chunk, picks, found)
        add_atomically(&scan.examined, found)
    add_atomically(&scan.rechecked, chunk.rechecked)
    check_assignment(scan, job.slot_of, job.group_slots, job.n_groups, task)
    return chunk.pairs
