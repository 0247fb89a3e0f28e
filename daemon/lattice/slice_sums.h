/* Sums over each time slice. A kernel leaves a partial sum for each lane of each of this rank's slices. The lanes are
 * then added up on the device, and the ranks on the host. */
#pragma once
#include "lattice/launch_context.h"

typedef struct {
    int rows;        /* the quantities that are summed */
    unsigned lanes;  /* the threads that share one slice */
    memory partials; /* [row][local time][lane] */
    memory totals;   /* [row][local time], pinned */
} slice_sums;

quarkd_status slice_sums_create(slice_sums *, device *, const geometry *, int rows, quarkd_error *);
void slice_sums_destroy(slice_sums *, device *);

/* Queues the addition of the lanes. */
void slice_sums_fold(const slice_sums *, launch_context *);

/* Once the device has done that: the sums of the whole lattice as [row][time], for free(). */
double *slice_sums_collect(const slice_sums *, const launch_context *);

/* Of these rows, each rank has `width` numbers for each of its time slices. Gives them for all slices, summed over the
 * ranks, and starting from `first_time`. */
void sum_over_ranks(const launch_context *, const double *local, size_t rows, size_t width, int first_time,
                    double *all);
