#include "gauge/gauge_field.h"

#include "base/heap.h"
#include "gauge/derived.h"

#include <math.h>

/* The border is two sites wide, so that a site has the same parity with and without it. */
enum { BORDER = 2 };

quarkd_status reserve_long_border(const gauge_field *u, quarkd_error *err)
{
    for (int mu = 0; mu < 4; mu++)
        if (u->links.border[mu] && u->lattice.extent[mu] < LONG_DEPTH)
            return fail(err, QUARKD_INVALID,
                        "long links need a halo 3 deep, but each rank has only %d sites in %c; choose another --geom",
                        u->lattice.extent[mu], "xyzt"[mu]);
    return halo_reserve(&u->device->halo, FOR_TASKS, border_room(&u->links, LONG_DEPTH), err);
}

link_field gauge_field_view(const gauge_field *u, char *data, int set)
{
    link_field view = u->links;
    view.data = data + (size_t)set * 2 * u->links.padded * GAUGE_SITE_BYTES;
    return view;
}

void links_clear(const link_field *u, launch_context *l)
{
    l->device->backend->fill(l->device->backend, l->stream, u->data, 0, (size_t)2 * u->padded * GAUGE_SITE_BYTES);
}

quarkd_status gauge_field_create(device *d, const int dims[4], int sets, gauge_field **created, quarkd_error *err)
{
    gauge_field u = {
        .device = d, .lattice = geometry_of(dims, d->comms), .sets = sets, .plaquette = NAN, .link_trace = NAN};
    for (int mu = 0; mu < 4; mu++) {
        u.links.border[mu] = u.lattice.partitioned >> mu & 1 ? BORDER : 0;
        u.links.extent[mu] = u.lattice.extent[mu] + 2 * u.links.border[mu];
    }
    size_t padded = whole_groups(count_sites(u.links.extent) / 2);
    if (padded > MAX_LOCAL_SITES)
        return fail(err, QUARKD_INVALID, "with its border this lattice has more than 2 x 10^8 sites on a rank");
    u.links.padded = (unsigned)padded;
    TRY(sets > 1 ? reserve_long_border(&u, err)
                 : halo_reserve(&d->halo, FOR_TASKS, border_room(&u.links, BORDER), err));
    TRY(pool_take(&d->memory, (size_t)sets * 2 * padded * GAUGE_SITE_BYTES, "the gauge field", &u.memory, err));
    u.links.data = u.memory.data;
    *created = NEW(gauge_field);
    **created = u;
    (*created)->next_relative = *created;
    return QUARKD_OK;
}

static void leave_relatives(gauge_field *u)
{
    gauge_field *last = u, *heir = NULL;
    for (gauge_field *v = u->next_relative; v != u; v = v->next_relative) {
        heir = v->memory.data && (!heir || v->clock > heir->clock) ? v : heir;
        last = v;
    }
    last->next_relative = u->next_relative;
    if (heir && heir->clock > 0)
        derived_bequeath(u, heir);
}

void gauge_field_destroy(gauge_field *u)
{
    if (!u)
        return;
    leave_relatives(u);
    while (u->derived)
        derived_evict(u->derived);
    pool_give(&u->device->memory, &u->memory);
    free(u);
}

quarkd_status gauge_field_slot(const gauge_field *u, single_slot *s, quarkd_error *err)
{
    TRY(single_slot_create(s, u->device, &u->lattice, err));
    single_slot_write(s);
    return QUARKD_OK;
}

static const double *run_and_sum(single_slot *s, kernel_id kernel, const void *args, int sums)
{
    launch k = launch_of(&s->context, kernel, PRECISION_DOUBLE, args);
    k.frame.parity = BOTH_PARITIES;
    k.frame.sums = sums;
    launch_queue(&s->context, &k);
    return single_slot_sums(s);
}

void gauge_field_observe(gauge_field *u, single_slot *s)
{
    const double *sums = run_and_sum(s, KERNEL_links_observe, &(link_array_args){.links = u->links}, 2);
    double sites = (double)count_sites(u->lattice.global);
    u->plaquette = sums[0] / (18 * sites);
    u->link_trace = sums[1] / (12 * sites);
}

