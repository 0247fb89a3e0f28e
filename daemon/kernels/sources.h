/* Sources other than a plain point. */
#pragma once
#include "plane_waves.h"
#include "random.h"

/* Each component has its own bits, whatever the dilution, so that the pieces add up to one vector. */
INLINE cplx noise_at(const geometry *g, const source_args *a, site at, int component)
{
    const unsigned long long number = global_number(g, at);
    if (a->filling == FILL_NORMAL) {
        random_stream r = {a->key, number, a->hit, (word)(1 + 12 * at.slice + component)};
        double radius, angle;
        random_pair(&r, &radius, &angle);
        return c_scale(sqrt(-log(radius)), c_make(cos(TWO_PI * angle), sin(TWO_PI * angle)));
    }
    word bits[4] = {(word)number, (word)(number >> 32), a->hit, 0};
    philox(bits, a->key);
    return c_rotate(c_make(1, 0), (int)(bits[0] >> 2 * component) & (a->filling == FILL_Z2 ? 2 : 3));
}

/* An item is one spin of a site and slice. */
KERNEL(source_fill, source_args)
{
    const geometry *g = &f->lattice;
    const int spin = (int)at.item & (g->spins - 1);
    const unsigned long long place = at.item / (unsigned)g->spins;
    site here = array_site(g, (unsigned)place % (2 * g->half));
    here.slice = (int)((unsigned)place / (2 * g->half));

    bool inside = (a->slice == EVERY || a->slice == here.slice) && (a->spin == EVERY || a->spin == spin) &&
                  a->parity != (~(here.x[0] + here.x[1] + here.x[2] + here.x[3]) & 1);
    UNROLL
    for (int mu = 0; mu < 4; mu++)
        inside &= distance_from(g, here, a->origin, mu) % a->step[mu] == 0;
    const cplx wave = inside ? c_scale(corner_sign(cube_corner(here, a->origin), a->sign_mask),
                                       plane_wave(g, here, a->origin, a->momentum))
                             : c_make(0, 0);
    UNROLL
    for (int c = 0; c < 3; c++) {
        cplx z = c_make(0, 0);
        if (inside && (a->colour == EVERY || a->colour == c))
            z = a->filling == FILL_ONES ? c_make(1, 0)
                : a->filling == FILL_FROM
                    ? c_rotate(array_get(a->from, 3 * (at.item ^ a->gamma.mask) + (size_t)c), a->gamma.power[spin])
                    : noise_at(g, a, here, (a->linked_spins ? 0 : 3 * spin) + c);
        array_put(a->out, 3 * at.item + (size_t)c, c_mul(wave, z));
    }
}
