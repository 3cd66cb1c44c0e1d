"""The words of vector.h. The vector types pose as scalars, so that + - * / pass through to C."""

from libc.stdint cimport int32_t, uint32_t


cdef extern from "vector.h" nogil:
    enum: LANES, DOUBLE_LANES, REGISTERS, CENTER_LEVELS, CENTER_BIAS
    const float ROUGH_SQRT_ERROR

    ctypedef float vf
    ctypedef double vd
    ctypedef int vi
    ctypedef int mask

    vf f_load(const void*)
    vf f_load_first(const void*, int)
    vf f_load_halves_first(const void*, int)
    vf f_load_bytes_first(const void*, int)
    vf f_gather_first(const char*, Py_ssize_t, int)
    void f_store(void*, vf)
    void f_columns(const float*, const int32_t*, Py_ssize_t, vf*)
    void f_rows_first(const char*, Py_ssize_t, int, vf*)
    vf f_splat(float)
    vf f_from_ints(vi)
    vf f_fma(vf, vf, vf)  # fused where the processor can, so for filters only
    vf f_min(vf, vf)
    vf f_max(vf, vf)
    vi f_bits(vf)  # of the magnitude
    vf f_abs(vf)
    vf f_sqrt(vf)
    vf f_rough_sqrt(vf)
    vf f_select(mask, vf, vf)
    mask f_less(vf, vf)
    float f_least(vf)
    float f_greatest(vf)
    float f_sum(vf)

    vd d_load(const void*)
    vd d_load_first(const void*, int)
    vd d_load_floats(const void*)
    vd d_load_floats_first(const void*, int)
    vd d_gather_first(const char*, Py_ssize_t, int)
    void d_rows_first(const char*, Py_ssize_t, int, vd*)
    vd d_widen(vf)  # the lower half
    void d_store(void*, vd)
    void d_store_floats(float*, vd)
    vd d_splat(double)
    vd d_fma(vd, vd, vd)  # always fused
    vd d_min(vd, vd)
    vd d_max(vd, vd)
    vd d_abs(vd)
    vd d_sqrt(vd)
    uint32_t d_less_bits(vd, vd)
    int d_append(double*, vd, uint32_t)  # as i_append
    double d_fold(vd)  # the sum, by adding the upper half to the lower, again and again

    vi i_load(const void*)
    void i_store(void*, vi)
    void i_store_bytes(void*, vi)
    vi i_splat(int32_t)
    vi i_count_from(int32_t)
    vi i_round(vf)
    vi i_dot(vi, vi, vi)
    vi i_select(mask, vi, vi)
    mask i_equal(vi, vi)
    int32_t i_sum(vi)
    int i_append(int32_t*, vi, uint32_t)  # may write a whole vector; returns how many it kept

    uint32_t bits(mask)
    int lowest_bit(uint32_t)
    void prefetch(const void*)

    bint runs_avx512vnni()
    bint runs_avx512bw()
    bint runs_avx2()
    bint runs_neondot()
