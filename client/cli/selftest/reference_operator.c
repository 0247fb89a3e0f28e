/* M = A + H, with the site term A as a dense matrix over slices, spins and colours. */
#include "selftest/reference.h"

#include <assert.h>
#include <string.h>

static const number gamma_matrix[4][4][4] = {
    {{0, 0, 0, I}, {0, 0, I, 0}, {0, -I, 0, 0}, {-I, 0, 0, 0}},
    {{0, 0, 0, -1}, {0, 0, 1, 0}, {0, 1, 0, 0}, {-1, 0, 0, 0}},
    {{0, 0, I, 0}, {0, 0, 0, -I}, {-I, 0, 0, 0}, {0, I, 0, 0}},
    {{0, 0, 1, 0}, {0, 0, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, 0}},
};

typedef struct {
    const lattice *lattice;
    const quarkd_action *action;
    int n;
    size_t terms;           /* one for each site, or one for all */
    number *term, *inverse; /* n by n each */
    number *before_hop;     /* in five dimensions, b5 + c5 S */
} dirac;

/* Gives the index in a spinor of a site's number i. */
static size_t place(const dirac *d, size_t site, int i)
{
    const int each = 3 * d->lattice->spins;
    return ((size_t)(i / each) * d->lattice->sites + site) * (size_t)each + (size_t)(i % each);
}

/* ---- The site term ---- */

static su3 field_strength(const lattice *l, size_t site, int mu, int nu)
{
    const int leaves[4][4][2] = {{{mu, 1}, {nu, 1}, {mu, -1}, {nu, -1}},
                                 {{nu, 1}, {mu, -1}, {nu, -1}, {mu, 1}},
                                 {{mu, -1}, {nu, -1}, {mu, 1}, {nu, 1}},
                                 {{nu, -1}, {mu, 1}, {nu, 1}, {mu, -1}}};
    su3 f = {0};
    EACH (leaf, 4) {
        su3 loop = step_from(l, &site, leaves[leaf][0][0], leaves[leaf][0][1]);
        for (int side = 1; side < 4; side++)
            loop = su3_mul(loop, step_from(l, &site, leaves[leaf][side][0], leaves[leaf][side][1]));
        EACH (i, 3)
            EACH (j, 3)
                f.e[i][j] += (loop.e[i][j] - conj(loop.e[j][i])) / 8;
    }
    return f;
}

static double or_default(double coupling, double unset)
{
    return isnan(coupling) ? unset : coupling;
}

static void add_clover(const dirac *d, size_t site, number (*term)[d->n])
{
    const quarkd_action *a = d->action;
    EACH (nu, 4) {
        EACH (mu, nu) {
            const double csw = nu == 3 && !isnan(a->csw_t) ? a->csw_t : a->csw;
            const su3 f = field_strength(d->lattice, site, mu, nu);
            EACH (spins, 16) {
                number product = 0;
                EACH (k, 4)
                    product += gamma_matrix[mu][spins / 4][k] * gamma_matrix[nu][k][spins % 4];
                for (int first = 0; first < d->n; first += 12)
                    EACH (c, 9)
                        term[first + spins / 4 * 3 + c / 3][first + spins % 4 * 3 + c % 3] -=
                            csw / 2 * product * f.e[c / 3][c % 3];
            }
        }
    }
}

/* Turns c + C into c exp(C / c), by its series. */
static void exponentiate(double c, number (*term)[12])
{
    number x[12][12], power[12][12], next[12][12];
    EACH (n, 144) {
        x[n / 12][n % 12] = term[n / 12][n % 12] / c - (n % 13 == 0);
        term[n / 12][n % 12] = power[n / 12][n % 12] = n % 13 ? 0 : c;
    }
    for (int order = 1; order < 30; order++) {
        memset(next, 0, sizeof next);
        EACH (n, 144)
            EACH (k, 12)
                next[n / 12][n % 12] += power[n / 12][k] * x[k][n % 12] / order;
        EACH (n, 144)
            term[n / 12][n % 12] += power[n / 12][n % 12] = next[n / 12][n % 12];
    }
}

/* m += identity + shift S */
static void add_fifth_dimension(const dirac *d, double identity, double shift, number (*m)[d->n])
{
    const int ls = d->action->ls;
    EACH (i, d->n) {
        const int from = i / 12 + (i % 12 < 6 ? -1 : 1);
        m[i][i] += identity;
        m[i][(from + ls) % ls * 12 + i % 12] += shift * (from < 0 || from == ls ? -d->action->mass : 1);
    }
}

