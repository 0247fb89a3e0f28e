#include "measure/sources.h"

#include "measure/gammas.h"

#include <string.h>

quarkd_status source_check(const source_request *r, const int dims[4], quarkd_error *err)
{
    const spinor_shape shape = r->columns.shape;
    const bool sequential = r->kind == QUARKD_SEQUENTIAL_SOURCE;
    if ((unsigned)r->kind > QUARKD_NORMAL_NOISE || (unsigned)r->sites > QUARKD_ODD_SITES)
        return fail(err, QUARKD_INVALID, "the source's kind or sites are not ones that this daemon knows");
    TRY(check_point(dims, r->site, 0, 0, err));
    if (r->time_step && dims[3] % r->time_step)
        return fail(err, QUARKD_INVALID, "the source's time step is %d, which does not divide T = %d", r->time_step,
                    dims[3]);
    if (r->slice >= shape.slices)
        return fail(err, QUARKD_INVALID, "the source is on slice %d, of %d", r->slice, shape.slices);
    const int gammas = !sequential ? 1 : count_channels(QUARKD_MESONS, shape.spins);
    if (r->gamma >= gammas)
        return fail(err, QUARKD_INVALID, "gamma is %d; for this source it must be from 0 to %d", r->gamma, gammas - 1);
    if (r->linked_spins && r->all_spins)
        return fail(err, QUARKD_INVALID, "linked spins are for noise that is diluted in spin");
    const int wanted = (r->all_spins ? 1 : shape.spins) * (r->all_colours ? 1 : 3);
    if (!sequential && r->columns.count != wanted)
        return fail(err, QUARKD_INVALID, "with this dilution the source is %d spinors, not %d", wanted,
                    r->columns.count);
    return QUARKD_OK;
}

typedef struct {
    task task;
    const source_request *request;
    double *from, *to; /* for spinors that are not on the device */
} sourcing;

static source_args describe(const geometry *g, const source_request *r, int column)
{
    static const source_filling fillings[] = {[QUARKD_Z2_NOISE] = FILL_Z2,
                                              [QUARKD_Z4_NOISE] = FILL_Z4,
                                              [QUARKD_NORMAL_NOISE] = FILL_NORMAL,
                                              [QUARKD_SEQUENTIAL_SOURCE] = FILL_FROM};
    const bool sequential = r->kind == QUARKD_SEQUENTIAL_SOURCE;
    const int colours = r->all_colours ? 1 : 3;
    source_args a = {.filling = fillings[r->kind],
                     .parity = (int)r->sites - 1,
                     .slice = sequential ? EVERY : r->slice,
                     .spin = sequential || r->all_spins ? EVERY : column / colours,
                     .colour = sequential || r->all_colours ? EVERY : column % colours,
                     .key = r->key,
                     .hit = r->hit,
                     .linked_spins = r->linked_spins,
                     .gamma = gamma_matrix(g->spins == 1 ? 0 : r->gamma),
                     .sign_mask = g->spins == 1 ? r->gamma : 0};
    memcpy(a.origin, r->site, sizeof a.origin);
    memcpy(a.momentum, r->momentum, sizeof a.momentum);
    for (int mu = 0; mu < 3; mu++)
        a.step[mu] = r->kind == QUARKD_POINT_SOURCE ? g->global[mu] : r->kind == QUARKD_CORNER_WALL_SOURCE ? 2 : 1;
    a.step[3] = r->time_step ? r->time_step : g->global[3];
    return a;
}

static void queue(task *t)
{
    const sourcing *s = (sourcing *)t;
    const columns *c = &s->request->columns;
    launch_context *l = &t->single.context;
    for (int i = 0; i < c->count; i++) {
        source_args a = describe(&t->lattice, s->request, i);
        a.from = a.filling == FILL_FROM ? array_fetch(l, &c->in[i], s->from) : NULL;
        a.out = array_target(&c->out[i], s->to);
        launch_over_items(l, KERNEL_source_fill, &a, array_bytes(&t->lattice, &c->out[i]) / SPIN_BYTES);
        array_deliver(l, &c->out[i], s->to);
    }
}

quarkd_status sources_create(device *d, const geometry *g, const source_request *r, task **created, quarkd_error *err)
{
    static const task_type type = {queue};
    TRY(task_create(&type, sizeof(sourcing), d, g, created, err));
    sourcing *s = (sourcing *)*created;
    const columns *c = &r->columns;
    s->request = r;
    for (int i = 0; i < c->count; i++) {
        if (!s->from && c->in[i].place != ARRAY_ABSENT && c->in[i].place != ARRAY_ON_DEVICE)
            TRY(task_stage(&s->task, &c->in[i], "the source", &s->from, err));
        if (!s->to && c->out[i].place != ARRAY_ON_DEVICE)
            TRY(task_stage(&s->task, &c->out[i], "the source", &s->to, err));
    }
    return QUARKD_OK;
}
