/* Spreads one rank's request to stop. It goes to rank 0, which announces it, and every other rank gets a SIGTERM. */
#pragma once
#include "comms/network.h"

typedef struct stopping stopping;

/* Both are collective, and the second is a request too. */
stopping *stopping_create(network *world);
void stopping_destroy(stopping *);

/* Any thread may call this. It calls no MPI. */
void stopping_ask(stopping *);

/* Does not wait. */
void stopping_follow(stopping *);
