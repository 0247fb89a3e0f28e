#include "support/reference.h"

#include "base/heap.h"
#include <string.h>

static const number gamma_matrix[4][4][4] = {
    {{0, 0, 0, I}, {0, 0, I, 0}, {0, -I, 0, 0}, {-I, 0, 0, 0}},
    {{0, 0, 0, -1}, {0, 0, 1, 0}, {0, 1, 0, 0}, {-1, 0, 0, 0}},
    {{0, 0, I, 0}, {0, 0, 0, -I}, {-I, 0, 0, 0}, {0, I, 0, 0}},
    {{0, 0, 1, 0}, {0, 0, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, 0}},
};

#define EACH(i, n) for (int i = 0; i < (n); i++) /* NOLINT(bugprone-macro-parentheses) */

double uniform(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (double)(*state >> 11) * 0x1p-53 - 0.5;
}

static number random_number(uint64_t *state)
{
    const double re = uniform(state);
    return re + I * uniform(state);
}

su3 su3_mul(su3 a, su3 b)
{
    su3 c = {0};
    EACH (i, 3)
        EACH (j, 3)
            EACH (k, 3)
                c.e[i][j] += a.e[i][k] * b.e[k][j];
    return c;
}

su3 su3_adjoint(su3 a)
{
    su3 c;
    EACH (i, 3)
        EACH (j, 3)
            c.e[i][j] = conj(a.e[j][i]);
    return c;
}

su3 random_su3(uint64_t *state, double size)
{
    su3 a, sum = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}, term = sum;
    EACH (i, 3) {
        a.e[i][i] = I * uniform(state);
        EACH (j, i) {
            a.e[i][j] = random_number(state);
            a.e[j][i] = -conj(a.e[i][j]);
        }
    }
    const number trace = a.e[0][0] + a.e[1][1] + a.e[2][2];
    EACH (i, 3)
        a.e[i][i] -= trace / 3;
    for (int order = 1; order < 32; order++) {
        term = su3_mul(term, a);
        EACH (i, 9)
            sum.e[i / 3][i % 3] += term.e[i / 3][i % 3] *= size / order;
    }
    return sum;
}

lattice lattice_random(const int dims[4], double size, uint64_t seed)
{
    lattice l = {.sites = 1};
    EACH (mu, 4)
        l.sites *= (size_t)(l.dims[mu] = dims[mu]);
    l.links = allocate(l.sites, sizeof *l.links);
    for (size_t site = 0; site < l.sites; site++)
        EACH (mu, 4)
            l.links[site][mu] = random_su3(&seed, size);
    return l;
}

void lattice_free(lattice *l)
{
    free(l->links);
}

static size_t stride(const lattice *l, int mu)
{
    size_t product = 1;
    EACH (nu, mu)
        product *= (size_t)l->dims[nu];
    return product;
}

int coordinate(const lattice *l, size_t site, int mu)
{
    return (int)(site / stride(l, mu) % (size_t)l->dims[mu]);
}

size_t neighbour(const lattice *l, size_t site, int mu, int step)
{
    const int from = coordinate(l, site, mu), to = (from + step + l->dims[mu]) % l->dims[mu];
    return site - (size_t)from * stride(l, mu) + (size_t)to * stride(l, mu);
}

static bool is_among(const lattice *l, size_t site, quarkd_sites sites)
{
    int sum = 0;
    EACH (mu, 4)
        sum += coordinate(l, site, mu);
    return sites == QUARKD_ALL_SITES || (sum % 2 == 0) == (sites == QUARKD_EVEN_SITES);
}

void spinor_fill(const lattice *l, number *v, uint64_t seed)
{
    for (size_t i = 0; i < 12 * l->sites; i++)
        v[i] = random_number(&seed);
}

number spinor_inner(const lattice *l, const number *a, const number *b)
{
    number sum = 0;
    for (size_t i = 0; i < 12 * l->sites; i++)
        sum += conj(a[i]) * b[i];
    return sum;
}

static double norm2(number z)
{
    return creal(z) * creal(z) + cimag(z) * cimag(z);
}

double spinor_distance(const lattice *l, const number *a, const number *b)
{
    double sum = 0;
    for (size_t i = 0; i < 12 * l->sites; i++)
        sum += norm2(a[i] - b[i]);
    return sqrt(sum / creal(spinor_inner(l, b, b)));
}

void spinor_keep(const lattice *l, number *v, quarkd_sites sites)
{
    for (size_t site = 0; site < l->sites; site++)
        if (!is_among(l, site, sites))
            memset(v + 12 * site, 0, 12 * sizeof *v);
}

/* ---- M = A + H ---- */

typedef number site_matrix[12][12];

typedef struct {
    const lattice *lattice;
    const quarkd_action *action;
    site_matrix *term;
} dirac;

static su3 step_from(const lattice *l, size_t *site, int mu, int sign)
{
    const size_t from = *site;
    *site = neighbour(l, from, mu, sign);
    return sign > 0 ? l->links[from][mu] : su3_adjoint(l->links[*site][mu]);
}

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

