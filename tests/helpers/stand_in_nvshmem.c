/* Stands in for NVSHMEM's host library on the CPU back end. It is as strict as NVSHMEM may be: only ranks on one
 * pretended node of two can address each other, and a put does nothing until the next quiet.
 *
 * With STAND_IN_FAULT=start it does not start, and with STAND_IN_FAULT=data it spoils what rank 1 puts. */
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NODE_RANKS = 2, MOST_RANKS = 16, MOST_PUTS = 16, INIT_WITH_UNIQUE_ID = 8, SIGNAL_ADD = 10 };
static const size_t heap_bytes = (size_t)1 << 32;

typedef struct {
    int version;
    char path[124];
} unique_id;

typedef struct {
    char start[32];
    const unique_id *id;
    int rank, ranks;
} init_attributes;

static char *heaps;
static size_t used;
static int own, put_count;
static struct put {
    char *to;
    const char *from;
    size_t bytes;
    uint64_t *counter, value;
} waiting[MOST_PUTS];

static bool has_fault(const char *name)
{
    const char *fault = getenv("STAND_IN_FAULT");
    return fault && strcmp(fault, name) == 0;
}

static char *on_rank(const void *symmetric, size_t bytes, int rank)
{
    const size_t offset = (size_t)((const char *)symmetric - heaps) - (size_t)own * heap_bytes;
    if (offset >= used || offset + bytes > used)
        abort();
    return heaps + (size_t)rank * heap_bytes + offset;
}

int nvshmemx_get_uniqueid(unique_id *id)
{
    const int fd = memfd_create("stand-in", MFD_CLOEXEC);
    snprintf(id->path, sizeof id->path, "/proc/%d/fd/%d", (int)getpid(), fd);
    return ftruncate(fd, (off_t)(MOST_RANKS * heap_bytes));
}

int nvshmemx_hostlib_init_attr(unsigned flags, const init_attributes *a)
{
    const int fd = open(a->id->path, O_RDWR | O_CLOEXEC);
    own = a->rank;
    heaps = mmap(NULL, MOST_RANKS * heap_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return flags != INIT_WITH_UNIQUE_ID || heaps == MAP_FAILED;
}

int nvshmemx_init_status(void)
{
    return has_fault("start") && own == 1 ? 1 : 2;
}

void nvshmemx_hostlib_finalize(void)
{
}

void *nvshmem_malloc(size_t bytes)
{
    used += bytes;
    return used <= heap_bytes ? heaps + (size_t)own * heap_bytes + used - bytes : NULL;
}

void nvshmem_free(void *memory)
{
}

void *nvshmem_ptr(const void *symmetric, int rank)
{
    return rank / NODE_RANKS == own / NODE_RANKS ? on_rank(symmetric, 1, rank) : NULL;
}

void nvshmemx_putmem_signal_nbi_on_stream(void *to, const void *from, size_t bytes, uint64_t *counter, uint64_t value,
                                          int operation, int rank, void *stream)
{
    if (operation != SIGNAL_ADD || put_count == MOST_PUTS)
        abort();
    waiting[put_count++] = (struct put){on_rank(to, bytes, rank), on_rank(from, bytes, own), bytes,
                                        (uint64_t *)on_rank(counter, sizeof *counter, rank), value};
}

void nvshmemx_quiet_on_stream(void *stream)
{
    while (put_count) {
        const struct put *p = &waiting[--put_count];
        memmove(p->to, p->from, p->bytes);
        if (own == 1 && has_fault("data"))
            p->to[p->bytes - 1] ^= 1;
        __atomic_fetch_add(p->counter, p->value, __ATOMIC_RELEASE);
    }
}
