/* A momentum is an array on the device, of the shape of a gauge field. */
#pragma once
#include "gauge/gauge_field.h"
#include "lattice/task.h"

/* P = keep P + noise random. The one value is then the kinetic energy. */
typedef struct {
    field_array momentum;
    double keep, noise;
    uint64_t seed;
    unsigned draw;
} momentum_request;

quarkd_status momentum_create(device *, const geometry *, const momentum_request *, task **, quarkd_error *);

/* ---- How every force ends ---- */

typedef struct {
    field_array momentum;
    double step;
} force_target;

enum { FORCE_SIZE, FORCE_SVD_LINKS, FORCE_FILTERED_LINKS, FORCE_VALUES };

/* A force's own struct starts with this one. Its rounds add up the derivative of its action by the links, and it then
 * sets `stage`. The momentum changes in the last round alone, so a force that fails or is cancelled leaves it as it
 * was. */
typedef struct {
    task task;
    force_target target;
    link_field links, derivative;
    enum { FORCE_SUMMING, FORCE_SUMMED, FORCE_CHECKED } stage;
} force;

quarkd_status force_create(const task_type *, size_t size, const gauge_field *, const geometry *, force_target, task **,
                           quarkd_error *);

/* Takes memory for a field like the links, until the task ends. */
quarkd_status force_take_field(force *, const gauge_field *, link_field *, quarkd_error *);

/* Queues the rounds that follow FORCE_SUMMING. */
void force_queue_end(force *);
quarkd_status force_conclude_end(force *, quarkd_error *);