void gauge_field_identify(gauge_field *u, single_slot *s)
{
    const double *sums = run_and_sum(s, KERNEL_links_identify, &(link_array_args){.links = u->links}, 7);
    u->unitary = sums[5] == 0;
    u->open = u->sets == 1 && sums[6] * u->lattice.global[3] == (double)count_sites(u->lattice.global);
    u->temporal_gauge = sums[0] == 0;
    for (int i = 1; i <= 4; i++)
        u->checksum = u->checksum << 16 | ((uint64_t)sums[i] & 0xffff);
    u->kin = u->noise_checksum = u->checksum;
}

static link_array_args describe_set(const gauge_field *u, link_field links, int set, const double *array,
                                    quarkd_phases phases, bool ordered)
{
    return (link_array_args){links, (double *)array + (size_t)set * local_sites(&u->lattice) * GAUGE_SITE_BYTES / 8,
                             (int)phases, set ? LONG_DEPTH : 1, ordered};
}

quarkd_status gauge_field_import(gauge_field *u, const double *array, quarkd_phases phases, bool ordered,
                                 quarkd_error *err)
{
    single_slot s;
    TRY(gauge_field_slot(u, &s, err));
    double bad = 0, missing = 0;
    for (int set = 0; set < u->sets; set++) {
        const link_array_args args =
            describe_set(u, gauge_field_view(u, u->memory.data, set), set, array, phases, ordered);
        const double *counts = run_and_sum(&s, KERNEL_links_import, &args, 2);
        bad += counts[0];
        missing = counts[1];
        if (set)
            share_long_border(&args.links, &s.context);
        else
            share_border(&args.links, &s.context, ALL_DIRECTIONS);
    }
    if (u->sets == 1)
        gauge_field_observe(u, &s);
    gauge_field_identify(u, &s);
    single_slot_destroy(&s);
    TRY(device_health(u->device, err));
    if (bad > 0)
        return fail(err, QUARKD_NOT_FINITE,
                    "%.0f of the gauge field's links hold a NaN or an infinity, or were never written", bad);
    const size_t slice = count_sites(u->lattice.global) / (size_t)u->lattice.global[3];
    if (u->sets == 1 && missing == (double)slice && !u->open)
        return fail(err, QUARKD_INVALID,
                    "the links in time are zero on a time slice other than the last; shift the field, so that its open "
                    "boundaries lie at the ends");
    return QUARKD_OK;
}

void gauge_field_export(const gauge_field *u, launch_context *l, const link_field *links, int sets, double *array,
                        quarkd_phases phases, bool ordered)
{
    for (int set = 0; set < sets; set++) {
        const link_array_args args = describe_set(u, links[set], set, array, phases, ordered);
        launch k = launch_of(l, KERNEL_links_export, PRECISION_DOUBLE, &args);
        launch_queue(l, &k);
    }
}

quarkd_status gauge_field_compare(gauge_field *u, gauge_field *v, field_difference *d, quarkd_error *err)
{
    *d = (field_difference){false, INFINITY};
    if (!geometry_equal(&u->lattice, &v->lattice) || u->sets != v->sets)
        return QUARKD_OK;
    single_slot s;
    TRY(gauge_field_slot(u, &s, err));
    double unequal = 0, squares = 0;
    for (int set = 0; set < u->sets; set++) {
        const link_pair_args args = {gauge_field_view(u, u->memory.data, set),
                                     gauge_field_view(v, v->memory.data, set)};
        const double *sums = run_and_sum(&s, KERNEL_links_differ, &args, 2);
        unequal += sums[0];
        squares += sums[1];
    }
    single_slot_destroy(&s);
    TRY(device_health(u->device, err));
    /* A link's momentum has a mean square of 8. */
    *d = (field_difference){unequal == 0, sqrt(squares / (8 * 4 * (double)count_sites(u->lattice.global)))};
    return QUARKD_OK;
}

void gauge_field_relate(gauge_field *u, gauge_field *source, uint64_t kin, double step)
{
    u->kin = kin;
    u->clock = source->clock + step;
    u->next_relative = source->next_relative;
    source->next_relative = u;
}
