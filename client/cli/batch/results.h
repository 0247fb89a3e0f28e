/* The files of a batch that the user sees. None is ever destroyed: one that is replaced, or that the job no longer
 * makes, moves to OUTPUT/superseded/JOB, beside a copy of the job that made it. A name counts from the output folder.
 */
#pragma once
#include "batch/history.h"

__attribute__((format(printf, 3, 4))) void result_name(const field *, char name[PATH_MAX], const char *format, ...);
void propagator_name(const field *, const item *, const measurement *, const quark *, char name[PATH_MAX]);

/* Gives a complete file its name. */
quarkd_status result_place(const plan *, const char *scratch, const char *name, quarkd_error *);

/* Looks for the file that has this name and this key, in its place and then among the superseded. */
bool propagator_find(const plan *, const item *, const char *name, const char *key, char path[PATH_MAX]);

/* Says whether that file is in its place, and if so lets it stay. */
bool propagator_keep(const plan *, const item *, const char *name, const char *key);

/* Gives the unit's record if it is complete and sound, and its propagator files are in place or among the superseded.
 * Otherwise it gives NULL. */
json_t *record_find(const plan *, const field *, const item *, const char *key);

/* Makes the unit's visible files agree with the record. */
quarkd_status record_show(const plan *, const field *, const item *, const char *key, const json_t *record,
                          quarkd_error *);

/* Notes, for a dry run, which files record_show would leave as they are. */
void record_keep(const plan *, const field *, const item *, const char *key, const json_t *record);

/* The files that sum up the whole batch. */
typedef enum { MEANS, MASSES, REPORT, SUMMARIES } summary_file;

bool summary_exists(const plan *, summary_file);
quarkd_status summary_show(const plan *, summary_file, const char *text, size_t size, quarkd_error *);

/* Lists the files that this run has not found to be current, except any that the job reads. Free the list with
 * json_decref. */
json_t *results_superseded(const plan *);
quarkd_status results_move_aside(const plan *, const json_t *names, quarkd_error *);
