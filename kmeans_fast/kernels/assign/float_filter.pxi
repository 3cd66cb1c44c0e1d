# The float32 filter: a tile of rows, one in each lane, meets a list of centres.
#
# Distances are taken about an anchor A, which is the origin or a centre near the rows. With
# y = x - A, the squared distance from x to c is
#
#     (|y|^2 + 2 y.A) + |c - A|^2 - 2 y.c
#
# Write r = |y|, a = |A| and t = |x - c|. Then |c - A| <= r + t and |c| <= a + r + t, and the
# usual bound on sums of products puts the error at no more than gamma (4ra + 8r^2 + 5t^2).
# Rounding x, y and c into float32 moved t by at most ROUNDOFF (2a + 3r + t). No term depends on
# another row or centre, so one wild point blurs nothing but itself.
#
# Where a is far larger than r, the centres are taken about the anchor too. Then the term 4ra and
# the product y.A drop out, and rounding c - A moves t by another ROUNDOFF (r + t).
# Needs: assign/centering.pxi, distance/norms.pxi, rows/prefetch.pxi.

cdef enum:
    TILE_ROWS = 2 * LANES
    TILE_CENTERS = REGISTERS // 4  # so that the sums fill half the registers

cdef struct Margins:
    vf squared  # the error of a squared distance, less the part that grows with it
    vf relative  # that part, on the distance
    vf absolute  # how far rounding moved the points

cdef struct Tile:
    float* columns  # -2y: TILE_ROWS values for each column
    vf[2] radius2  # |y|^2
    vf[2] shared  # |y|^2 + 2 y.A
    vf[2] best, second  # the rest of the two least squared distances
    vi[2] label
    bint about_anchor  # whether the centres that it meets are about its anchor


cdef inline Margins margins_at(const Centering* centering, vf radius, float anchor_length) noexcept nogil:
    cdef Margins margins
    cdef vf anchor = f_splat(anchor_length)
    margins.squared = f_splat(4.1 * centering.gamma) * radius * (anchor + radius + radius)
    margins.relative = f_splat(4 * centering.gamma + 8 * ROUNDOFF)
    margins.absolute = f_fma(f_splat(4 * ROUNDOFF), anchor + radius, f_splat(centering.floor))
    return margins


cdef inline vf above(const Margins* margins, vf squared) noexcept nogil:
    """At least the true distance, from a computed square."""
    cdef vf root = f_sqrt(f_max(squared + margins.squared, f_splat(0)))
    return f_fma(root, f_splat(1) + margins.relative, margins.absolute)


cdef inline vf below(const Margins* margins, vf squared) noexcept nogil:
    cdef vf root = f_sqrt(f_max(squared - margins.squared, f_splat(0)))
    return f_fma(root, f_splat(1) - margins.relative, -margins.absolute)


cdef inline vf out_of_reach(const Margins* margins, vf distance) noexcept nogil:
    """A computed square above this belongs to a true distance above that."""
    cdef vf root = (distance + margins.absolute) / (f_splat(1) - margins.relative - margins.relative)
    return f_fma(root, root, margins.squared) * f_splat(UPWARD)


cdef int64_t pack_floats(FloatScan* job, Task* task) noexcept nogil:
    """Lay out a range of centres."""
    cdef Py_ssize_t d = job.scan.rows.d
    cdef float* centered = <float*>borrow(task, job.scan.centering.width, 4)
    for center in range(task.start, task.end):
        load_center(&job.scan, center, centered)
        memcpy(job.by_row + center * d, centered, d * 4)
        column = job.by_column + (center - center % WIDEST_VECTOR) * d + center % WIDEST_VECTOR
        for j in range(d):
            column[j * WIDEST_VECTOR] = centered[j]
        job.norms[center] = centered_norm(&job.scan.centering, centered, d)


