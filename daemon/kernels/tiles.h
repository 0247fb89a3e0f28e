/* Products of a matrix of half pairs with the vectors of a batch. A warp of items computes one tile of the result:
 * TILE_ROWS rows, for TILE_VECTORS vectors. Four items belong to each vector.
 *
 * With tensor cores those four share the work: each supplies every fourth column, and gets a quarter of the rows. All
 * the items of a warp must then make the same calls, with zeros where they have nothing to add. Without tensor cores
 * the first of the four does everything. A kernel is written once, for TILE_SHARES shares.
 *
 * A launch that has too few tiles to fill a GPU divides each into parts. Each part has a warp, and their sums are
 * joined.
 *
 * The tensor cores multiply in TF32. That holds a half-precision number exactly, and has the range of a float, so the
 * vectors need no scale. A NaN stays within its own vector. */
#pragma once
#include "colour.h"

/* The tests define EMULATED_WARPS, to run the tensor cores' version on the host. */
#if __CUDA_ARCH__ >= 800 || defined(EMULATED_WARPS)
#define TILE_SHARES 4
#else
#define TILE_SHARES 1
#endif

enum { OWN_ROWS = TILE_ROWS / TILE_SHARES };

/* `number` counts the vectors of the batch, and may lie beyond the last. `lead` is its place in the tile. */
typedef struct {
    int number, lead, share, part, parts;
} worker;

/* A worker's own rows, times PAIR_SCALE. */
typedef struct {
    float re[OWN_ROWS], im[OWN_ROWS];
} tile;

typedef struct ALIGNED(16) {
    cplx c[2];
} cplx_pair;

/* Returns *n mod d and leaves the quotient in *n. */
INLINE int take_digit(unsigned long long *n, int d)
{
    const int digit = (int)(*n % (unsigned)d);
    *n /= (unsigned)d;
    return digit;
}

/* Takes the worker from an item of a launch for so many vectors, and leaves the number of the tile. `parts` divides
 * MAX_TILE_PARTS. Without tensor cores the first part does everything. */
INLINE worker take_worker(unsigned long long *item, int vectors, int parts)
{
    const int lane = take_digit(item, TILE_ITEMS), part = take_digit(item, parts);
    const worker w = {TILE_VECTORS * take_digit(item, tiles_for(vectors, TILE_VECTORS)) + lane / 4, lane / 4, lane % 4,
                      part, TILE_SHARES > 1 ? parts : 1};
    return w;
}

INLINE tile tile_zero(void)
{
    const tile zero = {{0}, {0}};
    return zero;
}

INLINE cplx pair_value(half_pair pair)
{
    return c_make(pair_part(pair, false), pair_part(pair, true));
}

/* Gives zeros unless it is wanted. */
INLINE cplx_pair pair_load(const cplx *from, bool wanted)
{
    const cplx_pair zeros = {{{0, 0}, {0, 0}}};
    return wanted ? *(const cplx_pair *)from : zeros;
}

/* A worker's rows come in pairs of neighbours. This runs over the pairs. */
#define EACH_OWN_PAIR(i) \
    UNROLL               \
    for (int i = 0; i < OWN_ROWS / 2; i++) /* NOLINT(bugprone-macro-parentheses) */

INLINE cplx_pair own_pair(const tile *sum, int i, real factor)
{
    const real k = factor / PAIR_SCALE;
    const cplx_pair pair = {
        {{k * sum->re[2 * i], k * sum->im[2 * i]}, {k * sum->re[2 * i + 1], k * sum->im[2 * i + 1]}}};
    return pair;
}

/* These give the first row of a pair: after sums of columns, and after tile_of_rows. */
INLINE int own_row(worker w, int i)
{
    return OWN_ROWS * w.share + 2 * i;
}

INLINE int own_row_of_rows(worker w, int i)
{
    return 2 * (TILE_SHARES * i + w.share);
}

#if TILE_SHARES == 4

/* A tensor core ignores a float's last 13 bits. That alone would make every sum too small, which acts like a change of
 * the quark's mass. */
INLINE float rounded_to_tf32(float x)
{
    unsigned bits;
    memcpy(&bits, &x, sizeof bits);
    bits += 0x1000;
    memcpy(&x, &bits, sizeof x);
    return x;
}

#ifdef __CUDACC_RTC__

