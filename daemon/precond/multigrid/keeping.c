#include "precond/multigrid/keeping.h"

#include <xxhash.h>

/* Hierarchies are kept by bands of the mass that they were built for. A solve takes one from its own band, from the
 * next heavier one, or from a few lighter ones, whose vectors hold its low modes all the better. */
static const double band_width = 0.02;
static const int usable_bands[] = {0, -1, 1, -2, -3, -4};

/* In the time of molecular dynamics, vectors are refreshed after the first, and are made from noise after the second.
 * docs/multigrid.md has the cycles that these come from. */
static const double stale_after = 0.04, useless_after = 0.25;

multigrid_parts parts_for(gauge_field *u, const solve_request *r)
{
    return (multigrid_parts){u, r->owner, r->system.action, r->system.matrix, r->multigrid};
}

hierarchy hierarchy_of(const multigrid_parts *p)
{
    return with_flavours(((const kept_hierarchy *)p->held[HIERARCHY])->hierarchy, vector_shape(&p->action).slices);
}

action_parameters lightest_flavour(const multigrid_parts *p)
{
    action_parameters a = p->action;
    a.mu = a.doublet ? fabs(fabs(a.mu) - fabs(a.epsilon)) : a.mu;
    a.hasenbusch_twist = a.epsilon = a.doublet = 0;
    return a;
}

static content_hash hash_numbers(const double *numbers, size_t bytes)
{
    const XXH128_hash_t hash = XXH3_128bits_withSeed(numbers, bytes, QUARKD_MULTIGRID);
    return (content_hash){hash.low64, hash.high64};
}

static content_hash hierarchy_key(const multigrid_parts *p, int band)
{
    const action_parameters one = lightest_flavour(p), *a = &one;
    const double numbers[] = {floor(a->mass / band_width) + band,
                              roughly(a->csw),
                              roughly(a->csw_t),
                              a->anisotropy,
                              a->flips,
                              a->boundary_shift,
                              a->kind == QUARKD_EXP_CLOVER,
                              p->wishes.levels,
                              p->wishes.vectors,
                              p->wishes.aggregate,
                              floor(fabs(a->mu) / (5 * band_width))};
    return hash_numbers(numbers, sizeof numbers);
}

/* A low mode lies equally on both parities, so it feels the mean of their twists. */
mass_term part_mass(const multigrid_parts *p, multigrid_part part)
{
    const action_parameters *a = &p->action;
    const double mu = (twist_on(a, EVEN) + twist_on(a, ODD)) / 2;
    return (mass_term){(float)(action_of(a->kind)->diagonal(a) - hierarchy_of(p).diagonal),
                       (float)(part == ADJOINT_INVERSES ? -mu : mu) + 0.0F, (float)a->epsilon + 0.0F};
}

content_hash part_key(const multigrid_parts *p, multigrid_part part)
{
    if (part == HIERARCHY)
        return hierarchy_key(p, 0);
    const mass_term term = part_mass(p, part);
    const double numbers[] = {(double)p->held[HIERARCHY]->id, term.shift, term.mu, term.epsilon, p->action.doublet};
    return hash_numbers(numbers, sizeof numbers);
}

static bool is_needed(const multigrid_parts *p, multigrid_part part)
{
    return part == HIERARCHY || p->matrix != (part == INVERSES ? QUARKD_M_DAGGER : QUARKD_M);
}

multigrid_part parts_find(multigrid_parts *p)
{
    for (int i = 0; i < COUNT(usable_bands) && !p->held[HIERARCHY]; i++)
        p->held[HIERARCHY] = kept_find(p->gauge, hierarchy_key(p, usable_bands[i]), p->owner);
    multigrid_part part = HIERARCHY;
    while (part < MULTIGRID_PARTS &&
           (!is_needed(p, part) || p->held[part] || (p->held[part] = kept_find(p->gauge, part_key(p, part), p->owner))))
        part++;
    return part;
}

void parts_release(multigrid_parts *p)
{
    for (int part = 0; part < MULTIGRID_PARTS; part++) {
        kept_release(p->held[part]);
        p->held[part] = NULL;
    }
}

double age_on(const kept_hierarchy *k, const gauge_field *u)
{
    return k->age + fabs(u->clock - k->kept.clock);
}

kept_hierarchy *find_earlier(const multigrid_parts *p, set_up_start *start)
{
    *start = (set_up_start){0};
    for (int i = 0; i < COUNT(usable_bands); i++) {
        kept_hierarchy *k = (kept_hierarchy *)kept_nearest(p->gauge, hierarchy_key(p, usable_bands[i]), p->owner);
        if (k && age_on(k, p->gauge) < useless_after) {
            *start = (set_up_start){&k->hierarchy, age_on(k, p->gauge) > stale_after};
            return k;
        }
        kept_release(k ? &k->kept : NULL);
    }
    return NULL;
}
