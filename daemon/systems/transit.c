#include "systems/transit.h"

#include "lattice/algebra.h"
#include "lattice/host_order.h"
#include "solvers/vectors.h"

#include <string.h>

/* A larger group would only keep its first solves waiting for the copies of its last. */
enum { GROUP_BYTES = 12 << 20 };

/* Outside a batch, these places in a slot are free to name the solve's arrays and its report. */
enum { V_FIRST_ARRAY = V_R, V_SECOND_ARRAY = V_P, V_REPORT = V_V };

/* The first member stands for all in whatever they have in common. */
typedef struct {
    launch_context context;
    int count;
    solve_fields *members[MAX_GATHERED];
} group;

static group group_of_one(solve_fields *f)
{
    return (group){f->single.context, 1, {f}};
}

static double *staging_of(const solve_fields *f)
{
    return f->single.slot.vector[V_WORK0];
}

static void write_slots(group *g, transit_direction direction)
{
    slot_gather_args gathered;
    for (int i = 0; i < g->count; i++) {
        const solve_fields *f = g->members[i];
        const solve_request *r = f->request;
        slot s = f->single.slot;
        s.vector[V_FIRST_ARRAY] = array_target(direction == TRANSIT_IN ? &r->source : &r->solution, staging_of(f));
        s.vector[V_SECOND_ARRAY] = array_target(direction == TRANSIT_IN ? &r->guess : &r->midpoint, staging_of(f));
        s.vector[V_REPORT] = (void *)f->single.report;
        if (g->count == 1)
            slot_table_write(&g->context, 0, &s);
        else
            gathered.from[i] = memcpy(f->single.outgoing, &s, sizeof s);
    }
    if (g->count > 1)
        launch_over_items(&g->context, KERNEL_slot_gather, &gathered, (size_t)g->count * sizeof(slot) / 16);
}

static void publish_sums(group *g, int first)
{
    launch_reduction(&g->context, KERNEL_sums_keep, &(keep_args){first, .report_vector = V_REPORT});
}

/* ---- The way in ---- */

static void fetch_arrays(group *g, int which)
{
    for (solve_fields **f = g->members; f < g->members + g->count; f++)
        array_fetch_for_import(&g->context, which == V_FIRST_ARRAY ? &(*f)->request->source : &(*f)->request->guess,
                               staging_of(*f));
}

static void load_guess(group *g)
{
    const solve_fields *f = g->members[0];
    const solve_request *r = f->request;
    const action *a = action_of(kind_of(f)->action);
    launch_context *l = &g->context;
    const array_view view = {.ordered = is_reordered_on_host(l, &r->guess), V_SECOND_ARRAY};
    fetch_arrays(g, V_SECOND_ARRAY);
    vector_import(l, r->guess_is_of_normal ? V_WORK0 : V_SOLUTION, NULL, view, system_factor(&r->system));
    publish_sums(g, SUM_GUESS);
    if (r->guess_is_of_normal)
        a->apply(l, kind_of(f), PRECISE, (factor){FORM_FULL, r->system.matrix == QUARKD_M},
                 (factor_vectors){.out = V_SOLUTION, .in = V_WORK0}, (fusion){0});
    if (count_passes(&r->system) == 2)
        a->apply(l, kind_of(f), PRECISE, system_product(&r->system).factor[0],
                 (factor_vectors){V_MIDDLE, V_SOLUTION, {V_WORK0, V_WORK1}}, (fusion){0});
}

static void load(group *g)
{
    const solve_fields *f = g->members[0];
    const solve_request *r = f->request;
    launch_context *l = &g->context;
    const array_view walls = {r->on_walls, 0, f->lattice.slices - 1, is_reordered_on_host(l, &r->source),
                              V_FIRST_ARRAY};
    fetch_arrays(g, V_FIRST_ARRAY);
    write_slots(g, TRANSIT_IN);
    array_choose_scale(l, NULL, walls);
    vector_import(l, r->on_walls ? V_SOLUTION : V_SOURCE, NULL, walls, 1);
    publish_sums(g, SUM_SOURCE);
    if (r->on_walls) {
        action_of(kind_of(f)->action)->complete_source(l, kind_of(f), V_SOURCE, V_SOLUTION);
        publish_sums(g, SUM_SOURCE);
    }
    if (r->guess.place != ARRAY_ABSENT) {
        load_guess(g);
        return;
    }
    vector_clear(l, V_SOLUTION);
    if (count_passes(&r->system) == 2)
        vector_clear(l, V_MIDDLE);
}

