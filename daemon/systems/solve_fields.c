#include "systems/solve_fields.h"

#include "lattice/algebra.h"
#include "solvers/vectors.h"
#include "systems/transit.h"

#include <math.h>

static size_t system_bytes(const solve_fields *f)
{
    return vector_bytes(&f->lattice, system_parity(&f->request->system), PRECISION_DOUBLE);
}

static size_t half_bytes(const solve_fields *f)
{
    return vector_bytes(&f->lattice, EVEN, PRECISION_DOUBLE);
}

/* A reduced system has room for a correction already: its right-hand side can be made again, and the other parity of
 * its solution is idle during the iterations. Any other needs two more vectors. */
static size_t lasting_bytes(const solve_fields *f)
{
    const linear_system *system = &f->request->system;
    const size_t further = is_reduced(system) ? half_bytes(f) : slice_tolerance(f->request) ? 2 * system_bytes(f) : 0;
    return (size_t)(1 + count_passes(system)) * system_bytes(f) + further;
}

quarkd_status solve_fields_create(solve_fields *f, gauge_field *u, const solve_request *request, quarkd_error *err)
{
    const linear_system *system = &request->system;
    *f = (solve_fields){.gauge = u, .lattice = operator_lattice(u, &system->action), .request = request};
    TRY(single_slot_create(&f->single, u->device, &f->lattice, err));
    const size_t whole = system_bytes(f), owned = (size_t)(1 + count_passes(system)) * whole;
    TRY(pool_take(&u->device->memory, lasting_bytes(f), "the solve", &f->vectors, err));

    if (slice_tolerance(request))
        TRY(slice_sums_create(&f->slices, u->device, &f->lattice, 2, err));
    slot *s = &f->single.slot;
    s->shift = slot_shift(system);
    s->vector[V_SOURCE] = f->vectors.data;
    s->vector[V_SOLUTION] = f->vectors.data + whole;
    s->vector[V_MIDDLE] = f->vectors.data + 2 * whole;
    s->vector[V_RHS] = f->vectors.data + owned;
    f->single.context.parity = system_parity(system);
    return QUARKD_OK;
}

void solve_fields_destroy(solve_fields *f)
{
    holds_release(&f->holds);
    pool_give(&f->gauge->device->memory, &f->scratch);
    pool_give(&f->gauge->device->memory, &f->vectors);
    slice_sums_destroy(&f->slices, f->gauge->device);
    single_slot_destroy(&f->single);
}

static quarkd_status bind_operator(solve_fields *f, bound_operator *b, const approximate_inverse *inverse,
                                   quarkd_error *err)
{
    const solve_request *r = f->request;
    const dirac_matrices *m = matrices_of(&b->op);
    const product system = system_product(&r->system);
    const unsigned precise = product_forms(&system) | product_forms(&m->checked) | product_forms(&m->left);
    TRY(operator_bind(b, f->gauge, &r->system.action, (unsigned[]){precise, (unsigned)inverse->forms},
                      (int[]){r->precise_link_reals, r->link_reals}, err));
    const size_t bytes = operator_halo_bytes(&f->lattice, &m->kind, system_parity(&r->system));
    return halo_reserve(&f->gauge->device->halo, FOR_SOLVES, bytes > inverse->halo_bytes ? bytes : inverse->halo_bytes,
                        err);
}

/* Two temporaries do for one factor at a time. They also stage a client's array. */
static int count_temporaries(const solve_fields *f, const krylov_problem *p)
{
    bool simple = f->request->system.matrix != QUARKD_NORMAL && !p->method->hermitian &&
                  matrices_of(&p->op)->iterated.form != FORM_SCHUR_RIGHT;
    return simple ? 2 : 4;
}

/* Returns the bytes that the scratch vectors take, and enters them in the slot if `data` is not NULL. */
static size_t lay_out_scratch(const solve_fields *f, const krylov_problem *p, char *data, slot *s)
{
    const int sloppy = p->op.precision;
    size_t offset = 0;
    for (int v = V_WORK0; v < V_R + p->method->vectors + 2 * p->length; v++) {
        if (data)
            s->vector[v] = data + offset;
        if (v >= V_X)
            offset += vector_bytes(&p->op.lattice, p->op.parity, v == V_X ? accumulator_precision(sloppy) : sloppy);
        else if (v < V_WORK0 + count_temporaries(f, p))
            offset += vector_bytes(&p->op.lattice, p->op.parity, PRECISION_DOUBLE);
    }
    if (data)
        s->vector[SPARE_VECTOR] = data + offset;
    offset += p->op.needs_spare ? system_bytes(f) : p->preconditioner.room;
    if (data)
        s->table = (double(*)[2])(data + offset);
    return offset + (p->length ? sizeof(double[TABLE_PLACES][2]) : 0);
}

