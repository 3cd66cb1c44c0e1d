"""The accumulator's kernels, which keep compensated sums of each cluster's rows.

A sum is a pair (high, low), in which `low` collects what each addition to `high` rounded away. When a row
changes cluster, it is subtracted from one sum and added to another, so other rows need not be read. A cluster
meets the rows of a stripe in increasing order, and the stripes are merged in increasing order. So the bits
depend on the stripes alone, and not on the threads or on how the clusters are shared among tasks.

The additions to `low` can round too. That is far too little to show in a mean, until the large rows that
caused it leave the cluster. So each such error is measured, and once their total could reach the last place
of any column's sum, the rows are summed afresh.
"""

# Needs: distance/canonical.pxi, distance/norms.pxi, rows/prefetch.pxi, rows/read.pxi.

cdef enum:
    COMPARED_ROWS = 8192  # The old and the new labels of this many rows are compared at a time.


cdef inline double rounded_away(double a, double b, double total) noexcept nogil:
    """Return exactly a + b - total, where `total` is the rounded sum of a and b (Knuth's two-sum)."""
    return (a - (total - (total - a))) + (b - (total - a))


cdef inline vd lanes_rounded_away(vd a, vd b, vd total) noexcept nogil:
    """Do what `rounded_away` does, in each lane."""
    return (a - (total - (total - a))) + (b - (total - a))


cdef inline void add_weight(SumsHeader* header, double high, double low) noexcept nogil:
    """Add the pair (high, low) to the cluster's compensated total weight."""
    cdef double total = header.weight + high
    header.weight_low += rounded_away(header.weight, high, total) + low
    header.weight = total


cdef inline vd add_lanes(double* high, double* low, vd value, vd rest, bint has_rest) noexcept nogil:
    """Add `value` to one vector of the pairs (high, low), and add `rest` too if `has_rest` is set.

    Return, for each lane, a bound on what the pair failed to keep.
    """
    cdef vd before = d_load(high)
    cdef vd total = before + value
    cdef vd error = lanes_rounded_away(before, value, total)
    d_store(high, total)
    if not has_rest and not d_less_bits(d_splat(0), d_abs(error)):  # Sums of float32 values seldom round.
        return d_splat(0)
    cdef vd low_before = d_load(low), addend = error + rest if has_rest else error
    cdef vd low_total = low_before + addend
    cdef vd lost = d_abs(lanes_rounded_away(low_before, addend, low_total))
    d_store(low, low_total)
    return lost + d_abs(lanes_rounded_away(error, rest, addend)) if has_rest else lost


cdef inline void note_rounding(SumsHeader* header, vd lost) noexcept nogil:
    """Add the largest of the errors in `lost` to the cluster's `rounding_error`.

    The largest is used because, unlike the sum, it is the same for any vector width.
    """
    if d_less_bits(d_splat(0), lost):
        header.rounding_error += greatest_lane(lost)


cdef inline double* open_sums(SumsHeader* header, Py_ssize_t width) noexcept nogil:
    """Return the cluster's sums, (2, width), after setting them to zero if this is their first use."""
    if not header.has_sums:
        memset(sums_of(header), 0, 2 * width * 8)
        header.has_sums = 1
    return sums_of(header)


cdef inline void count_row(
    SumsHeader* header, double squared, double weight, bint weighted, bint leaving
) noexcept nogil:
    """Update the header for a row that enters or leaves, at this squared distance from the center."""
    cdef double sign = -1 if leaving else 1
    header.count += sign
    header.cost += sign * (weight * squared)
    if weighted:
        add_weight(header, sign * weight, 0)
    else:
        header.weight += sign
    if leaving:
        header.removed_weight += weight
    else:
        header.max_row_cost = max(header.max_row_cost, squared)


cdef inline void add_row(
    SumsHeader* header, const double* row, const double* center, Py_ssize_t width, double weight,
    bint weighted, bint leaving,
) noexcept nogil:
    """Add a weighted row to a cluster's sums and header, or subtract it if it is `leaving`.

    `row` and `center` have the shape (width,). A fused multiply-add recovers the rounding error of each
    product with the weight, so that this is added too. The canonical distance is summed in the same loop,
    where its additions need not wait for each other.
    """
    cdef double* sums = open_sums(header, width)
    cdef vd factor = d_splat(-weight if leaving else weight), lost = d_splat(0)
    cdef vd[4] squares
    cdef Py_ssize_t start
    for part in range(PARTS):
        squares[part] = d_splat(0)
    for start from 0 <= start < width by CANONICAL_LANES:
        for part in range(PARTS):
            j = start + part * DOUBLE_LANES
            value = d_load(row + j)
            squares[part], product = add_term(squares[part], value - d_load(center + j), L2), value * factor
            rest = d_fma(value, factor, -product) if weighted else product
            lost = d_max(lost, add_lanes(sums + j, sums + width + j, product, rest, weighted))
    note_rounding(header, lost)
    count_row(header, fold_lanes(squares), weight, weighted, leaving)


