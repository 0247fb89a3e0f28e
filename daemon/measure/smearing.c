#include "measure/smearing.h"

#include "base/heap.h"

#include <string.h>

/* ---- Steps ---- */

smear_step smear_step_on(const gauge_field *u, const geometry *g, int fields, int stride, bool is_stencil, int axes)
{
    const smear_args a = {u->links, .bundles = divisor_of((fields * g->slices + SMEAR_BUNDLE - 1) / SMEAR_BUNDLE),
                          fields * g->slices, stride, .sites = 2 * g->half};
    return (smear_step){a, is_stencil, axes};
}

static size_t measure_faces(const geometry *g, const smear_step *s, size_t bytes[4])
{
    const size_t layers = (size_t)s->args.fields * (size_t)s->args.stride;
    size_t room = 0;
    for (int mu = 0; mu < 4; mu++) {
        const size_t sites = g->layer[mu] && s->axes >> mu & 1 ? local_sites(g) / (size_t)g->extent[mu] : 0;
        room += 2 * (bytes[mu] = layers * sites * (size_t)g->spins * SPIN_BYTES);
    }
    return room;
}

quarkd_status smear_step_reserve(device *d, const geometry *g, const smear_step *s, quarkd_error *err)
{
    size_t bytes[4];
    return halo_reserve(&d->halo, FOR_TASKS, measure_faces(g, s, bytes), err);
}

static void swap_faces(launch_context *l, smear_step *s)
{
    smear_args *a = &s->args;
    halo *h = &l->device->halo;
    size_t bytes[4];
    measure_faces(l->lattice, s, bytes);
    const face_exchange e = faces_begin(&h->exchanger, l->stream, l->lattice, halo_default(h).route, bytes);
    for (a->face = 0; a->face < COUNT(a->faces); a->face++) {
        if (!bytes[a->face / 2])
            continue;
        a->faces[a->face] = face_address(&e, a->face, false);
        launch_over_items(l, KERNEL_smear_face, a, bytes[a->face / 2] / SPIN_BYTES);
        a->faces[a->face] = face_address(&e, a->face, true);
    }
    faces_send(&h->exchanger, &e, l->stream);
    faces_receive(&h->exchanger, &e, l->stream, l->lattice->partitioned & s->axes);
}

void smear_step_queue(launch_context *l, smear_step s)
{
    const bool has_ghosts = l->lattice->partitioned & s.axes;
    if (has_ghosts)
        swap_faces(l, &s);
    const size_t threads = (size_t)(s.args.sites + SMEAR_GROUP - 1) / SMEAR_GROUP * SMEAR_GROUP * s.args.bundles.value;
    launch k = launch_of(l, KERNEL_smear_step, PRECISION_DOUBLE, &s.args);
    k.frame.items = threads * (size_t)l->lattice->spins;
    launch_option(&k, OPTION_STRIDE, s.args.stride);
    launch_option(&k, OPTION_GHOSTS, has_ghosts);
    launch_option(&k, OPTION_WEIGHTED, s.is_stencil);
    launch_queue(l, &k);
}

int steps_in_a_round(const device *d, size_t bytes)
{
    const size_t most = (size_t)4 << (d->backend->launch_bound ? 30 : 21);
    return bytes <= most / 32 ? 32 : bytes >= most ? 1 : (int)(most / bytes);
}

/* ---- Gaussian smearing, and stencils ---- */

typedef struct {
    task task;
    const smear_request *request;
    smear_step step;
    double *arrays[2][COLUMNS]; /* the steps write to these in turn, and the last to the first */
    int steps_in_round;
    double *magnitudes; /* for each lane of each time slice, if the first round looks for the slices that are empty */
} gaussian;

enum { SEARCH_LANES = 4096, FEWEST_STEPS_TO_SEARCH = 6 };

static unsigned search_lanes(const task *t)
{
    return t->single.context.device->backend->launch_bound ? SEARCH_LANES : 1;
}

/* The first step reads a copy of an input from the array that it does not write. */
static const double *fetch_input(gaussian *s, int column, bool queues)
{
    const field_array *in = &s->request->columns.in[column];
    double *staging = s->arrays[s->request->steps % 2][column];
    return queues ? array_fetch(&s->task.single.context, in, staging) : array_target(in, staging);
}

static void queue_search(gaussian *s)
{
    const geometry *g = &s->task.lattice;
    const size_t times = (size_t)g->extent[3], length = slice_sites(g) * SPIN_REALS * (size_t)g->spins;
    slice_args a = {NULL, s->magnitudes, length, search_lanes(&s->task), true};
    for (int i = 0; i < s->request->columns.count; i++) {
        a.in = fetch_input(s, i, true);
        for (int slice = 0; slice < g->slices; slice++, a.in += times * length, a.accumulate = true)
            launch_over_items(&s->task.single.context, KERNEL_array_slice_sums, &a, times * a.lanes);
    }
    task_queue_folded_totals(&s->task, s->magnitudes, times, a.lanes);
}

