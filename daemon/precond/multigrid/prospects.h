/* Decides when multigrid pays, for solves that leave the solver to the daemon.
 *
 * For each user and operator it keeps the rates at which the Krylov solver and multigrid converge, and the time that
 * multigrid would have saved on the solves so far. Times come from a model of the device, and never from a clock, so
 * the same solves lead to the same choices once the kernels are compiled. The fields of one run of molecular dynamics
 * count as one. */
#pragma once
#include "precond/multigrid/multigrid.h"

typedef struct prospect prospect;

typedef struct {
    prospect *rows; /* most recently used first */
} prospects;

/* One solve's part in the prospects of its operator. */
typedef struct {
    prospect *row;
    gauge_field *gauge;
    solve_request request;
    queued_solves queued;
    bool began_without; /* It has taken its memory for a Krylov solver. */
    bool wants;         /* It has chosen multigrid. */
    /* These follow one stage of that solver. The marks are earlier iterations, with the logarithm of their residuals.
     */
    struct mark {
        int iterations;
        double level;
    } older, newer;
    double best;
    int seen, next_look, choices_seen;
} prospect_entry;

void prospects_enter(prospects *, gauge_field *, const solve_request *, queued_solves, prospect_entry *);

/* Whether a solve that has not begun should use multigrid. If not, it counts as running a Krylov solver. */
bool prospects_favour_start(prospect_entry *);

/* Whether the set-up should wait, because the memory that it lacked the last time is still held. */
bool prospects_await_room(const prospect_entry *);

void prospects_begin_stage(prospect_entry *);

/* Whether a Krylov solver that has got so far should hand over. The residuals are squared. */
bool prospects_favour_change(prospect_entry *, int iterations, double residual, double target);

/* The set-up that this solve wanted has failed, with this status. */
void prospects_note_failure(prospect_entry *, quarkd_status);

/* The counts are those of a solve that has converged, and are otherwise 0. */
void prospects_leave(prospect_entry *, int krylov_iterations, int cycles);
void prospects_destroy(prospects *);
