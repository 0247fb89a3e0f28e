/* Quenched updates for the Wilson gauge action, on the three SU(2) subgroups of Cabibbo and Marinari. */
#pragma once
#include "link_paths.h"
#include "random.h"
#include "su3.h"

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
        /* The link is reunitarised twice, because one pass leaves nearly parallel rows short of orthogonal. */
        link_put(&a->links, at.x, mu, reunitarised(reunitarised(m)));
    }
}

/* Updates the links of one direction and parity, which share no plaquette. */
KERNEL(links_update, heatbath_args)
{
    const matrix staples = staple_sum(&a->links, at.x, a->mu, 4);
    random_stream r = link_stream(f, a, at, a->mu);
    matrix u = link_at(&a->links, at.x, a->mu), loops = m_mul(u, m_adjoint(staples));
    UNROLL
    for (int subgroup = 0; subgroup < 3; subgroup++) {
        int i = subgroup == 2, j = subgroup == 0 ? 1 : 2;
        double size;
        const su2 best = best_rotation(loops, i, j, &size);
        su2 rotation = su2_mul(a->random ? draw_su2(&r, a->beta * size / 3) : best, best);
        rotate_rows(&u, rotation, i, j);
        rotate_rows(&loops, rotation, i, j);
    }
    link_put(&a->links, at.x, a->mu, reunitarised(u));
}
