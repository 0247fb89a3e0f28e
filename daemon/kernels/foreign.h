/* Between an array and another code's layout of it, for a client whose fields are on the device. One rank has it all.
 */
#pragma once
#include "sites.h"

/* The sign that the foreign number carries. */
INLINE double foreign_sign(const geometry *g, const foreign_args *a, site at, int mu)
{
    const int spatial = at.x[0] + at.x[1] + at.x[2];
    if (!a->links)
        return a->x_first && g->spins == 1 && at.x[3] & spatial & 1 ? -1 : 1;
    const bool eta = eta_is_negative(at, mu) ^ (a->x_first && (mu < 3 ? at.x[3] : spatial) & 1);
    const int x = mu == 0 ? at.x[0] : mu == 1 ? at.x[1] : mu == 2 ? at.x[2] : at.x[3];
    return (a->link_phases && eta) != (a->flips >> mu & 1 && x == g->extent[mu] - 1) ? -1 : 1;
}

/* An item is a real of the own array. */
KERNEL(array_foreign, foreign_args)
{
    const geometry *g = &f->lattice;
    const unsigned reals = a->links ? 18 : 6 * (unsigned)g->spins, which = (unsigned)(at.item % reals);
    const unsigned place = (unsigned)(at.item / reals), sites = 2 * g->half;
    const unsigned number = a->links ? place / 4 : place % sites, part = a->links ? place % 4 : place / sites;
    const site here = array_site(g, number);
    const int parity = (here.x[0] + here.x[1] + here.x[2] + here.x[3]) & 1;
    const bool present = a->only_parity != 1 - parity;
    const size_t offset =
        part * a->part + which / 6 * a->row + which / 2 % 3 * a->column + which % 2 * a->imaginary +
        (a->even_odd ? (parity != a->first_parity) * a->parity + number / 2 * a->site : number * a->site);
    const double sign = foreign_sign(g, a, here, (int)part);
    if (a->outward && present && a->single)
        ((float *)a->foreign)[offset] = (float)(sign * a->own[at.item]);
    else if (a->outward && present)
        ((double *)a->foreign)[offset] = sign * a->own[at.item];
    if (a->outward)
        return;
    double value =
        !present ? 0 : sign * (a->single ? ((const float *)a->foreign)[offset] : ((const double *)a->foreign)[offset]);
    if (a->links && a->temporal && part == 3 && here.x[3] < g->extent[3] - 1) {
        if (!(fabs(value - (which % 8 == 0)) <= a->tolerance))
            *a->refused = 1;
        value = which % 8 == 0;
    }
    a->own[at.item] = value;
}
