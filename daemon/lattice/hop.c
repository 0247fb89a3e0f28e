#include "lattice/hop.h"

#include <string.h>

int fusion_sums(fusion_kind kind)
{
    static const int sums[] = {[FUSE_NORM] = 1,     [FUSE_DESCENT] = 2,  [FUSE_SHADOW] = 2,
                               [FUSE_MINIMISE] = 8, [FUSE_RESIDUAL] = 2, [FUSE_RELAX] = 0};
    return sums[kind];
}

void hop_run(launch_context *l, launch *k, int out, fusion fused, const ghost_form *ghosts)
{
    k->frame.sums = fusion_sums(fused.kind);
    launch_option(k, OPTION_FUSION, fused.kind);
    launch_option(k, OPTION_SHIFTED, fused.shifted);
    launch_operand(k, OPERAND_OUT, out, k->precision);
    const bool has_source = fused.kind == FUSE_RESIDUAL || fused.kind == FUSE_RELAX;
    memcpy(k->frame.relaxation, fused.relaxation, sizeof fused.relaxation);
    if (has_source)
        launch_operand(k, OPERAND_Y, fused.y, k->precision);
    if (fused.shifted || fused.kind == FUSE_MINIMISE || has_source)
        launch_operand(k, OPERAND_Z, fused.z, k->precision);

    k->slot_bytes = fused.kind == FUSE_DESCENT ? (double)k->operand_bytes[OPERAND_OUT] : 0;
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (i != OPERAND_Z || !k->operand_bytes[OPERAND_X] || fused.z != k->frame.operand[OPERAND_X])
            k->slot_bytes += (double)k->operand_bytes[i];
    k->shared_bytes *= l->lattice->half * (k->frame.parity == BOTH_PARITIES ? 2.0 : 1.0);

    if (ghosts && l->lattice->partitioned)
        split_hop_run(l, k, *ghosts);
    else
        launch_queue(l, k);
}

void fusion_run(launch_context *l, int precision, int out, int w, fusion fused)
{
    launch k = launch_of(l, KERNEL_fused_ending, precision, NULL);
    launch_operand(&k, OPERAND_IN, w, precision);
    hop_run(l, &k, out, fused, NULL);
}
