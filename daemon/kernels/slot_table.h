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

/* An item is a chunk of one of the slots. */
KERNEL(slot_gather, slot_gather_args)
{
    const unsigned chunks = sizeof(slot) / sizeof(chunk), item = (unsigned)at.item;
    ((chunk *)f->slots)[item] = ((const chunk *)a->from[item / chunks])[item % chunks];
}

/* An item is a chunk of a slot's vector. */
KERNEL(vector_clear, clear_args)
{
    const unsigned long long number = f->width > 1 ? at.item / a->chunks : 0;
    const chunk zero = {{0, 0, 0, 0}};
    ((chunk *)f->slots[number].vector[a->vector])[at.item - number * a->chunks] = zero;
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
    slot_report *published = a->report_vector ? (slot_report *)s->vector[a->report_vector] : a->published;
    if (published) {
        s->report.gates = s->gates;
        *published = s->report;
    }
}

/* The entry point leaves the sums in the frame's `totals`, which is all that is wanted here. */
SLOT_KERNEL(sums_offer, no_args)
{
}
