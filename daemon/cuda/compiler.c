#include "cuda/compiler.h"

#include "base/files.h"
#include "base/heap.h"
#include "base/log.h"
#include "base/resources.h"
#include "cuda/libraries.h"
#include "cuda/sources.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xxhash.h>

enum { MAX_WORKERS = 14 };

typedef struct variant {
    program program;
    struct variant *next;
    char *options; /* one to a line */
    enum { QUEUED, COMPILING, FINISHED } state;
    urgency urgency;
    int requests;
} variant;

struct compiler {
    nvrtc_library nvrtc;
    int architecture;
    uint64_t identity;
    char directory[PATH_MAX - 64];
    pthread_mutex_t lock;
    pthread_cond_t changed;
    variant *variants; /* newest first */
    bool stopping;
    int worker_count;
    pthread_t workers[MAX_WORKERS];
};

/* ---- Options ---- */

static void print_divisors(FILE *out, const divisor *d, int count)
{
    for (int i = 0; i < count; i++)
        fprintf(out, "%c{%uu,%uu,%uu}", i ? ',' : '{', d[i].value, d[i].multiplier, d[i].shift);
    fputc('}', out);
}

static void print_specialisation(FILE *out, const launch *l, const shape *s)
{
    const geometry *g = &l->frame.lattice;
    const int *lists[] = {g->extent, (int[4]){0}, g->global};
    fputs("-DFIXED_LATTICE=geometry{", out);
    for (int i = 0; i < COUNT(lists); i++)
        fprintf(out, "{%d,%d,%d,%d},", lists[i][0], lists[i][1], lists[i][2], lists[i][3]);
    fprintf(out, "%uu,%uu,", g->half, g->padded);
    print_divisors(out, g->row, COUNT(g->row));
    fprintf(out, ",%d,{%uu,%uu,%uu,%uu},%d,%d,%d,%d}\n-DFIXED_TILES=tiling{", g->partitioned, g->layer[0], g->layer[1],
            g->layer[2], g->layer[3], g->spins, g->slices, g->depth, g->deferred);
    tiling t = shape_tiling(l, s);
    print_divisors(out, t.tile, COUNT(t.tile));
    fputc(',', out);
    print_divisors(out, t.count, COUNT(t.count));
    int blocks = 65536 / (shape_threads(l, s) * s->registers);
    fprintf(out, "}\n-DMAX_THREADS=%d\n-DMIN_BLOCKS=%d\n-DSTREAM_CONSTANTS=%d\n", shape_threads(l, s),
            blocks < 1    ? 1
            : blocks > 16 ? 16
                          : blocks,
            s->streaming);
}

static void name_symbol(const launch *l, char symbol[MAX_SYMBOL])
{
    snprintf(symbol, MAX_SYMBOL, "%s_%s", kernel_table[l->kernel].name, precision_names[l->precision]);
}

static char *describe_variant(const compiler *c, const launch *l, const shape *s)
{
    enum { ROOM = 2048 };
    const kernel_info *k = &kernel_table[l->kernel];
    char *options = allocate(ROOM, 1);
    FILE *out = fmemopen(options, ROOM - 1, "w");
    if (!out)
        return options;
    fprintf(out, "-arch=sm_%d\n-std=c++20\n--ptxas-options=-v\n-diag-suppress=177,550\n", c->architecture);
#ifdef DEVICE_DEBUG
    fputs("-G\n", out);
#endif
    fprintf(out, "-DKERNEL_NAME=%s\n-DKERNEL_FILE=\"%s\"\n-DKERNEL_DOMAIN=%d\n-DKERNEL_ARGUMENTS=%s\n", k->name,
            k->file, k->domain, k->arguments);
    char symbol[MAX_SYMBOL];
    name_symbol(l, symbol);
    fprintf(out, "-DKERNEL_SYMBOL=%s\n", symbol);
    fprintf(out, "-DPRECISION=%d\n-DOPTIONS=0x%llxull\n-DSUMS=%d\n", l->precision, l->frame.options,
            k->domain == OVER_SLOTS ? 0 : l->frame.sums);
    fprintf(out, "-DSPINS=%d\n-DSPARSE=%d\n", launch_spins(l), l->sparse && k->domain != OVER_SLOTS);
    if (s && s->registers)
        print_specialisation(out, l, s);
    else
        fprintf(out, "-DMAX_THREADS=%d\n-DMIN_BLOCKS=1\n-DSTREAM_CONSTANTS=0\n",
                k->domain == OVER_SLOTS ? 1024 : general_threads(l));
    fclose(out);
    return options;
}

/* ---- The disk cache: a cubin followed by its hash ---- */

