/* The launches that take a solve from its source to its Krylov problem, and from there to its verified solution.
 *
 * On a small lattice the host takes longer to launch these than the device does to run them. So a solve waits for one
 * turn of the engine, and one set of launches then serves all of its user's solves that are waiting for the same. */
#pragma once
#include "systems/solve_fields.h"

typedef enum {
    TRANSIT_IN, /* brings in the source and the guess, reports their norms, and makes the right-hand side */
    TRANSIT_OUT /* completes the solution, reports the true residual of the requested system, and sends the solution */
} transit_direction;

typedef struct transit {
    struct transit *next;
    solve_fields *fields; /* NULL unless it is waiting */
    transit_direction direction;
    event **queued; /* This gets the end of its launches. */
} transit;

/* Makes the solve wait for others, or else queues its launches at once. */
void transit_begin(transit *, solve_fields *, transit_direction, event **queued);

/* Queues the launches of a solve that is waiting, and of those that can go with it. */
void transit_depart(transit *);
void transit_abandon(transit *);

/* Makes the next of the transfer streams the solve's own. */
void take_transfer_stream(solve_fields *, transit_direction);

/* These queue parts of the above for one solve, on its own stream. */
void queue_reduce(solve_fields *);      /* makes the right-hand side of this pass */
void queue_reconstruct(solve_fields *); /* completes the solution of this pass */
void queue_deliver(solve_fields *);     /* reports the true residual, and sends the solution */

/* This is only for recording. It launches every kernel of both directions, for one solve and for many. */
void queue_transit_kernels(solve_fields *);
