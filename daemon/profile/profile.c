#include "profile/profile.h"

#include "base/heap.h"

#include <string.h>
#include <xxhash.h>

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define HAS_NVTX true
#else
#define HAS_NVTX false
#define nvtxRangePushA(name) (void)0
#define nvtxRangePop() (void)0
#endif

enum { MAX_DEPTH = 16, MAX_PENDING = 4096, MAX_TRACKS = 64, BUCKETS = 4 * MAX_PROFILE_ROWS, NO_ROW = -1 };

/* Work that the device may not have finished. */
typedef struct {
    event *start, *end;
    int row, timer, track;
    double slot_bytes, shared_bytes;
} pending;

struct profile {
    backend *backend;
    backend real; /* for its functions */
    int users, timers;
    bool suspended;

    profile_row rows[MAX_PROFILE_ROWS];
    int parents[MAX_PROFILE_ROWS], row_count;
    int buckets[BUCKETS]; /* a row, plus 1 */

    struct scope {
        const char *name;
        double start;
        int row;
    } stack[MAX_DEPTH];
    int depth;

    pending pending[MAX_PENDING];
    int *open_slots; /* pinned: one for each of those */
    unsigned queued, retired;
    stream *tracks[MAX_TRACKS];
    int track_count;

    trace_span *spans;
    size_t span_count, span_room;
    double trace_start;
};

static int find_row(profile *p, quarkd_profile_kind kind, const char *name, int parent)
{
    size_t bucket = XXH3_64bits_withSeed(name, strlen(name), kind) % BUCKETS;
    for (int row; (row = p->buckets[bucket] - 1) >= 0; bucket = (bucket + 1) % BUCKETS)
        if (p->rows[row].kind == kind && strcmp(p->rows[row].name, name) == 0)
            return row;
    if (p->row_count == MAX_PROFILE_ROWS)
        return MAX_PROFILE_ROWS - 1;
    const bool last = p->row_count == MAX_PROFILE_ROWS - 1;
    profile_row *row = &p->rows[p->row_count];
    row->kind = last ? QUARKD_KERNEL_ROW : kind;
    snprintf(row->name, sizeof row->name, "%s", last ? "others" : name);
    p->parents[p->row_count] = last ? NO_ROW : parent;
    p->buckets[bucket] = p->row_count + 1;
    return p->row_count++;
}

static void add_span(profile *p, int row, int track, double start, double seconds)
{
    if (p->spans && p->span_count++ < p->span_room)
        p->spans[p->span_count - 1] = (trace_span){start - p->trace_start, seconds, (uint32_t)row, (uint16_t)track};
}

/* ---- Timers ---- */

void profile_enter(profile *p, const char *name)
{
    if (p->depth++ < MAX_DEPTH)
        p->stack[p->depth - 1] = (struct scope){name, clock_seconds(), NO_ROW};
}

/* Returns the row of the innermost timer. */
static int activate(profile *p)
{
    int parent = NO_ROW;
    for (struct scope *s = p->stack; s < p->stack + p->depth && s < p->stack + MAX_DEPTH; parent = s++->row) {
        if (s->row != NO_ROW)
            continue;
        char path[sizeof p->rows->name];
        snprintf(path, sizeof path, "%.100s%s%.20s", parent < 0 ? "" : p->rows[parent].name, parent < 0 ? "" : "/",
                 s->name);
        s->row = find_row(p, QUARKD_TIMER_ROW, path, parent);
        nvtxRangePushA(s->name);
    }
    return parent;
}

/* A timer that began before the profile did is ignored. */
void profile_leave(profile *p, bool anyway)
{
    if (anyway)
        activate(p);
    if (!p->depth || --p->depth >= MAX_DEPTH || p->stack[p->depth].row == NO_ROW)
        return;
    const struct scope *s = &p->stack[p->depth];
    const double seconds = clock_seconds() - s->start;
    nvtxRangePop();
    p->rows[s->row].tally.calls++;
    p->rows[s->row].tally.host_seconds += seconds;
    add_span(p, s->row, 0, s->start, seconds);
}

/* ---- The device's time ---- */

static bool retire(profile *p, bool wait)
{
    const pending *w = &p->pending[p->retired % MAX_PENDING];
    double start, seconds;
    if (p->retired == p->queued || !p->backend->read_stamps(p->backend, w->start, w->end, wait, &start, &seconds))
        return false;
    const int open = w->slot_bytes ? p->open_slots[p->retired % MAX_PENDING] : 1;
    tally *t = &p->rows[w->row].tally;
    t->calls++;
    t->device_seconds += seconds;
    t->bytes += open ? open * w->slot_bytes + w->shared_bytes : 0;
    for (int timer = w->timer; timer != NO_ROW; timer = p->parents[timer])
        p->rows[timer].tally.device_seconds += seconds;
    if (p->rows[w->row].kind != QUARKD_POLICY_ROW)
        add_span(p, w->row, w->track, start, seconds);
    p->retired++;
    return true;
}

/* Says whether work is being timed, and if so makes room to record one more piece. */
static bool is_timed(profile *p)
{
    if (!p->timers || p->suspended)
        return false;
    while (retire(p, p->queued - p->retired >= MAX_PENDING - 1))
        continue;
    return true;
}

static int track_of(profile *p, stream *s)
{
    int track = 0;
    while (track < p->track_count && p->tracks[track] != s)
        track++;
    if (track == p->track_count && track < MAX_TRACKS)
        p->tracks[p->track_count++] = s;
    return 1 + track;
}

