# The accumulator: compensated sums of each cluster's rows.
#
# A sum is a pair (high, low), where low gathers what each addition to high rounded away.
# A cluster meets its rows in rising order within a stripe, and the stripes in rising order,
# so the bits depend on the stripes alone: not on threads, nor on the ranges of clusters.
#
# The additions to low can round too. That is far too little to show in a mean, until the large
# rows that caused it leave the cluster. So each such error is measured, and once their total
# could reach the last place of any column's sum, the rows are summed afresh.

cdef enum:
    MOVERS = 8192  # rows whose labels are compared at a time


cdef inline double rounded_away(double a, double b, double total) noexcept nogil:
    """Exactly a + b - total, where total is their rounded sum (Knuth)."""
    return (a - (total - (total - a))) + (b - (total - a))


cdef inline vd lanes_rounded_away(vd a, vd b, vd total) noexcept nogil:
    return (a - (total - (total - a))) + (b - (total - a))


cdef inline void add_weight(SumsHeader* account, double high, double low) noexcept nogil:
    cdef double total = account.weight + high
    account.weight_low += rounded_away(account.weight, high, total) + low
    account.weight = total


cdef inline vd add_lanes(double* high, double* low, vd value, vd rest, bint has_rest) noexcept nogil:
    """Add value + rest to the pairs. Returns the magnitude of what each pair failed to keep."""
    cdef vd before = d_load(high), low_before = d_load(low)
    cdef vd total = before + value
    cdef vd error = lanes_rounded_away(before, value, total)
    cdef vd addend = error + rest if has_rest else error
    cdef vd low_total = low_before + addend
    cdef vd lost = d_abs(lanes_rounded_away(low_before, addend, low_total))
    d_store(high, total)
    d_store(low, low_total)
    return lost + d_abs(lanes_rounded_away(error, rest, addend)) if has_rest else lost


cdef inline void note_rounding(SumsHeader* account, vd lost) noexcept nogil:
    """Count the largest of the errors. Unlike their sum, it is the same for any vector width."""
    if d_less_bits(d_splat(0), lost):
        account.rounding_error += greatest_lane(lost)


cdef inline double* open_sums(SumsHeader* account, Py_ssize_t width) noexcept nogil:
    if not account.has_sums:
        memset(sums_of(account), 0, 2 * width * 8)
        account.has_sums = 1
    return sums_of(account)


cdef inline void post(
    SumsHeader* account, const double* row, const double* center, Py_ssize_t width,
    double weight, bint weighted, bint leaving,
) noexcept nogil:
    """Enter a row in a cluster's account, or take it out."""
    cdef double* sums = open_sums(account, width)
    cdef double squared = canonical(row, center, width), sign = -1 if leaving else 1
    cdef double cost = weight * squared
    cdef vd product, factor = d_splat(sign * weight), lost = d_splat(0)
    cdef Py_ssize_t j
    for j from 0 <= j < width by DOUBLE_LANES:
        product = d_load(row + j) * factor
        lost = d_max(lost, add_lanes(
            sums + j, sums + width + j, product,
            d_fma(d_load(row + j), factor, -product) if weighted else product, weighted,
        ))
    note_rounding(account, lost)
    account.count += sign
    account.cost += sign * cost
    if weighted:
        add_weight(account, sign * weight, 0)
    else:
        account.weight += sign
    if leaving:
        account.removed_weight += weight
    else:
        account.max_row_cost = max(account.max_row_cost, squared)


cdef inline Py_ssize_t find_moved(
    const int32_t* before, const int32_t* labels, Py_ssize_t count, int32_t* moved
) noexcept nogil:
    cdef Py_ssize_t i, found = 0, whole = count - count % LANES
    for i from 0 <= i < whole by LANES:
        found += i_append(
            moved + found, i_count_from(i), ~bits(i_equal(i_load(before + i), i_load(labels + i)))
        )
    for i in range(whole, count):
        moved[found] = i
        found += before[i] != labels[i]
    return found


cdef struct Share:
    # What one task covers.
    SumsHeader* accounts
    uint32_t lowest, n_clusters
    const int32_t* before  # NULL where no row leaves


cdef inline bint covers(const Share* share, int32_t label) noexcept nogil:
    return <uint32_t>label - share.lowest < share.n_clusters


