"""Elkan's bounds, by which the int8 filter skips single centers.

Each row keeps an upper bound on the distance to its own center, and a lower bound for every center (Elkan,
"Using the triangle inequality to accelerate k-means", 2003). pair_codes.pxi holds each in a byte. A group's
bound is that of its nearest and most restless centers, so on embeddings these prune far more than Yinyang's.

In each pass, a row's bounds are loosened by the drifts. If only its own center is due, it keeps its label.
Otherwise it is measured against that center, which may tighten its upper bound, and then against each center
that is still due. If those are many, it is quicker to measure it against all centers, in a block with other
such rows. That also renews its scale.

Slot c holds center c. Throughout, `i` is a row's index within its chunk.
"""
# Needs: assign/byte_dots.pxi, assign/byte_filter.pxi, assign/candidates.pxi, assign/centering.pxi,
#   assign/pair_codes.pxi, rows/prefetch.pxi.

cdef enum:
    BATCH_ROWS = 8  # The bytes and codes of two such batches should fit the L1 cache.
    FULL_ROWS = 32  # This many rows meet each panel together. Their dot products should fit the L2 cache.

cdef struct PairSearch:
    DueSet* sets  # Scratch space for `list_due`.
    int32_t* slots  # The centers that are due for one row, (stride,).
    float* lowers  # One row's lower bounds, (stride,).
    int32_t* dots  # (FULL_ROWS, stride).
    Py_ssize_t stride
    int32_t[FULL_ROWS] waiting  # These rows are to be measured against all centers.
    Py_ssize_t n_waiting
    int64_t singles


cdef inline void take_candidates(
    Chunk* chunk, Py_ssize_t i, const int32_t* slots, const int32_t* dots, const float* lowers,
    Py_ssize_t count, Py_ssize_t closest,
) noexcept nogil:
    """Make candidates of the measured centers that may be nearest to row i, apart from that at `closest`.

    The arrays are (count,), padded to whole vectors. If `slots` is NULL, they cover all centers.
    """
    cdef Py_ssize_t j, place
    cdef uint32_t rivals
    for j from 0 <= j < count by LANES:
        rivals = bits(f_less(f_load(lowers + j), f_splat(chunk.candidates[i].upper)))
        while rivals:
            place = j + lowest_bit(rivals)
            rivals &= rivals - 1
            if place != closest and place < count:
                add_candidate(chunk, i, place if slots == NULL else slots[place], dots[place], lowers[place])


cdef inline float code_span(const float* lowers, Py_ssize_t k, float upper, float error) noexcept nogil:
    """Return the range of distances that a row's codes should cover, given its bounds `lowers`, (k,).

    It should reach most centers, so that they are not soon due again. But a wide range means coarse steps,
    so distant centers count for little. Steps far finer than the row's own `error` would gain nothing.
    """
    cdef vf total = f_splat(0), distant = f_splat(3 * upper)
    cdef Py_ssize_t j
    for j from 0 <= j < k by LANES:
        total = total + f_min(f_load(lowers + j), distant)
    return max(f_sum(total) / round_up(k, LANES) - upper, 32 * error)


cdef void measure_waiting(Chunk* chunk, PairSearch* search) noexcept nogil:
    """Measure the waiting rows against all centers, and give them new scales, codes and candidates."""
    cdef ByteScan* job = chunk.job
    cdef Py_ssize_t k = job.scan.centers.k, j
    cdef const int8_t* rows[FULL_ROWS]
    cdef float* lowers = search.lowers
    for r in range(search.n_waiting):
        rows[r] = chunk.bytes + search.waiting[r] * job.cache.width
    dot_block(rows, search.n_waiting, job.scan.rows.d, &job.packed, 0, k, search.dots, search.stride)
    for r in range(search.n_waiting):
        i, dots = search.waiting[r], search.dots + r * search.stride
        least = bound_all(&job.scan.centering, chunk.headers[i], &job.packed, 0, k, dots, lowers, True)
        closest = min(position_of(least, lowers, k), k - 1)
        add_candidate(chunk, i, closest, dots[closest], lowers[closest])
        upper = chunk.candidates[i].upper
        scale = scale_for(upper, code_span(lowers, k, upper, chunk.headers[i].error))
        job.pairs.scales[chunk.first + i] = scale
        codes = job.pairs.codes + (chunk.first + i) * job.pairs.width
        for j from 0 <= j < k by LANES:
            i_store_bytes(codes + j, codes_of(scale, f_load(lowers + j)))
        memset(codes + k, MAX_CODE, job.pairs.width - k)
        take_candidates(chunk, i, NULL, dots, lowers, k, closest)
    chunk.pairs += search.n_waiting * k
    search.n_waiting = 0


