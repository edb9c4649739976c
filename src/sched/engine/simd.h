/* The few SIMD operations that kernels.c uses, on vectors of VECTOR_LANES values.
 *
 * The compiler's vector extensions cover most of them. But the compiler does not find the single
 * instructions for rounding, minimum and maximum, and the kernels are limited by latency, so on x86
 * those use intrinsics. */
#ifndef SCHED_ENGINE_SIMD_H
#define SCHED_ENGINE_SIMD_H

#include <stdint.h>
#include <string.h>

#if VECTOR_LANES == 8
#include <immintrin.h>
#define X86(operation) _mm512_##operation##_pd
#define X86_TRUNCATE _mm512_roundscale_pd
#elif VECTOR_LANES == 4
#include <immintrin.h>
#define X86(operation) _mm256_##operation##_pd
#define X86_TRUNCATE _mm256_round_pd
#endif

typedef double f64_vector __attribute__((vector_size(VECTOR_LANES * 8)));
typedef int64_t i64_vector __attribute__((vector_size(VECTOR_LANES * 8)));
typedef uint64_t u64_vector __attribute__((vector_size(VECTOR_LANES * 8)));
typedef int32_t i32_vector __attribute__((vector_size(VECTOR_LANES * 4)));
typedef uint32_t u32_full_vector __attribute__((vector_size(VECTOR_LANES * 8)));

static inline i64_vector load_i64(const int64_t *from)
{
    i64_vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline f64_vector load_f64(const double *from)
{
    f64_vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline void add_to(double *totals, f64_vector value)
{
    value += load_f64(totals);
    memcpy(totals, &value, sizeof value);
}

/* Returns a vector with `value` in every lane. */
static inline f64_vector splat(double value)
{
    return value - (f64_vector){0};
}

/* Converts integers from 0 to 2^52, by making each the mantissa of a double. Before AVX-512 there
 * is no instruction for this conversion. */
static inline f64_vector to_f64(i64_vector value)
{
    return (f64_vector)(value | (i64_vector)splat(0x1p52)) - 0x1p52;
}

static inline f64_vector blend(i64_vector condition, f64_vector if_true, f64_vector if_false)
{
    return (f64_vector)((condition & (i64_vector)if_true) | (~condition & (i64_vector)if_false));
}

/* Rounds down values from 0 to 2^31. */
static inline f64_vector truncated(f64_vector value)
{
#ifdef X86
    return X86_TRUNCATE(value, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
#else
    return __builtin_convertvector(__builtin_convertvector(value, i32_vector), f64_vector);
#endif
}

static inline f64_vector vector_min(f64_vector a, f64_vector b)
{
#ifdef X86
    return X86(min)(a, b);
#else
    return blend((i64_vector)(a < b), a, b);
#endif
}

static inline f64_vector vector_max(f64_vector a, f64_vector b)
{
#ifdef X86
    return X86(max)(a, b);
#else
    return blend((i64_vector)(a > b), a, b);
#endif
}

/* Returns the vector 1, 2, 4, ..., which is used to turn lanes into the bits of a word. */
static inline u64_vector first_lane_bits(void)
{
    static const uint64_t bits[] = {1, 2, 4, 8, 16, 32, 64, 128};
    u64_vector value;
    memcpy(&value, bits, sizeof value);
    return value;
}

/* Returns the bitwise OR of all lanes. */
static inline uint64_t or_lanes(u64_vector value)
{
#if VECTOR_LANES == 8
    return (uint64_t)_mm512_reduce_or_epi64((__m512i)value);
#else
    uint64_t all = 0;
#pragma GCC unroll 4
    for (int i = 0; i < VECTOR_LANES; i++)
        all |= value[i];
    return all;
#endif
}

/* Returns the sign of each lane as one bit. */
static inline uint64_t sign_bits(i64_vector value)
{
#if VECTOR_LANES == 8
    return _mm512_movepi64_mask((__m512i)value);
#elif VECTOR_LANES == 4
    return (uint64_t)_mm256_movemask_pd((__m256d)value);
#else
    return (uint64_t)value[0] >> 63 | (uint64_t)value[1] >> 63 << 1;
#endif
}

/* Compares 2 * VECTOR_LANES values, and returns a bit for each that equals `wanted`. */
static inline uint64_t equal_lanes(const uint32_t *values, uint32_t wanted)
{
    u32_full_vector loaded;
    memcpy(&loaded, values, sizeof loaded);
#if VECTOR_LANES == 8
    return _mm512_cmpeq_epi32_mask((__m512i)loaded, _mm512_set1_epi32((int)wanted));
#elif VECTOR_LANES == 4
    return (uint64_t)_mm256_movemask_ps((__m256)(loaded == wanted));
#else
    u32_full_vector bits = (u32_full_vector)(loaded == wanted) & (u32_full_vector){1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

static inline double max_lane(f64_vector value)
{
#if VECTOR_LANES == 8
    return X86(reduce_max)(value);
#else
    double highest = value[0];
#pragma GCC unroll 4
    for (int i = 1; i < VECTOR_LANES; i++)
        highest = value[i] > highest ? value[i] : highest;
    return highest;
#endif
}

#endif
