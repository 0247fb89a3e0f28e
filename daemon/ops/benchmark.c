/* Times one tuned kernel on random vectors, and the copy kernel that it is measured against. */
#include "lattice/algebra.h"
#include "lattice/graphs.h"
#include "ops/common/operators.h"

enum { X, P, R, V, T, VECTORS };

typedef struct {
    quarkd_bench_kind kind;
    action_parameters action;
    int precision, width;
    int link_reals; /* 0 for the default */
} benchmark_request;

typedef struct {
    Qd__BenchmarkResult message;
    char halo[32];
} benchmark_result;

typedef struct {
    task task;
    const benchmark_request *request;
    launch_context context; /* over all the right-hand sides */
    slot model;
    dirac_operator op;
    char *vectors;
    memory copied;
    enum { FILLING, TUNING, COPYING, TIMING } stage;
    benchmark_result result;
} benchmark;

static quarkd_status decode(decoder *d)
{
    const Qd__Benchmark *m = d->message->benchmark;
    benchmark_request *r = d->job->request;
    *r = (benchmark_request){as_int(m->kind), .precision = precision_from_code(m->precision),
                             m->width ? as_int(m->width) : 1, as_int(m->link_reals)};
    TRY(decode_gauge(d, m->gauge));
    TRY(decode_action(d, m->action, &r->action));
    TRY(check_storage(d, m->precision, m->link_reals));
    note_kernels(d, &(linear_system){r->action}, (int[8]){r->precision, r->link_reals, r->kind, r->width > 1});
    if (m->kind > QUARKD_BENCH_COPY)
        return REFUSE(d, "this daemon has no benchmark number %d", (int)r->kind);
    return r->width <= MAX_WIDTH ? QUARKD_OK
                                 : REFUSE(d, "a benchmark takes 1 to %d right-hand sides, not %d", MAX_WIDTH, r->width);
}

static operator_form timed_form(const benchmark_request *r)
{
    return is_five_dimensional(r->action.kind) ? FORM_SCHUR_LEFT : FORM_HOP;
}

static int count_vectors(const benchmark_request *r)
{
    return r->kind == QUARKD_BENCH_BLAS ? VECTORS : timed_form(r) == FORM_HOP ? R : T;
}

/* Where a vector starts among those of one right-hand side. The first is an accumulator. */
static size_t vector_offset(const geometry *g, const benchmark_request *r, int v)
{
    return !v ? 0
              : vector_bytes(g, EVEN, accumulator_precision(r->precision)) +
                    (size_t)(v - 1) * vector_bytes(g, EVEN, r->precision);
}

static size_t need(const job *j)
{
    const benchmark_request *r = j->request;
    const geometry g = operator_lattice(j->gauge, &r->action);
    return (size_t)r->width * vector_offset(&g, r, count_vectors(r));
}

static void queue_kernel(void *context)
{
    benchmark *b = context;
    if (b->request->kind == QUARKD_BENCH_BLAS)
        bicgstab_step(&b->context, b->request->precision, X, P, R, V, T);
    else
        action_of(b->op.kind.action)
            ->apply(&b->context, &b->op.kind, PRECISE, (factor){timed_form(b->request), false},
                    (factor_vectors){X, P, {R}}, (fusion){0});
}

static void queue_copy(void *context)
{
    benchmark *b = context;
    const size_t bytes = b->copied.bytes / 2;
    const array_args args = {.array = (double *)(b->copied.data + bytes), .from = (double *)b->copied.data};
    launch_over_items(&b->context, KERNEL_array_copy, &args, bytes / 16);
}

/* The first round fills the vectors, and compiles the copy kernel on no bytes. The others are in `conclude`. */
static void queue_filling(task *t)
{
    benchmark *b = (benchmark *)t;
    const benchmark_request *r = b->request;
    backend *be = b->context.device->backend;
    const size_t each = vector_offset(&t->lattice, r, count_vectors(r));
    if (b->stage != FILLING)
        return;
    be->fill(be, b->context.stream, b->vectors, 0, (size_t)r->width * each);
    for (int i = 0; i < r->width; i++) {
        slot s = b->model;
        for (int v = 0; v < count_vectors(r); v++)
            s.vector[v] = b->vectors + (size_t)i * each + vector_offset(&t->lattice, r, v);
        s.vector[SPARE_VECTOR] = s.vector[V];
        slot_table_write(&b->context, i, &s);
        b->model = s;
    }
    for (int v = P; v < count_vectors(r); v++)
        vector_random(&b->context, r->precision, v, (uint64_t)v);
    launch_over_items(&b->context, KERNEL_array_copy, &(array_args){0}, 0);
}

