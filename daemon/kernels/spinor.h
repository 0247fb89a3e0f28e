/* One site's spinor, of SPINS spins. A staggered one has one, and the clients' basis.
 *
 * Inside the daemon g_t is diag(1, 1, -1, -1), so that a hop in time reads half a spinor. With a and b the two
 * chiralities of the clients' DeGrand-Rossi basis, the upper spins hold a + b and the lower ones b - a. The spatial
 * gamma matrices are the same in both bases. The rotation is not normalised: it doubles every squared norm. */
#pragma once
#include "records.h"
#include "sites.h"

enum { COMPONENTS = 3 * SPINS, SPINOR_REALS = 2 * COMPONENTS };
enum { RECORD_BYTES = PRECISION == PRECISION_HALF ? 2 * SPINOR_REALS + 4 : SPINOR_REALS * sizeof(real) };

typedef struct {
    cplx c[COMPONENTS]; /* [spin][colour] */
} spinor;

#define EACH_COMPONENT(i) \
    UNROLL                \
    for (int i = 0; i < COMPONENTS; i++) /* NOLINT(bugprone-macro-parentheses) */

INLINE spinor spinor_zero(void)
{
    spinor v;
    EACH_COMPONENT (i)
        v.c[i] = c_make(0, 0);
    return v;
}

INLINE spinor spinor_load(const void *field, unsigned entry)
{
    cell cells[COMPONENTS + 1];
    real scale = cells_load(cells, field, COMPONENTS, entry, false);
    spinor v;
    EACH_COMPONENT (i)
        v.c[i] = c_scale(scale, cell_value(cells[i]));
    return v;
}

INLINE void spinor_store(void *field, unsigned entry, spinor v)
{
    values_store(field, v.c, COMPONENTS, entry);
}

INLINE spinor spinor_load_double(const void *field, unsigned entry)
{
    spinor v;
    values_load_double(v.c, field, COMPONENTS, entry);
    return v;
}

/* An accumulator is stored as it is computed, so that the sum of many half-precision steps is rounded to single. */
INLINE spinor accumulator_load(const void *field, unsigned entry)
{
    spinor v;
    record_load(&v, field, (int)sizeof v, entry, false);
    return v;
}

INLINE void accumulator_store(void *field, unsigned entry, spinor v)
{
    record_store(field, &v, (int)sizeof v, entry);
}

INLINE spinor spinor_scale(real k, spinor x)
{
    EACH_COMPONENT (i)
        x.c[i] = c_scale(k, x.c[i]);
    return x;
}

/* y + k x */
INLINE spinor spinor_axpy(spinor y, real k, spinor x)
{
    EACH_COMPONENT (i)
        y.c[i] = c_axpy(y.c[i], k, x.c[i]);
    return y;
}

INLINE spinor spinor_caxpy(spinor y, cplx k, spinor x)
{
    EACH_COMPONENT (i)
        y.c[i] = c_madd(y.c[i], k, x.c[i]);
    return y;
}

/* (x, y) = x^+ y */
INLINE cplx spinor_dot(spinor x, spinor y)
{
    cplx sum = c_make(0, 0);
    EACH_COMPONENT (i)
        sum = c_madd(sum, c_conj(x.c[i]), y.c[i]);
    return sum;
}

INLINE real spinor_norm2(spinor x)
{
    return spinor_dot(x, x).re;
}

#if SPINS == 1

INLINE spinor from_chiral(spinor v)
{
    return v;
}

INLINE spinor to_chiral(spinor v)
{
    return spinor_scale(2, v);
}

#else

INLINE spinor from_chiral(spinor v)
{
    spinor turned;
    UNROLL
    for (int i = 0; i < 6; i++) {
        turned.c[i] = c_add(v.c[6 + i], v.c[i]);
        turned.c[6 + i] = c_sub(v.c[6 + i], v.c[i]);
    }
    return turned;
}

/* Twice the inverse of from_chiral. */
INLINE spinor to_chiral(spinor v)
{
    spinor turned;
    UNROLL
    for (int i = 0; i < 6; i++) {
        turned.c[i] = c_sub(v.c[i], v.c[6 + i]);
        turned.c[6 + i] = c_add(v.c[i], v.c[6 + i]);
    }
    return turned;
}

#endif

INLINE void sum_complex(real *sums, cplx z)
{
    sums[0] += z.re;
    sums[1] += z.im;
}

/* BiCGStab's shadow residual: random signs, new at each restart. It is computed where it is needed and never stored.
 * Unlike the usual choice, the first residual, it does not break down on a point source. */
INLINE spinor shadow_residual(const frame *f, const slot *s, site at)
{
    unsigned long long number = global_number(&f->lattice, at);
    word bits = ((word)number ^ (word)(number >> 32)) * 0x9e3779b1u + (word)(s->report.restarts + 1) * 0x7f4a7c15u;
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    spinor v;
    EACH_COMPONENT (i)
        v.c[i] = c_make(bits >> (20 + i) & 1 ? (real)1 : (real)-1, 0);
    return v;
}

/* (shadow, x), for a shadow whose parts are real. */
INLINE cplx shadow_dot(spinor shadow, spinor x)
{
    cplx sum = c_make(0, 0);
    EACH_COMPONENT (i)
        sum = c_axpy(sum, shadow.c[i].re, x.c[i]);
    return sum;
}