static void build_site_term(const dirac *d, size_t site, number (*term)[d->n])
{
    const quarkd_action *a = d->action;
    const double wilson = a->kappa ? 1 / (2 * a->kappa) : a->mass + 1 + 3 / a->anisotropy;
    const double wall = 1 + 3 / a->anisotropy - a->m5;
    const double b5 = or_default(a->b5, 1), c5 = or_default(a->c5, 0), mu = or_default(a->mu, 0);
    if (a->ls) {
        add_fifth_dimension(d, b5 * wall + 1, c5 * wall - 1, term);
        add_fifth_dimension(d, b5, c5, (void *)d->before_hop);
        return;
    }
    EACH (i, d->n) {
        term[i][i] = d->lattice->spins == 1 ? 2 * a->mass : wilson + I * mu * (i % 12 < 6 ? 1 : -1) * (i < 12 ? 1 : -1);
        if (a->doublet)
            term[i][(i + 12) % 24] = -a->epsilon;
    }
    if (d->terms > 1)
        add_clover(d, site, term);
    if (a->kind == QUARKD_EXP_CLOVER)
        exponentiate(wilson, term);
}

static void invert(int n, const number *matrix, number (*inverse)[n])
{
    number(*m)[2 * n] = zeros_or_exit((size_t)n, sizeof *m);
    EACH (i, n) {
        memcpy(m[i], matrix + i * n, sizeof inverse[i]);
        m[i][n + i] = 1;
    }
    EACH (k, n) {
        for (int i = k + 1; i < n; i++) {
            const bool larger = modulus2(m[i][k]) > modulus2(m[k][k]);
            EACH (j, larger ? 2 * n : 0) {
                const number kept = m[k][j];
                m[k][j] = m[i][j];
                m[i][j] = kept;
            }
        }
        EACH (i, n) {
            const number ratio = i == k ? 0 : m[i][k] / m[k][k];
            EACH (j, ratio != 0 ? 2 * n : 0)
                m[i][j] -= ratio * m[k][j];
        }
    }
    EACH (i, n)
        EACH (j, n)
            inverse[i][j] = m[i][n + j] / m[i][i];
    free(m);
}

/* v = matrices v on these sites, or their adjoints. */
static void multiply(const dirac *d, const number *matrices, bool dagger, number *v, quarkd_sites sites)
{
    const int n = d->n;
    assert(n > 0 && d->terms > 0);
    number old[n];
    for (size_t site = 0; site < d->lattice->sites; site++) {
        const number *m = matrices + site % d->terms * (size_t)(n * n);
        EACH (i, n)
            old[i] = v[place(d, site, i)];
        EACH (i, is_among(d->lattice, site, sites) ? n : 0) {
            number sum = 0;
            EACH (j, n)
                sum += (dagger ? conj(m[j * n + i]) : m[i * n + j]) * old[j];
            v[place(d, site, i)] = sum;
        }
    }
}

/* ---- The hop: out += factor H in ---- */

static double boundary_sign(const dirac *d, size_t site, int mu, int steps)
{
    const double crossings = floor((double)(coordinate(d->lattice, site, mu) + steps) / d->lattice->dims[mu]);
    return fmod(crossings, 2) != 0 ? d->action->boundary[mu] : 1;
}

static void add_wilson_hop(const dirac *d, number *out, double factor, const number *in, bool dagger)
{
    const lattice *l = d->lattice;
    for (size_t site = 0; site < l->sites; site++) {
        EACH (way, 8) {
            const int mu = way / 2, sign = way % 2 ? -1 : 1;
            size_t there = site;
            const su3 u = step_from(l, &there, mu, sign);
            const double weight = -factor / 2 / (mu < 3 ? d->action->anisotropy : 1) * boundary_sign(d, site, mu, sign);
            number moved[4][3] = {0};
            EACH (i, 12)
                EACH (k, 3)
                    moved[i / 3][i % 3] += u.e[i % 3][k] * in[12 * there + (size_t)(i / 3 * 3 + k)];
            EACH (i, 12)
                EACH (k, 4)
                    out[12 * site + (size_t)i] +=
                        weight * ((i / 3 == k) - (dagger ? -sign : sign) * gamma_matrix[mu][i / 3][k]) *
                        moved[k][i % 3];
        }
    }
}

/* Each link gives one entry of K, and so one of K^+. */
static void add_staggered_hop(const dirac *d, number *out, double factor, const number *in, bool dagger)
{
    const lattice *l = d->lattice;
    const bool improved = d->action->kind != QUARKD_STAGGERED;
    for (size_t site = 0; site < l->sites; site++) {
        EACH (link, improved ? 8 : 4) {
            const int mu = link % 4, steps = link < 4 ? 1 : 3;
            const size_t there = neighbour(l, site, mu, steps);
            const su3 u = improved ? l->fat_and_long[link < 4 ? site : l->sites + site][mu] : l->links[site][mu];
            const double weight =
                (dagger ? -factor : factor) * staggered_phase(l, site, mu) * boundary_sign(d, site, mu, steps);
            EACH (i, 3) {
                EACH (j, 3) {
                    out[3 * site + (size_t)i] += weight * u.e[i][j] * in[3 * there + (size_t)j];
                    out[3 * there + (size_t)j] -= weight * conj(u.e[i][j]) * in[3 * site + (size_t)i];
                }
            }
        }
    }
}

