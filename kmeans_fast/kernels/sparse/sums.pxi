"""Sum sparse rows by cluster, merge such sums, and move the centers to their means.

The sums and their headers are those of update/sums.pxi: each column's sum is a pair of a high and a low
part, and the header bounds the rounding error. Here a cluster keeps pairs only on its support, the columns
that its rows use, so the sums need no (k, d) table.

The rows arrive as postings, grouped by cluster. A posting is the number of a row that enters the cluster,
or its bitwise complement for a row that leaves. `mark_postings` finds the supports, the caller allocates
the pairs, and `sum_sparse_rows` fills them.
"""
# Needs: distance/canonical.pxi, rows/prefetch.pxi, rows/read.pxi, sparse/canonical.pxi,
#   sparse/int16_filter.pxi, update/means.pxi, update/sums.pxi.

cdef enum:
    LEAD_POSTINGS = 4  # A cluster's rows lie scattered in memory, so they are prefetched this far ahead.

cdef double[2] NO_PAIR = [0, 0]


cdef inline double add_to_pair(double* pair, double high, double low) noexcept nogil:
    """Add high + low to `pair` (2,), and return a bound on what rounding lost.

    This is `add_lanes` for one column.
    """
    cdef double total = pair[0] + high, low_before = pair[1]
    cdef double error = rounded_away(pair[0], high, total)
    cdef double addend = error + low
    pair[0], pair[1] = total, low_before + addend
    return fabs(rounded_away(low_before, addend, pair[1])) + fabs(rounded_away(error, low, addend))


cdef inline Py_ssize_t row_of(int64_t posting) noexcept nogil:
    return ~posting if posting < 0 else posting


