"""Meet size limits at the least cost, by successive shortest paths among the k clusters.

This is a transport problem with many rows and few destinations. Each cluster has a price. Every row is
always in a cluster that is cheapest for it, prices included, so the labels are optimal once the sizes fit.

The network has a node for each cluster and one more, the outlet. Each cluster passes a number of rows
within its limits, its intake, to the outlet, which must receive all n. A node's excess is what it holds
beyond that, and a node with a negative excess is called short. A step between two clusters moves the row
that is cheapest to move. A step to or from the outlet is free, and raises or lowers an intake.

Each unit of excess travels along a shortest path to a node that is short. The search uses the lower bounds
that `Moves` keeps on the steps' costs, and is repeated if a bound on its path is not met.
"""

cimport cython
from libc.math cimport INFINITY

from kmeans_fast._native.moves cimport Moves
from kmeans_fast._native.runner cimport allocate, allocate_zeros, kernels
from kmeans_fast.kernels.assign.jobs cimport RelaxJob
from kmeans_fast.kernels.rows.jobs cimport CANONICAL_LANES

import numpy as np


cdef struct Visit:
    Py_ssize_t node
    double distance
    const double* steps  # (k + 1,): the cost of going on to each node.


@cython.final
cdef class Network:
    """The network of k clusters and the outlet.

    `prices` (k + 1,) is float64, with the outlet's price last, and must be the array that `moves` was
    given. `least` and `most` are the size limits, `sizes` the present sizes, and `intake` the starting
    intakes, all (k,) intp. `prices` and `intake` are changed in place.
    """

    cdef Moves moves
    cdef Py_ssize_t outlet
    cdef double[::1] prices
    cdef const Py_ssize_t[::1] least, most
    cdef Py_ssize_t[::1] intake, excess
    cdef list memory
    cdef Visit* visits  # (k + 1,): the nodes that the last search reached, in order.
    # Each array below has an entry for each node, and is padded to whole vectors.
    cdef double* distances  # From the start of the search; infinite once the node is reached.
    cdef double* open_prices  # The node's price; infinite once the node is reached.
    cdef double* penalties  # Zero if the node is short, and otherwise infinite.
    cdef double* outlet_steps  # The cost of a step from the outlet to the node.
    cdef double* steps  # The cost of the move by which the path arrives at the node.
    cdef Py_ssize_t* parents  # The node before it on the path.

    def __init__(self, Moves moves not None, prices, least, most, sizes, intake):
        self.moves, self.outlet, self.prices, self.memory = moves, moves.k, prices, []
        self.least, self.most, self.intake = least, most, intake
        self.excess = np.append(sizes - intake, intake.sum() - moves.costs.n)
        cdef Py_ssize_t room = moves.k + CANONICAL_LANES
        self.visits = <Visit*>allocate(self.memory, room, sizeof(Visit))
        self.parents = <Py_ssize_t*>allocate(self.memory, room, sizeof(Py_ssize_t))
        self.distances = <double*>allocate_zeros(self.memory, room, 8)
        self.open_prices = <double*>allocate_zeros(self.memory, room, 8)
        self.penalties = <double*>allocate_zeros(self.memory, room, 8)
        self.outlet_steps = <double*>allocate_zeros(self.memory, room, 8)
        self.steps = <double*>allocate_zeros(self.memory, room, 8)

    def balance(self):
        """Move rows until no node has any excess, so that every size is within its limits."""
        with nogil:
            for start in range(self.outlet + 1):
                while self.excess[start] > 0:
                    end = self.search(start)
                    if self.confirm(start, end):
                        while self.send(start, end):
                            pass

    cdef Py_ssize_t search(self, Py_ssize_t start) except -1 nogil:
        """Find the nearest node that is short by Dijkstra's algorithm, record the path, and return the
        node.

        The prices of the nearer nodes then rise, so that every step of the path is free, prices included.
        """
        cdef Py_ssize_t n_nodes = self.outlet + 1, n_visits = 0
        cdef RelaxJob job = RelaxJob(
            n_nodes=n_nodes, distances=self.distances, prices=self.open_prices, penalties=self.penalties,
            steps=NULL, distance=0, price=0,
        )
        for node in range(n_nodes):
            self.distances[node], self.open_prices[node] = INFINITY, self.prices[node]
            self.penalties[node] = 0 if self.excess[node] < 0 else INFINITY
        for node in range(n_nodes, self.outlet + CANONICAL_LANES):
            self.distances[node] = self.open_prices[node] = INFINITY
        node = start
        while self.excess[node] >= 0:
            self.distances[node] = self.open_prices[node] = INFINITY
            job.steps, job.price = self.steps_from(node), self.prices[node]
            self.visits[n_visits] = Visit(node, job.distance, job.steps)
            n_visits += 1
            node = kernels.relax(&job, NULL)
            job.distance = self.distances[node]
            if not job.distance < INFINITY:
                with gil:
                    raise ValueError("the costs of meeting the size limits overflow float64")
        self.trace(node, job.distance, n_visits)
        for i in range(n_visits):
            self.prices[self.visits[i].node] += job.distance - self.visits[i].distance
        self.moves.spend(4.0 * n_nodes * n_visits)
        return node

    cdef const double* steps_from(self, Py_ssize_t a) except NULL nogil:
        """Return lower bounds (k + 1,) on the cost of a step from `a` to each node, prices left out."""
        cdef double* steps = self.outlet_steps
        if a == self.outlet:
            for b in range(self.outlet):
                steps[b] = 0 if self.capacity(a, b) else INFINITY
        else:
            steps = self.moves.cheapest_from(a)
            steps[self.outlet] = 0 if self.capacity(a, self.outlet) else INFINITY
        return steps

    cdef void trace(self, Py_ssize_t b, double distance, Py_ssize_t n_earlier) noexcept nogil:
        """Set `parents` along the path to node `b`, which was reached at `distance` after `n_earlier`
        visits.

        A node's parent is the first visit that explains its distance. Finding it afterwards spares the
        inner loop from storing parents.
        """
        while n_earlier:
            visit = self.visits
            while visit < self.visits + n_earlier - 1 and distance < visit.distance + max(
                0.0, visit.steps[b] + (self.prices[b] - self.prices[visit.node])
            ):
                visit += 1
            self.parents[b] = visit.node
            b, distance, n_earlier = visit.node, visit.distance, visit - self.visits

    cdef inline Py_ssize_t capacity(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Return how many rows the step from `a` to `b` can take. One of the two must be the outlet."""
        return self.most[a] - self.intake[a] if b == self.outlet else self.intake[b] - self.least[b]

    cdef bint confirm(self, Py_ssize_t start, Py_ssize_t b) except -1 nogil:
        """Return whether rows are ready to make the moves from `start` to `b` at the costs that the search
        used.

        Where none is ready, more rows are examined, so that the next search knows better.
        """
        cdef bint ready = True
        while b != start:
            a = self.parents[b]
            if a != self.outlet and b != self.outlet:
                self.steps[b] = self.moves.clusters[a].cheapest[b]
                if not self.moves.is_ready(a, b):
                    self.moves.look_further(a, b)
                    ready = False
            b = a
        return ready

    cdef bint send(self, Py_ssize_t start, Py_ssize_t end) except -1 nogil:
        """Send one unit of excess along the path, and return whether another can follow at the same cost."""
        cdef Py_ssize_t b = end
        self.excess[start] -= 1
        self.excess[end] += 1
        cdef bint again = self.excess[start] > 0 and self.excess[end] < 0
        while b != start:
            a = self.parents[b]
            if a == self.outlet:
                self.intake[b] -= 1
            elif b == self.outlet:
                self.intake[a] += 1
            else:
                self.moves.make(a, b)
            b = a
        b = end
        while again and b != start:
            a = self.parents[b]
            if a == self.outlet or b == self.outlet:
                again = self.capacity(a, b) > 0
            else:
                again = self.moves.is_ready(a, b) and self.moves.clusters[a].cheapest[b] <= self.steps[b]
            b = a
        return again
