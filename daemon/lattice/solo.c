#include "lattice/solo.h"

enum { TABLE_BYTES = (sizeof(slot) + 511) / 512 * 512 };

quarkd_status solo_create(solo *s, device *d, const geometry *g, quarkd_error *err)
{
    *s = (solo){
        .lane = {
            .device = d, .stream = d->setup, .lattice = g, .width = 1, .gate = GATE_OPEN, .parity = BOTH_PARITIES}};
    quarkd_status status = pool_take(&d->memory, TABLE_BYTES + partials_bytes(g), "a reduction", &s->table, err);
    if (!status)
        status = pool_take(&d->pinned, sizeof(slot_report), "a reduction", &s->pinned, err);
    if (status) {
        solo_destroy(s);
        return status;
    }
    s->lane.slots = (slot *)s->table.data;
    s->report = (slot_report *)s->pinned.data;
    s->slot = (slot){.gates = GATE_OPEN, .partials = (double *)(s->table.data + TABLE_BYTES), .report.scale = 1};
    return QUARKD_OK;
}

void solo_destroy(solo *s)
{
    if (!s->lane.device)
        return;
    pool_give(&s->lane.device->memory, &s->table);
    pool_give(&s->lane.device->pinned, &s->pinned);
}

void solo_write(solo *s)
{
    lane_write_slot(&s->lane, 0, &s->slot);
}

void solo_publish(solo *s)
{
    lane_publish(&s->lane, (slot_report *)s->pinned.data);
}

const double *solo_sums(solo *s)
{
    backend *b = s->lane.device->backend;
    lane_keep_sums(&s->lane, 0);
    solo_publish(s);
    b->finish(b, s->lane.stream);
    return s->report->sum;
}
