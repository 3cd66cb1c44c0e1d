# Single-point moves (Hartigan, 1975). Moving a point of weight w from cluster a to b changes the
# cost by w (W_b / (W_b + w) d_b^2 - W_a / (W_a - w) d_a^2). That counts the shift of both means,
# so it escapes fixed points of Lloyd's algorithm. Only what has changed is looked at again.
# Needs: distance/canonical.pxi.

cdef struct Rival:
    double threshold  # a point that would save less by leaving cannot gain by going here
    int32_t cluster


cdef inline const double* point_at(const SwapSearch* search, Py_ssize_t point) noexcept nogil:
    return search.points + point * search.width


cdef inline double* center_at(const SwapSearch* search, Py_ssize_t cluster) noexcept nogil:
    return search.centers + cluster * search.width


cdef inline void link(SwapSearch* search, int32_t point, int32_t cluster) noexcept nogil:
    cdef int32_t head = search.n + cluster
    search.following[point], search.preceding[point] = search.following[head], head
    search.preceding[search.following[head]] = point
    search.following[head] = point
    search.labels[point] = cluster
    search.clusters[cluster].size += 1
    search.clusters[cluster].changed = search.clock


cdef inline void relink(SwapSearch* search, int32_t point, int32_t cluster) noexcept nogil:
    search.following[search.preceding[point]] = search.following[point]
    search.preceding[search.following[point]] = search.preceding[point]
    search.clusters[search.labels[point]].size -= 1
    search.clusters[search.labels[point]].changed = search.clock
    link(search, point, cluster)


cdef inline void shift_center(
    SwapSearch* search, int32_t cluster, int32_t point, double weight
) noexcept nogil:
    """A negative weight takes the point out."""
    cdef double* center = center_at(search, cluster)
    cdef const double* row = point_at(search, point)
    cdef Py_ssize_t j
    search.clusters[cluster].weight += weight
    cdef vd share = d_splat(weight / search.clusters[cluster].weight)
    for j from 0 <= j < search.width by DOUBLE_LANES:
        d_store(center + j, d_load(center + j) + (d_load(row + j) - d_load(center + j)) * share)


cdef inline double leaving_factor(const Cluster* cluster, double weight) noexcept nogil:
    """Zero for a point that is all but the whole cluster, which must stay."""
    cdef double rest = cluster.weight - weight
    return cluster.weight / rest if cluster.size > 1 and rest > 1e-9 * weight else 0


cdef inline int32_t average(SwapSearch* search, int32_t index, int32_t anchor, double* total) noexcept nogil:
    """Set a cluster's weight and mean, by offsets from one of its points. Returns the heaviest."""
    cdef const double* origin = point_at(search, anchor)
    cdef double* center = center_at(search, index)
    cdef Py_ssize_t n = search.n, width = search.width, j
    cdef int32_t point = search.following[n + index], heaviest = anchor
    cdef double weights = 0, most = 0
    memset(total, 0, 8 * width)
    while point < n:
        weight = search.weights[point]
        weights += weight
        if weight > most:
            most, heaviest = weight, point
        for j from 0 <= j < width by DOUBLE_LANES:
            offset = d_load(point_at(search, point) + j) - d_load(origin + j)
            d_store(total + j, d_load(total + j) + offset * d_splat(weight))
        point = search.following[point]
    for j from 0 <= j < width by DOUBLE_LANES:
        d_store(center + j, d_load(origin + j) + d_load(total + j) / d_splat(weights))
    search.clusters[index].weight = weights
    return heaviest


