"""The float32 filter: cheap distances from rows to centers, with a proven bound on their error.

If a row's upper bound for one center is below its lower bounds for all others, its label is certain. The
filter works on a tile: TILE_ROWS rows, transposed so that each vector lane holds one row. A tile is two
vectors wide, and `half` says which of the two is meant.

Distances are computed relative to an anchor A, which is the origin or a center near the tile's rows. For a
row x and a center c, let y = x - A. Then their squared distance is

    (|y|^2 + 2 y.A) + |c - A|^2 - 2 y.c

The first part is shared by all centers, and the second by all rows, so a pair costs one dot product.

The error bound
---------------
Let r = |y| (the row's radius), a = |A| and t = |x - c|. By the triangle inequality, |c - A| <= r + t
and |c| <= a + r + t. A float32 sum of d products errs by at most gamma times the sum of its terms'
magnitudes. For a dot product, Cauchy-Schwarz puts that sum at no more than the product of the lengths.

  1. The four terms give gamma (r^2 + 2ra + 2 (r + t)^2 + 2r (a + r + t)). |c - A|^2 counts twice: it is a
     sum itself, and then the start of the sum for y.c. Since 2rt <= r^2 + t^2, the squared distance errs
     by at most gamma (4ra + 8r^2 + 5t^2).
  2. Rounding x, y and c to float32 moved each by at most ROUNDOFF times its length. Those lengths are at
     most a + r, r and a + r + t, so t changed by at most ROUNDOFF (2a + 3r + t).

No term depends on another row or center, so an outlier loosens no bounds but its own.

Where a is far larger than r, the term 4ra would make the bound loose. Then the anchor is subtracted from
the centers too, and the dot product is y.(c - A). The product y.A and the term 4ra drop out, and rounding
c - A changes t by at most another ROUNDOFF (r + t).
"""
# Needs: assign/centering.pxi, distance/norms.pxi, rows/prefetch.pxi.

cdef enum:
    TILE_ROWS = 2 * LANES
    TILE_CENTERS = REGISTERS // 4  # The sums for this many centers fill half the vector registers.

cdef struct Margins:
    vf squared  # This covers gamma (4ra + 8r^2), the part of a square's error that does not grow with t.
    vf relative  # This fraction of the distance covers all the errors that grow with t.
    vf absolute  # This covers the rest of how far rounding moved the points, and underflow.

cdef struct Tile:
    float* columns  # The values -2y, (d, TILE_ROWS).
    vf[2] radius2  # This is each row's |y|^2.
    vf[2] shared  # This is |y|^2 + 2 y.A, the part of a row's squared distances that all centers share.
    vf[2] best, second  # These are the two least squared distances so far, without the shared part.
    vi[2] label  # This is the center that gave `best`.
    bint about_anchor  # This says whether the anchor has been subtracted from the centers too.


cdef inline Margins margins_at(const Centering* centering, vf radius, float anchor_length) noexcept nogil:
    """Return the error margins for rows at the distance r = `radius` from an anchor of length a.

    Each factor is a little larger than the proof needs, to cover the rounding of the bounds themselves.
    """
    cdef Margins margins
    cdef vf anchor = f_splat(anchor_length)
    margins.squared = f_splat(4.1 * centering.gamma) * radius * (anchor + radius + radius)
    margins.relative = f_splat(4 * centering.gamma + 8 * ROUNDOFF)
    margins.absolute = f_fma(f_splat(4 * ROUNDOFF), anchor + radius, f_splat(centering.floor))
    return margins


cdef inline vf above(const Margins* margins, vf squared) noexcept nogil:
    """Return an upper bound on the true distance, given its computed square."""
    cdef vf root = f_sqrt(f_max(squared + margins.squared, f_splat(0)))
    return f_fma(root, f_splat(1) + margins.relative, margins.absolute)


cdef inline vf below(const Margins* margins, vf squared) noexcept nogil:
    """Return a lower bound on the true distance, given its computed square. It may be negative."""
    cdef vf root = f_sqrt(f_max(squared - margins.squared, f_splat(0)))
    return f_fma(root, f_splat(1) - margins.relative, -margins.absolute)


cdef inline vf out_of_reach(const Margins* margins, vf distance) noexcept nogil:
    """Return a threshold: if a computed square exceeds it, the true distance exceeds `distance`."""
    cdef vf root = (distance + margins.absolute) / (f_splat(1) - margins.relative - margins.relative)
    return f_fma(root, root, margins.squared) * f_splat(UPWARD)


cdef int64_t pack_floats(FloatScan* job, Task* task) noexcept nogil:
    """Convert the task's range of centers to centered float32. The result is unused.

    It reads scan.centers and scan.previous. It writes those centers' entries in `by_row`, (k + 1, d),
    `by_column`, (panels, d, MAX_LANES), `norms`, (k,), and scan.drifts, (k,).
    """
    cdef Py_ssize_t d = job.scan.rows.d
    cdef float* centered = <float*>borrow(task, job.scan.centering.width, 4)
    for center in range(task.start, task.end):
        load_center(&job.scan, center, centered)
        memcpy(job.by_row + center * d, centered, d * 4)
        column = job.by_column + (center - center % MAX_LANES) * d + center % MAX_LANES
        for j in range(d):
            column[j * MAX_LANES] = centered[j]
        job.norms[center] = centered_norm(&job.scan.centering, centered, d)


