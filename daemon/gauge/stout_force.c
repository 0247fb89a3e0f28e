#include "gauge/stout_force.h"

/* The first rounds smear again, up to the links before the last step. Each of the others goes back by one step. */
typedef struct {
    force force;
    const stout_force_request *request;
    const gauge_field *gauge;
    double *fields; /* the legs, and then the links after each step but the last */
} stout_force;

static link_field field_numbered(const stout_force *s, int number)
{
    return gauge_field_view(s->gauge, (char *)s->fields, number);
}

static link_field links_after(const stout_force *s, int steps)
{
    return steps ? field_numbered(s, steps) : s->force.links;
}

static void queue_round(task *t)
{
    stout_force *s = (stout_force *)t;
    const link_transform *how = &s->request->smearing;
    const int directions = how->spatial ? 3 : 4, last = how->steps - 1;
    if (t->round == 0)
        single_slot_write(&t->single);
    if (s->force.stage != FORCE_SUMMING) {
        force_queue_end(&s->force);
    } else if (t->round < last) {
        const link_step_args a = {links_after(s, t->round), .out = {links_after(s, t->round + 1)},
                                  .directions = directions, .weight = how->parameters[0]};
        task_run(t, KERNEL_links_flow, &a, BOTH_PARITIES, 0);
        share_border(&a.out[0], &t->single.context, ALL_DIRECTIONS);
    } else {
        const momentum_args field = {links_after(s, 2 * last - t->round), s->force.derivative,
                                     t->round == last ? s->request->smeared_force.data : NULL};
        const stout_args a = {field, field_numbered(s, 0), how->parameters[0], directions};
        task_run(t, KERNEL_stout_own_derivative, &a, BOTH_PARITIES, 0);
        share_border(&a.legs, &t->single.context, (1 << directions) - 1);
        task_run(t, KERNEL_stout_staple_derivative, &a, BOTH_PARITIES, 0);
    }
}

static quarkd_status conclude_round(task *t, quarkd_error *err)
{
    stout_force *s = (stout_force *)t;
    if (s->force.stage != FORCE_SUMMING)
        return force_conclude_end(&s->force, err);
    if (t->round == 2 * (s->request->smearing.steps - 1))
        s->force.stage = FORCE_SUMMED;
    return QUARKD_OK;
}

quarkd_status stout_force_create(gauge_field *u, const stout_force_request *r, task **created, quarkd_error *err)
{
    static const task_type type = {queue_round, conclude_round};
    if (!u->unitary)
        return fail(err, QUARKD_INVALID,
                    "the force of stout links needs unitary links, and these are not; reunitarise the field first");
    TRY(force_create(&type, sizeof(stout_force), u, &u->lattice, r->target, created, err));
    stout_force *s = (stout_force *)*created;
    s->request = r;
    s->gauge = u;
    return task_take(*created, (size_t)r->smearing.steps * u->memory.bytes, "a force", &s->fields, err);
}
