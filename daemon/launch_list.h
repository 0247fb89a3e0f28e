/* A sequence of launches, recorded instead of run. A back end compiles, tunes or captures the kernels of such a list.
 *
 * Only launches are recorded. Copies, fills and waits are left out, and so are the steps that the sequence gives to the
 * back end's `run_on_host`. A sequence must therefore change nothing but through the back end. */
#pragma once
#include "backend.h"

struct recorded_launch {
    struct recorded_launch *next;
    launch launch;
    _Alignas(16) char args[];
};

struct launch_list {
    struct recorded_launch *first, **end;
};

void launch_list_record(launch_list *, backend *, sequence *, void *context);
void launch_list_free(launch_list *);

/* Queues the launches on this stream. */
void launch_list_run(const launch_list *, backend *, stream *);
