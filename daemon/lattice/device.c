#include "lattice/device.h"

#include "base/heap.h"
#include "base/log.h"
#include "base/resources.h"
#include "lattice/split_hop.h"
#include "launch_list.h"

#include <math.h>

#include <string.h>

enum { CHUNK_BYTES = 4 << 20 };

/* Passes the tuner's new choices to the other ranks, and returns true if there were any. */
static bool share_tuning(device *d)
{
    backend *b = d->backend;
    if (d->comms->size == 1)
        return false;
    char *news = d->comms->rank == d->tuning_rank ? b->tuning_news(b) : NULL;
    size_t bytes = news ? strlen(news) + 1 : 0;
    comms_broadcast(d->comms, d->tuning_rank, &bytes, sizeof bytes);
    if (!bytes)
        return false;
    news = news ? news : allocate(bytes, 1);
    comms_broadcast(d->comms, d->tuning_rank, news, bytes);
    if (d->comms->rank != d->tuning_rank)
        b->adopt_tuning(b, news);
    free(news);
    return true;
}

quarkd_status device_create(backend *b, comms *c, const device_settings *s, device **created, quarkd_error *err)
{
    device *d = NEW(device);
    *d = (device){.backend = b,
                  .comms = c,
                  /* The engine waits for this stream, so it goes before the batches. Halos go before it. */
                  .setup = b->stream_create(b, c->size == 1 && !c->partition),
                  .partitioned = c->size > 1 || c->partition,
                  .tuning = s->tuning,
                  .reorder_on_host = s->switches.reorder_on_host,
                  .tuning_rank = s->tuning_rank};
    c->fault = &b->fault;
    pool_init(&d->memory, b, c, d->setup, DEVICE_MEMORY, s->memory_budget ? s->memory_budget : b->memory);
    const size_t usual_pinned = (size_t)fmin(0x1p33, (double)usable_memory("") / 6 / c->local_count);
    pool_init(&d->pinned, b, c, d->setup, PINNED_MEMORY, s->pinned_budget ? s->pinned_budget : usual_pinned);
    pool_init(&d->tables, b, c, d->setup, DEVICE_MEMORY, (size_t)512 << 20);
    d->memory.bypassed = d->tables.bypassed = s->switches.no_device_pool;
    d->pinned.bypassed = s->switches.no_pinned_pool;
    d->halo = (halo){s->halo, &d->memory, &d->pinned, &d->tables, .exchanger = {c, b}};
    quarkd_status status = d->partitioned ? halo_open(&d->halo, d->setup, err) : QUARKD_OK;
    const halo_channel *channels = d->halo.exchanger.channels;
    for (int i = 0; i < TRANSFER_STREAMS; i++) {
        d->inbound[i] = d->partitioned ? channels[CHANNEL_INBOUND].stream : device_take_stream(d);
        d->outbound[i] = d->partitioned ? channels[CHANNEL_OUTBOUND].stream : device_take_stream(d);
    }
    comms_broadcast(c, 0, &b->bandwidth, sizeof b->bandwidth);
    share_tuning(d);
    if (!status)
        status = pool_take(&d->pinned, CHUNK_BYTES, "the daemon", &d->chunk, err);
    if (!status)
        status = pool_take(&d->tables, sizeof(slot[2][TRANSFER_STREAMS][MAX_GATHERED]), "the daemon",
                           &d->transit_tables, err);
    if (status)
        device_destroy(d);
    else
        *created = d;
    return status;
}

void device_destroy(device *d)
{
    backend *b = d->backend;
    progress_destroy(&d->progress, b);
    halo_close(&d->halo);
    key_set_free(&d->compiled);
    pool_give(&d->pinned, &d->chunk);
    pool_give(&d->tables, &d->transit_tables);
    pool_trim(&d->memory);
    pool_trim(&d->pinned);
    pool_trim(&d->tables);
    for (int i = 0; i < TRANSFER_STREAMS; i++) {
        device_give_stream(d, d->inbound[i]);
        device_give_stream(d, d->outbound[i]);
    }
    while (d->idle_stream_count)
        b->stream_destroy(b, d->idle_streams[--d->idle_stream_count]);
    b->stream_destroy(b, d->setup);
    d->comms->fault = NULL;
    b->destroy(b);
    free(d);
}

quarkd_status device_health(const device *d, quarkd_error *err)
{
    const quarkd_error *fault = &d->backend->fault;
    return fault->status ? fail(err, fault->status, "%s", fault->message) : QUARKD_OK;
}

stream *device_take_stream(device *d)
{
    if (d->idle_stream_count)
        return d->idle_streams[--d->idle_stream_count];
    return d->partitioned ? d->setup : d->backend->stream_create(d->backend, false);
}

void device_give_stream(device *d, stream *s)
{
    if (!d->partitioned && d->idle_stream_count < IDLE_STREAMS)
        d->idle_streams[d->idle_stream_count++] = s;
    else if (!d->partitioned)
        d->backend->stream_destroy(d->backend, s);
}

event *device_mark(device *d, stream *s)
{
    event *e = d->backend->mark(d->backend, s);
    return d->comms->size == 1 ? e : progress_add(&d->progress, channel_number_of(&d->halo.exchanger, s), e);
}

bool device_reached(device *d, event *e)
{
    return d->comms->size == 1 ? d->backend->reached(d->backend, e) : progress_has_reached(&d->progress, e);
}

double device_clock(const device *d)
{
    return d->comms->size == 1 ? clock_seconds() : d->progress.agreed.now;
}

bool device_prepare(device *d, preparation level, sequence *run, void *context)
{
    launch_list list;
    launch_list_record(&list, d->backend, run, context);
    bool changed = false;
    d->backend->uncompiled.status = QUARKD_OK;
    for (const struct recorded_launch *r = list.first; r && level == PREPARE_TUNE; r = r->next)
        changed |= split_hop_tune(d, &r->launch);
    const bool done = !changed && d->backend->prepare(d->backend, level, &list);
    launch_list_free(&list);
    const bool news = level == PREPARE_TUNE && share_tuning(d);
    enum { FAILED, UNFINISHED, FINISHED };
    quarkd_error *cause = &d->backend->uncompiled;
    const int worst = comms_least(d->comms, cause->status ? FAILED : done && !news ? FINISHED : UNFINISHED);
    if (worst == FAILED)
        comms_agree(d->comms, cause->status, cause);
    return worst == FINISHED;
}

quarkd_status device_take_compile_failure(device *d, quarkd_error *err)
{
    const quarkd_status status = d->backend->uncompiled.status;
    if (status) {
        log_warning("%s", d->backend->uncompiled.message);
        *err = d->backend->uncompiled;
    }
    d->backend->uncompiled.status = QUARKD_OK;
    return status;
}

bool device_compile_once(device *d, preparation level, uint64_t key, sequence *run, void *context)
{
    if (key_set_has(&d->compiled, key))
        return true;
    const bool done = device_prepare(d, level, run, context);
    if (done)
        key_set_add(&d->compiled, key);
    return done;
}
