/* Checks whether the driver, the compiler and the card work. Only the last check creates a context. */
#include "cuda/compiler.h"
#include "cuda/libraries.h"

quarkd_status cuda_probe_driver(quarkd_error *found)
{
    driver_library cu;
    TRY(driver_open(&cu, found));
    int version = 0, count = 0, major = 0, minor = 0;
    char name[128] = "";
    const char *cause = "it shows none";
    const CUresult started = cu.cuInit(0);
    cu.cuDriverGetVersion(&version);
    if (started)
        cu.cuGetErrorString(started, &cause);
    if (started || cu.cuDeviceGetCount(&count) || !count)
        return fail(found, QUARKD_UNAVAILABLE, "the driver gives no GPU: %s", cause ? cause : "unknown error");
    CUdevice first = 0;
    cu.cuDeviceGet(&first, 0);
    cu.cuDeviceGetName(name, sizeof name, first);
    cu.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, first);
    cu.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, first);
    const bool suits = version / 1000 >= CUDA_VERSION / 1000 && 10 * major + minor >= OLDEST_ARCHITECTURE;
    return fail(found, suits ? QUARKD_OK : QUARKD_UNAVAILABLE,
                "CUDA %d.%d, and %d GPU%s: %s, of compute capability %d.%d%s", version / 1000, version % 1000 / 10,
                count, count == 1 ? "" : "s", name, major, minor, suits ? "" : "; the driver or the card is too old");
}

quarkd_status cuda_probe_compiler(quarkd_error *found)
{
    enum { KNOWN_TO_EVERY_NVRTC = 80 };
    nvrtc_library nvrtc;
    compiler *c;
    int major = 0, minor = 0;
    TRY(nvrtc_open(&nvrtc, found));
    TRY(compiler_create(KNOWN_TO_EVERY_NVRTC, NULL, &c, found));
    nvrtc.nvrtcVersion(&major, &minor);
    program *p = compiler_request(c, &(launch){KERNEL_slot_count}, NULL, WANTED_NOW);
    compiler_wait(c, p);
    const quarkd_status status =
        p->cubin ? fail(found, QUARKD_OK, "version %d.%d compiles a kernel", major, minor)
                 : fail(found, QUARKD_UNAVAILABLE, "it cannot compile a kernel: %s", p->log ? p->log : "");
    compiler_destroy(c);
    return status;
}

quarkd_status cuda_probe_card(int device, quarkd_error *found)
{
    backend *b;
    TRY(cuda_backend_create(&(backend_settings){device, .switches.no_numa = true}, &b, found));
    describe_error(found, QUARKD_OK, "a kernel compiles for the %s, and runs on it", b->device_name);
    b->destroy(b);
    return QUARKD_OK;
}
