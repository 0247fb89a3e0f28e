/* The transformations that go step by step. Round n does step n, or inner step n of a flow, and round 0 only looks at
 * the field. */
#include "base/heap.h"
#include "gauge/transform.h"

#include <math.h>

enum { FLOW_STAGES = 3, FLOW_VALUES = 3 };

/* The flow's integrator is unstable beyond a step of about 0.15, and errs by about 1e-4 at this one. */
static const double longest_flow_step = 0.05;

/* A longer step of the flow is divided into equal inner ones. */
static int count_inner_steps(const link_transform *how)
{
    return how->kind == QUARKD_WILSON_FLOW ? (int)fmax(1, ceil(how->parameters[0] / longest_flow_step - 1e-9)) : 1;
}

static int count_rounds(const link_transform *how)
{
    return how->steps * count_inner_steps(how);
}

static int count_passes(const transform_request *r, int rounds)
{
    return r->how.kind == QUARKD_WILSON_FLOW ? FLOW_STAGES * rounds : rounds;
}

/* Whether this round ends a step of the flow, after which the field is measured. */
static bool measures(const transform *s)
{
    return s->request->how.kind == QUARKD_WILSON_FLOW && s->task.round % count_inner_steps(&s->request->how) == 0;
}

/* The links after so many passes. They alternate between two fields, and end in the result. */
static link_field links_after(const transform *s, int passes)
{
    return !passes                                                                   ? s->links
           : (count_passes(s->request, count_rounds(&s->request->how)) - passes) % 2 ? s->work[0]
                                                                                     : s->result->links;
}

static void run_pass(transform *s, kernel_id kernel, const link_step_args *a, int outputs)
{
    task_run(&s->task, kernel, a, BOTH_PARITIES, 0);
    for (int i = 0; i < outputs; i++)
        share_border(&a->out[i], &s->task.single.context, ALL_DIRECTIONS);
}

/* The levels go from the innermost, with 2, 4 and 6 staples. */
static void queue_hyp(transform *s, link_step_args a)
{
    const link_field last = a.out[0];
    for (a.level = 0; a.level < 3; a.level++) {
        const double alpha = s->request->how.parameters[2 - a.level];
        a.keep = 1 - alpha;
        a.weight = alpha / (2 * a.level + 2);
        for (int i = 0; i < 3; i++) {
            a.in[i] = a.out[i];
            a.out[i] = a.level < 2 ? s->work[1 + 3 * a.level + i] : last;
        }
        run_pass(s, KERNEL_links_hyp, &a, a.level < 2 ? 3 : 1);
    }
}

/* Lüscher's third-order Runge-Kutta scheme, which keeps one generator between its stages. */
static void queue_flow(transform *s, int step)
{
    static const double weights[FLOW_STAGES] = {1.0 / 4, 8.0 / 9, 3.0 / 4}, keeps[FLOW_STAGES] = {0, -17.0 / 9, -1};
    const double length = s->request->how.parameters[0] / count_inner_steps(&s->request->how);
    for (int stage = 0, pass = FLOW_STAGES * step; stage < FLOW_STAGES; stage++, pass++) {
        const link_step_args a = {links_after(s, pass),      .out = {links_after(s, pass + 1), s->work[1]},
                                  .directions = 4,           .weight = weights[stage] * length,
                                  .keep = keeps[stage],      .open = s->source->open,
                                  .mirrors = s->source->open};
        run_pass(s, KERNEL_links_flow, &a, 1);
    }
}

static void queue_twist(transform *s)
{
    twist_args a = {s->links, s->result->links};
    for (int mu = 0; mu < 4; mu++)
        sincos(M_PI * s->request->how.parameters[mu] / s->task.lattice.global[mu], &a.phase[mu][1], &a.phase[mu][0]);
    task_run(&s->task, KERNEL_links_twist, &a, BOTH_PARITIES, 0);
    share_border(&a.out, &s->task.single.context, ALL_DIRECTIONS);
}

static void queue_step(transform *s, int step)
{
    const transform_request *r = s->request;
    link_step_args a = {links_after(s, step), .out = {links_after(s, step + 1)}, .directions = r->how.spatial ? 3 : 4,
                        .weight = r->how.parameters[0], .open = s->source->open};
    if (r->how.kind == QUARKD_APE) {
        a.keep = 1 - a.weight;
        a.weight /= 2 * (a.directions - 1);
        run_pass(s, KERNEL_links_ape, &a, 1);
    } else if (r->how.kind == QUARKD_STOUT) {
        run_pass(s, KERNEL_links_flow, &a, 1);
    } else if (r->how.kind == QUARKD_HYP) {
        queue_hyp(s, a);
    } else if (r->how.kind == QUARKD_WILSON_FLOW) {
        queue_flow(s, step);
    } else if (r->how.kind == QUARKD_TWIST) {
        queue_twist(s);
    } else {
        const momentum_args move = {a.links, a.out[0], r->momentum.data, .step = r->how.parameters[0],
                                    .reunitarise = r->how.kind == QUARKD_REUNITARISE || r->how.parameters[1] != 0};
        task_run(&s->task, KERNEL_links_advance, &move, BOTH_PARITIES, 0);
        share_border(&move.other, &s->task.single.context, ALL_DIRECTIONS);
    }
}

void smearing_queue(task *t)
{
    transform *s = (transform *)t;
    backend *b = t->single.context.device->backend;
    if (t->round)
        queue_step(s, t->round - 1);
    else
        single_slot_write(&t->single);
    if (!s->request->how.steps)
        b->copy(b, t->single.context.stream, s->result->memory.data, s->links.data, s->result->memory.bytes);
    if (measures(s))
        task_run(&s->task, KERNEL_links_energy,
                 &(link_step_args){links_after(s, count_passes(s->request, t->round)), .open = s->source->open},
                 BOTH_PARITIES, FLOW_VALUES);
}

quarkd_status smearing_conclude(task *t, quarkd_error *err)
{
    transform *s = (transform *)t;
    if (measures(s)) {
        const double *sums = t->single.report->sum, times = t->lattice.global[3];
        const double sites = (double)count_sites(t->lattice.global) / times * (times - s->source->open);
        t->values = t->round ? t->values : NEW_ARRAY(double, FLOW_VALUES *(size_t)(s->request->how.steps + 1));
        t->values[t->value_count++] = sums[0] / sites;
        t->values[t->value_count++] = sums[1] / sites;
        t->values[t->value_count++] = sums[2] / (4 * M_PI * M_PI);
    }
    t->progress = t->round / count_inner_steps(&s->request->how);
    return t->round == count_rounds(&s->request->how) ? transform_finish(s, err) : QUARKD_OK;
}
