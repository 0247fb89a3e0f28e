/* What a batch keeps on disk. Threads may use it at once, for different fields or items.
 *
 * OUTPUT/.state has each unit's record under its key, the checksums of the files that have been read, and the fields
 * that chains go on from. What the user sees, OUTPUT/GROUP/FIELD/ITEM.tsv and the like, is made from the records. */
#pragma once
#include "batch/plan.h"

enum { RECORD_FORMAT = 1, KEY_SIZE = 33 };

extern const char *const format_names[];

void hash_json(const json_t *, uint64_t hash[2]);

/* Makes the folders, locks them against another batch, and clears away what a killed one has left. */
quarkd_status state_open(const plan *, int *lock, quarkd_error *);

/* Replaces the file in one step, unless it has these contents. */
quarkd_status put_file(const plan *, const char *path, const void *data, size_t size, quarkd_error *);

/* For a large file: a place to write it, and the step that gives it its name. */
void scratch_path(const plan *, char path[PATH_MAX]);
quarkd_status settle_file(const char *scratch, const char *path, quarkd_error *);

/* In the field's folder. */
__attribute__((format(printf, 4, 5))) void output_path(const plan *, const field *, char path[PATH_MAX],
                                                       const char *format, ...);
void propagator_path(const plan *, const field *, const item *, const measurement *, const quark *,
                     char path[PATH_MAX]);
void checkpoint_path(const plan *, const group *, int number, char path[PATH_MAX]);

/* Tells a file from what it was, without reading it. It is empty if there is no such file. */
void stamp_of(const field *, char stamp[KEY_SIZE]);
bool recall_checksum(const plan *, const char *stamp, uint64_t *checksum);
quarkd_status note_checksum(const plan *, const char *stamp, uint64_t checksum, quarkd_error *);

/* The checksum counts for a file only. */
json_t *describe_field(const field *, uint64_t checksum);
void unit_key(const field *, uint64_t checksum, const item *, char key[KEY_SIZE]);

/* NULL unless the unit is complete, with its propagator files. */
json_t *record_find(const plan *, const field *, const item *, const char *key);
quarkd_status record_store(const plan *, const json_t *record, const char *key, quarkd_error *);

/* Makes the unit's visible files those of the record, or with NULL removes them. */
quarkd_status record_show(const plan *, const field *, const item *, const json_t *record, quarkd_error *);

/* ---- formats.c ---- */

quarkd_status hdf5_load(quarkd_error *);

/* For free(), or NULL. */
char *render(const json_t *record, int format, size_t *size);
