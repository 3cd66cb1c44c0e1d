"""The inner loop of the search for a shortest path among the clusters, which size limits need.

_native/transport.pyx explains the network and holds the rest of Dijkstra's algorithm.
"""
# Needs: distance/canonical.pxi, distance/ranking.pxi.


cdef int64_t relax(RelaxJob* given, Task* task) noexcept nogil:
    """Shorten the distances by way of the node just reached, and return the nearest node not yet reached.

    A step's length is its cost plus the price at its end, less the price at its start. Only rounding can
    make that negative, so it is clipped at zero. Among equally near nodes, one that is short of rows is
    preferred, since it ends the search.

    It reads `steps`, `prices` and `penalties`, and updates `distances`, all (n_nodes,) and padded to whole
    vectors. It is called directly, and `task` is unused.
    """
    cdef RelaxJob job = given[0]  # The compiler knows that no store can change a local copy.
    cdef vd least = d_splat(INFINITY), least_short = least
    cdef Py_ssize_t j
    for j from 0 <= j < job.n_nodes by DOUBLE_LANES:
        distance = d_max(d_splat(0), d_load(job.steps + j) + (d_load(job.prices + j) - d_splat(job.price)))
        distance = d_min(d_load(job.distances + j), d_splat(job.distance) + distance)
        d_store(job.distances + j, distance)
        least, least_short = d_min(least, distance), d_min(least_short, distance + d_load(job.penalties + j))
    nearest, nearest_short = -greatest_lane(-least), -greatest_lane(-least_short)
    for j in range(job.n_nodes if nearest_short == nearest else 0):
        if job.distances[j] + job.penalties[j] == nearest:
            return j
    return first_within(job.distances, job.n_nodes, nearest)
