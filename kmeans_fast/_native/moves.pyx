"""Find the cheapest row to move from one cluster to another, examining as few rows as possible.

The cost of a move from a to b is the row's weighted cost at b less that at a, without prices. For each pair
of clusters there is a lower bound on that cost. Where a move looks likely there is also a route: a short
heap of the rows that are cheapest to move. A move is ready when the top of its route meets the bound.

A row's margin is a lower bound on how much more its second choice cost at the first prices. Rows wait
unexamined, and are costed roughly in order of rising margin, so the least margin that still waits bounds
the moves of all waiting rows. When transport.pyx needs a move that is not ready, more rows are examined.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdlib cimport calloc, free

from kmeans_fast._native.heap cimport Entry, append, keep_least, pop, push, reserve
from kmeans_fast._native.runner cimport allocate
from kmeans_fast.kernels.rows.jobs cimport CANONICAL_LANES


cdef enum:
    FIRST_EXAMINED = 16  # About this many of a cluster's rows are examined at first.
    EXAMINED_PER_MOVE = 2  # Each row of excess adds this many, since with fewer a second look soon follows.
    SAMPLED = 64  # This many margins are sampled to judge how far a look should reach.
    GROWTH = 2  # A look that fell short grows by this factor. More wastes work, and less repeats it.
    ENTRIES_PER_ROW = 2  # A cluster's routes share this many per examined row, trading memory for looks.

cdef double WORK_BETWEEN_CHECKS = 2e7  # Ctrl-C is checked after this many multiply-adds.


cdef void* zeros(Py_ssize_t count, Py_ssize_t size) except NULL nogil:
    """Allocate zeroed memory, which the caller must free."""
    cdef void* block = calloc(count, size)
    if block == NULL:
        with gil:
            raise MemoryError("no memory left for the pairs of clusters")
    return block


cdef inline int open_route(Cluster* cluster, Py_ssize_t b) except -1 nogil:
    """Give the cluster an empty route to `b`, unless it has one."""
    if cluster.routes[b] == NULL:
        cluster.routes[b] = <Route*>zeros(1, sizeof(Route))
        cluster.n_routes += 1


cdef int admit(Cluster* cluster, Py_ssize_t count) except -1 nogil:
    """Move about `count` waiting rows, those of least margin, to the examined list.

    The cutoff is estimated from a sample of the margins, and becomes the cluster's `reach`.
    """
    cdef Entry* waiting = cluster.waiting.entries
    cdef Py_ssize_t size = cluster.waiting.size, stride = 1 + size // SAMPLED, kept = 0, i
    cdef Entry[SAMPLED] room
    cdef Heap sample = Heap(&room[0], 0, SAMPLED)
    cdef double reach = cluster.reach, least = INFINITY
    for i from 0 <= i < size by stride:
        push(&sample, waiting[i])
    for _ in range(min(1 + count // stride, sample.size)):
        reach = pop(&sample).key
    for i in range(size):
        if waiting[i].key <= reach:
            append(&cluster.examined, waiting[i])
        else:
            waiting[kept], least = waiting[i], min(least, waiting[i].key)
            kept += 1
    cluster.waiting.size, cluster.least_margin, cluster.reach = kept, least, reach


@cython.final
cdef class Moves:
    """The cheapest moves between every pair of clusters.

    `labels` (n,) int32 and `margins` (n,) float64 are what `Costs.choose` gave for `prices` (k + 1,)
    float64. `sizes` (k,) counts each cluster's rows, and the integer `excess` says about how many rows must
    move. This class changes the labels in place, and its owner changes the prices in place.
    """

    def __init__(
        self, Costs costs not None, prices, labels, const double[::1] margins not None, sizes, excess
    ):
        self.costs, self.k, self.labels, self.memory = costs, costs.k, labels, []
        self.first_look = FIRST_EXAMINED + EXAMINED_PER_MOVE * excess // self.k
        self.prices, self.first_prices = prices, prices.copy()
        self.listed = <Py_ssize_t*>allocate(self.memory, costs.batch, sizeof(Py_ssize_t))
        self.destinations = <Py_ssize_t*>allocate(self.memory, self.k, sizeof(Py_ssize_t))
        self.clusters = <Cluster*>zeros(self.k, sizeof(Cluster))
        for a in range(self.k):
            reserve(&self.clusters[a].waiting, sizes[a])
        with nogil:
            for row in range(costs.n):
                waiting = &self.clusters[self.labels[row]].waiting
                waiting.entries[waiting.size] = Entry(margins[row], row)
                waiting.size += 1

    def __dealloc__(self):
        for a in range(0 if self.clusters == NULL else self.k):
            cluster = self.clusters + a
            for b in range(self.k if cluster.n_routes else 0):
                if cluster.routes[b] != NULL:
                    free(cluster.routes[b].rows.entries)
                    free(cluster.routes[b])
            free(cluster.waiting.entries)
            free(cluster.examined.entries)
            free(cluster.cheapest)
        free(self.clusters)

    cdef double* cheapest_from(self, Py_ssize_t a) except NULL nogil:
        """Return lower bounds (k,) on the cost of a move from `a` to each cluster.

        A bound is met if `is_ready` says so. The first call for a cluster examines its first rows.
        """
        cdef Cluster* cluster = self.clusters + a
        if cluster.cheapest == NULL:
            cluster.cheapest = <double*>zeros(self.k + CANONICAL_LANES, 2 * sizeof(double) + sizeof(Route*))
            cluster.floors = cluster.cheapest + self.k + CANONICAL_LANES
            cluster.routes = <Route**>(cluster.floors + self.k)
            self.examine(a, self.first_look)
        return cluster.cheapest

    cdef bint is_ready(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Return whether the top row of the route from `a` to `b` is still in `a`, and meets the bound."""
        cdef Route* route = self.clusters[a].routes[b]
        return (
            route != NULL
            and route.rows.size > 0
            and route.rows.entries[0].key <= self.clusters[a].cheapest[b]
            and self.labels[route.rows.entries[0].row] == a
        )

    cdef int look_further(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        """Work towards raising the bound of a move that is not ready, or making it ready.

        It may be enough to drop the rows that have left. If not, and the bound comes from the waiting rows,
        more of them are examined. Otherwise it comes from an examined row that the route does not hold, so
        the route is refilled with a larger quota.
        """
        cdef Cluster* cluster = self.clusters + a
        cdef double bound = cluster.cheapest[b]
        self.refresh(a, b)
        if cluster.cheapest[b] > bound or self.is_ready(a, b):
            return 0
        open_route(cluster, b)
        cluster.routes[b].quota = max(cluster.routes[b].quota, 1)
        if cluster.floors[b] >= self.waiting_floor(a, b):
            return self.examine(a, (GROWTH - 1) * cluster.examined.size + FIRST_EXAMINED)
        if self.route_ties(a, b):
            return 0
        cluster.routes[b].quota = GROWTH * max(cluster.routes[b].quota, cluster.routes[b].rows.room // 2)
        return self.examine(a, 0)

    cdef int route_ties(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        """Add to a route those of the last examined rows that meet its bound, and return whether any did.

        Equal rows share their moves' costs, so all routes hold the same few and run dry together. Where
        such rows abound, this finds more of them without examining the whole cluster again.
        """
        cdef Cluster* cluster = self.clusters + a
        cdef Heap* examined = &cluster.examined
        cdef Py_ssize_t count = 0, place = examined.size
        cdef bint found = False
        while place and count < self.costs.batch:
            place -= 1
            if self.labels[examined.entries[place].row] == a:
                self.listed[count] = examined.entries[place].row
                count += 1
            else:
                examined.size -= 1
                examined.entries[place] = examined.entries[examined.size]
        if count:
            costs = self.costs.of(self.listed, count)
        for i in range(count):
            key = costs[i * self.k + b] - costs[i * self.k + a]
            if key <= cluster.cheapest[b]:
                push(&cluster.routes[b].rows, Entry(key, self.listed[i]))
                found = True
        self.spend(count * self.k * (self.costs.job.centers.width + 8))
        return found

    cdef int make(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil:
        """Move the cheapest row from `a` to `b`, and update both clusters' bounds. The move must be ready."""
        cdef Cluster* cluster = self.clusters + a
        cdef Entry entry = pop(&cluster.routes[b].rows)
        self.cheapest_from(b)
        cdef const double* costs = self.costs.of(&entry.row, 1)
        cdef bint is_tie = self.last_route == cluster.routes[b] and self.last_key == entry.key
        self.labels[entry.row], self.last_route, self.last_key = b, cluster.routes[b], entry.key
        append(&self.clusters[b].examined, entry)
        if is_tie:
            self.refresh(a, b)
            return self.cover(b, costs)
        for other in range(self.k):
            if costs[other] - costs[a] <= cluster.cheapest[other] and other != a:
                self.refresh(a, other)
        return self.offer(b, entry.row, costs)

    cdef int cover(self, Py_ssize_t a, const double* costs) except -1 nogil:
        """Lower the bounds of cluster `a` for a new row with these `costs` (k,), without routing it.

        A row that follows another at the same cost is probably one of many copies. Routing them all would
        take long, and `route_ties` finds them when they are wanted.
        """
        cdef Cluster* cluster = self.clusters + a
        cdef double staying = costs[a]
        for b in range(self.k):
            cluster.floors[b] = min(cluster.floors[b], costs[b] - staying)
            cluster.cheapest[b] = min(cluster.cheapest[b], costs[b] - staying)
        return self.spend(self.k * (self.costs.job.centers.width + 8))

    cdef int spend(self, double work) except -1 nogil:
        """Count `work` multiply-adds, and check for Ctrl-C when enough have added up."""
        self.work += work
        if self.work > WORK_BETWEEN_CHECKS:
            self.work = 0
            with gil:
                PyErr_CheckSignals()

    cdef double waiting_floor(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Return a lower bound on the cost of moving any waiting row from `a` to `b`.

        At the first prices, the move's cost plus b's price less a's was at least the row's margin.
        """
        return self.clusters[a].least_margin + (self.first_prices[a] - self.first_prices[b])

    cdef int examine(self, Py_ssize_t a, Py_ssize_t more) except -1 nogil:
        """Take about `more` rows off the waiting list of `a`, and rebuild its routes and bounds."""
        cdef Cluster* cluster = self.clusters + a
        cdef Heap* examined = &cluster.examined
        cdef Py_ssize_t kept = 0, batch = self.costs.batch, first
        for i in range(examined.size):
            examined.entries[kept] = examined.entries[i]
            kept += self.labels[examined.entries[i].row] == a
        examined.size = kept
        if more:
            admit(cluster, more)
        for b in range(self.k):
            cluster.cheapest[b] = cluster.floors[b] = self.waiting_floor(a, b)
            if cluster.routes[b] != NULL:
                cluster.routes[b].rows.size = 0
        cluster.floors[a] = -INFINITY
        for first from 0 <= first < examined.size by batch:
            count = min(batch, examined.size - first)
            for i in range(count):
                self.listed[i] = examined.entries[first + i].row
            costs = self.costs.of(self.listed, count)
            for i in range(count):
                self.offer(a, self.listed[i], costs + i * self.k)

    cdef int offer(self, Py_ssize_t a, Py_ssize_t row, const double* costs) except -1 nogil:
        """Record the moves open to a row of cluster `a`, given its weighted `costs` (k,).

        A move that costs at least the floor is already covered by it. An unlikely move only lowers the
        floor. Any other joins its route, and a route that grows too long is cut back to its quota.
        """
        cdef Cluster* cluster = self.clusters + a
        cdef double* floors = cluster.floors
        cdef double staying = costs[a]
        cdef const double* prices = &self.prices[0]
        cdef Py_ssize_t k = self.k, count = 0
        cdef Py_ssize_t* destinations = self.destinations
        cdef Route* route
        for b in range(k):
            destinations[count] = b
            count += costs[b] - staying < floors[b]
        for i in range(count):
            b = destinations[i]
            key = costs[b] - staying
            cluster.cheapest[b] = min(cluster.cheapest[b], key)
            route = cluster.routes[b]
            if key + (prices[b] - prices[a]) > cluster.reach and (route == NULL or route.quota == 0):
                floors[b] = key
                continue
            open_route(cluster, b)
            route = cluster.routes[b]
            push(&route.rows, Entry(key, row))
            if route.rows.size == route.rows.room:
                quota = max(route.quota, 1 + ENTRIES_PER_ROW * cluster.examined.size // cluster.n_routes)
                if route.rows.size >= 2 * quota:
                    floors[b] = min(floors[b], keep_least(&route.rows, quota))
        return self.spend(self.k * (self.costs.job.centers.width + 8))

    cdef void refresh(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Drop rows that have left `a` from the top of its route to `b`, and recompute the bound."""
        cdef Cluster* cluster = self.clusters + a
        cluster.cheapest[b] = cluster.floors[b]
        if cluster.routes[b] != NULL:
            rows = &cluster.routes[b].rows
            while rows.size and self.labels[rows.entries[0].row] != a:
                pop(rows)
            if rows.size:
                cluster.cheapest[b] = min(cluster.floors[b], rows.entries[0].key)
