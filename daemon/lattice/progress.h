/* Gives all ranks the same view of how far their devices have got.
 *
 * Their engines must take the same steps, so an event counts as reached only once rank 0 has announced it at the start
 * of a turn. The other ranks then wait for their own. That is soon, since the ranks have met within the work. */
#pragma once
#include "comms/channels.h"

typedef struct {
    double now;                 /* rank 0's clock */
    uint64_t reached[CHANNELS]; /* how many events, since the start */
} progress_news;

/* A zeroed one has no events. */
typedef struct {
    struct pending_event *first[CHANNELS], *last[CHANNELS];
    uint64_t marked[CHANNELS], reached[CHANNELS];
    progress_news agreed;
} device_progress;

void progress_destroy(device_progress *, backend *);

/* Takes over an event of the back end, and gives one that only `progress_has_reached` understands. */
event *progress_add(device_progress *, int channel_number, event *);
bool progress_has_reached(const device_progress *, const event *);

/* Rank 0 looks at its device, and says whether it has got further than the ranks have agreed. */
bool progress_poll(device_progress *, backend *, progress_news *);
void progress_adopt(device_progress *, backend *, const progress_news *);
