#include "engine/shared_buffer.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

quarkd_status shared_buffer_create(size_t bytes, memory *m, int *descriptor, quarkd_error *err)
{
    int fd = memfd_create("quarkd", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *data = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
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
quarkd_status shared_buffer_map(int descriptor, size_t bytes, memory *m, quarkd_error *err)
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

void shared_buffer_destroy(memory m, int descriptor)
{
    munmap(m.data, m.bytes);
    if (descriptor >= 0)
        close(descriptor);
}
