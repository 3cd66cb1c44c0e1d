# The canonical distance, which decides every label.
#
# Column j adds its squared difference to lane j % 8, in rising order of j. The upper half of
# the lanes is then added to the lower half, three times. Every instruction set does just that.
# Under the Manhattan metric a column adds the magnitude of its difference instead.

cdef enum:
    PARTS = CANONICAL_LANES // DOUBLE_LANES  # vectors that hold the eight lanes


cdef inline double fold_lanes(vd* lanes) noexcept nogil:
    if PARTS == 4:
        return d_fold((lanes[0] + lanes[2]) + (lanes[1] + lanes[3]))
    return d_fold(lanes[0] + lanes[1] if PARTS == 2 else lanes[0])


cdef inline double sum_terms(
    const double* a, const double* b, Py_ssize_t width, bint subtract, bint manhattan
) noexcept nogil:
    cdef vd[4] lanes
    cdef vd difference
    cdef Py_ssize_t j, part
    for part in range(PARTS):
        lanes[part] = d_splat(0)
    for j from 0 <= j < width by CANONICAL_LANES:
        for part in range(PARTS):
            difference = d_load(a + j + part * DOUBLE_LANES)
            if subtract:
                difference = difference - d_load(b + j + part * DOUBLE_LANES)
            lanes[part] = lanes[part] + (d_abs(difference) if manhattan else difference * difference)
    return fold_lanes(lanes)


cdef inline double canonical(const double* a, const double* b, Py_ssize_t width) noexcept nogil:
    """The squared distance between two padded rows."""
    return sum_terms(a, b, width, True, False)


cdef inline double squared_length(const double* row, Py_ssize_t width) noexcept nogil:
    return sum_terms(row, row, width, False, False)


cdef inline double to_center(
    const double* row, const CentersView* centers, Py_ssize_t center
) noexcept nogil:
    if centers.manhattan:
        return sum_terms(row, centers.values + center * centers.width, centers.width, True, True)
    return canonical(row, centers.values + center * centers.width, centers.width)


cdef inline vd to_several(
    const double* row, const double* columns, Py_ssize_t stride, Py_ssize_t d, bint manhattan
) noexcept nogil:
    """The same bits for a vector of centres, which lie column by column. It has no sums across
    a vector, so it is quicker on narrow rows."""
    cdef vd[CANONICAL_LANES] lanes
    cdef vd difference
    cdef Py_ssize_t j, lane
    for lane in range(CANONICAL_LANES):
        lanes[lane] = d_splat(0)
    for j from 0 <= j < d by CANONICAL_LANES:
        for lane in range(CANONICAL_LANES):
            if lane < 4 or j + 4 < d:
                difference = d_splat(row[j + lane]) - d_load(columns + (j + lane) * stride)
                lanes[lane] = lanes[lane] + (d_abs(difference) if manhattan else difference * difference)
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))


cdef inline int32_t nearest_exactly(
    RowsView* rows, const double* row, const CentersView* centers
) noexcept nogil:
    """By brute force. A row that reads as NaN goes to centre 0."""
    cdef int32_t center, nearest = 0
    cdef double squared, least = to_center(row, centers, 0)
    if not rows.unit and not squared_length(row, rows.width) <= LARGEST_VALUE * LARGEST_VALUE:
        rows.suspect = True
    if least != least:
        return 0
    for center in range(1, centers.k):
        squared = to_center(row, centers, center)
        nearest = center if squared < least else nearest
        least = squared if squared < least else least
    return nearest


cdef inline double cost_of(double squared, bint unit) noexcept nogil:
    """Between unit rows that is 1 - cos, which is 1 for a row of zeros."""
    if not unit:
        return squared
    return squared / 2 if squared == squared else 1


cdef inline void to_all(const DistanceJob* job, const double* row, double* out) noexcept nogil:
    cdef Py_ssize_t k = job.centers.k, width = job.centers.width, d = job.rows.d, center, whole = 0
    cdef const double* columns
    if job.panels != NULL:
        whole = k - k % CANONICAL_LANES
    for center from 0 <= center < whole by DOUBLE_LANES:
        columns = job.panels + (center - center % CANONICAL_LANES) * width + center % CANONICAL_LANES
        if job.centers.manhattan:
            d_store(out + center, to_several(row, columns, CANONICAL_LANES, d, True))
        else:
            d_store(out + center, to_several(row, columns, CANONICAL_LANES, d, False))
    for center in range(whole, k):
        out[center] = to_center(row, &job.centers, center)
    for center in range(k if job.rows.unit else 0):
        out[center] = cost_of(out[center], True)


cdef enum Measure:
    NEAREST, OWN_COST, ALL_COSTS


cdef inline int64_t measure(
    DistanceJob* job, Py_ssize_t stripe, Scratch* scratch, Measure what
) noexcept nogil:
    cdef RowsView* rows = job.rows
    cdef CentersView centers = job.centers
    cdef Py_ssize_t batch = batch_rows(rows), first = stripe * job.stripes.length
    cdef Py_ssize_t end = first + stripe_length(&job.stripes, stripe), count, i
    cdef Py_ssize_t outputs = centers.k if what == ALL_COSTS else 1
    cdef double* values = <double*>borrow(scratch, batch * rows.width, 8)
    cdef double* row
    cdef double* out
    cdef double subtotal, total = 0
    if scratch.exhausted:
        return 0
    while first < end:
        count = min(batch, end - first)
        read_exact(rows, first, NULL, count, values)
        subtotal = 0
        for i in range(first, first + count):
            row = values + (i - first) * centers.width
            if what == NEAREST:
                job.labels[i] = nearest_exactly(rows, row, &centers)
            elif what == OWN_COST:
                job.out[i] = cost_of(to_center(row, &centers, job.labels[i]), rows.unit)
                subtotal += job.out[i] if job.weights == NULL else job.out[i] * job.weights[i]
            else:
                to_all(job, row, job.out + i * centers.k)
        if what != NEAREST and job.rooted:
            out = job.out + first * outputs
            for i in range(count * outputs):
                out[i] = sqrt(out[i])
        total += subtotal
        first += count
    if what == OWN_COST:
        job.totals[stripe] = total
    return stripe_length(&job.stripes, stripe) * (1 if what == OWN_COST else centers.k)


cdef int64_t exact_scan(void* job, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    return measure(<DistanceJob*>job, stripe, scratch, NEAREST)


cdef int64_t own_costs(void* job, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    return measure(<DistanceJob*>job, stripe, scratch, OWN_COST)


cdef int64_t all_costs(void* job, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    return measure(<DistanceJob*>job, stripe, scratch, ALL_COSTS)


publish("exact_scan", exact_scan)
publish("own_costs", own_costs)
publish("all_costs", all_costs)
