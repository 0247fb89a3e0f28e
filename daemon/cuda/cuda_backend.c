/* The CUDA back end's context, streams and graphs. */
#include "base/heap.h"
#include "base/log.h"
#include "base/numa.h"
#include "cuda/gpu.h"

#include <math.h>

bool gpu_check(gpu *g, CUresult result, const char *what)
{
    if (result != CUDA_SUCCESS && !g->backend.fault.status) {
        const char *text = NULL;
        g->cu.cuGetErrorString(result, &text);
        backend_fail(&g->backend, "CUDA failed in %s: %s", what, text ? text : "unknown error");
    }
    return result == CUDA_SUCCESS;
}

/* ---- Streams and events ---- */

static stream *gpu_stream_create(backend *b, bool urgent)
{
    CUstream s = NULL;
    CALL((gpu *)b, cuStreamCreateWithPriority, &s, CU_STREAM_NON_BLOCKING, urgent ? -1 : 0);
    return (stream *)s;
}

static void gpu_stream_destroy(backend *b, stream *s)
{
    CALL((gpu *)b, cuStreamDestroy, (CUstream)s);
}

static void gpu_follow(backend *b, stream *s, stream *leader)
{
    gpu *g = (gpu *)b;
    if (CALL(g, cuEventRecord, g->link, (CUstream)leader))
        CALL(g, cuStreamWaitEvent, (CUstream)s, g->link, 0);
}

static void gpu_finish(backend *b, stream *s)
{
    CALL((gpu *)b, cuStreamSynchronize, (CUstream)s);
}

static void gpu_finish_all(backend *b)
{
    gpu *g = (gpu *)b;
    gpu_check(g, g->cu.cuCtxSynchronize(), "a kernel or a copy");
}

static void gpu_copy(backend *b, stream *s, void *to, const void *from, size_t bytes)
{
    gpu *g = (gpu *)b;
    CALL(g, cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes, (CUstream)s);
}

static void gpu_fill(backend *b, stream *s, void *memory, unsigned char value, size_t bytes)
{
    gpu *g = (gpu *)b;
    CALL(g, cuMemsetD8Async, (CUdeviceptr)memory, value, bytes, (CUstream)s);
}

static event *gpu_mark(backend *b, stream *s)
{
    gpu *g = (gpu *)b;
    CUevent e = NULL;
    if (g->spare_count)
        e = g->spare_events[--g->spare_count];
    else
        CALL(g, cuEventCreate, &e, CU_EVENT_DISABLE_TIMING);
    CALL(g, cuEventRecord, e, (CUstream)s);
    return (event *)e;
}

static bool gpu_reached(backend *b, event *e)
{
    gpu *g = (gpu *)b;
    CUresult result = g->cu.cuEventQuery((CUevent)e);
    if (result == CUDA_ERROR_NOT_READY && !b->fault.status)
        return false;
    if (gpu_check(g, result, "a kernel or a copy") && g->spare_count < SPARE_EVENTS)
        g->spare_events[g->spare_count++] = (CUevent)e;
    else
        g->cu.cuEventDestroy((CUevent)e);
    return true;
}

static event *gpu_stamp(backend *b, stream *s)
{
    gpu *g = (gpu *)b;
    CUevent e = NULL;
    if (CALL(g, cuEventCreate, &e, CU_EVENT_DEFAULT))
        CALL(g, cuEventRecord, e, (CUstream)s);
    return (event *)e;
}

/* CUDA gives times as floats, so the epoch is kept recent. */
static void renew_epoch(gpu *g)
{
    if (clock_seconds() < g->epoch_at + 1 || (!g->epoch && !CALL(g, cuEventCreate, &g->epoch, CU_EVENT_DEFAULT)))
        return;
    if (CALL(g, cuEventRecord, g->epoch, g->tuning_stream))
        CALL(g, cuEventSynchronize, g->epoch);
    g->epoch_at = clock_seconds();
}

static bool gpu_read_stamps(backend *b, event *first, event *last, bool wait, double *start, double *seconds)
{
    gpu *g = (gpu *)b;
    const CUresult result = (wait ? g->cu.cuEventSynchronize : g->cu.cuEventQuery)((CUevent)last);
    if (result == CUDA_ERROR_NOT_READY && !b->fault.status)
        return false;
    float since = 0, between = 0;
    renew_epoch(g);
    if (gpu_check(g, result, "a kernel or a copy") && CALL(g, cuEventElapsedTime, &since, g->epoch, (CUevent)first))
        CALL(g, cuEventElapsedTime, &between, (CUevent)first, (CUevent)last);
    *start = g->epoch_at + 1e-3 * since;
    *seconds = 1e-3 * between;
    g->cu.cuEventDestroy((CUevent)first);
    g->cu.cuEventDestroy((CUevent)last);
    return true;
}

