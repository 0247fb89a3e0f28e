/* Inner products of two lists of fields on each time slice, at many momenta. Every correlator is made of these. */
#pragma once
#include "measure/field_lists.h"

/* What it points at must outlast the task, except for the matrices. Lists that are the same are staged once. */
typedef struct {
    const field_list *first, *second;
    bool open_spins;
    int summed;
    const int *origin;
    int momentum_count;
    const short (*momenta)[3];
    /* A channel is a weighted sum of the pairs of rows. Without values here, it is one pair. */
    dense_matrices weights;
    /* With a partner, the conjugate of its diquark with the first list takes that list's place. It needs weights. */
    const field_list *partner;
    dense_matrices tensor;
    /* It gets [momentum][channel][time from the origin's], complex. Only one rank need have it. */
    double *values;
    bool keeps_values; /* The results go to the task's own values instead. */
    /* Unless it is NULL, this is called with the context once all the results are there. */
    void (*finish)(task *, const void *context);
    const void *context;
} products_plan;

quarkd_status products_create(device *, const geometry *, const products_plan *, task **, quarkd_error *);
