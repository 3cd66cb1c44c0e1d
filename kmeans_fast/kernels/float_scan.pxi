# Labelling with the float32 screen, and the two ways in which it skips work.
#
# A row whose upper bound is under its lower bound keeps its label unread (Hamerly, 2010).
# The rest may be sorted by cluster. A tile of one cluster's rows, all within r of its centre,
# then meets only the centres within about 2r of that one (Phillips, 2002).

cdef extern from *:
    # A tile meets the centres within this many radii. 2 is enough to label it; more costs
    # time now, and buys lower bounds that last.
    const float TILE_REACH "2.2f"

cdef enum:
    FEWEST_IN_TILE = TILE_ROWS // 4  # fewer rows of a cluster do not repay a tile of their own
    RINGS = 4  # a cluster's rows are sorted into rings, so that inner tiles have a small radius

cdef struct Bench:
    # One task's working memory.
    FloatScan* job
    Py_ssize_t first
    float* framed
    float* columns
    float* separations  # from the anchor
    float* distances  # from a row in doubt
    int32_t* listed
    double* exact
    int64_t pairs, rechecked


cdef int64_t survey_neighbourhoods(void* argument, Py_ssize_t task, Scratch* scratch) noexcept nogil:
    """What a cluster's rows need to bring their bounds up to date. A far centre is held off by
    its distance, however much it has moved, so that one restless centre spoils only its own part
    of space. Any choice of what is far gives true bounds."""
    cdef FloatScan* job = <FloatScan*>argument
    cdef Py_ssize_t k = job.scan.centers.k, first = task * job.scan.clusters.length, center, j
    cdef float* separations = <float*>borrow(scratch, k + WIDEST_VECTOR, 4)
    cdef vf squared, drift, far, nearest, reach2
    cdef mask near
    cdef Margins margins
    cdef Neighbourhood* out
    if scratch.exhausted:
        return 0
    for center in range(first, first + stripe_length(&job.scan.clusters, task)):
        separate(job, job.by_row + center * job.scan.rows.d, separations)
        separations[center] = INFINITY
        drift, reach2 = f_splat(0), f_splat(job.reaches[center] * job.reaches[center])
        far = nearest = f_splat(INFINITY)
        for j from 0 <= j < k by LANES:
            squared = f_load(separations + j)
            near = f_less(squared, reach2)
            drift = f_select(near, f_max(drift, f_load(job.scan.drifts + j)), drift)
            far = f_select(near, far, f_min(far, squared))
            nearest = f_min(nearest, squared)
        margins = margins_at(&job.scan.frame, f_splat(0), sqrtf(job.norms[center]))
        out = job.neighbourhoods + center
        out.own_drift = job.scan.drifts[center]
        out.near_drift = f_greatest(drift)
        out.far = f_least(below(&margins, far))
        out.nearest = f_least(below(&margins, nearest))
    return stripe_length(&job.scan.clusters, task) * k


cdef Py_ssize_t loosen_bounds(
    const FloatScan* job, Py_ssize_t first, Py_ssize_t count, int32_t* unsettled
) noexcept nogil:
    """Allow for the centres' drift, and list the rows whose labels are then in doubt."""
    cdef const int32_t* before = job.scan.before + first
    cdef const float* neighbourhoods = <const float*>job.neighbourhoods
    cdef int32_t* labels = job.scan.labels + first
    cdef float* uppers = job.scan.upper + first
    cdef float* lowers = job.scan.lower + first
    cdef Py_ssize_t i, found = 0, whole = count - count % LANES
    cdef vf[4] around  # the fields of Neighbourhood
    cdef vf upper, lower
    for i from 0 <= i < whole by LANES:
        f_columns(neighbourhoods, before + i, 4, around)
        upper = (f_load(uppers + i) + around[0]) * f_splat(UPWARD)
        lower = f_min(f_load(lowers + i) - around[1], around[2] - upper)
        lower = f_max(lower, around[3] - upper) * f_splat(DOWNWARD)
        f_store(uppers + i, upper)
        f_store(lowers + i, lower)
        i_store(labels + i, i_load(before + i))
        found += i_append(unsettled + found, i_count_from(i), ~bits(f_less(upper, lower)))
    for i in range(whole, count):
        unsettled[found] = i
        found += 1
    return found