cdef inline Py_ssize_t keep_relevant(
    const TallyJob* job, const Share* share, Py_ssize_t first, int32_t* picks, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i, row, kept = 0
    for i in range(count):
        row, picks[kept] = first + picks[i], picks[i]
        kept += (job.weights == NULL or job.weights[row] > 0) & (
            covers(share, job.labels[row]) | (share.before != NULL and covers(share, share.before[row]))
        )
    return kept


cdef inline void post_rows(
    const TallyJob* job, Share share, Py_ssize_t first, const int32_t* picks, Py_ssize_t count,
    double* values, bint weighted,
) noexcept nogil:
    cdef Py_ssize_t width = job.centers.width, batch = batch_rows(job.rows)
    cdef Py_ssize_t done, size, i, row
    cdef const double* centers = job.centers.values
    cdef const int32_t* labels = job.labels
    cdef double weight = 1
    for done from 0 <= done < count by batch:
        size = read_picked(job.rows, first, picks, done, count, values)
        for i in range(size):
            row = first + picks[done + i]
            if weighted:
                weight = job.weights[row]
            if covers(&share, labels[row]):
                post(
                    header_of(share.accounts, labels[row], width), values + i * width,
                    centers + labels[row] * width, width, weight, weighted, False,
                )
            if share.before != NULL and covers(&share, share.before[row]):
                post(
                    header_of(share.accounts, share.before[row], width), values + i * width,
                    centers + share.before[row] * width, width, weight, weighted, True,
                )


cdef int64_t tally_rows(TallyJob* job, Task* task) noexcept nogil:
    """What the rows that moved add to each account. Returns how many moved."""
    cdef Py_ssize_t stripe = task.index // job.clusters.count, width = job.centers.width
    cdef Py_ssize_t length = min(job.lap_length, stripe_length(&job.stripes, stripe) - job.lap_start)
    cdef Py_ssize_t start = stripe * job.stripes.length + job.lap_start, end = start + max(length, 0)
    cdef Py_ssize_t first, count, found, i, n_moved = 0
    cdef int32_t* picks = <int32_t*>borrow(task, min(MOVERS, end - start), 4)
    cdef double* values = <double*>borrow(task, batch_rows(job.rows) * width, 8)
    cdef Share share
    share.accounts = header_of(job.accounts, stripe * job.centers.k, width)
    share.lowest = task.index % job.clusters.count * job.clusters.length
    share.n_clusters = stripe_length(&job.clusters, task.index % job.clusters.count)
    share.before = <const int32_t*>NULL if job.afresh else job.before
    for i in range(share.lowest, share.lowest + share.n_clusters if job.lap_start == 0 else 0):
        memset(header_of(share.accounts, i, width), 0, sizeof(SumsHeader))
    for first from start <= first < end by MOVERS:
        found = count = min(MOVERS, end - first)
        if job.before != NULL:
            found = find_moved(job.before + first, job.labels + first, count, picks)
        n_moved += found
        for i in range(first, first + count if CHECKED else 0):
            check(task, 0 <= job.labels[i] < job.centers.k, "every label is a cluster")
        if share.before == NULL:
            found = count_up(picks, count)
        if job.weights != NULL or job.clusters.count > 1:
            found = keep_relevant(job, &share, first, picks, found)
        if job.weights == NULL:
            post_rows(job, share, first, picks, found, values, False)
        else:
            post_rows(job, share, first, picks, found, values, True)
    return n_moved if share.lowest == 0 else 0


cdef inline void add_account(SumsHeader* target, const SumsHeader* source) noexcept nogil:
    add_weight(target, source.weight, source.weight_low)
    target.count += source.count
    target.cost += source.cost
    target.max_row_cost = max(target.max_row_cost, source.max_row_cost)
    target.removed_weight += source.removed_weight
    target.rounding_error += source.rounding_error


cdef inline bint has_worn(const SumsHeader* account, double smallest_sum) noexcept nogil:
    """Whether rows that have left may have left a trace in the weight, or in any column's sum."""
    cdef double most_left = 4096, last_place = 2.0**-53
    return account.removed_weight > 0 and (
        account.removed_weight > most_left * account.weight or account.rounding_error > last_place * smallest_sum
    )


cdef int64_t merge_accounts(MergeJob* job, Task* task) noexcept nogil:
    """Add the sources to the target. Returns how many sums are due to be taken afresh."""
    cdef Py_ssize_t width = job.width, cluster, index, j
    cdef SumsHeader* target
    cdef SumsHeader* source
    cdef double* sums
    cdef double* more
    cdef double smallest
    cdef vd lost
    cdef int64_t worn = 0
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
            add_account(target, source)
        smallest = INFINITY
        for j in range(job.d if target.rounding_error and target.removed_weight else 0):
            smallest = min(smallest, fabs(sums[j] + sums[width + j]))
        worn += has_worn(target, smallest)
    return worn


kernels.tally_rows = tally_rows
kernels.merge_accounts = merge_accounts