cdef void recompute(SwapSearch* search, int32_t index, double* total) noexcept nogil:
    """A cluster's mean and costs, from its points: running updates would keep an outlier's residue."""
    cdef Cluster* cluster = search.clusters + index
    cdef double* center = center_at(search, index)
    cdef Py_ssize_t n = search.n, width = search.width
    cdef int32_t point = search.following[n + index]
    cdef double cost = 0, farthest = 0
    if cluster.size == 0:
        cluster.weight = cluster.cost = cluster.reach = cluster.merge_cost = 0
        return
    heaviest = average(search, index, point, total)
    # The mean is off by the rounding of the anchor's offset, and the whole weight pays for that.
    if search.weights[point] < 1e-12 * cluster.weight:
        average(search, index, heaviest, total)
    while point < n:
        search.costs[point] = canonical(point_at(search, point), center, width)
        cost += search.weights[point] * search.costs[point]
        farthest = max(farthest, search.costs[point])
        point = search.following[point]
    cluster.heaviest, cluster.cost = search.weights[heaviest], cost
    cluster.reach = farthest * max(leaving_factor(cluster, cluster.heaviest), 1.0)
    search.work += 2 * cluster.size


cdef inline Py_ssize_t list_rivals(SwapSearch* search, int32_t index, Rival* rivals) noexcept nogil:
    """The clusters that may win a point of this one, most likely first. A point at r from its
    centre is at least D - r from a centre that is D away."""
    cdef Cluster* cluster = search.clusters + index
    cdef bint changed = cluster.changed >= cluster.swept
    cdef Py_ssize_t count = 0
    cdef int32_t rival
    if changed:
        cluster.merge_cost = INFINITY
    for rival in range(search.k):
        other = search.clusters + rival
        if rival == index or not (changed or other.changed >= cluster.swept):
            continue
        squared = other.weight * canonical(center_at(search, index), center_at(search, rival), search.width)
        search.work += 1
        cluster.merge_cost = min(
            cluster.merge_cost, squared * (cluster.weight / (cluster.weight + other.weight))
        )
        threshold = squared / (4 * (other.weight + cluster.heaviest))
        if threshold < cluster.reach:
            place = count
            while place and rivals[place - 1].threshold > threshold:
                rivals[place] = rivals[place - 1]
                place -= 1
            rivals[place] = Rival(threshold, rival)
            count += 1
    rivals[count].threshold = INFINITY
    return count


cdef bint sweep(SwapSearch* search, int32_t index, Rival* rivals) noexcept nogil:
    """Move each point of a cluster that gains by it. Returns whether any did."""
    cdef Cluster* cluster = search.clusters + index
    cdef Py_ssize_t count = list_rivals(search, index, rivals) if cluster.size else 0, r
    cdef Py_ssize_t width = search.width, work = 0
    cdef int32_t following = search.following[search.n + index]
    cdef bint moved = False, stale = cluster.changed >= search.round_began
    search.clock += 1
    cluster.swept = search.clock
    while count and following < search.n:
        point, following = following, search.following[following]
        weight, winner, r = search.weights[point], index, 0
        cost = search.costs[point]
        if stale:
            cost = canonical(point_at(search, point), center_at(search, index), width)
        saving = cost * leaving_factor(cluster, weight)
        least = saving * (1 - 1e-10)
        while rivals[r].threshold < saving:
            mass = search.clusters[rivals[r].cluster].weight
            cost = canonical(point_at(search, point), center_at(search, rivals[r].cluster), width) * mass
            if cost < least * (mass + weight):
                least, winner = cost / (mass + weight), rivals[r].cluster
            r += 1
        work += r + 1
        if winner != index:
            shift_center(search, index, point, -weight)
            shift_center(search, winner, point, weight)
            relink(search, point, winner)
            moved = stale = True
    search.work += work
    return moved


cdef double recompute_changed(SwapSearch* search, double* work) noexcept nogil:
    """Returns the total cost."""
    cdef int32_t index
    cdef double total = 0
    for index in range(search.k):
        if search.clusters[index].changed >= search.round_began:
            recompute(search, index, work)
        total += search.clusters[index].cost
    search.clock += 1
    search.round_began = search.clock
    return total


cdef double descend(SwapSearch* search, double goal, Rival* rivals, double* work) noexcept nogil:
    """Sweep until the gains are negligible, or too slow to reach the goal. Returns the cost."""
    cdef double cost = recompute_changed(search, work), before = INFINITY
    cdef int32_t index
    while before - cost > search.precision * cost and cost - goal < search.optimism * (before - cost):
        for index in range(search.k):
            sweep(search, index, rivals)
        before, cost = cost, recompute_changed(search, work)
    return cost
