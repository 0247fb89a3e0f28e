/* A space is low eigenpairs of F^+ F, where CG iterates on F^+ F + shift. It is kept state. Everybody who has the field
 * may use the spaces that Lanczos has built, since they depend on the field alone. */
#pragma once
#include "precond/kept_state.h"
#include "solvers/eigen/lanczos.h"
#include "systems/dirac_operator.h"

/* The operator that CG would iterate on for a system. */
typedef struct {
    action_parameters action;
    linear_operator op;
    content_hash key;
    double shift, scale; /* The system's own eigenvalues are scale (lambda + shift). */
} normal_operator;

normal_operator normal_operator_of(const gauge_field *, const linear_system *);

/* Starts a subspace task on it, in single or double precision, as subspace_create does. */
quarkd_status normal_subspace_create(size_t size, gauge_field *, const normal_operator *, int precision, subspace **,
                                     quarkd_error *);

typedef struct space {
    kept_state kept;
    quarkd_space_origin origin;
    panel vectors;
    int count, filled;
    bool measured, is_to_be_kept;
    bool as_good_as_usual; /* Lanczos has met its default tolerance. */
    struct projection_queue {
        struct projection *waiting;
        struct pass *pass;
        int solves; /* These hold the space, and will be deflated again. */
        int polls;
        double since;
    } projection_queue;
    eigenpair pairs[]; /* They ascend. The residuals are there only once they have been measured. */
} space;

/* These are kept_state's functions, for spaces. */
quarkd_status space_create(gauge_field *, const normal_operator *, uid_t, int count, int precision, space **,
                           quarkd_error *);

static inline space *space_find(gauge_field *u, const normal_operator *n, uid_t uid)
{
    return (space *)kept_find(u, n->key, uid);
}

static inline void space_release(space *s)
{
    kept_release((kept_state *)s);
}

/* Sorts the pairs and judges the quality, unless the space has one already. */
void space_publish(space *);

/* Starts a task that builds a space by Lanczos, and publishes it if it `keeps` it. The task holds the space, which it
 * leaves measured after a missed tolerance too. If it gives a task, that must be destroyed, after a failure too. */
quarkd_status space_build(gauge_field *, const normal_operator *, lanczos_request, uid_t, bool keeps, task **,
                          const space **, quarkd_error *);
