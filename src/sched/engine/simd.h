/* The few vector operations that kernels.c is written in, for VECTOR_LANES doubles.
 *
 * The compiler's vector types cover most. It does not find the single instructions for rounding,
 * minimum and maximum, and the kernels are bound by latency, so x86 names those itself. */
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

typedef double reals __attribute__((vector_size(VECTOR_LANES * 8)));
typedef int64_t wholes __attribute__((vector_size(VECTOR_LANES * 8)));
typedef uint64_t words __attribute__((vector_size(VECTOR_LANES * 8)));
typedef int32_t narrow_wholes __attribute__((vector_size(VECTOR_LANES * 4)));

static inline wholes load_wholes(const int64_t *from)
{
    wholes value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline reals load_reals(const double *from)
{
    reals value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline void add_to(double *totals, reals value)
{
    value += load_reals(totals);
    memcpy(totals, &value, sizeof value);
}

static inline reals splat(double value)
{
    return value - (reals){0};
}

/* For 0 to 2^52: the integer becomes the mantissa of a double. Before AVX-512 there is no
 * instruction for this conversion. */
static inline reals to_reals(wholes value)
{
    return (reals)(value | (wholes)splat(0x1p52)) - 0x1p52;
}

static inline reals pick(wholes condition, reals if_true, reals if_false)
{
    return (reals)((condition & (wholes)if_true) | (~condition & (wholes)if_false));
}

/* For 0 to 2^31. */
static inline reals truncated(reals value)
{
#ifdef X86
    return X86_TRUNCATE(value, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
#else
    return __builtin_convertvector(__builtin_convertvector(value, narrow_wholes), reals);
#endif
}

static inline reals lesser(reals a, reals b)
{
#ifdef X86
    return X86(min)(a, b);
#else
    return pick((wholes)(a < b), a, b);
#endif
}

static inline reals greater(reals a, reals b)
{
#ifdef X86
    return X86(max)(a, b);
#else
    return pick((wholes)(a > b), a, b);
#endif
}

/* 1, 2, 4 and so on: shifted along, it turns lanes into the bits of a word. */
static inline words first_lane_bits(void)
{
    static const uint64_t bits[] = {1, 2, 4, 8, 16, 32, 64, 128};
    words value;
    memcpy(&value, bits, sizeof value);
    return value;
}

static inline uint64_t union_of(words value)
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

static inline double highest_of(reals value)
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
