/* Launching an operator kernel: its fused ending, and its halo on a partitioned lattice. */
#pragma once
#include "lattice/split_hop.h"

/* See fusion_kind. A zeroed one fuses nothing. */
typedef struct {
    fusion_kind kind;
    bool shifted;
    int y, z;
} fusion;

int fusion_sums(fusion_kind);

/* `k` has its own options and inputs set, and the shared bytes of one site. `ghosts` is NULL if it reads no neighbours.
 */
void hop_run(launch_context *, launch *k, int out, fusion, const ghost_form *ghosts);
