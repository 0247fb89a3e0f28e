/* What one solve does with the space of its operator, between its stays in a batch.
 *
 * CG starts from y + V (Lambda + shift)^-1 V^+ r. It then converges as if the low modes were not there, until rounding
 * and the vectors' errors have brought them back. So it stops on the way, and is deflated and restarted.
 *
 * eigCG harvests at each of those stops: once the old modes are back, it would only find those again.
 * eigCG solves of one user and operator take turns, because solves side by side would all find the same vectors. */
#pragma once
#include "solvers/eigen/eigcg_window.h"
#include "solvers/eigen/pass.h"
#include "solvers/solve_fields.h"

typedef struct deflation {
    solve_fields *fields;
    normal_operator normal;
    space *space;
    enum {
        DEFLATION_IDLE,
        DEFLATION_DUE,
        DEFLATION_FINDING,
        DEFLATION_SENDING,
        DEFLATION_PASSING,
        DEFLATION_ADDING
    } state;
    event *queued;
    projection projection;
    bool expected; /* the space's passes wait for it */
    int passes, vectors;
    double source_norm2, residual, interim; /* the last is the squared residual at which to stop again, or 0 */

    bool in_line; /* for eigCG */
    struct deflation *next_in_line;
    eigcg_window *window;
    enum { WINDOW_CONTINUES, WINDOW_IS_COMPLETE, WINDOW_IS_LAST } outcome; /* of the last stage */
} deflation;

/* Holds the space that the request may use, in place of any earlier one, and returns the solver that follows from it.
 */
quarkd_solver deflation_open(deflation *, gauge_field *, const solve_request *, solve_fields *);

/* Whether the request may use a space that cuts CG's iterations several times. */
bool deflation_is_strong(gauge_field *, const solve_request *);

/* Whether nothing else holds its space, so that closing would free memory. */
bool deflation_is_sole_holder(const deflation *);
void deflation_close(deflation *);

/* Makes a deflation due, if there is a space. With a report, the stage that gave it has left its residual behind. */
void deflation_ask(deflation *, double source_norm2, const slot_report *);

/* These do what can be done without waiting, and return true once nothing is left. With `stop` they end soon. */
bool deflation_step(deflation *, bool stop);
/* Waits for eigCG's turn, or works on its harvest. Afterwards there is a harvest only if eigCG is to go on. */
bool deflation_step_window(deflation *, bool stop);

/* Whether it has work on the device, outside the batches. */
bool deflation_is_working(const deflation *);

/* Lets a joining slot stop where deflation or eigCG needs it to. */
void deflation_enter(const deflation *, slot *);

/* Takes the end of a stage, and says whether that was only such a stop. `left` counts the iterations still allowed. */
bool deflation_end_stage(deflation *, slot_report *, int done, int left);
