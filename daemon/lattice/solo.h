/* A slot table of one, for work outside a batch: on links, or on a solve's way in and out. */
#pragma once
#include "lattice/lane.h"

typedef struct {
    lane lane;
    slot slot; /* the host's copy, which solo_write sends */
    const slot_report *report;
    memory table, pinned;
} solo;

/* The lane covers both parities on the set-up stream. The geometry must outlive the solo. */
quarkd_status solo_create(solo *, device *, const geometry *, quarkd_error *);
void solo_destroy(solo *);

void solo_write(solo *);
void solo_publish(solo *);

/* Finishes the reduction in progress and waits for its totals. */
const double *solo_sums(solo *);