/* ---- Graphs and timing ---- */

static CUgraphExec capture_repeats(gpu *g, CUstream s, sequence *run, void *context, int repeats)
{
    CUgraph captured = NULL;
    CUgraphExec executable = NULL;
    if (!CALL(g, cuStreamBeginCapture, s, CU_STREAM_CAPTURE_MODE_RELAXED))
        return NULL;
    for (int i = 0; i < repeats; i++)
        run(context);
    if (CALL(g, cuStreamEndCapture, s, &captured) && CALL(g, cuGraphInstantiateWithFlags, &executable, captured, 0))
        CALL(g, cuGraphUpload, executable, s);
    if (captured)
        g->cu.cuGraphDestroy(captured);
    return executable;
}

typedef struct {
    const launch_list *list;
    backend *backend;
} list_run;

static void run_list(void *context)
{
    const list_run *r = context;
    launch_list_run(r->list, r->backend);
}

static graph *gpu_capture(backend *b, stream *s, launch_list *list)
{
    b->counters.graphs_built++;
    return (graph *)capture_repeats((gpu *)b, (CUstream)s, run_list, &(list_run){list, b}, 1);
}

static void gpu_replay(backend *b, stream *s, graph *executable)
{
    if (executable)
        CALL((gpu *)b, cuGraphLaunch, (CUgraphExec)executable, (CUstream)s);
}

static void gpu_graph_destroy(backend *b, graph *executable)
{
    if (executable)
        CALL((gpu *)b, cuGraphExecDestroy, (CUgraphExec)executable);
}

/* Gives the seconds for `repeats` runs of the sequence, or for as many replays of the graph if there is one. */
static double time_repeats(gpu *g, CUstream s, sequence *run, void *context, CUgraphExec executable, int repeats)
{
    CUevent ends[2] = {NULL, NULL};
    float milliseconds = INFINITY;
    if (CALL(g, cuEventCreate, &ends[0], 0) && CALL(g, cuEventCreate, &ends[1], 0)) {
        /* One run before the clock starts warms the caches and keeps the queue full. */
        for (int i = -1; i < repeats; i++) {
            if (i == 0)
                CALL(g, cuEventRecord, ends[0], s);
            if (executable)
                CALL(g, cuGraphLaunch, executable, s);
            else
                run(context);
        }
        if (CALL(g, cuEventRecord, ends[1], s) && CALL(g, cuStreamSynchronize, s))
            CALL(g, cuEventElapsedTime, &milliseconds, ends[0], ends[1]);
    }
    for (int i = 0; i < 2 && ends[i]; i++)
        g->cu.cuEventDestroy(ends[i]);
    return 1e-3 * milliseconds;
}

static double gpu_time(backend *b, stream *queue, sequence *run, void *context, double duration)
{
    enum { GRAPH_RUNS = 32 };
    gpu *g = (gpu *)b;
    CUstream s = (CUstream)queue;
    double once = time_repeats(g, s, run, context, NULL, 1);
    if (once >= duration)
        return once;
    /* The host cannot launch as fast as a short kernel runs, and a solver would use a graph. */
    int runs = once < 3e-5 && !g->switches.blocking ? GRAPH_RUNS : 1,
        repeats = (int)ceil(duration / (fmax(once, 1e-6) * runs));
    CUgraphExec executable = runs > 1 ? capture_repeats(g, s, run, context, runs) : NULL;
    double seconds = time_repeats(g, s, run, context, executable, repeats) / (repeats * runs);
    gpu_graph_destroy(b, (graph *)executable);
    return seconds;
}

static char *gpu_tuning_news(backend *b)
{
    return tunecache_news(((gpu *)b)->cache);
}

static void gpu_adopt_tuning(backend *b, const char *news)
{
    tunecache_adopt(((gpu *)b)->cache, news);
}

/* ---- Life cycle ---- */

static void gpu_destroy(backend *b)
{
    gpu *g = (gpu *)b;
    g->cu.cuCtxSynchronize();
    if (g->compiler) {
        gpu_forget_plans(g);
        compiler_destroy(g->compiler);
    }
    if (g->cache)
        tunecache_close(g->cache);
    tuner_release_memory(g);
    if (g->switches.reset && g->cu.cuDevicePrimaryCtxReset(g->device) == CUDA_SUCCESS)
        log_info("this process's context on the GPU has been reset");
    g->cu.cuDevicePrimaryCtxRelease(g->device);
    free(g);
}