static const schur_vectors halves = {V_SOURCE_P, V_SOURCE_Q, V_Y, V_SOLUTION_Q, V_RHS, V_WORK0};

static void reduce(group *g)
{
    const solve_fields *f = g->members[0];
    const linear_system *system = &f->request->system;
    if (is_reduced(system))
        action_of(kind_of(f)->action)->prepare(&g->context, kind_of(f), pass_is_daggered(system, f->pass), &halves);
}

/* ---- The way out ---- */

static void reconstruct(group *g)
{
    const solve_fields *f = g->members[0];
    const linear_system *system = &f->request->system;
    if (is_reduced(system))
        action_of(kind_of(f)->action)->reconstruct(&g->context, kind_of(f), pass_is_daggered(system, f->pass), &halves);
}

static void sum_slices(const solve_fields *f, launch_context *l)
{
    void *const *vector = f->single.slot.vector;
    const slice_norm_args norms = {
        {vector[V_WORK0], vector[V_SOLUTION]}, (double *)f->slices.partials.data, f->slices.lanes};
    launch_over_items(l, KERNEL_time_slice_norms, &norms, 2 * (size_t)f->lattice.extent[3] * norms.lanes);
    slice_sums_fold(&f->slices, l);
}

static const field_array *output_of(const solve_fields *f, int which)
{
    return which == V_FIRST_ARRAY ? &f->request->solution : &f->request->midpoint;
}

static void send_arrays(group *g, array_view view)
{
    const solve_fields *first = g->members[0];
    view.ordered = is_reordered_on_host(&g->context, output_of(first, view.vector));
    vector_export(&g->context, NULL, V_SOLUTION, view, 1 / system_factor(&first->request->system));
    for (solve_fields **f = g->members; f < g->members + g->count; f++)
        array_deliver_from_export(&g->context, output_of(*f, view.vector), staging_of(*f));
}

static void deliver(group *g)
{
    const solve_fields *f = g->members[0];
    const solve_request *r = f->request;
    const product system = system_product(&r->system);
    const int slices = f->lattice.slices;
    product_apply(&g->context, kind_of(f), PRECISE, &system,
                  (product_vectors){V_WORK0, V_SOLUTION, V_WORK2, {V_WORK1, V_WORK3}},
                  (fusion){FUSE_RESIDUAL, system_is_shifted(&r->system), .y = V_SOURCE, .z = V_SOLUTION});
    publish_sums(g, SUM_RESIDUAL);
    for (int i = 0; i < g->count; i++)
        if (g->members[i]->slices.rows)
            sum_slices(g->members[i], &g->context);
    send_arrays(g, (array_view){r->on_walls, slices - 1, 0, .vector = V_FIRST_ARRAY});
    if (r->midpoint.place != ARRAY_ABSENT)
        send_arrays(g, (array_view){true, slices / 2 - 1, slices / 2, .vector = V_SECOND_ARRAY});
}

static void queue_group(group *g, transit_direction direction)
{
    g->context.width = g->count;
    if (direction == TRANSIT_IN) {
        load(g);
        reduce(g);
    } else {
        write_slots(g, TRANSIT_OUT);
        reconstruct(g);
        deliver(g);
    }
}

/* ---- One solve ---- */

static void queue_alone(solve_fields *f, void (*part)(group *))
{
    group g = group_of_one(f);
    write_slots(&g, TRANSIT_OUT);
    part(&g);
}

void queue_reduce(solve_fields *f)
{
    queue_alone(f, reduce);
}

void queue_reconstruct(solve_fields *f)
{
    queue_alone(f, reconstruct);
}

