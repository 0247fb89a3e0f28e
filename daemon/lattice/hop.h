/* Launching an operator kernel: its fused ending, and its halo on a partitioned lattice. */
#pragma once
#include "lattice/split_hop.h"

/* See fusion_kind. A zeroed one fuses nothing. */
typedef struct {
    fusion_kind kind;
    bool shifted;
    int y, z;
    float relaxation[2];
} fusion;

/* The vectors of one application of an operator. */
typedef struct {
    int out, in;
    int temporary[2]; /* The second is there only in CG, and for the symmetric Schur complement's adjoint. */
} factor_vectors;

/* Runs the fused ending as a kernel of its own, for an operator whose kernels do not include it. `w` holds the
 * operator's result. */
void fusion_run(launch_context *, int precision, int out, int w, fusion);

int fusion_sums(fusion_kind);

/* `k` has its own options and inputs set, and the shared bytes of one site. `ghosts` is NULL if it reads no neighbours.
 */
void hop_run(launch_context *, launch *k, int out, fusion, const ghost_form *ghosts);
