/* This file implements the kernels' vector operations for each instruction set.
 *
 * The types vf, vd, vi and vb hold floats, doubles, 32-bit integers and unsigned bytes, and + - * /
 * work on them lane by lane. The docstring of vector.pxd says what the functions do.
 */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#define WORD static inline __attribute__((always_inline))
#define EACH(lanes) for (int l = 0; l < (lanes); l++)

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
#define DOUBLE_LANES (LANES / 2)

#if defined(__AVX512F__) || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

typedef float vf __attribute__((vector_size(4 * LANES)));
typedef double vd __attribute__((vector_size(4 * LANES)));
typedef int32_t vi __attribute__((vector_size(4 * LANES)));
typedef uint8_t vb __attribute__((vector_size(4 * LANES)));
typedef long long words __attribute__((vector_size(4 * LANES)));
typedef float half_vf __attribute__((vector_size(2 * LANES)));

WORD vf f_load(const void *p) { vf v; memcpy(&v, p, sizeof v); return v; }
WORD vd d_load(const void *p) { vd v; memcpy(&v, p, sizeof v); return v; }
WORD vi i_load(const void *p) { vi v; memcpy(&v, p, sizeof v); return v; }
WORD vb b_load(const void *p) { vb v; memcpy(&v, p, sizeof v); return v; }
WORD void f_store(void *p, vf v) { memcpy(p, &v, sizeof v); }
WORD void d_store(void *p, vd v) { memcpy(p, &v, sizeof v); }
WORD void i_store(void *p, vi v) { memcpy(p, &v, sizeof v); }
WORD void b_store(void *p, vb v) { memcpy(p, &v, sizeof v); }
WORD vf f_splat(float x) { return x - (vf){0}; }
WORD vd d_splat(double x) { return x - (vd){0}; }
WORD vi i_splat(int32_t x) { return x - (vi){0}; }
WORD vi i_count_from(int32_t x) { vi v; EACH(LANES) v[l] = l; return v + x; }
WORD vf f_from_ints(vi v) { return __builtin_convertvector(v, vf); }
WORD vi f_bits(vf v) { return (vi)v & INT32_MAX; }
WORD vf f_abs(vf v) { return (vf)f_bits(v); }
WORD vd d_abs(vd v) { return (vd)((words)v & INT64_MAX); }
WORD void d_store_floats(float *p, vd v) { half_vf h = __builtin_convertvector(v, half_vf); memcpy(p, &h, sizeof h); }
WORD vd d_widen(vf v) { half_vf h; memcpy(&h, &v, sizeof h); return __builtin_convertvector(h, vd); }
WORD void prefetch(const void *p) { __builtin_prefetch(p); }
WORD int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
WORD float f_first(vf v) { return v[0]; }
WORD vf f_swap(vf v, int step) { vf w; EACH(LANES) w[l] = v[l ^ step]; return w; }

