/* Applies a system's matrix once. A lower precision is offered so that the sloppy operator can be checked. */
#include "lattice/algebra.h"
#include "lattice/host_order.h"
#include "ops/common/operators.h"

enum { WIDE, IN, OUT, MIDDLE, TEMPORARY0, TEMPORARY1, VECTORS };

typedef struct {
    linear_system system;
    field_array in, out;
    int precision;
    int link_reals; /* 0 for the default */
} apply_request;

typedef struct {
    task task;
    const apply_request *request;
    product matrix;
    dirac_operator op;
    double *staging;
} application;

static quarkd_status decode(decoder *d)
{
    const Qd__Apply *m = d->message->apply;
    apply_request *r = d->job->request;
    TRY(decode_system(d, m->system, &r->system));
    TRY(check_storage(d, m->precision, m->link_reals));
    r->precision = precision_from_code(m->precision);
    r->link_reals = (int)m->link_reals;
    note_kernels(d, &r->system, (int[8]){r->precision, r->link_reals});
    TRY(decode_spinor(d, m->in, "input", false, &r->in));
    return decode_spinor(d, m->out, "output", true, &r->out);
}

/* It takes the staging array, and the input and the output on one parity at least. */
static size_t need(const job *j)
{
    const field_array *in = &((apply_request *)j->request)->in;
    return 2 * job_local_sites(j) * in->site_bytes * (size_t)in->slices;
}

static void queue(task *t)
{
    const application *a = (application *)t;
    const apply_request *r = a->request;
    const int precision = a->op.kind.precision[PRECISE];
    const bool narrow = precision != PRECISION_DOUBLE;
    launch_context *l = &t->single.context;
    double *staging = a->staging;

    single_slot_write(&t->single);
    const double *in = array_fetch_for_import(l, &r->in, staging);
    array_choose_scale(l, in, view_of(l, &r->in));
    vector_import(l, narrow ? WIDE : IN, in, view_of(l, &r->in), 1);
    single_slot_publish_sums(&t->single, 1);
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

static quarkd_status conclude(task *t, quarkd_error *err)
{
    t->done = true;
    return check_magnitude(t->single.report->sum[0], "input", err);
}

static void destroy(task *t)
{
    holds_release(&((application *)t)->op.holds);
}

static quarkd_status start(job *j)
{
    static const task_type type = {queue, conclude, destroy};
    const apply_request *r = j->request;
    const action *dirac = action_of(r->system.action.kind);
    const geometry g = operator_lattice(j->gauge, &r->system.action);
    const int parity = system_parity(&r->system);
    device *d = j->context->device;
    TRY(task_create(&type, sizeof(application), d, &g, &j->task, &j->error));
    application *a = (application *)j->task;
    slot *s = &a->task.single.slot;
    a->request = r;
    a->task.single.context.parity = parity;
    s->shift = slot_shift(&r->system);
    a->matrix = system_product(&r->system);
    a->op.kind = (operator_kind){r->system.action.kind,
                                 system_schur_parity(&r->system),
                                 {r->precision},
                                 {choose_link_reals(d, &g, r->precision, r->link_reals)}};
    TRY(dirac->bind(&a->op, j->gauge, &r->system.action, PRECISE, product_forms(&a->matrix), s, &j->error));
    TRY(operator_reserve_halo(d, &g, &a->op.kind, parity, 1, &j->error));

    const int count = parity != BOTH_PARITIES ? VECTORS : a->matrix.count == 2 ? TEMPORARY0 : MIDDLE;
    const size_t bytes = vector_bytes(&g, parity, PRECISION_DOUBLE);
    double *vectors;
    TRY(task_take(j->task, array_bytes(&g, &r->in), "the operator's input", &a->staging, &j->error));
    TRY(task_take(j->task, (size_t)(count + dirac->needs_spare) * bytes, "the operator's vectors", &vectors,
                  &j->error));
    for (int v = 0; v <= count; v++)
        s->vector[v < count ? v : SPARE_VECTOR] = (char *)vectors + (size_t)v * bytes;
    return QUARKD_OK;
}

static void finish(job *j)
{
    if (j->task->round)
        *(int *)(j->result = NEW(int)) = ((application *)j->task)->op.kind.link_reals[PRECISE];
}

static void encode(encoder *e)
{
    Qd__SolveResult *m = e->result->solve = MESSAGE(e->arena, solve_result);
    m->has_solution = !e->job->error.status;
    m->link_reals = (uint32_t) * (int *)e->job->result;
}

const operation apply_operation = {QD__JOB__KIND_APPLY, "apply", sizeof(apply_request), decode, need, start,
                                   .finish = finish,    encode};
