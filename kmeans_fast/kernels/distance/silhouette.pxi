"""The distances between all pairs of rows, summed by cluster as they are computed, for the silhouette.

A task holds some rows, its queries, and streams the rows of a cluster, its members, past them. The distances
come from float64 differences, so an offset in the data costs no digits.

The width of a vector changes no bit of the results. Each lane holds one query, and adds up first its columns
and then the members, both in increasing order. A distance can also count for the member, so that the pair
need not be measured again. That mirrored sum runs over the queries in the eight canonical lanes.
"""

# Needs: distance/canonical.pxi, distance/norms.pxi, rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    QUERY_VECTORS = 4
    QUERY_TILE = QUERY_VECTORS * DOUBLE_LANES
    MEMBER_TILE = REGISTERS // 8  # With this many members at a time, half the registers hold sums.
    MEMBER_BATCH = 16  # This many members are read at once, and stay in the L1 cache.

cdef struct Pairing:
    Py_ssize_t n_queries  # The queries are padded to whole tiles with rows of zero weight.
    double* queries  # (n_queries // QUERY_TILE, d, QUERY_TILE).
    double* query_weights  # (n_queries,).
    double* query_sums  # (n_queries,): each query's weighted sum of distances to the members so far.
    double* members  # (MEMBER_BATCH, width): the current batch.
    const double* member_weights  # (MEMBER_BATCH,) at most.
    vd* member_sums  # (MEMBER_BATCH, PARTS): the eight lanes of each member's mirrored sum.
    const int32_t* upcoming  # (n_upcoming,): the row numbers of the next batch, to prefetch.
    Py_ssize_t n_upcoming


cdef void read_queries(
    PairsJob* job, Py_ssize_t first, Py_ssize_t count, Pairing* pairing, Task* task
) noexcept nogil:
    """Borrow the arrays of `pairing`, and load the `count` rows from place `first` on as its queries."""
    cdef Py_ssize_t done, d = job.rows.d, width = job.rows.width
    cdef const int32_t* order = job.order + first
    pairing.n_queries = round_up(count, QUERY_TILE)
    pairing.queries = <double*>borrow(task, pairing.n_queries * d, 8)
    pairing.query_weights = <double*>borrow(task, pairing.n_queries, 8)
    pairing.query_sums = <double*>borrow(task, pairing.n_queries, 8)
    pairing.members = <double*>borrow(task, MEMBER_BATCH * width, 8)
    pairing.member_sums = <vd*>borrow(task, MEMBER_BATCH * CANONICAL_LANES, 8)
    for i in range(pairing.n_queries):
        pairing.query_weights[i] = job.weights[first + i] if i < count else 0
    # Eight rows are transposed at a time, so that each of their columns fills a cache line.
    for done from 0 <= done < pairing.n_queries by CANONICAL_LANES:
        for i in range(CANONICAL_LANES):
            prefetch_rows(job.rows, 0, order + min(done + i + CANONICAL_LANES, count - 1), 1)
            read_exact(job.rows, 0, order + min(done + i, count - 1), 1, pairing.members + i * width)
        lanes = pairing.queries + done // QUERY_TILE * QUERY_TILE * d + done % QUERY_TILE
        for j in range(d):
            for i in range(CANONICAL_LANES):
                lanes[j * QUERY_TILE + i] = pairing.members[i * width + j]


cdef inline void pair_tiles(
    const RowsView* rows, Pairing* pairing, Py_ssize_t query, Py_ssize_t member, int n_members, Norm norm
) noexcept nogil:
    """Add the distances between a tile of queries and `n_members` members to the sums of both.

    `query` and `member` are the first of each, and `n_members` is at most four.
    """
    cdef const double* queries = pairing.queries + query * rows.d
    cdef const double* members = pairing.members + member * rows.width
    cdef const double* member_weights = pairing.member_weights + member
    cdef vd* mirrored = pairing.member_sums + member * PARTS
    cdef vd[4][QUERY_VECTORS] totals
    for m in range(n_members):
        for v in range(QUERY_VECTORS):
            totals[m][v] = d_splat(0)
    for j in range(rows.d):
        for m in range(n_members):
            for v in range(QUERY_VECTORS):
                total, gap = totals[m][v], d_load(queries + j * QUERY_TILE + v * DOUBLE_LANES)
                gap = gap - d_splat(members[m * rows.width + j])
                totals[m][v] = d_fma(gap, gap, total) if has_dot_product(norm) else add_term(total, gap, norm)
    for v in range(QUERY_VECTORS):
        total = d_load(pairing.query_sums + query + v * DOUBLE_LANES)
        weight = d_load(pairing.query_weights + query + v * DOUBLE_LANES)
        for m in range(n_members):
            distance = d_sqrt(totals[m][v]) if is_squared(norm) else totals[m][v]
            total = total + distance * d_splat(member_weights[m])
            mirrored[m * PARTS + v % PARTS] += distance * weight
        d_store(pairing.query_sums + query + v * DOUBLE_LANES, total)