static void add_pending(profile *p, stream *s, pending w)
{
    w.end = p->backend->stamp(p->backend, s);
    w.track = track_of(p, s);
    p->pending[p->queued++ % MAX_PENDING] = w;
}

static int row_of_launch(profile *p, quarkd_profile_kind kind, const char *what, const launch *l)
{
    static const char *const regions[] = {"", " interior", " exterior"};
    const int *n = l->frame.lattice.global, domain = kernel_table[l->kernel].domain;
    char name[sizeof p->rows->name];
    snprintf(name, sizeof name, "%s%s %s %dx%dx%dx%d", what, regions[launch_region(l)], precision_names[l->precision],
             n[0], n[1], n[2], n[3]);
    return find_row(p, kind, domain == OVER_ITEMS || domain == OVER_WORKERS || domain == OVER_SLOTS ? what : name,
                    NO_ROW);
}

/* Only the device knows which slots are frozen, and those move no bytes. */
static void count_open_slots(profile *p, stream *s, const launch *l)
{
    const slot_count_args args = {&p->open_slots[p->queued % MAX_PENDING]};
    const frame *f = &l->frame;
    const launch k = {KERNEL_slot_count,
                      PRECISION_DOUBLE,
                      {f->lattice, .slots = f->slots, .items = 1, .width = f->width, f->gate},
                      &args};
    p->real.launch(p->backend, s, &k);
}

static unsigned watch_launch(backend *b, stream *s, const launch *l)
{
    profile *p = b->profile;
    const int timer = activate(p);
    if (!is_timed(p))
        return p->real.launch(b, s, l);
    pending w = {.row = row_of_launch(p, QUARKD_KERNEL_ROW, kernel_table[l->kernel].name, l), timer};
    if (l->slot_bytes && p->open_slots) {
        w.slot_bytes = l->slot_bytes;
        w.shared_bytes = l->shared_bytes;
        count_open_slots(p, s, l);
    }
    w.start = b->stamp(b, s);
    const unsigned blocks = p->real.launch(b, s, l);
    add_pending(p, s, w);
    return blocks;
}

static void watch_copy(backend *b, stream *s, void *to, const void *from, size_t bytes)
{
    profile *p = b->profile;
    const int timer = activate(p);
    const bool timed = is_timed(p);
    event *start = timed ? b->stamp(b, s) : NULL;
    p->real.copy(b, s, to, from, bytes);
    if (timed)
        add_pending(p, s,
                    (pending){start, .row = find_row(p, QUARKD_KERNEL_ROW, "copy", NO_ROW), timer,
                              .shared_bytes = (double)bytes});
}

static void watch_replay(backend *b, stream *s, graph *g)
{
    activate(b->profile);
    b->profile->real.replay(b, s, g);
}

/* The back end's `time` has its own clock and may capture the sequence, so the profile stands aside. */
static double watch_time(backend *b, stream *s, sequence *run, void *context, double duration)
{
    profile *p = b->profile;
    p->suspended = true;
    const double seconds = p->real.time(b, s, run, context, duration);
    p->suspended = false;
    return seconds;
}

bool profile_begin_policy(backend *b, stream *s, event **start)
{
    if (!b->profile || !is_timed(b->profile))
        return false;
    *start = b->stamp(b, s);
    return true;
}

void profile_end_policy(backend *b, stream *s, event *start, const char *policy, const launch *l)
{
    add_pending(b->profile, s,
                (pending){start, .row = row_of_launch(b->profile, QUARKD_POLICY_ROW, policy, l), NO_ROW});
}

/* ---- Watching ---- */

bool profile_is_labelled(void)
{
    return HAS_NVTX && getenv("NVTX_INJECTION64_PATH");
}

void profile_start(backend *b, bool timing)
{
    if (!b->profile) {
        profile *p = NEW(profile);
        p->backend = b;
        p->real = *b;
        p->open_slots = b->allocate(b, PINNED_MEMORY, sizeof(int[MAX_PENDING]));
        b->profile = p;
        b->launch = watch_launch;
        b->copy = watch_copy;
        b->replay = watch_replay;
        b->time = watch_time;
    }
    b->profile->users++;
    if ((b->profile->timers += timing))
        b->capture = NULL;
}

const profile_row *profile_rows(backend *b, int *count)
{
    while (retire(b->profile, true))
        continue;
    *count = b->profile->row_count;
    return b->profile->rows;
}

void profile_stop(backend *b, bool timing)
{
    profile *p = b->profile;
    profile_rows(b, &(int){0});
    if (!(p->timers -= timing))
        b->capture = p->real.capture;
    if (--p->users)
        return;
    b->launch = p->real.launch;
    b->copy = p->real.copy;
    b->replay = p->real.replay;
    b->time = p->real.time;
    b->profile = NULL;
    if (p->open_slots)
        b->release(b, PINNED_MEMORY, p->open_slots);
    free(p);
}

void profile_begin_trace(backend *b, trace_span *room, size_t count)
{
    profile *p = b->profile;
    profile_rows(b, &(int){0});
    p->spans = room;
    p->span_room = count;
    p->span_count = 0;
    p->trace_start = clock_seconds();
}

size_t profile_end_trace(backend *b, size_t *dropped)
{
    profile *p = b->profile;
    profile_rows(b, &(int){0});
    p->spans = NULL;
    *dropped = p->span_count > p->span_room ? p->span_count - p->span_room : 0;
    return p->span_count - *dropped;
}
