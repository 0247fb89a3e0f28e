#include "gauge/transform.h"

#include <math.h>

enum { MAX_FIXING_SWEEPS = 1000000 };

static void destroy(task *t)
{
    gauge_field_destroy(((transform *)t)->result);
}

static const task_type smearing = {smearing_queue, smearing_conclude, destroy},
                       fixing = {fixing_queue, fixing_conclude, destroy};

static const struct {
    const char *name;
    const task_type *type;
    int work_fields, most_steps;
    bool may_be_spatial;
    struct {
        const char *name;
        double lowest, highest;
    } parameters[4];
} kinds[] = {
    [QUARKD_APE] = {"APE smearing", &smearing, 1, MAX_STEPS, true, {{"alpha", 0, 1}}},
    [QUARKD_STOUT] = {"stout smearing", &smearing, 1, MAX_STEPS, true, {{"rho", 0, 1}}},
    [QUARKD_HYP] =
        {"HYP smearing", &smearing, 7, MAX_STEPS, false, {{"alpha1", 0, 1}, {"alpha2", 0, 1}, {"alpha3", 0, 1}}},
    [QUARKD_WILSON_FLOW] = {"the Wilson flow", &smearing, 2, MAX_STEPS, false, {{"step", 0, 1}}},
    [QUARKD_COULOMB_GAUGE] =
        {"Coulomb gauge", &fixing, 1, MAX_FIXING_SWEEPS, false, {{"tolerance", 1e-28, 1}, {"overrelaxation", 1, 1.99}}},
    [QUARKD_LANDAU_GAUGE] =
        {"Landau gauge", &fixing, 1, MAX_FIXING_SWEEPS, false, {{"tolerance", 1e-28, 1}, {"overrelaxation", 1, 1.99}}},
    [QUARKD_TWIST] =
        {"a twist",
         &smearing,
         0,
         1,
         false,
         {{"angle in x", -1e4, 1e4}, {"angle in y", -1e4, 1e4}, {"angle in z", -1e4, 1e4}, {"angle in t", -1e4, 1e4}}},
    [QUARKD_REUNITARISE] = {"reunitarising", &smearing, 0, 1},
    [QUARKD_MOMENTUM_STEP] =
        {"an update", &smearing, 0, 1, false, {{"step", -1e6, 1e6}, {"choice to reunitarise", 0, 1}}},
};

quarkd_status transform_check(const transform_request *r, quarkd_error *err)
{
    if ((unsigned)r->kind >= (unsigned)COUNT(kinds))
        return fail(err, QUARKD_INVALID, "this daemon has no transformation number %d", (int)r->kind);
    const char *name = kinds[r->kind].name;
    if (r->steps > kinds[r->kind].most_steps)
        return fail(err, QUARKD_INVALID, "%s takes up to %d steps, not %d", name, kinds[r->kind].most_steps, r->steps);
    if ((r->kind == QUARKD_MOMENTUM_STEP) != (r->momentum.place != ARRAY_ABSENT))
        return fail(err, QUARKD_INVALID, "an update takes a momentum, and no other transformation does");
    if (r->spatial && !kinds[r->kind].may_be_spatial)
        return fail(err, QUARKD_INVALID, "only APE and stout smearing can be spatial");
    for (int i = 0; i < COUNT(r->parameters); i++) {
        const __auto_type p = &kinds[r->kind].parameters[i];
        if (!p->name && r->parameters[i] != 0)
            return fail(err, QUARKD_INVALID, "%s has no parameter number %d; leave it 0", name, i + 1);
        if (p->name && !(r->parameters[i] >= p->lowest && r->parameters[i] <= p->highest))
            return fail(err, QUARKD_INVALID, "the %s of %s is %g; it must be from %g to %g", p->name, name,
                        r->parameters[i], p->lowest, p->highest);
    }
    return QUARKD_OK;
}

int transform_fields(const transform_request *r)
{
    return 1 + kinds[r->kind].work_fields;
}

quarkd_status transform_create(const gauge_field *u, const transform_request *r, task **created, quarkd_error *err)
{
    TRY(task_create(kinds[r->kind].type, sizeof(transform), u->device, &u->lattice, created, err));
    transform *s = (transform *)*created;
    s->request = r;
    s->links = u->links;
    for (int i = 0; i < kinds[r->kind].work_fields; i++) {
        s->work[i] = u->links;
        TRY(task_take(&s->task, u->memory.bytes, kinds[r->kind].name, (double **)&s->work[i].data, err));
    }
    return gauge_field_create(u->device, u->lattice.global, 1, &s->result, err);
}

quarkd_status transform_finish(transform *s, quarkd_error *err)
{
    gauge_field_observe(s->result, &s->task.solo);
    gauge_field_identify(s->result, &s->task.solo);
    s->task.done = true;
    if (!isfinite(s->result->plaquette))
        return fail(err, QUARKD_NOT_FINITE, "%s has overflowed; %s", kinds[s->request->kind].name,
                    s->request->momentum.place ? "the momentum may hold a NaN" : "the links are far from unitary");
    return QUARKD_OK;
}

gauge_field *transform_result(task *t)
{
    gauge_field *result = ((transform *)t)->result;
    ((transform *)t)->result = NULL;
    return result;
}
