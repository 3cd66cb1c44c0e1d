# The means that follow from each cluster's compensated sums, and the costs about them.


cdef inline void divide_sums(SumsHeader* account, Py_ssize_t width, double* mean, double* rest) noexcept nogil:
    """The mean, correctly rounded but for the rarest ties, and what that rounding left."""
    cdef double* sums = sums_of(account)
    cdef double total = account.weight + account.weight_low
    cdef vd weight = d_splat(total), high, low, rough, correction
    cdef vd weight_low = d_splat(rounded_away(account.weight, account.weight_low, total))
    cdef Py_ssize_t j
    for j from 0 <= j < width by DOUBLE_LANES:
        high = d_load(sums + j) + d_load(sums + width + j)
        low = lanes_rounded_away(d_load(sums + j), d_load(sums + width + j), high)
        rough = high / weight
        correction = (d_fma(-rough, weight, high) + (low - rough * weight_low)) / weight
        d_store(mean + j, rough + correction)
        d_store(rest + j, correction - ((rough + correction) - rough))


cdef inline void write_center(RowsView* stored, Py_ssize_t cluster, const double* center) noexcept nogil:
    cdef char* out = <char*>row_address(stored, cluster, NULL, 0)
    cdef Py_ssize_t j
    cdef double value
    for j in range(stored.d):
        value = center[j] if stored.divisors == NULL else center[j] * stored.divisors[j]
        if stored.number == FLOAT32:
            (<float*>out)[j] = <float>value
        else:
            (<double*>out)[j] = value


cdef inline double from_mean(
    const double* center, const double* mean, const double* rest, Py_ssize_t width, double* work
) noexcept nogil:
    cdef Py_ssize_t j
    for j from 0 <= j < width by DOUBLE_LANES:
        d_store(work + j, d_load(center + j) - d_load(mean + j))
    return canonical(work, rest, width)


cdef int64_t move_to_means(MeansJob* job, Task* task) noexcept nogil:
    """Store each mean as a centre. The cost about any point is the cost about the mean plus the
    weight times their squared distance, which gives the new cost without the rows."""
    cdef Py_ssize_t width = job.old.width, cluster
    cdef double* mean = <double*>borrow(task, 3 * width, 8)
    cdef double* rest = mean + width
    cdef double* work = rest + width
    cdef SumsHeader* account
    cdef bint moves
    for cluster in range(task.start, task.end):
        account = header_of(job.accounts, cluster, width)
        check(task, account.count >= 0, "no cluster has a negative number of rows")
        moves = account.count > 0
        if moves:
            divide_sums(account, width, mean, rest)
            memcpy(work, mean, width * 8)
        if moves and job.new_stored.unit:
            # Unit rows whose mean is no longer than their rounding have cancelled.
            moves = squared_length(mean, width) > 1e-30
            normalize(work, width)
        if moves:
            write_center(job.new_stored, cluster, work)
        else:
            memcpy(
                <char*>row_address(job.new_stored, cluster, NULL, 0),
                row_address(job.old_stored, cluster, NULL, 0),
                job.new_stored.d * job.new_stored.itemsize,
            )
        read_exact(job.new_stored, cluster, NULL, 1, job.new.values + cluster * width)
        if moves:
            account.cost += (account.weight + account.weight_low) * (
                from_mean(job.new.values + cluster * width, mean, rest, width, work)
                - from_mean(job.old.values + cluster * width, mean, rest, width, work)
            )
    return 0


kernels.move_to_means = move_to_means
