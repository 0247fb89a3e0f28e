#include "engine/open_device.h"

#include "base/heap.h"
#include "base/log.h"

#include <string.h>

static quarkd_status open_backend(const engine_settings *s, const comms *c, backend **b, quarkd_error *err)
{
    const common_settings *common = &s->common;
    if (common->tuning_rank >= c->size)
        return fail(err, QUARKD_INVALID, "the tuning rank is %d, but a lattice is shared by only %d rank%s",
                    common->tuning_rank, c->size, c->size == 1 ? "" : "s");
    const backend_settings wanted = {.device = s->device,
                                     .local_rank = c->local_rank,
                                     .core_sharers = c->core_sharers,
                                     .cache_directory = s->cache_directory,
                                     .tuning = !common->tuning || c->deterministic ? TUNING_OFF
                                               : c->rank == common->tuning_rank    ? TUNING_HERE
                                                                                   : TUNING_ELSEWHERE,
                                     .one_variant = c->deterministic,
                                     .switches = common->gpu};
    if (s->backend != BACKEND_CPU) {
        quarkd_status status = cuda_backend_create(&wanted, b, err);
        if (status == QUARKD_OK || s->backend == BACKEND_CUDA)
            return status;
        if (!c->local_rank)
            log_warning("running on the CPU, which is slow: %s", err->message);
    }
    return cpu_backend_create(&wanted, b, err);
}

/* Each rank derives the solvers' coefficients for itself, so all must round alike. */
static quarkd_status check_alike(const comms *c, const backend *b, quarkd_error *err)
{
    backend first = *b;
    c->world->broadcast(c->world, 0, &first, sizeof first);
    if (first.identity == b->identity)
        return QUARKD_OK;
    return fail(err, QUARKD_INVALID,
                "this rank has %.100s and rank 0 has %.100s; all need the same back end, GPU architecture and CUDA",
                b->device_name, first.device_name);
}

/* The daemons on one device divide its memory. */
static quarkd_status share_device(const comms *c, backend *b, bool mps, bool *shared, quarkd_error *err)
{
    char *places = allocate((size_t)c->local_count, sizeof b->place);
    c->node->gather(c->node, b->place, places, sizeof b->place);
    int sharers = 1;
    for (int i = 0; i < c->local_count; i++)
        sharers += i != c->local_rank && strcmp(places + (size_t)i * sizeof b->place, b->place) == 0;
    free(places);
    b->memory /= (size_t)sharers;
    *shared = sharers > 1 && b->place[0];
    if (!*shared || mps)
        return QUARKD_OK;
    return fail(err, QUARKD_INVALID,
                "%d ranks on this node would share the GPU %s; start one rank for each GPU, or set QUDA_ENABLE_MPS=1",
                sharers, b->place);
}

quarkd_status engine_open_device(const engine_settings *s, comms *c, device **d, quarkd_error *err)
{
    backend *b = NULL;
    bool shared = false;
    quarkd_status status = comms_agree_everywhere(c, open_backend(s, c, &b, err), err);
    if (!b)
        return status;
    if (!status && c->world)
        status = comms_agree_everywhere(c, check_alike(c, b, err), err);
    if (!status && c->world)
        status = comms_agree_everywhere(c, share_device(c, b, s->common.mps, &shared, err), err);
    if (status) {
        b->destroy(b);
        return status;
    }

    device_settings wanted = {s->device_mebibytes << 20,
                              s->pinned_mebibytes << 20,
                              s->common.tuning && !c->deterministic,
                              s->common.tuning_rank,
                              s->common.halo,
                              s->common.device};
    wanted.halo.shares_device = c->size > 1 && !comms_all(c, !shared);
    if (wanted.halo.gdr && c->size > 1 && !comms_all(c, !b->place[0] || network_is_cuda_aware())) {
        wanted.halo.gdr = false;
        if (!c->world->rank)
            log_warning("QUDA_ENABLE_GDR is set, but this MPI is not CUDA-aware; halos go through the host instead");
    }
    const quarkd_status own = device_create(b, c, &wanted, d, err);
    status = comms_agree_everywhere(c, own, err);
    if (status && !own)
        device_destroy(*d);
    if (!status)
        b->serving = true;
    return status;
}
