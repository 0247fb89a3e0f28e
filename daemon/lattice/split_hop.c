#include "lattice/split_hop.h"

#include "base/log.h"
#include "lattice/graphs.h"

#include <math.h>
#include <stdio.h>

static size_t face_bytes(const geometry *g, int mu, ghost_form form, int parity, int precision)
{
    return (size_t)g->layer[mu] * (size_t)(form.depth * g->slices * record_bytes(precision, form.reals)) *
           (parity == BOTH_PARITIES ? 2 : 1);
}

size_t ghost_bytes(const geometry *g, ghost_form form, int parity, int precision)
{
    size_t bytes = 0;
    for (int k = 0; k < FACES; k++)
        bytes += face_bytes(g, k / 2, form, parity, precision);
    return bytes;
}

typedef struct {
    launch_context *context;
    launch hop;
    halo_policy policy;
} split_hop;

static void pack(const split_hop *h, stream *on, const face_targets *targets)
{
    const launch *k = &h->hop;
    launch_context l = *h->context;
    l.stream = on;
    l.model = NULL; /* a trial of it would write to the neighbours */
    launch packing = launch_of(&l, KERNEL_hop_faces, k->precision, targets);
    packing.frame.lattice.depth = h->hop.ghosts.depth;
    packing.frame.parity = k->frame.parity == BOTH_PARITIES ? BOTH_PARITIES : 1 - k->frame.parity;
    packing.frame.options = k->frame.options & (unsigned long long)OPTION_MASK << OPTION_BITS * OPTION_HOP;
    packing.frame.operand[OPERAND_IN] = k->frame.operand[OPERAND_IN];
    packing.frame.sites = 0;
    for (int face = 0; face < FACES; face++)
        packing.frame.sites += (unsigned)h->hop.ghosts.depth * l.lattice->layer[face / 2];
    timer_begin(l.device->backend, "pack");
    launch_queue(&l, &packing);
    timer_end(l.device->backend);
}

static void run_region(split_hop *h, hop_region region, stream *on)
{
    launch_context *l = h->context;
    launch k = h->hop;
    launch_option(&k, OPTION_REGION, region);
    unsigned outer = 0;
    for (int mu = 0, sides[4]; mu < 4; mu++)
        outer += shell_sides(&k.frame.lattice, mu, sides);
    const double part = (double)(region == REGION_BOUNDARY ? outer : k.frame.sites - outer) / k.frame.sites;
    k.slot_bytes *= part;
    k.shared_bytes *= part;
    if (region == REGION_BOUNDARY) {
        k.frame.sites = outer;
        l->backwards = !l->backwards; /* it does not count as a sweep */
    }
    stream *own = l->stream;
    l->stream = on;
    timer_begin(l->device->backend, region == REGION_BOUNDARY ? "exterior" : "interior");
    launch_queue(l, &k);
    timer_end(l->device->backend);
    l->stream = own;
}

static void run(void *context)
{
    split_hop *h = context;
    const launch_context *l = h->context;
    backend *b = l->device->backend;
    exchanger *x = &l->device->halo.exchanger;
    const int late = h->hop.frame.lattice.deferred = overlapped_directions(l->lattice, h->policy.overlap);
    const int early = l->lattice->partitioned & ~late;
    size_t bytes[4];
    for (int mu = 0; mu < 4; mu++)
        bytes[mu] = (size_t)l->width * face_bytes(l->lattice, mu, h->hop.ghosts, h->hop.frame.parity, h->hop.precision);
    stream *main = l->stream, *side = late ? channel_of(x, main)->side : main;
    const face_exchange e = faces_begin(x, main, l->lattice, h->policy.route, bytes);
    h->hop.frame.ghosts = e.ghosts;
    l->device->halo.last = h->policy;

    if (late)
        b->follow(b, side, main);
    pack(h, side, &e.targets);
    if (!early)
        run_region(h, REGION_INTERIOR, main);
    faces_send(x, &e, side);
    if (early) {
        faces_receive(x, &e, side, early);
        if (late)
            b->follow(b, main, side);
        run_region(h, REGION_INTERIOR, main);
    }
    if (late) {
        faces_receive(x, &e, side, late);
        run_region(h, REGION_BOUNDARY, side);
        b->follow(b, main, side);
    }
}

/* ---- Choosing the policy ---- */

static void run_trial(void *context)
{
    ((split_hop *)context)->context->partials = 0;
    run(context);
}

static halo_policy fastest(split_hop *trial)
{
    device *d = trial->context->device;
    halo_policy policies[MAX_POLICIES], best = trial->policy;
    const int count = halo_candidates(&d->halo, trial->context->lattice, policies);
    double least = INFINITY;
    for (int i = 0; i < count; i++) {
        trial->policy = policies[i];
        const double seconds = count > 1 ? device_time(d, d->setup, run_trial, trial, 2e-3) : 0;
        if (seconds < least) {
            least = seconds;
            best = policies[i];
        }
    }
    return best;
}