/* ---------------------------------------------------------------------------------- AVX-512 */
#if defined(__AVX512F__)
#include <immintrin.h>
typedef __mmask16 mask;
WORD mask first(int n) { return (mask)((1u << n) - 1); }
WORD vf f_load_first(const void *p, int n) { return _mm512_maskz_loadu_ps(first(n), p); }
WORD vd d_load_first(const void *p, int n) { return _mm512_maskz_loadu_pd(first(n), p); }
WORD vd d_load_floats(const void *p) { return _mm512_cvtps_pd(_mm256_loadu_ps(p)); }
WORD vd d_load_floats_first(const void *p, int n) { return _mm512_cvtps_pd(_mm256_maskz_loadu_ps(first(n), p)); }
WORD vf f_load_halves_first(const void *p, int n) { return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(first(n), p)); }
WORD vf f_load_bytes_first(const void *p, int n) { return f_from_ints((vi)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(first(n), p))); }
WORD vf f_fma(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }
WORD vd d_fma(vd a, vd b, vd c) { return _mm512_fmadd_pd(a, b, c); }
WORD vf f_min(vf a, vf b) { return _mm512_min_ps(a, b); }
WORD vf f_max(vf a, vf b) { return _mm512_max_ps(a, b); }
WORD vd d_min(vd a, vd b) { return _mm512_min_pd(a, b); }
WORD vd d_max(vd a, vd b) { return _mm512_max_pd(a, b); }
WORD vf f_sqrt(vf v) { return _mm512_sqrt_ps(v); }
WORD vf f_rough_sqrt(vf v) { return v * _mm512_rsqrt14_ps(v); }
WORD mask f_less(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
WORD mask i_equal(vi a, vi b) { return _mm512_cmpeq_epi32_mask((__m512i)a, (__m512i)b); }
WORD uint32_t bits(mask m) { return m; }
WORD uint32_t d_less_bits(vd a, vd b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
WORD vd d_sqrt(vd v) { return _mm512_sqrt_pd(v); }
WORD vf f_select(mask m, vf yes, vf no) { return _mm512_mask_mov_ps(no, m, yes); }
WORD vi i_round(vf v) { return (vi)_mm512_cvtps_epi32(v); }
WORD void i_store_bytes(void *p, vi v) { _mm_storeu_si128(p, _mm512_cvtepi32_epi8((__m512i)v)); }
WORD uint64_t b_at_most_bits(vb v, uint8_t limit) { return _mm512_cmple_epu8_mask((__m512i)v, _mm512_set1_epi8(limit)); }
WORD float f_least(vf v) { return _mm512_reduce_min_ps(v); }
WORD float f_sum(vf v) { return _mm512_reduce_add_ps(v); }
WORD int32_t i_sum(vi v) { return _mm512_reduce_add_epi32((__m512i)v); }
WORD double d_fold(vd v) {
    __m256d four = _mm512_castpd512_pd256(v) + _mm512_extractf64x4_pd(v, 1);
    __m128d two = _mm256_castpd256_pd128(four) + _mm256_extractf128_pd(four, 1);
    return two[0] + two[1];
}
WORD int i_append(int32_t *out, vi v, uint32_t chosen) {
    i_store(out, (vi)_mm512_maskz_compress_epi32(chosen, (__m512i)v));
    return __builtin_popcount(chosen & 0xffff);
}
WORD int d_append(double *out, vd v, uint32_t chosen) {
    d_store(out, _mm512_maskz_compress_pd(chosen, v));
    return __builtin_popcount(chosen);
}
WORD vf quads(const void *a, const void *b, const void *c, const void *d) {
    vf v = _mm512_broadcast_f32x4(_mm_loadu_ps(a));
    v = _mm512_mask_broadcast_f32x4(v, 0x00f0, _mm_loadu_ps(b));
    v = _mm512_mask_broadcast_f32x4(v, 0x0f00, _mm_loadu_ps(c));
    return _mm512_mask_broadcast_f32x4(v, 0xf000, _mm_loadu_ps(d));
}
#define X86(name) _mm512_##name

/* ------------------------------------------------------------------------------------- AVX2 */
#elif defined(__AVX2__)
#include <immintrin.h>
typedef vi mask;
WORD __m256i first(int n) { return (__m256i)(i_count_from(0) < n); }
WORD vf f_load_first(const void *p, int n) { return _mm256_maskload_ps(p, first(n)); }
WORD vd d_load_first(const void *p, int n) { return _mm256_maskload_pd(p, first(2 * n)); }
WORD vd d_load_floats(const void *p) { return _mm256_cvtps_pd(_mm_loadu_ps(p)); }
WORD vd d_load_floats_first(const void *p, int n) { return _mm256_cvtps_pd(_mm_maskload_ps(p, _mm256_castsi256_si128(first(n)))); }
WORD vf f_fma(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }
WORD vd d_fma(vd a, vd b, vd c) { return _mm256_fmadd_pd(a, b, c); }
WORD vf f_rough_sqrt(vf v) { return v * _mm256_rsqrt_ps(v); }
WORD vf f_select(mask m, vf yes, vf no) { return _mm256_blendv_ps(no, yes, (vf)m); }
WORD void i_store_bytes(void *p, vi v) {
    __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)v), _mm256_extracti128_si256((__m256i)v, 1));
    _mm_storel_epi64(p, _mm_shuffle_epi8(shorts, _mm_set1_epi64x(0x0e0c0a0806040200)));
}
WORD double d_fold(vd v) { return (v[0] + v[2]) + (v[1] + v[3]); }
WORD vf quads(const void *a, const void *b, const void *c, const void *d) { return _mm256_loadu2_m128(b, a); }
WORD int i_append(int32_t *out, vi v, uint32_t chosen) {
    /* For each set of four lanes, the hexadecimal digits list its members, from the right. */
    static const uint16_t members[16] = {0, 0, 1, 0x10, 2, 0x20, 0x21, 0x210, 3, 0x30, 0x31, 0x310, 0x32, 0x320, 0x321, 0x3210};
    uint32_t low = chosen & 15, order = members[low] | (members[chosen >> 4 & 15] + 0x4444u) << 4 * __builtin_popcount(low);
    i_store(out, (vi)_mm256_permutevar8x32_epi32((__m256i)v, (__m256i)(i_splat(order) >> 4 * i_count_from(0))));
    return __builtin_popcount(chosen & 255);
}
#define X86(name) _mm256_##name

