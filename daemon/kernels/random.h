/* Counter-based random numbers: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC11). */
#pragma once
#include "prelude.h"

INLINE void philox(word *counter, unsigned long long key)
{
    word low = (word)key, high = (word)(key >> 32);
    UNROLL
    for (int round = 0; round < 10; round++) {
        unsigned long long p = 0xd2511f53ull * counter[0], q = 0xcd9e8d57ull * counter[2];
        counter[0] = (word)(q >> 32) ^ counter[1] ^ low;
        counter[1] = (word)q;
        counter[2] = (word)(p >> 32) ^ counter[3] ^ high;
        counter[3] = (word)p;
        low += 0x9e3779b9u;
        high += 0xbb67ae85u;
    }
}

/* The numbers of one site for one purpose. */
typedef struct {
    unsigned long long seed, site;
    word purpose, draw;
} random_stream;

/* Two numbers, uniform in (0, 1). */
INLINE void random_pair(random_stream *r, double *first, double *second)
{
    word w[4] = {(word)r->site, (word)(r->site >> 32), r->purpose, r->draw++};
    philox(w, r->seed);
    *first = ((double)(((unsigned long long)w[0] << 32 | w[1]) >> 12) + 0.5) / 4503599627370496.0;
    *second = ((double)(((unsigned long long)w[2] << 32 | w[3]) >> 12) + 0.5) / 4503599627370496.0;
}
