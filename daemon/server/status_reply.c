/* The counters, by the names that docs/daemon.md lists. */
#include "server/replies.h"

void reply_status(exchange *x, const engine_status *s, const comms *c, int sessions, double uptime_seconds)
{
    const struct {
        const char *name;
        uint64_t value;
    } rows[] = {
        {"sessions", (uint64_t)sessions},
        {"jobs_queued", (uint64_t)s->queued},
        {"jobs_running", (uint64_t)s->running},
        {"gauge_fields", (uint64_t)s->gauge_fields},
        {"spinors", (uint64_t)s->spinors},
        {"tuning", s->tuning},
        {"device_bytes_used", s->device_used},
        {"device_bytes_pooled", s->device_idle},
        {"device_bytes_limit", s->device_budget},
        {"pinned_bytes", s->pinned_used},
        {"shared_bytes", s->shared_bytes},
        {"shared_bytes_limit", s->shared_budget},
        {"spilled_bytes", s->spilled_bytes},
        {"solves", s->solves},
        {"iterations", s->iterations},
        {"transits", s->derived.transits},
        {"blocks", s->batches.blocks},
        {"slot_blocks", s->batches.slot_blocks},
        {"widest_batch", (uint64_t)s->batches.widest},
        {"gauge_uploads", s->store.gauge_uploads},
        {"gauge_upload_bytes", s->store.gauge_upload_bytes},
        {"gauge_cache_hits", s->store.gauge_hits},
        {"links_packed", s->derived.links_packed},
        {"clover_terms_built", s->derived.clover_terms_built},
        {"links_fattened", s->derived.links_fattened},
        {"links_projected", s->derived.links_projected},
        {"svd_links", s->derived.svd_links},
        {"force_svd_links", s->derived.force_svd_links},
        {"force_filtered_links", s->derived.force_filtered_links},
        {"spaces_built", s->derived.spaces_built},
        {"spaces_grown", s->derived.spaces_grown},
        {"deflations", s->derived.deflations},
        {"deflation_passes", s->derived.deflation_passes},
        {"hierarchies_built", s->derived.hierarchies_built},
        {"hierarchies_carried", s->derived.hierarchies_carried},
        {"coarse_inversions", s->derived.coarse_inversions},
        {"evictions", s->store.evictions},
        {"spills", s->store.spills},
        {"restores", s->store.restores},
        {"device_allocations", s->device_allocations},
        {"pinned_allocations", s->pinned_allocations},
        {"buffers_created", s->store.buffers_created},
        {"managed_bytes", s->kernels.managed_bytes},
        {"managed_prefetches", s->kernels.prefetches},
        {"host_reorders", s->derived.host_reorders},
        {"launches", s->kernels.launches},
        {"specialised_launches", s->kernels.specialised_launches},
        {"kernels_compiled", s->kernels.compiled},
        {"kernels_from_disk", s->kernels.cubins_read},
        {"kernels_tuned", s->kernels.tuned},
        {"graphs_built", s->kernels.graphs_built},
        {"ranks", (uint64_t)c->size},
        {"sub_grids", (uint64_t)c->sub_grid_count},
        {"all_reduces", s->halos.all_reduces},
        {"halo_exchanges", s->halos.exchanges},
        {"faces_staged", s->halos.faces[TRANSPORT_STAGED]},
        {"faces_gdr", s->halos.faces[TRANSPORT_GDR]},
        {"faces_nvshmem", s->halos.faces[TRANSPORT_NVSHMEM]},
        {"faces_written", s->halos.faces[TRANSPORT_WRITE]},
        {"halos_tuned", s->halos_tuned},
    };
    Qd__Counter counters[COUNT(rows)], *list[COUNT(rows)];
    for (int i = 0; i < COUNT(rows); i++) {
        qd__counter__init(list[i] = &counters[i]);
        counters[i].name = (char *)rows[i].name;
        counters[i].value = rows[i].value;
    }
    Qd__DaemonStatus status = QD__DAEMON_STATUS__INIT;
    status.version = QUARKD_VERSION_TEXT;
    status.backend = (char *)s->backend;
    status.device = (char *)s->device;
    status.uptime_seconds = uptime_seconds;
    status.n_counters = COUNT(rows);
    status.counters = list;
    reply_send(x, REPLY(status, STATUS, &status));
}
