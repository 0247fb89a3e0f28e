#include "lattice/host_order.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK = 16 };

static void permute(const geometry *g, char *ordered, char *plain, size_t chunks, int slices, bool inward)
{
    const size_t sites = local_sites(g), row = (size_t)g->extent[0];
    for (size_t n = 0; n < (size_t)slices * sites; n++) {
        const size_t i = n % sites, y = i / row, z = y / (size_t)g->extent[1], t = z / (size_t)g->extent[2];
        const size_t half = 2 * (n / sites) + (i + y + z + t) % 2;
        for (size_t c = 0; c < chunks; c++) {
            char *a = ordered + ((half * chunks + c) * g->half + i / 2) * CHUNK, *b = plain + (n * chunks + c) * CHUNK;
            memcpy(inward ? a : b, inward ? b : a, CHUNK);
        }
    }
}

typedef struct {
    launch_context *context;
    double *array;
    char *client; /* If it is not NULL, it takes the place of the device's array in the clients' order. */
    size_t site_bytes;
    int slices;
    bool inward;
} reordering;

static void reorder_step(void *context)
{
    const reordering *r = context;
    const launch_context *l = r->context;
    backend *b = l->device->backend;
    const size_t bytes = local_sites(l->lattice) * r->site_bytes * (size_t)r->slices;
    char *ordered = malloc(r->client ? bytes : 2 * bytes);
    if (!ordered) {
        backend_fail(b, "the host has no room to reorder %zu bytes; unset QUDA_REORDER_LOCATION", bytes);
        return;
    }
    char *plain = r->client ? r->client : ordered + bytes;
    if (!r->inward || !r->client)
        b->copy(b, l->stream, r->inward ? plain : ordered, r->array, bytes);
    b->finish(b, l->stream);
    permute(l->lattice, ordered, plain, r->site_bytes / CHUNK, r->slices, r->inward);
    if (r->inward || !r->client)
        b->copy(b, l->stream, r->array, r->inward ? ordered : plain, bytes);
    b->finish(b, l->stream);
    free(ordered);
    l->device->counters.host_reorders++;
}

static void reorder(launch_context *l, double *array, char *client, size_t site_bytes, int slices, bool inward)
{
    backend *b = l->device->backend;
    b->run_on_host(b, reorder_step, &(reordering){l, array, client, site_bytes, slices, inward});
}

void reorder_on_host(launch_context *l, double *array, size_t site_bytes, int slices, bool inward)
{
    reorder(l, array, NULL, site_bytes, slices, inward);
}

/* Among several ranks, each reorders its own block. */
static char *whole_on_host(const launch_context *l, const field_array *array)
{
    return is_reordered_on_host(l, array) && l->device->comms->size == 1 ? (char *)array->data : NULL;
}

const double *array_fetch_for_import(launch_context *l, const field_array *array, double *staging)
{
    const double *fetched = whole_on_host(l, array) ? staging : array_fetch(l, array, staging);
    if (is_reordered_on_host(l, array))
        reorder(l, staging, whole_on_host(l, array), array->site_bytes, array->slices, true);
    return fetched;
}

void array_deliver_from_export(launch_context *l, const field_array *array, double *staging)
{
    if (is_reordered_on_host(l, array))
        reorder(l, staging, whole_on_host(l, array), array->site_bytes, array->slices, false);
    if (!whole_on_host(l, array))
        array_deliver(l, array, staging);
}
