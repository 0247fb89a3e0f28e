/* A hop on a partitioned lattice: its faces are packed and swapped for all slots at once, beside the interior. */
#pragma once
#include "lattice/launch_context.h"

/* Gives the bytes of one slot's ghosts. halo_reserve must have made room for this times the width. */
size_t ghost_bytes(const geometry *, ghost_form, int parity, int precision);

void split_hop_run(launch_context *, const launch *, ghost_form);

/* If a recorded launch is part of a hop whose halo policy has not been chosen, this times the policies that are
 * allowed, on vectors of its own, and returns true. The hop may then consist of other launches. */
bool split_hop_tune(device *, const launch *);
