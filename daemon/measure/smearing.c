#include "measure/smearing.h"

#include "base/heap.h"

#include <string.h>

/* ---- Gaussian ---- */

/* A round moves about so many bytes of spinors. */
static const size_t round_bytes = (size_t)4 << 30;

typedef struct {
    task task;
    const smear_request *request;
    smear_args args;
    double *arrays[2][COLUMNS]; /* the steps write to these in turn, and the last to the first */
    size_t face_bytes[4];
    int steps_in_round;
} gaussian;

static void swap_faces(gaussian *s, smear_args *a)
{
    launch_context *l = &s->task.single.context;
    halo *h = &l->device->halo;
    const face_exchange e = faces_begin(&h->exchanger, l->stream, l->lattice, halo_default(h).route, s->face_bytes);
    for (a->face = 0; a->face < COUNT(a->faces); a->face++) {
        a->faces[a->face] = face_address(&e, a->face, false);
        launch_over_items(l, KERNEL_smear_face, a, s->face_bytes[a->face / 2] / SPIN_BYTES);
        a->faces[a->face] = face_address(&e, a->face, true);
    }
    faces_send(&h->exchanger, &e, l->stream);
    faces_receive(&h->exchanger, &e, l->stream, l->lattice->partitioned & 7);
}

static void queue_gaussian(task *t)
{
    gaussian *s = (gaussian *)t;
    const columns *c = &s->request->columns;
    const int steps = s->request->steps;
    launch_context *l = &t->single.context;
    backend *b = l->device->backend;
    smear_args a = s->args;
    const size_t threads = (size_t)(a.sites + SMEAR_GROUP - 1) / SMEAR_GROUP * SMEAR_GROUP * a.bundles.value;
    launch k = launch_of(l, KERNEL_smear_step, PRECISION_DOUBLE, &a);
    k.frame.items = threads * (size_t)t->lattice.spins;
    launch_option(&k, OPTION_STRIDE, a.stride);
    launch_option(&k, OPTION_GHOSTS, (t->lattice.partitioned & 7) != 0);
    for (int step = t->progress; step < steps && step < t->progress + s->steps_in_round; step++) {
        const int to = (steps - 1 - step) % 2;
        a.in_planes = step > 0;
        a.out_planes = step < steps - 1;
        for (int i = 0; i < c->count; i++) {
            a.in[i] = step ? s->arrays[!to][i] : array_fetch(l, &c->in[i], s->arrays[!to][i]);
            a.out[i] = s->arrays[to][i];
            if (!step && a.sites < local_sites(&t->lattice))
                b->fill(b, l->stream, a.out[i], 0, array_bytes(&t->lattice, c->out));
        }
        if (t->lattice.partitioned & 7)
            swap_faces(s, &a);
        launch_queue(l, &k);
    }
    for (int i = 0; i < c->count && t->progress + s->steps_in_round >= steps; i++)
        array_deliver(l, &c->out[i], s->arrays[0][i]);
}

static quarkd_status conclude_gaussian(task *t, quarkd_error *err)
{
    const gaussian *s = (gaussian *)t;
    t->done = (t->progress += s->steps_in_round) >= s->request->steps;
    return QUARKD_OK;
}

/* Smearing keeps points on their time slice, so if all lie on one, the other slices need no work. */
static bool lies_on_one_time(const columns *c)
{
    bool together = true;
    for (int i = 0; i < c->count; i++)
        together &= c->in[i].place == ARRAY_POINT && c->in[i].site[3] == c->in[0].site[3];
    return together;
}

