/* The little that differs between a kernel built by NVRTC and one built by the host's compiler. */
#pragma once
#include "arguments.h"

#if PRECISION == PRECISION_DOUBLE
typedef double real;
#else
typedef float real;
#endif

#ifndef SPINS
#define SPINS 4
#endif

typedef unsigned word;

typedef struct ALIGNED(16) {
    word w[4];
} chunk;

typedef struct ALIGNED(8) {
    word w[2];
} half_chunk;

#ifdef __CUDACC_RTC__

#define LARGE INLINE
#define UNROLL _Pragma("unroll")
#define UNROLL_THREE _Pragma("unroll 3")
#define UNROLL_FOUR _Pragma("unroll 4")
#define ROLLED _Pragma("unroll 1")
#define VECTORISED(clauses) _Pragma("unroll 4")
#define WARP_THREADS 32
#define OPTION(i) ((int)((OPTIONS >> (OPTION_BITS * (i))) & OPTION_MASK))
#define lowest_bit(bits) (__ffs(bits) - 1)
#define IN_DEVICE_MEMORY(p) __builtin_assume(__isGlobal(p))

INLINE void await_previous_kernel(void)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

INLINE void let_next_kernel_start(void)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/* Starts to fetch what will be loaded later, into the L2 cache or into the nearest. */
INLINE void prefetch(const void *p, bool to_nearest)
{
    if (to_nearest)
        asm volatile("prefetch.global.L1 [%0];" ::"l"(p));
    else
        asm volatile("prefetch.global.L2 [%0];" ::"l"(p));
}

/* Loads data that no kernel in flight writes. A tuned kernel may mark them as read once, to leave the caches to
 * vectors. */
INLINE chunk load_constant_chunk(const chunk *p)
{
#if STREAM_CONSTANTS
    chunk c;
    asm("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(c.w[0]), "=r"(c.w[1]), "=r"(c.w[2]), "=r"(c.w[3])
        : "l"(p));
    return c;
#else
    return *p;
#endif
}

/* sum + low * (low half of pair) + high * (high half of pair), all signed. */
INLINE int add_halves(int sum, word pair, int low, int high)
{
    /* NVRTC has the intrinsic for this only from 12.3 on. */
    asm("dp2a.lo.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(pair), "r"((low & 255) | (high & 255) << 8));
    return sum;
}

INLINE word join_halves(word low, word high)
{
    return __byte_perm(low, high, 0x5410);
}

/* x must be of order one. */
INLINE real reciprocal(real x)
{
#if PRECISION == PRECISION_DOUBLE
    return __drcp_rn(x);
#else
    float y;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
#endif
}

INLINE float larger_magnitude(float largest, float x)
{
    return fmaxf(largest, fabsf(x));
}

INLINE real multiply_add(real x, real y, real sum)
{
    return fma(x, y, sum);
}

/* Every item of a warp must call it, with the same address. */
INLINE void store_warp_sum(real *to, real x, unsigned place)
{
    UNROLL
    for (int other = 16; other; other /= 2)
        x += __shfl_xor_sync(~0u, x, other);
    if (place == 0)
        *to = x;
}

#else

#include <math.h>
#include <string.h>

/* With the options known only at run time, inlining these would make the build several times slower. */
#define LARGE static __attribute__((noinline, unused))
#define UNROLL _Pragma("GCC unroll 36")
#define UNROLL_THREE
#define UNROLL_FOUR
#define ROLLED _Pragma("GCC unroll 1")
#define PRAGMA(words) _Pragma(#words)
#define VECTORISED(clauses) PRAGMA(omp simd clauses)
#define WARP_THREADS 1
#define OPTION(i) ((int)((f->options >> (OPTION_BITS * (i))) & OPTION_MASK))
#define lowest_bit(bits) __builtin_ctz(bits)
#define IN_DEVICE_MEMORY(p) (void)(p)
#define await_previous_kernel() (void)0
#define let_next_kernel_start() (void)0
#define prefetch(p, to_nearest) (void)(p)

INLINE chunk load_constant_chunk(const chunk *p)
{
    return *p;
}

INLINE int add_halves(int sum, word pair, int low, int high)
{
    return sum + low * (short)pair + high * (short)(pair >> 16);
}

INLINE word join_halves(word low, word high)
{
    return (low & 0xffff) | high << 16;
}

INLINE real reciprocal(real x)
{
    return 1 / x;
}

INLINE float larger_magnitude(float largest, float x)
{
    return fabsf(x) > largest ? fabsf(x) : largest;
}

INLINE real multiply_add(real x, real y, real sum)
{
    return x * y + sum;
}

/* One thread runs the items of a warp, in order. */
INLINE void store_warp_sum(real *to, real x, unsigned place)
{
    *to = place ? *to + x : x;
}

#endif

/* Waits until the kernel before has finished, and then lets the next one start up while this one runs. Letting that
 * start first would fill the GPU with dozens of waiting kernels, which slow down the one that works. */
INLINE void follow_previous_kernel(void)
{
    await_previous_kernel();
    let_next_kernel_start();
}

/* A kernel does the work of one site or item of one slot, and adds to `sums` if it reduces. */
#define KERNEL(name, arguments) INLINE void name(const frame *f, const arguments *a, const slot *s, site at, real *sums)

/* A column kernel runs on all the slices of a site together. With OPTION_COLUMN it is called for each of three phases,
 * and all the slices finish one before any starts the next; without, for the last alone. */
enum { COLUMN_FILL, COLUMN_SWEEP, COLUMN_FINISH };
#define COLUMN_KERNEL(name, arguments) \
    INLINE void name(const frame *f, const arguments *a, const slot *s, site at, real *sums, int phase, site_column c)

/* A slot kernel runs on one thread, and is given the totals of the reduction before it. Only it may change a slot. */
#define SLOT_KERNEL(name, arguments) INLINE void name(const frame *f, const arguments *a, slot *s, const double *sums)

#define OPERAND(i) (s->vector[f->operand[i]])

/* This is false for a NaN too. */
INLINE bool is_finite(double x)
{
    return fabs(x) <= 1.7976931348623157e308;
}
