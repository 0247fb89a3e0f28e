/* Fat and long links, path by path. */
#include "selftest/reference.h"

static void add_scaled(su3 *sum, double factor, su3 m)
{
    EACH (i, 9)
        sum->e[i / 3][i % 3] += factor * m.e[i / 3][i % 3];
}

/* Walks out along these ways, takes one step along mu, and comes back the way it went. A way is 2 nu or 2 nu + 1. */
static su3 staple(const lattice *l, size_t site, int mu, const int *ways, int count)
{
    su3 m = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    EACH (i, count)
        m = su3_mul(m, step_from(l, &site, ways[i] / 2, ways[i] % 2 ? -1 : 1));
    m = su3_mul(m, step_from(l, &site, mu, 1));
    for (int i = count - 1; i >= 0; i--)
        m = su3_mul(m, step_from(l, &site, ways[i] / 2, ways[i] % 2 ? 1 : -1));
    return m;
}

static su3 fat_link(const lattice *l, size_t site, int mu, const double *c)
{
    su3 sum = {0};
    add_scaled(&sum, c[0], l->links[site][mu]);
    EACH (a, 8) {
        if (a / 2 == mu)
            continue;
        add_scaled(&sum, c[1], staple(l, site, mu, (int[]){a}, 1));
        add_scaled(&sum, c[4], staple(l, site, mu, (int[]){a, a}, 2));
        EACH (b, 8) {
            if (b / 2 == mu || b / 2 == a / 2)
                continue;
            add_scaled(&sum, c[2], staple(l, site, mu, (int[]){a, b}, 2));
            EACH (d, 8)
                if (d / 2 != mu && d / 2 != a / 2 && d / 2 != b / 2)
                    add_scaled(&sum, c[3], staple(l, site, mu, (int[]){a, b, d}, 3));
        }
    }
    return sum;
}

/* W <- W (3 - W^+ W) / 2 takes every singular value in (0, 1] to 1, and leaves the singular vectors. */
su3 reference_projection(su3 v)
{
    double norm2 = 0;
    EACH (i, 9)
        norm2 += creal(v.e[i / 3][i % 3] * conj(v.e[i / 3][i % 3]));
    su3 w = {0};
    add_scaled(&w, 1 / sqrt(norm2), v);
    for (int step = 0, settled = 0; step < 100 && settled < 2; step++) {
        const su3 square = su3_mul(su3_adjoint(w), w), cube = su3_mul(w, square);
        settled += cabs(square.e[0][0] + square.e[1][1] + square.e[2][2] - 3) < 1e-9;
        add_scaled(&w, 0.5, w);
        add_scaled(&w, -0.5, cube);
    }
    return w;
}

su3 (*reference_fatten(const lattice *given, const quarkd_action *a))[4]
{
    const double u = a->u0, e = a->naik_epsilon;
    const double asqtad[] = {5.0 / 8,          pow(u, -2) / 16,  pow(u, -4) / 64,
                             pow(u, -6) / 384, -pow(u, -4) / 16, -pow(u, -2) / 24};
    const double first[] = {1.0 / 8, pow(u, -2) / 16, pow(u, -4) / 64, pow(u, -6) / 384, 0};
    const double second[] = {1 + e / 8, 1.0 / 16, 1.0 / 64, 1.0 / 384, -1.0 / 8, -(1 + e) / 24};
    const double *c = a->paths ? a->paths : a->kind == QUARKD_HISQ ? second : asqtad;
    lattice l = *given;
    su3(*pair)[4] = zeros_or_exit(3 * l.sites, sizeof *pair);
    if (a->kind == QUARKD_HISQ) {
        l.links = pair + 2 * l.sites;
        for (size_t n = 0; n < 4 * l.sites; n++)
            l.links[n / 4][n % 4] =
                reference_projection(fat_link(given, n / 4, (int)(n % 4), a->first_paths ? a->first_paths : first));
    }
    for (size_t site = 0; site < l.sites; site++) {
        EACH (mu, 4) {
            size_t there = site;
            su3 three = step_from(&l, &there, mu, 1);
            EACH (more, 2)
                three = su3_mul(three, step_from(&l, &there, mu, 1));
            pair[site][mu] = fat_link(&l, site, mu, c);
            add_scaled(&pair[l.sites + site][mu], c[5], three);
        }
    }
    return pair;
}

int staggered_phase(const lattice *l, size_t site, int mu)
{
    const int x = coordinate(l, site, 0), y = coordinate(l, site, 1), t = coordinate(l, site, 3);
    return (mu == 0 ? t : mu == 1 ? t + x : mu == 2 ? t + x + y : 0) % 2 ? -1 : 1;
}
