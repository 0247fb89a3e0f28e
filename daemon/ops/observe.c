/* Watches all the sub-grid's work for a while, for a profile or a trace. Cancelling it gives what there is so far. */
#include "engine/profiles.h"
#include "ops/common/operation.h"

typedef struct {
    double seconds;
    size_t spans;
    field_array trace;
} observe_request;

typedef struct {
    double start;
    tally before[MAX_PROFILE_ROWS];
    memory spans;
} observation;

static quarkd_status decode(decoder *d)
{
    const Qd__Observe *m = d->message->observe;
    observe_request *r = d->job->request;
    if (!(m->seconds > 0 && m->seconds <= MAX_OBSERVED_SECONDS) || m->spans > MAX_SPANS || !m->spans != !m->trace)
        return REFUSE(d, "a profile lasts up to %d seconds, and a trace has a buffer for 1 to %d spans",
                      MAX_OBSERVED_SECONDS, MAX_SPANS);
    *r = (observe_request){m->seconds, m->spans};
    if (m->trace)
        TRY(decode_buffer(d, m->trace, m->spans * sizeof(trace_span), "trace", true, &r->trace));
    if (!d->from->is_administrator(d->from))
        return fail(d->err, QUARKD_DENIED, "a profile shows every user's work, so only an administrator may take one");
    return QUARKD_OK;
}

static quarkd_status start(job *j)
{
    engine_context *w = j->context;
    const observe_request *r = j->request;
    device *d = w->device;
    const size_t room = r->spans / (size_t)d->comms->size;
    memory spans = {0};
    if (w->observed)
        return fail(&j->error, QUARKD_BUSY, "a profile or a trace is being taken already; wait for that one");
    if (room)
        TRY(pool_take(&w->store.spill, room * sizeof(trace_span), "the trace", &spans, &j->error));
    observation *o = j->state = NEW(observation);
    o->spans = spans;
    o->start = comms_clock(d->comms);
    w->observed = true;
    profile_start(d->backend, true);
    int count;
    const profile_row *rows = profile_rows(d->backend, &count);
    for (int i = 0; i < count; i++)
        o->before[i] = rows[i].tally;
    profile_begin_trace(d->backend, (trace_span *)spans.data, room);
    return QUARKD_OK;
}

static void gather_spans(comms *c, job *j, profile_summary *summary, trace_span *own, size_t count, size_t dropped,
                         const int *places)
{
    for (size_t i = 0; i < count; i++) {
        own[i].row = (uint32_t)places[own[i].row];
        own[i].rank = (uint16_t)c->rank;
    }
    for (int rank = 0; rank < c->size; rank++) {
        size_t counts[2] = {count, dropped};
        comms_broadcast(c, rank, counts, sizeof counts);
        const size_t bytes = counts[0] * sizeof *own;
        trace_span *to = (trace_span *)((observe_request *)j->request)->trace.data;
        if (bytes && c->rank == j->summary.home && rank == j->summary.home)
            memcpy(to + summary->spans, own, bytes);
        else if (bytes && c->rank == j->summary.home)
            c->ranks->receive(c->ranks, rank, to + summary->spans, bytes);
        else if (bytes && c->rank == rank)
            c->ranks->send(c->ranks, j->summary.home, own, bytes);
        summary->spans += counts[0];
        summary->dropped_spans += counts[1];
    }
}

static step_outcome watch(job *j)
{
    engine_context *w = j->context;
    const observe_request *r = j->request;
    device *d = w->device;
    observation *o = j->state;
    if (!j->cancelled && device_clock(d) - o->start < r->seconds)
        return STEP_WAITS;
    const double seconds = comms_clock(d->comms) - o->start;
    int places[MAX_PROFILE_ROWS] = {0};
    size_t dropped;
    const size_t count = profile_end_trace(d->backend, &dropped);
    profile_summary *summary = j->result = profile_summarise(d, o->before, places);
    summary->seconds = seconds;
    gather_spans(d->comms, j, summary, (trace_span *)o->spans.data, count, dropped, places);
    if (w->profile_base)
        write_profile_files(d, w->profile_directory, w->profile_base);
    profile_stop(d->backend, true);
    if (o->spans.data)
        pool_discard(&w->store.spill, &o->spans);
    free(o);
    w->observed = false;
    return STEP_DONE;
}

static void encode(encoder *e)
{
    profile_summary *s = e->job->result;
    Qd__Profile *m = e->result->profile = MESSAGE(e->arena, profile);
    *m = (Qd__Profile){
        m->base,         s->seconds, (uint32_t)e->comms->size, 0, MESSAGE_LIST(e->arena, s->count), (uint32_t)s->spans,
        s->dropped_spans};
    for (summary_row *r = s->rows; r < s->rows + s->count; r++) {
        const double seconds[] = {r->least.host_seconds,   r->mean.tally.host_seconds,   r->most.host_seconds,
                                  r->least.device_seconds, r->mean.tally.device_seconds, r->most.device_seconds};
        double *kept = memcpy(arena_take(e->arena, sizeof seconds), seconds, sizeof seconds);
        Qd__ProfileRow *row = m->rows[m->n_rows++] = MESSAGE(e->arena, profile_row);
        *row = (Qd__ProfileRow){
            row->base, r->mean.name, r->mean.kind, r->mean.tally.calls, r->mean.tally.bytes, 3, kept, 3, kept + 3};
    }
}

const operation observe_operation = {QD__JOB__KIND_OBSERVE, "profile", sizeof(observe_request), decode,
                                     needs_nothing,         start,     .step = watch,           .encode = encode,
                                     .is_free = true};