static void cubin_path(const compiler *c, const variant *v, char path[PATH_MAX])
{
    XXH128_hash_t name = XXH3_128bits_withSeed(v->options, strlen(v->options), c->identity);
    snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 ".cubin", c->directory, name.high64, name.low64);
}

static uint64_t cubin_hash(const variant *v, const char *cubin, size_t size)
{
    return XXH3_64bits_withSeed(cubin, size, XXH3_64bits(v->options, strlen(v->options)));
}

static bool read_cubin(const compiler *c, variant *v)
{
    char path[PATH_MAX];
    size_t size;
    cubin_path(c, v, path);
    char *data = c->directory[0] ? read_whole_file(path, &size) : NULL;
    if (!data)
        return false;
    uint64_t stored = 0;
    if (size > sizeof stored)
        memcpy(&stored, data + size - sizeof stored, sizeof stored);
    if (size <= sizeof stored || stored != cubin_hash(v, data, size - sizeof stored)) {
        log_warning("ignoring the damaged kernel %s", path);
        free(data);
        return false;
    }
    v->program.cubin = data;
    v->program.size = size - sizeof stored;
    v->program.from_disk = true;
    return true;
}

void compiler_save(compiler *c, program *p)
{
    if (!c->directory[0] || !p->cubin || p->from_disk)
        return;
    char path[PATH_MAX];
    cubin_path(c, (variant *)p, path);
    if (!replace_file(path, p->cubin, p->size + sizeof(uint64_t)))
        log_warning("cannot write %s: %m", path);
}

/* ---- Workers ---- */

static void compile(const compiler *c, variant *v)
{
    const nvrtc_library *n = &c->nvrtc;
    const char *options[32];
    char *lines = strdupa(v->options), *rest;
    int count = 0;
    for (char *line = strtok_r(lines, "\n", &rest); line && count < COUNT(options); line = strtok_r(NULL, "\n", &rest))
        options[count++] = line;

    nvrtcProgram unit;
    program *p = &v->program;
    if (n->nvrtcCreateProgram(&unit, "#include \"entry.cuh\"\n", "kernel.cu", source_count, source_texts, source_names))
        return;
    bool compiled = n->nvrtcCompileProgram(unit, count, options) == NVRTC_SUCCESS;
    size_t log_size = 0;
    n->nvrtcGetProgramLogSize(unit, &log_size);
    p->log = allocate(log_size + 1, 1);
    n->nvrtcGetProgramLog(unit, p->log);
    if (compiled && n->nvrtcGetCUBINSize(unit, &p->size) == NVRTC_SUCCESS) {
        p->cubin = allocate(p->size + sizeof(uint64_t), 1);
        n->nvrtcGetCUBIN(unit, p->cubin);
        uint64_t hash = cubin_hash(v, p->cubin, p->size);
        memcpy(p->cubin + p->size, &hash, sizeof hash);
    }
    n->nvrtcDestroyProgram(&unit);
}

/* Gives the oldest of the most urgent programs. */
static variant *next_queued(const compiler *c)
{
    variant *best = NULL;
    for (variant *v = c->variants; v; v = v->next)
        if (v->state == QUEUED && (!best || v->urgency <= best->urgency))
            best = v;
    return best;
}

