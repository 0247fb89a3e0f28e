#include "formats/output.h"

#include "formats/gauge_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <locale.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_SYMBOLIC_LINKS = 40 };

static bool write_and_close(FILE *out, bool (*write)(FILE *, const void *), const void *context)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), own = uselocale(plain);
    /* A pipe cannot be synced, which is EINVAL. */
    const bool written =
        write(out, context) && !ferror(out) && fflush(out) == 0 && (fsync(fileno(out)) == 0 || errno == EINVAL);
    const int cause = errno;
    uselocale(own);
    freelocale(plain);
    if (fclose(out) != 0)
        return false;
    errno = cause;
    return written;
}

/* Follows symbolic links to the name that is to be replaced, which need not exist. It stops at one of /proc, such as
 * /dev/stdout leads to, because that stands for an open descriptor. */
static void follow_links(const char *path, char target[PATH_MAX])
{
    char next[PATH_MAX], copy[PATH_MAX];
    snprintf(target, PATH_MAX, "%s", path);
    for (int links = 0; links < MAX_SYMBOLIC_LINKS; links++) {
        struct statfs system;
        const ssize_t length = readlink(target, next, sizeof next - 1);
        const char *folder = dirname(memcpy(copy, target, sizeof copy));
        if (length < 0 || (statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC))
            return;
        next[length] = 0;
        if (snprintf(target, PATH_MAX, "%s%s%s", *next == '/' ? "" : folder, *next == '/' ? "" : "/", next) >=
            PATH_MAX) {
            snprintf(target, PATH_MAX, "%s", path);
            return;
        }
    }
}

quarkd_status quarkd_output_check(const char *path, bool of_links, quarkd_error *err)
{
    struct stat about;
    char target[PATH_MAX];
    if (!path)
        return fail(err, QUARKD_INVALID, "%s was given a NULL argument", __func__);
    if (stat(path, &about) == 0 && S_ISDIR(about.st_mode))
        return fail(err, QUARKD_IO, "cannot write %s: it is a directory", path);
    const bool exists = access(path, F_OK) == 0;
    /* A file without write permission is protected from root too. */
    if (exists && (!(about.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) || access(path, W_OK) != 0))
        return fail(err, QUARKD_IO, "cannot write %s: it is write-protected; choose another name, or remove it first",
                    path);
    if (exists && !of_links && gauge_file_format(path))
        return fail(err, QUARKD_IO, "cannot write %s: it holds a gauge field; choose another name, or remove it first",
                    path);
    follow_links(path, target);
    const bool replaced = lstat(target, &about) != 0 || S_ISREG(about.st_mode);
    if (strlen(path) >= PATH_MAX)
        return fail(err, QUARKD_IO, "cannot write %.200s...: the path is too long", path);
    if (replaced && access(dirname(target), W_OK | X_OK) != 0)
        return fail(err, QUARKD_IO, "cannot write %s: %m", path);
    return QUARKD_OK;
}

/* The partial file gets the owner, the group and the mode of the file that it will replace, before anything is written
 * to it. */
static FILE *open_partial(const char *partial, const struct stat *old)
{
    unlink(partial);
    const int descriptor = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? S_IRUSR | S_IWUSR : 0666);
    if (descriptor < 0)
        return NULL;
    if (old) {
        const bool same_group =
            fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
        fchmod(descriptor, old->st_mode & (same_group ? 0777 : 0707));
    }
    FILE *out = fdopen(descriptor, "wb");
    if (!out)
        close(descriptor);
    return out;
}

quarkd_status output_with(const char *path, bool of_links, bool (*write)(FILE *, const void *), const void *context,
                          quarkd_error *err)
{
    TRY(quarkd_output_check(path, of_links, err));
    struct stat old;
    char target[PATH_MAX], partial[PATH_MAX + 32];
    follow_links(path, target);
    snprintf(partial, sizeof partial, "%s.%d.partial", target, (int)gettid());
    const bool exists = lstat(target, &old) == 0, in_place = exists && !S_ISREG(old.st_mode);
    FILE *out = in_place ? fopen(path, "wbe") : open_partial(partial, exists ? &old : NULL);
    if (out && write_and_close(out, write, context) && (in_place || rename(partial, target) == 0))
        return QUARKD_OK;
    describe_error(err, QUARKD_IO, "cannot write %s: %m", path);
    if (!in_place)
        unlink(partial);
    return QUARKD_IO;
}

static bool write_bytes(FILE *out, const void *context)
{
    const struct iovec *bytes = context;
    return fwrite(bytes->iov_base, 1, bytes->iov_len, out) == bytes->iov_len;
}

quarkd_status quarkd_output_write(const char *path, const void *data, size_t size, quarkd_error *err)
{
    if (!data)
        return fail(err, QUARKD_INVALID, "%s was given a NULL argument", __func__);
    return output_with(path, false, write_bytes, &(struct iovec){(void *)data, size}, err);
}

void encode_integer(unsigned char *to, uint64_t value, size_t bytes, bool big_endian)
{
    for (size_t i = 0; i < bytes; i++)
        to[big_endian ? bytes - 1 - i : i] = (unsigned char)(value >> 8 * i);
}

void encode_reals(unsigned char *to, const double *from, size_t count, real_format format)
{
    const bool swap = format.big_endian != HOST_IS_BIG_ENDIAN;
    for (size_t i = 0; format.bits == 64 && i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &from[i], sizeof bits);
        bits = swap ? __builtin_bswap64(bits) : bits;
        memcpy(to + 8 * i, &bits, sizeof bits);
    }
    for (size_t i = 0; format.bits == 32 && i < count; i++) {
        const float value = (float)from[i];
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        bits = swap ? __builtin_bswap32(bits) : bits;
        memcpy(to + 4 * i, &bits, sizeof bits);
    }
}
