/* A unit while it is being computed: its sets of spinors, and the steps that its measurements share. */
#pragma once
#include "batch/passes.h"
#include "batch/saved.h"
#include "batch/units.h"

/* There is a set of sources for each family of quarks, and a set of every other role for each quark. Each role of a
 * source is followed by the role of its smeared form. */
typedef enum {
    PLAIN_SOURCE,
    SMEARED_SOURCE,
    SEQUENTIAL_SOURCE,
    SMEARED_SEQUENTIAL_SOURCE,
    PARTNER_SOURCE,
    SMEARED_PARTNER_SOURCE,
    SOLUTION,
    SINK,
    SEQUENTIAL,
    PARTNER,
    PARTNER_SINK,
    MIDPOINT,
    ROLES
} role;

typedef quarkd_spinor **spinor_set;

struct spare_spinors {
    const plan *plan;
    command *command;
    int dims[4];
    quarkd_spinor *spinors[ROLES][MAX_QUARKS][MAX_COLUMNS], *points[MAX_COLUMNS];
};

typedef struct {
    spare_spinors *spares;
    const field *field;
    const loaded_field *loaded;
    const item *item;
    const char *key;
    quarkd_error *error;
    bit_set solved;
    bool rough; /* so are its solves now */
    /* The columns of this round for each family of quarks, with the staggered family first. */
    int counts[2];
    spinor_set sources[2], sequential_source;
    const measurement *smeared_for[MAX_QUARKS], *sequential_for;
    /* These are gathered over all rounds. */
    double *loops[MAX_ENTRIES][MAX_QUARKS];
    solve_totals totals[MAX_QUARKS];
    solve_totals latest[ROLES][MAX_QUARKS]; /* of the solves that last filled each set */
    char *read_from[MAX_QUARKS];            /* the file that the set to be saved came from, or NULL */
    long saved;
    json_t *results;
} unit;

static inline int family_of(const unit *u, int q)
{
    return u->spares->plan->quarks[q].spins == 4;
}

static inline void add_totals(solve_totals *sum, const solve_totals *t)
{
    *sum = (solve_totals){sum->count + t->count, sum->iterations + t->iterations, fmax(sum->residual, t->residual),
                          sum->bits == 32 || t->bits == 32 ? 32 : 0};
}

/* A quark that is -1 is left out. It takes ownership of the values. */
void add_result(unit *, const measurement *, int first, int second, json_t *values);

/* ---- unit_solves.c ---- */

/* `place` is the family for the role of a source, and otherwise the quark. */
quarkd_status take_set(unit *, role, int place, int family, spinor_set *);

/* `sources` is by family, and `flipped` gives each quark the opposite mu. The solves make one batch. */
quarkd_status solve_all(unit *, bit_set quarks, const spinor_set sources[2], bool flipped, role into);

/* These give the spinors as they are if there is no smearing. `plain` is the role before that of the smeared source. */
quarkd_status smear_source(unit *, const smearing *, int links, role plain, int family, spinor_set *);
quarkd_status smear_sink(unit *, const measurement *, int family, role into, int place, spinor_set *);
quarkd_status solution_at_sink(unit *, const measurement *, int q, spinor_set *);

/* These fill the roles of the sources for one round, the role SEQUENTIAL and the role PARTNER. */
quarkd_status make_sources(unit *, int family, int first_piece, int pieces);
quarkd_status solve_through(unit *, const measurement *);
quarkd_status solve_partners(unit *, const measurement *, const pass *);

/* ---- propagator_units.c ---- */

/* Like solve_all for the role SOLUTION or SEQUENTIAL, but it reads what has been saved. */
quarkd_status read_or_solve(unit *, bit_set quarks, const spinor_set sources[2], role into);
quarkd_status save_propagator(unit *, const measurement *, int q);

/* ---- algebra_units.c ---- */

quarkd_status measure_by_algebra(unit *, const measurement *, int q);

/* ---- low_mode_units.c ---- */

/* Fills in the complex values of each meson that has a name, by time. */
quarkd_status average_low_modes(unit *, const measurement *, int q, double *values);

/* ---- distillation.c ---- */

quarkd_status run_distillation(unit *);
