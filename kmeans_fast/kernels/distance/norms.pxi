"""The arithmetic of each norm.

To find the cost between two rows, each column's difference is turned into a term, and the terms are combined
two at a time. For L2 the term is the square, for L1 it is the absolute value, and both combine by adding.
Each step comes in float64, for the canonical distance, and in float32, for the filters.

Other kernels only pass a `Norm` through. A hot loop is inlined twice, once for the constant L2 and once for
any other norm, so a new norm needs a branch here and in no other kernel. The filters and the bounds are right
for any p-norm. Padding columns have the term zero, so combining a total with zero must leave it unchanged.
"""

# Needs: no other kernel file.


cdef inline vd term_of(vd difference, Norm norm) noexcept nogil:
    """Return what each column's difference contributes to the cost."""
    return difference * difference if norm == L2 else d_abs(difference)


cdef inline vf float_term_of(vf difference, Norm norm) noexcept nogil:
    return difference * difference if norm == L2 else f_abs(difference)


cdef inline vd combine(vd a, vd b, Norm norm) noexcept nogil:
    """Combine two partial costs, lane by lane."""
    return a + b


cdef inline vf combine_floats(vf a, vf b, Norm norm) noexcept nogil:
    return a + b


cdef inline double combine_lanes(vd lanes, Norm norm) noexcept nogil:
    """Combine the partial costs in a vector's lanes, in an order that is the same on every processor."""
    return d_fold(lanes)


cdef inline float combine_float_lanes(vf lanes, Norm norm) noexcept nogil:
    return f_sum(lanes)


# The rest follows from the functions above, and from the predicates of norms.pxd.

cdef inline vd add_term(vd total, vd difference, Norm norm) noexcept nogil:
    """Return the partial costs `total`, each with one more column's difference taken in."""
    return combine(total, term_of(difference, norm), norm)


cdef inline vf add_float_term(vf total, vf difference, Norm norm) noexcept nogil:
    """Do what `add_term` does, in float32.

    It uses a fused multiply-add where the processor has one, so its bits depend on the instruction set.
    """
    if has_dot_product(norm):
        return f_fma(difference, difference, total)
    return combine_floats(total, float_term_of(difference, norm), norm)


cdef inline vf squared_distances(vf costs, Norm norm) noexcept nogil:
    """Convert costs to squared distances."""
    return costs if is_squared(norm) else costs * costs