/* Hops in space keep each time slice to itself, so the steps need only cover the lattice's slices from `first` up to
 * `end`. */
static void cover_times(gaussian *s, int first, int end)
{
    const geometry *g = &s->task.lattice;
    const unsigned volume = (unsigned)slice_sites(g);
    const int from = first > g->origin[3] ? first - g->origin[3] : 0,
              to = end - g->origin[3] < g->extent[3] ? end - g->origin[3] : g->extent[3];
    s->step.args.first_site = (unsigned)from * volume;
    s->step.args.sites = to > from ? (unsigned)(to - from) * volume : 0;
    const size_t bytes = (size_t)s->request->columns.count * array_bytes(g, s->request->columns.out);
    s->steps_in_round = steps_in_a_round(s->task.single.context.device,
                                         bytes / (size_t)g->extent[3] *
                                             (size_t)(end - first < g->extent[3] ? end - first : g->extent[3]));
}

static void conclude_search(gaussian *s)
{
    int first = 0, end = s->task.lattice.global[3];
    double *all = NEW_ARRAY(double, (size_t)end);
    sum_over_ranks(&s->task.single.context, (double *)s->task.pinned.data, 1, 1, 0, all);
    while (first + 1 < end && all[first] == 0)
        first++;
    while (first + 1 < end && all[end - 1] == 0)
        end--;
    free(all);
    cover_times(s, first, end);
}

static void queue_gaussian(task *t)
{
    gaussian *s = (gaussian *)t;
    const columns *c = &s->request->columns;
    const int steps = s->request->steps;
    launch_context *l = &t->single.context;
    backend *b = l->device->backend;
    smear_step next = s->step;
    smear_args *a = &next.args;
    if (s->magnitudes && !t->round) {
        queue_search(s);
        return;
    }
    for (int step = t->progress; step < steps && step < t->progress + s->steps_in_round; step++) {
        const int to = (steps - 1 - step) % 2;
        a->in_planes = step > 0;
        a->out_planes = step < steps - 1;
        for (int i = 0; i < c->count; i++) {
            a->in[i] = step ? s->arrays[!to][i] : fetch_input(s, i, !s->magnitudes);
            a->out[i] = s->arrays[to][i];
            /* The result is zero on the other slices. */
            if (step < 2 && !to && a->sites < local_sites(&t->lattice))
                b->fill(b, l->stream, a->out[i], 0, array_bytes(&t->lattice, c->out));
        }
        smear_step_queue(l, next);
    }
    for (int i = 0; i < c->count && t->progress + s->steps_in_round >= steps; i++)
        array_deliver(l, &c->out[i], s->arrays[0][i]);
}

static quarkd_status conclude_gaussian(task *t, quarkd_error *err)
{
    gaussian *s = (gaussian *)t;
    if (s->magnitudes && !t->round)
        conclude_search(s);
    else
        t->done = (t->progress += s->steps_in_round) >= s->request->steps;
    return QUARKD_OK;
}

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
    int axes = r->is_stencil ? 0 : 7;
    for (int face = 0; face < 8; face++)
        axes |= (r->weights[1 + face][0] != 0 || r->weights[1 + face][1] != 0) << face / 2;
    s->request = r;
    s->step = smear_step_on(u, g, c->count, stride, r->is_stencil, axes);
    smear_args *a = &s->step.args;
    a->weight = r->width * r->width / (4.0 * r->steps * stride * stride);
    a->flips = r->flips;
    memcpy(a->weights, r->weights, sizeof a->weights);
    if (axes < 8 && lies_on_one_time(c)) {
        cover_times(s, c->in[0].site[3], c->in[0].site[3] + 1);
    } else if (axes < 8 && r->steps >= FEWEST_STEPS_TO_SEARCH) {
        const size_t bytes = (size_t)g->extent[3] * sizeof(double);
        TRY(task_take(&s->task, bytes * (search_lanes(&s->task) + FOLDED_LANES), "smearing", &s->magnitudes, err));
        TRY(pool_take(&u->device->pinned, bytes, "smearing", &s->task.pinned, err));
    } else {
        cover_times(s, 0, g->global[3]);
    }
    TRY(smear_step_reserve(u->device, g, &s->step, err));
    for (int i = 0; i < c->count; i++) {
        TRY(task_stage(&s->task, &c->out[i], "smearing", &s->arrays[0][i], err));
        if (r->steps > 1 || c->in[i].place != ARRAY_ON_DEVICE)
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
