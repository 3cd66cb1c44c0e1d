# What the centres' distances from each other rule out.
#
# Rows within r of a centre can be closer only to centres within 2r of it (Phillips, 2002).
# Needs: assign/centering.pxi, assign/float_filter.pxi.

cdef extern from *:
    # A tile meets the centres within this many radii. 2 is enough to label it; more costs
    # time now, and buys lower bounds that last.
    const float TILE_REACH "2.1f"


cdef int64_t bound_neighbourhoods(FloatScan* job, Task* task) noexcept nogil:
    """What a cluster's rows need to bring their bounds up to date. A far centre is held off by
    its distance, however much it has moved, so that one restless centre spoils only its own part
    of space. Any choice of what is far gives true bounds."""
    cdef Py_ssize_t k = job.scan.centers.k, j
    cdef float* separations = <float*>borrow(task, k + WIDEST_VECTOR, 4)
    cdef Margins margins
    for center in range(task.start, task.end):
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
        margins = margins_at(&job.scan.centering, f_splat(0), sqrtf(job.norms[center]))
        out = job.neighbourhoods + center
        out.own_drift = job.scan.drifts[center]
        out.near_drift = f_greatest(drift)
        out.far = f_least(below(&margins, far))
        out.nearest = f_least(below(&margins, nearest))
    return task.length * k


cdef inline Py_ssize_t list_neighbours(
    const float* separations, Py_ssize_t k, float reach2, int32_t* listed, float* beyond
) noexcept nogil:
    """The centres within reach of the anchor, and the least separation of the others."""
    cdef Py_ssize_t j, count = 0
    cdef vf others = f_splat(INFINITY)
    for j from 0 <= j < k by LANES:
        squared = f_load(separations + j)
        within = f_less(squared, f_splat(reach2))
        others = f_select(within, others, f_min(others, squared))
        count += i_append(listed + count, i_count_from(j), bits(within))
    for j in range(TILE_CENTERS):
        listed[count + j] = k
    beyond[0] = f_least(others)
    return count


cdef int64_t probe_neighbours(FloatScan* job, Task* task) noexcept nogil:
    """How many centres one row of a sample would meet, about the nearest of the pivots."""
    cdef Scan* scan = &job.scan
    cdef Py_ssize_t k = scan.centers.k, anchor = job.pivots[0]
    cdef float* centered = <float*>borrow(task, scan.centering.width, 4)
    cdef float* squares = <float*>borrow(task, k + WIDEST_VECTOR, 4)
    cdef int32_t* listed = <int32_t*>borrow(task, k + WIDEST_VECTOR, 4)
    cdef double* work = <double*>borrow(task, scan.rows.width, 8)
    cdef float reach2, beyond
    read_centered(scan.rows, &scan.centering, task.start, NULL, 1, centered, work)
    separate(job, centered, squares)
    for i in range(job.n_pivots):
        anchor = job.pivots[i] if squares[job.pivots[i]] < squares[anchor] else anchor
    reach2 = 1.3 * TILE_REACH * TILE_REACH * squares[anchor]  # Its tile has a wider row.
    separate(job, job.by_row + anchor * scan.rows.d, squares)
    return list_neighbours(squares, k, reach2, listed, &beyond)
