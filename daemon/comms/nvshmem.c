#include "comms/nvshmem.h"

#include "base/heap.h"
#include "base/symbols.h"
#include "launch_list.h"

#include <limits.h>
#include <stdio.h>

/* NVSHMEM's headers are C++, so its interface is stated here. Each of its structs starts with a version and its size,
 * and later releases of version 3 accept the first. */
enum { VERSION_1 = 1 << 16, INIT_WITH_UNIQUE_ID = 8, STATUS_INITIALISED = 2, SIGNAL_ADD = 10 };

typedef struct {
    int version;
    char contents[124];
} unique_id;

typedef struct {
    int version;
    void *communicator;
    struct {
        int version;
        struct {
            int version;
            const unique_id *id;
            int rank, ranks;
        } of_id;
        char unused[96];
    } arguments;
} init_attributes;

_Static_assert(sizeof(init_attributes) == 144, "this is the size of nvshmemx_init_attr_v1");

struct nvshmem {
    int (*nvshmemx_get_uniqueid)(unique_id *);
    int (*nvshmemx_hostlib_init_attr)(unsigned flags, init_attributes *);
    int (*nvshmemx_init_status)(void);
    void (*nvshmemx_hostlib_finalize)(void);
    void *(*nvshmem_malloc)(size_t);
    void (*nvshmem_free)(void *);
    void *(*nvshmem_ptr)(const void *, int rank);
    void (*nvshmemx_putmem_signal_nbi_on_stream)(void *to, const void *from, size_t bytes, long_word *counter,
                                                 long_word value, int operation, int rank, stream *);
    void (*nvshmemx_quiet_on_stream)(stream *);
};

/* The heap would otherwise grow by 512 MiB at a time, and a thread would poll even where there is no network. */
void nvshmem_set_defaults(void)
{
    setenv("NVSHMEM_CUMEM_GRANULARITY", "67108864", false);
    setenv("NVSHMEM_DISABLE_LOCAL_ONLY_PROXY", "1", false);
    setenv("NVSHMEM_DISABLE_NCCL", "1", false);
    setenv("NVSHMEM_DISABLE_NVLS", "1", false);
}

static quarkd_status load(nvshmem *library, quarkd_error *err)
{
    const char *home = getenv("NVSHMEM_HOME"), *missing = NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%slibnvshmem_host.so.3", home ? home : "", home && *home ? "/lib/" : "");
    void *handle = dlopen(path, RTLD_NOW);
    if (!handle)
        return fail(err, QUARKD_UNAVAILABLE, "%.400s", dlerror());
    /* clang-format off */
    LOOK_UP(nvshmemx_get_uniqueid) LOOK_UP(nvshmemx_hostlib_init_attr) LOOK_UP(nvshmemx_init_status)
    LOOK_UP(nvshmemx_hostlib_finalize) LOOK_UP(nvshmem_malloc) LOOK_UP(nvshmem_free) LOOK_UP(nvshmem_ptr)
    LOOK_UP(nvshmemx_putmem_signal_nbi_on_stream) LOOK_UP(nvshmemx_quiet_on_stream)
    return missing ? fail(err, QUARKD_UNAVAILABLE, "this NVSHMEM lacks %s", missing) : QUARKD_OK;
    /* clang-format on */
}

/* Rank 0's id goes round by our own MPI. NVSHMEM's plug-in for MPI is built for one MPI, and would crash in another. */
static quarkd_status start(nvshmem *n, comms *c, quarkd_error *err)
{
    unique_id id = {VERSION_1 + sizeof id};
    const quarkd_status loaded = load(n, err);
    if (comms_agree(c, loaded, err) || loaded)
        return QUARKD_UNAVAILABLE;
    const bool has_id = c->rank || n->nvshmemx_get_uniqueid(&id) == 0;
    TRY(comms_agree(c, has_id ? QUARKD_OK : fail(err, QUARKD_UNAVAILABLE, "it finds no network interface"), err));
    comms_broadcast(c, 0, &id, sizeof id);
    init_attributes a = {
        VERSION_1 + sizeof a,
        .arguments = {VERSION_1 + sizeof a.arguments, {VERSION_1 + sizeof a.arguments.of_id, &id, c->rank, c->size}}};
    const bool started =
        n->nvshmemx_hostlib_init_attr(INIT_WITH_UNIQUE_ID, &a) == 0 && n->nvshmemx_init_status() >= STATUS_INITIALISED;
    return comms_agree(
        c, started ? QUARKD_OK : fail(err, QUARKD_UNAVAILABLE, "it does not start; NVSHMEM_DEBUG=INFO shows why"), err);
}

nvshmem *nvshmem_open(comms *c, quarkd_error *err)
{
    nvshmem *n = NEW(nvshmem);
    if (start(n, c, err) == QUARKD_OK)
        return n;
    free(n);
    return NULL;
}

void nvshmem_close(nvshmem *n)
{
    n->nvshmemx_hostlib_finalize();
    free(n);
}

void *nvshmem_take(nvshmem *n, size_t bytes)
{
    return n->nvshmem_malloc(bytes);
}

void nvshmem_give(nvshmem *n, void *memory)
{
    n->nvshmem_free(memory);
}

void *nvshmem_address(nvshmem *n, void *own, int rank)
{
    return n->nvshmem_ptr(own, rank);
}

typedef struct {
    const nvshmem *library;
    stream *stream;
    int count;
    nvshmem_put puts[MAX_PARTNERS];
} put_group;

static void queue_group(void *context)
{
    const put_group *g = context;
    for (const nvshmem_put *p = g->puts; p < g->puts + g->count; p++)
        g->library->nvshmemx_putmem_signal_nbi_on_stream(p->to, p->from, p->bytes, p->counter, 1, SIGNAL_ADD, p->rank,
                                                         g->stream);
    g->library->nvshmemx_quiet_on_stream(g->stream);
}

/* NVSHMEM ends the process if a call of CUDA fails, so it gets none after a fault. */
void nvshmem_queue(nvshmem *n, backend *b, stream *s, const nvshmem_put *puts, int count)
{
    put_group g = {n, s, count};
    memcpy(g.puts, puts, (size_t)count * sizeof *puts);
    if (!b->fault.status)
        queue_foreign_work(b, queue_group, &g, sizeof g);
}
