#include "cuda/libraries.h"

#include "base/symbols.h"

#include <limits.h>
#include <stdio.h>

quarkd_status driver_open(driver_library *library, quarkd_error *err)
{
    void *handle = dlopen("libcuda.so.1", RTLD_NOW);
    if (!handle)
        return fail(err, QUARKD_UNAVAILABLE, "libcuda.so.1 is missing, so this machine has no NVIDIA driver");
    const char *missing = NULL;
    DRIVER_FUNCTIONS(LOOK_UP)
    if (missing)
        return fail(err, QUARKD_UNAVAILABLE, "the NVIDIA driver lacks %s; install one for CUDA %d.%d or later", missing,
                    CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
    return QUARKD_OK;
}

quarkd_status nvrtc_open(nvrtc_library *library, quarkd_error *err)
{
    static const char *const places[] = {"", TOOLKIT_PATH "/lib64/", TOOLKIT_PATH "/lib/"};
    void *handle = NULL;
    char path[PATH_MAX];
    int place = 0;
    for (; place < COUNT(places) && !handle; place++) {
        snprintf(path, sizeof path, "%slibnvrtc.so.%d", places[place], CUDA_VERSION / 1000);
        handle = dlopen(path, RTLD_NOW);
    }
    if (!handle)
        return fail(err, QUARKD_UNAVAILABLE, "libnvrtc.so.%d is missing; put the CUDA toolkit on LD_LIBRARY_PATH",
                    CUDA_VERSION / 1000);
    const char *missing = NULL;
    NVRTC_FUNCTIONS(LOOK_UP)
    if (missing)
        return fail(err, QUARKD_UNAVAILABLE, "libnvrtc lacks %s; install a whole CUDA toolkit", missing);
    /* NVRTC opens its builtins library by name alone. That fails for a toolkit outside the library path, unless the
     * library is loaded already. */
    if (place > 1) {
        int major = 0, minor = 0;
        library->nvrtcVersion(&major, &minor);
        snprintf(path, sizeof path, "%slibnvrtc-builtins.so.%d.%d", places[place - 1], major, minor);
        if (!dlopen(path, RTLD_NOW))
            return fail(err, QUARKD_UNAVAILABLE, "%s is missing; install a whole CUDA toolkit", path);
    }
    return QUARKD_OK;
}