/* c += a b for a of 16 by 8 and b of 8 by 8. Lane 4 g + t holds a(g, t), a(g + 8, t), a(g, t + 4) and a(g + 8, t + 4);
 * b(t, g) and b(t + 4, g); and c(g, 2 t), c(g, 2 t + 1), c(g + 8, 2 t) and c(g + 8, 2 t + 1). */
INLINE void warp_multiply(float *c, const float *a, const float *b)
{
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
                 "{%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
                   "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])));
}

INLINE bool warp_any(bool mine)
{
    return __any_sync(~0u, mine);
}

#define WARP_MEMORY __shared__

/* Gives the warp's number in its team. */
INLINE int warp_number(void)
{
    return threadIdx.x / TILE_ITEMS;
}

/* Waits for so many warps in a row, from number `first` on. */
INLINE void warps_meet(int first, int count)
{
    asm volatile("bar.sync %0, %1;" ::"r"(1 + first / 2), "r"(count * TILE_ITEMS) : "memory");
}

#endif

/* A worker returns at once unless this holds. `live` says whether its own vector is wanted. */
INLINE bool has_work(worker w, bool live)
{
    return warp_any(live);
}

/* Adds the other parts' sums to that of the first, and says whether this is the first. */
INLINE bool tile_join(tile *sum, worker w)
{
    WARP_MEMORY cplx room[MAX_TILE_PARTS][OWN_ROWS][TILE_ITEMS];
    if (w.parts == 1)
        return true;
    const int own = warp_number(), lane = TILE_SHARES * w.lead + w.share;
    UNROLL
    for (int i = 0; i < OWN_ROWS; i++)
        room[own][i][lane] = c_make(sum->re[i], sum->im[i]);
    warps_meet(own - w.part, w.parts);
    if (w.part)
        return false;
    ROLLED
    for (int other = own + 1; other < own + w.parts; other++) {
        UNROLL
        for (int i = 0; i < OWN_ROWS; i++) {
            sum->re[i] += room[other][i][lane].re;
            sum->im[i] += room[other][i][lane].im;
        }
    }
    return true;
}

typedef chunk tile_column;

/* Fetches the tile's part of a column, of which so many rows exist: a multiple of four. In place of those that do not
 * exist it takes others, since no worker looks at them. */
INLINE tile_column column_piece(worker w, const half_pair *column, int rows)
{
    return *(const chunk *)(column + (4 * w.lead < rows ? 4 * w.lead : 0));
}

/* The vectors are the left factor, with their real and imaginary parts stacked. Each share brings one column: its
 * real parts are one row of the right factor, and its imaginary parts another. The result is two of each worker's rows.
 */
INLINE void multiply_into(tile *sum, int first, int second, half_pair element, cplx value)
{
    const float re = rounded_to_tf32(value.re), im = rounded_to_tf32(value.im);
    const float a[4] = {re, im, -im, re}, b[2] = {scaled_part(element, false), scaled_part(element, true)};
    float c[4] = {sum->re[first], sum->re[second], sum->im[first], sum->im[second]};
    warp_multiply(c, a, b);
    sum->re[first] = c[0];
    sum->re[second] = c[1];
    sum->im[first] = c[2];
    sum->im[second] = c[3];
}

/* sum += column times value, for the columns of all the shares. */
INLINE void tile_add(tile *sum, tile_column column, cplx value)
{
    UNROLL
    for (int j = 0; j < 4; j++)
        multiply_into(sum, j, 4 + j, column.w[j], value);
}

/* Multiplies a matrix that lies by rows, without gaps, by a vector, which is NULL if it is not wanted. */
INLINE tile tile_of_rows(worker w, const half_pair *m, int rows, int columns, const cplx *vector)
{
    tile sum = tile_zero();
    ROLLED
    for (int first = 0; first < columns; first += 32) {
        chunk pieces[2][4];
        cplx_pair values[2][2];
        UNROLL
        for (int i = 0; i < 8; i++) {
            const int column = first + 16 * (i / 4) + 4 * w.share, row = 8 * (i % 4) + w.lead;
            pieces[i / 4][i % 4] =
                *(const chunk *)(m + (unsigned)(row < rows && column < columns ? row * columns + column : 0));
            if (i % 4 < 2)
                values[i / 4][i % 4] = pair_load(vector + column + 2 * (i % 4), vector && column < columns);
        }
        UNROLL
        for (int i = 0; i < 32; i++) {
            const int part = i / 16, k = i / 4 % 4, j = i % 4;
            multiply_into(&sum, 2 * j, 2 * j + 1, pieces[part][j].w[k], values[part][k / 2].c[k % 2]);
        }
    }
    return sum;
}

