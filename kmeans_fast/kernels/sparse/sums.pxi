# The accumulator for sparse rows. It keeps the accounts of update/sums.pxi, but each cluster's sums
# only at the columns that its rows use, so that nothing here takes k x d.
# Needs: distance/canonical.pxi, rows/prefetch.pxi, rows/read.pxi, sparse/canonical.pxi,
#   sparse/int16_filter.pxi, update/means.pxi, update/sums.pxi.

cdef enum:
    LEAD_POSTINGS = 4  # rows are fetched this far ahead, for a cluster's rows lie scattered

cdef double[2] NO_PAIR = [0, 0]


cdef inline double add_to_pair(double* pair, double high, double low) noexcept nogil:
    """As `add_lanes`, for one column."""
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
    cdef const Matrix* rows = job.rows
    cdef Py_ssize_t row = row_of(job.postings[min(i + LEAD_POSTINGS, end - 1)])
    cdef Py_ssize_t start = row_start(rows, row), count = min(row_length(rows, row), LEAD_BYTES // 8)
    cdef Py_ssize_t size = 8 if rows.wide else 4
    prefetch_bytes(<const char*>rows.columns + start * size, count * size)
    if values:
        prefetch_bytes(rows.values.data + start * rows.values.column_step, count * rows.values.itemsize)


cdef int64_t mark_postings(SparseSumJob* job, Task* task) noexcept nogil:
    """Find each cluster's support, which sizes its sums."""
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
    cdef Py_ssize_t words = job.centers.words, rank = 0
    cdef const uint64_t* support = job.sums.supports + cluster * words
    cdef double* pairs = job.sums.pairs + 2 * job.sums.starts[cluster]
    cdef SumsHeader* header = job.sums.headers + cluster
    cdef SparseRow row = room_for_row(job.sums.counts[cluster], task)
    cdef int32_t* ranks = <int32_t*>borrow(task, words, 4)  # of each word's first column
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
    for cluster in range(task.start, task.end):
        if job.starts[cluster] < job.starts[cluster + 1]:
            sum_cluster(job, cluster, task)
            give_back(task, NULL)


cdef inline const double* next_pair(
    const double** pairs, const uint64_t* support, int32_t column
) noexcept nogil:
    """Walks along a cluster's sums, for rising columns that include all of its own."""
    cdef bint held = holds(support, column)
    cdef const double* choices[2]  # A branch here would be mispredicted.
    choices[0], choices[1] = NO_PAIR, pairs[0]
    pairs[0] += 2 * held
    return choices[held]


cdef bint join_cluster(const JoinJob* job, Py_ssize_t cluster, Task* task) noexcept nogil:
    """Columns whose sum has returned to zero are dropped. Returns whether the sums are worn."""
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
    """Returns how many are due to be taken afresh."""
    cdef Py_ssize_t n_inexact = 0
    for cluster in range(task.start, task.end):
        n_inexact += join_cluster(job, cluster, task)
        give_back(task, NULL)
    return n_inexact


cdef inline void store_at(
    const SparseCenters* centers, Py_ssize_t center, Py_ssize_t column, double value
) noexcept nogil:
    if centers.divisors != NULL:
        value *= centers.divisors[column]
    if centers.single:
        (<float*>place_of(centers, center, column))[0] = <float>value
    else:
        (<double*>place_of(centers, center, column))[0] = value


cdef void keep_center(const SparseCenters* old, const SparseCenters* new, Py_ssize_t center) noexcept nogil:
    memcpy(place_of(new, center, 0), place_of(old, center, 0), old.d * (4 if old.single else 8))
    memcpy(support_of(new, center), support_of(old, center), 8 * old.words)
    new.stats[center] = old.stats[center]


cdef void move_center(const SparseMeansJob* job, Py_ssize_t cluster, Task* task) noexcept nogil:
    """As `move_to_means`, on the columns where the sum or the old centre is not zero."""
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
    cdef double* after = sums  # once those are divided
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
        if not squared_length(mean, width) > 1e-30:  # The rows have cancelled.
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
    """The new centres start as zeros."""
    for cluster in range(task.start, task.end):
        check(task, job.sums.headers[cluster].count >= 0, "no cluster has a negative number of rows")
        if job.sums.headers[cluster].count > 0:
            move_center(job, cluster, task)
            give_back(task, NULL)
        else:
            keep_center(&job.old, &job.new, cluster)
