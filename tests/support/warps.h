/* Runs the tensor cores' version of the kernels of tiles.h on the host, lane by lane. */
#pragma once
#include "backend.h"

/* From now on the back end, which must be the CPU's, runs this kernel so. A launch may only add to what it
 * both reads and writes. */
void warps_emulate(backend *, kernel_id);

/* Gives the number of tensor instructions so far, and ends all emulation. */
size_t warps_end(backend *);