/* It measures the bytes read and written in a second by a kernel that copies a gigabyte of random numbers. */
static quarkd_status time_copy(benchmark *b, quarkd_error *err)
{
    device *d = b->context.device;
    const size_t bytes = (size_t)1 << (d->backend->launch_bound ? 30 : 28);
    TRY(pool_take(&d->memory, 2 * bytes, "the copy kernel", &b->copied, err));
    const size_t seed = vector_bytes(b->context.lattice, EVEN, b->request->precision);
    size_t filled = seed < bytes ? seed : bytes;
    d->backend->copy(d->backend, b->context.stream, b->copied.data, b->model.vector[P], filled);
    for (; filled < bytes; filled *= 2)
        d->backend->copy(d->backend, b->context.stream, b->copied.data + filled, b->copied.data, filled);
    b->result.message.copy_bytes_per_second =
        2 * (double)bytes / d->backend->time(d->backend, b->context.stream, queue_copy, b, 0.05);
    pool_give(&d->memory, &b->copied);
    return QUARKD_OK;
}

/* The figures are for one slice of one right-hand side, on one rank. Each link, input and output counts once. */
static void time_kernel(benchmark *b)
{
    const benchmark_request *r = b->request;
    const geometry *g = b->context.lattice;
    const action *a = action_of(r->action.kind);
    device *d = b->context.device;
    Qd__BenchmarkResult *m = &b->result.message;
    const int width = r->width * g->slices, reals = SPIN_REALS * g->spins;
    double shared = 0,
           each = 6 * record_bytes(r->precision, reals) + 2 * record_bytes(accumulator_precision(r->precision), reals);
    if (r->kind == QUARKD_BENCH_HOP)
        a->hop_bytes(&b->op.kind, PRECISE, &shared, &each);
    m->flops = (double)g->half * (r->kind == QUARKD_BENCH_HOP ? a->hop_flops : 5 * 4 * reals);
    m->bytes = g->half * (shared / width + each);
    m->link_reals = (uint32_t)b->op.kind.link_reals[PRECISE];
    if (r->kind != QUARKD_BENCH_COPY)
        m->seconds = device_time(d, b->context.stream, queue_kernel, b, 0.1) / width;
    if (r->kind == QUARKD_BENCH_HOP && d->partitioned)
        snprintf(b->result.halo, sizeof b->result.halo, "%s,%s,%s", transport_names[d->halo.last.route.near],
                 transport_names[d->halo.last.route.far], overlap_names[d->halo.last.overlap]);
}

/* A timing must have the device to itself, so each of the last two rounds holds it for about a tenth of a second. */
static quarkd_status conclude(task *t, quarkd_error *err)
{
    benchmark *b = (benchmark *)t;
    if (b->stage == TUNING && b->request->kind != QUARKD_BENCH_COPY &&
        !device_prepare(b->context.device, PREPARE_TUNE, queue_kernel, b))
        return device_take_compile_failure(b->context.device, err);
    if (b->stage == COPYING)
        TRY(time_copy(b, err));
    if ((t->done = b->stage++ == TIMING))
        time_kernel(b);
    return QUARKD_OK;
}

static void destroy(task *t)
{
    holds_release(&((benchmark *)t)->op.holds);
}

static quarkd_status start(job *j)
{
    static const task_type type = {queue_filling, conclude, destroy, .without_slot = true};
    const benchmark_request *r = j->request;
    const geometry g = operator_lattice(j->gauge, &r->action);
    device *d = j->context->device;
    TRY(task_create(&type, sizeof(benchmark), d, &g, &j->task, &j->error));
    benchmark *b = (benchmark *)j->task;
    b->request = r;
    b->context = (launch_context){
        d, b->task.single.context.stream, &b->task.lattice, .width = r->width, GATE_OPEN, EVEN, &b->model};
    b->model = (slot){.gates = GATE_OPEN, .krylov = {.alpha = {0.1}, .omega = {1e-6}, .beta = {0.1}}};
    b->result.message = (Qd__BenchmarkResult)QD__BENCHMARK_RESULT__INIT;
    b->op.kind =
        (operator_kind){r->action.kind, EVEN, {r->precision}, {choose_link_reals(d, &g, r->precision, r->link_reals)}};
    TRY(action_of(r->action.kind)
            ->bind(&b->op, j->gauge, &r->action, PRECISE, FORM_BIT(timed_form(r)), &b->model, &j->error));
    TRY(operator_reserve_halo(d, &g, &b->op.kind, EVEN, r->width, &j->error));
    TRY(task_take(j->task, MAX_WIDTH * sizeof(slot), "the benchmark", (double **)&b->context.slots, &j->error));
    return task_take(j->task, need(j), "the benchmark", (double **)&b->vectors, &j->error);
}

static void finish(job *j)
{
    if (!j->error.status)
        *(benchmark_result *)(j->result = NEW(benchmark_result)) = ((benchmark *)j->task)->result;
}

static void encode(encoder *e)
{
    benchmark_result *r = e->job->result;
    r->message.halo = r->halo;
    e->result->benchmark = &r->message;
}

const operation benchmark_operation = {
    QD__JOB__KIND_BENCHMARK, "benchmark", sizeof(benchmark_request), decode, need, start, .finish = finish, encode};
