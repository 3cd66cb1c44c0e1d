"""Lower the cost by moving one point at a time (Hartigan, 1975).

Let a point of weight w be in cluster a. Let W_a and W_b be the weights of clusters a and b, and d_a and d_b
the point's distances to their means. Moving the point from a to b changes the cost by

    w (W_b / (W_b + w) d_b^2 - W_a / (W_a - w) d_a^2).

The first term is the cost of joining b, and the second is the saving from leaving a. Both count the shift
of the mean, so these moves escape from fixed points of Lloyd's algorithm.

A sweep tries to move each point of one cluster, a round sweeps every cluster, and a descent repeats rounds
until they gain too little. A pair of clusters is examined again only if one of them has changed.
"""
# Needs: distance/canonical.pxi.

cdef struct Rival:
    double threshold  # A point that would save less than this by leaving cannot gain by going here.
    int32_t cluster


cdef inline const double* point_at(const SwapSearch* search, Py_ssize_t point) noexcept nogil:
    return search.points + point * search.width


cdef inline double* center_at(const SwapSearch* search, Py_ssize_t cluster) noexcept nogil:
    return search.centers + cluster * search.width


cdef inline void link(SwapSearch* search, int32_t point, int32_t cluster) noexcept nogil:
    """Add a point that is in no ring to a cluster's ring. The cluster's mean and weight are not updated."""
    cdef int32_t head = search.n + cluster
    search.following[point], search.preceding[point] = search.following[head], head
    search.preceding[search.following[head]] = point
    search.following[head] = point
    search.labels[point] = cluster
    search.clusters[cluster].size += 1
    search.clusters[cluster].changed = search.clock


cdef inline void relink(SwapSearch* search, int32_t point, int32_t cluster) noexcept nogil:
    """Move a point from its ring to another cluster's. Means and weights are not updated."""
    search.following[search.preceding[point]] = search.following[point]
    search.preceding[search.following[point]] = search.preceding[point]
    search.clusters[search.labels[point]].size -= 1
    search.clusters[search.labels[point]].changed = search.clock
    link(search, point, cluster)


cdef inline void shift_center(
    SwapSearch* search, int32_t cluster, int32_t point, double weight
) noexcept nogil:
    """Update a cluster's weight and mean for a point that joins it, or leaves it if `weight` is negative."""
    cdef double* center = center_at(search, cluster)
    cdef const double* row = point_at(search, point)
    cdef Py_ssize_t j
    search.clusters[cluster].weight += weight
    cdef vd share = d_splat(weight / search.clusters[cluster].weight)
    for j from 0 <= j < search.width by DOUBLE_LANES:
        d_store(center + j, d_load(center + j) + (d_load(row + j) - d_load(center + j)) * share)


cdef inline double leaving_factor(const Cluster* cluster, double weight) noexcept nogil:
    """Return W / (W - w), which turns a point's squared distance into its saving per unit of weight.

    Return zero for a point that is nearly the whole cluster, so that it stays.
    """
    cdef double rest = cluster.weight - weight
    return cluster.weight / rest if cluster.size > 1 and rest > 1e-9 * weight else 0


cdef inline int32_t average(SwapSearch* search, int32_t index, int32_t anchor, double* total) noexcept nogil:
    """Set the weight and mean of cluster `index`, and return its heaviest point.

    For accuracy, it sums offsets from `anchor`, one of the cluster's points. `total` (width,) is scratch.
    """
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
    """Compute a cluster's mean and costs afresh from its points. `total` (width,) is scratch.

    Running updates alone would keep the rounding error that an outlier leaves behind.
    """
    cdef Cluster* cluster = search.clusters + index
    cdef double* center = center_at(search, index)
    cdef Py_ssize_t n = search.n, width = search.width
    cdef int32_t point = search.following[n + index]
    cdef double cost = 0, farthest = 0
    if cluster.size == 0:
        cluster.weight = cluster.cost = cluster.reach = cluster.merge_cost = 0
        return
    heaviest = average(search, index, point, total)
    # A very light anchor may lie far away, and the rounding of offsets from it would spoil the mean.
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
    """List the clusters that may win a point from cluster `index`, and return how many there are.

    `rivals` (k + 1,) receives them by rising threshold, followed by an infinite threshold. The cluster's
    `merge_cost` is updated on the way.

    Let a rival of weight W have its center at distance D, and let h be the largest weight of a point here.
    The rival's threshold is D^2 W / (4 (W + h)), which is at most (D / 2)^2. A point at distance r from its
    own center saves at least r^2 by leaving, per unit of weight, so if it saves no more than the threshold,
    then r <= D / 2. By the triangle inequality it is then at least D - r >= D / 2 from the rival, and
    joining costs at least the threshold. Such a point cannot gain.
    """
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
    """Move each point of a cluster that gains by moving, and return whether any did.

    `rivals` (k + 1,) is scratch. A move must gain more than rounding could explain, so that points do not
    cycle. Once the center has shifted, the stored costs are stale and are measured again.
    """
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
    """End a round: recompute the clusters that changed in it, and return the total cost.

    `work` (width,) is scratch.
    """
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
    """Sweep until the gains are negligible, or too slow to reach the cost `goal`. Return the cost.

    `rivals` (k + 1,) and `work` (width,) are scratch.
    """
    cdef double cost = recompute_changed(search, work), before = INFINITY
    cdef int32_t index
    while before - cost > search.precision * cost and cost - goal < search.optimism * (before - cost):
        for index in range(search.k):
            sweep(search, index, rivals)
        before, cost = cost, recompute_changed(search, work)
    return cost