/* ---------------------------------------------------------------------------- SSE2 and NEON */
#else
typedef vi mask;
WORD vf f_load_first(const void *p, int n) { float x[4] = {0}; EACH(4) if (l < n) memcpy(x + l, (const char *)p + 4 * l, 4); return f_load(x); }
WORD vd d_load_first(const void *p, int n) { return (vd)f_load_first(p, 2 * n); }
WORD vd d_load_floats_first(const void *p, int n) { vf v = f_load_first(p, n); return (vd){v[0], v[1]}; }
WORD vd d_load_floats(const void *p) { half_vf h; memcpy(&h, p, sizeof h); return __builtin_convertvector(h, vd); }
WORD vd d_fma(vd a, vd b, vd c) { return (vd){fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1])}; }
WORD vf f_select(mask m, vf yes, vf no) { return (vf)((m & (vi)yes) | (~m & (vi)no)); }
WORD void i_store_bytes(void *p, vi v) { EACH(4) ((int8_t *)p)[l] = (int8_t)v[l]; }
WORD double d_fold(vd v) { return v[0] + v[1]; }
WORD int i_append(int32_t *out, vi v, uint32_t chosen) { int n = 0; EACH(4) out[n] = v[l], n += chosen >> l & 1; return n; }
WORD vf quads(const void *a, const void *b, const void *c, const void *d) { return f_load(a); }
#if defined(__aarch64__)
#include <arm_neon.h>
WORD vf f_fma(vf a, vf b, vf c) { return vfmaq_f32(c, a, b); }
WORD vf f_min(vf a, vf b) { return vminq_f32(a, b); }
WORD vf f_max(vf a, vf b) { return vmaxq_f32(a, b); }
WORD vd d_min(vd a, vd b) { return vminq_f64(a, b); }
WORD vd d_max(vd a, vd b) { return vmaxq_f64(a, b); }
WORD vf f_sqrt(vf v) { return vsqrtq_f32(v); }
WORD vd d_sqrt(vd v) { return vsqrtq_f64(v); }
WORD uint32_t d_less_bits(vd a, vd b) { return (a[0] < b[0]) | (a[1] < b[1]) << 1; }
WORD vi i_round(vf v) { return vcvtnq_s32_f32(v); }
WORD vb b_subtract(vb a, vb b) { return vqsubq_u8(a, b); }
WORD uint32_t bits(mask m) { return vaddvq_s32(m & (vi){1, 2, 4, 8}); }
WORD uint64_t b_at_most_bits(vb v, uint8_t limit) {
    uint8x16_t set = (uint8x16_t)((words)(v <= limit) & (long long)0x8040201008040201);
    return vaddv_u8(vget_low_u8(set)) | vaddv_u8(vget_high_u8(set)) << 8;
}
WORD void interleave(vf a, vf b, vf *low, vf *high) { *low = vzip1q_f32(a, b), *high = vzip2q_f32(a, b); }
WORD void d_interleave(vd a, vd b, vd *low, vd *high) { *low = vzip1q_f64(a, b), *high = vzip2q_f64(a, b); }
#else
#include <emmintrin.h>
WORD vf f_fma(vf a, vf b, vf c) { return a * b + c; }
#define X86(name) _mm_##name
#endif
#endif

