"""The norms that the kernels measure with. norms.pxi has their arithmetic."""

cdef enum Norm:
    L2  # This is the Euclidean norm.
    L1  # This is the Manhattan norm.


cdef inline bint has_dot_product(Norm norm) noexcept nogil:
    """Return whether a cost equals |x|^2 + |c|^2 - 2 x.c, which the fastest filters rely on."""
    return norm == L2


cdef inline bint is_squared(Norm norm) noexcept nogil:
    """Return whether a cost is the square of the distance, and not the distance itself."""
    return norm == L2
