/* Assertions, scratch files and real daemons for the tests. QUARKD_BACKEND chooses the back end, as it does for quarkd.
 */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail /* the daemon has a macro of that name */
#include "contract.h"
#include "selftest/reference.h"
#include <limits.h>
#include <sys/types.h>

/* Where the calls of a test leave their error. */
extern quarkd_error err;

/* Fails the test; it does not return. */
__attribute__((noreturn, format(printf, 3, 4))) void give_up(const char *file, int line, const char *format, ...);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, __VA_ARGS__))
#define OK(call) REQUIRE((call) == QUARKD_OK, "%s: %s", #call, err.message)
#define FAILS(call, status, words) check_failure(call, status, words, __FILE__, __LINE__)
#define AT_MOST(value, limit) check_at_most(value, limit, #value, __FILE__, __LINE__)
#define CONTAINS(text, words) REQUIRE(strstr(text, words), "\"%s\" is not in \"%s\"", words, text)
#define SKIP_UNLESS(condition) \
    do {                       \
        if (!(condition)) {    \
            skip();            \
            return;            \
        }                      \
    } while (0)
void check_failure(quarkd_status got, quarkd_status wanted, const char *words, const char *file, int line);
void check_at_most(double value, double limit, const char *what, const char *file, int line);

/* Runs the tests whose names match ONLY, in a scratch directory that it removes afterwards. */
#define RUN_TESTS(tests, setup, teardown) \
    (enter_scratch(), leave_scratch(cmocka_run_group_tests_name(__FILE__, tests, setup, teardown)))
void enter_scratch(void);
int leave_scratch(int failures);

void write_file(const char *path, const void *data, size_t size);

/* Runs a shell command with the built programs on the PATH. Returns its exit status, and leaves its output in these. */
__attribute__((format(printf, 1, 2))) int shell(const char *format, ...);
extern char shell_output[1 << 16], shell_errors[1 << 16];

typedef struct {
    pid_t pid;
    char address[MAX_ADDRESS], log[64], command[2048];
    quarkd_session *session;
} test_daemon;

/* These start quarkd without tuning unless the flags say otherwise, and connect. The first takes its ranks from
 * QUDA_TEST_GRID_SIZE and QUDA_TEST_GRID_PARTITION. */
__attribute__((format(printf, 1, 2))) test_daemon daemon_start(const char *flags, ...);
__attribute__((format(printf, 2, 3))) test_daemon ranks_start(int ranks, const char *flags, ...);
test_daemon ranks_start_under(const char *wrapper, int ranks, const char *flags);

/* The daemon with tests/faults linked in. `variables` are NAME=VALUE words for its environment. */
test_daemon faulty_daemon_start(const char *variables);

/* Starts ranks that use NVSHMEM, or on the CPU back end helpers/stand_in_nvshmem.c, which `variables` may spoil. It
 * skips the test on a GPU without NVSHMEM. */
test_daemon nvshmem_ranks_start(int ranks, const char *variables, const char *flags);

/* Starts it again whenever it fails, as systemd would. `program` is quarkd or faulty-quarkd. */
test_daemon daemon_supervise(const char *program, const char *flags);

/* SIGKILL; it returns once the daemon has gone. The session stays. */
void daemon_kill(test_daemon *);
void daemon_start_again(test_daemon *);

/* A session that waits so long for a daemon that is away. The others do not wait at all. */
quarkd_session *connect_resilient(const char *address, double seconds);

/* Makes these the extents on each rank of daemon_start. */
void scale_to_grid(int dims[4]);

quarkd_session *connect_to_rank(const test_daemon *, int rank);
pid_t pid_of_rank(const test_daemon *, int rank);
bool daemon_has_said(const test_daemon *, const char *words);

/* Disconnects, and returns the exit status once the daemon has ended. Its log is left in shell_errors. */
int daemon_wait(test_daemon *);
/* Disconnects, sends SIGTERM, and insists on a clean exit. */
void daemon_stop(test_daemon *);

/* The daemon that a test program's tests share, with the group's fixtures. */
extern test_daemon shared;
int start_shared(void **state);
int stop_shared(void **state);

uint64_t counter(quarkd_session *, const char *name);
/* These poll for up to a minute. */
void await_log(const test_daemon *, const char *words);
void await_counter(quarkd_session *, const char *name, uint64_t value);
/* Five seconds or so, which is less than the daemon gives a connection without a session. */
void await_descriptors(const test_daemon *, long at_most);

long count_descriptors(const test_daemon *);
bool on_gpu(quarkd_session *);

/* A gauge field on the host and in the daemon, a random source, and two spinors for results. */
typedef struct {
    quarkd_session *session;
    lattice lattice;
    quarkd_gauge *gauge;
    quarkd_spinor *in, *out, *other;
    number *b, *x, *y; /* their data */
} problem;

/* If the test grid does not divide the lattice, this checks the refusal and skips the test. */
problem problem_create(quarkd_session *, lattice);
void problem_destroy(problem *);
quarkd_spinor *new_spinor(const problem *, number **data);

/* Every coupling differs from its default, and the boundaries are mixed, so that no term can hide. */
quarkd_action awkward_action(quarkd_action_kind);
quarkd_action doublet_action(quarkd_action_kind, double epsilon);
quarkd_action plain_action(quarkd_action_kind, double mass);

/* Starts a very long solve, and returns once it is seen to iterate. */
problem slow_problem(quarkd_session *);
quarkd_job *submit_slow_solve(const problem *, quarkd_spinor *out);

/* Jobs with one output run one after another, so these get more outputs than a user can have jobs running. `jobs` may
 * be NULL. */
enum { SEPARATE_OUTPUTS = 170 };
void submit_slow_solves(const problem *, quarkd_options, int count, quarkd_job **jobs);

/* Such a solve without the wait. The solver and the iteration limit are set here. */
quarkd_status try_slow_solve(const problem *, quarkd_options, quarkd_spinor *out, quarkd_job **);
int iterations_so_far(quarkd_job *);

/* Waits, checks as check_solution does, and destroys the job. */
quarkd_result collect_and_check(quarkd_job *, const problem *, const quarkd_action *, const number *x);

/* Solves for p->out, and checks the residual and the report against the reference operator. */
quarkd_result solve_and_check(const problem *, const quarkd_action *, const quarkd_options *);
void check_solution(const problem *, const quarkd_action *, const quarkd_options *, const number *x, const number *b,
                    const quarkd_result *);

/* Uploads a small field and solves on it. */
void check_service(quarkd_session *);

/* Runs a shell command that must succeed. */
#define PASSES(...) REQUIRE(shell(__VA_ARGS__) == 0, "%s%s", shell_output, shell_errors)

/* Begins a shell command whose programs take helpers/idle_driver.c for NVIDIA's driver. */
#define WITH_IDLE_DRIVER \
    "ln -sf \"$(command -v idle-driver.so)\" libcuda.so.1; export LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH; "