cdef inline Py_ssize_t find_moved(
    const int32_t* before, const int32_t* labels, Py_ssize_t count, int32_t* moved
) noexcept nogil:
    """Write the indices at which `before` and `labels` differ to `moved`, and return how many there are.

    All three arrays have the shape (count,).
    """
    cdef Py_ssize_t i, found = 0, whole = count - count % LANES
    for i from 0 <= i < whole by LANES:
        found += i_append(
            moved + found, i_count_from(i), ~bits(i_equal(i_load(before + i), i_load(labels + i)))
        )
    for i in range(whole, count):
        moved[found] = i
        found += before[i] != labels[i]
    return found


cdef struct TaskScope:
    SumsHeader* headers  # In and out, (k,) records: those of the task's stripe.
    uint32_t lowest, n_clusters  # The task covers `n_clusters` clusters, from `lowest` on.
    const int32_t* before  # In, (n,); or NULL if rows are only added.


cdef inline bint covers(const TaskScope* scope, int32_t label) noexcept nogil:
    """Return whether the task covers this cluster. A label below `lowest` wraps around to a huge number."""
    return <uint32_t>label - scope.lowest < scope.n_clusters


cdef inline Py_ssize_t find_covered(
    const TaskScope* scope, const int32_t* labels, Py_ssize_t count, int32_t* picks
) noexcept nogil:
    """Write the indices of the `labels` (count,) that the task covers to `picks`, and return their number."""
    cdef Py_ssize_t i, found = 0, whole = count - count % LANES
    cdef vi lowest = i_splat(scope.lowest), highest = i_splat(scope.lowest + scope.n_clusters - 1)
    for i from 0 <= i < whole by LANES:
        # The sign bit is set if either difference is negative.
        signs = (i_load(labels + i) - lowest | highest - i_load(labels + i)) & i_splat(INT32_MIN)
        found += i_append(picks + found, i_count_from(i), bits(i_equal(signs, i_splat(0))))
    for i in range(whole, count):
        picks[found] = i
        found += covers(scope, labels[i])
    return found


cdef inline Py_ssize_t keep_relevant(
    const SumJob* job, const TaskScope* scope, Py_ssize_t first, int32_t* picks, Py_ssize_t count
) noexcept nogil:
    """Keep the `picks`, (count,), that have positive weight and enter or leave one of the task's clusters.

    They are moved to the front of `picks`, and their number is returned.
    """
    cdef Py_ssize_t kept = 0
    for i in range(count):
        row, picks[kept] = first + picks[i], picks[i]
        kept += (job.weights == NULL or job.weights[row] > 0) & (
            covers(scope, job.labels[row]) | (scope.before != NULL and covers(scope, scope.before[row]))
        )
    return kept


cdef inline void add_rows(
    const SumJob* job, TaskScope scope, Py_ssize_t first, const int32_t* picks, Py_ssize_t count,
    double* values, bint weighted,
) noexcept nogil:
    """Add each picked row to its new cluster and subtract it from its old one, if the task covers them.

    `picks` has the shape (count,). `values`, (batch_rows(job.rows), width), is scratch space.
    """
    cdef Py_ssize_t width = job.centers.width, batch = batch_rows(job.rows), done
    cdef const double* centers = job.centers.values
    cdef const int32_t* labels = job.labels
    cdef double weight = 1
    for done from 0 <= done < count by batch:
        size = read_picked(job.rows, first, picks, done, count, values)
        for i in range(size):
            row = first + picks[done + i]
            if weighted:
                weight = job.weights[row]
            if covers(&scope, labels[row]):
                add_row(
                    header_of(scope.headers, labels[row], width), values + i * width,
                    centers + labels[row] * width, width, weight, weighted, False,
                )
            if scope.before != NULL and covers(&scope, scope.before[row]):
                add_row(
                    header_of(scope.headers, scope.before[row], width), values + i * width,
                    centers + scope.before[row] * width, width, weight, weighted, True,
                )


