#include "formats/lime_records.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

quarkd_status lime_next(const input *in, uint64_t *offset, lime_record *r, quarkd_error *err)
{
    unsigned char header[LIME_HEADER_BYTES];
    TRY(input_read(in, *offset, header, sizeof header, err));
    if (word_at(header, true) != LIME_MAGIC)
        return fail(err, QUARKD_BAD_FILE, "there is no LIME record at byte %" PRIu64 "%s", *offset,
                    *offset ? ", where the last one ends" : "");
    *r = (lime_record){.offset = *offset + sizeof header, .bytes = long_word_at(header + 8, true)};
    memcpy(r->type, header + sizeof header - LIME_TYPE_BYTES, LIME_TYPE_BYTES);
    TRY(input_require(in, r->offset, r->bytes, err));
    *offset = r->offset + (r->bytes + 7) / 8 * 8;
    return QUARKD_OK;
}

quarkd_status lime_text(const input *in, const lime_record *r, char xml[MAX_XML + 1], quarkd_error *err)
{
    const size_t bytes = r->bytes < MAX_XML ? r->bytes : MAX_XML;
    xml[bytes] = 0;
    return input_read(in, r->offset, xml, bytes, err);
}

const char *tag_text(const char *xml, const char *tag)
{
    char opening[32];
    const int length = snprintf(opening, sizeof opening, "<%s>", tag);
    const char *found = strstr(xml, opening);
    return found ? found + length + strspn(found + length, " \t\r\n") : "";
}

int tag_number(const char *text, const char **rest)
{
    const long value = strtol(text, (char **)rest, 10);
    return value < 0 || value > INT32_MAX ? -1 : (int)value;
}

rotated_sums stored_sums(const char *xml)
{
    return (rotated_sums){(uint32_t)strtoul(tag_text(xml, "suma"), NULL, 16),
                          (uint32_t)strtoul(tag_text(xml, "sumb"), NULL, 16)};
}

quarkd_status compare_sums(rotated_sums stored, rotated_sums found, quarkd_error *err)
{
    if (stored.mod29 == found.mod29 && stored.mod31 == found.mod31)
        return QUARKD_OK;
    return fail(err, QUARKD_BAD_FILE, "checksum mismatch: the file has %08x %08x, but its data give %08x %08x",
                stored.mod29, stored.mod31, found.mod29, found.mod31);
}

void lime_begin(FILE *out, const char *type, unsigned flags, uint64_t bytes)
{
    unsigned char header[LIME_HEADER_BYTES] = {0};
    encode_integer(header, LIME_MAGIC, 4, true);
    encode_integer(header + 4, 1, 2, true);
    encode_integer(header + 6, flags, 2, true);
    encode_integer(header + 8, bytes, 8, true);
    snprintf((char *)header + 16, sizeof header - 16, "%s", type);
    fwrite(header, sizeof header, 1, out);
}

/* SciDAC's reader expects the NUL. */
void lime_write_xml(FILE *out, const char *type, unsigned flags, const char *format, ...)
{
    char text[MAX_XML] = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + strlen(text), sizeof text - strlen(text), format, arguments);
    va_end(arguments);
    const size_t bytes = 1 + strlen(text);
    lime_begin(out, type, flags, bytes);
    fwrite(text, (bytes + 7) / 8 * 8, 1, out);
}

void scidac_write_dims(FILE *out, const int n[4])
{
    lime_write_xml(out, "scidac-private-file-xml", BEGINS_MESSAGE,
                   "<scidacFile><version>1.1</version><spacetime>4</spacetime><dims>%d %d %d %d "
                   "</dims><volfmt>0</volfmt></scidacFile>",
                   n[0], n[1], n[2], n[3]);
}

void scidac_write_sums(FILE *out, rotated_sums sums)
{
    lime_write_xml(out, "scidac-checksum", ENDS_MESSAGE,
                   "<scidacChecksum><version>1.0</version><suma>%x</suma><sumb>%x</sumb></scidacChecksum>", sums.mod29,
                   sums.mod31);
}