#else

INLINE bool has_work(worker w, bool live)
{
    return live && w.share == 0 && w.part == 0;
}

INLINE bool tile_join(tile *sum, worker w)
{
    return true;
}

typedef struct {
    const half_pair *elements;
    int rows;
} tile_column;

INLINE tile_column column_piece(worker w, const half_pair *column, int rows)
{
    const tile_column c = {column, rows < TILE_ROWS ? rows : TILE_ROWS};
    return c;
}

INLINE void tile_add(tile *sum, tile_column column, cplx value)
{
    VECTORISED()
    for (int i = 0; i < column.rows; i++) {
        const float re = scaled_part(column.elements[i], false), im = scaled_part(column.elements[i], true);
        sum->re[i] += re * value.re - im * value.im;
        sum->im[i] += re * value.im + im * value.re;
    }
}

INLINE tile tile_of_rows(worker w, const half_pair *m, int rows, int columns, const cplx *vector)
{
    tile sum = tile_zero();
    for (int row = 0; row < rows && row < TILE_ROWS; row++, m += columns) {
        float x = 0, y = 0;
        VECTORISED(reduction(+ : x, y))
        for (int i = 0; i < columns; i++) {
            const float re = scaled_part(m[i], false), im = scaled_part(m[i], true);
            x += re * vector[i].re - im * vector[i].im;
            y += re * vector[i].im + im * vector[i].re;
        }
        sum.re[row] = x;
        sum.im[row] = y;
    }
    return sum;
}

#endif

/* A matrix that lies by columns, from the tile's first row on. It has an even number of them. */
typedef struct {
    const half_pair *elements;
    int rows, columns, pitch;
} tile_matrix;

/* A vector of floats, or else a column of half pairs that lie `pitch` apart. Both are NULL if it is not wanted. */
typedef struct {
    const cplx *floats;
    const half_pair *pairs;
    int pitch;
} tile_vector;

INLINE tile_vector of_floats(const cplx *floats)
{
    const tile_vector v = {floats, 0, 0};
    return v;
}

/* sum += m v, or m v^*. The loads are spelt out in batches, so that a warp has many in flight. A share that has run out
 * of columns adds zero times the first. */
INLINE void tile_add_product(tile *sum, worker w, tile_matrix m, tile_vector v, bool conjugate)
{
    enum { BATCH = TILE_SHARES };
    ROLLED
    for (int first = 0; first < m.columns; first += 2 * TILE_SHARES * BATCH) {
        tile_column columns[2 * BATCH];
        cplx_pair values[BATCH];
        UNROLL
        for (int i = 0; i < BATCH; i++) {
            const int k = first + 2 * (TILE_SHARES * i + w.share);
            const bool exists = k < m.columns;
            values[i] = pair_load(v.floats + k, v.floats && exists);
            UNROLL
            for (int j = 0; j < 2; j++) {
                columns[2 * i + j] = column_piece(w, m.elements + (unsigned)((exists ? k + j : 0) * m.pitch), m.rows);
                if (v.pairs && exists)
                    values[i].c[j] = pair_value(v.pairs[(unsigned)((k + j) * v.pitch)]);
            }
        }
        UNROLL
        for (int i = 0; i < 2 * BATCH; i++)
            tile_add(sum, columns[i], conjugate ? c_conj(values[i / 2].c[i % 2]) : values[i / 2].c[i % 2]);
    }
}

/* Adds the worker's part of the columns of m v, or m v^*. */
INLINE void tile_add_part(tile *sum, worker w, tile_matrix m, const cplx *v, bool conjugate)
{
    const int each = TILE_ROWS * tiles_for(m.columns, TILE_ROWS * w.parts), first = w.part * each;
    const tile_matrix part = {m.elements + (size_t)first * (size_t)m.pitch, m.rows,
                              m.columns - first < each ? m.columns - first : each, m.pitch};
    tile_add_product(sum, w, part, of_floats(v ? v + first : 0), conjugate);
}
