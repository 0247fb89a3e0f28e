/* What a solve is asked for, and whether that can be asked. */
#pragma once
#include "lattice/arrays.h"
#include "systems/system.h"
#include <sys/types.h>

enum { MAX_MULTIGRID_LEVELS = 4 };

/* An expert's choices for a multigrid hierarchy. Each that is 0 is left to the daemon. */
typedef struct {
    int levels, vectors, aggregate;
} multigrid_wishes;

typedef struct {
    linear_system system;
    field_array source, guess, solution;
    double tolerance, heavy_quark_tolerance; /* 0 switches a rule off */
    bool slice_rule;                         /* see slice_rule.h */
    int max_iterations;
    bool truncated; /* reaching that is a success */
    quarkd_solver solver;
    quarkd_precision sloppy;
    int link_reals; /* of the sloppy links; 0 for the default, as for `delta` */
    int precise_link_reals;
    double delta;
    bool fallback, history;
    int length;                 /* of GCR's restart or BiCGStab(l)'s cycle; 0 for the default */
    int mr_steps;               /* of GCR's preconditioner; 0 for the default, and -1 for none */
    quarkd_deflation deflation; /* precond/policy.h resolves the default */
    int space_limit;            /* the vectors that eigCG or an automatic build goes up to */
    multigrid_wishes multigrid;
    uid_t owner;
    bool is_suspect; /* It may have caused a fault, and so shares no launch with others. */
    bool urgent;     /* it has a deadline, and so waits for no build */
    bool patient;    /* it has asked for tuning, and so waits for multigrid to compile too */
    /* For five dimensions: the source and the solution are those of the four-dimensional propagator. */
    bool on_walls;
    field_array midpoint; /* and this, if present, gets the like from the two middle slices */
    /* Only multi_shift.c sets these. */
    bool guess_is_of_normal; /* it solves M^+ M, and lies on the device */
    shift_state *shifts;     /* on the device, for the first stage to carry along */
    int shift_count;
} solve_request;

/* Says why multigrid cannot solve the system, or gives NULL. */
const char *multigrid_obstacle(const linear_system *);

quarkd_status solve_check(const solve_request *, quarkd_error *);
