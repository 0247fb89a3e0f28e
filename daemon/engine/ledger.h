/* Decides when `deflation: auto` builds a space. For each user and operator it adds up the iterations that deflation
 * would have saved so far, and those that it would save on the solves that are running or waiting. Once they reach the
 * cost of building, the next solve builds the space before it starts, and the others wait for it.
 *
 * Nothing is known of a new operator, so a few solves go ahead to measure it. */
#pragma once
#include "solvers/eigen/lanczos.h"
#include "solvers/solve.h"

typedef struct ledger_row ledger_row;

typedef struct {
    ledger_row *rows; /* most recently used first */
} ledger;

/* One solve's place in it. */
typedef struct {
    ledger_row *row;
    bool waiting;
    task *building;
} ledger_entry;

void ledger_enter(ledger *, gauge_field *, const solve_request *, ledger_entry *);

/* A waiting solve asks these in turn: whether it must wait on, and whether it has now been given a space to build.
 * `queued` counts further solves that are like it. */
bool ledger_holds(const ledger_entry *, gauge_field *);
bool ledger_builds(ledger_entry *, gauge_field *, int queued);
void ledger_end_building(ledger_entry *, bool interrupted);
void ledger_let_go(ledger_entry *);

/* The result is NULL unless the solve has converged. */
void ledger_leave(ledger_entry *, const solve_request *, const solve_result *);
void ledger_destroy(ledger *);
