/* A batch at work. Loaders bring the next fields while workers compute units, each in a thread of its own with
 * blocking calls, so the daemon always has several units' solves to batch. */
#pragma once
#include "batch/loading.h"
#include "batch/passes.h"
#include "batch/results.h"
#include <pthread.h>

typedef struct {
    char stamp[KEY_SIZE];
    bool identified; /* so its units have keys */
    bool recalled;   /* its file cannot be read, so it is taken to be what it was in an earlier run */
    uint64_t checksum;
    bool *done; /* by item */
    int left;   /* units that are not done */
    /* These are set while the batch runs. */
    loaded_field *loaded;
    bool wanted, ready;
    int next_item, working;
} field_state;

typedef struct {
    long units, solves;
    double work; /* solves, weighed by their sites */
    long saved;  /* The solves that saved propagators replace. In `earlier` it forecasts those of the units still to do.
                  */
} tally;

typedef struct {
    plan *plan;
    quarkd_session *session;
    field_state *fields;
    int workers, fields_at_once;
    tally all, earlier, computed, failed;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    int first_open, next_field, open_fields, threads;
    chain_state chains[MAX_ENTRIES];
    int turns_given[MAX_ENTRIES], turns_done[MAX_ENTRIES];
    double first_result_at, first_work;
    json_t *failures;
    quarkd_error fatal;
} run;

void count_unit(tally *, const plan *, const field *, const item *);

/* Describes a failure. A NULL item stands for the whole field. */
json_t *json_failure(const field *, const item *, const quarkd_error *);

/* Identifies a field by what its file held in an earlier run, if it has results from then. */
bool recall_field(run *, int index);

/* Finds which units of an identified field are done. With `show`, it brings their visible files up to date. */
quarkd_status look_up_units(run *, int index, bool show, tally *found, quarkd_error *);

/* Computes all that is left, and shows the progress. What fails alone goes to `failures`. */
quarkd_status run_pending(run *, quarkd_error *);

/* ---- summary.c ---- */

/* Writes the tables and the report, and shows the masses. */
quarkd_status summarise(command *, const run *, bool only_report);
