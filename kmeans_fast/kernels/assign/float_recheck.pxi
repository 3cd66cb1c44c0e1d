"""Float32 bounds for the few centers that the int8 filter leaves in doubt.

They take a fraction of the time of the canonical distance, and seldom leave more than one center. A distance
is summed from differences, which is the case r = 0 of the bound in float_filter.pxi.
"""
# Needs: assign/byte_filter.pxi, assign/float_filter.pxi.


cdef inline float squared_gap(const float* a, const float* b, Py_ssize_t d) noexcept nogil:
    """Return the squared distance between two centered points. Four sums keep the processor from waiting."""
    cdef vf[4] sums
    cdef Py_ssize_t j
    for part in range(4):
        sums[part] = f_splat(0)
    for j from 0 <= j < d by 4 * LANES:
        for part in range(4):
            if j + part * LANES < d:
                gap = f_load(a + j + part * LANES) - f_load(b + j + part * LANES)
                sums[part] = f_fma(gap, gap, sums[part])
    return f_sum((sums[0] + sums[1]) + (sums[2] + sums[3]))


cdef inline float bound_gaps(
    const Centering* centering, const Quantized* row, float* gaps, Py_ssize_t count
) noexcept nogil:
    """Turn a row's squared gaps into lower bounds, and return an upper bound on the least distance.

    `gaps` is (count,), padded to whole vectors. The row must be in range.
    """
    cdef Margins margins = margins_at(centering, f_splat(0), longest(centering, row.length))
    cdef float least = INFINITY
    cdef Py_ssize_t j
    for j in range(count):
        least = min(least, gaps[j])
    for j from 0 <= j < count by LANES:
        f_store(gaps + j, below(&margins, f_load(gaps + j)))
    return f_least(above(&margins, f_splat(least)))