cdef void settle_doubt(Bench* bench, Py_ssize_t row, const float* framed) noexcept nogil:
    """Label a row that its tile could not: screen it by differences, which is sharper, and give
    the centres that remain to the canonical distance."""
    cdef Scan* scan = &bench.job.scan
    cdef Py_ssize_t k = scan.centers.k, j, count = 0
    cdef vf lower, upper, others = f_splat(0)
    cdef double squared, least = INFINITY, second = INFINITY
    cdef int32_t label = 0
    cdef float norm
    cdef mask out_of_reach
    cdef Margins margins
    read_exact(scan.rows, row, NULL, 1, bench.exact)
    for j from 0 <= j < scan.rows.d by LANES:
        others = f_fma(f_load(framed + j), f_load(framed + j), others)
    norm = f_sum(others)
    if norm < scan.frame.wild:
        separate(bench.job, framed, bench.distances)
        margins = margins_at(&scan.frame, f_splat(0), sqrtf(norm))
        upper = others = f_splat(INFINITY)
        for j from 0 <= j < k by LANES:
            upper = f_min(upper, f_load(bench.distances + j))
        upper = above(&margins, f_splat(f_least(upper)))
        upper = (upper + margins.absolute) / (f_splat(1) - margins.relative - margins.relative)
        for j from 0 <= j < k by LANES:
            lower = f_load(bench.distances + j)
            out_of_reach = f_less(upper * upper, lower)
            others = f_select(out_of_reach, f_min(others, lower), others)
            count += i_append(bench.listed + count, i_count_from(j), ~bits(out_of_reach))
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


cdef inline Py_ssize_t list_neighbours(
    const float* separations, Py_ssize_t k, float reach2, int32_t* listed, float* beyond
) noexcept nogil:
    """The centres within reach of the anchor, and the least separation of the others."""
    cdef Py_ssize_t j, count = 0
    cdef vf squared, others = f_splat(INFINITY)
    cdef mask within
    for j from 0 <= j < k by LANES:
        squared = f_load(separations + j)
        within = f_less(squared, f_splat(reach2))
        others = f_select(within, others, f_min(others, squared))
        count += i_append(listed + count, i_count_from(j), bits(within))
    for j in range(TILE_CENTERS):
        listed[count + j] = k
    beyond[0] = f_least(others)
    return count


cdef inline void label_tile(
    Bench* bench, const int32_t* picks, Py_ssize_t count, Py_ssize_t anchor,
    const float* separations, const int32_t* everyone,
) noexcept nogil:
    """Label up to TILE_ROWS rows. Anchor k is the origin, from which they meet everyone."""
    cdef FloatScan* job = bench.job
    cdef Scan* scan = &job.scan
    cdef Py_ssize_t d = scan.rows.d, k = scan.centers.k, width = scan.frame.width
    cdef Py_ssize_t n_listed = k, i, half, row
    cdef const int32_t* listed = everyone
    cdef float anchor_length = 0, beyond = INFINITY, reach2
    cdef float[TILE_ROWS] uppers, lowers
    cdef int32_t[TILE_ROWS] labels
    cdef uint32_t doubtful = 0
    cdef vf radius, upper, lower
    cdef Margins margins
    cdef Tile tile
    read_framed(scan.rows, &scan.frame, bench.first, picks, count, bench.framed, bench.exact)
    for i in range(count, TILE_ROWS):
        memcpy(bench.framed + i * width, bench.framed, width * 4)
    tile.columns = bench.columns
    fill_tile(&tile, bench.framed, width, d, job.by_row + anchor * d)
    if anchor < k:
        anchor_length, listed = sqrtf(job.norms[anchor]), bench.listed
        reach2 = TILE_REACH * TILE_REACH * f_greatest(f_max(tile.radius2[0], tile.radius2[1]))
        n_listed = list_neighbours(separations, k, reach2 + scan.frame.floor, bench.listed, &beyond)
    meet(&tile, job.by_row, d, separations, listed, n_listed)
    bench.pairs += count * n_listed

    for half in range(2):
        radius = f_sqrt(tile.radius2[half])
        margins = margins_at(&scan.frame, radius, anchor_length)
        upper = above(&margins, tile.best[half] + tile.shared[half])
        lower = below(&margins, tile.second[half] + tile.shared[half])
        if anchor < k:
            radius = f_fma(radius, f_splat(1) + margins.relative, margins.absolute)
            lower = f_min(lower, (below(&margins, f_splat(beyond)) - radius) * f_splat(DOWNWARD))
        doubtful |= (
            ~(bits(f_less(upper, lower)) & bits(f_less(tile.radius2[half], f_splat(scan.frame.wild))))
            & ((1 << LANES) - 1)
        ) << (half * LANES)
        f_store(uppers + half * LANES, upper)
        f_store(lowers + half * LANES, lower)
        i_store(labels + half * LANES, tile.label[half])

    scatter(scan.labels + bench.first, labels, picks, count, anchor == k)
    if scan.upper != NULL:
        scatter(scan.upper + bench.first, uppers, picks, count, anchor == k)
        scatter(scan.lower + bench.first, lowers, picks, count, anchor == k)
    while doubtful != 0 and lowest_bit(doubtful) < count:
        i = lowest_bit(doubtful)
        settle_doubt(bench, bench.first + picks[i], bench.framed + i * width)
        doubtful &= doubtful - 1


cdef inline void scatter(
    void* out, const void* values, const int32_t* picks, Py_ssize_t count, bint rising
) noexcept nogil:
    """Of four-byte values."""
    cdef Py_ssize_t i
    if rising and count == TILE_ROWS and picks[TILE_ROWS - 1] - picks[0] == TILE_ROWS - 1:
        memcpy(<int32_t*>out + picks[0], values, TILE_ROWS * 4)
    else:
        for i in range(count):
            memcpy(<int32_t*>out + picks[i], <const int32_t*>values + i, 4)


