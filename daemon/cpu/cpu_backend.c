/* The host as a device. Every launch has finished when it returns, so streams and events have nothing to hold. */
#include "base/heap.h"
#include "base/resources.h"
#include "cpu/cpu_kernels.h"
#include "launch_list.h"

#include <fcntl.h>
#include <omp.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *cpu_allocate(backend *b, memory_kind kind, size_t bytes)
{
    void *memory;
    return posix_memalign(&memory, bytes % SHARED_GRAIN ? 64 : (size_t)sysconf(_SC_PAGESIZE), bytes) == 0 ? memory
                                                                                                          : NULL;
}

static void cpu_release(backend *b, memory_kind kind, void *memory)
{
    free(memory);
}

static bool cpu_pin(backend *b, void *memory, size_t bytes)
{
    return true;
}

static void cpu_unpin(backend *b, void *memory)
{
}

/* A memfd takes the place of the pages, and a peer opens it through /proc. */
static peer_handle cpu_share(backend *b, void *memory, size_t bytes)
{
    peer_handle h = {0};
    const int fd = memfd_create("quarkd-halo", MFD_CLOEXEC);
    h.valid = fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 &&
              mmap(memory, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED;
    if (!h.valid && fd >= 0)
        close(fd);
    snprintf(h.memory, sizeof h.memory, "/proc/%d/fd/%d", (int)getpid(), fd);
    return h;
}

static void cpu_unshare(backend *b, void *memory, size_t bytes, const peer_handle *h)
{
    close((int)strtol(strrchr(h->memory, '/') + 1, NULL, 10));
    if (mmap(memory, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        backend_fail(b, "cannot take back the memory shared with peers: %m");
}

static bool cpu_has_link(backend *b, const char *place, int worst_link)
{
    return true;
}

static void *cpu_attach(backend *b, const peer_handle *h, size_t bytes)
{
    /* A rank in another PID namespace would find some other process there. */
    char target[32] = "";
    if (readlink(h->memory, target, sizeof target - 1) < 0 || strncmp(target, "/memfd:quarkd-halo", 18) != 0)
        return NULL;
    const int fd = open(h->memory, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return memory == MAP_FAILED ? NULL : memory;
}

static void cpu_detach(backend *b, void *memory, size_t bytes)
{
    munmap(memory, bytes);
}

/* A stream is only a name, by which its channel is found. */
static stream *cpu_stream_create(backend *b, bool urgent)
{
    return allocate(1, 1);
}

static void cpu_stream_destroy(backend *b, stream *s)
{
    free(s);
}

static void cpu_follow(backend *b, stream *s, stream *leader)
{
}

static void cpu_finish(backend *b, stream *s)
{
}

static void cpu_finish_all(backend *b)
{
}

static void cpu_copy(backend *b, stream *s, void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static void cpu_fill(backend *b, stream *s, void *memory, unsigned char value, size_t bytes)
{
    memset(memory, value, bytes);
}

static unsigned cpu_count_blocks(backend *b, const launch *l)
{
    const frame *f = &l->frame;
    switch (kernel_table[l->kernel].domain) {
    case OVER_SLOTS:
        return 1;
    case OVER_ITEMS:
    case OVER_WORKERS:
        return (unsigned)((f->items + CPU_BLOCK_ITEMS - 1) / CPU_BLOCK_ITEMS);
    default:
        return (f->sites + CPU_BLOCK_SITES - 1) / CPU_BLOCK_SITES * (f->parity == BOTH_PARITIES ? 2 : 1);
    }
}

static unsigned cpu_launch(backend *b, stream *s, const launch *l)
{
    static cpu_kernel *const *const tables[2][PRECISIONS] = {{cpu_kernels_0_4, cpu_kernels_1_4, cpu_kernels_2_4},
                                                             {cpu_kernels_0_1, cpu_kernels_1_1, cpu_kernels_2_1}};
    cpu_kernel *kernel = tables[launch_spins(l) == 1][l->precision][l->kernel];
    const frame *f = &l->frame;
    const size_t blocks = cpu_count_blocks(b, l);
    const bool gated = !runs_over_items(l);
    if (b->fault.status)
        return (unsigned)blocks;
    b->counters.launches++;

    slot *open[MAX_WIDTH];
    size_t width = 0;
    for (int i = 0; gated && i < f->width; i++)
        if (f->slots[i].gates & f->gate)
            open[width++] = &f->slots[i];
    if (!gated)
        open[width++] = f->slots;

    /* Slots run fastest, to share links in the cache. Waking the other threads is not worth it for little work. */
    const bool parallel = blocks > 1 && blocks * width * (size_t)f->lattice.slices >= 8;
#pragma omp parallel for schedule(static) if (parallel)
    for (size_t task = 0; task < blocks * width; task++)
        kernel(f, l->args, open[task % width], task / width);
    if (b->gave_up && *b->gave_up)
        backend_fail(b, "a kernel has given up");
    return (unsigned)blocks;
}

static event *cpu_mark(backend *b, stream *s)
{
    return NULL;
}

static bool cpu_reached(backend *b, event *e)
{
    return true;
}

/* The event's pointer holds the time, in nanoseconds. */
static event *cpu_stamp(backend *b, stream *s)
{
    return (event *)(uintptr_t)(1e9 * clock_seconds());
}

static bool cpu_read_stamps(backend *b, event *first, event *last, bool wait, double *start, double *seconds)
{
    *start = 1e-9 * (double)(uintptr_t)first;
    *seconds = 1e-9 * (double)((uintptr_t)last - (uintptr_t)first);
    return true;
}

/* A graph is the list itself. It gains no time, but several ranks then run the same schedule as on a GPU. */
static graph *cpu_capture(backend *b, stream *s, launch_list *list)
{
    launch_list *kept = NEW(launch_list);
    *kept = *list;
    *list = (launch_list){0};
    b->counters.graphs_built++;
    return (graph *)kept;
}

static void cpu_replay(backend *b, stream *s, graph *g)
{
    launch_list_run((const launch_list *)g, b);
}

static void cpu_graph_destroy(backend *b, graph *g)
{
    launch_list_free((launch_list *)g);
    free(g);
}

/* The kernels were compiled with the daemon, and have nothing to tune. */
static bool cpu_prepare(backend *b, preparation level, const launch_list *list)
{
    return true;
}

static double cpu_time(backend *b, stream *s, sequence *run, void *context, double duration)
{
    run(context);
    double start = clock_seconds(), elapsed;
    int repeats = 0;
    do {
        run(context);
        repeats++;
        elapsed = clock_seconds() - start;
    } while (elapsed < duration);
    return elapsed / repeats;
}

static char *cpu_tuning_news(backend *b)
{
    return NULL;
}

static void cpu_destroy(backend *b)
{
    free(b);
}

quarkd_status cpu_backend_create(const backend_settings *settings, backend **created, quarkd_error *err)
{
    const int cores = usable_cores("") / (settings->core_sharers > 1 ? settings->core_sharers : 1);
    if (!getenv("OMP_NUM_THREADS"))
        omp_set_num_threads(cores ? cores : 1);
    backend *b = NEW(backend);
    *b = (backend){
        .name = "cpu",
        .memory = usable_memory("") / 2,
        .bandwidth = 1e9 * omp_get_max_threads(),
        .allocate = cpu_allocate,
        .release = cpu_release,
        .pin = cpu_pin,
        .unpin = cpu_unpin,
        .has_link = cpu_has_link,
        .share = cpu_share,
        .unshare = cpu_unshare,
        .attach = cpu_attach,
        .detach = cpu_detach,
        .stream_create = cpu_stream_create,
        .follow = cpu_follow,
        .stream_destroy = cpu_stream_destroy,
        .finish = cpu_finish,
        .finish_all = cpu_finish_all,
        .copy = cpu_copy,
        .fill = cpu_fill,
        .launch = cpu_launch,
        .mark = cpu_mark,
        .reached = cpu_reached,
        .stamp = cpu_stamp,
        .read_stamps = cpu_read_stamps,
        .capture = cpu_capture,
        .replay = cpu_replay,
        .graph_destroy = cpu_graph_destroy,
        .count_blocks = cpu_count_blocks,
        .run_on_host = run_at_once,
        .prepare = cpu_prepare,
        .time = cpu_time,
        .tuning_news = cpu_tuning_news,
        .destroy = cpu_destroy,
    };
    snprintf(b->device_name, sizeof b->device_name, "%d CPU threads", omp_get_max_threads());
    *created = b;
    return QUARKD_OK;
}