static quarkd_status open_device(gpu *g, const backend_settings *settings, quarkd_error *err)
{
    TRY(driver_open(&g->cu, err));
    int count = 0;
    CUcontext context;
    if (CALL(g, cuInit, 0) && CALL(g, cuDeviceGetCount, &count) && settings->device >= count)
        return fail(err, QUARKD_UNAVAILABLE, "there is no GPU %d: this machine shows %d", settings->device, count);
    const int number = settings->device >= 0 || !count ? settings->device : settings->local_rank % count;
    CUresult retained = CUDA_SUCCESS;
    if (g->backend.fault.status || !CALL(g, cuDeviceGet, &g->device, number) ||
        !gpu_check(g, retained = g->cu.cuDevicePrimaryCtxRetain(&context, g->device), "cuDevicePrimaryCtxRetain") ||
        !CALL(g, cuCtxSetCurrent, context))
        return fail(err, retained == CUDA_ERROR_DEVICE_UNAVAILABLE ? QUARKD_BUSY : QUARKD_UNAVAILABLE, "%s",
                    g->backend.fault.message);
    return QUARKD_OK;
}

static int attribute(gpu *g, CUdevice_attribute which)
{
    int value = 0;
    CALL(g, cuDeviceGetAttribute, &value, which, g->device);
    return value;
}

static quarkd_status set_up(gpu *g, const backend_settings *settings, quarkd_error *err)
{
    backend *b = &g->backend;
    int architecture = 10 * attribute(g, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                       attribute(g, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    CALL(g, cuDeviceGetName, b->device_name, sizeof b->device_name, g->device);
    if (architecture < OLDEST_ARCHITECTURE)
        return fail(err, QUARKD_UNAVAILABLE, "the %s is older than compute capability 7.0", b->device_name);
    CALL(g, cuDeviceGetPCIBusId, g->bus_id, sizeof g->bus_id - 1, g->device);
    gpu_name_place(g, g->device, b->place);
    g->switches = settings->switches;
    if (!g->switches.no_numa)
        bind_near(g->bus_id);
    TRY(compiler_create(architecture, settings->cache_directory, &g->compiler, err));

    size_t total = 0;
    int driver = 0;
    CALL(g, cuMemGetInfo, &g->managed_room, &total);
    CALL(g, cuDriverGetVersion, &driver);
    b->memory = total - total / 20;
    b->bandwidth = 0.8 * 2e3 * attribute(g, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                   attribute(g, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
    b->bandwidth = fmax(b->bandwidth, 1e11);
    b->slow_products = architecture < 80;
    b->orders_remote_writes =
        attribute(g, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) >= CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
    g->chained_launches = architecture >= 90 && driver >= 12030 && !g->switches.blocking;
    g->multiprocessors = attribute(g, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    g->tuning = settings->tuning;
    g->one_variant = settings->one_variant;
    g->tuning_stream = (CUstream)gpu_stream_create(b, false);
    CALL(g, cuEventCreate, &g->link, CU_EVENT_DISABLE_TIMING);
    b->identity = compiler_identity(g->compiler);
    g->cache = tunecache_open(g->tuning == TUNING_HERE ? settings->cache_directory : NULL, b->device_name, b->identity,
                              g->switches.any_version);
    return b->fault.status ? fail(err, QUARKD_UNAVAILABLE, "%s", b->fault.message) : gpu_try_kernel(g, err);
}

quarkd_status cuda_backend_create(const backend_settings *settings, backend **created, quarkd_error *err)
{
    gpu *g = NEW(gpu);
    g->backend = (backend){
        .name = "cuda",
        .launch_bound = true,
        .takes_nvshmem = true,
        .allocate = gpu_allocate,
        .release = gpu_release,
        .pin = gpu_pin,
        .unpin = gpu_unpin,
        .has_link = gpu_has_link,
        .share = gpu_share,
        .unshare = gpu_unshare,
        .attach = gpu_attach,
        .detach = gpu_detach,
        .stream_create = gpu_stream_create,
        .follow = gpu_follow,
        .stream_destroy = gpu_stream_destroy,
        .finish = gpu_finish,
        .finish_all = gpu_finish_all,
        .copy = gpu_copy,
        .fill = gpu_fill,
        .launch = gpu_launch,
        .mark = gpu_mark,
        .reached = gpu_reached,
        .stamp = gpu_stamp,
        .read_stamps = gpu_read_stamps,
        .capture = settings->switches.blocking ? NULL : gpu_capture,
        .replay = gpu_replay,
        .graph_destroy = gpu_graph_destroy,
        .count_blocks = gpu_count_blocks,
        .run_on_host = run_at_once,
        .prepare = gpu_prepare,
        .time = gpu_time,
        .tuning_news = gpu_tuning_news,
        .adopt_tuning = gpu_adopt_tuning,
        .destroy = gpu_destroy,
    };
    quarkd_status status = open_device(g, settings, err);
    if (status) {
        free(g);
        return status;
    }
    status = set_up(g, settings, err);
    if (status)
        gpu_destroy(&g->backend);
    else
        *created = &g->backend;
    return status;
}
