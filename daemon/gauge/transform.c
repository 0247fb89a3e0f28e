#include "gauge/transform.h"

#include <math.h>
#include <xxhash.h>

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

quarkd_status transform_create(gauge_field *u, const transform_request *r, task **created, quarkd_error *err)
{
    TRY(task_create(kinds[r->how.kind].type, sizeof(transform), u->device, &u->lattice, created, err));
    transform *s = (transform *)*created;
    s->request = r;
    s->source = u;
    s->links = u->links;
    for (int i = 0; i < kinds[r->how.kind].work_fields; i++) {
        s->work[i] = u->links;
        TRY(task_take(&s->task, u->memory.bytes, transform_name(r->how.kind), (double **)&s->work[i].data, err));
    }
    if (s->task.type == &fixing)
        TRY(slice_sums_create(&s->quality, u->device, &u->lattice, 2, err));
    return gauge_field_create(u->device, u->lattice.global, 1, &s->result, err);
}

/* The same smearing of two fields of one kin gives two of another. */
static void relate(gauge_field *u, gauge_field *source, const link_transform *how)
{
    const double *p = how->parameters, recipe[] = {how->kind, how->steps, how->spatial, p[0], p[1], p[2], p[3]};
    const bool moves = how->kind == QUARKD_MOMENTUM_STEP;
    const uint64_t kin = moves || how->kind == QUARKD_REUNITARISE
                             ? source->kin
                             : XXH3_64bits_withSeed(recipe, sizeof recipe, source->kin);
    gauge_field_relate(u, source, kin, moves ? fabs(p[0]) : 0);
}

quarkd_status transform_finish(transform *s, quarkd_error *err)
{
    gauge_field_observe(s->result, &s->task.single);
    gauge_field_identify(s->result, &s->task.single);
    /* An update gives another configuration, which needs noise of its own. */
    if (s->request->how.kind != QUARKD_MOMENTUM_STEP)
        s->result->noise_checksum = s->source->noise_checksum;
    if (s->task.type != &fixing)
        relate(s->result, s->source, &s->request->how);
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
