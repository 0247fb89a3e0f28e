/* The transformations that go step by step. Round n does step n, and round 0 only looks at the field. */
#include "base/heap.h"
#include "gauge/transform.h"

#include <math.h>

enum { FLOW_STAGES = 3, FLOW_VALUES = 3 };

static int count_passes(const transform_request *r, int steps)
{
    return r->kind == QUARKD_WILSON_FLOW ? FLOW_STAGES * steps : steps;
}

/* The links after so many passes. They alternate between two fields, and end in the result. */
static link_field links_after(const transform *s, int passes)
{
    return !passes                                                      ? s->links
           : (count_passes(s->request, s->request->steps) - passes) % 2 ? s->work[0]
                                                                        : s->result->links;
}

static void run_pass(transform *s, kernel_id kernel, const link_step_args *a, int outputs)
{
    task_run(&s->task, kernel, a, BOTH_PARITIES, 0);
    for (int i = 0; i < outputs; i++)
        share_border(&a->out[i], &s->task.solo.lane, ALL_DIRECTIONS);
}

/* The levels go from the innermost, with 2, 4 and 6 staples. */
static void queue_hyp(transform *s, link_step_args a)
{
    const link_field last = a.out[0];
    for (a.level = 0; a.level < 3; a.level++) {
        const double alpha = s->request->parameters[2 - a.level];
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
    for (int stage = 0, pass = FLOW_STAGES * step; stage < FLOW_STAGES; stage++, pass++) {
        const link_step_args a = {links_after(s, pass), .out = {links_after(s, pass + 1), s->work[1]}, .directions = 4,
                                  .weight = weights[stage] * s->request->parameters[0], .keep = keeps[stage]};
        run_pass(s, KERNEL_links_flow, &a, 1);
    }
}

static void queue_twist(transform *s)
{
    twist_args a = {s->links, s->result->links};
    for (int mu = 0; mu < 4; mu++)
        sincos(M_PI * s->request->parameters[mu] / s->task.lattice.global[mu], &a.phase[mu][1], &a.phase[mu][0]);
    task_run(&s->task, KERNEL_links_twist, &a, BOTH_PARITIES, 0);
    share_border(&a.out, &s->task.solo.lane, ALL_DIRECTIONS);
}

static void queue_step(transform *s, int step)
{
    const transform_request *r = s->request;
    link_step_args a = {links_after(s, step), .out = {links_after(s, step + 1)}, .directions = r->spatial ? 3 : 4,
                        .weight = r->parameters[0]};
    if (r->kind == QUARKD_APE) {
        a.keep = 1 - a.weight;
        a.weight /= 2 * (a.directions - 1);
        run_pass(s, KERNEL_links_ape, &a, 1);
    } else if (r->kind == QUARKD_STOUT) {
        run_pass(s, KERNEL_links_flow, &a, 1);
    } else if (r->kind == QUARKD_HYP) {
        queue_hyp(s, a);
    } else if (r->kind == QUARKD_WILSON_FLOW) {
        queue_flow(s, step);
    } else if (r->kind == QUARKD_TWIST) {
        queue_twist(s);
    } else {
        const momentum_args move = {a.links, a.out[0], r->momentum.data, .step = r->parameters[0],
                                    .reunitarise = r->kind == QUARKD_REUNITARISE || r->parameters[1] != 0};
        task_run(&s->task, KERNEL_links_advance, &move, BOTH_PARITIES, 0);
        share_border(&move.other, &s->task.solo.lane, ALL_DIRECTIONS);
    }
}

void smearing_queue(task *t)
{
    transform *s = (transform *)t;
    backend *b = t->solo.lane.device->backend;
    if (t->round)
        queue_step(s, t->round - 1);
    else
        solo_write(&t->solo);
    if (!s->request->steps)
        b->copy(b, t->solo.lane.stream, s->result->memory.data, s->links.data, s->result->memory.bytes);
    if (s->request->kind == QUARKD_WILSON_FLOW)
        task_run(&s->task, KERNEL_links_energy, &(link_step_args){links_after(s, count_passes(s->request, t->round))},
                 BOTH_PARITIES, FLOW_VALUES);
}

quarkd_status smearing_conclude(task *t, quarkd_error *err)
{
    transform *s = (transform *)t;
    if (s->request->kind == QUARKD_WILSON_FLOW) {
        const double *sums = t->solo.report->sum, sites = (double)count_sites(t->lattice.global);
        t->values = t->round ? t->values : NEW_ARRAY(double, FLOW_VALUES *(size_t)(s->request->steps + 1));
        t->values[t->value_count++] = sums[0] / sites;
        t->values[t->value_count++] = sums[1] / sites;
        t->values[t->value_count++] = sums[2] / (4 * M_PI * M_PI);
    }
    t->progress = t->round;
    return t->round == s->request->steps ? transform_finish(s, err) : QUARKD_OK;
}
