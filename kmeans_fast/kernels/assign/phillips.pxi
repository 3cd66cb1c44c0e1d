"""Phillips's neighbor lists: the distances between centers rule out most centers for a cluster's rows.

Let a row x be within r of a center A, and let another center c be more than 2r from A. By the triangle
inequality, |x - c| >= |c - A| - |x - A| > r, so c is farther from x than A is (Phillips, "Acceleration of
k-means and related clustering algorithms", 2002). So a tile of rows within r of its anchor A is measured
only against A's neighbors, the centers within about 2r of it. A center's squared distance from the anchor
is called its separation. The same inequality sharpens the bounds of hamerly.pxi.
"""
# Needs: assign/centering.pxi, assign/float_filter.pxi.

cdef extern from *:
    # A tile is measured against the centers within this many radii of its anchor. Two would be enough
    # to label it. More takes longer now, but gives lower bounds that last for more iterations.
    const float TILE_REACH "2.1f"


cdef int64_t bound_neighborhoods(FloatScan* job, Task* task) noexcept nogil:
    """For the task's range of centers, find what `loosen_bounds` needs to update their rows' bounds.

    Hamerly subtracts the largest drift of all from every lower bound. Here, only the centers within
    reaches[center] count as near, and only their drift is subtracted. A far center is ruled out by its
    distance, however much it has moved, so one center that moves a lot loosens only the bounds around it.
    Any choice of reach gives true bounds.

    It reads the packed centers, `reaches` and scan.drifts, both (k,), and writes `neighborhoods`, (k,),
    and any job.separations. It returns the number of distances that it computed.
    """
    cdef Py_ssize_t k = job.scan.centers.k, j
    cdef float* separations = <float*>borrow(task, k + MAX_LANES, 4)
    cdef Margins margins
    for center in range(task.start, task.end):
        measure_centers(job, job.by_row + center * job.scan.rows.d, separations)
        if job.separations != NULL:
            memcpy(job.separations + center * (k + MAX_LANES), separations, 4 * (k + MAX_LANES))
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
        out = job.neighborhoods + center
        out.own_drift = job.scan.drifts[center]
        out.near_drift = f_greatest(drift)
        out.far = f_least(below(&margins, far))
        out.nearest = f_least(below(&margins, nearest))
    return task.length * k


cdef inline Py_ssize_t list_neighbors(
    const float* separations, Py_ssize_t k, float reach2, int32_t* listed, float* beyond
) noexcept nogil:
    """List the centers whose separations are below `reach2`, and return how many there are.

    `separations` is padded with infinity, and `listed` gets padded with the index k. Both are (k +
    MAX_LANES,). The least separation among the centers that are left out goes to beyond[0].
    """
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


cdef int64_t probe_neighbors(FloatScan* job, Task* task) noexcept nogil:
    """Return an estimate of how long the neighbor list would be for the task's first row.

    The row's anchor is taken to be the nearest of the pivots. The caller averages this over a sample of
    rows, to see whether sorting by cluster would pay. It reads that row, the packed centers and `pivots`,
    (n_pivots,), and writes nothing.
    """
    cdef Scan* scan = &job.scan
    cdef Py_ssize_t k = scan.centers.k, anchor = job.pivots[0]
    cdef float* centered = <float*>borrow(task, scan.centering.width, 4)
    cdef float* squares = <float*>borrow(task, k + MAX_LANES, 4)
    cdef int32_t* listed = <int32_t*>borrow(task, k + MAX_LANES, 4)
    cdef double* work = <double*>borrow(task, scan.rows.width, 8)
    cdef float reach2, beyond
    read_centered(scan.rows, &scan.centering, task.start, NULL, 1, centered, work)
    measure_centers(job, centered, squares)
    for i in range(job.n_pivots):
        anchor = job.pivots[i] if squares[job.pivots[i]] < squares[anchor] else anchor
    reach2 = 1.3 * TILE_REACH * TILE_REACH * squares[anchor]  # Its tile would hold rows farther out.
    measure_centers(job, job.by_row + anchor * scan.rows.d, squares)
    return list_neighbors(squares, k, reach2, listed, &beyond)
