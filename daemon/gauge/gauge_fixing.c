/* Coulomb and Landau gauge. Round 0 measures the field, each later one sweeps and measures, and the last applies the
 * transformation. */
#include "base/heap.h"
#include "gauge/transform.h"

#include <math.h>

enum { ROUND_SWEEPS = 10 };

static int count_directions(const transform *s)
{
    return s->request->kind == QUARKD_LANDAU_GAUGE ? 4 : 3;
}

static int sweeps_in_round(const transform *s)
{
    const int left = s->request->steps - s->task.progress;
    return !s->task.round ? 0 : left < ROUND_SWEEPS ? left : ROUND_SWEEPS;
}

void fixing_queue(task *t)
{
    transform *s = (transform *)t;
    lane *l = &t->solo.lane;
    const fixing_args a = {s->links, s->work[0], s->result->links, count_directions(s), s->request->parameters[1]};
    if (s->finishing) {
        task_run(&s->task, KERNEL_fixing_apply, &a, BOTH_PARITIES, 0);
        share_border(&a.out, l, ALL_DIRECTIONS);
        return;
    }
    if (!t->round) {
        solo_write(&t->solo);
        task_run(&s->task, KERNEL_fixing_start, &a, BOTH_PARITIES, 0);
        share_border(&a.rotation, l, 1);
    }
    for (int half = 0; half < 2 * sweeps_in_round(s); half++) {
        task_run(&s->task, KERNEL_fixing_relax, &a, half % 2, 0);
        share_border(&a.rotation, l, 1);
    }
    task_run(&s->task, KERNEL_fixing_quality, &a, BOTH_PARITIES, 2);
}

quarkd_status fixing_conclude(task *t, quarkd_error *err)
{
    transform *s = (transform *)t;
    if (s->finishing)
        return transform_finish(s, err);
    const double *sums = t->solo.report->sum, colours = 3 * (double)count_sites(t->lattice.global);
    t->progress += sweeps_in_round(s);
    t->residual = sums[0] / colours;
    if (!isfinite(t->residual))
        return fail(err, QUARKD_NOT_FINITE, "gauge fixing has overflowed; the links are far from unitary");
    if ((s->finishing = t->residual <= s->request->parameters[0])) {
        t->values = NEW_ARRAY(double, t->value_count = 3);
        t->values[0] = t->progress;
        t->values[1] = t->residual;
        t->values[2] = sums[1] / (2 * count_directions(s) * colours);
    } else if (t->progress >= s->request->steps) {
        return fail(err, QUARKD_ITERATION_LIMIT,
                    "gauge fixing has reached theta = %.3g after %d sweeps, with a tolerance of %.3g; allow more",
                    t->residual, t->progress, s->request->parameters[0]);
    }
    return QUARKD_OK;
}