static void *work(void *argument)
{
    compiler *c = argument;
    /* Compiling runs at a low priority, so that the engine thread and the clients come first. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), 5);
    pthread_mutex_lock(&c->lock);
    while (!c->stopping) {
        variant *v = next_queued(c);
        if (!v) {
            pthread_cond_wait(&c->changed, &c->lock);
            continue;
        }
        v->state = COMPILING;
        bool save = v->urgency != WANTED_TO_TRY;
        pthread_mutex_unlock(&c->lock);
        if (!read_cubin(c, v))
            compile(c, v);
        if (save)
            compiler_save(c, &v->program);
        pthread_mutex_lock(&c->lock);
        v->state = FINISHED;
        pthread_cond_broadcast(&c->changed);
    }
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

/* ---- Interface ---- */

program *compiler_request(compiler *c, const launch *l, const shape *s, urgency wanted)
{
    char *options = describe_variant(c, l, s);
    pthread_mutex_lock(&c->lock);
    variant *v = c->variants;
    while (v && strcmp(v->options, options) != 0)
        v = v->next;
    if (v) {
        free(options);
        v->urgency = wanted < v->urgency ? wanted : v->urgency;
    } else {
        v = NEW(variant);
        *v = (variant){.next = c->variants, .options = options, .urgency = wanted};
        name_symbol(l, v->program.symbol);
        c->variants = v;
        pthread_cond_broadcast(&c->changed);
    }
    v->requests++;
    pthread_mutex_unlock(&c->lock);
    return &v->program;
}

void compiler_hasten(compiler *c, program *p)
{
    pthread_mutex_lock(&c->lock);
    ((variant *)p)->urgency = WANTED_NOW;
    pthread_mutex_unlock(&c->lock);
}

bool compiler_finished(compiler *c, program *p)
{
    pthread_mutex_lock(&c->lock);
    bool finished = ((variant *)p)->state == FINISHED;
    pthread_mutex_unlock(&c->lock);
    return finished;
}

void compiler_wait(compiler *c, program *p)
{
    pthread_mutex_lock(&c->lock);
    while (((variant *)p)->state != FINISHED)
        pthread_cond_wait(&c->changed, &c->lock);
    pthread_mutex_unlock(&c->lock);
}

static void variant_destroy(variant *v)
{
    free(v->program.cubin);
    free(v->program.log);
    free(v->options);
    free(v);
}

bool compiler_drop(compiler *c, program *p)
{
    variant *v = (variant *)p;
    pthread_mutex_lock(&c->lock);
    bool gone = --v->requests == 0 && v->state != COMPILING;
    if (gone) {
        variant **link = &c->variants;
        while (*link != v)
            link = &(*link)->next;
        *link = v->next;
        variant_destroy(v);
    }
    pthread_mutex_unlock(&c->lock);
    return gone;
}

uint64_t compiler_identity(const compiler *c)
{
    return c->identity;
}

static quarkd_status check_architecture(const nvrtc_library *n, int architecture, quarkd_error *err)
{
    int count = 0, major = 0, minor = 0;
    n->nvrtcGetNumSupportedArchs(&count);
    int *known = NEW_ARRAY(int, (size_t)count + 1);
    n->nvrtcGetSupportedArchs(known);
    const bool too_old = architecture < known[0];
    while (count && known[count - 1] != architecture)
        count--;
    free(known);
    n->nvrtcVersion(&major, &minor);
    return count ? QUARKD_OK
                 : fail(err, QUARKD_UNAVAILABLE,
                        "NVRTC %d.%d cannot compile for compute capability %d.%d; build quarkd with %s CUDA", major,
                        minor, architecture / 10, architecture % 10, too_old ? "an earlier" : "a later");
}

quarkd_status compiler_create(int architecture, const char *directory, compiler **created, quarkd_error *err)
{
    nvrtc_library nvrtc;
    TRY(nvrtc_open(&nvrtc, err));
    TRY(check_architecture(&nvrtc, architecture, err));
    compiler *c = NEW(compiler);
    c->nvrtc = nvrtc;
    c->architecture = architecture;
    int versions[4] = {architecture};
#ifdef DEVICE_DEBUG
    versions[3] = 1; /* so that its tuning is kept apart */
#endif
    nvrtc.nvrtcVersion(&versions[1], &versions[2]);
    c->identity = XXH3_64bits(versions, sizeof versions);
    for (int i = 0; i < source_count; i++)
        c->identity = XXH3_64bits_withSeed(source_texts[i], strlen(source_texts[i]), c->identity);
    if (directory) {
        snprintf(c->directory, sizeof c->directory, "%s/cubins", directory);
        if (!make_directories(c->directory, 0755) || access(c->directory, R_OK) != 0) {
            log_warning("cannot make %s, so compiled kernels will not be kept: %m", c->directory);
            c->directory[0] = 0;
        }
    }

    pthread_mutex_init(&c->lock, NULL);
    pthread_cond_init(&c->changed, NULL);
    const int wanted = usable_cores("");
    while (c->worker_count < wanted && c->worker_count < MAX_WORKERS &&
           pthread_create(&c->workers[c->worker_count], NULL, work, c) == 0)
        c->worker_count++;
    if (!c->worker_count) {
        compiler_destroy(c);
        return fail(err, QUARKD_NO_MEMORY, "cannot start a thread to compile kernels");
    }
    *created = c;
    return QUARKD_OK;
}

void compiler_destroy(compiler *c)
{
    pthread_mutex_lock(&c->lock);
    c->stopping = true;
    pthread_cond_broadcast(&c->changed);
    pthread_mutex_unlock(&c->lock);
    for (int i = 0; i < c->worker_count; i++)
        pthread_join(c->workers[i], NULL);
    for (variant *v = c->variants, *next; v; v = next) {
        next = v->next;
        variant_destroy(v);
    }
    pthread_cond_destroy(&c->changed);
    pthread_mutex_destroy(&c->lock);
    free(c);
}
