"""The norms that the kernels can measure with. norms.pxi says what each one means."""

cdef enum Norm:
    L2  # Euclidean; a cost is the square of the length
    L1  # Manhattan; a cost is the length
