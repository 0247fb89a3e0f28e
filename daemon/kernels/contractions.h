/* Contractions, in two steps: a density at each site, and its sums over time slices with momenta.
 * docs/measurements.md defines each. */
#pragma once
#include "plane_waves.h"

/* The element of a propagator with these spins and colours at the sink and at the source. */
INLINE cplx element(const double *const *columns, size_t number, int spin, int colour, int column)
{
    return array_get(columns[column], 12 * number + (size_t)(3 * spin + colour));
}

/* The factor that R S R, with R = exp(i angle g5 / 2), puts on the element with these spins. g5 is diag(1, 1, -1, -1).
 */
INLINE cplx twist_phase(const double *twist, int spin, int source_spin)
{
    return spin / 2 != source_spin / 2 ? c_make(1, 0) : c_make(twist[0], spin / 2 ? -twist[1] : twist[1]);
}

/* An element of the u quark, which is the first propagator, or of the d quark. */
INLINE cplx quark(const frame *f, const density_args *a, bool down, size_t number, int spin, int colour, int column)
{
    const cplx z = element(down ? a->second : a->first, number, spin, colour, column);
    return OPTION(OPTION_ROTATED) ? c_mul(z, twist_phase(a->twist[down], spin, column / 3)) : z;
}

INLINE void density_put(const frame *f, const density_args *a, int channel, size_t number, cplx z)
{
    array_put(a->density, (size_t)channel * 2 * f->lattice.half + number, z);
}

/* tr[sink S1 source S2^+]. An item is a site and a mask: the four channels with that mask differ in their signs alone.
 */
KERNEL(meson_density, density_args)
{
    const size_t number = at.item / 4;
    const int mask = (int)(at.item % 4), colours = a->count / 4, source_mask = a->gammas[mask][0].source.mask;
    cplx total[4] = {c_make(0, 0), c_make(0, 0), c_make(0, 0), c_make(0, 0)};
    ROLLED
    for (int source = 0; source < 4; source++) {
        cplx sum[4] = {c_make(0, 0), c_make(0, 0), c_make(0, 0), c_make(0, 0)};
        ROLLED
        for (int k = 0; k < colours; k++) {
            UNROLL
            for (int i = 0; i < 12; i++)
                sum[i / 3] = c_madd(
                    sum[i / 3], element(a->first, number, i / 3 ^ mask, i % 3, (source ^ source_mask) * colours + k),
                    c_conj(element(a->second, number, i / 3, i % 3, source * colours + k)));
        }
        UNROLL
        for (int spin = 0; spin < 4; spin++)
            if (OPTION(OPTION_ROTATED))
                sum[spin] = c_mul(c_mul(sum[spin], twist_phase(a->twist[0], spin ^ mask, source ^ source_mask)),
                                  c_conj(twist_phase(a->twist[1], spin, source)));
        UNROLL
        for (int n = 0; n < 16; n++)
            total[n / 4] = c_add(total[n / 4],
                                 c_rotate(sum[n % 4], a->gammas[mask][n / 4].sink.power[n % 4] +
                                                          a->gammas[mask][n / 4].source.power[source ^ source_mask]));
    }
    UNROLL
    for (int n = 0; n < 4; n++)
        density_put(f, a, a->gammas[mask][n].channel, number, total[n]);
}

/* sum over columns of first^+ sink second. An item is a site and a mask. */
KERNEL(loop_density, density_args)
{
    const size_t number = at.item / 4;
    const int mask = (int)(at.item % 4);
    cplx sum[4] = {c_make(0, 0), c_make(0, 0), c_make(0, 0), c_make(0, 0)};
    ROLLED
    for (int k = 0; k < a->count; k++) {
        UNROLL
        for (int i = 0; i < 12; i++)
            sum[i / 3] = c_madd(sum[i / 3], c_conj(element(a->first, number, i / 3, i % 3, k)),
                                element(a->second, number, i / 3 ^ mask, i % 3, k));
    }
    UNROLL
    for (int n = 0; n < 4; n++) {
        cplx total = c_make(0, 0);
        UNROLL
        for (int spin = 0; spin < 4; spin++)
            total = c_add(total, c_rotate(sum[spin], a->gammas[mask][n].sink.power[spin]));
        density_put(f, a, a->gammas[mask][n].channel, number, total);
    }
}

/* `first` is the u quark and `second` the d quark. C g5 swaps spins 0 and 1, and 2 and 3, with a sign for the odd ones;
 * g_t swaps the upper spins with the lower. An item is a site and a part of its colours: with a thread for each site,
 * the propagators of a thread block would not fit the cache. */
