/* Quenched updates for the Wilson gauge action, on the three SU(2) subgroups of Cabibbo and Marinari. */
#pragma once
#include "link_paths.h"
#include "random.h"

#define TWO_PI 6.283185307179586

/* The matrix [[p, q], [-q^*, p^*]]. */
typedef struct {
    cplx p, q;
} su2;

INLINE su2 su2_mul(su2 x, su2 y)
{
    su2 z = {c_sub(c_mul(x.p, y.p), c_mul(x.q, c_conj(y.q))), c_madd(c_mul(x.p, y.q), x.q, c_conj(y.p))};
    return z;
}

INLINE void rotate_rows(matrix *m, su2 r, int i, int j)
{
    UNROLL
    for (int k = 0; k < 3; k++) {
        cplx upper = m->e[i][k], lower = m->e[j][k];
        m->e[i][k] = c_madd(c_mul(r.p, upper), r.q, lower);
        m->e[j][k] = c_sub(c_mul(c_conj(r.p), lower), c_mul(c_conj(r.q), upper));
    }
}

/* Draws h with density sqrt(1 - h^2) exp(weight h): after Kennedy and Pendleton, or Creutz where that accepts more.
 * Either accepts over two thirds of its trials, so the bound on them only guards against a NaN. */
INLINE double draw_half_trace(random_stream *r, double weight)
{
    for (int trial = 0; trial < 1000; trial++) {
        double u, v, w, z;
        random_pair(r, &u, &v);
        if (weight > 1.7) {
            random_pair(r, &w, &z);
            double c = cos(TWO_PI * w), distance = -(log(u) + c * c * log(z)) / weight;
            if (v * v <= 1 - distance / 2)
                return 1 - distance;
        } else {
            double h = weight > 1e-12 ? 1 + log1p(u * expm1(-2 * weight)) / weight : 1 - 2 * u;
            if (v * v <= 1 - h * h)
                return h;
        }
    }
    return 1;
}

INLINE su2 draw_su2(random_stream *r, double weight)
{
    double h = draw_half_trace(r, weight), u, v;
    random_pair(r, &u, &v);
    double radius = sqrt(1 - h * h), height = 2 * u - 1, ring = radius * sqrt(1 - height * height);
    su2 x = {c_make(h, radius * height), c_make(ring * cos(TWO_PI * v), ring * sin(TWO_PI * v))};
    return x;
}

INLINE void normalise_row(cplx *row)
{
    double k = 1 / sqrt(c_norm2(row[0]) + c_norm2(row[1]) + c_norm2(row[2]));
    UNROLL
    for (int i = 0; i < 3; i++)
        row[i] = c_scale(k, row[i]);
}

INLINE matrix reunitarised(matrix m)
{
    normalise_row(m.e[0]);
    cplx overlap = c_make(0, 0);
    UNROLL
    for (int i = 0; i < 3; i++)
        overlap = c_madd(overlap, c_conj(m.e[0][i]), m.e[1][i]);
    UNROLL
    for (int i = 0; i < 3; i++)
        m.e[1][i] = c_sub(m.e[1][i], c_mul(overlap, m.e[0][i]));
    normalise_row(m.e[1]);
    m_complete(&m);
    return m;
}

/* Sweeps count from 1; the start is sweep 0. */
INLINE random_stream link_stream(const frame *f, const heatbath_args *a, site at, int mu)
{
    random_stream r = {a->seed, global_number(&f->lattice, at), a->sweep, (word)mu << 24};
    return r;
}

KERNEL(links_start, heatbath_args)
{
    for (int mu = 0; mu < 4; mu++) {
        random_stream r = link_stream(f, a, at, mu);
        matrix m = m_diagonal(1);
        for (int i = 0; i < 6 && a->random; i++) {
            double u, v;
            random_pair(&r, &u, &v);
            m.e[i / 3][i % 3] = c_scale(sqrt(-log(u)), c_make(cos(TWO_PI * v), sin(TWO_PI * v)));
        }
        /* Twice, because one pass leaves nearly parallel rows short of orthogonal. */
        link_put(&a->links, at.x, mu, reunitarised(reunitarised(m)));
    }
}

/* Updates the links of one direction and parity, which share no plaquette. */
KERNEL(links_update, heatbath_args)
{
    matrix staples = m_diagonal(0);
    ROLLED
    for (int aside = 0; aside < 8; aside++)
        if ((aside & 3) != a->mu)
            staples = m_axpy(staples, 1, staple(&a->links, at.x, a->mu, aside));

    random_stream r = link_stream(f, a, at, a->mu);
    matrix u = link_at(&a->links, at.x, a->mu), loops = m_mul(u, m_adjoint(staples));
    UNROLL
    for (int subgroup = 0; subgroup < 3; subgroup++) {
        int i = subgroup == 2, j = subgroup == 0 ? 1 : 2;
        /* `best` is the rotation that maximises Re tr(best loops), where the subgroup's share of that is `size`. */
        su2 best = {c_add(c_conj(loops.e[i][i]), loops.e[j][j]), c_sub(c_conj(loops.e[j][i]), loops.e[i][j])};
        double size = sqrt(c_norm2(best.p) + c_norm2(best.q));
        best.p = size > 0 ? c_scale(1 / size, best.p) : c_make(1, 0);
        best.q = size > 0 ? c_scale(1 / size, best.q) : c_make(0, 0);
        su2 rotation = su2_mul(a->random ? draw_su2(&r, a->beta * size / 3) : best, best);
        rotate_rows(&u, rotation, i, j);
        rotate_rows(&loops, rotation, i, j);
    }
    link_put(&a->links, at.x, a->mu, reunitarised(u));
}
