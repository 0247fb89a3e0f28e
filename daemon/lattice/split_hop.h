/* A hop on a partitioned lattice: its faces are packed and swapped for all slots at once, beside the interior. */
#pragma once
#include "lattice/launch_context.h"

/* What a kernel that reads its neighbours needs from the other ranks. */
typedef struct {
    kernel_id packer; /* it gets the hop's OPTION_HOP and OPERAND_IN */
    int reals, depth; /* of a ghost, and in layers */
} ghost_form;

/* For one slot: the room that halo_reserve must have made, times the width. */
size_t ghost_bytes(const geometry *, ghost_form, int parity, int precision);

/* In a rehearsal for tuning, it first times the policies that are allowed and chooses one, on vectors of its own. */
void split_hop_run(launch_context *, const launch *, ghost_form);
