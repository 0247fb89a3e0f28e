/* The kept state of multigrid, and how a solve finds it.
 *
 * A hierarchy serves nearby masses and both signs of mu, and each of those has its own inverses. */
#pragma once
#include "precond/kept_state.h"
#include "precond/multigrid/set_up.h"

#include <math.h>

typedef struct {
    kept_state kept;
    hierarchy hierarchy;
    double age; /* the time of molecular dynamics since its vectors were last improved */
} kept_hierarchy;

typedef struct {
    kept_state kept;
    coarse_inverses inverses;
    double uses; /* that count towards a shortcut */
} kept_inverses;

typedef enum { HIERARCHY, INVERSES, ADJOINT_INVERSES, MULTIGRID_PARTS } multigrid_part;

/* What one solve needs, and what it holds of that. */
typedef struct {
    gauge_field *gauge;
    uid_t owner;
    action_parameters action;
    quarkd_matrix matrix;
    multigrid_wishes wishes;
    kept_state *held[MULTIGRID_PARTS];
} multigrid_parts;

/* A host's couplings may have been fitted, and then differ by rounding from field to field. Keys take them so. */
static inline double roughly(double coupling)
{
    return round(coupling * 0x1p17) + 0.0;
}

multigrid_parts parts_for(gauge_field *, const solve_request *);

/* Takes what has been built already, and returns the first part that is missing, or MULTIGRID_PARTS. */
multigrid_part parts_find(multigrid_parts *);
void parts_release(multigrid_parts *);

/* Gives the hierarchy that is held, for the solve's number of flavours. */
hierarchy hierarchy_of(const multigrid_parts *);

/* Gives the one flavour whose vectors the solve's hierarchy is made from. */
action_parameters lightest_flavour(const multigrid_parts *);

/* The key of a part's inverses depends on the hierarchy, which must be held. */
content_hash part_key(const multigrid_parts *, multigrid_part);
mass_term part_mass(const multigrid_parts *, multigrid_part);

/* Gives a hierarchy of a field that molecular dynamics has left near this one, with a hold on it, or NULL. It also says
 * how to start from that. */
kept_hierarchy *find_earlier(const multigrid_parts *, set_up_start *);

/* Gives the age that a hierarchy's vectors have on another field. */
double age_on(const kept_hierarchy *, const gauge_field *);
