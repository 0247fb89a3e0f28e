#include "lattice/single_slot.h"

enum { TABLE_BYTES = (sizeof(slot) + 511) / 512 * 512 };

typedef struct {
    slot_report report;
    slot outgoing;
} pinned_part;

quarkd_status single_slot_create(single_slot *s, device *d, const geometry *g, quarkd_error *err)
{
    *s = (single_slot){
        .context = {
            .device = d, .stream = d->setup, .lattice = g, .width = 1, .gate = GATE_OPEN, .parity = BOTH_PARITIES}};
    quarkd_status status = pool_take(&d->memory, TABLE_BYTES + partials_bytes(g), "a reduction", &s->table, err);
    if (!status)
        status = pool_take(&d->pinned, sizeof(pinned_part), "a reduction", &s->pinned, err);
    if (status) {
        single_slot_destroy(s);
        return status;
    }
    s->context.slots = (slot *)s->table.data;
    s->report = &((pinned_part *)s->pinned.data)->report;
    s->outgoing = &((pinned_part *)s->pinned.data)->outgoing;
    s->slot = (slot){.gates = GATE_OPEN, .partials = (double *)(s->table.data + TABLE_BYTES), .report.scale = 1};
    return QUARKD_OK;
}

void single_slot_destroy(single_slot *s)
{
    if (!s->context.device)
        return;
    pool_give(&s->context.device->memory, &s->table);
    pool_give(&s->context.device->pinned, &s->pinned);
}

void single_slot_write(single_slot *s)
{
    slot_table_write(&s->context, 0, &s->slot);
}

void single_slot_publish(single_slot *s)
{
    publish_reports(&s->context, (slot_report *)s->pinned.data);
}

void single_slot_publish_sums(single_slot *s, int first)
{
    launch_reduction(&s->context, KERNEL_sums_keep, &(keep_args){first, (slot_report *)s->pinned.data});
}

const double *single_slot_sums(single_slot *s)
{
    backend *b = s->context.device->backend;
    single_slot_publish_sums(s, 0);
    b->finish(b, s->context.stream);
    return s->report->sum;
}
