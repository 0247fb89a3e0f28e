/* Linear combinations, inner products and diquarks of lists of fields. docs/algebra.md defines each. */
#pragma once
#include "plane_waves.h"

/* Where a component of a site lies in the field of this row. */
INLINE size_t row_place(const field_rows *r, int row, size_t number, unsigned components, unsigned component)
{
    return ((number << r->spin_bits) + (size_t)(row & ((1 << r->spin_bits) - 1))) * components + component;
}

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

/* Items run over a run of components, the groups of rows, and then the runs. */
KERNEL(fields_combine, combine_args)
{
    const geometry *g = &f->lattice;
    const sparse_rows *m = &a->matrix;
    const unsigned components = (unsigned)a->components, groups = (unsigned)m->groups;
    const size_t block = at.item / COMBINED_RUN, index = block / groups * COMBINED_RUN + at.item % COMBINED_RUN;
    const size_t number = index / components;
    const unsigned component = (unsigned)(index - number * components);
    const int group = (int)(block % groups);
    if (number >= (size_t)2 * g->half * (unsigned)g->slices)
        return;
    const site here = array_site(g, (unsigned)number % (2 * g->half));
    const size_t start = (size_t)(m->matrices > 1 ? here.x[3] : 0) * (size_t)m->terms;
    cplx sum[ROW_GROUP];
    UNROLL
    for (int n = 0; n < ROW_GROUP; n++)
        sum[n] = c_make(0, 0);
    UNROLL_FOUR
    for (int term = m->first[group]; term < m->first[group + 1]; term++) {
        const int column = m->columns[term];
        const cplx z = array_get(a->in.fields[column >> a->in.spin_bits],
                                 row_place(&a->in, column, number, components, component));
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

/* An item is a site of the first time slice. */
KERNEL(wave_fill, wave_args)
{
    const geometry *g = &f->lattice;
    array_put(a->wave, at.item, plane_wave(g, array_site(g, (unsigned)at.item), a->origin, a->momentum));
}

/* A tile that reaches beyond the rows repeats the last. */
INLINE cplx summed_component(const overlap_args *a, const field_rows *r, int row, int k, size_t number,
                             unsigned component)
{
    row = row < r->rows ? row : r->rows - 1;
    return array_get(r->fields[(row >> r->spin_bits) * a->summed + k],
                     row_place(r, row, number, (unsigned)a->components, component));
}

/* An item is a lane, a tile of the result, and a time slice. The tiles of one slice run together, to share its loads.
 */
KERNEL(fields_overlap, overlap_args)
{
    const geometry *g = &f->lattice;
    const int high = OPTION(OPTION_FIRST_TILE), wide = OPTION(OPTION_SECOND_TILE);
    const unsigned times = (unsigned)g->extent[3], volume = 2 * g->half / times, components = (unsigned)a->components;
    const unsigned across = (unsigned)((a->second.rows + wide - 1) / wide);
    const unsigned tiles = across * (unsigned)((a->first.rows + high - 1) / high);
    const unsigned lane = (unsigned)(at.item % a->lanes), rest = (unsigned)(at.item / a->lanes), t = rest / tiles;
    const int top = (int)(rest % tiles / across) * high, left = (int)(rest % across) * wide;
    cplx sum[ROW_GROUP][ROW_GROUP];
    UNROLL
    for (int n = 0; n < ROW_GROUP * ROW_GROUP; n++)
        sum[n / ROW_GROUP][n % ROW_GROUP] = c_make(0, 0);
    for (unsigned index = lane; index < volume * components; index += a->lanes) {
        const unsigned in_slice = index / components, component = index - in_slice * components;
        const cplx wave = OPTION(OPTION_WAVE) ? array_get(a->wave, in_slice) : c_make(1, 0);
        for (int part = 0; part < a->summed * g->slices; part++) {
            const int slice = g->slices == 1 ? 0 : part / a->summed, k = part - slice * a->summed;
            const size_t number = ((size_t)slice * times + t) * volume + in_slice;
            cplx u[ROW_GROUP] = {{0, 0}};
            UNROLL
            for (int i = 0; i < high; i++) {
                u[i] = c_conj(summed_component(a, &a->first, top + i, k, number, component));
                u[i] = OPTION(OPTION_WAVE) ? c_mul(wave, u[i]) : u[i];
            }
            UNROLL
            for (int j = 0; j < wide; j++) {
                const cplx v = summed_component(a, &a->second, left + j, k, number, component);
                UNROLL
                for (int i = 0; i < high; i++)
                    sum[i][j] = c_madd(sum[i][j], u[i], v);
            }
        }
    }
    UNROLL
    for (int n = 0; n < high * wide; n++) {
        const int i = top + n / wide, j = left + n % wide;
        if (i < a->first.rows && j < a->second.rows) {
            double *to = a->sums + ((size_t)(i * a->second.rows + j) * times + t) * 2 * a->lanes + lane;
            to[0] = sum[n / wide][n % wide].re;
            to[a->lanes] = sum[n / wide][n % wide].im;
        }
    }
}

/* The colour matrix of a propagator for a pair of spins, of which the sink's is the more significant. */
INLINE matrix colours_of(const double *const *columns, size_t number, int spins)
{
    matrix m;
    UNROLL
    for (int n = 0; n < 9; n++)
        m.e[n / 3][n % 3] = array_get(columns[spins % 4 * 3 + n % 3], 12 * number + (size_t)(spins / 4 * 3 + n / 3));
    return m;
}

/* An item is a pair of spins of the output, and a site. */
KERNEL(fields_diquark, diquark_args)
{
    const size_t number = at.item / 16;
    const int spins = (int)(at.item % 16);
    cplx sum[3][3];
    UNROLL
    for (int n = 0; n < 9; n++)
        sum[n / 3][n % 3] = c_make(0, 0);
    ROLLED
    for (int term = a->tensor.first[spins]; term < a->tensor.first[spins + 1]; term++) {
        const matrix u = colours_of(a->first, number, a->tensor.columns[term] / 16);
        const matrix v = colours_of(a->second, number, a->tensor.columns[term] % 16);
        const cplx weight = array_get(a->tensor.coefficients, (size_t)term);
        UNROLL
        for (int n = 0; n < 9; n++) {
            const int i = (n / 3 + 1) % 3, j = (n / 3 + 2) % 3, k = (n + 1) % 3, l = (n + 2) % 3;
            const cplx even = c_madd(c_mul(u.e[i][k], v.e[j][l]), u.e[j][l], v.e[i][k]);
            const cplx odd = c_madd(c_mul(u.e[i][l], v.e[j][k]), u.e[j][k], v.e[i][l]);
            sum[n / 3][n % 3] = c_madd(sum[n / 3][n % 3], weight, c_axpy(even, -1, odd));
        }
    }
    UNROLL
    for (int n = 0; n < 9; n++)
        array_put(a->out[spins % 4 * 3 + n % 3], 12 * number + (size_t)(spins / 4 * 3 + n / 3),
                  a->conjugate ? c_conj(sum[n / 3][n % 3]) : sum[n / 3][n % 3]);
}
