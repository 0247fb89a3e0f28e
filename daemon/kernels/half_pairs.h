/* Multigrid's matrices are stored as half pairs: a complex number as two IEEE half-precision numbers, the real part in
 * the low bits. Both are multiplied by PAIR_SCALE, so magnitudes from 1e-6 to 1023 keep 11 bits. Smaller ones become 0.
 * Larger ones, and NaNs, become the largest, which spoils a preconditioner but never a result. */
#pragma once
#include "abi.h"

#ifndef __CUDACC_RTC__
#include <string.h>
#endif

typedef unsigned half_pair;

#define PAIR_SCALE 64.0f

INLINE unsigned half_of(float x)
{
    const float scaled = PAIR_SCALE * x;
    unsigned bits;
    memcpy(&bits, &scaled, sizeof bits);
    const unsigned size = bits & 0x7fffffff;
    return (bits >> 16 & 0x8000) | (size < 0x38800000 ? 0 : size >= 0x477fe000 ? 0x7bff : (size - 0x37fff000) >> 13);
}

INLINE half_pair pair_of(float re, float im)
{
    return half_of(re) | half_of(im) << 16;
}

/* Gives PAIR_SCALE times the real part, or times the imaginary part. */
INLINE float scaled_part(half_pair pair, bool imaginary)
{
    float x;
#ifdef __CUDACC_RTC__
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((unsigned short)(imaginary ? pair >> 16 : pair)));
    return x;
#else
    const unsigned bits = (unsigned)((int)(imaginary ? pair : pair << 16) >> 3) & 0x8fffe000;
    memcpy(&x, &bits, sizeof x);
    return x * 0x1p112f;
#endif
}

INLINE float pair_part(half_pair pair, bool imaginary)
{
    return scaled_part(pair, imaginary) / PAIR_SCALE;
}
