/* What earlier runs have left in the output folder: the files that their records account for, and the fields of those.
 * A name counts from the output folder, as in GROUP/FIELD/ITEM.tsv. Threads may use it at once. */
#pragma once
#include "batch/records.h"

#define SUPERSEDED "superseded"
#define KEPT_LINKS "links.ildg"

typedef struct history history;

/* Reads the history, and changes no file. */
history *history_read(const plan *);
void history_destroy(history *);

/* ---- Files. Each stays on the list until this run has found it to be current, or has moved it aside. ---- */

/* Gives the job that made the file, or UNKNOWN_JOB. */
void history_job_of(history *, const char *name, char job[KEY_SIZE]);

/* Takes a file off the list. With a key, it does so only if the file is that unit's. */
void history_cross_off(history *, const char *name, const char *key);

/* Gives the names that are left on the list. Free them with json_decref. */
json_t *history_left(history *);

/* Counts a file that this run has moved aside. */
void history_count_move(history *);
long history_moves(const history *);

/* ---- Fields ---- */

/* Gives a group's fields that have results, by name, or NULL. Each has its "file", "dims" and "checksum". */
json_t *history_fields(const history *, const group *);

/* Gives what the field's file held when it was last read, if the field has results. */
bool history_recall(const history *, const field *, int dims[4], uint64_t *checksum);

/* Notes what the field's file holds, for later runs. */
quarkd_status history_note(const plan *, const field *, uint64_t checksum, quarkd_error *);
