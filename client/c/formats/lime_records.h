/* The records of LIME files, and what SciDAC keeps in them. Their XML is often not well formed, so tags are looked for
 * as text. */
#pragma once
#include "formats/checksums.h"
#include "formats/output.h"

enum { LIME_TYPE_BYTES = 128, MAX_XML = 16384 };

typedef struct {
    char type[LIME_TYPE_BYTES + 1];
    uint64_t offset, bytes; /* of its data, which the file has in full */
} lime_record;

/* Reads the header at *offset, and advances *offset to the next record. */
quarkd_status lime_next(const input *, uint64_t *offset, lime_record *, quarkd_error *);

/* Reads as much of the record as fits. */
quarkd_status lime_text(const input *, const lime_record *, char xml[MAX_XML + 1], quarkd_error *);

/* Gives the text after <tag>, or "". */
const char *tag_text(const char *xml, const char *tag);

/* Gives the number after <tag>, or -1 unless it is from 0 to 2^31 - 1. */
int tag_number(const char *text, const char **rest);

rotated_sums stored_sums(const char *xml);
quarkd_status compare_sums(rotated_sums stored, rotated_sums found, quarkd_error *);

enum { BEGINS_MESSAGE = 0x8000, ENDS_MESSAGE = 0x4000 };

/* These writers leave a failure in the stream's error flag. */
void lime_begin(FILE *, const char *type, unsigned flags, uint64_t bytes);
__attribute__((format(printf, 4, 5))) void lime_write_xml(FILE *, const char *type, unsigned flags, const char *format,
                                                          ...);
void scidac_write_dims(FILE *, const int n[4]);
void scidac_write_sums(FILE *, rotated_sums);
