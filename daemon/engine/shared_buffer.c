#include "engine/shared_buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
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

void shared_buffer_destroy(memory m, int descriptor)
{
    munmap(m.data, m.bytes);
    close(descriptor);
}
