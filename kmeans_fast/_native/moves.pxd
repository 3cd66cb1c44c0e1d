from libc.stdint cimport int32_t

from kmeans_fast._native.costs cimport Costs
from kmeans_fast._native.heap cimport Heap


cdef struct Route:
    Heap rows  # by the cost of the move; those that have left are dropped as they surface
    Py_ssize_t quota  # it may hold this many, however little its share; 0 until a path needs it

cdef struct Cluster:
    Heap waiting  # rows whose moves are not yet costed, with their margins, in no order
    double least_margin  # among those
    Heap examined  # the others, in no order either
    double reach  # only a move that is dearer than staying by less than this is held unasked
    Py_ssize_t n_routes
    # For each destination, with room for the search to add its own:
    double* cheapest  # no move there costs less
    double* floors  # no move costs less that its route does not hold
    Route** routes

cdef class Moves:
    cdef Costs costs
    cdef Py_ssize_t k
    cdef Py_ssize_t first_look  # how many of a cluster's rows to examine at first
    cdef int32_t[::1] labels
    cdef const double[::1] prices, first_prices
    cdef Cluster* clusters
    cdef Py_ssize_t* listed
    cdef Py_ssize_t* destinations
    cdef double work
    cdef list memory

    cdef double* cheapest_from(self, Py_ssize_t a) except NULL nogil
    cdef bint is_ready(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef int look_further(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef int make(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef int spend(self, double work) except -1 nogil
    cdef double waiting_floor(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef int examine(self, Py_ssize_t a, Py_ssize_t more) except -1 nogil
    cdef int offer(self, Py_ssize_t a, Py_ssize_t row, const double* costs) except -1 nogil
    cdef void refresh(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
