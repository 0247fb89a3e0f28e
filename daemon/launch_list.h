/* A sequence of launches, recorded instead of run. A back end compiles, tunes or captures the kernels of such a list.
 *
 * Copies, fills and the steps that the sequence gives to the back end's `run_on_host` are left out. A sequence must
 * therefore change nothing but through the back end. */
#pragma once
#include "backend.h"

/* A step is a launch, unless it has a `leader` that its stream follows, or `foreign` work whose context is `args`. */
struct recorded_launch {
    struct recorded_launch *next, *next_step; /* The first skips all but launches. */
    launch launch;
    stream *stream, *leader;
    sequence *foreign;
    bool is_dropped; /* Another launch has taken over its work. */
    _Alignas(16) char args[];
};

struct launch_list {
    struct recorded_launch *first, **end;
    struct recorded_launch *first_step, **steps_end;
    uint64_t serial;
    bool is_incomplete; /* Something has been left out, so running the list would not do what the sequence does. */
};

void launch_list_record(launch_list *, backend *, sequence *, void *context);
void launch_list_free(launch_list *);

/* Queues the steps on the streams that they were recorded for. */
void launch_list_run(const launch_list *, backend *);

/* Calls a function that queues work through another library. A list records it, with a copy of its context. */
void queue_foreign_work(backend *, sequence *, void *context, size_t context_bytes);
