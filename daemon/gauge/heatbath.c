#include "gauge/heatbath.h"

void heatbath_start(gauge_field *u, launch_context *l, uint64_t seed, bool hot)
{
    heatbath_args args = {.links = u->links, .seed = seed, .random = hot};
    launch k = launch_of(l, KERNEL_links_start, PRECISION_DOUBLE, &args);
    launch_queue(l, &k);
    share_border(&u->links, l, ALL_DIRECTIONS);
}

void heatbath_sweep(gauge_field *u, launch_context *l, const heatbath_parameters *p, unsigned sweep)
{
    heatbath_args args = {.links = u->links, .seed = p->seed, .sweep = sweep, .beta = p->beta};
    launch k = launch_of(l, KERNEL_links_update, PRECISION_DOUBLE, &args);
    for (int pass = 0; pass <= p->overrelaxations; pass++) {
        args.random = pass == 0;
        for (args.mu = 0; args.mu < 4; args.mu++) {
            for (k.frame.parity = EVEN; k.frame.parity <= ODD; k.frame.parity++) {
                launch_queue(l, &k);
                share_border(&u->links, l, 1 << args.mu);
            }
        }
    }
}
