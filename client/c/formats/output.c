#include "formats/output.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_and_close(FILE *out, bool (*write)(FILE *, const void *), const void *context)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), own = uselocale(plain);
    const bool written = write(out, context) && !ferror(out);
    const int cause = errno;
    uselocale(own);
    freelocale(plain);
    if (fclose(out) != 0)
        return false;
    errno = cause;
    return written;
}

quarkd_status output_with(const char *path, bool (*write)(FILE *, const void *), const void *context, quarkd_error *err)
{
    struct stat about;
    const bool in_place = lstat(path, &about) == 0 && !S_ISREG(about.st_mode);
    char partial[PATH_MAX + 32];
    snprintf(partial, sizeof partial, "%s.%d.partial", path, (int)gettid());
    FILE *out = fopen(in_place ? path : partial, "wbe");
    if (out && write_and_close(out, write, context) && (in_place || rename(partial, path) == 0))
        return QUARKD_OK;
    describe_error(err, QUARKD_IO, "cannot write %s: %m", path);
    if (!in_place)
        unlink(partial);
    return QUARKD_IO;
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
