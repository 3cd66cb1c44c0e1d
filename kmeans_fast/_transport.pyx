"""Successive shortest paths among the k clusters: a transport problem with few sinks.

Every row is always in a cluster that is cheapest for it, prices included, so the labels are
optimal once the sizes fit. Each cluster hands an allowed number of rows, its intake, to one more
node, the outlet. Rows beyond that are excess, and travel to a node that is short.
"""

cimport cython
from libc.math cimport INFINITY

from kmeans_fast._core cimport allocate
from kmeans_fast._moves cimport Moves

import numpy as np


@cython.final
cdef class Network:
    """`prices` has the outlet's last. It is changed in place, as is `intake`."""

    cdef Moves moves
    cdef Py_ssize_t outlet
    cdef double[::1] prices
    cdef const Py_ssize_t[::1] least, most
    cdef Py_ssize_t[::1] intake, excess
    cdef list memory
    # The search's working space, for each node.
    cdef double* distances
    cdef double* steps  # the cost of the move by which the path arrives
    cdef Py_ssize_t* parents
    cdef Py_ssize_t* nodes  # the unreached come first

    def __init__(self, Moves moves not None, prices, least, most, sizes, intake):
        self.moves, self.outlet, self.prices, self.memory = moves, moves.k, prices, []
        self.least, self.most, self.intake = least, most, intake
        self.excess = np.append(sizes - intake, intake.sum() - moves.costs.n)
        self.distances = <double*>allocate(self.memory, moves.k + 1, sizeof(double))
        self.steps = <double*>allocate(self.memory, moves.k + 1, sizeof(double))
        self.parents = <Py_ssize_t*>allocate(self.memory, moves.k + 1, sizeof(Py_ssize_t))
        self.nodes = <Py_ssize_t*>allocate(self.memory, moves.k + 1, sizeof(Py_ssize_t))

    def balance(self):
        cdef Py_ssize_t start, end
        with nogil:
            for start in range(self.outlet + 1):
                while self.excess[start] > 0:
                    end = self.search(start)
                    if self.confirm(start, end):
                        while self.send(start, end):
                            pass

    cdef Py_ssize_t search(self, Py_ssize_t start) except -1 nogil:
        """Dijkstra's, to the nearest node that is short. The prices of the nearer nodes then rise
        until every step of the path is free."""
        cdef Py_ssize_t outlet = self.outlet, n_open = outlet + 1, a = start, place = start, b, i
        cdef double* distances = self.distances
        cdef double* prices = &self.prices[0]
        cdef Py_ssize_t* parents = self.parents
        cdef Py_ssize_t* nodes = self.nodes
        cdef const Py_ssize_t* excess = &self.excess[0]
        cdef const double* cheapest = NULL
        cdef double here = 0, nearest, step, distance, price
        for b in range(n_open):
            distances[b], nodes[b] = INFINITY, b
        distances[start] = 0
        while excess[a] >= 0:
            n_open -= 1
            nodes[place], nodes[n_open] = nodes[n_open], a
            if a != outlet:
                cheapest = self.moves.cheapest_from(a)
            nearest, price = INFINITY, prices[a]
            for i in range(n_open):
                b = nodes[i]
                if a != outlet and b != outlet:
                    step = cheapest[b]
                else:
                    step = 0 if self.leeway(a, b) else INFINITY
                distance = here + max(0.0, step + (prices[b] - price))
                if distance < distances[b]:
                    distances[b], parents[b] = distance, a
                if distances[b] <= nearest and (distances[b] < nearest or excess[b] < 0):
                    nearest, place = distances[b], i
            if not nearest < INFINITY:
                with gil:
                    raise ValueError("the costs of meeting the size limits overflow float64")
            a, here = nodes[place], nearest
        for i in range(n_open, outlet + 1):
            prices[nodes[i]] += here - distances[nodes[i]]
        self.moves.spend(8.0 * outlet * (outlet + 1 - n_open))
        return a

    cdef inline Py_ssize_t leeway(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """How many rows a step to or from the outlet can take."""
        return self.most[a] - self.intake[a] if b == self.outlet else self.intake[b] - self.least[b]

    cdef bint confirm(self, Py_ssize_t start, Py_ssize_t b) except -1 nogil:
        """Whether there are rows to make the path's moves at the costs that the search took."""
        cdef bint ready = True
        cdef Py_ssize_t a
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
        """One row along the path. Returns whether another can follow at the same cost."""
        cdef Py_ssize_t a, b = end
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
                again = self.leeway(a, b) > 0
            else:
                again = self.moves.is_ready(a, b) and self.moves.clusters[a].cheapest[b] <= self.steps[b]
            b = a
        return again
