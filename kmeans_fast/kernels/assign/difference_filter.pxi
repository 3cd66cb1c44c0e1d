# The float32 screen under the Manhattan metric.
#
# The bounds and the neighbour lists need only the triangle inequality, so they serve as they are.
# These functions hand them squares of Manhattan lengths, where they expect squares.
#
# A distance t is summed from differences, so it errs by at most gamma t. Rounding x and c into
# float32 moved it by at most ROUNDOFF (|x| + |c|) <= ROUNDOFF (2a + 2r + t), where a is the
# anchor's length and r the row's distance from it. Both lie within the Euclidean margins.

cdef enum:
    MANHATTAN_CENTERS = TILE_CENTERS // 2  # met at once; a difference needs a register too


cdef inline void fill_manhattan_tile(
    Tile* tile, const float* framed, Py_ssize_t width, Py_ssize_t d, const float* anchor
) noexcept nogil:
    """Turn TILE_ROWS rows into columns, and measure them from the anchor."""
    cdef int32_t[LANES] lanes
    cdef vf[4] columns
    cdef vf radius
    cdef Py_ssize_t half, j, i
    count_up(lanes, LANES)
    for half in range(2):
        radius = f_splat(0)
        for j in range(0, d, 4):
            f_columns(framed + half * LANES * width + j, lanes, width, columns)
            for i in range(4):
                if j + i < d:
                    f_store(tile.columns + (j + i) * TILE_ROWS + half * LANES, columns[i])
                    radius = radius + f_abs(columns[i] - f_splat(anchor[j + i]))
        tile.radius2[half], tile.shared[half] = radius * radius, f_splat(0)
        tile.best[half] = tile.second[half] = f_splat(INFINITY)
        tile.label[half] = i_splat(0)


cdef inline void meet_manhattan(
    Tile* tile, const float* by_row, Py_ssize_t d, Py_ssize_t k, const int32_t* listed, Py_ssize_t count
) noexcept nogil:
    """Keep each row's best two among the listed centres. The list is filled up with k."""
    cdef vf[MANHATTAN_CENTERS][2] sums
    cdef const float* centers[MANHATTAN_CENTERS]
    cdef vf coordinate
    cdef Py_ssize_t done, c, j, half
    for done from 0 <= done < count by MANHATTAN_CENTERS:
        for c in range(MANHATTAN_CENTERS):
            centers[c] = by_row + listed[done + c] * d
            sums[c][0] = sums[c][1] = f_splat(0 if listed[done + c] < k else INFINITY)
        for j in range(d):
            for c in range(MANHATTAN_CENTERS):
                coordinate = f_splat(centers[c][j])
                for half in range(2):
                    sums[c][half] += f_abs(f_load(tile.columns + j * TILE_ROWS + half * LANES) - coordinate)
        for c in range(MANHATTAN_CENTERS):
            for half in range(2):
                keep_best_two(tile, half, sums[c][half] * sums[c][half], listed[done + c])
