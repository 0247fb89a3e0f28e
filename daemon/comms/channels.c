#include "comms/channels.h"

#include "launch_list.h"

#include <string.h>

const char *const transport_names[TRANSPORTS] = {"staged", "gdr", "write", "nvshmem"};

enum { TAGS = 2 };
typedef enum { ARRIVED, AWAITED, SENT, COUNTER_ARRAYS } counter_array;

static size_t counters_offset(const exchanger *x, const halo_channel *ch, counter_array which)
{
    return ch->control + sizeof(channel_header) + (size_t)which * (size_t)x->comms->size * sizeof(long_word[TAGS]);
}

size_t sum_buffers_offset(const exchanger *x, const halo_channel *ch)
{
    return counters_offset(x, ch, COUNTER_ARRAYS);
}

size_t channels_lay_out(exchanger *x, size_t sum_buffer_bytes)
{
    size_t bytes = 0;
    for (halo_channel *ch = x->channels; ch < x->channels + CHANNELS; ch++) {
        ch->control = bytes;
        bytes = aligned(sum_buffers_offset(x, ch) + sum_buffer_bytes);
    }
    return bytes;
}

halo_channel *channel_of(exchanger *x, const stream *s)
{
    halo_channel *ch = x->channels + CHANNELS - 1;
    while (ch > x->channels && ch->stream != s && ch->side != s)
        ch--;
    return ch;
}

bool is_peer(const exchanger *x, int rank)
{
    return x->control.peers[rank] && x->rooms.peers[rank];
}

transport transport_to(const exchanger *x, route r, int rank)
{
    const transport t = is_peer(x, rank) ? r.near : r.far;
    return rank == x->comms->rank && t == TRANSPORT_GDR ? TRANSPORT_WRITE : t;
}

bool route_needs_host(const exchanger *x, route r)
{
    return uses_mpi(r.near) || (!x->peers_everywhere && uses_mpi(r.far));
}

exchange_counters *counters_in_use(exchanger *x)
{
    return x->backend->recording ? &x->recorded : &x->counters;
}

bool channel_has_room(exchanger *x, const halo_channel *ch, size_t bytes)
{
    if (bytes > ch->room && x->backend->recording)
        x->backend->recording->is_incomplete = true;
    else if (bytes > ch->room)
        backend_fail(x->backend, "an exchange of %zu bytes has room for only %zu", bytes, ch->room);
    return bytes <= ch->room;
}

/* ---- Steps ---- */

/* A recorded sequence assumes nothing of the steps before it, so it can be replayed after any. */
static struct double_buffer *find_double_buffer(const exchanger *x, halo_channel *ch, int buffer)
{
    const launch_list *list = x->backend->recording;
    if (list && ch->recording != list->serial) {
        memset(ch->buffers[1], 0, sizeof ch->buffers[1]);
        ch->recording = list->serial;
    }
    return &ch->buffers[list != NULL][buffer];
}

int channel_begin_step(exchanger *x, halo_channel *ch, int buffer, const step_pattern *pattern,
                       const message_pair *messages, int count)
{
    struct double_buffer *l = find_double_buffer(x, ch, buffer);
    if (memcmp(&l->last, pattern, sizeof *pattern) != 0) {
        message_pair empty[MAX_PARTNERS];
        for (int i = 0; i < count; i++) {
            empty[i] = messages[i];
            empty[i].source = empty[i].target = &header_of(x, ch)->empty_message;
            empty[i].bytes = sizeof(long_word);
        }
        channel_meet(x, ch, ch->stream, empty, count, NULL);
        l->last = *pattern;
    }
    return l->turn ^= 1;
}

void channel_forget_steps(halo_channel *ch)
{
    memset(ch->buffers[0], 0, sizeof ch->buffers[0]);
}

void channel_launch(exchanger *x, stream *s, kernel_id kernel, const void *args, size_t items)
{
    x->backend->launch(x->backend, s, &(launch){kernel, PRECISION_DOUBLE, .frame.items = items, .args = args});
}

static long_word *counters_of(const exchanger *x, const halo_channel *ch, int rank, counter_array which)
{
    return (long_word *)(x->control.peers[rank] + counters_offset(x, ch, which));
}

void channel_meet(exchanger *x, halo_channel *ch, stream *s, const message_pair *messages, int count,
                  const group_args *combined)
{
    const int own = x->comms->rank;
    channel_notes *notes = x->notes;
    meeting_args a = {counters_of(x, ch, own, SENT), counters_of(x, ch, own, AWAITED), counters_of(x, ch, own, ARRIVED),
                      .limits = {&notes->pulse, &notes->gave_up, &notes->waited[ch - x->channels],
                                 &header_of(x, ch)->waited, (long_word)x->comms->patience_seconds * 1000000000}};
    nvshmem_put puts[MAX_PARTNERS];
    int put_count = 0;
    for (const message_pair *m = messages; m < messages + count; m++) {
        const int place = TAGS * own + m->tag;
        if (m->out == TRANSPORT_NVSHMEM)
            puts[put_count++] =
                (nvshmem_put){m->target, m->source, m->bytes, counters_of(x, ch, own, ARRIVED) + place, m->to};
        if (!uses_mpi(m->out) || !uses_mpi(m->in))
            a.signals[a.count++] =
                (signal_pair){m->out == TRANSPORT_WRITE ? counters_of(x, ch, m->to, ARRIVED) + place : NULL,
                              uses_mpi(m->out) ? NO_COUNTER : TAGS * m->to + m->tag,
                              uses_mpi(m->in) ? NO_COUNTER : TAGS * m->from + m->tag};
    }
    if (combined)
        a.combined = *combined;
    if (put_count)
        nvshmem_queue(x->nvshmem, x->backend, s, puts, put_count);
    if (a.count)
        channel_launch(x, s, KERNEL_ranks_meet, &a, TEAM_ITEMS);
}

void channels_count_waits(exchanger *x)
{
    long_word total = 0;
    for (int i = 0; x->notes && i < CHANNELS; i++)
        total += ((const volatile long_word *)x->notes->waited)[i];
    x->comms->seconds += 1e-9 * (double)(total - x->waits_counted);
    x->waits_counted = total;
}
