#include "formats/milc_text.h"

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

enum { PIECE_BYTES = 16384, LONGEST_NUMBER = 64 };

#define BLANKS " \t\r\n"

int milc_text_magic(const input *in)
{
    char *rest;
    const long magic = strtol((const char *)in->head, &rest, 10);
    return magic > 0 && magic <= INT32_MAX && rest[strspn(rest, BLANKS)] == '"' ? (int)magic : 0;
}

quarkd_status milc_text_header(const input *in, int dims[4], uint64_t *offset, quarkd_error *err)
{
    const char *text = (const char *)in->head, *closing = strchr(strchr(text, '"') + 1, '"');
    if (!closing)
        return fail(err, QUARKD_BAD_FILE, "the header of this MILC text file is truncated");
    double extents[4];
    *offset = (uint64_t)(closing + 1 - text);
    TRY(milc_text_numbers(in, offset, extents, COUNT(extents), err));
    for (int mu = 0; mu < 4; mu++)
        dims[mu] = fabs(extents[mu]) < 1e9 ? (int)extents[mu] : -1;
    return QUARKD_OK;
}

/* A number counts only if a blank follows it, so that a file which ends within one is found. */
static quarkd_status read_numbers(const input *in, uint64_t *offset, double *to, size_t count, locale_t plain,
                                  quarkd_error *err)
{
    for (size_t done = 0; done < count;) {
        char text[PIECE_BYTES + 1], *end;
        const size_t bytes = in->size - *offset < PIECE_BYTES ? in->size - *offset : PIECE_BYTES, before = done;
        TRY(input_read(in, *offset, text, bytes, err));
        text[bytes] = 0;
        const char *next = text;
        for (; done < count; next = end) {
            const double value = strtof_l(next, &end, plain);
            if (end == next || !*end || !strchr(BLANKS, *end))
                break;
            to[done++] = value;
        }
        *offset += (uint64_t)(next - text);
        if (done == before && bytes < LONGEST_NUMBER)
            return fail(err, QUARKD_BAD_FILE, "the file is truncated: it ends before its last number");
        if (done == before)
            return fail(err, QUARKD_BAD_FILE, "there is no number after byte %" PRIu64, *offset);
    }
    return QUARKD_OK;
}

quarkd_status milc_text_numbers(const input *in, uint64_t *offset, double *to, size_t count, quarkd_error *err)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const quarkd_status status = read_numbers(in, offset, to, count, plain, err);
    freelocale(plain);
    return status;
}