KERNEL(nucleon_density, density_args)
{
    const size_t number = at.item / NUCLEON_PARTS, part = at.item % NUCLEON_PARTS;
    cplx plain = c_make(0, 0), turned = c_make(0, 0); /* the traces with 1 and with g_t */
    ROLLED
    for (int colours = (int)part; colours < 36; colours += NUCLEON_PARTS) {
        const int odd = colours % 2, odd_at_source = colours / 2 % 2, i = colours / 4 % 3, i0 = colours / 12;
        const int j = (i + 1 + odd) % 3, k = 3 - i - j, j0 = (i0 + 1 + odd_at_source) % 3, k0 = 3 - i0 - j0;
        cplx diquark[4][4], closed = c_make(0, 0);
        UNROLL
        for (int n = 0; n < 16; n++) {
            const int p = n / 4, q = n % 4;
            diquark[p][q] = c_scale((p + q + odd + odd_at_source) % 2 ? -1 : 1,
                                    quark(f, a, true, number, p ^ 1, j, 3 * (q ^ 1) + j0));
            closed = c_madd(closed, diquark[p][q], quark(f, a, false, number, p, i, 3 * q + i0));
        }
        ROLLED
        for (int r = 0; r < 4; r++) {
            plain = c_madd(plain, closed, quark(f, a, false, number, r, k, 3 * r + k0));
            turned = c_madd(turned, closed, quark(f, a, false, number, r, k, 3 * (r ^ 2) + k0));
            cplx exchanged[4];
            UNROLL
            for (int q = 0; q < 4; q++)
                exchanged[q] = c_rotate(quark(f, a, false, number, r, k, 3 * q + i0), 2);
            UNROLL
            for (int p = 0; p < 4; p++) {
                cplx open = c_make(0, 0);
                UNROLL
                for (int q = 0; q < 4; q++)
                    open = c_madd(open, diquark[p][q], exchanged[q]);
                plain = c_madd(plain, open, quark(f, a, false, number, p, i, 3 * r + k0));
                turned = c_madd(turned, open, quark(f, a, false, number, p, i, 3 * (r ^ 2) + k0));
            }
        }
    }
    UNROLL
    for (size_t parity = 0; parity < 2; parity++) {
        const cplx z = c_scale(0.5, c_axpy(plain, parity ? -1 : 1, turned));
        double *to = a->density + (parity * 2 * f->lattice.half + number) * 2 * NUCLEON_PARTS + part;
        to[0] = z.re;
        to[NUCLEON_PARTS] = z.im;
    }
}

/* The sum over columns of second^+ first, with each of eight signs; or the nucleon, on the origin's corner of each
 * cube. An item is a site. */
KERNEL(staggered_density, density_args)
{
    const int corner = cube_corner(array_site(&f->lattice, (unsigned)at.item), a->origin);
    cplx sum = c_make(0, 0);
    if (a->of_nucleon) {
        matrix u;
        UNROLL
        for (int n = 0; n < 9; n++)
            u.e[n / 3][n % 3] = array_get(a->first[n % 3], 3 * at.item + (size_t)(n / 3));
        UNROLL
        for (int n = 0; n < 9; n++)
            sum = c_madd(sum, m_cofactor(u, n / 3, n % 3), array_get(a->second[n % 3], 3 * at.item + (size_t)(n / 3)));
        density_put(f, a, 0, at.item, c_scale(corner ? 0 : 1.0 / 3, sum));
        return;
    }
    for (int n = 0; n < 3 * a->count; n++)
        sum = c_madd(sum, array_get(a->first[n / 3], 3 * at.item + (size_t)(n % 3)),
                     c_conj(array_get(a->second[n / 3], 3 * at.item + (size_t)(n % 3))));
    UNROLL
    for (int mask = 0; mask < 8; mask++)
        density_put(f, a, mask, at.item, c_scale(corner_sign(corner, mask), sum));
}

/* An item is a lane, a momentum, and a time slice of a channel. The momenta of one run together, to share its loads. */
KERNEL(density_project, project_args)
{
    const geometry *g = &f->lattice;
    const unsigned times = (unsigned)g->extent[3], volume = 2 * g->half / times, momenta = (unsigned)a->momentum_count;
    const unsigned lane = (unsigned)at.item % a->lanes, rest = (unsigned)at.item / a->lanes;
    const unsigned p = rest % momenta, t = rest / momenta % times, channel = rest / momenta / times;
    const int minus_n[3] = {-a->momenta[p][0], -a->momenta[p][1], -a->momenta[p][2]};
    cplx sum = c_make(0, 0);
    for (unsigned number = lane; number < volume; number += a->lanes)
        sum = c_madd(sum, plane_wave(g, array_site(g, number), a->origin, minus_n),
                     array_get(a->density, (size_t)(rest / momenta) * volume + number));
    double *to = a->sums + (size_t)((channel * momenta + p) * times + t) * 2 * a->lanes + lane;
    to[0] = sum.re;
    to[a->lanes] = sum.im;
}
