/* The seam between this daemon and the others that share its lattice. */
#pragma once
#include "backend.h"

typedef struct comms comms;

struct comms {
    /* Bit mu sends direction mu down the path of a split lattice: hops run over the interior and the boundary apart,
     * and gauge fields get a border. */
    int partition;
    /* Queues the sum over ranks of the first `count` numbers of each slot's `combined`. It may wait for the device,
     * so a block of iterations is then no graph. NULL on one rank, where a reduction needs no step in between. */
    void (*sum)(comms *, backend *, stream *, slot *slots, int width, int count);
};

/* One process, which is its own neighbour. */
static inline comms comms_single(int partition)
{
    return (comms){.partition = partition};
}
