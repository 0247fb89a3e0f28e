/* Captures a sequence as a graph, with its exchanges and its sums over the ranks, and times sequences. All of this is
 * collective. */
#pragma once
#include "lattice/device.h"

/* A zeroed one has not been captured. */
typedef struct {
    graph *graph; /* NULL if the sequence needs the host */
    bool tried;
    unsigned moves; /* of the halo's rooms, whose addresses it holds */
    exchange_counters counted;
} captured_sequence;

/* Says whether the sequence can be replayed on this stream. It captures it, unless that has been done. */
bool device_capture(device *, stream *, sequence *, void *context, captured_sequence *);
void device_replay(device *, stream *, const captured_sequence *);
void device_forget(device *, captured_sequence *);

/* These give the seconds for one run of the sequence, from repeats that take about `duration` in all: on this rank, and
 * on the slowest. */
double device_time_here(device *, stream *, sequence *, void *context, double duration);
double device_time(device *, stream *, sequence *, void *context, double duration);
