/* The CUDA back end's memory. */
#include "cuda/gpu.h"

#include <stdlib.h>

/* Other processes come and go, so the driver is asked each time. Some memory is left for modules and graphs. The driver
 * does not count managed memory until it is touched, and more of that than the card holds can hang it. */
static bool has_room(gpu *g, size_t bytes)
{
    size_t free_bytes, total;
    const size_t needed = bytes + (bytes < (1 << 20) ? 128 << 20 : 256 << 20);
    return CALL(g, cuMemGetInfo, &free_bytes, &total) && free_bytes >= needed &&
           (!g->switches.managed || g->backend.counters.managed_bytes + g->tuning_bytes + needed <= g->managed_room);
}

static size_t size_of(gpu *g, CUdeviceptr memory)
{
    size_t bytes = 0;
    CALL(g, cuMemGetAddressRange, NULL, &bytes, memory);
    return bytes;
}

/* Some systems cannot prefetch, and then move the pages when they are used. */
static CUresult allocate_managed(gpu *g, CUdeviceptr *memory, size_t bytes)
{
    const CUresult result = g->cu.cuMemAllocManaged(memory, bytes, CU_MEM_ATTACH_GLOBAL);
    if (result != CUDA_SUCCESS)
        return result;
    g->backend.counters.managed_bytes += size_of(g, *memory);
#if CUDA_VERSION >= 13000
#define DESTINATION (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, g->device}, 0
#else
#define DESTINATION g->device
#endif
    if (g->switches.prefetch && g->cu.cuMemPrefetchAsync(*memory, bytes, DESTINATION, g->tuning_stream) == CUDA_SUCCESS)
        g->backend.counters.prefetches += CALL(g, cuStreamSynchronize, g->tuning_stream);
    return CUDA_SUCCESS;
}

void *gpu_allocate(backend *b, memory_kind kind, size_t bytes)
{
    gpu *g = (gpu *)b;
    void *host = NULL;
    CUdeviceptr device = 0;
    if (kind == PAGED_MEMORY)
        return malloc(bytes);
    if (kind == PINNED_MEMORY)
        return g->cu.cuMemHostAlloc(&host, bytes, CU_MEMHOSTALLOC_DEVICEMAP) == CUDA_SUCCESS ? host : NULL;
    if (!has_room(g, bytes)) {
        tuner_release_memory(g);
        if (!has_room(g, bytes))
            return NULL;
    }
    const CUresult result =
        g->switches.managed ? allocate_managed(g, &device, bytes) : g->cu.cuMemAlloc(&device, bytes);
    return result != CUDA_ERROR_OUT_OF_MEMORY && gpu_check(g, result, "cuMemAlloc") ? (void *)(uintptr_t)device : NULL;
}

void gpu_release(backend *b, memory_kind kind, void *memory)
{
    gpu *g = (gpu *)b;
    if (kind == DEVICE_MEMORY && g->switches.managed)
        b->counters.managed_bytes -= size_of(g, (CUdeviceptr)memory);
    if (kind == PINNED_MEMORY)
        CALL(g, cuMemFreeHost, memory);
    else if (kind == PAGED_MEMORY)
        free(memory);
    else
        CALL(g, cuMemFree, (CUdeviceptr)memory);
}

bool gpu_pin(backend *b, void *memory, size_t bytes)
{
    return ((gpu *)b)->cu.cuMemHostRegister(memory, bytes, 0) == CUDA_SUCCESS;
}

void gpu_unpin(backend *b, void *memory)
{
    CALL((gpu *)b, cuMemHostUnregister, memory);
}
