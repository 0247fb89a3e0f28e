/* Brings a batch's fields into the daemon, from their files or from their chains. */
#pragma once
#include "batch/units.h"

/* Where a group's chain has got to. */
typedef struct {
    quarkd_gauge *links;
    int number;
} chain_state;

/* The part of an ensemble's field that must be done in the chain's order. It gives the links, for free(); or NULL if
 * they have been stored before. */
quarkd_status chain_reach(command *, const plan *, const field *, chain_state *, double **links);

/* `links` is from chain_reach, or NULL. Unload it after a failure too. */
quarkd_status field_load(command *, const plan *, const field *, const double *links, loaded_field **);

/* Makes the links of the plan's recipes. After QUARKD_LOST it can be called again. */
quarkd_status field_prepare(command *, const plan *, const field *, loaded_field *);
void field_unload(const plan *, loaded_field *);

bool has_checkpoint(const plan *, const group *, int number);

/* Once all the field's units are done. It keeps the stored field only if it is wanted, or the chain may need it. */
quarkd_status field_retire(const plan *, const field *, quarkd_error *);
