#include "support/harness.h"

#include "base/files.h"
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

quarkd_error err;
test_daemon shared;
char shell_output[1 << 16], shell_errors[1 << 16];

static char scratch[] = "/tmp/quarkd-test-XXXXXX";

/* Those that a failed test did not get to stop. */
static pid_t daemons[256];
static bool launched[COUNT(daemons)]; /* by mpirun, which must be left to end its ranks */
static int daemon_count;

#define FORMAT_INTO(text, format)                     \
    va_list arguments;                                \
    va_start(arguments, format);                      \
    vsnprintf(text, sizeof(text), format, arguments); \
    va_end(arguments)

void give_up(const char *file, int line, const char *format, ...)
{
    char text[900];
    FORMAT_INTO(text, format);
    print_error("%s:%d: %s\n", file, line, text);
    _fail(file, line);
    abort();
}

void check_failure(quarkd_status got, quarkd_status wanted, const char *words, const char *file, int line)
{
    if (got != wanted || !strstr(err.message, words))
        give_up(file, line, "expected %s with \"%s\", got %s: %s", quarkd_status_name(wanted), words,
                quarkd_status_name(got), got ? err.message : "");
}

void check_at_most(double value, double limit, const char *what, const char *file, int line)
{
    if (!(value <= limit))
        give_up(file, line, "%s is %g, above %g", what, value, limit);
}

static const char *built(const char *name, char path[PATH_MAX])
{
    char self[PATH_MAX] = "";
    REQUIRE(readlink("/proc/self/exe", self, sizeof self - 1) > 0, "cannot find the test program");
    snprintf(path, PATH_MAX, "%s/../%s", dirname(self), name);
    return path;
}

static int test_grid[4] = {1, 1, 1, 1}, test_sub_grids[4] = {1, 1, 1, 1};

static void read_grid(const char *variable, int sides[4])
{
    char *text = getenv(variable);
    for (int mu = 0; text && *text && mu < 4; mu++) {
        sides[mu] = (int)strtol(text + (mu > 0), &text, 10);
        REQUIRE(sides[mu] > 0 && (mu == 3) == !*text, "%s must be four numbers", variable);
    }
}

void scale_to_grid(int dims[4])
{
    for (int mu = 0; mu < 4; mu++)
        dims[mu] *= test_grid[mu] / test_sub_grids[mu];
}

void enter_scratch(void)
{
    const char *only = getenv("ONLY"), *path = getenv("PATH");
    char programs[PATH_MAX], helpers[PATH_MAX], scripts[PATH_MAX], value[8 * PATH_MAX];
    if (only && *only)
        cmocka_set_test_filter(only);
    REQUIRE(mkdtemp(scratch) && chdir(scratch) == 0, "cannot make a scratch directory");
    snprintf(value, sizeof value, "%s:%s:%s:%s", built("bin", programs), built("tests", helpers),
             built("../scripts", scripts), path ? path : "/usr/bin:/bin");
    setenv("PATH", value, true);
    setenv("SOURCE", built("..", scripts), true);
    setenv("QUDA_RESOURCE_PATH", scratch, false);
    setenv("QUARKD_RECONNECT_SECONDS", "0", true); /* or it would hide a daemon that has crashed */
    unsetenv("QUARKD_SERVER");
    unsetenv("QUARKD_CONFIG");
    read_grid("QUDA_TEST_GRID_SIZE", test_grid);
    read_grid("QUDA_TEST_GRID_PARTITION", test_sub_grids);
}

int leave_scratch(int failures)
{
    for (int i = 0; i < daemon_count; i++)
        if (waitpid(daemons[i], NULL, WNOHANG) == 0)
            kill(daemons[i], launched[i] ? SIGTERM : SIGKILL);
    shell("rm -r %s", scratch);
    return failures != 0;
}

void write_file(const char *path, const void *data, size_t size)
{
    REQUIRE(replace_file(path, data, size), "cannot write %s", path);
}

static pid_t start_shell(const char *script)
{
    pid_t pid;
    REQUIRE(posix_spawnp(&pid, "sh", NULL, NULL, (char *[]){"sh", "-c", (char *)script, NULL}, environ) == 0,
            "cannot start sh");
    return pid;
}