cdef inline void pair_batch(
    const RowsView* rows, Pairing* pairing, Py_ssize_t count, Norm norm
) noexcept nogil:
    """Add the distances between all the queries and the batch's `count` members to the sums of both."""
    cdef Py_ssize_t query, member, tiled = count - count % MEMBER_TILE
    for query from 0 <= query < pairing.n_queries by QUERY_TILE:
        if query // QUERY_TILE < pairing.n_upcoming:  # The work on a tile hides the fetch of one row.
            prefetch_rows(rows, 0, pairing.upcoming + query // QUERY_TILE, 1)
        for member from 0 <= member < tiled by MEMBER_TILE:
            pair_tiles(rows, pairing, query, member, MEMBER_TILE, norm)
        for member in range(tiled, count):
            pair_tiles(rows, pairing, query, member, 1, norm)


cdef void pair_with(PairsJob* job, Pairing* pairing, Py_ssize_t part, double* mirrored) noexcept nogil:
    """Set `pairing.query_sums` to each query's weighted sum of distances to one part or cluster.

    Unless `mirrored`, (n,), is NULL, each member's weighted sum of distances to the queries is added to it,
    at the member's place.
    """
    cdef Py_ssize_t place, end = job.starts[part + 1]
    for i in range(pairing.n_queries):
        pairing.query_sums[i] = 0
    for place from job.starts[part] <= place < end by MEMBER_BATCH:
        count, pairing.member_weights = min(MEMBER_BATCH, end - place), job.weights + place
        pairing.upcoming, pairing.n_upcoming = job.order + place + count, min(count, end - place - count)
        read_exact(job.rows, 0, job.order + place, count, pairing.members)
        for i in range(count * PARTS):
            pairing.member_sums[i] = d_splat(0)
        if job.rows.norm == L2:
            pair_batch(job.rows, pairing, count, L2)
        else:
            pair_batch(job.rows, pairing, count, job.rows.norm)
        for i in range(0 if mirrored == NULL else count):
            mirrored[place + i] += fold_lanes(pairing.member_sums + i * PARTS)


cdef int64_t pair_stripe(PairsJob* job, Task* task) noexcept nogil:
    """Measure the task's stripe of places against every cluster, and return 0.

    It reads `job.masses`, (k,), and writes the stripe's share of `job.own` and `job.other`, both (n,).
    """
    cdef Py_ssize_t first = task.start, count = task.length
    cdef Pairing pairing
    read_queries(job, first, count, &pairing, task)
    for i in range(first, first + count):
        job.own[i], job.other[i] = 0, INFINITY
    for cluster in range(job.count):
        if job.masses[cluster] == 0:
            continue
        pair_with(job, &pairing, cluster, NULL)
        for i in range(first, first + count):
            if job.starts[cluster] <= i < job.starts[cluster + 1]:
                job.own[i] = pairing.query_sums[i - first]
            else:
                job.other[i] = min(job.other[i], pairing.query_sums[i - first] / job.masses[cluster])


cdef int64_t pair_parts(PairsJob* job, Task* task) noexcept nogil:
    """Measure part `task.index` against its partner in this round, and return 0.

    A part is a run of places within one cluster. The distances are added to `job.sums`, (k, n), for the rows
    of both parts. Each part has one partner in a round, and the lower of the two does the work, so no two
    tasks write to the same place.
    """
    cdef Py_ssize_t part = task.index, partner = (job.count + job.round - part) % job.count, n = job.rows.n
    cdef Py_ssize_t first = job.starts[part], count = job.starts[part + 1] - first
    cdef Pairing pairing
    if partner < part:
        return 0
    read_queries(job, first, count, &pairing, task)
    pair_with(job, &pairing, partner, NULL if partner == part else job.sums + job.clusters[part] * n)
    for i in range(count):
        job.sums[job.clusters[partner] * n + first + i] += pairing.query_sums[i]
