/* Memory that the daemons of one node share over CUDA IPC. */
#include "cuda/gpu.h"

#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(CUipcMemHandle) == sizeof(((peer_handle *)0)->memory), "a handle has room for CUDA's");

/* Where IPC is unavailable, as in some containers, the halos take another transport. So no failure here is a fault. */
peer_handle gpu_share(backend *b, void *memory, size_t bytes)
{
    CUipcMemHandle shared = {0};
    peer_handle h = {.valid = ((gpu *)b)->cu.cuIpcGetMemHandle(&shared, (CUdeviceptr)memory) == CUDA_SUCCESS};
    snprintf(h.device, sizeof h.device, "%.30s", b->place);
    memcpy(h.memory, &shared, sizeof shared);
    return h;
}

void gpu_unshare(backend *b, void *memory, size_t bytes, const peer_handle *h)
{
}

static bool has_link(gpu *g, const char *place, int worst_link)
{
    CUdevice other;
    int supported = 0, rank = 0;
    if (g->cu.cuDeviceGetByPCIBusId(&other, place) != CUDA_SUCCESS)
        return false;
    if (other == g->device)
        return true;
    g->cu.cuDeviceGetP2PAttribute(&supported, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, g->device, other);
    g->cu.cuDeviceGetP2PAttribute(&rank, CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK, g->device, other);
    return supported && rank <= worst_link;
}

void *gpu_attach(backend *b, const peer_handle *h, size_t bytes, int worst_link)
{
    gpu *g = (gpu *)b;
    CUipcMemHandle shared;
    CUdeviceptr memory;
    memcpy(&shared, h->memory, sizeof shared);
    if (!has_link(g, h->device, worst_link) ||
        g->cu.cuIpcOpenMemHandle(&memory, shared, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != CUDA_SUCCESS)
        return NULL;
    return (void *)(uintptr_t)memory;
}

void gpu_detach(backend *b, void *memory, size_t bytes)
{
    CALL((gpu *)b, cuIpcCloseMemHandle, (CUdeviceptr)memory);
}
