/* The formats' checksums, over the bytes as they are stored. */
#pragma once
#include "formats/gauge_file.h"
#include <zlib.h>

typedef struct {
    uint32_t mod29, mod31;
} rotated_sums;

static inline void milc_sum_site(rotated_sums *sums, uint64_t site, const unsigned char *record, bool big_endian)
{
    unsigned turn29 = (unsigned)(site * SITE_REALS % 29), turn31 = (unsigned)(site * SITE_REALS % 31);
    rotated_sums own = *sums;
    for (size_t i = 0; i < SITE_REALS; i++) {
        const uint32_t word = word_at(record + 4 * i, big_endian);
        own.mod29 ^= rotate_left(word, turn29);
        own.mod31 ^= rotate_left(word, turn31);
        turn29 = turn29 == 28 ? 0 : turn29 + 1;
        turn31 = turn31 == 30 ? 0 : turn31 + 1;
    }
    *sums = own;
}

static inline void scidac_sum_site(rotated_sums *sums, uint64_t site, const unsigned char *record, size_t bytes)
{
    const uint32_t crc = (uint32_t)crc32(0, record, (unsigned)bytes);
    sums->mod29 ^= rotate_left(crc, (unsigned)(site % 29));
    sums->mod31 ^= rotate_left(crc, (unsigned)(site % 31));
}

static inline uint32_t nersc_sum(const unsigned char *record, size_t bytes, bool big_endian)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < bytes; i += 4)
        sum += word_at(record + i, big_endian);
    return sum;
}
