/* Fields between files and the daemon. */
#pragma once
#include "outputs.h"
#include "recipes.h"

size_t spinor_reals(const int dims[4], const quarkd_action *);

size_t sites_of(const int dims[4]);

/* Gives the field that the recipe makes, which survives a restart of the daemon. An empty recipe gives the same
 * field. */
quarkd_status apply_recipe(command *, quarkd_gauge *, const recipe *, quarkd_gauge **);

/* Connects, loads a file or, after an @, a named field of the daemon, and applies --links. */
quarkd_status connect_and_load(command *, const char *path, quarkd_gauge **);

/* Makes a shared spinor for the action, with the contents of a .npy file. */
quarkd_status spinor_from_file(command *, const int dims[4], const quarkd_action *, const char *path, quarkd_spinor **);
quarkd_status spinor_to_file(command *, const int dims[4], const quarkd_action *, const quarkd_spinor *,
                             const char *path);

/* Replaces *u, which may be NULL, with the field `sweeps` further on, and shows the progress. The field survives a
 * restart of the daemon. `plaquettes` may be NULL. */
quarkd_status advance_chain(command *, const quarkd_chain *, int sweeps, double *plaquettes, quarkd_gauge **u);