size_t solve_fields_bytes(const gauge_field *u, const solve_request *request, approach a)
{
    const solve_fields f = {.lattice = operator_lattice(u, &request->system.action), .request = request};
    const krylov_problem p = problem_for(&f.lattice, &request->system, 0, a);
    return lasting_bytes(&f) + lay_out_scratch(&f, &p, NULL, NULL);
}

static char *correction_of(const solve_fields *f, const slot *s)
{
    return is_reduced(&f->request->system) ? s->vector[V_SOLUTION_Q] : f->vectors.data + 3 * system_bytes(f);
}

static char *correction_source_of(const solve_fields *f)
{
    return f->vectors.data + 2 * system_bytes(f);
}

static void point_at_pass(const solve_fields *f, int pass, slot *s)
{
    const linear_system *system = &f->request->system;
    char *from = s->vector[pass == 0 ? V_SOURCE : V_MIDDLE];
    char *to = s->vector[pass == count_passes(system) - 1 ? V_SOLUTION : V_MIDDLE];
    if (!is_reduced(system)) {
        s->vector[V_RHS] = f->correction_scale ? correction_source_of(f) : from;
        s->vector[V_Y] = f->correction_scale ? correction_of(f, s) : to;
        return;
    }
    const size_t p = system_schur_parity(system) == ODD ? half_bytes(f) : 0, q = half_bytes(f) - p;
    s->vector[V_SOURCE_P] = from + p;
    s->vector[V_SOURCE_Q] = from + q;
    s->vector[V_SOLUTION_Q] = to + q;
    s->vector[V_Y] = f->correction_scale ? correction_of(f, s) : to + p;
}

quarkd_status solve_fields_stage(solve_fields *f, int pass, approach a, quarkd_error *err)
{
    pool *device_memory = &f->gauge->device->memory;
    krylov_problem p = problem_for(&f->lattice, &f->request->system, pass, a);
    bound_operator bound = {p.op, f->single.slot};
    memory scratch = f->scratch;
    const size_t bytes = lay_out_scratch(f, &p, NULL, NULL);
    quarkd_status status = bind_operator(f, &bound, &p.preconditioner, err);
    if (!status && bytes != scratch.bytes)
        status = pool_take(device_memory, bytes, "the solver's vectors", &scratch, err);
    if (status) {
        holds_release(&bound.holds);
        return status;
    }
    if (scratch.data != f->scratch.data)
        pool_give(device_memory, &f->scratch);
    holds_release(&f->holds);
    lay_out_scratch(f, &p, scratch.data, &bound.model);
    point_at_pass(f, pass, &bound.model);
    f->scratch = scratch;
    f->holds = bound.holds;
    f->problem = p;
    f->problem.op = bound.op;
    f->pass = pass;
    f->single.slot = bound.model;
    return QUARKD_OK;
}

/* ---- Corrections ---- */

static launch_context krylov_context(const solve_fields *f)
{
    launch_context l = f->single.context;
    l.parity = f->problem.op.parity;
    return l;
}

static void queue_slice_axpy(const solve_fields *f, const slice_axpy_args *args)
{
    launch_context l = krylov_context(f);
    launch k = launch_of(&l, KERNEL_time_slice_axpy, PRECISION_DOUBLE, args);
    launch_queue(&l, &k);
}

static void queue_correction_source(solve_fields *f, double scale)
{
    queue_reduce(f);
    single_slot_write(&f->single);
    launch_context l = krylov_context(f);
    l.sparse = true; /* as in a reliable update, whose kernels are there */
    krylov_checked_residual(&l, &f->problem);
    slice_axpy_args args = {correction_source_of(f), f->single.slot.vector[V_WORK0], scale};
    args.left_out = f->verdict.settled;
    queue_slice_axpy(f, &args);
}

void queue_correction_kernels(void *fields)
{
    queue_correction_source(fields, 1);
}

double begin_correction(solve_fields *f)
{
    backend *b = f->gauge->device->backend;
    /* A power of two, which brings the source to the size that scale_choose gives a point. */
    const double scale = ldexp(1, 30 - ilogb(sqrt(f->verdict.left_norm2)));
    queue_correction_source(f, scale);
    b->fill(b, f->single.context.stream, correction_of(f, &f->single.slot), 0,
            vector_bytes(&f->lattice, f->problem.op.parity, PRECISION_DOUBLE));
    f->correction_scale = scale;
    point_at_pass(f, 0, &f->single.slot);
    return f->verdict.left_norm2 * scale * scale;
}

void end_correction(solve_fields *f)
{
    const double scale = f->correction_scale;
    if (scale == 0)
        return;
    f->correction_scale = 0;
    point_at_pass(f, 0, &f->single.slot);
    single_slot_write(&f->single);
    queue_slice_axpy(
        f, &(slice_axpy_args){f->single.slot.vector[V_Y], correction_of(f, &f->single.slot), 1 / scale, true});
}
