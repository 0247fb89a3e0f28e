/* Memory that the daemons of one node share over CUDA IPC. */
#include "cuda/gpu.h"

#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(CUipcMemHandle) == sizeof(((peer_handle *)0)->memory), "a handle has room for CUDA's");

/* The slices of one card have its PCI id, and only this version of the call gives each its own UUID. */
void gpu_name_place(gpu *g, CUdevice device, char place[PLACE_BYTES])
{
    CUuuid id = {0};
    CALL(g, cuDeviceGetUuid_v2, &id, device);
    for (int i = 0; i < COUNT(id.bytes); i++)
        place += sprintf(place, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", (unsigned char)id.bytes[i]);
}

/* Where IPC is unavailable, as in some containers, the halos take another transport. So no failure here is a fault. */
peer_handle gpu_share(backend *b, void *memory, size_t bytes)
{
    CUipcMemHandle shared = {0};
    peer_handle h = {.valid = ((gpu *)b)->cu.cuIpcGetMemHandle(&shared, (CUdeviceptr)memory) == CUDA_SUCCESS};
    memcpy(h.bus_id, ((gpu *)b)->bus_id, sizeof h.bus_id);
    memcpy(h.memory, &shared, sizeof shared);
    return h;
}

void gpu_unshare(backend *b, void *memory, size_t bytes, const peer_handle *h)
{
}

static bool find_device(gpu *g, const char *place, CUdevice *found)
{
    int count = 0;
    CALL(g, cuDeviceGetCount, &count);
    for (int i = 0; i < count && CALL(g, cuDeviceGet, found, i); i++) {
        char own[PLACE_BYTES];
        gpu_name_place(g, *found, own);
        if (strcmp(own, place) == 0)
            return true;
    }
    return false;
}

bool gpu_has_link(backend *b, const char *place, int worst_link)
{
    gpu *g = (gpu *)b;
    CUdevice other;
    int supported = 0, rank = 0;
    if (!find_device(g, place, &other))
        return false;
    if (other == g->device)
        return true;
    g->cu.cuDeviceGetP2PAttribute(&supported, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, g->device, other);
    g->cu.cuDeviceGetP2PAttribute(&rank, CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK, g->device, other);
    return supported && rank <= worst_link;
}

void *gpu_attach(backend *b, const peer_handle *h, size_t bytes)
{
    gpu *g = (gpu *)b;
    CUipcMemHandle shared;
    CUdeviceptr memory;
    memcpy(&shared, h->memory, sizeof shared);
    if (g->cu.cuIpcOpenMemHandle(&memory, shared, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != CUDA_SUCCESS)
        return NULL;
    return (void *)(uintptr_t)memory;
}

void gpu_detach(backend *b, void *memory, size_t bytes)
{
    CALL((gpu *)b, cuIpcCloseMemHandle, (CUdeviceptr)memory);
}