/* ----------------------------------------------------------------------- Shared definitions */
#if defined(X86)
WORD void interleave(vf a, vf b, vf *low, vf *high) { *low = X86(unpacklo_ps)(a, b), *high = X86(unpackhi_ps)(a, b); }
WORD void d_interleave(vd a, vd b, vd *low, vd *high) { *low = X86(unpacklo_pd)(a, b), *high = X86(unpackhi_pd)(a, b); }
WORD vb b_subtract(vb a, vb b) { return (vb)X86(subs_epu8)((words)a, (words)b); }
#endif

#if defined(X86) && LANES < 16
WORD vf f_min(vf a, vf b) { return X86(min_ps)(a, b); }
WORD vf f_max(vf a, vf b) { return X86(max_ps)(a, b); }
WORD vd d_min(vd a, vd b) { return X86(min_pd)(a, b); }
WORD vd d_max(vd a, vd b) { return X86(max_pd)(a, b); }
WORD vf f_sqrt(vf v) { return X86(sqrt_ps)(v); }
WORD vd d_sqrt(vd v) { return X86(sqrt_pd)(v); }
WORD uint32_t d_less_bits(vd a, vd b) { return X86(movemask_pd)((vd)(a < b)); }
WORD vi i_round(vf v) { return (vi)X86(cvtps_epi32)(v); }
WORD uint32_t bits(mask m) { return X86(movemask_ps)((vf)m); }
WORD uint64_t b_at_most_bits(vb v, uint8_t limit) { return (uint32_t)X86(movemask_epi8)((words)(v <= limit)); }
#endif

#if LANES == 4
WORD vf f_rough_sqrt(vf v) { return f_sqrt(v); }
#endif

#if LANES < 16
WORD mask f_less(vf a, vf b) { return a < b; }
WORD mask i_equal(vi a, vi b) { return a == b; }
WORD vf f_load_bytes_first(const void *p, int n) { vi v; EACH(LANES) v[l] = l < n ? ((const uint8_t *)p)[l] : 0; return f_from_ints(v); }
WORD vf f_load_halves_first(const void *p, int n) {
    vi half;
    EACH(LANES) { uint16_t h = 0; if (l < n) memcpy(&h, (const char *)p + 2 * l, 2); half[l] = h; }
    /* Widen float16 by moving its bits. A subnormal gets a leading one, which is then subtracted. */
    vi magnitude = half & 0x7fff, subnormal = magnitude < 0x400, special = magnitude >= 0x7c00;
    vi rebased = (magnitude << 13) + ((112 + (subnormal & 1) + (special & 112)) << 23);
    return (vf)((vi)((vf)rebased - (vf)(subnormal & 113 << 23)) | ((half > 0x7fff) & INT32_MIN));
}
WORD float f_least(vf v) { v = f_min(v, f_swap(v, LANES / 2)); if (LANES == 8) v = f_min(v, f_swap(v, 2)); return f_min(v, f_swap(v, 1))[0]; }
WORD float f_sum(vf v) { v += f_swap(v, LANES / 2); if (LANES == 8) v += f_swap(v, 2); return v[0] + v[1]; }
WORD int32_t i_sum(vi v) { uint32_t sum = 0; EACH(LANES) sum += v[l]; return sum; }
WORD int d_append(double *out, vd v, uint32_t chosen) { int n = 0; EACH(DOUBLE_LANES) out[n] = v[l], n += chosen >> l & 1; return n; }
#endif