static void build_site_term(const dirac *d, size_t site)
{
    const quarkd_action *a = d->action;
    EACH (i, 12)
        d->term[site][i][i] = a->kappa ? 1 / (2 * a->kappa) : a->mass + 1 + 3 / a->anisotropy;
    EACH (nu, a->kind == QUARKD_CLOVER ? 4 : 0) {
        EACH (mu, nu) {
            const double csw = nu == 3 && !isnan(a->csw_t) ? a->csw_t : a->csw;
            const su3 f = field_strength(d->lattice, site, mu, nu);
            EACH (spins, 16) {
                number product = 0;
                EACH (k, 4)
                    product += gamma_matrix[mu][spins / 4][k] * gamma_matrix[nu][k][spins % 4];
                EACH (c, 9)
                    d->term[site][spins / 4 * 3 + c / 3][spins % 4 * 3 + c % 3] -=
                        csw / 2 * product * f.e[c / 3][c % 3];
            }
        }
    }
}

/* out += A in */
static void add_site_term(const dirac *d, number *out, const number *in)
{
    for (size_t site = 0; site < d->lattice->sites; site++)
        EACH (i, 12)
            EACH (j, 12)
                out[12 * site + (size_t)i] += d->term[site][i][j] * in[12 * site + (size_t)j];
}

static void solve_site(const site_matrix term, number *v)
{
    number m[12][13];
    EACH (i, 12) {
        memcpy(m[i], term[i], sizeof term[i]);
        m[i][12] = v[i];
    }
    EACH (k, 12) {
        for (int i = k + 1; i < 12; i++) {
            const bool larger = norm2(m[i][k]) > norm2(m[k][k]);
            EACH (j, larger ? 13 : 0) {
                const number kept = m[k][j];
                m[k][j] = m[i][j];
                m[i][j] = kept;
            }
        }
        EACH (i, 12) {
            const number ratio = i == k ? 0 : m[i][k] / m[k][k];
            EACH (j, 13)
                m[i][j] -= ratio * m[k][j];
        }
    }
    EACH (i, 12)
        v[i] = m[i][12] / m[i][i];
}

static void invert_site_term(const dirac *d, number *v, quarkd_sites sites)
{
    for (size_t site = 0; site < d->lattice->sites; site++)
        if (is_among(d->lattice, site, sites))
            solve_site(d->term[site], v + 12 * site);
}

/* out += factor H in */
static void add_hop(const dirac *d, number *out, double factor, const number *in, bool dagger)
{
    const lattice *l = d->lattice;
    for (size_t site = 0; site < l->sites; site++) {
        EACH (way, 8) {
            const int mu = way / 2, sign = way % 2 ? -1 : 1, next = coordinate(l, site, mu) + sign;
            size_t there = site;
            const su3 u = step_from(l, &there, mu, sign);
            double weight = -factor / 2 / (mu < 3 ? d->action->anisotropy : 1);
            weight *= next < 0 || next == l->dims[mu] ? d->action->boundary[mu] : 1;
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

/* v = M v, or its adjoint. */
static void apply_once(const dirac *d, const quarkd_options *o, number *v, bool dagger)
{
    const lattice *l = d->lattice;
    number *out = NEW_ARRAY(number, 12 * l->sites), *other = NEW_ARRAY(number, 12 * l->sites);
    const bool symmetric = o->sites != QUARKD_ALL_SITES && o->schur == QUARKD_SYMMETRIC;
    if (symmetric && dagger)
        invert_site_term(d, v, o->sites);
    add_site_term(d, out, v);
    if (o->sites == QUARKD_ALL_SITES) {
        add_hop(d, out, 1, v, dagger);
    } else {
        add_hop(d, other, 1, v, dagger);
        invert_site_term(d, other, o->sites == QUARKD_EVEN_SITES ? QUARKD_ODD_SITES : QUARKD_EVEN_SITES);
        add_hop(d, out, -1, other, dagger);
    }
    if (symmetric && !dagger)
        invert_site_term(d, out, o->sites);
    memcpy(v, out, 12 * l->sites * sizeof *v);
    free(out);
    free(other);
}

void reference_apply(const lattice *l, const quarkd_action *action, const quarkd_options *o, number *out,
                     const number *in)
{
    const dirac d = {l, action, NEW_ARRAY(site_matrix, l->sites)};
    for (size_t site = 0; site < l->sites; site++)
        build_site_term(&d, site);
    memcpy(out, in, 12 * l->sites * sizeof *out);
    spinor_keep(l, out, o->sites);
    if (o->matrix != QUARKD_M_DAGGER)
        apply_once(&d, o, out, false);
    if (o->matrix != QUARKD_M)
        apply_once(&d, o, out, true);
    for (size_t i = 0; i < 12 * l->sites; i++)
        out[i] += o->shift * in[i];
    spinor_keep(l, out, o->sites);
    free(d.term);
}

double reference_residual(const lattice *l, const quarkd_action *action, const quarkd_options *o, const number *x,
                          const number *b, double *heavy)
{
    number *product = NEW_ARRAY(number, 12 * l->sites);
    reference_apply(l, action, o, product, x);
    double rr = 0, bb = 0, ratios = 0, sites = 0;
    for (size_t site = 0; site < l->sites; site++) {
        if (!is_among(l, site, o->sites))
            continue;
        double site_rr = 0, site_xx = 0;
        for (size_t i = 12 * site; i < 12 * site + 12; i++) {
            site_rr += norm2(b[i] - product[i]);
            site_xx += norm2(x[i]);
            bb += norm2(b[i]);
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
