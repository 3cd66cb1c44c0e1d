"""The float32 filter computed from differences, for norms without a dot product and for size limits.

Hamerly's bounds and Phillips's neighbor lists need only the triangle inequality, so they work for any
norm. They expect squared distances, so these functions square their results whatever the norm.

The margins of float_filter.pxi cover the error here too. Let x be a row, c a center and t = |x - c|. Let a
be the length of the tile's anchor, and r the row's distance from that anchor.

  1. The terms that make up t are never negative, so nothing cancels, and t errs by at most gamma t.
  2. Rounding x and c to float32 changed t by at most ROUNDOFF (|x| + |c|). By the triangle inequality,
     |x| <= a + r and |c| <= a + r + t, so that is at most ROUNDOFF (2a + 2r + t).

Both errors are smaller than their Euclidean counterparts.
"""
# Needs: assign/float_filter.pxi, distance/norms.pxi, rows/prefetch.pxi.

cdef enum:
    DIFFERENCE_CENTERS = TILE_CENTERS // 2  # Fewer are measured at once, as differences need registers.


cdef inline void fill_difference_tile(
    Tile* tile, const float* centered, Py_ssize_t width, Py_ssize_t d, const float* anchor, Norm norm
) noexcept nogil:
    """Transpose `centered`, (TILE_ROWS, width), into the tile, and clear the tile's results.

    The columns hold the rows themselves, not -2y as for the dot products. Each row's radius is its
    distance from `anchor`, (d,), or zero if that is NULL.
    """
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
    """Write the costs from the tile's rows to DIFFERENCE_CENTERS listed centers into costs[center][half].

    `listed` holds indices into `by_row`, whose rows have d values. No multiply and add are fused, so the
    costs have the same bits on every instruction set.
    """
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
    """Update each row's best two squared distances with the `count` listed centers of `by_row`, (k + 1,
    d).

    The list must be padded with the index k to a multiple of DIFFERENCE_CENTERS. The padding is ignored.
    """
    cdef vf[DIFFERENCE_CENTERS][2] costs
    cdef Py_ssize_t done
    for done from 0 <= done < count by DIFFERENCE_CENTERS:
        sum_differences(tile, by_row, d, listed + done, norm, costs)
        for c in range(DIFFERENCE_CENTERS):
            if listed[done + c] < k:
                for half in range(2):
                    keep_best_two(tile, half, squared_distances(costs[c][half], norm), listed[done + c])
