/* quarkctl bench service: separate client processes, each asking for one solve at a time.
 *
 * Each is `quarkctl bench client`. It loads its field, warms up, writes a byte to say that it is ready, and waits
 * for its standard input to close. Then it solves for a fixed time, and writes how many solves took how long to
 * descriptor 3. */
#include "bench.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CLIENTS = 64, TALLY_DESCRIPTOR = 3 };
static const double running_seconds = 2;

typedef struct {
    double solves, seconds;
} tally;

quarkd_status run_bench_client(command *c)
{
    bench b;
    bench_read(c, &b, QUARKD_CLOVER);
    const char *path = option_required(&c->options, "gauge");
    TRY(command_connect(c));
    TRY(quarkd_gauge_load(c->session, path, &b.gauge, c->error));
    TRY(bench_make_spinors(c, &b, (uint64_t)getpid()));
    TRY(bench_warm_up(c, &b));
    char byte = 0;
    if (write(STDOUT_FILENO, &byte, 1) != 1 || close(STDOUT_FILENO) != 0 || read(STDIN_FILENO, &byte, 1) != 0)
        return complain(c->error, QUARKD_IO, "this command is for bench service to run");
    tally done = {0};
    const double start = seconds_now();
    while (done.seconds < running_seconds) {
        TRY(quarkd_solve(b.gauge, &b.action, &b.options, b.sources[0], b.solutions[0], NULL, c->error));
        done = (tally){done.solves + 1, seconds_now() - start};
    }
    return write(TALLY_DESCRIPTOR, &done, sizeof done) == sizeof done
               ? QUARKD_OK
               : complain(c->error, QUARKD_IO, "cannot report back");
}

typedef struct {
    int clients, fields, started;
    char directory[32];
    const char *address;
    pid_t pids[MAX_CLIENTS];
    int go[2], ready[2], tallies[2];
} crowd;

static const char *field_path(const crowd *w, int field, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%d.npy", w->directory, field);
    return path;
}

static bool start_client(const command *c, crowd *w)
{
    char path[PATH_MAX];
    const char *arguments[2 * MAX_OPTIONS + 8] = {
        "quarkctl", "bench", "client", "--server", w->address, "--gauge", field_path(w, w->started % w->fields, path)};
    options_repeat(&c->options, GROUP_LATTICE | GROUP_ACTION | GROUP_STORAGE | GROUP_SOLVER, arguments + 7);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, w->go[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, w->ready[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, w->tallies[1], TALLY_DESCRIPTOR);
    const bool started =
        posix_spawn(&w->pids[w->started], "/proc/self/exe", &actions, NULL, (char *const *)arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    w->started += started;
    return started;
}

/* Gives the solves a second over all clients, or 0 if a client failed. */
static double run_clients(const command *c, crowd *w)
{
    if (pipe2(w->go, O_CLOEXEC) != 0 || pipe2(w->ready, O_CLOEXEC) != 0 || pipe2(w->tallies, O_CLOEXEC) != 0)
        return 0;
    while (w->started < w->clients && start_client(c, w))
        continue;
    close(w->go[0]);
    close(w->ready[1]);
    close(w->tallies[1]);
    for (char byte; read(w->ready[0], &byte, 1) == 1;)
        continue;
    close(w->go[1]);

    tally all = {0};
    int finished = 0;
    for (tally one; read(w->tallies[0], &one, sizeof one) == sizeof one; finished++)
        all = (tally){all.solves + one.solves, fmax(all.seconds, one.seconds)};
    close(w->ready[0]);
    close(w->tallies[0]);
    for (int i = 0; i < w->started; i++)
        waitpid(w->pids[i], NULL, 0);
    return finished == w->clients ? all.solves / all.seconds : 0;
}

static quarkd_status measure(command *c, bench *b, crowd *w)
{
    char path[PATH_MAX];
    for (int i = 0; i < w->fields; i++) {
        TRY(bench_generate(c, b, 1 + (uint64_t)i));
        TRY(gauge_to_file(c, b->gauge, (gauge_output){"npy"}, field_path(w, i, path)));
    }
    quarkd_daemon_status *status;
    TRY(quarkd_daemon_status_get(c->session, &status, c->error));
    w->address = status->address;
    show_progress("tuning and solving");
    const double rate = run_clients(c, w);
    show_progress(NULL);
    quarkd_daemon_status_free(status);
    if (!rate)
        return complain(c->error, QUARKD_UNAVAILABLE, "a client process failed, or could not be started");
    return bench_report(c, b, 1e3 / rate, "milliseconds per solve, over all clients", 0);
}

quarkd_status run_bench_service(command *c)
{
    bench b;
    bench_read(c, &b, QUARKD_CLOVER);
    crowd w = {.clients = (int)option_integer(&c->options, "clients", 1, MAX_CLIENTS, 8),
               .directory = "/tmp/quarkd-bench-XXXXXX"};
    w.fields = (int)option_integer(&c->options, "fields", 1, w.clients, 1);
    TRY(command_connect(c));
    if (!mkdtemp(w.directory))
        return complain(c->error, QUARKD_IO, "cannot make a directory in /tmp: %m");
    const quarkd_status status = measure(c, &b, &w);
    char path[PATH_MAX];
    for (int i = 0; i < w.fields; i++)
        unlink(field_path(&w, i, path));
    rmdir(w.directory);
    return status;
}
