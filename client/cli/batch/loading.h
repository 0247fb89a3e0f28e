/* Brings a batch's fields into the daemon, from their files or from their chains. */
#pragma once
#include "batch/units.h"

/* The position that a group's Markov chain has reached. */
typedef struct {
    quarkd_gauge *links;
    int number;
} chain_state;

/* Advances the chain to this field, which must be done in the chain's order. It gives the links, which the caller
 * frees, or NULL if they have been stored before. */
quarkd_status chain_reach(command *, const plan *, const field *, chain_state *, double **links);

/* Loads a field. `links` is from chain_reach, or NULL. Unload the field after a failure too. */
quarkd_status field_load(command *, const plan *, const field *, const double *links, loaded_field **);

/* Makes the links of the plan's recipes. After QUARKD_LOST it can be called again. */
quarkd_status field_prepare(command *, const plan *, const field *, loaded_field *);
void field_unload(const plan *, loaded_field *);

bool has_checkpoint(const plan *, const group *, int number);

/* Call this once all the field's units are done. It keeps the stored field only if the job asks for it, or the chain
 * may need it. */
quarkd_status field_retire(const plan *, const field *, quarkd_error *);
