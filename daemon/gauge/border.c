#include "gauge/border.h"

static size_t face_sites(const link_field *u, int across, int depth)
{
    return u->border[across] ? count_sites(u->extent) / (size_t)u->extent[across] * (size_t)depth : 0;
}

/* Gives the bytes of a face of the links in one direction. */
static size_t face_bytes(const link_field *u, int across, int depth)
{
    return whole_groups(face_sites(u, across, depth)) * GAUGE_SITE_BYTES / 4;
}

size_t border_room(const link_field *u, int depth)
{
    size_t most = 0;
    for (int across = 0; across < 4; across++)
        most = face_bytes(u, across, depth) > most ? face_bytes(u, across, depth) : most;
    return 2 * most;
}

static void swap(const link_field *u, launch_context *l, int mu, int across, int depth)
{
    halo *h = &l->device->halo;
    size_t bytes[4] = {0};
    bytes[across] = face_bytes(u, across, depth);
    const face_exchange e = faces_begin(&h->exchanger, l->stream, l->lattice, halo_default(h).route, bytes);
    for (border_args args = {*u, mu, across, depth}; args.arriving <= 1; args.arriving++) {
        for (int k = 2 * across; k < 2 * across + 2; k++)
            args.face[k % 2] = face_address(&e, k, args.arriving);
        if (args.arriving) {
            faces_send(&h->exchanger, &e, l->stream);
            faces_receive(&h->exchanger, &e, l->stream, 1 << across);
        }
        launch_over_items(l, KERNEL_links_swap, &args, 2 * face_sites(u, across, depth));
    }
}

/* The axes are exchanged one after another, so that the corners arrive in two or more steps. */
void share_border(const link_field *u, launch_context *l, int directions)
{
    for (int across = 0; across < 4; across++)
        for (int mu = 0; mu < 4; mu++)
            if (u->border[across] && directions >> mu & 1)
                swap(u, l, mu, across, u->border[across]);
}

void share_long_border(const link_field *u, launch_context *l)
{
    for (int mu = 0; mu < 4; mu++)
        if (u->border[mu])
            swap(u, l, mu, mu, LONG_DEPTH);
}
