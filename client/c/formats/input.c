#include "formats/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static quarkd_status input_open(input *in, const char *path, quarkd_error *err)
{
    struct stat about;
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    in->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (in->descriptor < 0 || fstat(in->descriptor, &about) != 0)
        return fail(err, QUARKD_IO, "cannot open it: %m");
    if (!S_ISREG(about.st_mode))
        return fail(err, QUARKD_IO, "it is %s", S_ISDIR(about.st_mode) ? "a directory" : "not a regular file");
    in->size = (uint64_t)about.st_size;
    in->head_size = in->size < HEAD_BYTES ? in->size : HEAD_BYTES;
    return input_read(in, 0, in->head, in->head_size, err);
}

quarkd_status input_with(const char *path, quarkd_status (*read)(const input *, quarkd_error *), void *context,
                         quarkd_error *err)
{
    input *in = calloc(1, sizeof *in);
    if (!in)
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    in->context = context;
    quarkd_error cause;
    quarkd_status status = input_open(in, path, &cause);
    if (!status)
        status = read(in, &cause);
    if (in->descriptor >= 0)
        close(in->descriptor);
    free(in);
    /* The end of a long path is its most useful part, and the message must leave room for the cause. */
    const size_t length = strlen(path), cut = length > 200 ? length - 200 : 0;
    return status ? fail(err, status, "%s%s: %s", cut ? "..." : "", path + cut, cause.message) : QUARKD_OK;
}

quarkd_status input_require(const input *in, uint64_t offset, uint64_t bytes, quarkd_error *err)
{
    if (offset > in->size || bytes > in->size - offset)
        return fail(err, QUARKD_BAD_FILE,
                    "the file is truncated: it has %" PRIu64 " bytes, and needs %" PRIu64 " from byte %" PRIu64 " on",
                    in->size, bytes, offset);
    return QUARKD_OK;
}

quarkd_status input_read(const input *in, uint64_t offset, void *to, size_t bytes, quarkd_error *err)
{
    TRY(input_require(in, offset, bytes, err));
    for (size_t done = 0; done < bytes;) {
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(in->descriptor, (char *)to + done, bytes - done, (off_t)(offset + done)));
        if (got < 0)
            return fail(err, QUARKD_IO, "cannot read it: %m");
        if (got == 0)
            return fail(err, QUARKD_BAD_FILE, "the file was truncated while it was being read");
        done += (size_t)got;
    }
    return QUARKD_OK;
}

void decode_reals(double *to, const unsigned char *from, size_t count, real_format format)
{
    for (size_t i = 0; format.bits == 64 && i < count; i++) {
        const uint64_t bits = long_word_at(from + 8 * i, format.big_endian);
        memcpy(&to[i], &bits, sizeof bits);
    }
    for (size_t i = 0; format.bits == 32 && i < count; i++) {
        const uint32_t bits = word_at(from + 4 * i, format.big_endian);
        float value;
        memcpy(&value, &bits, sizeof bits);
        to[i] = value;
    }
}

quarkd_status input_records(const input *in, uint64_t offset, size_t record_bytes, uint64_t count,
                            record_visitor *visit, void *context, quarkd_error *err)
{
    const size_t per_read = (256 << 10) / record_bytes + 1;
    unsigned char *records = malloc(per_read * record_bytes);
    quarkd_status status = records ? QUARKD_OK : fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    for (uint64_t first = 0; first < count && !status; first += per_read) {
        const size_t now = count - first < per_read ? count - first : per_read;
        status = input_read(in, offset + first * record_bytes, records, now * record_bytes, err);
        for (size_t i = 0; i < now && !status; i++)
            visit(context, first + i, records + i * record_bytes);
    }
    free(records);
    return status;
}