static int exit_status(pid_t pid)
{
    int status;
    REQUIRE(waitpid(pid, &status, 0) == pid, "cannot wait for a process");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void read_into(char *text, size_t room, const char *path)
{
    size_t size;
    char *contents = read_whole_file(path, &size);
    snprintf(text, room, "%s", contents ? contents : "");
    free(contents);
}

int shell(const char *format, ...)
{
    char command[8192], script[8300];
    FORMAT_INTO(command, format);
    snprintf(script, sizeof script, "{ %s\n} >stdout 2>stderr", command);
    const int status = exit_status(start_shell(script));
    read_into(shell_output, sizeof shell_output, "stdout");
    read_into(shell_errors, sizeof shell_errors, "stderr");
    return status;
}

/* The sockets of a node's daemons appear in any order. */
static quarkd_session *connect_patiently(const test_daemon *d, const char *address)
{
    quarkd_session *s;
    for (int attempt = 0; quarkd_connect(address, &s, &err) != QUARKD_OK; attempt++) {
        read_into(shell_errors, sizeof shell_errors, d->log);
        REQUIRE(attempt < 6 && waitpid(d->pid, NULL, WNOHANG) == 0, "%s\n%s", err.message, shell_errors);
    }
    return s;
}

test_daemon ranks_start_under(const char *wrapper, int ranks, const char *flags)
{
    char launcher[64] = "";
    test_daemon d;
    if (ranks > 1)
        snprintf(launcher, sizeof launcher, "mpirun-local -np %d", ranks);
    snprintf(d.address, sizeof d.address, "ipc://%s/socket%d", scratch, daemon_count);
    snprintf(d.log, sizeof d.log, "log%d", daemon_count);
    snprintf(d.command, sizeof d.command, "exec %s %s quarkd --server %s --tuning 0 %s >>%s 2>&1", launcher,
             wrapper ? wrapper : "", d.address, flags, d.log);
    REQUIRE(daemon_count < COUNT(daemons), "too many daemons");
    launched[daemon_count] = ranks > 1;
    d.pid = daemons[daemon_count++] = start_shell(d.command);
    d.session = connect_patiently(&d, d.address);
    return d;
}

test_daemon ranks_start(int ranks, const char *flags, ...)
{
    char given[1024];
    FORMAT_INTO(given, flags);
    return ranks_start_under(getenv("DAEMON_WRAPPER"), ranks, given);
}

test_daemon daemon_start(const char *flags, ...)
{
    char given[768];
    FORMAT_INTO(given, flags);
    const int *g = test_grid, *p = test_sub_grids;
    return ranks_start((int)count_sites(g), "--geom %d,%d,%d,%d --grid-partition %d,%d,%d,%d %s", g[0], g[1], g[2],
                       g[3], p[0], p[1], p[2], p[3], given);
}

test_daemon faulty_daemon_start(const char *variables)
{
    char wrapper[256];
    snprintf(wrapper, sizeof wrapper, "env %s sh -c 'exec faulty-quarkd \"$@\"'", variables);
    return ranks_start_under(wrapper, 1, "");
}

test_daemon nvshmem_ranks_start(int ranks, const char *variables, const char *flags)
{
    static int has_gpu = -1;
    if (has_gpu < 0) {
        test_daemon alone = ranks_start(1, "--quiet");
        has_gpu = on_gpu(alone.session);
        daemon_stop(&alone);
    }
    char wrapper[PATH_MAX + 256], home[PATH_MAX];
    snprintf(wrapper, sizeof wrapper, "env STAND_IN_NVSHMEM=1 NVSHMEM_HOME=%s %s sh -c 'exec faulty-quarkd \"$@\"'",
             built("tests/stand-in", home), variables);
    const bool is_real = has_gpu && !*variables;
    char all_flags[512];
    snprintf(all_flags, sizeof all_flags, "--nvshmem 1 %s %s", is_real ? "" : "--backend cpu", flags);
    test_daemon d = ranks_start_under(is_real ? NULL : wrapper, ranks, all_flags);
    if (is_real && daemon_has_said(&d, "cannot open shared object")) {
        daemon_stop(&d);
        skip();
    }
    return d;
}

test_daemon daemon_supervise(const char *program, const char *flags)
{
    static const char script[] = "program=$1; shift 2; until setpriv --pdeathsig KILL $program \"$@\"; do :; done";
    char wrapper[64];
    write_file("supervise", script, strlen(script));
    snprintf(wrapper, sizeof wrapper, "sh supervise %s", program);
    return ranks_start_under(wrapper, 1, flags);
}

void daemon_kill(test_daemon *d)
{
    kill(d->pid, SIGKILL);
    exit_status(d->pid);
}

void daemon_start_again(test_daemon *d)
{
    REQUIRE(daemon_count < COUNT(daemons), "too many daemons");
    launched[daemon_count] = strstr(d->command, "mpirun");
    d->pid = daemons[daemon_count++] = start_shell(d->command);
}

quarkd_session *connect_resilient(const char *address, double seconds)
{
    quarkd_connection how = QUARKD_CONNECTION_INIT;
    quarkd_session *s;
    how.address = address;
    how.reconnect_seconds = seconds;
    OK(quarkd_connect_with(&how, &s, &err));
    return s;
}

quarkd_session *connect_to_rank(const test_daemon *d, int rank)
{
    char address[MAX_ADDRESS];
    local_address(d->address, rank, address);
    return connect_patiently(d, address);
}

pid_t pid_of_rank(const test_daemon *d, int rank)
{
    char address[MAX_ADDRESS];
    struct sockaddr_un side = {.sun_family = AF_UNIX};
    struct ucred peer = {0};
    local_address(d->address, rank, address);
    snprintf(side.sun_path, sizeof side.sun_path, "%.100s" SIDE_SOCKET_SUFFIX, address + strlen("ipc://"));
    const int descriptor = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    REQUIRE(descriptor >= 0 && connect(descriptor, (struct sockaddr *)&side, sizeof side) == 0 &&
                getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 && peer.pid > 0,
            "nothing listens at %s", side.sun_path);
    close(descriptor);
    return peer.pid;
}

bool daemon_has_said(const test_daemon *d, const char *words)
{
    read_into(shell_errors, sizeof shell_errors, d->log);
    return strstr(shell_errors, words);
}

void await_log(const test_daemon *d, const char *words)
{
    for (int polls = 0; !daemon_has_said(d, words); polls++) {
        REQUIRE(polls < 30000, "\"%s\" is not in \"%s\"", words, shell_errors);
        usleep(2000);
    }
}

int daemon_wait(test_daemon *d)
{
    quarkd_disconnect(d->session);
    d->session = NULL;
    const int status = exit_status(d->pid);
    read_into(shell_errors, sizeof shell_errors, d->log);
    return status;
}

void daemon_stop(test_daemon *d)
{
    quarkd_disconnect(d->session);
    d->session = NULL;
    /* A wrapper's own threads may not block the signal. */
    if (getenv("DAEMON_WRAPPER"))
        OK(quarkd_drain(d->session = connect_patiently(d, d->address), &err));
    else
        kill(pid_of_rank(d, 0), SIGTERM);
    const int status = daemon_wait(d);
    if (getenv("DAEMON_WRAPPER") || status)
        fputs(shell_errors, stderr);
    REQUIRE(status == 0, "the daemon exited with %d", status);
}

int start_shared(void **state)
{
    shared = daemon_start("--quiet");
    return 0;
}

/* cmocka does not count a failure in a group's teardown. */
int stop_shared(void **state)
{
    setenv("CMOCKA_TEST_ABORT", "1", true);
    daemon_stop(&shared);
    return 0;
}

uint64_t counter(quarkd_session *s, const char *name)
{
    quarkd_daemon_status *status;
    OK(quarkd_daemon_status_get(s, &status, &err));
    size_t i = 0;
    while (i < status->counter_count && strcmp(status->counters[i].name, name) != 0)
        i++;
    REQUIRE(i < status->counter_count, "there is no counter %s", name);
    const uint64_t value = status->counters[i].value;
    quarkd_daemon_status_free(status);
    return value;
}

void await_counter(quarkd_session *s, const char *name, uint64_t value)
{
    for (int polls = 0; counter(s, name) != value; polls++) {
        REQUIRE(polls < 30000, "%s stays at %llu", name, (unsigned long long)counter(s, name));
        usleep(2000);
    }
}

long count_descriptors(const test_daemon *d)
{
    assert_int_equal(shell("ls /proc/%d/fd | wc -l", d->pid), 0);
    return strtol(shell_output, NULL, 10);
}

void await_descriptors(const test_daemon *d, long at_most)
{
    for (int polls = 0; count_descriptors(d) > at_most; polls++) {
        REQUIRE(polls < 250, "the daemon keeps %ld descriptors, not %ld", count_descriptors(d), at_most);
        usleep(20000);
    }
}

bool on_gpu(quarkd_session *s)
{
    quarkd_daemon_status *status;
    OK(quarkd_daemon_status_get(s, &status, &err));
    const bool gpu = strcmp(status->backend, "cuda") == 0;
    quarkd_daemon_status_free(status);
    return gpu;
}
