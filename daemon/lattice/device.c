#include "lattice/device.h"

#include "base/heap.h"

device *device_create(backend *b, comms *c, size_t memory_budget)
{
    device *d = NEW(device);
    d->backend = b;
    d->comms = c;
    d->memory = (pool){.backend = b, .kind = DEVICE_MEMORY, .budget = memory_budget ? memory_budget : b->memory};
    d->pinned = (pool){.backend = b, .kind = PINNED_MEMORY, .budget = (size_t)1 << 30};
    d->tables = (pool){.backend = b, .kind = DEVICE_MEMORY, .budget = (size_t)64 << 20};
    d->setup = b->stream_create(b);
    for (int i = 0; i < TRANSFER_STREAMS; i++) {
        d->inbound[i] = b->stream_create(b);
        d->outbound[i] = b->stream_create(b);
    }
    return d;
}

void device_destroy(device *d)
{
    backend *b = d->backend;
    pool_trim(&d->memory);
    pool_trim(&d->pinned);
    pool_trim(&d->tables);
    b->stream_destroy(b, d->setup);
    for (int i = 0; i < TRANSFER_STREAMS; i++) {
        b->stream_destroy(b, d->inbound[i]);
        b->stream_destroy(b, d->outbound[i]);
    }
    b->destroy(b);
    free(d);
}

quarkd_status device_health(const device *d, quarkd_error *err)
{
    const quarkd_error *fault = &d->backend->fault;
    return fault->status ? fail(err, fault->status, "%s", fault->message) : QUARKD_OK;
}
