/* Nested timers, and the device's time for each launch and copy.
 *
 * While something watches, it stands between the back end and its callers. Otherwise a timer costs one test. A timer in
 * which nothing is queued is not recorded, so that polling leaves no trace. */
#pragma once
#include "backend.h"

enum { MAX_PROFILE_ROWS = 1024 };

typedef struct {
    double calls, host_seconds, device_seconds, bytes;
} tally;

/* A timer's name is its path, such as "batch/iterate/hop". The last row takes all that find no room. */
typedef struct {
    char name[124];
    quarkd_profile_kind kind;
    tally tally;
} profile_row;

typedef struct profile profile;

/* Starts and stops may nest. Timing turns graphs off, but labels alone do not. */
void profile_start(backend *, bool timing);
void profile_stop(backend *, bool timing);

/* Whether a profiler has asked for NVTX ranges, and this build has them. */
bool profile_is_labelled(void);

/* Waits for the device. The rows count from the first start, and keep their places. */
const profile_row *profile_rows(backend *, int *count);

/* Keeps up to so many spans from now on, with their starts counted from now. */
void profile_begin_trace(backend *, trace_span *room, size_t count);
size_t profile_end_trace(backend *, size_t *dropped);

void profile_enter(profile *, const char *name);
void profile_leave(profile *, bool anyway);

static inline void timer_begin(backend *b, const char *name)
{
    if (b->profile)
        profile_enter(b->profile, name);
}

static inline void timer_end(backend *b)
{
    if (b->profile)
        profile_leave(b->profile, false);
}

/* Ends a timer whose time the host has spent waiting. */
static inline void timer_end_wait(backend *b)
{
    if (b->profile)
        profile_leave(b->profile, true);
}

/* These time a whole hop on its stream. Call the second only if the first returns true. */
bool profile_begin_policy(backend *, stream *, event **start);
void profile_end_policy(backend *, stream *, event *start, const char *policy, const launch *);
