#include "base/files.h"

#include "contract.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool make_directories(const char *path, unsigned mode)
{
    char partial[PATH_MAX];
    if (!*path || snprintf(partial, sizeof partial, "%s/", path) >= (int)sizeof partial)
        return false;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        if (mkdir(partial, mode) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return true;
}

char *read_whole_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    struct stat about;
    char *data = NULL;
    if (fstat(fileno(file), &about) == 0 && S_ISREG(about.st_mode) && about.st_size <= 64 << 20)
        data = malloc((size_t)about.st_size + 1);
    if (data) {
        *size = fread(data, 1, (size_t)about.st_size, file);
        data[*size] = 0;
    }
    fclose(file);
    return data;
}

bool replace_file(const char *path, const void *data, size_t size)
{
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= (int)sizeof temporary)
        return false;
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool written = write(descriptor, data, size) == (ssize_t)size && fchmod(descriptor, 0644) == 0;
    written = close(descriptor) == 0 && written && rename(temporary, path) == 0;
    if (!written)
        unlink(temporary);
    return written;
}

int lock_file(const char *path, double patience_seconds)
{
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
    if (descriptor < 0)
        return -1;
    double deadline = clock_seconds() + patience_seconds;
    while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        int cause = errno;
        if (cause != EWOULDBLOCK || clock_seconds() >= deadline) {
            close(descriptor);
            errno = cause;
            return -1;
        }
        usleep(1000);
    }
    return descriptor;
}
