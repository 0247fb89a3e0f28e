/* Decides when `deflation: auto` builds a space. For each user and operator it adds up the iterations that deflation
 * would have saved so far, and those that it would save on the solves that are running or waiting. Once they reach the
 * cost of building, the next solve builds the space before it starts, and the others wait for it.
 *
 * Nothing is known of a new operator, so a few solves go ahead to measure it. */
#pragma once
#include "precond/deflation/space.h"
#include "systems/solve_request.h"

typedef struct savings_row savings_row;

typedef struct {
    savings_row *rows; /* most recently used first */
} savings;

/* One solve's part in the savings of its operator. */
typedef struct {
    savings_row *row;
    bool waiting;
    task *building;
} savings_entry;

void savings_enter(savings *, gauge_field *, const solve_request *, savings_entry *);

/* A waiting solve asks these in turn: whether it must wait on, and whether it has now been given a space to build.
 * `queued` counts further solves that are like it. */
bool savings_must_wait(const savings_entry *, gauge_field *);
bool savings_start_building(savings_entry *, gauge_field *, int queued);
void savings_end_building(savings_entry *, bool interrupted);
void savings_stop_waiting(savings_entry *);

/* `iterations` is -1 unless the solve has converged without a space. */
void savings_leave(savings_entry *, const solve_request *, int iterations);
void savings_destroy(savings *);
