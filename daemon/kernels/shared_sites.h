/* A hop on a small lattice has too few sites to fill a GPU, and lasts as long as one thread's long row of loads and
 * sums. The tuner may then share each site among SITE_SHARES warps. Each takes some of the directions, and the first
 * goes on with their sum. A thread block has one warp's sites, and every thread has a site. */
#pragma once
#include "spinor.h"

INLINE bool takes_face(int face)
{
    return face * SITE_SHARES / FACES == site_share();
}

/* The shares fetch a record that the first of them will need after the sum. */
INLINE void prefetch_record(const void *field, int bytes, unsigned entry)
{
    UNROLL
    for (int first = 0; SITE_SHARES > 1 && first < bytes / 16; first += SITE_SHARES)
        if (first + site_share() < bytes / 16)
            prefetch(PIECE(const chunk, field, bytes, entry, 16 * (first + site_share())));
}

/* Says whether this thread goes on, with the sum over the shares. */
INLINE bool join_shares(spinor *w)
{
#if SITE_SHARES > 1
    __shared__ real parts[SITE_SHARES][SPINOR_REALS][WARP_THREADS];
    EACH_COMPONENT (i) {
        parts[site_share()][2 * i][threadIdx.x] = w->c[i].re;
        parts[site_share()][2 * i + 1][threadIdx.x] = w->c[i].im;
    }
    __syncthreads();
    UNROLL
    for (int first = 0; first < SPINOR_REALS; first += SITE_SHARES) {
        const int i = first + site_share();
        if (i < SPINOR_REALS) {
            real sum = parts[0][i][threadIdx.x];
            UNROLL
            for (int other = 1; other < SITE_SHARES; other++)
                sum += parts[other][i][threadIdx.x];
            parts[0][i][threadIdx.x] = sum;
        }
    }
    __syncthreads();
    if (site_share())
        return false;
    EACH_COMPONENT (i)
        w->c[i] = c_make(parts[0][2 * i][threadIdx.x], parts[0][2 * i + 1][threadIdx.x]);
#endif
    return true;
}
