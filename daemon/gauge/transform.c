#include "gauge/transform.h"

#include <math.h>

static void destroy(task *t)
{
    transform *s = (transform *)t;
    slice_sums_destroy(&s->quality, t->single.context.device);
    gauge_field_destroy(s->result);
}

static const task_type smearing = {smearing_queue, smearing_conclude, destroy},
                       fixing = {fixing_queue, fixing_conclude, destroy};

static const struct {
    const task_type *type;
    int work_fields;
} kinds[] = {[QUARKD_APE] = {&smearing, 1},          [QUARKD_STOUT] = {&smearing, 1},
             [QUARKD_HYP] = {&smearing, 7},          [QUARKD_WILSON_FLOW] = {&smearing, 2},
             [QUARKD_COULOMB_GAUGE] = {&fixing, 1},  [QUARKD_LANDAU_GAUGE] = {&fixing, 1},
             [QUARKD_TWIST] = {&smearing, 0},        [QUARKD_REUNITARISE] = {&smearing, 0},
             [QUARKD_MOMENTUM_STEP] = {&smearing, 0}};

int transform_fields(const transform_request *r)
{
    return 1 + kinds[r->how.kind].work_fields;
}

quarkd_status transform_create(const gauge_field *u, const transform_request *r, task **created, quarkd_error *err)
{
    TRY(task_create(kinds[r->how.kind].type, sizeof(transform), u->device, &u->lattice, created, err));
    transform *s = (transform *)*created;
    s->request = r;
    s->links = u->links;
    for (int i = 0; i < kinds[r->how.kind].work_fields; i++) {
        s->work[i] = u->links;
        TRY(task_take(&s->task, u->memory.bytes, transform_name(r->how.kind), (double **)&s->work[i].data, err));
    }
    if (s->task.type == &fixing)
        TRY(slice_sums_create(&s->quality, u->device, &u->lattice, 2, err));
    /* An update gives another configuration, which needs noise of its own. */
    s->noise_checksum = r->how.kind == QUARKD_MOMENTUM_STEP ? 0 : u->noise_checksum;
    return gauge_field_create(u->device, u->lattice.global, 1, &s->result, err);
}

quarkd_status transform_finish(transform *s, quarkd_error *err)
{
    gauge_field_observe(s->result, &s->task.single);
    gauge_field_identify(s->result, &s->task.single);
    if (s->noise_checksum)
        s->result->noise_checksum = s->noise_checksum;
    s->task.done = true;
    if (!isfinite(s->result->plaquette))
        return fail(err, QUARKD_NOT_FINITE, "%s has overflowed; %s", transform_name(s->request->how.kind),
                    s->request->momentum.place ? "the momentum may hold a NaN" : "the links are far from unitary");
    return QUARKD_OK;
}

gauge_field *transform_result(task *t)
{
    gauge_field *result = ((transform *)t)->result;
    ((transform *)t)->result = NULL;
    return result;
}
