/* Linear combinations and diquarks of lists of fields. docs/algebra.md defines each. */
#pragma once
#include "plane_waves.h"

INLINE double walsh_sign(const geometry *g, site at, const int *signs)
{
    int bits = 0;
    UNROLL
    for (int mu = 0; mu < 4; mu++)
        bits ^= (at.x[mu] + g->origin[mu]) & signs[mu];
    UNROLL
    for (int shift = 8; shift; shift /= 2)
        bits ^= bits >> shift;
    return bits & 1 ? -1 : 1;
}

INLINE const double *term_at(const combine_args *a, int term, size_t number, unsigned components, unsigned component)
{
    const int column = a->matrix.columns[term];
    return a->in.fields[column >> a->in.spin_bits] + 2 * row_place(&a->in, column, number, components, component);
}

/* Items run over a run of components, the groups of rows, and then the runs. */
KERNEL(fields_combine, combine_args)
{
    const geometry *g = &f->lattice;
    const sparse_rows *m = &a->matrix;
    const unsigned components = (unsigned)OPTION(OPTION_COMPONENTS), groups = (unsigned)m->groups;
    const unsigned block = (unsigned)(at.item / COMBINED_RUN), within = (unsigned)(at.item % COMBINED_RUN);
    const size_t number = (size_t)(block / groups) * (COMBINED_RUN / components) + within / components;
    const unsigned component = within % components;
    const int group = (int)(block % groups);
    if (number >= (size_t)2 * g->half * (unsigned)g->slices)
        return;
    const site here = array_site(g, (unsigned)number % (2 * g->half));
    const size_t start = (size_t)(m->matrices > 1 ? here.x[3] : 0) * (size_t)m->terms;
    cplx sum[ROW_GROUP];
    UNROLL
    for (int n = 0; n < ROW_GROUP; n++)
        sum[n] = c_make(0, 0);
    /* The groups of a dense matrix read the same numbers, so each fetches a part of those beyond its first loads. */
    if (WARP_THREADS > 1)
        for (int term = m->first[group] + 4 + group; term < m->first[group + 1]; term += m->groups)
            prefetch(term_at(a, term, number, components, component), false);
    UNROLL_FOUR
    for (int term = m->first[group]; term < m->first[group + 1]; term++) {
        const cplx z = array_get(term_at(a, term, number, components, component), 0);
        UNROLL
        for (size_t n = 0; n < ROW_GROUP; n++)
            sum[n] = c_madd(sum[n], array_get(m->coefficients, (start + (size_t)term) * ROW_GROUP + n), z);
    }
    const cplx wave = c_scale(walsh_sign(g, here, a->signs), plane_wave(g, here, a->origin, a->momentum));
    UNROLL
    for (int n = 0; n < ROW_GROUP; n++) {
        const int row = ROW_GROUP * group + n;
        if (row < a->out.rows) {
            double *out = a->out.fields[row >> a->out.spin_bits];
            const size_t place = row_place(&a->out, row, number, components, component);
            const cplx z = c_mul(wave, a->conjugate ? c_conj(sum[n]) : sum[n]);
            array_put(out, place, a->adds ? c_add(array_get(out, place), z) : z);
        }
    }
}

/* A propagator's element for a pair of spins, of which the sink's is the more significant, and a pair of colours. A
 * staggered one has the first pair of spins alone. */
INLINE int column_of(int spins, int colours)
{
    return spins % 4 * 3 + colours % 3;
}

INLINE size_t place_of(const geometry *g, size_t number, int spins, int colours)
{
    return 3 * (size_t)g->spins * number + (size_t)(spins / 4 * 3 + colours / 3);
}

INLINE matrix colours_of(const geometry *g, const double *const *columns, size_t number, int spins)
{
    matrix m;
    UNROLL
    for (int n = 0; n < 9; n++)
        m.e[n / 3][n % 3] = array_get(columns[column_of(spins, n)], place_of(g, number, spins, n));
    return m;
}

/* An item is a pair of spins of the output, and a site. */
KERNEL(fields_diquark, diquark_args)
{
    const geometry *g = &f->lattice;
    const size_t number = g->spins == 4 ? at.item / 16 : at.item;
    const int spins = g->spins == 4 ? (int)(at.item % 16) : 0;
    /* A site's threads fetch all of it at once. Otherwise each term would wait for the memory in turn. */
    UNROLL
    for (int colour = 0; colour < 3; colour++) {
        prefetch(a->first[column_of(spins, colour)] + 2 * place_of(g, number, spins, 3), true);
        prefetch(a->second[column_of(spins, colour)] + 2 * place_of(g, number, spins, 3), true);
    }
    cplx sum[3][3];
    UNROLL
    for (int n = 0; n < 9; n++)
        sum[n / 3][n % 3] = c_make(0, 0);
    ROLLED
    for (int term = a->tensor.first[spins]; term < a->tensor.first[spins + 1]; term++) {
        const matrix u = colours_of(g, a->first, number, a->tensor.columns[term] / 16);
        const cplx weight = array_get(a->tensor.coefficients, (size_t)term);
        const int pair = a->tensor.columns[term] % 16;
        /* Each element of the second adds to the four that are in neither its row nor its column. */
        UNROLL
        for (int n = 0; n < 9; n++) {
            const cplx v = c_mul(weight, array_get(a->second[column_of(pair, n)], place_of(g, number, pair, n)));
            const int i = (n / 3 + 1) % 3, j = (n / 3 + 2) % 3, k = (n + 1) % 3, l = (n + 2) % 3;
            sum[i][k] = c_madd(sum[i][k], u.e[j][l], v);
            sum[j][l] = c_madd(sum[j][l], u.e[i][k], v);
            sum[i][l] = c_madd(sum[i][l], u.e[j][k], c_rotate(v, 2));
            sum[j][k] = c_madd(sum[j][k], u.e[i][l], c_rotate(v, 2));
        }
    }
    UNROLL
    for (int n = 0; n < 9; n++)
        array_put(a->out[column_of(spins, n)], place_of(g, number, spins, n),
                  a->conjugate ? c_conj(sum[n / 3][n % 3]) : sum[n / 3][n % 3]);
}
