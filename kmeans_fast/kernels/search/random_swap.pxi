"""Search by swapping centers (Fränti, "Efficiency of random swap clustering", 2018).

A trial dissolves a cluster that is cheap to lose, restarts it inside a costly one, and descends by the
single-point moves of hartigan.pxi. The result is kept if its cost is below the best so far, plus a
tolerance. Otherwise the trial is undone.
"""
# Needs: distance/canonical.pxi, search/hartigan.pxi.


cdef int32_t draw_cluster(
    SwapSearch* search, double uniform, bint costly, int32_t excluded, double* odds
) noexcept nogil:
    """Draw a cluster other than `excluded`, using the random number `uniform` in [0, 1).

    A cluster's score is its cost if `costly` is set, and otherwise the inverse of its merge cost. The score
    is divided by one more than the cluster's failures. The odds are the fourth power of that, which
    strongly favors the best candidates. `odds` (k,) is scratch.
    """
    cdef const int32_t* failures = search.failures + (0 if costly else search.k)
    cdef int32_t index, chosen = 0
    cdef double top = 0, total = 0
    for index in range(search.k):
        cluster = search.clusters + index
        if costly:
            odds[index] = cluster.cost / search.best_cost
        else:
            odds[index] = 1 / (cluster.merge_cost / search.best_cost + 1e-30)
        odds[index] = odds[index] / (1 + failures[index]) if index != excluded else 0
        top = max(top, odds[index])
    for index in range(search.k):
        odds[index] = (odds[index] / top) * (odds[index] / top)
        odds[index] *= odds[index]
        total += odds[index]
    total *= uniform
    for index in range(search.k):
        if odds[index] > 0:
            chosen, total = index, total - odds[index]
            if total < 0:
                break
    return chosen


cdef int32_t draw_member(SwapSearch* search, int32_t index, double uniform) noexcept nogil:
    """Draw a point of cluster `index`, in proportion to its weighted cost."""
    cdef int32_t point = search.following[search.n + index]
    cdef double rest = uniform * search.clusters[index].cost
    while search.following[point] < search.n:
        rest -= search.weights[point] * search.costs[point]
        if rest < 0:
            break
        point = search.following[point]
    return point


cdef inline int32_t nearest_cluster(SwapSearch* search, int32_t point, int32_t excluded) noexcept nogil:
    """Return the cluster whose center is nearest to a point, leaving out `excluded` (-1 for none)."""
    cdef int32_t index, nearest = excluded == 0
    cdef double least = INFINITY
    for index in range(search.k):
        if index == excluded:
            continue
        squared = canonical(point_at(search, point), center_at(search, index), search.width)
        nearest, least = index if squared < least else nearest, min(least, squared)
    search.work += search.k
    return nearest


cdef void restart_cluster(SwapSearch* search, int32_t index, int32_t seed, int32_t to_split) noexcept nogil:
    """Dissolve cluster `index`, and restart it at the point `seed` of cluster `to_split`.

    Its points go to their nearest other centers. It then takes those original points of `to_split` that are
    closer to the seed than to their center, but never the last point.
    """
    cdef int32_t following = search.following[search.n + index]
    while following < search.n:
        point, following = following, search.following[following]
        relink(search, point, nearest_cluster(search, point, index))
    following = search.following[search.n + to_split]
    while following < search.n:
        point, following = following, search.following[following]
        if search.clusters[to_split].size > 1 and search.accepted_labels[point] == to_split and canonical(
            point_at(search, point), point_at(search, seed), search.width
        ) < search.costs[point]:
            relink(search, point, index)


cdef void finish_trial(
    SwapSearch* search, double cost, int64_t began, bint accept, double* work
) noexcept nogil:
    """Keep or undo what has changed since the clock showed `began`, and record a new best cost.

    A kept improvement clears the failures of the clusters that it changed. `work` (width,) is scratch.
    """
    cdef int32_t index
    for index in range(search.k):
        if search.clusters[index].changed < began:
            continue
        following = search.following[search.n + index]
        while following < search.n:
            point, following = following, search.following[following]
            if accept:
                search.accepted_labels[point] = index
            elif search.accepted_labels[point] != index:
                relink(search, point, search.accepted_labels[point])
        if accept and cost < search.best_cost * (1 - 1e-9):
            search.failures[index] = search.failures[search.k + index] = 0
    if accept:
        memcpy(search.accepted_clusters, search.clusters, search.k * sizeof(Cluster))
    else:
        recompute_changed(search, work)
        memcpy(search.clusters, search.accepted_clusters, search.k * sizeof(Cluster))
    if accept and cost < search.best_cost:
        if cost < search.best_cost * (1 - search.notable):
            search.last_success = search.trials
        search.best_cost = cost
        memcpy(search.best_centers, search.centers, search.k * search.width * 8)


cdef void try_swap(SwapSearch* search, const double* uniforms, Rival* rivals, double* work) noexcept nogil:
    """Make one trial. Its `uniforms` (3,) draw the cluster to split, the cluster to move, and the seed.

    `rivals` (k + 1,) and `work` (max(width, k),) are scratch.
    """
    cdef int32_t to_split = draw_cluster(search, uniforms[0], True, -1, work)
    cdef int32_t to_move = draw_cluster(search, uniforms[1], False, to_split, work)
    cdef double goal = search.best_cost * (1 + search.tolerance)
    cdef int64_t began = search.clock
    search.trials += 1
    search.work += 4 * search.k
    search.failures[to_split] += 1
    search.failures[search.k + to_move] += 1
    restart_cluster(search, to_move, draw_member(search, to_split, uniforms[2]), to_split)
    cost = descend(search, goal, rivals, work)
    finish_trial(search, cost, began, cost < goal, work)


cdef int64_t search_swaps(SwapSearch* searches, Task* task) noexcept nogil:
    """Continue one of the `searches` (n_tasks,) until it uses up its uniforms or reaches its work limit.

    Return 1 if the search is worth continuing, and 0 if it has ended. It reads `points` (n, width),
    `weights` (n,) and `uniforms` (n_trials, 3), and updates the search's other arrays. The first call
    begins by giving each point to its nearest center, and descending from there.
    """
    cdef SwapSearch* search = searches + task.index
    cdef Rival* rivals = <Rival*>borrow(task, search.k + 1, sizeof(Rival))
    cdef double* work = <double*>borrow(task, max(search.width, search.k), 8)
    if search.clock == 0:
        for i in range(search.n, search.n + search.k):
            search.following[i] = search.preceding[i] = i
        for i in range(search.n):
            link(search, i, nearest_cluster(search, i, -1))
        finish_trial(search, descend(search, INFINITY, rivals, work), 0, True, work)
    for i in range(search.n_trials + 1):
        if not goes_on(search):
            return 0
        if i == search.n_trials or search.work >= search.work_limit:
            break
        try_swap(search, search.uniforms + 3 * i, rivals, work)
    return 1
