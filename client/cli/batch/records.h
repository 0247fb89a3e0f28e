/* What a batch keeps in OUTPUT/.state: each unit's record under its key, the jobs that made them, the checksums of the
 * files that have been read, and the fields that chains go on from. Threads may use it at once, for different fields or
 * items. results.h makes the files that the user sees from the records. */
#pragma once
#include "batch/plan.h"
#include "hdf5/image.h"

enum { RECORD_FORMAT = 1, KEY_SIZE = 33 };

/* Stands for the job of a file that no record accounts for, or whose record does not name one. */
#define UNKNOWN_JOB "earlier"

extern const char *const format_names[], *const format_endings[FORMATS];

void hash_json(const json_t *, uint64_t hash[2]);

/* Hashes a value to a key, and takes ownership of the value. */
void key_of(json_t *, char key[KEY_SIZE]);

/* Makes the folders, locks them against another batch, clears away what a killed one has left, and keeps the job. */
quarkd_status state_open(const plan *, int *lock, quarkd_error *);
void state_path(const plan *, char path[PATH_MAX], const char *folder, const char *name);

/* Derives the job's name from the text of the job file. */
void job_name(const plan *, char name[KEY_SIZE]);

/* ---- Files. `path` is the name that a scratch file is to get. ---- */

/* These replace the file in one step, unless it has these contents already. */
quarkd_status put_file(const plan *, const char *path, const void *data, size_t size, quarkd_error *);
quarkd_status put_json(const plan *, const char *path, const json_t *, quarkd_error *);

/* Gives the name of this thread's scratch file. */
void scratch_path(const plan *, char path[PATH_MAX]);
quarkd_status write_scratch(const char *scratch, const char *path, const void *data, size_t size, quarkd_error *);
quarkd_status give_name(const char *scratch, const char *path, quarkd_error *);

/* Reads up to `room` bytes and adds a NUL. The caller frees the result. */
char *read_start(const char *path, size_t room, size_t *size);
bool file_holds(const char *path, const void *data, size_t size);

/* ---- Fields ---- */

void checkpoint_path(const plan *, const group *, int number, char path[PATH_MAX]);

/* Gives a stamp that changes when the file does, without reading the file. It is empty if there is no such file. */
void stamp_of(const field *, char stamp[KEY_SIZE]);
bool recall_checksum(const plan *, const char *stamp, uint64_t *checksum);
quarkd_status note_checksum(const plan *, const char *stamp, uint64_t checksum, quarkd_error *);

/* Describes a field. The checksum is used only if the field comes from a file. */
json_t *describe_field(const field *, uint64_t checksum);

/* ---- Units ---- */

void unit_key(const field *, uint64_t checksum, const item *, char key[KEY_SIZE]);

/* Loads a unit's record and the name of the job that made it. It gives NULL if the record is missing or damaged. */
json_t *record_load(const plan *, const char *key, char job[KEY_SIZE]);
quarkd_status record_store(const plan *, json_t *record, const char *key, quarkd_error *);

/* A file of propagators or of perambulators has a key near its start. It is the unit's, unless the result that names
 * the file gives another. */
const char *file_key(const json_t *result, const char *of_unit);
bool propagator_is_of(const char *path, const char *key);

/* ---- formats.c ---- */

/* `need` starts the message of a failure. */
quarkd_status hdf5_load(const char *need, quarkd_error *);

/* These write a file as hdf5/image.h does, from any thread. The last waits until it is on the disk. */
quarkd_status array_file_begin(const char *path, const hdf5_heading *, quarkd_error *);
quarkd_status array_file_put(const char *path, const hdf5_array *, int first, int count, const void *data,
                             quarkd_error *);
quarkd_status array_file_end(const char *path, quarkd_error *);
bool array_file_is_whole(const char *path);

/* Gives the record's bytes in a format, which the caller frees, or NULL. */
char *render(const json_t *record, int format, size_t *size);

/* ---- first_release.c ---- */

/* Returns false for a record of release 0.1.0 whose numbers that release may have got wrong. */
bool record_is_sound(const plan *, const field *, const item *, const json_t *record);
