#include "lattice/early_packing.h"

/* Each of these kernels runs on every site, and writes no other site than its own. */
bool may_pack_early(const launch *l)
{
    const geometry *g = &l->frame.lattice;
    const bool is_whole_hop = (l->kernel == KERNEL_wilson_hop || l->kernel == KERNEL_staggered_hop) &&
                              launch_region(l) == REGION_INTERIOR && !g->deferred;
    const bool is_step =
        l->kernel == KERNEL_cg_step || l->kernel == KERNEL_bicgstab_half_step || l->kernel == KERNEL_bicgstab_step;
    return g->partitioned && g->slices == 1 && l->frame.parity != BOTH_PARITIES && (is_whole_hop || is_step);
}

/* A slot that goes on iterating has just taken the closing step of the last iteration. */
static bool can_pack_for(const struct recorded_launch *earlier, const struct recorded_launch *packer)
{
    const frame *f = &earlier->launch.frame, *g = &packer->launch.frame;
    return earlier->stream == packer->stream && earlier->launch.precision == packer->launch.precision &&
           f->parity == g->parity && f->slots == g->slots && f->width == g->width &&
           (f->gate == g->gate || (f->gate == GATE_STEP && g->gate == GATE_ITERATE));
}

/* Packing may move ahead of the steps of a reduction, but not of a meeting that frees the neighbours' ghosts. */
static bool is_part_of_a_reduction(const struct recorded_launch *r)
{
    if (r->foreign || r->leader)
        return false;
    return kernel_table[r->launch.kernel].domain == OVER_SLOTS ||
           (r->launch.kernel == KERNEL_ranks_meet && ((const meeting_args *)r->args)->combined.words);
}

void pack_early(launch_list *list)
{
    struct recorded_launch *earlier = NULL;
    for (struct recorded_launch *r = list->first_step; r; r = r->next_step) {
        const launch *l = &r->launch;
        if (is_part_of_a_reduction(r))
            continue;
        const bool is_launch = !r->foreign && !r->leader;
        if (is_launch && l->kernel == KERNEL_hop_faces && earlier && can_pack_for(earlier, r)) {
            frame *f = &earlier->launch.frame;
            f->lattice.depth = l->frame.lattice.depth;
            f->packed = (packed_vector){*(const face_targets *)l->args, l->frame.operand[OPERAND_IN],
                                        launch_option_of(l, OPTION_HOP) == HOP_DAGGER ? HOP_DAGGER : HOP_PLAIN};
            r->is_dropped = true;
        }
        earlier = is_launch && may_pack_early(l) ? r : NULL;
    }
}
