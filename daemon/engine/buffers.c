#include "engine/buffers.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static quarkd_status create_memfd(size_t bytes, memory *m, int *descriptor, quarkd_error *err)
{
    const int fd = create_sealed_memfd(bytes);
    void *data = fd < 0 ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED) {
        describe_error(err, QUARKD_NO_MEMORY, "cannot make a shared buffer of %zu bytes: %m", bytes);
        if (fd >= 0)
            close(fd);
        return QUARKD_NO_MEMORY;
    }
    *m = (memory){data, bytes};
    *descriptor = fd;
    return QUARKD_OK;
}

/* A file that shrinks, or huge pages that run out, would end the daemon with SIGBUS. */
static quarkd_status map_offered(int descriptor, size_t bytes, memory *m, quarkd_error *err)
{
    struct stat file;
    struct statfs system;
    const int seals = fcntl(descriptor, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(descriptor, &system) != 0 || system.f_type != TMPFS_MAGIC ||
        fstat(descriptor, &file) != 0 || (size_t)file.st_size < bytes)
        return fail(err, QUARKD_INVALID,
                    "an offered buffer must be a memfd of at least %zu bytes, sealed against shrinking", bytes);
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED)
        return fail(err, QUARKD_INVALID, "cannot map the offered buffer: %m");
    *m = (memory){data, bytes};
    return QUARKD_OK;
}

void buffer_unmap(store *s, object *o)
{
    if (o->pinned)
        s->device->backend->unpin(s->device->backend, o->memory.data);
    s->shared_bytes -= o->memory.bytes;
    o->payer->buffers--;
    memory_charge(&o->memory, NULL);
    munmap(o->memory.data, o->memory.bytes);
    if (o->descriptor >= 0)
        close(o->descriptor);
}

quarkd_status buffer_admit(const store *s, const account *a, size_t bytes, const char *what, quarkd_error *err)
{
    if (bytes <= s->shared_budget && bytes <= a->shared.limit)
        return QUARKD_OK;
    const bool own = a->shared.limit < s->shared_budget;
    return fail(err, QUARKD_NO_MEMORY, "out of shared memory: %s %.1f MiB, and %s limit is %.1f MiB", what,
                mebibytes(bytes), own ? "your" : "the daemon's", mebibytes(own ? a->shared.limit : s->shared_budget));
}

/* Each buffer takes a descriptor and a mapping. Linux allows 65530 mappings by default, and one user may have half of
 * the buffers. */
static int most_buffers(void)
{
    struct rlimit descriptors = {1024};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return descriptors.rlim_cur < 65536 ? (int)descriptors.rlim_cur / 2 : 32768;
}

enum { MAX_IDLE_BUFFERS = 512 };

/* Frees the oldest idle buffer of this account, or of any. It does nothing unless there are more than `kept`. */
static bool drop_idle(store *s, const account *a, int kept)
{
    object *oldest = NULL;
    for (object *o = s->objects[OBJECT_BUFFER]; o; o = o->next) {
        if (!o->holders && (!a || o->payer == a)) {
            kept--;
            oldest = !oldest || o->last_use < oldest->last_use ? o : oldest;
        }
    }
    if (oldest && kept < 0)
        store_remove(s, oldest);
    return kept < 0;
}

void buffers_trim(store *s)
{
    if (s->counts[OBJECT_BUFFER] > MAX_IDLE_BUFFERS)
        drop_idle(s, NULL, MAX_IDLE_BUFFERS);
}

static quarkd_status make_room(store *s, account *a, size_t bytes, quarkd_error *err)
{
    const int most = most_buffers();
    while (a->buffers >= most / 2)
        if (!drop_idle(s, a, 0))
            return fail(err, QUARKD_BUSY, "a user may have %d shared buffers; release some", most / 2);
    while (a->shared.used + bytes > a->shared.limit)
        if (!drop_idle(s, a, 0))
            return fail(err, QUARKD_NO_MEMORY,
                        "out of shared memory: the buffer needs %.1f MiB, and you use %.1f of your limit of %.1f MiB",
                        mebibytes(bytes), mebibytes(a->shared.used), mebibytes(a->shared.limit));
    while (s->shared_bytes + bytes > s->shared_budget || s->counts[OBJECT_BUFFER] >= most)
        if (!drop_idle(s, NULL, 0))
            return fail(err, QUARKD_NO_MEMORY,
                        "out of shared memory: the buffer needs %.1f MiB, and %.1f of %.1f MiB are in use, in %d of %d "
                        "buffers",
                        mebibytes(bytes), mebibytes(s->shared_bytes), mebibytes(s->shared_budget),
                        s->counts[OBJECT_BUFFER], most);
    return QUARKD_OK;
}

static object *add_buffer(store *s, account *a, object buffer)
{
    /* A buffer that cannot be pinned still works, but more slowly. */
    buffer.pinned = s->device->backend->pin(s->device->backend, buffer.memory.data, buffer.memory.bytes);
    memory_charge(&buffer.memory, &a->shared);
    a->buffers++;
    s->shared_bytes += buffer.memory.bytes;
    s->counters.buffers_created++;
    return store_add(s, a, buffer);
}

quarkd_status buffer_adopt(store *s, account *a, int descriptor, size_t bytes, object **created, quarkd_error *err)
{
    object buffer = {.kind = OBJECT_BUFFER, .descriptor = -1};
    TRY(make_room(s, a, bytes, err));
    TRY(map_offered(descriptor, bytes, &buffer.memory, err));
    *created = add_buffer(s, a, buffer);
    return QUARKD_OK;
}

quarkd_status buffer_create(store *s, account *a, size_t bytes, object **created, bool *reused, quarkd_error *err)
{
    object *o = s->objects[OBJECT_BUFFER];
    while (o && (o->holders || o->memory.bytes != bytes || o->payer != a))
        o = o->next;
    if ((*reused = o)) {
        (*created = o)->holders++;
        return QUARKD_OK;
    }
    TRY(make_room(s, a, bytes, err));
    object buffer = {.kind = OBJECT_BUFFER, .owners = {a->uid}, .owner_count = 1};
    TRY(create_memfd(bytes, &buffer.memory, &buffer.descriptor, err));
    *created = add_buffer(s, a, buffer);
    return QUARKD_OK;
}
