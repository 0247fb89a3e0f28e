/* Stands where NVIDIA's driver does, so that the host's side of the CUDA back end runs without a GPU. Memory is the
 * host's, and a kernel only advances a clock: least with 64 threads in a block and 20 KiB of shared memory. */
#ifdef WITH_CUDA
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static float milliseconds;

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams, void **extra)
{
    const unsigned threads = config->blockDimX * config->blockDimY;
    milliseconds += (float)(1 + (threads != 64) + (config->sharedMemBytes != 20 << 10));
    return f && threads && threads <= 1024 && config->gridDimX ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    *module = (CUmodule)image;
    return getenv("IDLE_OLD_DRIVER") ? CUDA_ERROR_INVALID_IMAGE : CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    *hfunc = (CUfunction)hmod;
    return strstr(name, "_double") || strstr(name, "_single") ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* Few are in use at a time. */
CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    static float times[1024];
    static unsigned next;
    *phEvent = (CUevent)&times[next++ % 1024];
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    *(float *)hEvent = milliseconds;
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    *pMilliseconds = *(float *)hEnd - *(float *)hStart;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    return (*dptr = (CUdeviceptr)calloc(bytesize, 1)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    free((void *)dptr);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    memcpy((void *)dst, (void *)src, ByteCount);
    return CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
    return cuMemcpyAsync(dst, src, ByteCount, NULL);
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    *free = *total = (size_t)4 << 30;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, (size_t)len, "idle");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    const char *major = getenv("IDLE_MAJOR");
    *pi = attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 0 : major ? (int)strtol(major, NULL, 10) : 9;
    return CUDA_SUCCESS;
}

/* Every slice has the same PCI id, which is empty. */
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    const char *slice = getenv("IDLE_SLICE");
    memset(uuid, slice ? *slice : 0, sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult idle_success(void)
{
    return CUDA_SUCCESS;
}

CUresult idle_refusal(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* cuda.h maps many of these names to versioned symbols. */
#define TEXT(name) #name
#define DONE(name) __asm__(".globl " TEXT(name) "\n.set " TEXT(name) ", idle_success");
#define REFUSED(name) __asm__(".globl " TEXT(name) "\n.set " TEXT(name) ", idle_refusal");
/* clang-format off */
DONE(cuInit) DONE(cuGetErrorString) DONE(cuDeviceGet) DONE(cuDeviceGetPCIBusId)
DONE(cuDevicePrimaryCtxRetain) DONE(cuDevicePrimaryCtxRelease) DONE(cuCtxSetCurrent) DONE(cuCtxSynchronize)
DONE(cuStreamCreateWithPriority) DONE(cuStreamDestroy) DONE(cuStreamSynchronize) DONE(cuEventDestroy)
DONE(cuModuleUnload)
REFUSED(cuMemHostAlloc) REFUSED(cuMemFreeHost) REFUSED(cuMemHostRegister) REFUSED(cuMemHostUnregister)
REFUSED(cuMemsetD8Async) REFUSED(cuMemAllocManaged) REFUSED(cuMemPrefetchAsync) REFUSED(cuMemGetAddressRange)
REFUSED(cuStreamBeginCapture) REFUSED(cuStreamEndCapture) REFUSED(cuStreamWaitEvent) REFUSED(cuGraphLaunch)
REFUSED(cuGraphInstantiateWithFlags) REFUSED(cuGraphDestroy) REFUSED(cuGraphExecDestroy) REFUSED(cuGraphUpload)
REFUSED(cuEventQuery) REFUSED(cuEventSynchronize) REFUSED(cuOccupancyMaxActiveBlocksPerMultiprocessor)
REFUSED(cuDeviceGetP2PAttribute) REFUSED(cuDevicePrimaryCtxReset)
REFUSED(cuIpcGetMemHandle) REFUSED(cuIpcOpenMemHandle) REFUSED(cuIpcCloseMemHandle)
REFUSED(cuGetExportTable) /* NVRTC asks for it */
/* clang-format on */
#endif
