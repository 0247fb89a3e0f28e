/* Sums over each time slice. Several threads, called lanes, share each of this rank's slices, and each leaves a partial
 * sum. The lanes are then added up on the device, unless they are few, and the ranks on the host. */
#pragma once
#include "lattice/launch_context.h"

typedef struct {
    int rows;        /* the quantities that are summed */
    unsigned lanes;  /* the threads that share one slice */
    memory partials; /* [row][local time][lane] */
    memory totals;   /* [row][local time], pinned, if the device adds the lanes */
} slice_sums;

quarkd_status slice_sums_create(slice_sums *, device *, const geometry *, int rows, quarkd_error *);
void slice_sums_destroy(slice_sums *, device *);

/* Queues the addition of the lanes. */
void slice_sums_fold(const slice_sums *, launch_context *);

/* Call this once the device has added the lanes. It gives the sums of the whole lattice as [row][time], which the
 * caller frees. */
double *slice_sums_collect(const slice_sums *, const launch_context *);

/* Each rank has `width` numbers in each row for each of its time slices. This gives them for all slices, summed over
 * the ranks, and starting from `first_time`. */
void sum_over_ranks(const launch_context *, const double *local, size_t rows, size_t width, int first_time,
                    double *all);
