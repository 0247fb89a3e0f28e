#include "solvers/apply.h"

#include "base/heap.h"
#include "lattice/algebra.h"
#include "lattice/host_order.h"
#include "solvers/strategy.h"

enum { WIDE, IN, OUT, MIDDLE, TEMPORARY0, TEMPORARY1, VECTORS };

struct apply {
    apply_request request;
    geometry lattice;
    product matrix;
    single_slot single;
    dirac_operator op;
    memory staging, vectors;
    bool queued;
    event *done;
};

static quarkd_status set_up(apply *a, gauge_field *u, quarkd_error *err)
{
    const apply_request *r = &a->request;
    const int precision = precision_from_code(r->precision), parity = system_parity(&r->system);
    device *d = u->device;
    a->lattice = operator_lattice(u, &r->system.action);
    TRY(single_slot_create(&a->single, d, &a->lattice, err));
    a->single.context.parity = parity;
    a->single.context.stream = d->inbound[d->turn++ % TRANSFER_STREAMS];
    a->single.slot.shift = slot_shift(&r->system);
    a->matrix = system_product(&r->system);
    a->op.kind = (operator_kind){r->system.action.kind,
                                 system_schur_parity(&r->system),
                                 {precision},
                                 {choose_link_reals(d, &a->lattice, precision, r->link_reals)}};
    TRY(action_of(a->op.kind.action)
            ->bind(&a->op, u, &r->system.action, PRECISE, product_forms(&a->matrix), &a->single.slot, err));

    TRY(operator_reserve_halo(d, &a->lattice, &a->op.kind, parity, 1, err));

    const int count = parity != BOTH_PARITIES ? VECTORS : a->matrix.count == 2 ? TEMPORARY0 : MIDDLE;
    const size_t bytes = vector_bytes(&a->lattice, parity, PRECISION_DOUBLE);
    TRY(pool_take(&d->memory, array_bytes(&a->lattice, &r->in), "the operator's input", &a->staging, err));
    const bool spare = action_of(a->op.kind.action)->needs_spare;
    TRY(pool_take(&d->memory, (size_t)(count + spare) * bytes, "the operator's vectors", &a->vectors, err));
    for (int v = 0; v <= count; v++)
        a->single.slot.vector[v < count ? v : SPARE_VECTOR] = a->vectors.data + (size_t)v * bytes;
    return QUARKD_OK;
}

quarkd_status apply_create(gauge_field *u, const apply_request *request, apply **created, quarkd_error *err)
{
    apply *a = NEW(apply);
    a->request = *request;
    quarkd_status status = set_up(a, u, err);
    if (status)
        apply_destroy(a);
    else
        *created = a;
    return status;
}

void apply_destroy(apply *a)
{
    device *d = a->single.context.device;
    operator_release(&a->op);
    pool_give(&d->memory, &a->staging);
    pool_give(&d->memory, &a->vectors);
    single_slot_destroy(&a->single);
    free(a);
}

static void queue_apply(void *context)
{
    apply *a = context;
    const apply_request *r = &a->request;
    const int precision = a->op.kind.precision[PRECISE];
    const bool narrow = precision != PRECISION_DOUBLE;
    launch_context *l = &a->single.context;
    double *staging = (double *)a->staging.data;

    single_slot_write(&a->single);
    const double *in = array_fetch_for_import(l, &r->in, staging);
    array_choose_scale(l, in, view_of(l, &r->in));
    vector_import(l, narrow ? WIDE : IN, in, view_of(l, &r->in), 1);
    report_sums(l, 1);
    single_slot_publish(&a->single);
    if (narrow)
        vector_narrow(l, precision, IN, WIDE);
    product_apply(l, &a->op.kind, PRECISE, &a->matrix, (product_vectors){OUT, IN, MIDDLE, {TEMPORARY0, TEMPORARY1}},
                  (fusion){.shifted = system_is_shifted(&r->system), .z = IN});
    if (narrow)
        vector_widen(l, precision, WIDE, OUT);
    vector_export(l, array_target(&r->out, staging), narrow ? WIDE : OUT, view_of(l, &r->out),
                  system_factor(&r->system));
    array_deliver_from_export(l, &r->out, staging);
}

bool apply_step(apply *a)
{
    device *d = a->single.context.device;
    if (!a->queued) {
        if (!device_prepare(d, PREPARE_COMPILE, queue_apply, a))
            return false;
        queue_apply(a);
        a->done = d->backend->mark(d->backend, a->single.context.stream);
        a->queued = true;
    }
    return device_reached(d, a->done);
}

quarkd_status apply_outcome(const apply *a, int *link_reals, quarkd_error *err)
{
    *link_reals = a->op.kind.link_reals[PRECISE];
    return check_magnitude(a->single.report->sum[0], "input", err);
}
