"""Moving each center to the mean that its cluster's compensated sums give, and updating its cost."""

# Needs: distance/canonical.pxi, rows/prefetch.pxi, rows/read.pxi, update/sums.pxi.


cdef inline void divide_sums(SumsHeader* header, Py_ssize_t width, double* mean, double* rest) noexcept nogil:
    """Write a cluster's mean to `mean`, and what its rounding left out to `rest`, both (width,).

    A rough quotient is corrected by its remainder, so the mean is correctly rounded but for the rarest ties.
    """
    cdef double* sums = sums_of(header)
    cdef double total = header.weight + header.weight_low
    cdef vd weight = d_splat(total)
    cdef vd weight_low = d_splat(rounded_away(header.weight, header.weight_low, total))
    cdef Py_ssize_t j
    for j from 0 <= j < width by DOUBLE_LANES:
        high = d_load(sums + j) + d_load(sums + width + j)
        low = lanes_rounded_away(d_load(sums + j), d_load(sums + width + j), high)
        rough = high / weight
        correction = (d_fma(-rough, weight, high) + (low - rough * weight_low)) / weight
        d_store(mean + j, rough + correction)
        d_store(rest + j, correction - ((rough + correction) - rough))


cdef inline void write_center(RowsView* stored, Py_ssize_t cluster, const double* center) noexcept nogil:
    """Store `center`, (width,), as row `cluster` of `stored`, in the data's own units and float type."""
    cdef char* out = <char*>row_address(stored, cluster, NULL, 0)
    for j in range(stored.d):
        value = center[j] if stored.divisors == NULL else center[j] * stored.divisors[j]
        if stored.number == FLOAT32:
            (<float*>out)[j] = <float>value
        else:
            (<double*>out)[j] = value


cdef inline double from_mean(
    const double* center, const double* mean, const double* rest, Py_ssize_t width, double* work
) noexcept nogil:
    """Return the squared distance from `center` to the unrounded mean, which is `mean + rest`.

    All four arrays have the shape (width,), and `work` is overwritten.
    """
    cdef Py_ssize_t j
    for j from 0 <= j < width by DOUBLE_LANES:
        d_store(work + j, d_load(center + j) - d_load(mean + j))
    return canonical(work, rest, width)


cdef int64_t move_to_means(MeansJob* job, Task* task) noexcept nogil:
    """Move the centers of the task's stripe of clusters to their means, and return 0.

    It reads `job.headers` and the old centers, and writes `job.new_stored`, (k, d), and `job.new`, (k,
    width). A cluster that is empty, or whose unit rows cancel out, keeps its old center.

    It also updates each header's cost, without reading the rows. The cost about any point is the cost about
    the mean, plus the total weight times the squared distance from that point to the mean. So the costs about
    the old and the new center differ only in that second term.
    """
    cdef Py_ssize_t width = job.old.width
    cdef double* mean = <double*>borrow(task, 3 * width, 8)
    cdef double* rest = mean + width
    cdef double* work = rest + width
    cdef bint moves
    for cluster in range(task.start, task.end):
        header = header_of(job.headers, cluster, width)
        check(task, header.count >= 0, "no cluster has a negative number of rows")
        moves = header.count > 0
        if moves:
            divide_sums(header, width, mean, rest)
            memcpy(work, mean, width * 8)
        if moves and job.new_stored.unit:
            # If the mean of unit rows is as short as their rounding error, it has no direction.
            moves = squared_length(mean, width) > 1e-30
            normalize(work, width)
        if moves:
            write_center(job.new_stored, cluster, work)
        else:
            memcpy(
                <char*>row_address(job.new_stored, cluster, NULL, 0),
                row_address(job.old_stored, cluster, NULL, 0), job.new_stored.d * job.new_stored.itemsize,
            )
        read_exact(job.new_stored, cluster, NULL, 1, job.new.values + cluster * width)
        if moves:
            header.cost += (header.weight + header.weight_low) * (
                from_mean(job.new.values + cluster * width, mean, rest, width, work)
                - from_mean(job.old.values + cluster * width, mean, rest, width, work)
            )
