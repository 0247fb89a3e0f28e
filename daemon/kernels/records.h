/* Loading and storing one site's record of a field, in the layout and precisions of abi.h. */
#pragma once
#include "colour.h"

/* The site's first piece of a type, `offset` bytes into its record. Counting in pieces keeps the arithmetic in 32 bits,
 * which is enough for any field within the limit on sites. */
#define PIECE(type, field, bytes, entry, offset)                                                          \
    ((type *)(field) + ((entry) / GROUP * (unsigned)(GROUP * (bytes) / sizeof(type)) + (entry) % GROUP) + \
     (offset) / (int)sizeof(type) * GROUP)

/* After its whole chunks, a record may have 8 bytes more, and then 4. */
INLINE void record_load(void *to, const void *field, int bytes, unsigned entry, bool constant)
{
    IN_DEVICE_MEMORY(field);
    const int whole = bytes / 16 * 16;
    UNROLL
    for (int done = 0; done < whole; done += 16) {
        const chunk *from = PIECE(const chunk, field, bytes, entry, done);
        chunk c = constant ? load_constant_chunk(from) : *from;
        memcpy((char *)to + done, &c, 16);
    }
    if (bytes & 8) {
        half_chunk c = *PIECE(const half_chunk, field, bytes, entry, whole);
        memcpy((char *)to + whole, &c, 8);
    }
    if (bytes & 4) {
        word c = *PIECE(const word, field, bytes, entry, bytes - 4);
        memcpy((char *)to + bytes - 4, &c, 4);
    }
}

INLINE void record_store(void *field, const void *from, int bytes, unsigned entry)
{
    IN_DEVICE_MEMORY(field);
    const int whole = bytes / 16 * 16;
    UNROLL
    for (int done = 0; done < whole; done += 16) {
        chunk c;
        memcpy(&c, (const char *)from + done, 16);
        *PIECE(chunk, field, bytes, entry, done) = c;
    }
    if (bytes & 8) {
        half_chunk c;
        memcpy(&c, (const char *)from + whole, 8);
        *PIECE(half_chunk, field, bytes, entry, whole) = c;
    }
    if (bytes & 4) {
        word c;
        memcpy(&c, (const char *)from + bytes - 4, 4);
        *PIECE(word, field, bytes, entry, bytes - 4) = c;
    }
}

/* A cell is one complex number as stored. */
#if PRECISION == PRECISION_HALF

/* Two signed 16-bit fractions of 32768. The GPU converts integers to floats at an eighth of its arithmetic rate, so
 * they are added to the bits of 384.0f instead, whose last place is 2^-15. */
typedef word cell;
#define CELL_BIAS 384.0f
#define CELL_BIAS_BITS 0x43c00000

INLINE float float_of_bits(word bits)
{
    float x;
    memcpy(&x, &bits, 4);
    return x;
}

INLINE word bits_of_float(float x)
{
    word bits;
    memcpy(&bits, &x, 4);
    return bits;
}

INLINE cplx cell_value(cell c)
{
    return c_make(float_of_bits((word)add_halves(CELL_BIAS_BITS, c, 1, 0)) - CELL_BIAS,
                  float_of_bits((word)(((int)c >> 16) + CELL_BIAS_BITS)) - CELL_BIAS);
}

/* a + weight i^power b, added as integers. The weight is 0 or 1. */
INLINE cplx cell_sum(cell a, cell b, int power, int weight)
{
    int sign = power & 2 ? -weight : weight, straight = power & 1 ? 0 : sign, crossed = power & 1 ? sign : 0;
    int re = add_halves(add_halves(CELL_BIAS_BITS, a, 1, 0), b, straight, -crossed);
    int im = add_halves(add_halves(CELL_BIAS_BITS, a, 0, 1), b, crossed, straight);
    return c_make(float_of_bits((word)re) - CELL_BIAS, float_of_bits((word)im) - CELL_BIAS);
}

/* k z, whose parts must lie in [-1, 32767/32768]. */
INLINE cell cell_of(float k, cplx z)
{
    return join_halves(bits_of_float(k * z.re + CELL_BIAS), bits_of_float(k * z.im + CELL_BIAS));
}

/* Loads n cells into room for n + 1, and returns their scale. */
INLINE real cells_load(cell *to, const void *field, int n, unsigned entry, bool constant)
{
    record_load(to, field, 4 * n + 4, entry, constant);
    return float_of_bits(to[n]);
}

INLINE void values_store(void *field, const cplx *from, int n, unsigned entry)
{
    float largest = 1e-36f; /* keeps the reciprocal finite */
    UNROLL
    for (int i = 0; i < n; i++)
        largest = larger_magnitude(larger_magnitude(largest, from[i].re), from[i].im);
    float scale = largest * (32768.0f / 32767.0f), k = reciprocal(scale);
    cell cells[CLOVER_REALS / 2 + 1];
    UNROLL
    for (int i = 0; i < n; i++)
        cells[i] = cell_of(k, from[i]);
    cells[n] = bits_of_float(scale);
    record_store(field, cells, 4 * n + 4, entry);
}

#else

typedef cplx cell;

INLINE cplx cell_value(cell c)
{
    return c;
}

INLINE cplx cell_sum(cell a, cell b, int power, int weight)
{
    return weight ? c_add(a, c_rotate(b, power)) : a;
}

INLINE real cells_load(cell *to, const void *field, int n, unsigned entry, bool constant)
{
    record_load(to, field, n * (int)sizeof(cell), entry, constant);
    return 1;
}

INLINE void values_store(void *field, const cplx *from, int n, unsigned entry)
{
    record_store(field, from, n * (int)sizeof(cell), entry);
}

#endif

/* Loads n complex numbers from a double-precision field, whatever the kernel's precision. */
INLINE void values_load_double(cplx *to, const void *field, int n, unsigned entry)
{
    double wide[CLOVER_REALS];
    record_load(wide, field, 16 * n, entry, false);
    UNROLL
    for (int i = 0; i < n; i++)
        to[i] = c_from(&wide[2 * i]);
}
