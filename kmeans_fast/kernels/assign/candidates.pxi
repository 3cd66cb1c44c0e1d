"""The centers that the int8 filter could not rule out for a row, and the choice among them.

A pass takes the rows a chunk at a time. yinyang.pxi or elkan.pxi gives each row in doubt its candidates: the
centers whose lower bounds are below the row's upper bound. If several are left at the end, float32 decides,
or failing that the canonical distance. Those rows are handled together, so that they can be prefetched. What
is learned about the losers goes back into the row's bounds.

Throughout, `i` is a row's index within its chunk.
"""
# Needs: assign/byte_filter.pxi, assign/centering.pxi, assign/float_recheck.pxi, assign/pair_codes.pxi,
#   distance/canonical.pxi, rows/prefetch.pxi, rows/read.pxi.

cdef enum:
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
    int8_t* bytes  # The quantized rows, (size, cache.width).
    Quantized* headers  # Their steps, lengths and errors, (size,).
    Candidates* candidates  # Each row's candidates, (size,).
    float* lower  # The groups' lower bounds, (size, n_groups), or NULL under pair bounds.
    int32_t* queues  # The rows to measure against each group, (n_groups, size).
    int32_t* queue_lengths  # The number of rows in each queue, (n_groups,).
    int32_t* picks  # The rows that their bounds did not settle, (size,).
    float* centered  # One row in float32, (centering.width,).
    double* exact  # One row in float64, (rows.width,).
    int64_t pairs, rechecked  # These count the int8 distances and those that were rechecked.


cdef inline void quantize_picks(Chunk* chunk, Py_ssize_t count, Task* task) noexcept nogil:
    """Quantize the first `count` rows of chunk.picks, unless the cache has them already."""
    cdef ByteScan* job = chunk.job
    if not job.cache.filled:
        quantize_rows(
            job.scan.rows, &job.scan.centering, chunk.first, chunk.picks, count, chunk.bytes, job.cache.width,
            chunk.headers, task,
        )


cdef inline void drop_candidate(Chunk* chunk, Py_ssize_t i, int32_t slot, float lower) noexcept nogil:
    """Make the row's bounds cover a candidate that has lost, whose own bound is `lower`."""
    cdef ByteScan* job = chunk.job
    cdef float* bound
    if job.pairs.codes != NULL:
        raise_code(&job.pairs, chunk.first + i, slot, lower)
    else:
        bound = chunk.lower + i * job.n_groups + slot // <int32_t>job.group_slots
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


cdef void decide_exactly(Chunk* chunk, Py_ssize_t i) noexcept nogil:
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
        if squared < least or squared == least and center < job.center_in[candidates.slots[winner]]:
            winner, least = c, squared
            candidates.upper = min(candidates.upper, at_least(&job.scan.centering, squared))
    for c in range(candidates.count):
        if c != winner:
            drop_candidate(chunk, i, candidates.slots[c], candidates.lowers[c])
    candidates.slots[0], candidates.lowers[0] = candidates.slots[winner], candidates.lowers[winner]
    candidates.count = 1


cdef void recheck_candidates(Chunk* chunk, Py_ssize_t i) noexcept nogil:
    """Keep only row i's nearest candidate. The canonical distance is used if float32 cannot tell."""
    cdef ByteScan* job = chunk.job
    cdef const Centering* centering = &job.scan.centering
    cdef Candidates* candidates = chunk.candidates + i
    cdef float[MAX_LANES] gaps
    memset(gaps, 0, sizeof(gaps))
    read_centered(job.scan.rows, centering, chunk.first + i, NULL, 1, chunk.centered, chunk.exact)
    for c in range(candidates.count):
        center = job.centered + candidates.slots[c] * centering.width
        gaps[c] = squared_gap(chunk.centered, center, job.scan.rows.d)
    candidates.upper = min(candidates.upper, bound_gaps(centering, chunk.headers + i, gaps, candidates.count))
    memcpy(candidates.lowers, gaps, sizeof(candidates.lowers))
    chunk.rechecked += candidates.count
    drop_beaten(chunk, i)
    if candidates.count > 1:
        decide_exactly(chunk, i)


cdef inline void add_candidate(
    Chunk* chunk, Py_ssize_t i, int32_t slot, int32_t dot, float lower
) noexcept nogil:
    """Add the center in `slot` to row i's candidates, and tighten the row's upper bound with it.

    `dot` is their integer dot product, and `lower` a lower bound on their distance. A full list first
    loses its beaten candidates. If it is then still over half full, a recheck cuts it to one.
    """
    cdef Candidates* candidates = chunk.candidates + i
    cdef ByteScan* job = chunk.job
    cdef float upper = one_above(&job.scan.centering, chunk.headers + i, job.packed.headers + slot, dot)
    if candidates.count == MAX_CANDIDATES:
        drop_beaten(chunk, i)
        if candidates.count > MAX_CANDIDATES // 2:
            recheck_candidates(chunk, i)
    candidates.slots[candidates.count], candidates.lowers[candidates.count] = slot, lower
    candidates.count += 1
    candidates.upper = min(candidates.upper, upper)


cdef inline Py_ssize_t position_of(float value, const float* values, Py_ssize_t count) noexcept nogil:
    """Return an index at which `values`, padded to whole vectors, holds its minimum, `value`.

    It uses no branch that depends on the data, since the processor could not predict one.
    """
    cdef vf place = f_splat(count)
    cdef Py_ssize_t j
    for j from 0 <= j < count by LANES:
        place = f_select(f_less(f_splat(value), f_load(values + j)), place, f_from_ints(i_count_from(j)))
    return <Py_ssize_t>f_least(place)


cdef void finish_searches(Chunk* chunk, int32_t* picks, Py_ssize_t count) noexcept nogil:
    """Store the labels and upper bounds of the picked rows, (count,), once they have all their candidates.
    """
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
        scan.upper[chunk.first + i] = candidates.upper