cdef inline void separate_panels(
    const FloatScan* job, const float* point, Py_ssize_t first, float* out, int vectors
) noexcept nogil:
    cdef Norm norm = job.scan.centering.norm
    cdef Py_ssize_t d = job.scan.rows.d
    cdef const float* panels = job.by_column + first * d
    cdef vf[4] sums
    for v in range(vectors):
        sums[v] = f_splat(0)
    for j in range(d):
        for v in range(vectors):
            difference = f_splat(point[j]) - f_load(
                panels + (v * LANES // WIDEST_VECTOR * d + j) * WIDEST_VECTOR + v * LANES % WIDEST_VECTOR
            )
            sums[v] = add_float_term(sums[v], difference, norm)
    for v in range(vectors):
        f_store(out + first + v * LANES, squared_distances(sums[v], norm))


cdef void separate(const FloatScan* job, const float* point, float* out) noexcept nogil:
    """Squared distances from a point to every centre, by differences: the case r = 0 above.
    They are padded with infinity, like the norms."""
    cdef Py_ssize_t k = job.scan.centers.k, first = 0
    while first + 4 * LANES <= round_up(k, WIDEST_VECTOR):
        separate_panels(job, point, first, out, 4)
        first += 4 * LANES
    while first < k:
        separate_panels(job, point, first, out, WIDEST_VECTOR // LANES)
        first += WIDEST_VECTOR
    for center in range(k, round_up(k + 1, WIDEST_VECTOR)):
        out[center] = INFINITY


cdef inline void read_tile(
    RowsView* rows, const Centering* centering, Py_ssize_t first, const int32_t* picks, Py_ssize_t count,
    float* centered, double* work,
) noexcept nogil:
    """A short tile is filled up with its first row."""
    cdef Py_ssize_t j
    read_centered(rows, centering, first, picks, count, centered, work)
    for i in range(count, TILE_ROWS):
        for j from 0 <= j < rows.d by LANES:
            f_store(centered + i * centering.width + j, f_load(centered + j))


cdef inline void fill_tile(
    Tile* tile, const float* centered, Py_ssize_t width, Py_ssize_t d, const float* anchor
) noexcept nogil:
    """Turn TILE_ROWS rows into columns, about the anchor. A constant width spares working out
    each row's address, which on narrow rows takes as long as the turning."""
    if width == WIDEST_VECTOR:
        transpose_tile(tile, centered, NULL, WIDEST_VECTOR, d, anchor, NULL)
    elif width == 2 * WIDEST_VECTOR:
        transpose_tile(tile, centered, NULL, 2 * WIDEST_VECTOR, d, anchor, NULL)
    elif width == 3 * WIDEST_VECTOR:
        transpose_tile(tile, centered, NULL, 3 * WIDEST_VECTOR, d, anchor, NULL)
    elif width == 4 * WIDEST_VECTOR:
        transpose_tile(tile, centered, NULL, 4 * WIDEST_VECTOR, d, anchor, NULL)
    else:
        transpose_tile(tile, centered, NULL, width, d, anchor, NULL)


cdef inline void transpose_tile(
    Tile* tile, const float* rows, const int32_t* picks, Py_ssize_t stride, Py_ssize_t d, const float* anchor,
    const Centering* centering,
) noexcept nogil:
    """With a frame, the picked rows are as they are stored. Without, they are all in the frame."""
    cdef int32_t[LANES] lanes
    cdef vf[4] columns
    cdef vf[2] squares, along
    cdef vf scale = f_splat(<float>centering.scale if centering != NULL else 1)
    count_up(lanes, LANES)
    for half in range(2):
        squares[half] = along[half] = f_splat(0)
    for j in range(0, d, 4):
        for half in range(2):
            if centering == NULL:
                f_columns(rows + half * LANES * stride + j, lanes, stride, columns)
            else:
                f_columns(rows + j, picks + half * LANES, stride, columns)
            for i in range(4):
                if j + i < d:
                    if centering != NULL:
                        columns[i] = (columns[i] - f_splat(centering.float_origin[j + i])) * scale
                    coordinate = f_splat(anchor[j + i])
                    column = (coordinate - columns[i]) * f_splat(2)
                    f_store(tile.columns + (j + i) * TILE_ROWS + half * LANES, column)
                    squares[half] = f_fma(column, column, squares[half])
                    along[half] = f_fma(column, coordinate, along[half])
    for half in range(2):
        tile.radius2[half] = squares[half] * f_splat(0.25)
        tile.shared[half] = tile.radius2[half] - along[half]
        clear_best_two(tile, half)


cdef inline void clear_best_two(Tile* tile, Py_ssize_t half) noexcept nogil:
    tile.best[half], tile.second[half], tile.label[half] = f_splat(INFINITY), f_splat(INFINITY), i_splat(0)


cdef inline void keep_best_two(Tile* tile, Py_ssize_t half, vf offer, int32_t center) noexcept nogil:
    tile.label[half] = i_select(f_less(offer, tile.best[half]), i_splat(center), tile.label[half])
    tile.second[half] = f_min(tile.second[half], f_max(tile.best[half], offer))
    tile.best[half] = f_min(tile.best[half], offer)


cdef inline void sum_products(
    const Tile* tile, const float* by_row, Py_ssize_t d, const float* separations, const int32_t* listed,
    int count, vf[][2] sums,
) noexcept nogil:
    """|c - A|^2 - 2 y.c, for up to TILE_CENTERS listed centres."""
    cdef const float* centers[TILE_CENTERS]
    for c in range(count):
        centers[c] = by_row + listed[c] * d
        sums[c][0] = sums[c][1] = f_splat(separations[listed[c]])
    for j in range(d):
        left = f_load(tile.columns + j * TILE_ROWS)
        right = f_load(tile.columns + j * TILE_ROWS + LANES)
        for c in range(count):
            coordinate = f_splat(centers[c][j])
            sums[c][0] = f_fma(left, coordinate, sums[c][0])
            sums[c][1] = f_fma(right, coordinate, sums[c][1])


cdef inline void filter_some(
    Tile* tile, const float* by_row, Py_ssize_t d, const float* separations, const int32_t* listed, int count
) noexcept nogil:
    cdef vf[TILE_CENTERS][2] sums
    sum_products(tile, by_row, d, separations, listed, count, sums)
    for c in range(count):
        for half in range(2):
            keep_best_two(tile, half, sums[c][half], listed[c])


cdef inline void filter_by_products(
    Tile* tile, const float* by_row, Py_ssize_t d, const float* separations, const int32_t* listed,
    Py_ssize_t count,
) noexcept nogil:
    """Keep each row's best two among the listed centres. The list is filled up with k."""
    cdef Py_ssize_t done = 0
    while count - done > TILE_CENTERS // 2:
        filter_some(tile, by_row, d, separations, listed + done, TILE_CENTERS)
        done += TILE_CENTERS
    if done < count:
        filter_some(tile, by_row, d, separations, listed + done, TILE_CENTERS // 2)
