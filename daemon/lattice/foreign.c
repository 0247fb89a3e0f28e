#include "lattice/foreign.h"

typedef struct {
    task task;
    foreign_args args;
} reordering;

static void queue(task *t)
{
    const size_t reals =
        local_sites(&t->lattice) * shape_bytes((spinor_shape){t->lattice.spins, t->lattice.slices}) / sizeof(double);
    launch_over_items(&t->single.context, KERNEL_array_foreign, &((reordering *)t)->args, reals);
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    t->done = true;
    return *((reordering *)t)->args.refused ? fail(err, QUARKD_INVALID, NOT_TEMPORAL) : QUARKD_OK;
}

quarkd_status reorder_create(device *d, const geometry *g, const reorder_request *r, task **created, quarkd_error *err)
{
    static const task_type type = {queue, conclude, .without_slot = true};
    const geometry shaped = with_shape(*g, r->shape);
    const field_layout *l = &r->layout;
    TRY(task_create(&type, sizeof(reordering), d, &shaped, created, err));
    TRY(pool_take(&d->pinned, sizeof(int), "reordering", &(*created)->pinned, err));
    int *refused = (int *)(*created)->pinned.data;
    *refused = 0;
    ((reordering *)*created)->args = (foreign_args){r->own.data,
                                                    (char *)r->buffer.data,
                                                    refused,
                                                    r->outward,
                                                    l->real_bytes == sizeof(float),
                                                    l->even_odd,
                                                    l->links,
                                                    l->link_phases,
                                                    l->x_first,
                                                    l->temporal,
                                                    l->first_parity,
                                                    l->only_parity,
                                                    l->flips,
                                                    l->part,
                                                    l->parity,
                                                    l->site,
                                                    l->row,
                                                    l->column,
                                                    l->imaginary,
                                                    l->tolerance};
    return QUARKD_OK;
}
