# What each norm means. A cost is one term for each column's difference, combined two at a time.
#
# Other kernels only pass a Norm through. A hot loop is inlined twice, for the constant L2 and for any
# other norm, so a new norm needs a branch here and nowhere else. The filters and the bounds are right
# for any p-norm. Padding has the term zero, which must leave a total as it is.
# Needs: no other kernel file.


cdef inline vd term_of(vd difference, Norm norm) noexcept nogil:
    return difference * difference if norm == L2 else d_abs(difference)


cdef inline vf float_term_of(vf difference, Norm norm) noexcept nogil:
    return difference * difference if norm == L2 else f_abs(difference)


cdef inline vd combine(vd a, vd b, Norm norm) noexcept nogil:
    return a + b


cdef inline vf combine_floats(vf a, vf b, Norm norm) noexcept nogil:
    return a + b


cdef inline double combine_lanes(vd lanes, Norm norm) noexcept nogil:
    return d_fold(lanes)


cdef inline float combine_float_lanes(vf lanes, Norm norm) noexcept nogil:
    return f_sum(lanes)


# The rest follows from the functions above, and from the predicates of norms.pxd.

cdef inline vd add_term(vd total, vd difference, Norm norm) noexcept nogil:
    return combine(total, term_of(difference, norm), norm)


cdef inline vf add_float_term(vf total, vf difference, Norm norm) noexcept nogil:
    """It is fused where the processor can, so its bits depend on the instruction set."""
    if has_dot_product(norm):
        return f_fma(difference, difference, total)
    return combine_floats(total, float_term_of(difference, norm), norm)


cdef inline vf squared_distances(vf costs, Norm norm) noexcept nogil:
    return costs if is_squared(norm) else costs * costs
