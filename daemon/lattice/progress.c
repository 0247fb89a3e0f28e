#include "lattice/progress.h"

#include "base/heap.h"

#include <sched.h>

struct pending_event {
    struct pending_event *next;
    event *event;
};

/* The event that the caller gets is its number on its channel. */
event *progress_add(device_progress *p, int channel_number, event *e)
{
    const int i = channel_number;
    struct pending_event *added = NEW(struct pending_event);
    added->event = e;
    *(p->first[i] ? &p->last[i]->next : &p->first[i]) = added;
    p->last[i] = added;
    return (event *)(uintptr_t)(++p->marked[i] * CHANNELS + (uint64_t)i);
}

bool progress_has_reached(const device_progress *p, const event *e)
{
    return (uintptr_t)e / CHANNELS <= p->agreed.reached[(uintptr_t)e % CHANNELS];
}

static bool pass_event(device_progress *p, backend *b, int i)
{
    struct pending_event *oldest = p->first[i];
    if (!oldest || !b->reached(b, oldest->event))
        return false;
    p->first[i] = oldest->next;
    p->reached[i]++;
    free(oldest);
    return true;
}

bool progress_poll(device_progress *p, backend *b, progress_news *news)
{
    bool further = false;
    news->now = clock_seconds();
    for (int i = 0; i < CHANNELS; i++) {
        while (pass_event(p, b, i))
            continue;
        further |= (news->reached[i] = p->reached[i]) > p->agreed.reached[i];
    }
    return further;
}

static void await_events(device_progress *p, backend *b, const uint64_t *counts)
{
    for (int i = 0; i < CHANNELS; i++)
        while (p->reached[i] < counts[i])
            if (!pass_event(p, b, i))
                sched_yield();
}

void progress_adopt(device_progress *p, backend *b, const progress_news *news)
{
    await_events(p, b, news->reached);
    p->agreed = *news;
}

void progress_destroy(device_progress *p, backend *b)
{
    await_events(p, b, p->marked);
}