cdef inline void measure_panels(
    const FloatScan* job, const float* point, Py_ssize_t first, float* out, int vectors
) noexcept nogil:
    """Write the squared distances from `point`, (d,), to vectors * LANES centers into out[first:]."""
    cdef Norm norm = job.scan.centering.norm
    cdef Py_ssize_t d = job.scan.rows.d
    cdef const float* panels = job.by_column + first * d
    cdef vf[4] sums
    for v in range(vectors):
        sums[v] = f_splat(0)
    for j in range(d):
        for v in range(vectors):
            difference = f_splat(point[j]) - f_load(
                panels + (v * LANES // MAX_LANES * d + j) * MAX_LANES + v * LANES % MAX_LANES
            )
            sums[v] = add_float_term(sums[v], difference, norm)
    for v in range(vectors):
        f_store(out + first + v * LANES, squared_distances(sums[v], norm))


cdef void measure_centers(const FloatScan* job, const float* point, float* out) noexcept nogil:
    """Write the squared distances from a centered point, (d,), to every center into `out`.

    They are summed from differences. That is the case r = 0 of the error bound, with the point as its own
    anchor. `out` is (k + MAX_LANES,), and is padded with infinity, like job.norms.
    """
    cdef Py_ssize_t k = job.scan.centers.k, first = 0
    while first + 4 * LANES <= round_up(k, MAX_LANES):
        measure_panels(job, point, first, out, 4)
        first += 4 * LANES
    while first < k:
        measure_panels(job, point, first, out, MAX_LANES // LANES)
        first += MAX_LANES
    for center in range(k, round_up(k + 1, MAX_LANES)):
        out[center] = INFINITY


cdef inline void read_tile(
    RowsView* rows, const Centering* centering, Py_ssize_t first, const int32_t* picks, Py_ssize_t count,
    float* centered, double* work,
) noexcept nogil:
    """Center `count` picked rows into `centered`, (TILE_ROWS, centering.width), as `read_centered` does.

    The places that are left over get copies of the first row, so that every lane holds valid numbers.
    """
    cdef Py_ssize_t j
    read_centered(rows, centering, first, picks, count, centered, work)
    for i in range(count, TILE_ROWS):
        for j from 0 <= j < rows.d by LANES:
            f_store(centered + i * centering.width + j, f_load(centered + j))


cdef inline void fill_tile(
    Tile* tile, const float* centered, Py_ssize_t width, Py_ssize_t d, const float* anchor
) noexcept nogil:
    """Transpose `centered`, (TILE_ROWS, width), into the tile, relative to `anchor`, (d,).

    Each common width gets its own inlined copy. A constant width spares working out each row's address,
    which on narrow rows takes as long as the transposition.
    """
    if width == MAX_LANES:
        transpose_tile(tile, centered, NULL, MAX_LANES, d, anchor, NULL)
    elif width == 2 * MAX_LANES:
        transpose_tile(tile, centered, NULL, 2 * MAX_LANES, d, anchor, NULL)
    elif width == 3 * MAX_LANES:
        transpose_tile(tile, centered, NULL, 3 * MAX_LANES, d, anchor, NULL)
    elif width == 4 * MAX_LANES:
        transpose_tile(tile, centered, NULL, 4 * MAX_LANES, d, anchor, NULL)
    else:
        transpose_tile(tile, centered, NULL, width, d, anchor, NULL)


cdef inline void transpose_tile(
    Tile* tile, const float* rows, const int32_t* picks, Py_ssize_t stride, Py_ssize_t d, const float* anchor,
    const Centering* centering,
) noexcept nogil:
    """Fill in the tile's columns, radii and shared parts, relative to `anchor`, (d,), and clear its
    results.

    Rows lie `stride` floats apart. If `centering` is NULL, the first TILE_ROWS rows are taken, and are
    already centered. Otherwise `picks`, (TILE_ROWS,), selects the rows, which are centered here.
    """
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
    """Update the best two scores of one half of the tile with its scores, `offer`, for one center."""
    tile.label[half] = i_select(f_less(offer, tile.best[half]), i_splat(center), tile.label[half])
    tile.second[half] = f_min(tile.second[half], f_max(tile.best[half], offer))
    tile.best[half] = f_min(tile.best[half], offer)


cdef inline void sum_products(
    const Tile* tile, const float* by_row, Py_ssize_t d, const float* separations, const int32_t* listed,
    int count, vf[][2] sums,
) noexcept nogil:
    """Write |c - A|^2 - 2 y.c into sums[center][half], for `count` listed centers, at most TILE_CENTERS.

    `by_row`, (k + 1, d), holds the centers c, and `separations`, (k + 1,), holds each |c - A|^2.
    """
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
    """Update each row's best two scores with `count` listed centers, at most TILE_CENTERS."""
    cdef vf[TILE_CENTERS][2] sums
    sum_products(tile, by_row, d, separations, listed, count, sums)
    for c in range(count):
        for half in range(2):
            keep_best_two(tile, half, sums[c][half], listed[c])


cdef inline void filter_by_products(
    Tile* tile, const float* by_row, Py_ssize_t d, const float* separations, const int32_t* listed,
    Py_ssize_t count,
) noexcept nogil:
    """Update each row's best two scores with the `count` listed centers. Shapes are as in `sum_products`.

    Centers are taken several at a time, so a list that does not come out even must be padded with the
    index k. Its separation is infinite, so it never wins.
    """
    cdef Py_ssize_t done = 0
    while count - done > TILE_CENTERS // 2:
        filter_some(tile, by_row, d, separations, listed + done, TILE_CENTERS)
        done += TILE_CENTERS
    if done < count:
        filter_some(tile, by_row, d, separations, listed + done, TILE_CENTERS // 2)
