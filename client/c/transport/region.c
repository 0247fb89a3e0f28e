#include "transport/region.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static region *region_new(int descriptor)
{
    region *r = calloc(1, sizeof *r);
    if (r) {
        r->holders = 1;
        r->descriptor = descriptor;
    }
    return r;
}

static quarkd_status map(int descriptor, size_t bytes, int flags, region **mapped, quarkd_error *err)
{
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    if (data == MAP_FAILED || !(*mapped = region_new(descriptor))) {
        describe_error(err, QUARKD_NO_MEMORY, "the client cannot map a buffer of %zu bytes: %m", bytes);
        if (data != MAP_FAILED)
            munmap(data, bytes);
        if (descriptor >= 0)
            close(descriptor);
        return QUARKD_NO_MEMORY;
    }
    (*mapped)->data = data;
    (*mapped)->bytes = bytes;
    return QUARKD_OK;
}

quarkd_status region_create(size_t bytes, bool shared, region **created, quarkd_error *err)
{
    if (!shared) {
        TRY(map(-1, bytes, MAP_PRIVATE | MAP_ANONYMOUS, created, err));
        madvise((*created)->data, bytes, MADV_HUGEPAGE);
        return QUARKD_OK;
    }
    const int descriptor = create_sealed_memfd(bytes);
    if (descriptor < 0)
        return fail(err, QUARKD_NO_MEMORY, "cannot make a shared buffer of %zu bytes: %m", bytes);
    return map(descriptor, bytes, MAP_SHARED, created, err);
}

/* The descriptor is needed only after a restart of the daemon, so it is closed if the program is running short of
 * descriptors. */
quarkd_status region_map(int descriptor, size_t bytes, region **mapped, quarkd_error *err)
{
    struct rlimit limit;
    TRY(map(descriptor, bytes, MAP_SHARED | MAP_POPULATE, mapped, err));
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)descriptor > limit.rlim_cur / 2) {
        close(descriptor);
        (*mapped)->descriptor = -1;
    }
    return QUARKD_OK;
}

quarkd_status region_unshare(region *r, quarkd_error *err)
{
    void *copy = mmap(NULL, r->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy != MAP_FAILED && mremap(memcpy(copy, r->data, r->bytes), r->bytes, r->bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                                     r->data) != MAP_FAILED)
        return QUARKD_OK;
    describe_error(err, QUARKD_NO_MEMORY, "the client has no %zu bytes of memory for a copy: %m", r->bytes);
    if (copy != MAP_FAILED)
        munmap(copy, r->bytes);
    return QUARKD_NO_MEMORY;
}

region *region_of_file(const char *path)
{
    region *r = region_new(-1);
    if (r && (r->path = realpath(path, NULL)))
        return r;
    free(r);
    return NULL;
}

region *region_hold(region *r)
{
    if (r)
        r->holders++;
    return r;
}

void region_drop(region *r)
{
    if (!r || --r->holders)
        return;
    if (r->data)
        munmap(r->data, r->bytes);
    if (r->descriptor >= 0)
        close(r->descriptor);
    free(r->path);
    free(r);
}
