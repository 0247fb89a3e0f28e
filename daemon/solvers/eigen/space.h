/* A space is low eigenpairs of F^+ F, where CG iterates on F^+ F + shift. It is derived state of its gauge field, and
 * never changes once it is complete: a better one replaces it.
 *
 * A user has one for each operator. Everybody who has the field may use those that Lanczos has built, since they depend
 * on the field alone. */
#pragma once
#include "gauge/derived.h"
#include "lattice/dense.h"
#include "solvers/krylov.h"
#include <sys/types.h>

/* What F^+ F depends on, besides the field. It is compared as bytes. */
typedef struct {
    int action, ls, doublet, flips, form, dagger, parity, given_paths;
    double couplings[11], paths[2][PATH_CLASSES];
} space_key;

bool same_operator(const space_key *, const space_key *);

/* The operator that CG would iterate on for a system. */
typedef struct {
    action_parameters action;
    geometry lattice;
    factor root; /* F */
    int parity, schur_parity;
    space_key key;
    double shift, scale; /* the system's own eigenvalues are scale (lambda + shift) */
} normal_operator;

normal_operator normal_operator_of(const gauge_field *, const linear_system *);

/* How many eigenvalues it has. */
double operator_dimension(const normal_operator *);

typedef struct {
    double value, residual;
    int column;
} eigenpair;

typedef struct space {
    derived *entry;
    gauge_field *gauge;
    space_key key;
    uid_t owner;
    uint64_t id; /* by which a client knows that it is still the same one */
    quarkd_space_origin origin;
    panel vectors;
    int count, filled;
    bool complete, measured, retired;
    bool as_good_as_usual; /* Lanczos has met its default tolerance */
    struct projection_queue {
        struct projection *waiting;
        struct pass *pass;
        int solves, polls; /* the first counts those that hold the space, and will be deflated again */
        double since;
    } projection_queue;
    eigenpair pairs[]; /* ascending; the residuals only once they have been measured */
} space;

/* Each of these gives it held. A new one is found only by its id, until it is published. */
quarkd_status space_create(gauge_field *, const normal_operator *, uid_t, int count, int precision, space **,
                           quarkd_error *);
/* The largest that the user may use, or NULL. */
space *space_find(gauge_field *, const space_key *, uid_t);
space *space_numbered(gauge_field *, const space_key *, uid_t, uint64_t id);

/* Sorts the pairs. It takes the place of its owner's earlier one. */
void space_publish(space *);

/* It goes once nobody holds it. */
void space_retire(space *);

/* NULL is ignored. */
void space_release(space *);
