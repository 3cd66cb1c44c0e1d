"""The vector operations of vector.h, declared for Cython.

A `vf` holds LANES floats, a `vd` DOUBLE_LANES doubles, a `vi` LANES 32-bit integers, and a `vb` 4 * LANES
unsigned bytes. They are declared as scalars, so that Cython passes + - * / through to C, where they work lane
by lane. A `mask` holds one truth value for each lane. The prefixes f_, d_, i_ and b_ say which type a
function works on. Loads and stores need no alignment. These are the functions whose names do not say it all:

- A function that ends in `_first` reads only n numbers from memory, and sets the other lanes to zero.
  `halves` are float16 and `bytes` are uint8. `gather` reads numbers that lie a given number of bytes apart.
- `splat` copies one number to every lane, and `i_count_from(x)` returns x, x + 1, x + 2 and so on.
- `f_fma(a, b, c)` returns a * b + c. It rounds once or twice, depending on the processor, so only filters may
  use it. `d_fma` always rounds once.
- `f_bits` returns the bit patterns of the absolute values.
- `f_rough_sqrt` is a fast square root. On positive normal numbers, its relative error is below
  ROUGH_SQRT_ERROR.
- `f_least`, `f_greatest`, `f_sum`, `i_sum` and `d_fold` reduce a vector to one number. `d_fold` sums in a
  fixed order: it adds the upper half of the lanes to the lower half until one lane is left.
- `i_store_bytes` stores the low byte of each lane, whose value must be from -128 to 255. `b_subtract` stops
  at zero.
- `d_widen` converts the lower half of a `vf` to doubles.
- `select(mask, yes, no)` chooses lane by lane. `bits` turns a mask into an integer with one bit for each
  lane, and `d_less_bits(a, b)` returns such an integer for a < b.
- `append(out, v, chosen)` stores the lanes whose bits are set in `chosen` next to each other, and returns how
  many there are. It may overwrite a whole vector at `out`.
- `f_columns`, `f_rows_first` and `d_rows_first` load and transpose four vectors, and `i_dot` multiplies
  bytes. vector.h has their details.
"""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t


cdef extern from "vector.h" nogil:
    enum: LANES, DOUBLE_LANES, REGISTERS, CENTER_LEVELS, ROW_BIAS, RUN_QUADS
    const float ROUGH_SQRT_ERROR

    ctypedef float vf
    ctypedef double vd
    ctypedef int vi
    ctypedef int vb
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
    float f_first(vf)
    vf f_from_ints(vi)
    vf f_fma(vf, vf, vf)
    vf f_min(vf, vf)
    vf f_max(vf, vf)
    vi f_bits(vf)
    vf f_abs(vf)
    vf f_sqrt(vf)
    vf f_rough_sqrt(vf)
    vf f_select(mask, vf, vf)
    mask f_less(vf, vf)
    float f_least(vf)
    float f_greatest(vf)
    float f_sum(vf)
    vf f_run_sums(vf)

    vd d_load(const void*)
    vd d_load_first(const void*, int)
    vd d_load_floats(const void*)
    vd d_load_floats_first(const void*, int)
    vd d_gather_first(const char*, Py_ssize_t, int)
    void d_rows_first(const char*, Py_ssize_t, int, vd*)
    vd d_widen(vf)
    void d_store(void*, vd)
    void d_store_floats(float*, vd)
    vd d_splat(double)
    vd d_fma(vd, vd, vd)
    vd d_min(vd, vd)
    vd d_max(vd, vd)
    vd d_abs(vd)
    vd d_sqrt(vd)
    uint32_t d_less_bits(vd, vd)
    int d_append(double*, vd, uint32_t)
    double d_fold(vd)

    vi i_load(const void*)
    void i_store(void*, vi)
    void i_store_bytes(void*, vi)
    vi i_splat(int32_t)
    vi i_count_from(int32_t)
    vi i_round(vf)
    vi i_dot(vi, vi, vi)
    vi i_dot_run(vi, vi, vi)
    vi i_end_run(vi)
    vi i_select(mask, vi, vi)
    mask i_equal(vi, vi)
    int32_t i_sum(vi)
    void i_store_four_sums(int32_t*, const vi*)
    int i_append(int32_t*, vi, uint32_t)

    vb b_load(const void*)
    void b_store(void*, vb)
    vb b_subtract(vb, vb)
    uint64_t b_at_most_bits(vb, uint8_t)

    uint32_t bits(mask)
    int lowest_bit(uint64_t)
    void prefetch(const void*)

    bint runs_avx512vnni()
    bint runs_avx512bw()
    bint runs_avxvnni()
    bint runs_avx2()
    bint runs_neondot()
