/* The CUDA driver and NVRTC, opened at run time so that one binary runs with or without them. */
#pragma once
#include "contract.h"
#include <cuda.h>
#include <nvrtc.h>

/* cuda.h maps many of these names to versioned symbols, which is why they are looked up through macros. */
/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorString) X(cuDriverGetVersion) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) \
    X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxSetCurrent) \
    X(cuCtxSynchronize) X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) \
    X(cuMemHostRegister) X(cuMemHostUnregister) X(cuMemcpyAsync) X(cuMemsetD8Async) X(cuStreamCreateWithPriority) \
    X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamBeginCapture) X(cuStreamEndCapture) \
    X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuEventCreate) \
    X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) \
    X(cuLaunchKernelEx) X(cuEventElapsedTime) X(cuGraphUpload) X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
    X(cuStreamWaitEvent) X(cuDeviceGetPCIBusId) X(cuDeviceGetUuid_v2) X(cuDeviceGetP2PAttribute) \
    X(cuIpcGetMemHandle) X(cuIpcOpenMemHandle) X(cuIpcCloseMemHandle) X(cuEventSynchronize) \
    X(cuMemAllocManaged) X(cuMemPrefetchAsync) X(cuMemGetAddressRange) X(cuDevicePrimaryCtxReset)

#define NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion) X(nvrtcCreateProgram) X(nvrtcCompileProgram) X(nvrtcDestroyProgram) X(nvrtcGetProgramLogSize) \
    X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs)
/* clang-format on */

#define FUNCTION_POINTER(name) __typeof__(name) *(name);

typedef struct {
    DRIVER_FUNCTIONS(FUNCTION_POINTER)
} driver_library;

typedef struct {
    NVRTC_FUNCTIONS(FUNCTION_POINTER)
} nvrtc_library;

quarkd_status driver_open(driver_library *, quarkd_error *);
quarkd_status nvrtc_open(nvrtc_library *, quarkd_error *);
