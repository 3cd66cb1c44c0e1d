"""One pass that labels rows with the int8 filter, under Elkan's or Yinyang's bounds."""
# Needs: assign/byte_dots.pxi, assign/candidates.pxi, assign/centering.pxi, assign/checks.pxi,
#   assign/elkan.pxi, assign/pair_codes.pxi, assign/yinyang.pxi.

cdef enum:
    CHUNK_BYTES = 458752  # A chunk has at most this many bytes of rows, so that it stays in the L2 cache.
    MAX_CHUNK_ROWS = 1024  # The candidates of more rows would crowd those bytes out.


cdef int64_t pack_bytes(ByteScan* job, Task* task) noexcept nogil:
    """Quantize the centers in the task's range of slots. The result is unused.

    It reads scan.centers, scan.previous and `center_in`, (k,). It writes those slots in every array of
    job.packed and in job.centered, those centers' entries in scan.drifts, (k,), and their decrements in
    job.pairs.
    """
    for slot in range(task.start, task.end):
        centered = job.centered + slot * job.scan.centering.width
        load_center(&job.scan, job.center_in[slot], centered)
        place_bytes(&job.scan.centering, centered, job.scan.rows.d, &job.packed, slot)
        if job.pairs.codes != NULL and job.scan.before != NULL:
            count_steps(&job.pairs, slot, job.scan.drifts[slot])


cdef int64_t byte_scan(ByteScan* job, Task* task) noexcept nogil:
    """Label the task's stripe of rows, and return how many int8 distances that took.

    It reads scan.rows, scan.centers, `packed`, scan.before, (n,), and the drifts. It writes the stripe's
    part of scan.labels, (n,), and updates that of scan.upper, (n,), and of job.pairs or scan.lower, (n,
    n_groups). If there is a cache, it reads it, or else fills it if it is not filled yet. It adds its counts
    to scan.examined and scan.rechecked.
    """
    cdef Scan* scan = &job.scan
    cdef ByteRows* cache = &job.cache
    cdef Py_ssize_t size = min(task.length, max(PANEL_ROWS, min(MAX_CHUNK_ROWS, CHUNK_BYTES // cache.width)))
    cdef Py_ssize_t first
    cdef Chunk chunk
    chunk.job, chunk.size, chunk.pairs, chunk.rechecked = job, size, 0, 0
    chunk.bytes = <int8_t*>borrow(task, 0 if cache.bytes != NULL else size, cache.width)
    chunk.headers = <Quantized*>borrow(task, size, sizeof(Quantized))
    chunk.picks = <int32_t*>borrow(task, size, 4)
    chunk.candidates = <Candidates*>borrow(task, size, sizeof(Candidates))
    chunk.queues = <int32_t*>borrow(task, size * job.n_groups, 4)
    chunk.queue_lengths = <int32_t*>borrow(task, job.n_groups, 4)
    chunk.centered = <float*>borrow(task, scan.centering.width, 4)
    chunk.exact = <double*>borrow(task, scan.rows.width, 8)
    for first from task.start <= first < task.end by size:
        chunk.first, count = first, min(size, task.end - first)
        if cache.bytes != NULL:
            chunk.bytes, chunk.headers = cache.bytes + first * cache.width, cache.headers + first
        if job.pairs.codes != NULL:
            found = search_pairs(&chunk, count, task)
        else:
            found = search_groups(&chunk, count, task)
        stop_if_cancelled(task)
        finish_searches(&chunk, chunk.picks, found)
        add_atomically(&scan.examined, found)
    add_atomically(&scan.rechecked, chunk.rechecked)
    check_assignment(scan, job.slot_of, job.group_slots, job.n_groups, &job.pairs, task)
    return chunk.pairs
