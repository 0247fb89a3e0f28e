/* A slot table with one slot, for work outside a batch: on links, or before and after a solve's iterations. */
#pragma once
#include "lattice/launch_context.h"

typedef struct {
    launch_context context;
    slot slot; /* the host's copy, which single_slot_write sends */
    const slot_report *report;
    slot *outgoing; /* pinned room, from which a kernel can fetch a slot for another table */
    memory table, pinned;
} single_slot;

/* The launch context covers both parities on the set-up stream. The geometry must outlive the slot. */
quarkd_status single_slot_create(single_slot *, device *, const geometry *, quarkd_error *);
void single_slot_destroy(single_slot *);

void single_slot_write(single_slot *);
void single_slot_publish(single_slot *);

/* Does report_sums and then publishes, in one launch. */
void single_slot_publish_sums(single_slot *, int first);

/* Finishes the reduction in progress and waits for its totals. */
const double *single_slot_sums(single_slot *);