cdef void label_rows(
    Bench* bench, const int32_t* picks, Py_ssize_t count, Py_ssize_t following, Py_ssize_t anchor,
    const int32_t* everyone,
) noexcept nogil:
    """`following` more picks come after these, and are worth fetching."""
    cdef FloatScan* job = bench.job
    cdef const float* separations = job.norms
    cdef Py_ssize_t done = 0, size
    if anchor < job.scan.centers.k:
        separate(job, job.by_row + anchor * job.scan.rows.d, bench.separations)
        separations = bench.separations
    while done < count:
        size = min(TILE_ROWS, count - done)
        prefetch_rows(
            job.scan.rows, bench.first, picks + done + size, min(TILE_ROWS, count + following - done - size)
        )
        label_tile(bench, picks + done, size, anchor, separations, everyone)
        done += size


cdef Py_ssize_t label_by_cluster(
    Bench* bench, int32_t* picks, Py_ssize_t count, const int32_t* everyone, Scratch* scratch
) noexcept nogil:
    """Label the rows of well-represented clusters. The others stay in `picks`; returns how many."""
    cdef Scan* scan = &bench.job.scan
    cdef Py_ssize_t k = scan.centers.k, i, start, size, cluster, left = 0
    cdef int32_t* keys = <int32_t*>borrow(scratch, count, 4)
    cdef int32_t* ordered = <int32_t*>borrow(scratch, count, 4)
    cdef int32_t* ends = <int32_t*>borrow(scratch, k * RINGS + 1, 4)
    cdef float* per_ring = <float*>borrow(scratch, k, 4)
    cdef const int32_t* before = scan.before + bench.first
    cdef const float* upper = scan.upper + bench.first
    if scratch.exhausted:
        return 0
    for cluster in range(k):
        per_ring[cluster] = 2 * RINGS / (bench.job.reaches[cluster] + scan.frame.floor)
    memset(ends, 0, (k * RINGS + 1) * 4)
    for i in range(count):
        cluster = before[picks[i]]
        keys[i] = cluster * RINGS + <int32_t>min(<float>(RINGS - 1), upper[picks[i]] * per_ring[cluster])
        ends[keys[i] + 1] += 1
    for i in range(k * RINGS):
        ends[i + 1] += ends[i]
    for i in range(count):
        ordered[ends[keys[i]]] = picks[i]
        ends[keys[i]] += 1
    for cluster in range(k):
        start = ends[cluster * RINGS - 1] if cluster else 0
        size = ends[cluster * RINGS + RINGS - 1] - start
        if size >= FEWEST_IN_TILE:
            label_rows(bench, ordered + start, size, count - start - size, cluster, everyone)
    for i in range(count):
        cluster = keys[i] // RINGS
        start = ends[cluster * RINGS - 1] if cluster else 0
        picks[left] = picks[i]
        left += ends[cluster * RINGS + RINGS - 1] - start < FEWEST_IN_TILE
    return left


cdef int64_t float_scan(void* argument, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    """Label a stripe of rows. Returns how many distances it screened."""
    cdef FloatScan* job = <FloatScan*>argument
    cdef Scan* scan = &job.scan
    cdef Py_ssize_t k = scan.centers.k, count = stripe_length(&scan.stripes, stripe), i
    cdef int32_t* picks = <int32_t*>borrow(scratch, count, 4)
    cdef int32_t* everyone = <int32_t*>borrow(scratch, k + TILE_CENTERS, 4)
    cdef Bench bench
    bench.job, bench.first = job, stripe * scan.stripes.length
    bench.pairs = bench.rechecked = 0
    bench.framed = <float*>borrow(scratch, TILE_ROWS * scan.frame.width, 4)
    bench.columns = <float*>borrow(scratch, TILE_ROWS * scan.frame.width, 4)
    bench.separations = <float*>borrow(scratch, k + WIDEST_VECTOR, 4)
    bench.distances = <float*>borrow(scratch, k + WIDEST_VECTOR, 4)
    bench.listed = <int32_t*>borrow(scratch, k + WIDEST_VECTOR, 4)
    bench.exact = <double*>borrow(scratch, batch_rows(scan.rows) * scan.rows.width, 8)
    if scratch.exhausted:
        return 0
    for i in range(k + TILE_CENTERS):
        everyone[i] = min(i, k)
    if scan.before != NULL:
        count = loosen_bounds(job, bench.first, count, picks)
    else:
        for i in range(count):
            picks[i] = i
    scan.examined[stripe] = count
    if scan.before != NULL and job.by_cluster:
        count = label_by_cluster(&bench, picks, count, everyone, scratch)
    label_rows(&bench, picks, count, 0, k, everyone)
    scan.rechecked[stripe] = bench.rechecked
    return bench.pairs


publish("survey_neighbourhoods", survey_neighbourhoods)
publish("float_scan", float_scan)