void queue_deliver(solve_fields *f)
{
    queue_alone(f, deliver);
}

void take_transfer_stream(solve_fields *f, transit_direction direction)
{
    device *d = f->gauge->device;
    f->single.context.stream = (direction == TRANSIT_IN ? d->inbound : d->outbound)[++d->turn % TRANSFER_STREAMS];
}

/* ---- Groups ---- */

/* On a partitioned lattice the transfer channels have room for the halos of one solve. */
static int largest_group(const solve_fields *f)
{
    const size_t fitting = GROUP_BYTES / vector_bytes(&f->lattice, BOTH_PARITIES, PRECISION_DOUBLE);
    return f->gauge->device->partitioned || !fitting ? 1 : fitting < MAX_GATHERED ? (int)fitting : MAX_GATHERED;
}

void queue_transit_kernels(solve_fields *f)
{
    group g = {f->single.context, 1, {f, f}};
    for (; g.count <= 2 && g.count <= largest_group(f); g.count++) {
        queue_group(&g, TRANSIT_IN);
        queue_group(&g, TRANSIT_OUT);
    }
}

/* The kernels find each member's links and couplings in its slot, so the members may have different gauge fields. */
static bool go_together(const transit *first, const transit *second)
{
    const solve_fields *f = first->fields, *g = second->fields;
    const solve_request *r = f->request, *s = g->request;
    return first->direction == second->direction && r->owner == s->owner && f->pass == g->pass &&
           r->source.place == s->source.place && r->guess.place == s->guess.place &&
           r->solution.place == s->solution.place && r->midpoint.place == s->midpoint.place &&
           r->on_walls == s->on_walls && r->guess_is_of_normal == s->guess_is_of_normal &&
           /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): padding can only keep two apart */
           memcmp(&r->system, &s->system, sizeof r->system) == 0 &&
           memcmp(&f->problem.op, &g->problem.op, sizeof f->problem.op) == 0;
}

/* Each transfer stream has a slot table for its groups, which follow one another there. */
static void depart(transit *const *travellers, int count)
{
    const transit_direction direction = travellers[0]->direction;
    solve_fields *first = travellers[0]->fields;
    device *d = first->gauge->device;
    take_transfer_stream(first, direction);
    group g = {first->single.context, count};
    const size_t table = TRANSFER_STREAMS * (size_t)direction + d->turn % TRANSFER_STREAMS;
    if (count > 1)
        g.context.slots = (slot *)d->transit_tables.data + table * MAX_GATHERED;
    timer_begin(d->backend, direction == TRANSIT_IN ? "load" : "deliver");
    for (int i = 0; i < count; i++) {
        (g.members[i] = travellers[i]->fields)->single.context.stream = g.context.stream;
        end_correction(g.members[i]);
    }
    queue_group(&g, direction);
    timer_end(d->backend);
    d->counters.transits++;
    for (int i = 0; i < count; i++) {
        *travellers[i]->queued = device_mark(d, g.context.stream);
        travellers[i]->fields = NULL;
    }
}

void transit_begin(transit *t, solve_fields *f, transit_direction direction, event **queued)
{
    *t = (transit){NULL, f, direction, queued};
    if (largest_group(f) == 1 || f->request->is_suspect) {
        depart(&t, 1);
        return;
    }
    transit **end = &f->gauge->device->waiting_transits;
    while (*end)
        end = &(*end)->next;
    *end = t;
}

void transit_abandon(transit *t)
{
    if (!t->fields)
        return;
    transit **link = &t->fields->gauge->device->waiting_transits;
    while (*link != t)
        link = &(*link)->next;
    *link = t->next;
}

void transit_depart(transit *t)
{
    transit *travellers[MAX_GATHERED] = {t};
    const int most = largest_group(t->fields);
    int count = 1;
    transit_abandon(t);
    for (transit **link = &t->fields->gauge->device->waiting_transits, *other; (other = *link) && count < most;) {
        if (go_together(t, other)) {
            travellers[count++] = other;
            *link = other->next;
        } else {
            link = &other->next;
        }
    }
    depart(travellers, count);
}