/* Without memory for a trial the default stands. */
static halo_policy tune(const split_hop *h, bool wide)
{
    enum { TABLE_BYTES = MAX_WIDTH * 1024, WIDE = 4 };
    _Static_assert(sizeof(slot) <= 1024, "the table has room");
    device *d = h->context->device;
    launch_context l = *h->context;
    l.stream = d->setup;
    l.width = wide ? WIDE : 1;
    const size_t slot_bytes = trial_slot_bytes(&h->hop), bytes = (size_t)l.width * slot_bytes;
    memory m;
    if (halo_reserve(&d->halo, FOR_TASKS, (size_t)l.width * h->hop.ghost_bytes, NULL) ||
        pool_take(&d->memory, TABLE_BYTES + bytes, "a trial", &m, NULL))
        return h->policy;

    split_hop trial = *h;
    trial.context = &l;
    trial.hop.frame.slots = l.slots = (slot *)m.data;
    trial.hop.frame.width = l.width;
    launch_over_items(&l, KERNEL_array_noise, &(array_args){.array = (double *)(m.data + TABLE_BYTES)}, bytes / 4);
    for (int i = 0; i < l.width; i++) {
        const slot s = trial_slot(&h->hop, m.data + TABLE_BYTES + (size_t)i * slot_bytes);
        slot_table_write(&l, i, &s);
    }
    const halo_policy best = fastest(&trial);
    d->backend->finish(d->backend, d->setup);
    pool_give(&d->memory, &m);
    return best;
}

static void run_sum(void *context)
{
    const launch_context *l = context;
    ranks_sum(&l->device->halo.exchanger, l->device->setup, l->lattice, MAX_SUMS);
}

/* Sums by MPI rule out graphs, so they must win by far. */
static void tune_sums(launch_context *l)
{
    device *d = l->device;
    exchanger *x = &d->halo.exchanger;
    const route usual = halo_default(&d->halo).route;
    const route on_device = {halo_allows(&d->halo, TRANSPORT_WRITE) ? TRANSPORT_WRITE : usual.far, usual.far};
    if (d->comms->size == 1 || !combines_on_device(x, on_device) || d->halo.settings.p2p & P2P_ONLY)
        return;
    x->sum_route = on_device;
    const double seconds = device_time(d, d->setup, run_sum, l, 1e-3);
    x->sum_route = (route){TRANSPORT_STAGED, TRANSPORT_STAGED};
    if (seconds < 1e-4 + 2 * device_time(d, d->setup, run_sum, l, 1e-3))
        x->sum_route = on_device;
    if (!d->comms->rank)
        log_info("sums over the ranks go by %s", combines_on_device(x, x->sum_route) ? "the devices" : "MPI");
}

static halo_kind kind_of(const launch_context *l, const launch *k)
{
    return (halo_kind){*l->lattice, k->ghosts.depth * record_bytes(k->precision, k->ghosts.reals), l->width > 1};
}

bool split_hop_tune(device *d, const launch *k)
{
    if (!d->tuning || launch_region(k) != REGION_INTERIOR || !k->model || k->sparse)
        return false;
    geometry lattice = k->frame.lattice;
    lattice.depth = lattice.deferred = 0;
    launch_context l = {d, .lattice = &lattice, .width = k->frame.width, k->frame.gate, k->frame.parity, k->model};
    split_hop h = {&l, *k};
    const halo_kind kind = kind_of(&l, k);
    if (halo_policy_for(&d->halo, &kind, &h.policy))
        return false;
    if (!d->halo.tuned)
        tune_sums(&l);
    halo_choose(&d->halo, &kind, h.policy = tune(&h, kind.wide));
    const int *n = lattice.global;
    if (!d->comms->rank)
        log_info("halos of %d bytes a site on %dx%dx%dx%d, for %s: %s to peers, %s to others, overlap %s",
                 kind.site_bytes, n[0], n[1], n[2], n[3], kind.wide ? "a batch" : "one solve",
                 transport_names[h.policy.route.near], transport_names[h.policy.route.far],
                 overlap_names[h.policy.overlap]);
    return true;
}

void split_hop_run(launch_context *l, const launch *k, ghost_form form)
{
    device *d = l->device;
    split_hop h = {l, *k};
    h.hop.ghosts = form;
    h.hop.frame.lattice.depth = form.depth;
    h.hop.ghost_bytes = ghost_bytes(l->lattice, form, k->frame.parity, k->precision);
    const halo_kind kind = kind_of(l, &h.hop);
    halo_policy_for(&d->halo, &kind, &h.policy);
    /* A reliable update is often for no slot at all, and a second stream would cost more than it hides. */
    if (k->sparse && !d->halo.settings.overlap)
        h.policy.overlap = OVERLAP_NONE;
    event *start;
    timer_begin(d->backend, "hop");
    const bool timed = profile_begin_policy(d->backend, l->stream, &start);
    run(&h);
    if (timed) {
        char policy[64];
        snprintf(policy, sizeof policy, "%s,%s,%s %s", transport_names[h.policy.route.near],
                 transport_names[h.policy.route.far], overlap_names[h.policy.overlap], kernel_table[k->kernel].name);
        profile_end_policy(d->backend, l->stream, start, policy, k);
    }
    timer_end(d->backend);
}
