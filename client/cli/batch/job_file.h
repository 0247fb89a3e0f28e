/* The YAML of a job file. Each mapping is read as options, so that it is checked by the same code as a command line. */
#pragma once
#include "batch/plan.h"
#include <yaml.h>

typedef struct {
    plan *plan;
    yaml_document_t document;
    quarkd_error *error;
} job_file;

typedef struct {
    job_file *file;
    const yaml_node_t *node;
    options *options; /* a list's items are joined with commas */
} mapping;

/* On success the caller deletes the document. */
quarkd_status job_file_load(job_file *, mapping *root);

quarkd_status mapping_open(job_file *, const yaml_node_t *, option_groups groups, mapping *);

/* Passes any failure in the options to the file's error, with the line of the key that it names. */
quarkd_status mapping_check(const mapping *);

/* Looks for the key without checking anything. The node need not be a mapping. */
const yaml_node_t *value_of(job_file *, const yaml_node_t *, const char *key);

/* Gives an item of a list, or NULL after the last. A lone value counts as a list of one. */
const yaml_node_t *item_of(const mapping *, const char *key, int index);
const char *text_of_item(const mapping *, const char *key, int index);

/* Reads an entry's name and its parameters. The name is `fallback` by default, and must differ from those of earlier
 * entries. */
entry mapping_entry(const mapping *, const char *fallback, const void *others, size_t size, int count);

/* ---- job_entries.c. These leave a failure in the options' error. ---- */

/* Refuses any of these keys that is given, if they are wrong here. */
void forbid(options *, bool wrong, const char *why, const char *const *keys);
#define FORBID(o, wrong, why, ...) forbid(o, wrong, why, (const char *const[]){__VA_ARGS__, NULL})

int read_momenta(options *, const char *key, int *momenta, int most);
int read_gamma(options *, const char *key, int spins, int fallback);

/* Gives the place of the key's recipe among the plan's, and adds it there if it is new. */
int add_recipe(const mapping *, const char *key);

/* Gives a new item of the plan, or NULL after a failure. */
item *add_item(const mapping *);

/* Gives the quarks or sources that the key names. The name of an entry with several masses stands for all of them. */
bit_set entries_named(const mapping *, const char *key, const void *entries, size_t size, int count);

/* Gives the number of the one quark that the key names, or -1. */
int quark_named(const mapping *, const char *key);

/* ---- job_measurements.c ---- */

quarkd_status read_measurement(job_file *, const yaml_node_t *);

/* Gives NULL if the measurement can take the source, and otherwise the end of a sentence about the source. */
const char *why_unsuited(const plan *, const measurement *, const source *);

/* These refuse a quark that the measurement cannot take, and two that cannot make a meson. `key` joins those. */
void check_quark(options *, const measurement *, const source *, const quark *);
void check_boundaries(options *, const char *key, const quark *, const quark *);

/* ---- job_algebra.c ---- */

void read_algebra_keys(const mapping *, measurement *);
void check_algebra(options *, const plan *, const measurement *, const source *);

/* Gives NULL if the measurement can take the quark, and otherwise the words for those that it takes. */
const char *quarks_needed(const measurement *, const quark *);

/* ---- job_fields.c ---- */

quarkd_status read_group(job_file *, const yaml_node_t *);

/* Resolves a path from the job file against that file's folder. */
const char *beside_job(plan *, const char *path);

/* Replaces a leading ~/, and each $NAME and ${NAME}. A variable that is not set is a mistake in the key. */
const char *expand_path(const mapping *, const char *key, const char *path);
