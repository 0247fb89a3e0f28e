#include "precond/multigrid/shortcut.h"

/* On an H100 the largest inverse takes as long to make as it saves on so many lone solves. */
static const double paying_uses = 48;

/* It is made only if this many times its size is free, which covers the elimination and leaves much for others. */
enum { SPARE_ROOM = 32 };

static hierarchy first_level_alone(hierarchy h)
{
    h.count = 1;
    h.dense = 0;
    return h;
}

hierarchy levels_for(const hierarchy *h, const coarse_inverses *inverses)
{
    return inverses->is_shortcut ? first_level_alone(*h) : *h;
}

static bool can_have_shortcut(const multigrid_parts *p)
{
    const device *d = p->gauge->device;
    const hierarchy h = hierarchy_of(p), cut = first_level_alone(h);
    const size_t rows = dense_size(&cut), bytes = rows * rows * sizeof(half_pair);
    const size_t used = d->memory.payer ? d->memory.payer->used : 0;
    return d->backend->launch_bound && !d->partitioned && !p->wishes.levels && h.count > 1 && rows <= MOST_DENSE_ROWS &&
           d->memory.used + SPARE_ROOM * bytes <= d->memory.budget &&
           used + SPARE_ROOM * bytes <= pool_allowance(&d->memory);
}

/* Solves that run together share their launches, and so each of them saves less. */
multigrid_part shortcut_due(const multigrid_parts *p)
{
    for (multigrid_part part = INVERSES; part < MULTIGRID_PARTS; part++) {
        kept_inverses *k = (kept_inverses *)p->held[part];
        if (k && !k->inverses.is_shortcut && (k->uses += 1.0 / k->kept.entry->holders) >= paying_uses &&
            can_have_shortcut(p)) {
            k->uses = 0;
            return part;
        }
    }
    return MULTIGRID_PARTS;
}