quarkd_status gaussian_create(const gauge_field *u, const geometry *g, const smear_request *r, task **created,
                              quarkd_error *err)
{
    static const task_type type = {queue_gaussian, conclude_gaussian};
    TRY(task_create(&type, sizeof(gaussian), u->device, g, created, err));
    gaussian *s = (gaussian *)*created;
    const columns *c = &r->columns;
    const int stride = r->stride ? r->stride : g->spins == 1 ? 2 : 1;
    size_t bytes = (size_t)c->count * array_bytes(g, c->out), room = 0;
    s->request = r;
    s->args = (smear_args){u->links,
                           .bundles = divisor_of((c->count * g->slices + SMEAR_BUNDLE - 1) / SMEAR_BUNDLE),
                           c->count * g->slices,
                           stride,
                           r->width * r->width / (4.0 * r->steps * stride * stride),
                           .sites = 2 * g->half};
    for (int mu = 0; mu < 3; mu++)
        room += 2 * (s->face_bytes[mu] = g->layer[mu] ? bytes / (size_t)g->extent[mu] * (size_t)stride : 0);
    if (lies_on_one_time(c)) {
        const unsigned time = (unsigned)(c->in[0].site[3] - g->origin[3]),
                       volume = 2 * g->half / (unsigned)g->extent[3];
        s->args.first_site = time * volume;
        s->args.sites = time < (unsigned)g->extent[3] ? volume : 0;
        bytes /= (size_t)g->extent[3];
    }
    const size_t fitting = (u->device->backend->launch_bound ? round_bytes : round_bytes >> 9) / bytes;
    s->steps_in_round = fitting < 1 ? 1 : fitting > 32 ? 32 : (int)fitting;
    TRY(halo_reserve(&u->device->halo, u->device->setup, room, err));
    for (int i = 0; i < c->count; i++) {
        TRY(task_stage(&s->task, &c->out[i], "smearing", &s->arrays[0][i], err));
        TRY(task_take(&s->task, array_bytes(g, c->out), "smearing", &s->arrays[1][i], err));
    }
    return QUARKD_OK;
}

/* ---- Wall sinks: for each column, a round that sums it and one that writes the sums out ---- */

typedef struct {
    task task;
    const columns *columns;
    double *staging, *lanes;
    unsigned corners;
    size_t width, count; /* of the sums of one time slice, and of all that this rank has */
} wall_sink;

static void queue_wall(task *t)
{
    const wall_sink *s = (wall_sink *)t;
    const field_array *in = &s->columns->in[t->round / 2], *out = &s->columns->out[t->round / 2];
    launch_context *l = &t->single.context;
    if (t->round % 2 == 0) {
        const wall_args a = {array_fetch(l, in, s->staging), s->lanes, s->corners, count_lanes(&t->lattice)};
        launch_over_items(l, KERNEL_wall_sums, &a, s->count * a.lanes);
        task_queue_totals(t, s->lanes, s->count, a.lanes);
    } else {
        const wall_args a = {(double *)t->pinned.data, array_target(out, s->staging), s->corners};
        launch_over_items(l, KERNEL_wall_spread, &a, array_bytes(&t->lattice, out) / sizeof(double));
        array_deliver(l, out, s->staging);
    }
}

static quarkd_status conclude_wall(task *t, quarkd_error *err)
{
    const wall_sink *s = (wall_sink *)t;
    const geometry *g = &t->lattice;
    t->done = t->round + 1 == 2 * s->columns->count;
    if (t->round % 2)
        return QUARKD_OK;
    const size_t slices = (size_t)g->slices, own = s->count / slices, whole = (size_t)g->global[3] * s->width;
    double *local = (double *)t->pinned.data, *all = NEW_ARRAY(double, slices *whole);
    sum_over_ranks(&t->single.context, local, slices, s->width, 0, all);
    for (size_t slice = 0; slice < slices; slice++)
        memcpy(local + slice * own, all + slice * whole + (size_t)g->origin[3] * s->width, own * sizeof *all);
    free(all);
    return QUARKD_OK;
}

quarkd_status wall_sink_create(device *d, const geometry *g, const smear_request *r, task **created, quarkd_error *err)
{
    static const task_type type = {queue_wall, conclude_wall};
    TRY(task_create(&type, sizeof(wall_sink), d, g, created, err));
    wall_sink *s = (wall_sink *)*created;
    s->columns = &r->columns;
    s->corners = g->spins == 1 ? 8 : 1;
    s->width = (size_t)s->corners * SPIN_REALS * (size_t)g->spins;
    s->count = s->width * (size_t)(g->extent[3] * g->slices);
    TRY(task_take(&s->task, array_bytes(g, r->columns.out), "a wall sink", &s->staging, err));
    TRY(task_take(&s->task, s->count * count_lanes(g) * sizeof(double), "a wall sink", &s->lanes, err));
    return pool_take(&d->pinned, s->count * sizeof(double), "a wall sink", &s->task.pinned, err);
}
