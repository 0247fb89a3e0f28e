/* Edits of the slot table. They are kernels, not copies, so that they never queue behind a field on a copy engine. */
#pragma once
#include "prelude.h"

/* An item is a chunk of the slot. */
KERNEL(slot_write, slot_write_args)
{
    chunk c;
    memcpy(&c, (const chunk *)&a->value + at.item, sizeof c);
    memcpy((chunk *)f->slots + at.item, &c, sizeof c);
}

KERNEL(slot_edit, slot_edit_args)
{
    slot *from = &f->slots[a->from];
    if (a->kind == SLOT_STOP) {
        from->krylov.limit = 0;
        return;
    }
    if (a->to != a->from)
        f->slots[a->to] = *from;
    from->gates = 0;
}

/* An item is a slot. */
KERNEL(slot_publish, slot_publish_args)
{
    slot_report report = f->slots[at.item].report;
    report.gates = f->slots[at.item].gates;
    a->reports[at.item] = report;
}

KERNEL(slot_count, slot_count_args)
{
    int open = 0;
    for (int i = 0; i < f->width; i++)
        open += (f->slots[i].gates & f->gate) != 0;
    *a->open = open;
}

SLOT_KERNEL(sums_keep, keep_args)
{
    for (int i = 0; i < f->sums; i++)
        s->report.sum[a->first + i] = sums[i];
    if (a->published) {
        s->report.gates = s->gates;
        *a->published = s->report;
    }
}

/* The entry point leaves the sums in the frame's `totals`, which is all that is wanted here. */
SLOT_KERNEL(sums_offer, no_args)
{
}