cdef int64_t sum_rows(SumJob* job, Task* task) noexcept nogil:
    """Sum one slice of one stripe of rows, for one range of clusters.

    It reads `job.rows`, `job.centers`, and the labels and weights, (n,). It writes the stripe's own records
    in `job.headers`, (stripes.count, k), which the first slice clears. They receive the changes that the
    moved rows make, or the sums of all rows if `job.before` is NULL or `job.afresh` is set.

    The task with the first range of clusters returns how many rows moved. The others return 0, so that no row
    is counted twice.
    """
    cdef Py_ssize_t stripe = task.index // job.clusters.count, width = job.centers.width
    cdef Py_ssize_t length = min(job.slice_length, stripe_length(&job.stripes, stripe) - job.slice_start)
    cdef Py_ssize_t start = stripe * job.stripes.length + job.slice_start, end = start + max(length, 0)
    cdef Py_ssize_t first, n_moved = 0
    cdef int32_t* picks = <int32_t*>borrow(task, min(COMPARED_ROWS, end - start), 4)
    cdef double* values = <double*>borrow(task, batch_rows(job.rows) * width, 8)
    cdef TaskScope scope
    scope.headers = header_of(job.headers, stripe * job.centers.k, width)
    scope.lowest = task.index % job.clusters.count * job.clusters.length
    scope.n_clusters = stripe_length(&job.clusters, task.index % job.clusters.count)
    scope.before = <const int32_t*>NULL if job.afresh else job.before
    for i in range(scope.lowest, scope.lowest + scope.n_clusters if job.slice_start == 0 else 0):
        memset(header_of(scope.headers, i, width), 0, sizeof(SumsHeader))
    for first from start <= first < end by COMPARED_ROWS:
        found = count = min(COMPARED_ROWS, end - first)
        if job.before != NULL:
            found = find_moved(job.before + first, job.labels + first, count, picks)
        n_moved += found
        for i in range(first, first + count if CHECKED else 0):
            check(task, 0 <= job.labels[i] < job.centers.k, "every label is a cluster")
        if scope.before == NULL:
            found = find_covered(&scope, job.labels + first, count, picks)
        if job.weights != NULL or scope.before != NULL and job.clusters.count > 1:
            found = keep_relevant(job, &scope, first, picks, found)
        if job.weights == NULL:
            add_rows(job, scope, first, picks, found, values, False)
        else:
            add_rows(job, scope, first, picks, found, values, True)
    return n_moved if scope.lowest == 0 else 0


cdef inline void add_header(SumsHeader* target, const SumsHeader* source) noexcept nogil:
    add_weight(target, source.weight, source.weight_low)
    target.count += source.count
    target.cost += source.cost
    target.max_row_cost = max(target.max_row_cost, source.max_row_cost)
    target.removed_weight += source.removed_weight
    target.rounding_error += source.rounding_error


cdef inline bint is_inexact(const SumsHeader* header, double smallest_sum) noexcept nogil:
    """Return whether rows that have left may have left rounding errors in the weight or in a column's sum.

    `smallest_sum` is the least absolute value among the cluster's column sums.
    """
    cdef double max_removed = 4096, last_place = 2.0**-53
    return header.removed_weight > 0 and (
        header.removed_weight > max_removed * header.weight
        or header.rounding_error > last_place * smallest_sum
    )


cdef int64_t merge_sums(MergeJob* job, Task* task) noexcept nogil:
    """Add the records of `job.sources`, (n_sources, k), to `job.target`, (k,), for a stripe of clusters.

    Return how many of those clusters are now inexact, so that their rows must be summed afresh.
    """
    cdef Py_ssize_t width = job.width, j
    cdef int64_t n_inexact = 0
    for cluster in range(task.start, task.end):
        target = header_of(job.target, cluster, width)
        sums = open_sums(target, width)
        for index in range(job.n_sources):
            source = header_of(job.sources, index * job.k + cluster, width)
            if not source.has_sums:
                continue
            more = sums_of(source)
            lost = d_splat(0)
            for j from 0 <= j < width by DOUBLE_LANES:
                lost = d_max(lost, add_lanes(
                    sums + j, sums + width + j, d_load(more + j), d_load(more + width + j), True
                ))
            note_rounding(target, lost)
            add_header(target, source)
        smallest = INFINITY
        for j in range(job.d if target.rounding_error and target.removed_weight else 0):
            smallest = min(smallest, fabs(sums[j] + sums[width + j]))
        n_inexact += is_inexact(target, smallest)
    return n_inexact


cdef int64_t decay_sums(DecayJob* job, Task* task) noexcept nogil:
    """Multiply the records of a stripe of clusters by `job.factors`, (k,). The result is unused."""
    cdef double min_weight = 1e-155  # A cluster whose weight decays below this is reset to empty.
    cdef Py_ssize_t j
    for cluster in range(task.start, task.end):
        header, factor = header_of(job.headers, cluster, job.width), job.factors[cluster]
        header.weight *= factor
        header.weight_low *= factor
        header.cost *= factor
        if header.weight < min_weight:
            header.count = header.weight = header.weight_low = header.cost = header.has_sums = 0
        if header.has_sums and factor != 1:
            for j from 0 <= j < 2 * job.width by DOUBLE_LANES:
                d_store(sums_of(header) + j, d_load(sums_of(header) + j) * d_splat(factor))
