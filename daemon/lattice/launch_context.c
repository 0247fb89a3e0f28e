#include "lattice/launch_context.h"

#include "lattice/early_packing.h"

launch launch_of(const launch_context *l, kernel_id kernel, int precision, const void *args)
{
    return (launch){
        .kernel = kernel,
        .precision = precision,
        .frame = {.lattice = *l->lattice,
                  .slots = l->slots,
                  .width = l->width,
                  .gate = l->gate,
                  .parity = l->parity,
                  .sites = l->lattice->half},
        .args = args,
        .model = l->model,
        .sparse = l->sparse,
    };
}

void launch_operand(launch *k, int position, int vector, int precision)
{
    k->frame.operand[position] = vector;
    k->operand_bytes[position] = vector_bytes(&k->frame.lattice, k->frame.parity, precision);
}

void launch_option(launch *k, int position, int value)
{
    k->frame.options &= ~((unsigned long long)OPTION_MASK << OPTION_BITS * position);
    k->frame.options |= (unsigned long long)value << OPTION_BITS * position;
}

void launch_queue(launch_context *l, launch *k)
{
    backend *b = l->device->backend;
    launch_option(k, OPTION_MAY_PACK, may_pack_early(k));
    k->frame.partials = l->partials;
    k->frame.backwards = l->backwards;
    l->backwards = !l->backwards;
    unsigned blocks = b->launch(b, l->stream, k);
    if (k->frame.sums) {
        l->partials += blocks;
        l->sums = k->frame.sums;
    }
}

void launch_over_items(launch_context *l, kernel_id kernel, const void *args, size_t items)
{
    launch k = launch_of(l, kernel, kernel_table[kernel].precision, args);
    k.frame.items = items;
    launch_queue(l, &k);
}

static void run_slot_kernel(launch_context *l, kernel_id kernel, const void *args)
{
    backend *b = l->device->backend;
    launch k = launch_of(l, kernel, PRECISION_DOUBLE, args);
    k.frame.partials = l->partials;
    k.frame.sums = l->sums;
    k.frame.totals = l->device->comms->size > 1 ? sum_buffer(&l->device->halo.exchanger, l->stream) : NULL;
    b->launch(b, l->stream, &k);
    l->partials = 0;
}

void launch_reduction(launch_context *l, kernel_id kernel, const void *args)
{
    device *d = l->device;
    if (d->comms->size > 1) {
        run_slot_kernel(l, KERNEL_sums_offer, NULL);
        ranks_sum(&d->halo.exchanger, l->stream, l->lattice, l->width * l->sums);
    }
    run_slot_kernel(l, kernel, args);
}

void report_sums(launch_context *l, int first)
{
    launch_reduction(l, KERNEL_sums_keep, &(keep_args){first});
}

void slot_table_write(launch_context *l, int index, const slot *value)
{
    launch_context one = *l;
    one.slots = l->slots ? l->slots + index : NULL; /* a context that is only recorded has no table */
    launch_over_items(&one, KERNEL_slot_write, &(slot_write_args){*value}, sizeof(slot) / 16);
}

void slot_table_edit(launch_context *l, slot_edit_kind kind, int from, int to)
{
    launch_over_items(l, KERNEL_slot_edit, &(slot_edit_args){kind, from, to}, 1);
}

void publish_reports(launch_context *l, slot_report *reports)
{
    launch_over_items(l, KERNEL_slot_publish, &(slot_publish_args){reports}, (size_t)l->width);
}
