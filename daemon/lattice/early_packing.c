#include "lattice/early_packing.h"

/* Gives the operand that a launch stores by spinor_store_for_hop on every site, or -1. */
static int operand_for_hop(const launch *l)
{
    if (l->kernel == KERNEL_wilson_hop || l->kernel == KERNEL_staggered_hop)
        return launch_region(l) == REGION_INTERIOR && !l->frame.lattice.deferred ? OPERAND_OUT : -1;
    if (l->kernel == KERNEL_cg_step || l->kernel == KERNEL_bicgstab_step)
        return 1;
    return l->kernel == KERNEL_bicgstab_half_step ? 0 : -1;
}

bool may_pack_early(const launch *l)
{
    const geometry *g = &l->frame.lattice;
    return g->partitioned && g->slices == 1 && l->frame.parity != BOTH_PARITIES && operand_for_hop(l) >= 0;
}

/* A slot that goes on iterating has just taken the closing step of the last iteration. */
static bool can_pack_for(const struct recorded_launch *earlier, const struct recorded_launch *packer)
{
    const frame *f = &earlier->launch.frame, *g = &packer->launch.frame;
    return f->operand[operand_for_hop(&earlier->launch)] == g->operand[OPERAND_IN] &&
           earlier->stream == packer->stream && earlier->launch.precision == packer->launch.precision &&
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
            f->packed = (packed_faces){*(const face_targets *)l->args, launch_option_of(l, OPTION_HOP)};
            r->is_dropped = true;
        }
        earlier = is_launch && may_pack_early(l) ? r : NULL;
    }
}
