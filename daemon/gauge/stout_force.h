/* Carries a force on stout-smeared links back to the links that they were made from. */
#pragma once
#include "gauge/momentum.h"
#include "rules.h"

typedef struct {
    link_transform smearing;
    field_array smeared_force; /* in the shape of a momentum */
    force_target target;
} stout_force_request;

/* Gives the number of fields of links that the force takes. */
static inline size_t stout_force_fields(const stout_force_request *r)
{
    return 1 + (size_t)r->smearing.steps;
}

/* If it gives a task, that must be destroyed, after a failure too. */
quarkd_status stout_force_create(gauge_field *, const stout_force_request *, task **, quarkd_error *);
