"""The norms that the kernels measure with. norms.pxi has their arithmetic."""

cdef enum Norm:
    L2  # Euclidean
    L1  # Manhattan


cdef inline bint has_dot_product(Norm norm) noexcept nogil:
    """Whether a cost is |x|^2 + |c|^2 - 2 x.c, which the fastest filters rely on."""
    return norm == L2


cdef inline bint is_squared(Norm norm) noexcept nogil:
    """Whether a cost is the square of a distance. Otherwise it is the distance itself."""
    return norm == L2
