/* Inner products of lists of fields: on each time slice, or at each site. docs/algebra.md defines them. */
#pragma once
#include "plane_waves.h"

/* An item is a site of the first time slice, and a momentum. */
KERNEL(wave_fill, wave_args)
{
    const geometry *g = &f->lattice;
    const unsigned volume = 2 * g->half / (unsigned)g->extent[3], number = (unsigned)(at.item % volume);
    const short *p = a->momenta[at.item / volume];
    const int momentum[3] = {p[0], p[1], p[2]};
    array_put(a->waves, at.item, plane_wave(g, array_site(g, number), a->origin, momentum));
}

/* Gives a row's numbers at a site, in spinor k of those that are summed. A tile beyond the rows repeats the last. */
INLINE const double *row_at(const field_rows *r, int row, int summed, int k, size_t number, unsigned components)
{
    row = row < r->rows ? row : r->rows - 1;
    return r->fields[(row >> r->spin_bits) * summed + k] + 2 * row_place(r, row, number, components, 0);
}

/* Items run over some lanes, the tiles of the result, the further lanes, and then the time slices. */
KERNEL(fields_overlap, overlap_args)
{
    const geometry *g = &f->lattice;
    const int high = OPTION(OPTION_FIRST_TILE), wide = OPTION(OPTION_SECOND_TILE);
    const unsigned times = (unsigned)g->extent[3], volume = 2 * g->half / times, components = (unsigned)a->components;
    const unsigned across = (unsigned)((a->second.rows + wide - 1) / wide);
    const unsigned tiles = across * (unsigned)((a->first.rows + high - 1) / high);
    const unsigned run = a->lanes < OVERLAP_RUN ? a->lanes : OVERLAP_RUN, rest = (unsigned)(at.item / run);
    const unsigned lane = rest / tiles % (a->lanes / run) * run + (unsigned)at.item % run;
    const unsigned t = rest / tiles / (a->lanes / run);
    const int top = (int)(rest % tiles / across) * high, left = (int)(rest % across) * wide;
    cplx sum[LARGE_TILE][LARGE_TILE] = {{{0, 0}}};
    for (int part = 0; part < a->summed * a->slices; part++) {
        const size_t start = ((size_t)(part / a->summed) * times + t) * volume;
        const int k = part % a->summed;
        const double *first[LARGE_TILE] = {0}, *second[LARGE_TILE] = {0};
        UNROLL
        for (int n = 0; n < LARGE_TILE; n++) {
            first[n] = row_at(&a->first, top + n, a->summed, k, a->timeless ? 0 : start, components);
            second[n] = row_at(&a->second, left + n, a->summed, k, start, components);
        }
        for (unsigned index = lane; index < volume * components; index += a->lanes) {
            const unsigned number = index / components, component = index - number * components;
            const cplx wave = OPTION(OPTION_WAVE) ? array_get(a->wave, number) : c_make(1, 0);
            cplx u[LARGE_TILE] = {{0, 0}};
            UNROLL
            for (int i = 0; i < high; i++) {
                u[i] = array_get(first[i], (number << a->first.spin_bits) * components + component);
                u[i] = c_conj(OPTION(OPTION_WAVE) ? c_mul(wave, u[i]) : u[i]);
            }
            UNROLL
            for (int j = 0; j < wide; j++) {
                const cplx v = array_get(second[j], (number << a->second.spin_bits) * components + component);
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

/* An item is a channel and a site. With fewer threads for a site, a thread block's fields would not fit the cache. */
KERNEL(fields_density, density_args)
{
    const sparse_rows *w = &a->weights;
    const unsigned components = (unsigned)OPTION(OPTION_COMPONENTS), sites = 2 * f->lattice.half;
    unsigned number = (unsigned)at.item;
    const int own = next_digit(&number, a->channels), channel = a->first_channel + own;
    const int end = w->first ? w->first[channel + 1] : channel + 1;
    cplx total = c_make(0, 0);
    ROLLED
    for (int term = w->first ? w->first[channel] : channel; term < end; term++) {
        const int pair = w->first ? w->columns[term] : term, i = pair / a->second.rows, j = pair % a->second.rows;
        cplx sum = c_make(0, 0);
        ROLLED
        for (size_t place = number; place < (size_t)f->lattice.slices * sites; place += sites) {
            UNROLL_THREE
            for (int k = 0; k < a->summed; k++) {
                const double *first = row_at(&a->first, i, a->summed, k, place, components);
                const double *second = row_at(&a->second, j, a->summed, k, place, components);
                UNROLL
                for (unsigned n = 0; n < components; n++)
                    sum = c_madd(sum, c_conj(array_get(first, n)), array_get(second, n));
            }
        }
        total = c_madd(total, w->first ? array_get(w->coefficients, (size_t)term) : c_make(1, 0), sum);
    }
    array_put(a->out, (size_t)own * sites + number, total);
}
