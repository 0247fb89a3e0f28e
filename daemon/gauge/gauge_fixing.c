/* Coulomb and Landau gauge. Round 0 measures the field, each later one sweeps and measures, and the last applies the
 * transformation. */
#include "base/heap.h"
#include "gauge/transform.h"

#include <math.h>

enum { ROUND_SWEEPS = 10 };

static int count_directions(const transform *s)
{
    return s->request->how.kind == QUARKD_LANDAU_GAUGE ? 4 : 3;
}

static int sweeps_in_round(const transform *s)
{
    const int left = s->request->how.steps - s->task.progress;
    return !s->task.round ? 0 : left < ROUND_SWEEPS ? left : ROUND_SWEEPS;
}

void fixing_queue(task *t)
{
    transform *s = (transform *)t;
    launch_context *l = &t->single.context;
    const fixing_args a = {s->links,
                           s->work[0],
                           s->result->links,
                           count_directions(s),
                           s->request->how.parameters[1],
                           (double *)s->quality.partials.data,
                           s->quality.lanes,
                           s->settled};
    if (s->finishing) {
        task_run(&s->task, KERNEL_fixing_apply, &a, BOTH_PARITIES, 0);
        share_border(&a.out, l, ALL_DIRECTIONS);
        return;
    }
    if (!t->round) {
        single_slot_write(&t->single);
        task_run(&s->task, KERNEL_fixing_start, &a, BOTH_PARITIES, 0);
        share_border(&a.rotation, l, 1);
    }
    for (int half = 0; half < 2 * sweeps_in_round(s); half++) {
        task_run(&s->task, KERNEL_fixing_relax, &a, half % 2, 0);
        share_border(&a.rotation, l, 1);
    }
    launch_over_items(l, KERNEL_fixing_quality, &a, (size_t)t->lattice.extent[3] * a.lanes);
    slice_sums_fold(&s->quality, l);
}

/* In Coulomb gauge each time slice is a problem of its own, so theta is that of the worst. The slices need very
 * different numbers of sweeps, and a slice is left alone once it meets the tolerance. */
static void measure(transform *s, double *theta, double *link_trace)
{
    const int length = s->task.lattice.global[3];
    const bool by_slice = s->request->how.kind == QUARKD_COULOMB_GAUGE;
    const double colours = 3 * (double)count_sites(s->task.lattice.global);
    double *sums = slice_sums_collect(&s->quality, &s->task.single.context), all = 0, worst = 0, traces = 0;
    for (int t = 0; t < length; t++) {
        all += sums[t];
        worst = fmax(worst, sums[t]);
        traces += sums[length + t];
        if (by_slice && length * sums[t] / colours <= s->request->how.parameters[0])
            SLICE_SET_ADD(s->settled, t);
    }
    free(sums);
    *theta = (by_slice && isfinite(all) ? length * worst : all) / colours;
    *link_trace = traces / (2 * count_directions(s) * colours);
}

quarkd_status fixing_conclude(task *t, quarkd_error *err)
{
    transform *s = (transform *)t;
    if (s->finishing)
        return transform_finish(s, err);
    double link_trace;
    t->progress += sweeps_in_round(s);
    measure(s, &t->residual, &link_trace);
    if (!isfinite(t->residual))
        return fail(err, QUARKD_NOT_FINITE, "gauge fixing has overflowed; the links are far from unitary");
    if ((s->finishing = t->residual <= s->request->how.parameters[0])) {
        t->values = NEW_ARRAY(double, t->value_count = 3);
        t->values[0] = t->progress;
        t->values[1] = t->residual;
        t->values[2] = link_trace;
    } else if (t->progress >= s->request->how.steps) {
        return fail(err, QUARKD_ITERATION_LIMIT,
                    "gauge fixing has reached theta = %.3g after %d sweeps, with a tolerance of %.3g; allow more",
                    t->residual, t->progress, s->request->how.parameters[0]);
    }
    return QUARKD_OK;
}
