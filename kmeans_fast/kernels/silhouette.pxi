# The distances between all pairs of rows, summed by cluster as they are made.
#
# They come from float64 differences, so an offset costs no digits. Each lane holds one query and
# adds its columns, and then the members of a cluster, in rising order. So neither the width of
# a vector nor the stripes change a bit.

from libc.math cimport INFINITY

from kmeans_fast.kernels.silhouette cimport SilhouetteJob


cdef enum:
    QUERY_VECTORS = 4
    QUERY_TILE = QUERY_VECTORS * DOUBLE_LANES
    MEMBER_TILE = REGISTERS // 8  # so that half the registers hold sums


cdef inline void add_tile_distances(
    const RowsView* rows, const double* queries, const double* members, const double* weights,
    double* sums, int n_members, bint manhattan,
) noexcept nogil:
    cdef vd[4][QUERY_VECTORS] totals
    cdef vd gap, distance, total
    cdef Py_ssize_t j, member, v
    for member in range(n_members):
        for v in range(QUERY_VECTORS):
            totals[member][v] = d_splat(0)
    for j in range(rows.d):
        for member in range(n_members):
            for v in range(QUERY_VECTORS):
                gap = d_load(queries + j * QUERY_TILE + v * DOUBLE_LANES)
                gap = gap - d_splat(members[member * rows.width + j])
                total = totals[member][v]
                totals[member][v] = total + d_abs(gap) if manhattan else d_fma(gap, gap, total)
    for v in range(QUERY_VECTORS):
        total = d_load(sums + v * DOUBLE_LANES)
        for member in range(n_members):
            distance = totals[member][v] if manhattan else d_sqrt(totals[member][v])
            total = total + distance * d_splat(weights[member])
        d_store(sums + v * DOUBLE_LANES, total)


cdef inline void add_batch_distances(
    const RowsView* rows, const double* queries, const double* members, const double* weights,
    double* sums, Py_ssize_t count, bint manhattan,
) noexcept nogil:
    cdef Py_ssize_t i, tiled = count - count % MEMBER_TILE
    for i from 0 <= i < tiled by MEMBER_TILE:
        add_tile_distances(rows, queries, members + i * rows.width, weights + i, sums, MEMBER_TILE, manhattan)
    for i in range(tiled, count):
        add_tile_distances(rows, queries, members + i * rows.width, weights + i, sums, 1, manhattan)


cdef void sum_cluster_distances(
    SilhouetteJob* job, Py_ssize_t cluster, const double* queries, Py_ssize_t n_queries,
    double* members, Py_ssize_t batch, double* sums,
) noexcept nogil:
    cdef RowsView* rows = job.rows
    cdef Py_ssize_t i, place, count, end = job.starts[cluster + 1]
    cdef const double* weights
    for i in range(n_queries):
        sums[i] = 0
    for place from job.starts[cluster] <= place < end by batch:
        count, weights = min(batch, end - place), job.weights + place
        read_exact(rows, 0, job.order + place, count, members)
        for i from 0 <= i < n_queries by QUERY_TILE:
            if job.manhattan:
                add_batch_distances(rows, queries + i * rows.d, members, weights, sums + i, count, True)
            else:
                add_batch_distances(rows, queries + i * rows.d, members, weights, sums + i, count, False)


cdef int64_t cluster_distances(void* untyped, Py_ssize_t stripe, Scratch* scratch) noexcept nogil:
    cdef SilhouetteJob* job = <SilhouetteJob*>untyped
    cdef RowsView* rows = job.rows
    cdef Py_ssize_t first = stripe * job.stripes.length, count = stripe_length(&job.stripes, stripe)
    cdef Py_ssize_t padded = round_up(count, QUERY_TILE), batch = round_up(batch_rows(rows), MEMBER_TILE)
    cdef Py_ssize_t i, j, cluster
    cdef double* queries = <double*>borrow(scratch, padded * rows.d, 8)  # tiles, column by column
    cdef double* members = <double*>borrow(scratch, batch * rows.width, 8)
    cdef double* sums = <double*>borrow(scratch, padded, 8)
    if scratch.exhausted:
        return 0
    for i in range(padded):
        read_exact(rows, 0, job.order + first + min(i, count - 1), 1, members)
        for j in range(rows.d):
            queries[(i // QUERY_TILE * rows.d + j) * QUERY_TILE + i % QUERY_TILE] = members[j]
    for i in range(first, first + count):
        job.own[i], job.other[i] = 0, INFINITY
    for cluster in range(job.k):
        if job.masses[cluster] == 0:
            continue
        sum_cluster_distances(job, cluster, queries, padded, members, batch, sums)
        for i in range(first, first + count):
            if job.starts[cluster] <= i < job.starts[cluster + 1]:
                job.own[i] = sums[i - first]
            else:
                job.other[i] = min(job.other[i], sums[i - first] / job.masses[cluster])
    return count * rows.n


publish("cluster_distances", cluster_distances)
