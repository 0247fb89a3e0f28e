/* What the file readers share. Their errors leave the file's name to the caller. */
#pragma once
#include "contract.h"
#include "quarkd.h"

#include <string.h>

enum { HEAD_BYTES = 65536 };

typedef struct {
    int descriptor;
    uint64_t size;
    void *context; /* as given to input_with */
    size_t head_size;
    unsigned char head[HEAD_BYTES + 1]; /* the start of the file, with a NUL after it */
} input;

/* Opens the file, runs `read` on it, and puts the path in front of any error. */
quarkd_status input_with(const char *path, quarkd_status (*read)(const input *, quarkd_error *), void *context,
                         quarkd_error *);

/* Reports the file as truncated unless it has this many bytes from `offset` on. */
quarkd_status input_require(const input *, uint64_t offset, uint64_t bytes, quarkd_error *);
quarkd_status input_read(const input *, uint64_t offset, void *to, size_t bytes, quarkd_error *);

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static inline uint32_t word_at(const unsigned char *bytes, bool big_endian)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return big_endian == HOST_IS_BIG_ENDIAN ? word : __builtin_bswap32(word);
}

static inline uint64_t long_word_at(const unsigned char *bytes, bool big_endian)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return big_endian == HOST_IS_BIG_ENDIAN ? word : __builtin_bswap64(word);
}

static inline uint32_t rotate_left(uint32_t word, unsigned bits)
{
    return word << bits | word >> (-bits & 31);
}

typedef struct {
    int bits; /* 32 or 64 */
    bool big_endian;
} real_format;

void decode_reals(double *to, const unsigned char *from, size_t count, real_format);

/* Calls `visit` on each of `count` records, in order. */
typedef void record_visitor(void *context, uint64_t number, const unsigned char *record);
quarkd_status input_records(const input *, uint64_t offset, size_t record_bytes, uint64_t count, record_visitor *,
                            void *context, quarkd_error *);
