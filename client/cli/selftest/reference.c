/* Random fields, and sites by their coordinates. */
#include "selftest/reference.h"

#include <stdio.h>

void *zeros_or_exit(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory) {
        fputs("there is no memory for a reference field\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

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
    lattice l = {.sites = 1, .spins = 4, .slices = 1, .action = QUARKD_ACTION_INIT};
    EACH (mu, 4)
        l.sites *= (size_t)(l.dims[mu] = dims[mu]);
    l.links = zeros_or_exit(l.sites, sizeof *l.links);
    for (size_t site = 0; site < l.sites; site++)
        EACH (mu, 4)
            l.links[site][mu] = random_su3(&seed, size);
    return l;
}

lattice lattice_for(const quarkd_action *a, const int dims[4], double size, uint64_t seed)
{
    lattice l = lattice_random(dims, size, seed);
    l.action = *a;
    l.spins = a->kind == QUARKD_STAGGERED || a->kind == QUARKD_ASQTAD || a->kind == QUARKD_HISQ ? 1 : 4;
    l.slices = a->ls ? a->ls : a->doublet ? 2 : 1;
    l.fat_and_long = a->kind == QUARKD_ASQTAD || a->kind == QUARKD_HISQ ? reference_fatten(&l, a) : NULL;
    return l;
}

void lattice_free(lattice *l)
{
    free(l->links);
    free(l->fat_and_long);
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
    const int from = coordinate(l, site, mu), to = (from + step + 2 * l->dims[mu]) % l->dims[mu];
    return site - (size_t)from * stride(l, mu) + (size_t)to * stride(l, mu);
}

su3 step_from(const lattice *l, size_t *site, int mu, int sign)
{
    const size_t from = *site;
    *site = neighbour(l, from, mu, sign);
    return sign > 0 ? l->links[from][mu] : su3_adjoint(l->links[*site][mu]);
}

bool is_among(const lattice *l, size_t site, quarkd_sites sites)
{
    int sum = 0;
    EACH (mu, 4)
        sum += coordinate(l, site, mu);
    return sites == QUARKD_ALL_SITES || (sum % 2 == 0) == (sites == QUARKD_EVEN_SITES);
}

size_t spinor_numbers(const lattice *l)
{
    return 3 * (size_t)(l->spins * l->slices) * l->sites;
}

void spinor_fill(const lattice *l, number *v, uint64_t seed)
{
    for (size_t i = 0; i < spinor_numbers(l); i++)
        v[i] = random_number(&seed);
}

number spinor_inner(const lattice *l, const number *a, const number *b)
{
    number sum = 0;
    for (size_t i = 0; i < spinor_numbers(l); i++)
        sum += conj(a[i]) * b[i];
    return sum;
}

double modulus2(number z)
{
    return creal(z) * creal(z) + cimag(z) * cimag(z);
}

double spinor_distance(const lattice *l, const number *a, const number *b)
{
    double sum = 0;
    for (size_t i = 0; i < spinor_numbers(l); i++)
        sum += modulus2(a[i] - b[i]);
    return sqrt(sum / creal(spinor_inner(l, b, b)));
}

void spinor_keep(const lattice *l, number *v, quarkd_sites sites)
{
    for (size_t i = 0; i < spinor_numbers(l) && sites != QUARKD_ALL_SITES; i++)
        if (!is_among(l, i / 3 / (size_t)l->spins % l->sites, sites))
            v[i] = 0;
}
