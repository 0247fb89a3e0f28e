/* What the commands share. */
#pragma once
#include "enum_names.h"
#include "options.h"
#include <jansson.h>
#include <limits.h>

typedef struct {
    options options;
    quarkd_error *error;   /* the one in `options` */
    bool json, quiet;      /* the second shows no progress */
    bool shows_transforms; /* what gauge fixing and flow measure is part of the output */
    json_t *report;        /* printed at the end with --json, after a failure too */
    quarkd_session *session;
    quarkd_purpose purpose;
    long said,
        said_before; /* calls of `say`: in this run of the command, and in one that the daemon's loss cut short */
} command;

typedef quarkd_status command_function(command *);

command_function run_status, run_gauge_info, run_gauge_generate, run_gauge_fatten, run_apply, run_solve, run_propagator,
    run_warm;
command_function run_batch, run_contract, run_eigen, run_gauge_force, run_gauge_update, run_bench_gauge,
    run_gauge_transform;
command_function run_gauge_convert, run_gauge_publish, run_gauge_remove, run_top, run_jobs, run_cancel, run_fields,
    run_sessions, run_usage, run_metrics, run_drain, run_profile, run_trace, run_doctor, run_selftest;
command_function run_bench_dslash, run_bench_blas, run_bench_solve, run_bench_iteration, run_bench_propagator,
    run_bench_service, run_bench_client, run_bench_ping;

/* Returns any failure in reading the options. Otherwise it connects, or starts the private daemon. */
quarkd_status command_connect(command *);

/* Connects only to have parameters checked. It takes the daemon that is named or one that is running, and otherwise
 * starts a private one on the CPU. */
quarkd_status command_connect_to_check(command *);

/* Gives the path of a file, such as "quarkd", in the installation that this program belongs to, or NULL. */
const char *find_beside(const char *name, char path[PATH_MAX]);

/* ---- From options to the library's structs ---- */

extern const char *const action_names[], *const precision_names[], *const solver_names[];

/* A newer daemon may use a code that has no name here. */
const char *name_in(const char *const *names, unsigned code);

/* Options that are absent keep the values in `action` and `solver`. Unless `action` has a mass, they must give one. */
/* The mass and the Naik epsilon may be lists, if there is room. Returns how many actions there are. */
enum { MAX_MASSES = 32 };
int read_actions(options *, quarkd_action *action, int room);

/* Says whether a mass or a mu has several values. */
bool is_list(options *, const char *name);
void read_fattening(options *, quarkd_action *action);
void read_solver(options *, quarkd_options *solver);

typedef struct {
    quarkd_chain chain;
    int count, therm, skip;
} ensemble;

ensemble read_ensemble(options *);

/* ---- Output ---- */

/* Prints unless --json was given. */
__attribute__((format(printf, 2, 3))) void say(command *, const char *format, ...);

/* Prints the message as one line on standard error, whatever characters it holds. */
void print_error(const char *message);

/* Prints a line that the next one overwrites, if standard error is a terminal. A NULL format clears it. */
__attribute__((format(printf, 1, 2))) void show_progress(const char *format, ...);

/* A NaN becomes null, and bytes that are not UTF-8 become question marks. */
json_t *json_number(double);
json_t *json_text(const char *);
json_t *json_numbers(const double *, int count);
json_t *json_checksum(uint64_t);
json_t *json_dims(const int dims[4]);
json_t *json_stages(const quarkd_result *);
void say_stages(command *, const quarkd_result *);
void report(command *, const char *key, json_t *value);

double seconds_now(void);

/* Shows the progress of a solve, which is one of so many, and leaves its status in the command's error. */
quarkd_status wait_for_solve(command *, quarkd_job *, int number, int count, quarkd_result *);
json_t *json_times(const quarkd_result *);
json_t *json_solve(const quarkd_result *);
