#include "comms/combine.h"

#include "base/heap.h"
#include "profile/profile.h"

#include <string.h>

/* A merge moves much more than a sum, so it has smaller groups and more steps. */
enum { MERGE_GROUP = 4, SUM_ROW_BYTES = sizeof(double[MAX_WIDTH * MAX_SUMS]) };

typedef struct {
    int steps, largest;
} step_count;

static step_count count_steps(int ranks, int usual)
{
    step_count n = {0};
    for (int members; ranks > 1; ranks /= members, n.steps++)
        n.largest = (members = group_size(ranks, usual)) > n.largest ? members : n.largest;
    return n;
}

static bool fits_the_buffers(const comms *c)
{
    const step_count n = count_steps(c->size, SUM_GROUP);
    return n.steps <= MAX_SUM_STEPS && n.largest <= MAX_PARTNERS + 1;
}

static size_t sum_set_bytes(const comms *c)
{
    return (size_t)count_steps(c->size, SUM_GROUP).largest * SUM_ROW_BYTES;
}

size_t sum_buffer_bytes(const comms *c)
{
    return fits_the_buffers(c) ? 2 * (size_t)count_steps(c->size, SUM_GROUP).steps * sum_set_bytes(c) : 0;
}

bool combines_on_device(const exchanger *x, route r)
{
    return !route_needs_host(x, r) && fits_the_buffers(x->comms);
}

/* ---- One step ---- */

typedef struct {
    halo_channel *channel;
    step_pattern pattern;
    int stride; /* The places of a group's members lie so far apart. */
    message_pair partners[MAX_PARTNERS];
    group_args args;
} group_step;

static void find_partners(const exchanger *x, group_step *s)
{
    const comms *c = x->comms;
    const int *sides = s->pattern.sides, place = grid_place(c->grid.order, sides, c->rank);
    message_pair *next = s->partners;
    s->args.own = place / s->stride % s->args.members;
    for (int member = 0; member < s->args.members; member++) {
        const int rank = grid_rank_at(c->grid.order, sides, place + (member - s->args.own) * s->stride);
        const transport t = transport_to(x, s->pattern.route, rank);
        if (member != s->args.own)
            *next++ = (message_pair){
                rank, rank, 0, t, t, .source = s->args.values, .bytes = s->args.words * sizeof(long_word)};
    }
}

/* The double buffer's two sets start at `first` in this memory. */
static void choose_set(exchanger *x, group_step *s, int buffer, const peer_memory *m, size_t first, size_t set_bytes)
{
    const int count = s->args.members - 1;
    const size_t inbox =
        first + set_bytes * (size_t)channel_begin_step(x, s->channel, buffer, &s->pattern, s->partners, count);
    const size_t row = inbox + (size_t)s->args.own * s->args.words * sizeof(long_word);
    s->args.inbox = (const long_word *)(m->own + inbox);
    for (int i = 0; i < count; i++) {
        message_pair *p = &s->partners[i];
        p->target = m->own + row;
        s->args.outboxes[i] = p->out == TRANSPORT_WRITE ? (long_word *)(m->peers[p->to] + row) : NULL;
    }
}

/* ---- Sums ---- */

double *sum_buffer(exchanger *x, stream *s)
{
    const halo_channel *ch = channel_of(x, s);
    return combines_on_device(x, x->sum_route) ? (double *)header_of(x, ch)->totals
                                               : x->notes->totals[ch - x->channels];
}

typedef struct {
    exchanger *exchanger;
    stream *stream;
    void *values;
    size_t count;
    const int *sides;
} host_step;

static void sum_on_host(void *context)
{
    const host_step *step = context;
    backend *b = step->exchanger->backend;
    b->finish(b, step->stream);
    timer_begin(b, "all-reduce");
    comms_sum(step->exchanger->comms, step->sides, step->values, (int)step->count);
    timer_end_wait(b);
}

void ranks_sum(exchanger *x, stream *on, const geometry *g, int count)
{
    const comms *c = x->comms;
    group_step s = {channel_of(x, on),
                    {.route = x->sum_route},
                    1,
                    .args = {(long_word *)sum_buffer(x, on), .words = (size_t)count, .adds = true}};
    process_grid(g, s.pattern.sides);
    if (count_sites(s.pattern.sides) != (size_t)c->size) /* Every rank holds the whole of this lattice. */
        memcpy(s.pattern.sides, (int[4]){c->size, 1, 1, 1}, sizeof s.pattern.sides);
    counters_in_use(x)->all_reduces++;
    if (!combines_on_device(x, x->sum_route)) {
        x->backend->run_on_host(x->backend, sum_on_host,
                                &(host_step){x, on, s.args.values, s.args.words, s.pattern.sides});
        return;
    }
    timer_begin(x->backend, "all-reduce");
    for (int buffer = 0; s.stride < c->size; buffer++, s.stride *= s.args.members) {
        s.args.members = group_size(c->size / s.stride, SUM_GROUP);
        find_partners(x, &s);
        choose_set(x, &s, buffer, &x->control, sum_buffers_offset(x, s.channel) + 2 * (size_t)buffer * sum_set_bytes(c),
                   sum_set_bytes(c));
        channel_meet(x, s.channel, on, s.partners, s.args.members - 1, &s.args);
    }
    timer_end(x->backend);
}

/* ---- Merges ---- */

size_t merge_room(const comms *c, size_t bytes)
{
    return (size_t)count_steps(c->size, MERGE_GROUP).largest * bytes;
}

void *merge_buffer(exchanger *x, stream *s, size_t bytes)
{
    const halo_channel *ch = channel_of(x, s);
    return channel_has_room(x, ch, merge_room(x->comms, bytes)) ? outbox(x, ch) : NULL;
}

static void merge_on_host(void *context)
{
    const host_step *step = context;
    backend *b = step->exchanger->backend;
    void *copy = allocate(1, step->count);
    b->copy(b, step->stream, copy, step->values, step->count);
    b->finish(b, step->stream);
    comms_merge(step->exchanger->comms, copy, step->count);
    b->copy(b, step->stream, step->values, copy, step->count);
    b->finish(b, step->stream);
    free(copy);
}

void ranks_merge(exchanger *x, stream *on, void *array, size_t bytes)
{
    const comms *c = x->comms;
    halo_channel *ch = channel_of(x, on);
    if ((array && array != merge_buffer(x, on, 0)) || !combines_on_device(x, x->sum_route)) {
        x->backend->run_on_host(x->backend, merge_on_host, &(host_step){x, on, array, bytes});
        return;
    }
    group_step s = {
        ch, {{c->size, 1, 1, 1}, .route = x->sum_route}, 1, .args = {array, .words = bytes / sizeof(long_word)}};
    for (; s.stride < c->size; s.stride *= s.args.members) {
        s.args.members = group_size(c->size / s.stride, MERGE_GROUP);
        s.pattern.kind = -s.stride;
        find_partners(x, &s);
        choose_set(x, &s, ROOM_BUFFERS, &x->rooms, ch->rooms, ch->room);
        channel_launch(x, on, KERNEL_ranks_spread, &s.args, s.args.words);
        channel_meet(x, ch, on, s.partners, s.args.members - 1, NULL);
        channel_launch(x, on, KERNEL_ranks_fold, &s.args, s.args.words);
    }
}
