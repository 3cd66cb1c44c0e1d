# The float32 filter by differences: for norms that have no dot product, and for size limits.
#
# The bounds and the neighbour lists need only the triangle inequality, so they serve as they are.
# These functions hand them squared distances, as they expect, whatever the norm.
#
# A distance t is summed from differences, so it errs by at most gamma t. Rounding x and c into
# float32 moved it by at most ROUNDOFF (|x| + |c|) <= ROUNDOFF (2a + 2r + t), where a is the
# anchor's length and r the row's distance from it. Both lie within the Euclidean margins.
# Needs: assign/float_filter.pxi, distance/norms.pxi, rows/prefetch.pxi.

cdef enum:
    DIFFERENCE_CENTERS = TILE_CENTERS // 2  # met at once; a difference needs a register too


cdef inline void fill_difference_tile(
    Tile* tile, const float* centered, Py_ssize_t width, Py_ssize_t d, const float* anchor, Norm norm
) noexcept nogil:
    """Turn TILE_ROWS rows into columns, and measure them from the anchor, if there is one."""
    cdef int32_t[LANES] lanes
    cdef vf[4] columns
    count_up(lanes, LANES)
    for half in range(2):
        radius = f_splat(0)
        for j in range(0, d, 4):
            f_columns(centered + half * LANES * width + j, lanes, width, columns)
            for i in range(4):
                if j + i < d:
                    f_store(tile.columns + (j + i) * TILE_ROWS + half * LANES, columns[i])
                    if anchor != NULL:
                        radius = add_float_term(radius, columns[i] - f_splat(anchor[j + i]), norm)
        tile.radius2[half], tile.shared[half] = squared_distances(radius, norm), f_splat(0)
        clear_best_two(tile, half)


cdef inline void sum_differences(
    const Tile* tile, const float* by_row, Py_ssize_t d, const int32_t* listed, Norm norm, vf[][2] costs
) noexcept nogil:
    """The tile's costs at DIFFERENCE_CENTERS listed centres. Nothing is fused, so they have the same bits
    on every instruction set."""
    cdef const float* centers[DIFFERENCE_CENTERS]
    for c in range(DIFFERENCE_CENTERS):
        centers[c] = by_row + listed[c] * d
        costs[c][0] = costs[c][1] = f_splat(0)
    for j in range(d):
        for c in range(DIFFERENCE_CENTERS):
            for half in range(2):
                difference = f_load(tile.columns + j * TILE_ROWS + half * LANES) - f_splat(centers[c][j])
                costs[c][half] = combine_floats(costs[c][half], float_term_of(difference, norm), norm)


cdef inline void filter_by_differences(
    Tile* tile, const float* by_row, Py_ssize_t d, Py_ssize_t k, const int32_t* listed, Py_ssize_t count,
    Norm norm,
) noexcept nogil:
    """Keep each row's best two among the listed centres. The list is filled up with k."""
    cdef vf[DIFFERENCE_CENTERS][2] costs
    cdef Py_ssize_t done
    for done from 0 <= done < count by DIFFERENCE_CENTERS:
        sum_differences(tile, by_row, d, listed + done, norm, costs)
        for c in range(DIFFERENCE_CENTERS):
            if listed[done + c] < k:
                for half in range(2):
                    keep_best_two(tile, half, squared_distances(costs[c][half], norm), listed[done + c])