cdef inline void fetch_posting(
    const SparseSumJob* job, Py_ssize_t i, Py_ssize_t end, bint values
) noexcept nogil:
    """Prefetch the columns, and if asked the values, of a row a few postings after `i` and before `end`."""
    cdef const Matrix* rows = job.rows
    cdef Py_ssize_t row = row_of(job.postings[min(i + LEAD_POSTINGS, end - 1)])
    cdef Py_ssize_t start = row_start(rows, row), count = min(row_length(rows, row), LEAD_BYTES // 8)
    cdef Py_ssize_t size = 8 if rows.wide else 4
    prefetch_bytes(<const char*>rows.columns + start * size, count * size)
    if values:
        prefetch_bytes(rows.values.data + start * rows.values.column_step, count * rows.values.itemsize)


cdef int64_t mark_postings(SparseSumJob* job, Task* task) noexcept nogil:
    """Find the supports of a range of clusters, which give the sizes of their sums. The result is unused.

    It reads the rows' columns, `postings` and `starts` (k + 1,). It writes `sums.supports` (k, words),
    which must start as zeros, and `sums.counts` (k,).
    """
    cdef Matrix rows = job.rows[0]
    cdef Py_ssize_t words = job.centers.words
    cdef uint64_t column
    for cluster in range(task.start, task.end):
        support = job.sums.supports + cluster * words
        for i in range(job.starts[cluster], job.starts[cluster + 1]):
            fetch_posting(job, i, job.starts[cluster + 1], False)
            row = row_of(job.postings[i])
            check(task, row < rows.n, "every posting is a row")
            for p in range(row_start(&rows, row), row_start(&rows, row + 1)):
                column = index_at(rows.columns, rows.wide, p)
                support[column // WORD] |= bit_of(column)
        job.sums.counts[cluster] = count_columns(support, support, words)


cdef void sum_cluster(const SparseSumJob* job, Py_ssize_t cluster, Task* task) noexcept nogil:
    """Sum one cluster's postings into its pairs and its header.

    A column's pair is at its rank, which is the number of lower columns in the support. A fused
    multiply-add recovers the rounding error of each weighted value, which goes into the low part.
    """
    cdef Py_ssize_t words = job.centers.words, rank = 0
    cdef const uint64_t* support = job.sums.supports + cluster * words
    cdef double* pairs = job.sums.pairs + 2 * job.sums.starts[cluster]
    cdef SumsHeader* header = job.sums.headers + cluster
    cdef SparseRow row = room_for_row(job.sums.counts[cluster], task)
    cdef int32_t* ranks = <int32_t*>borrow(task, words, 4)  # (words,): the rank at the start of each word.
    cdef double sign
    cdef uint64_t column
    for word in range(words):
        ranks[word] = rank
        rank += count_bits(support[word])
    memset(pairs, 0, 16 * rank)
    for i in range(job.starts[cluster], job.starts[cluster + 1]):
        fetch_posting(job, i, job.starts[cluster + 1], True)
        read_row(job.rows, row_of(job.postings[i]), &row)
        sign = -1 if job.postings[i] < 0 else 1
        weight = 1 if job.weights == NULL else job.weights[row_of(job.postings[i])]
        lost = 0
        for p in range(row.count):
            column, product = row.columns[p], sign * weight * row.values[p]
            rank = ranks[column // WORD] + count_bits(support[column // WORD] & (bit_of(column) - 1))
            check(task, rank < job.sums.counts[cluster], "a cluster's support holds its rows' columns")
            lost += add_to_pair(
                pairs + 2 * rank, product, 0 if weight == 1 else fma(sign * weight, row.values[p], -product)
            )
        header.rounding_error += lost
        count_row(header, sparse_canonical(&row, &job.centers, cluster), weight, True, sign < 0)


cdef int64_t sum_sparse_rows(SparseSumJob* job, Task* task) noexcept nogil:
    """Sum the postings of a range of clusters. The result is unused.

    It reads the rows, the centers, `weights` (n,), `postings` and the supports that `mark_postings` found.
    It writes `sums.pairs` (sums.starts[k], 2), and adds to `sums.headers` (k,).
    """
    for cluster in range(task.start, task.end):
        if job.starts[cluster] < job.starts[cluster + 1]:
            sum_cluster(job, cluster, task)
            give_back(task, NULL)


cdef inline const double* next_pair(
    const double** pairs, const uint64_t* support, int32_t column
) noexcept nogil:
    """Return a cluster's pair at `column` and advance the cursor `pairs`, or return zeros if it has none.

    The calls must visit columns in rising order, and include every column of `support` (words,).
    """
    cdef bint held = holds(support, column)
    cdef const double* choices[2]  # Indexing avoids a branch, which would often be mispredicted.
    choices[0], choices[1] = NO_PAIR, pairs[0]
    pairs[0] += 2 * held
    return choices[held]


cdef bint join_cluster(const JoinJob* job, Py_ssize_t cluster, Task* task) noexcept nogil:
    """Add one cluster's two sums, and drop the columns whose sum has returned to zero.

    Return whether so much has been lost to rounding that the sums should be computed afresh.
    """
    cdef const uint64_t* one = job.first.supports + cluster * job.words
    cdef const uint64_t* other = job.second.supports + cluster * job.words
    cdef uint64_t* support = job.joined.supports + cluster * job.words
    cdef const double* own = job.first.pairs + 2 * job.first.starts[cluster]
    cdef const double* more = job.second.pairs + 2 * job.second.starts[cluster]
    cdef double* pairs = job.joined.pairs + 2 * job.joined.starts[cluster]
    cdef SumsHeader* header = job.joined.headers + cluster
    cdef Py_ssize_t room = job.joined.counts[cluster], kept = 0
    cdef int32_t* columns = <int32_t*>borrow(task, room, 4)
    cdef double[2] pair
    cdef double lost = 0, smallest = INFINITY
    for p in range(job.words):
        support[p] = one[p] | other[p]
    if job.second.counts[cluster] == 0 and job.second.headers[cluster].removed_weight == 0:
        memcpy(pairs, own, 16 * room)
        add_header(header, job.second.headers + cluster)
        return False
    for p in range(list_columns(one, other, job.words, columns)):
        memcpy(pair, next_pair(&own, one, columns[p]), 16)
        addend = next_pair(&more, other, columns[p])
        lost = max(lost, add_to_pair(pair, addend[0], addend[1]))
        smallest = min(smallest, fabs(pair[0] + pair[1]))
        if pair[0] + pair[1] == 0:
            drop_column(support, columns[p])
        else:
            pairs[2 * kept], pairs[2 * kept + 1] = pair[0], pair[1]
            kept += 1
    job.joined.counts[cluster] = kept
    add_header(header, job.second.headers + cluster)
    header.rounding_error += lost
    return is_inexact(header, smallest)


cdef int64_t join_sums(JoinJob* job, Task* task) noexcept nogil:
    """Add the sums `first` and `second` into `joined`, for a range of clusters.

    On entry, `joined.headers` (k,) must hold the headers of `first`, and `joined.counts` (k,) the sizes of
    the united supports. It updates those, and writes `joined.supports` (k, words) and `joined.pairs`. It
    returns how many clusters' sums should be computed afresh.
    """
    cdef Py_ssize_t n_inexact = 0
    for cluster in range(task.start, task.end):
        n_inexact += join_cluster(job, cluster, task)
        give_back(task, NULL)
    return n_inexact


cdef inline void store_at(
    const SparseCenters* centers, Py_ssize_t center, Py_ssize_t column, double value
) noexcept nogil:
    """Store one value of a center, multiplied back by its column's scale and rounded to the centers' type."""
    if centers.divisors != NULL:
        value *= centers.divisors[column]
    if centers.single:
        (<float*>place_of(centers, center, column))[0] = <float>value
    else:
        (<double*>place_of(centers, center, column))[0] = value


cdef void keep_center(const SparseCenters* old, const SparseCenters* new, Py_ssize_t center) noexcept nogil:
    """Copy a center from `old` to `new`, with its support and its statistics."""
    memcpy(place_of(new, center, 0), place_of(old, center, 0), old.d * (4 if old.single else 8))
    memcpy(support_of(new, center), support_of(old, center), 8 * old.words)
    new.stats[center] = old.stats[center]


cdef void move_center(const SparseMeansJob* job, Py_ssize_t cluster, Task* task) noexcept nogil:
    """Move one center to its mean, as `move_to_means` does, and restate the cluster's cost about it.

    Only the columns where the sum or the old center is not zero are touched. They are gathered into short
    dense arrays, so that the dense helpers can do the arithmetic.
    """
    cdef SparseCenters old = job.old, new = job.new
    cdef const uint64_t* support = job.sums.supports + cluster * old.words
    cdef const double* pairs = job.sums.pairs + 2 * job.sums.starts[cluster]
    cdef Py_ssize_t count = count_columns(support, support_of(&old, cluster), old.words)
    cdef Py_ssize_t width = round_up(count, CANONICAL_LANES)
    cdef int32_t* columns = <int32_t*>borrow(task, count, 4)
    cdef SumsHeader* header = <SumsHeader*>borrow(task, sizeof(SumsHeader) // 8 + 2 * width, 8)
    cdef double* mean = <double*>borrow(task, 3 * width, 8)
    cdef double* rest = mean + width
    cdef double* before = rest + width
    cdef double* sums = sums_of(header)
    cdef double* after = sums  # This reuses the sums' memory once they have been divided.
    cdef double* work = sums + width
    header[0] = job.sums.headers[cluster]
    list_columns(support, support_of(&old, cluster), old.words, columns)
    for p in range(count):
        prefetch(pairs + LEAD_BYTES // 32)
        prefetch(place_of(&old, cluster, columns[min(p + LEAD_VALUES, count - 1)]))
        pair = next_pair(&pairs, support, columns[p])
        sums[p], sums[width + p], before[p] = pair[0], pair[1], coordinate(&old, cluster, columns[p])
    for p in range(count, width):
        sums[p] = sums[width + p] = before[p] = 0
    divide_sums(header, width, mean, rest)
    memcpy(after, mean, 8 * width)
    if new.unit:
        if not squared_length(mean, width) > 1e-30:  # The rows cancel, so the mean has no direction.
            keep_center(&old, &new, cluster)
            return
        normalize(after, width)
    for p in range(count):
        store_at(&new, cluster, columns[p], after[p])
    for p in range(old.words):
        support_of(&new, cluster)[p] = support[p] | support_of(&old, cluster)[p]
    compute_stats(new, cluster, columns, count, work)
    for p in range(count if new.single or new.unit or new.divisors != NULL else 0):
        after[p] = coordinate(&new, cluster, columns[p])
    job.squared_moves[cluster] = canonical(before, after, width)
    job.sums.headers[cluster].cost += (header.weight + header.weight_low) * (
        from_mean(after, mean, rest, width, work) - from_mean(before, mean, rest, width, work)
    )


cdef int64_t move_to_sparse_means(SparseMeansJob* job, Task* task) noexcept nogil:
    """Move a range of centers to their means. An empty cluster keeps its center. The result is unused.

    It reads `sums` and `old`. It writes `new` (k, d) and `squared_moves` (k,), which must both start as
    zeros, and the supports and statistics of `new`. It updates the cost in `sums.headers` (k,).
    """
    for cluster in range(task.start, task.end):
        check(task, job.sums.headers[cluster].count >= 0, "no cluster has a negative number of rows")
        if job.sums.headers[cluster].count > 0:
            move_center(job, cluster, task)
            give_back(task, NULL)
        else:
            keep_center(&job.old, &job.new, cluster)
