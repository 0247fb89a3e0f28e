/* Launching an operator kernel: its fused ending, and its regions on a partitioned lattice. */
#pragma once
#include "lattice/lane.h"

/* See fusion_kind. A zeroed one fuses nothing. */
typedef struct {
    fusion_kind kind;
    bool shifted;
    int y, z;
} fusion;

int fusion_sums(fusion_kind);

/* `k` has its own options and inputs set. With `has_neighbours`, a partitioned lattice takes two launches: the
 * interior, which needs nothing from other ranks, and then the boundary. Each computes its sites whole. */
void hop_run(lane *, launch *k, int out, fusion, bool has_neighbours);