static void add_hop(const dirac *d, number *out, double factor, const number *in, bool dagger)
{
    const size_t numbers = spinor_numbers(d->lattice), each = numbers / (size_t)d->lattice->slices;
    number *from = memcpy(zeros_or_exit(2 * numbers, sizeof(number)), in, numbers * sizeof *in), *to = from + numbers;
    if (d->action->ls && !dagger)
        multiply(d, d->before_hop, false, from, QUARKD_ALL_SITES);
    for (size_t first = 0; first < numbers; first += each)
        (d->lattice->spins == 1 ? add_staggered_hop : add_wilson_hop)(d, to + first, factor, from + first, dagger);
    if (d->action->ls && dagger)
        multiply(d, d->before_hop, true, to, QUARKD_ALL_SITES);
    for (size_t i = 0; i < numbers; i++)
        out[i] += to[i];
    free(from);
}

/* ---- Systems ---- */

/* v = M v, or its adjoint. */
static void apply_once(const dirac *d, quarkd_sites sites, quarkd_schur schur, number *v, bool dagger)
{
    const size_t numbers = spinor_numbers(d->lattice);
    number *out = zeros_or_exit(numbers, sizeof(number)), *other = zeros_or_exit(numbers, sizeof(number));
    const bool symmetric = sites != QUARKD_ALL_SITES && schur == QUARKD_SYMMETRIC;
    if (symmetric && dagger)
        multiply(d, d->inverse, true, v, sites);
    memcpy(out, v, numbers * sizeof *v);
    multiply(d, d->term, dagger, out, sites);
    if (sites == QUARKD_ALL_SITES) {
        add_hop(d, out, 1, v, dagger);
    } else {
        add_hop(d, other, 1, v, dagger);
        multiply(d, d->inverse, dagger, other, sites == QUARKD_EVEN_SITES ? QUARKD_ODD_SITES : QUARKD_EVEN_SITES);
        add_hop(d, out, -1, other, dagger);
    }
    if (symmetric && !dagger)
        multiply(d, d->inverse, false, out, sites);
    memcpy(v, out, numbers * sizeof *v);
    free(out);
    free(other);
}

void reference_apply(const lattice *l, const quarkd_action *action, const quarkd_options *o, number *out,
                     const number *in)
{
    const quarkd_sites sites = l->spins == 1 && o->matrix == QUARKD_NORMAL ? QUARKD_ALL_SITES : o->sites;
    dirac d = {l, action, 3 * l->spins * l->slices,
               action->kind == QUARKD_CLOVER || action->kind == QUARKD_EXP_CLOVER ||
                       action->kind == QUARKD_TWISTED_CLOVER
                   ? l->sites
                   : 1};
    const size_t size = (size_t)d.n * (size_t)d.n;
    d.term = zeros_or_exit((2 * d.terms + 1) * size, sizeof(number));
    d.inverse = d.term + d.terms * size;
    d.before_hop = d.inverse + d.terms * size;
    for (size_t site = 0; site < d.terms; site++) {
        build_site_term(&d, site, (void *)(d.term + site * size));
        if (sites != QUARKD_ALL_SITES)
            invert(d.n, d.term + site * size, (void *)(d.inverse + site * size));
    }
    memcpy(out, in, spinor_numbers(l) * sizeof *out);
    spinor_keep(l, out, o->sites);
    if (o->matrix != QUARKD_M_DAGGER)
        apply_once(&d, sites, o->schur, out, false);
    if (o->matrix != QUARKD_M)
        apply_once(&d, sites, o->schur, out, true);
    for (size_t i = 0; i < spinor_numbers(l); i++)
        out[i] += o->shift * in[i];
    spinor_keep(l, out, o->sites);
    free(d.term);
}

double reference_residual(const lattice *l, const quarkd_action *action, const quarkd_options *o, const number *x,
                          const number *b, double *heavy)
{
    number *product = zeros_or_exit(spinor_numbers(l), sizeof(number));
    reference_apply(l, action, o, product, x);
    const size_t each = 3 * (size_t)l->spins;
    double rr = 0, bb = 0, ratios = 0, sites = 0;
    for (size_t first = 0; first < spinor_numbers(l); first += each) {
        if (!is_among(l, first / each % l->sites, o->sites))
            continue;
        double site_rr = 0, site_xx = 0;
        for (size_t i = first; i < first + each; i++) {
            site_rr += modulus2(b[i] - product[i]);
            site_xx += modulus2(x[i]);
            bb += modulus2(b[i]);
        }
        rr += site_rr;
        ratios += site_xx > 0 ? site_rr / site_xx : 1;
        sites++;
    }
    free(product);
    if (heavy)
        *heavy = sqrt(ratios / sites);
    return sqrt(rr / bb);
}
