#include "solvers/benchmark.h"

#include "base/heap.h"
#include "lattice/algebra.h"
#include "solvers/strategy.h"

enum { X, P, R, V, T, VECTORS };

struct benchmark {
    benchmark_request request;
    geometry lattice;
    launch_context context;
    slot model;
    dirac_operator op;
    memory table, vectors;
};

quarkd_status benchmark_check(const benchmark_request *r, quarkd_error *err)
{
    if ((unsigned)r->kind > QUARKD_BENCH_COPY)
        return fail(err, QUARKD_INVALID, "this daemon has no benchmark number %d", (int)r->kind);
    if (r->width < 1 || r->width > MAX_WIDTH)
        return fail(err, QUARKD_INVALID, "a benchmark takes 1 to %d right-hand sides, not %d", MAX_WIDTH, r->width);
    return action_check(&r->action, err);
}

static operator_form timed_form(const benchmark *b)
{
    return is_five_dimensional(b->request.action.kind) ? FORM_SCHUR_LEFT : FORM_HOP;
}

static void queue_kernel(void *context)
{
    benchmark *b = context;
    if (b->request.kind == QUARKD_BENCH_BLAS)
        bicgstab_step(&b->context, b->op.kind.precision[PRECISE], X, P, R, V, T);
    else
        action_of(b->op.kind.action)
            ->apply(&b->context, &b->op.kind, PRECISE, (factor){timed_form(b), false}, (factor_vectors){X, P, {R}},
                    (fusion){0});
}

static quarkd_status set_up(benchmark *b, gauge_field *u, quarkd_error *err)
{
    const benchmark_request *r = &b->request;
    const int precision = precision_from_code(r->precision), count = r->kind == QUARKD_BENCH_BLAS ? VECTORS
                                                                     : timed_form(b) == FORM_HOP  ? R
                                                                                                  : T;
    device *d = u->device;
    b->lattice = operator_lattice(u, &r->action);
    b->context = (launch_context){.device = d,
                                  .stream = d->setup,
                                  .lattice = &b->lattice,
                                  .width = r->width,
                                  .gate = GATE_OPEN,
                                  .model = &b->model};
    b->model = (slot){.gates = GATE_OPEN, .krylov = {.alpha = {0.1}, .omega = {1e-6}, .beta = {0.1}}};
    b->op.kind = (operator_kind){
        r->action.kind, EVEN, {precision}, {choose_link_reals(d, &b->lattice, precision, r->link_reals)}};
    TRY(action_of(r->action.kind)->bind(&b->op, u, &r->action, PRECISE, FORM_BIT(timed_form(b)), &b->model, err));

    TRY(operator_reserve_halo(d, &b->lattice, &b->op.kind, EVEN, r->width, err));

    const size_t bytes = vector_bytes(&b->lattice, EVEN, precision);
    const size_t first = vector_bytes(&b->lattice, EVEN, accumulator_precision(precision));
    const size_t each = first + (size_t)(count - 1) * bytes;
    TRY(pool_take(&d->memory, MAX_WIDTH * sizeof(slot), "the benchmark", &b->table, err));
    TRY(pool_take(&d->memory, (size_t)r->width * each, "the benchmark", &b->vectors, err));
    b->context.slots = (slot *)b->table.data;
    d->backend->fill(d->backend, d->setup, b->vectors.data, 0, b->vectors.bytes);
    for (int i = 0; i < r->width; i++) {
        for (int v = 0; v < count; v++)
            b->model.vector[v] = b->vectors.data + (size_t)i * each + (v ? first + (size_t)(v - 1) * bytes : 0);
        b->model.vector[SPARE_VECTOR] = b->model.vector[V];
        slot_table_write(&b->context, i, &b->model);
    }
    for (int v = P; v < count; v++)
        vector_random(&b->context, precision, v, (uint64_t)v);
    d->backend->finish(d->backend, d->setup);
    return QUARKD_OK;
}

quarkd_status benchmark_create(gauge_field *u, const benchmark_request *request, benchmark **created, quarkd_error *err)
{
    benchmark *b = NEW(benchmark);
    b->request = *request;
    quarkd_status status = set_up(b, u, err);
    if (status)
        benchmark_destroy(b);
    else
        *created = b;
    return status;
}

void benchmark_destroy(benchmark *b)
{
    operator_release(&b->op);
    pool_give(&b->context.device->memory, &b->table);
    pool_give(&b->context.device->memory, &b->vectors);
    free(b);
}

bool benchmark_tune(benchmark *b)
{
    return b->request.kind == QUARKD_BENCH_COPY || device_prepare(b->context.device, PREPARE_TUNE, queue_kernel, b);
}

typedef struct {
    launch_context *context;
    memory both;
} copy_run;

static void queue_copy(void *context)
{
    const copy_run *run = context;
    const size_t bytes = run->both.bytes / 2;
    array_args args = {.array = (double *)(run->both.data + bytes), .from = (double *)run->both.data};
    launch_over_items(run->context, KERNEL_array_copy, &args, bytes / 16);
}

/* Bytes read and written in a second, by a kernel that copies a gigabyte of random numbers. */
static quarkd_status time_copy(benchmark *b, double *bandwidth, quarkd_error *err)
{
    device *d = b->context.device;
    const size_t bytes = (size_t)1 << (d->backend->launch_bound ? 30 : 28);
    copy_run run = {&b->context, {0}};
    TRY(pool_take(&d->memory, 2 * bytes, "the copy kernel", &run.both, err));
    const size_t seed = vector_bytes(b->context.lattice, EVEN, b->op.kind.precision[PRECISE]);
    size_t filled = seed < bytes ? seed : bytes;
    d->backend->copy(d->backend, d->setup, run.both.data, b->model.vector[P], filled);
    for (; filled < bytes; filled *= 2)
        d->backend->copy(d->backend, d->setup, run.both.data + filled, run.both.data, filled);
    queue_copy(&run);
    *bandwidth = 2 * (double)bytes / d->backend->time(d->backend, d->setup, queue_copy, &run, 0.05);
    pool_give(&d->memory, &run.both);
    return QUARKD_OK;
}

quarkd_status benchmark_measure(benchmark *b, benchmark_result *result, quarkd_error *err)
{
    device *d = b->context.device;
    const action *a = action_of(b->op.kind.action);
    const int precision = b->op.kind.precision[PRECISE], width = b->request.width * b->lattice.slices,
              reals = SPIN_REALS * b->lattice.spins;
    const double sites = b->context.lattice->half;
    double shared = 0,
           each = 6 * record_bytes(precision, reals) + 2 * record_bytes(accumulator_precision(precision), reals);
    double flops = 5 * 4 * reals;
    if (b->request.kind == QUARKD_BENCH_HOP) {
        a->hop_bytes(&b->op.kind, PRECISE, &shared, &each);
        flops = a->hop_flops;
    }
    *result = (benchmark_result){
        .flops = sites * flops, .bytes = sites * (shared / width + each), .link_reals = b->op.kind.link_reals[PRECISE]};
    TRY(time_copy(b, &result->copy_bandwidth, err));
    if (b->request.kind != QUARKD_BENCH_COPY)
        result->seconds = device_time(d, b->context.stream, queue_kernel, b, 0.1) / width;
    result->has_halo = b->request.kind == QUARKD_BENCH_HOP && d->partitioned;
    result->halo = d->halo.last;
    return QUARKD_OK;
}
