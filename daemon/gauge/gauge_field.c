#include "gauge/gauge_field.h"

#include "base/heap.h"
#include "gauge/derived.h"

/* Two, so that a site has the same parity with and without it. */
enum { BORDER = 2 };

static size_t border_sites(const link_field *u, int across)
{
    return count_sites(u->extent) / (size_t)u->extent[across] * (size_t)u->border[across];
}

/* Of the links of one direction in one face. */
static size_t border_bytes(const link_field *u, int across)
{
    return (border_sites(u, across) + GROUP - 1) / GROUP * GROUP * GAUGE_SITE_BYTES / 4;
}

quarkd_status gauge_field_create(device *d, const int dims[4], gauge_field **created, quarkd_error *err)
{
    gauge_field u = {.device = d, .lattice = geometry_of(dims, d->comms)};
    for (int mu = 0; mu < 4; mu++) {
        u.links.border[mu] = u.lattice.partitioned >> mu & 1 ? BORDER : 0;
        u.links.extent[mu] = u.lattice.extent[mu] + 2 * u.links.border[mu];
    }
    size_t padded = (count_sites(u.links.extent) / 2 + GROUP - 1) / GROUP * GROUP;
    if (padded > MAX_LOCAL_SITES)
        return fail(err, QUARKD_INVALID, "with its border this lattice has more than 2 x 10^8 sites on a rank");
    u.links.padded = (unsigned)padded;
    for (int across = 0; across < 4; across++)
        TRY(halo_reserve(&d->halo, d->setup, 2 * border_bytes(&u.links, across), err));
    TRY(pool_take(&d->memory, 2 * padded * GAUGE_SITE_BYTES, "the gauge field", &u.memory, err));
    u.links.data = u.memory.data;
    *created = NEW(gauge_field);
    **created = u;
    return QUARKD_OK;
}

void gauge_field_destroy(gauge_field *u)
{
    if (!u)
        return;
    while (u->derived)
        derived_evict(u, u->derived);
    pool_give(&u->device->memory, &u->memory);
    free(u);
}

quarkd_status gauge_field_solo(const gauge_field *u, solo *s, quarkd_error *err)
{
    TRY(solo_create(s, u->device, &u->lattice, err));
    solo_write(s);
    return QUARKD_OK;
}

static const double *run_and_sum(solo *s, kernel_id kernel, const void *args, int sums)
{
    launch k = lane_launch(&s->lane, kernel, PRECISION_DOUBLE, args);
    k.frame.parity = BOTH_PARITIES;
    k.frame.sums = sums;
    lane_run(&s->lane, &k);
    return solo_sums(s);
}

static void swap_border(const gauge_field *u, lane *l, int mu, int across)
{
    halo *h = &u->device->halo;
    size_t bytes[4] = {0};
    bytes[across] = border_bytes(&u->links, across);
    const face_exchange e = faces_begin(&h->exchanger, l->stream, &u->lattice, halo_default(h).route, bytes);
    for (border_args args = {u->links, mu, across}; args.arriving <= 1; args.arriving++) {
        for (int k = 2 * across; k < 2 * across + 2; k++)
            args.face[k % 2] = (args.arriving ? e.ghosts : (char *)e.targets.to[k]) + e.face[k].offset;
        if (args.arriving) {
            faces_send(&h->exchanger, &e, l->stream);
            faces_receive(&h->exchanger, &e, l->stream, 1 << across);
        }
        lane_run_items(l, KERNEL_links_swap, &args, 2 * border_sites(&u->links, across));
    }
}

/* One axis after another, so that the corners arrive in two or more steps. */
void gauge_field_share_border(const gauge_field *u, lane *l, int directions)
{
    for (int across = 0; across < 4; across++)
        for (int mu = 0; mu < 4; mu++)
            if (u->links.border[across] && directions >> mu & 1)
                swap_border(u, l, mu, across);
}

void gauge_field_observe(gauge_field *u, solo *s)
{
    const double *sums = run_and_sum(s, KERNEL_links_observe, &(link_array_args){.links = u->links}, 2);
    double sites = (double)count_sites(u->lattice.global);
    u->plaquette = sums[0] / (18 * sites);
    u->link_trace = sums[1] / (12 * sites);
}

quarkd_status gauge_field_import(gauge_field *u, const double *array, quarkd_error *err)
{
    solo s;
    TRY(gauge_field_solo(u, &s, err));
    double bad = run_and_sum(&s, KERNEL_links_import, &(link_array_args){u->links, (double *)array}, 1)[0];
    gauge_field_share_border(u, &s.lane, ALL_DIRECTIONS);
    gauge_field_observe(u, &s);
    solo_destroy(&s);
    TRY(device_health(u->device, err));
    if (bad > 0)
        return fail(err, QUARKD_NOT_FINITE,
                    "%.0f of the gauge field's links hold a NaN or an infinity, or were never written", bad);
    return QUARKD_OK;
}

quarkd_status gauge_field_export(gauge_field *u, double *array, quarkd_error *err)
{
    solo s;
    TRY(gauge_field_solo(u, &s, err));
    link_array_args args = {u->links, array};
    launch k = lane_launch(&s.lane, KERNEL_links_export, PRECISION_DOUBLE, &args);
    lane_run(&s.lane, &k);
    u->device->backend->finish(u->device->backend, s.lane.stream);
    solo_destroy(&s);
    return device_health(u->device, err);
}

quarkd_status gauge_field_equal(gauge_field *u, gauge_field *v, bool *equal, quarkd_error *err)
{
    *equal = false;
    if (!geometry_equal(&u->lattice, &v->lattice))
        return QUARKD_OK;
    solo s;
    TRY(gauge_field_solo(u, &s, err));
    *equal = run_and_sum(&s, KERNEL_links_differ, &(link_pair_args){u->links, v->links}, 1)[0] == 0;
    solo_destroy(&s);
    return device_health(u->device, err);
}