WORD vi i_select(mask m, vi yes, vi no) { return (vi)f_select(m, (vf)yes, (vf)no); }
WORD float f_greatest(vf v) { return -f_least(-v); }

/* Load n numbers that lie `step` bytes apart. Plain loads are faster than the gather instructions. */
WORD vf gather_floats(const char *p, intptr_t step, int n, int lanes) {
    vf v = {0};
    EACH(lanes) { float x; memcpy(&x, p + (l < n ? l : 0) * step, 4); v[l] = x; }
    return v;
}
WORD vf f_gather_first(const char *p, intptr_t step, int n) {
    if (n == LANES) return gather_floats(p, step, LANES, LANES);
    vf v = n <= 4 ? gather_floats(p, step, n, 4) : n <= LANES / 2 ? gather_floats(p, step, n, LANES / 2) : gather_floats(p, step, n, LANES);
    return (vf)((vi)v & (i_count_from(0) < n));
}
WORD vd d_gather_first(const char *p, intptr_t step, int n) {
    vd v;
    EACH(DOUBLE_LANES) { double x = 0; if (l < n) memcpy(&x, p + l * step, 8); v[l] = x; }
    return v;
}

/* Transpose the 4 x 4 matrix that the four vectors form in each group of four lanes, into out[0..3]. */
WORD void transpose(vf v0, vf v1, vf v2, vf v3, vf *out) {
    vf a, b, c, d;
    interleave(v0, v2, &a, &b);
    interleave(v1, v3, &c, &d);
    interleave(a, c, out, out + 1);
    interleave(b, d, out + 2, out + 3);
}

/* Store the sums of the four vectors in out[0..3]. This takes far fewer shuffles than four of i_sum. */
WORD vi add_interleaved(vi a, vi b) { vf low, high; interleave((vf)a, (vf)b, &low, &high); return (vi)low + (vi)high; }
WORD void i_store_four_sums(int32_t *out, const vi *v) {
    vi sums = add_interleaved(add_interleaved(v[0], v[2]), add_interleaved(v[1], v[3]));
    if (LANES > 8) sums += (vi)f_swap((vf)sums, LANES / 2);
    if (LANES > 4) sums += (vi)f_swap((vf)sums, 4 % LANES);
    memcpy(out, &sums, 16);
}

/* f_columns loads four columns of the rows at p + at[lane] * stride, with one row in each lane. */
#define ROW(lane) (p + at[(lane) % LANES] * stride)
#define ROWS(lane) quads(ROW(lane), ROW(lane + 4), ROW(lane + 8), ROW(lane + 12))
WORD void f_columns(const float *p, const int32_t *at, intptr_t stride, vf *columns) { transpose(ROWS(0), ROWS(1), ROWS(2), ROWS(3), columns); }

/* These load the first n columns of four adjacent rows, where the columns lie `step` bytes apart. */
#define QUAD(column) (p + ((column) < n ? (column) : 0) * step)
#define QUADS(a, b, c, d) quads(QUAD(a), QUAD(b), QUAD(c), QUAD(d))
WORD void f_rows_first(const char *p, intptr_t step, int n, vf *rows) {
    transpose(QUADS(0, 4, 8, 12), QUADS(1, 5, 9, 13), QUADS(2, 6, 10, 14), QUADS(3, 7, 11, 15), rows);
    for (int i = 0; i < 4 && n < LANES; i++) rows[i] = (vf)((vi)rows[i] & (i_count_from(0) < n));
}
WORD void d_rows_first(const char *p, intptr_t step, int n, vd *rows) {
    for (int i = 0; i < 4; i += 2, p += 16) {
        vd even = (vd)QUADS(0, 2, 4, 6), odd = (vd)QUADS(1, 3, 5, 7);
        d_interleave(even, odd, rows + i, rows + i + 1);
    }
    for (int i = 0; i < 4 && n < DOUBLE_LANES; i++) rows[i] = (vd)((vi)rows[i] & (i_count_from(0) < 2 * n));
}