cdef inline void measure_due(Chunk* chunk, PairSearch* search, Py_ssize_t i, Py_ssize_t count) noexcept nogil:
    """Measure row i against the `count` centers in search.slots, and give it codes and candidates.

    Its own center is among them, and stays the only candidate if no other comes within its upper bound.
    """
    cdef ByteScan* job = chunk.job
    cdef PairScale scale = job.pairs.scales[chunk.first + i]
    cdef uint8_t* codes = job.pairs.codes + (chunk.first + i) * job.pairs.width
    cdef int32_t* slots = search.slots
    cdef int32_t* dots = search.dots
    cdef int32_t* new_codes = search.dots + search.stride
    cdef float* lowers = search.lowers
    cdef vf upper = f_splat(chunk.candidates[i].upper)
    cdef Py_ssize_t n_within = 0, j
    cdef float least = measure_listed(
        chunk.bytes + i * job.cache.width, chunk.headers[i], job.scan.rows.d, &job.packed,
        job.scan.centering.floor, slots, count, dots, lowers,
    )
    for j from 0 <= j < count by LANES:
        i_store(new_codes + j, codes_of(scale, f_load(lowers + j)))
        n_within += count_bits(bits(f_less(f_load(lowers + j), upper)))
    for j in range(count):
        codes[slots[j]] = max(codes[slots[j]], <uint8_t>new_codes[j])
    search.singles += count
    if n_within > 1:
        closest = min(position_of(least, lowers, count), count - 1)
        chunk.candidates[i].count = 0
        add_candidate(chunk, i, slots[closest], dots[closest], lowers[closest])
        take_candidates(chunk, i, slots, dots, lowers, count, closest)


cdef inline void tighten(Chunk* chunk, Py_ssize_t i) noexcept nogil:
    """Measure row i against its old center, which may lower its upper bound."""
    cdef ByteScan* job = chunk.job
    cdef Candidates* candidates = chunk.candidates + i
    cdef int32_t own = job.scan.before[chunk.first + i]
    cdef int32_t dot = dot_one(chunk.bytes + i * job.cache.width, job.scan.rows.d, &job.packed, own)
    cdef float upper = one_above(&job.scan.centering, chunk.headers + i, job.packed.headers + own, dot)
    candidates.upper = min(upper, job.scan.upper[chunk.first + i])
    candidates.slots[0], candidates.count = own, 1


cdef inline void search_row(Chunk* chunk, PairSearch* search, Py_ssize_t i) noexcept nogil:
    """Find the candidates of a row that its bounds did not settle, or make it wait for a full block.

    A row that is out of range gets no candidates, and all its centers stay due.
    """
    cdef PairBounds* pairs = &chunk.job.pairs
    cdef Py_ssize_t row = chunk.first + i
    cdef bint in_range = chunk.headers[i].error < INFINITY
    if in_range and chunk.job.scan.before != NULL:
        count = list_due(pairs, row, chunk.candidates[i].upper, search.sets, search.slots)
        if count <= pairs.max_singles:
            if count > 1:
                measure_due(chunk, search, i, count)
            return
    else:
        chunk.candidates[i].upper = INFINITY
    chunk.candidates[i].count = 0
    if not in_range:
        pairs.scales[row] = PairScale(0, 0)
        memset(pairs.codes + row * pairs.width, 0, pairs.width)
        return
    search.waiting[search.n_waiting] = i
    search.n_waiting += 1
    if search.n_waiting == FULL_ROWS:
        measure_waiting(chunk, search)


cdef Py_ssize_t search_pairs(Chunk* chunk, Py_ssize_t count, Task* task) noexcept nogil:
    """Find the candidates of the chunk's `count` rows, and return how many rows it left in chunk.picks.

    Each step is done for a batch of rows, so that the processor can overlap their work. The loosening runs
    one batch ahead, and what the next steps need is prefetched during the search.
    """
    cdef ByteScan* job = chunk.job
    cdef Scan* scan = &job.scan
    cdef Py_ssize_t width = job.cache.width, found = 0, searched = 0, first
    cdef void* kept = task.newest
    cdef PairSearch search
    # With a stride that is an odd number of cache lines, the rows of `dots` do not evict each other.
    search.stride, search.n_waiting, search.singles = job.pairs.width + MAX_LANES, 0, 0
    search.sets = <DueSet*>borrow(task, job.pairs.width // 64 + 1, sizeof(DueSet))
    search.slots = <int32_t*>borrow(task, search.stride, 4)
    search.lowers = <float*>borrow(task, search.stride, 4)
    search.dots = <int32_t*>borrow(task, FULL_ROWS * search.stride, 4)
    if scan.before == NULL:
        found = count_up(chunk.picks, count)
        quantize_picks(chunk, found, task)
        for p in range(found):
            search_row(chunk, &search, p)
    for first from 0 <= first < (count + BATCH_ROWS if scan.before != NULL else 0) by BATCH_ROWS:
        loosened = found
        for i in range(first, min(first + BATCH_ROWS, count)):
            row = chunk.first + i
            scan.labels[row] = scan.before[row]
            scan.upper[row] = (scan.upper[row] + scan.drifts[scan.before[row]]) * UPWARD
            chunk.picks[found] = i
            found += loosen_codes(&job.pairs, row, scan.upper[row])
        for p in range(searched, loosened):
            tighten(chunk, chunk.picks[p])
        for p in range(max(loosened - searched, found - loosened)):
            if loosened + p < found:
                prefetch_bytes(chunk.bytes + chunk.picks[loosened + p] * width, width)
            row = min(chunk.first + first + BATCH_ROWS + p, task.end - 1)
            prefetch_bytes(job.pairs.codes + row * job.pairs.width, job.pairs.width)
            if searched + p < loosened:
                search_row(chunk, &search, chunk.picks[searched + p])
        searched = loosened
    measure_waiting(chunk, &search)
    chunk.pairs += search.singles
    add_atomically(&job.pairs.singles, search.singles)
    give_back(task, kept)
    return found
