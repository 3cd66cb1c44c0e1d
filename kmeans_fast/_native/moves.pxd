"""The structures and fields of `Moves`. The terms are explained in moves.pyx."""

from libc.stdint cimport int32_t

from kmeans_fast._native.costs cimport Costs
from kmeans_fast._native.heap cimport Heap


cdef struct Route:
    Heap rows  # The key is the cost of the move. Rows that have left are dropped when they reach the top.
    Py_ssize_t quota  # The route may hold this many rows even if its share is less. It is 0 until needed.

cdef struct Cluster:
    Heap waiting  # These rows' moves are not yet costed. They are in no order, with their margins as keys.
    double least_margin  # This is the least margin among the waiting rows.
    Heap examined  # These are the other rows, also in no order.
    double reach  # A move that costs more than this, prices included, is held only if a path needs it.
    Py_ssize_t n_routes
    double* cheapest  # (k,), with room for the outlet and padding: no move to that cluster costs less.
    double* floors  # (k,): no move to that cluster costs less, among those that its route does not hold.
    Route** routes  # (k,): the route to that cluster, or NULL.

cdef class Moves:
    cdef Costs costs
    cdef Py_ssize_t k
    cdef Py_ssize_t first_look  # This many of a cluster's rows are examined at first.
    cdef int32_t[::1] labels  # (n,).
    cdef const double[::1] prices, first_prices  # (k + 1,): now, and when the margins were taken.
    cdef Route* last_route  # The last move took this route, and had this cost.
    cdef double last_key
    cdef Cluster* clusters  # (k,).
    cdef Py_ssize_t* listed  # Scratch, (costs.batch,).
    cdef Py_ssize_t* destinations  # Scratch, (k,).
    cdef double work  # This counts multiply-adds since the last check for Ctrl-C.
    cdef list memory

    cdef double* cheapest_from(self, Py_ssize_t a) except NULL nogil
    cdef bint is_ready(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef int look_further(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef int cover(self, Py_ssize_t a, const double* costs) except -1 nogil
    cdef int route_ties(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef int make(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef int spend(self, double work) except -1 nogil
    cdef double waiting_floor(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef int examine(self, Py_ssize_t a, Py_ssize_t more) except -1 nogil
    cdef int offer(self, Py_ssize_t a, Py_ssize_t row, const double* costs) except -1 nogil
    cdef void refresh(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