/* i_dot adds four products of bytes to each lane. A row's bytes lie between -127 and 127, and are
 * stored with ROW_BIAS added. A center's lie between -CENTER_LEVELS and CENTER_LEVELS, which is 0
 * where the instruction set has no such operation.
 *
 * Without VNNI, it is quicker to sum in int16 for a run of RUN_QUADS steps of i_dot_run, and only
 * then to widen by i_end_run. Each int16 takes two of the four products, and wraps around.
 * Elsewhere RUN_QUADS is 0, and one run spans the whole row. */
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
enum { CENTER_LEVELS = 127, ROW_BIAS = 128 };
WORD vi i_dot(vi sum, vi rows, vi centers) {
    /* With the intrinsic, gcc 12 copies every accumulator on every step. */
#if LANES == 16
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(rows), "v"(centers));
#else
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(rows), "x"(centers));
#endif
    return sum;
}
#elif defined(__AVX2__)
enum { CENTER_LEVELS = 63, ROW_BIAS = 128 }; /* With seven bits, a sum of two products fits in int16. */
#define RUN_QUADS 8
WORD vi i_dot_run(vi run, vi rows, vi centers) {
    /* With the intrinsic, gcc 12 reorders the additions, and runs out of registers. */
    __asm__("vpaddw %1, %0, %0" : "+v"(run) : "v"(X86(maddubs_epi16)((words)rows, (words)centers)));
    return run;
}
WORD vi i_end_run(vi run) { return (vi)X86(madd_epi16)((words)run, X86(set1_epi16)(1)); }
WORD vi i_dot(vi sum, vi rows, vi centers) { return sum + i_end_run((vi)X86(maddubs_epi16)((words)rows, (words)centers)); }
#elif defined(__ARM_FEATURE_DOTPROD)
enum { CENTER_LEVELS = 127, ROW_BIAS = 0 };
WORD vi i_dot(vi sum, vi rows, vi centers) { return vdotq_s32(sum, (int8x16_t)rows, (int8x16_t)centers); }
#else
enum { CENTER_LEVELS = 0, ROW_BIAS = 0 };
WORD vi i_dot(vi sum, vi rows, vi centers) { return sum; }
#endif

#ifndef RUN_QUADS
#define RUN_QUADS 0
WORD vi i_dot_run(vi run, vi rows, vi centers) { return i_dot(run, rows, centers); }
WORD vi i_end_run(vi run) { return run; }
#endif

/* Give each lane the sum of all lanes whose columns fall to the same int16 of a run. */
WORD vf f_run_sums(vf v) {
    if (LANES > 8) v += f_swap(v, LANES / 2);
    if (LANES > 4) v += f_swap(v, 4 % LANES);
    return v + f_swap(v, 1);
}

/* The relative error of f_rough_sqrt on positive normal numbers is below this. */
#define ROUGH_SQRT_ERROR (LANES == 8 ? 0x1p-11f : 0x1p-13f)

/* These say whether the processor and the operating system can run each instruction set. */
#if defined(__x86_64__)
#include <cpuid.h>
#define HAS(feature) __builtin_cpu_supports(feature)
WORD int runs_avx2(void) { return HAS("avx2") && HAS("fma") && HAS("popcnt"); }
WORD int runs_avxvnni(void) { /* Many compilers do not know this feature by name. */
    unsigned a, b, c, d;
    return runs_avx2() && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 4 & 1;
}
WORD int runs_avx512bw(void) { return runs_avx2() && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"); }
WORD int runs_avx512vnni(void) { return runs_avx512bw() && HAS("avx512vnni"); }
WORD int runs_neondot(void) { return 0; }
#else
WORD int runs_avx2(void) { return 0; }
WORD int runs_avxvnni(void) { return 0; }
WORD int runs_avx512bw(void) { return 0; }
WORD int runs_avx512vnni(void) { return 0; }
#if defined(__linux__)
#include <sys/auxv.h>
WORD int runs_neondot(void) { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#elif defined(__APPLE__)
WORD int runs_neondot(void) { return 1; }
#else
WORD int runs_neondot(void) { return 0; }
#endif
#endif
