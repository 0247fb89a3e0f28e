/* Many clients of several users, some killed at random, and a daemon that is killed too. The daemon's kills fall in the
 * first half of the solves, so that the second half shows whether one daemon's memory and descriptors stay flat. */
#include "soak/soak.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { USERS = 4, FIELDS = 8, AT_ONCE = 3, MAX_CLIENTS = 1000, SAMPLES = 5 };

/* In a file that all the processes map. */
typedef struct {
    _Atomic long verified;
    _Atomic bool enough;
} tally;

static tally *map_tally(void)
{
    const int descriptor = open("tally", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(descriptor >= 0 && ftruncate(descriptor, sizeof(tally)) == 0, "cannot make the tally");
    tally *t = mmap(NULL, sizeof *t, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    REQUIRE(t != MAP_FAILED, "cannot map the tally");
    return t;
}

/* Every source is new, and every answer is checked with the reference operator. Any failure ends the process. */
int run_client(const char *address, int serial)
{
    tally *t = map_tally();
    setenv("CMOCKA_TEST_ABORT", "1", true);
    become(ALICE + (uid_t)serial % USERS);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    quarkd_session *s;
    quarkd_connection how = QUARKD_CONNECTION_INIT;
    how.address = address;
    how.reconnect_seconds = 120;
    /* A client that starts while the daemon is away is no survivor of anything yet. */
    for (int tries = 0; quarkd_connect_with(&how, &s, &err) != QUARKD_OK; tries++)
        REQUIRE(tries < 10, "%s", err.message);
    problem p = problem_create(s, lattice_random((int[]){4, 4, 2, 4}, 1, 1 + (uint64_t)serial % FIELDS));
    const quarkd_action a = plain_action(serial % 3 ? QUARKD_WILSON : QUARKD_CLOVER, 0.2 + 0.1 * (serial % 5));
    problem each[AT_ONCE];
    quarkd_spinor *unused[] = {p.in, p.out, p.other};
    for (int i = 0; i < COUNT(unused); i++)
        quarkd_spinor_destroy(unused[i]);
    p.in = p.out = p.other = NULL;
    for (uint64_t seed = (uint64_t)serial << 32; !t->enough;) {
        quarkd_job *jobs[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++) {
            each[i] = p;
            each[i].in = new_spinor(&p, &each[i].b);
            spinor_fill(&p.lattice, each[i].b, ++seed);
            each[i].out = new_spinor(&p, &each[i].x);
            OK(quarkd_solve_submit(p.gauge, &a, NULL, each[i].in, each[i].out, &jobs[i], &err));
        }
        for (int i = 0; i < AT_ONCE; i++) {
            collect_and_check(jobs[i], &each[i], &a, each[i].x);
            quarkd_spinor_destroy(each[i].in);
            quarkd_spinor_destroy(each[i].out);
            t->verified++;
        }
    }
    problem_destroy(&p);
    quarkd_disconnect(s);
    return EXIT_SUCCESS;
}

static pid_t start_client(const test_daemon *d, int serial)
{
    char text[16];
    pid_t pid;
    snprintf(text, sizeof text, "%d", serial);
    REQUIRE(posix_spawnp(&pid, "soak", NULL, NULL, (char *[]){"soak", (char *)d->address, text, NULL}, environ) == 0,
            "cannot start a client");
    return pid;
}

typedef struct {
    long resident_kib, descriptors, buffers;
} footprint;

/* Buffers come and go with the clients' solves, so their descriptors are counted apart. */
static footprint print_footprint(const test_daemon *d, long verified)
{
    char *rest;
    const pid_t pid = pid_of_rank(d, 0);
    shell("awk '/^(RssAnon|VmRSS)/ {kib = $2} END {print kib}' /proc/%d/status; ls -l /proc/%d/fd >fds; grep -vc memfd "
          "fds; grep -c memfd fds",
          pid, pid);
    footprint f = {strtol(shell_output, &rest, 10)};
    f.descriptors = strtol(rest, &rest, 10);
    f.buffers = strtol(rest, NULL, 10);
    printf("| %ld | %llu | %.0f | %.0f | %.0f | %ld | %ld |\n", verified,
           (unsigned long long)counter(d->session, "sessions"), (double)f.resident_kib / 1024,
           (double)(counter(d->session, "device_bytes_used") + counter(d->session, "device_bytes_pooled")) / 0x1p20,
           (double)counter(d->session, "shared_bytes") / 0x1p20, f.descriptors, f.buffers);
    return f;
}

void survive_churn(void **state)
{
    const long solves = setting_or("SOAK_SOLVES", 100000), kills = setting_or("SOAK_KILLS", 20);
    const int clients = (int)setting_or("SOAK_CLIENTS", 200);
    assert_in_range(clients, 1, MAX_CLIENTS);
    need_other_users();
    tally *t = map_tally();
    test_daemon d = daemon_supervise("quarkd", FOR_MEMBERS "--quiet --tuning 1");
    quarkd_disconnect(d.session);
    d.session = connect_resilient(d.address, 120);
    const double start = clock_seconds();
    pid_t pids[MAX_CLIENTS];
    int started = 0, killed = 0, sampled = 0, status;
    for (; started < clients; started++)
        pids[started] = start_client(&d, started);

    footprint seen[SAMPLES];
    uint64_t seed = 1;
    printf("| solves | sessions | host MiB | device MiB | shared MiB | descriptors | buffers "
           "|\n|---|---|---|---|---|---|---|\n");
    for (long verified = 0; sampled < SAMPLES; verified = t->verified) {
        REQUIRE(waitpid(-1, &status, WNOHANG) == 0, "a client or the daemon's supervisor has ended with status %#x",
                status);
        if (killed < kills && verified >= (killed + 1) * solves / 2 / kills) {
            OK(quarkd_ping(d.session, &err));
            kill(pid_of_rank(&d, 0), SIGKILL);
            killed++;
        } else if (verified >= solves * (SAMPLES + sampled + 1) / (2L * SAMPLES)) {
            seen[sampled++] = print_footprint(&d, verified);
        } else if (verified >= (started - clients + 1) * solves / (2L * clients)) {
            pid_t *victim = &pids[(int)((uniform(&seed) + 0.5) * clients)];
            kill(*victim, SIGKILL);
            REQUIRE(waitpid(*victim, &status, 0) == *victim && WTERMSIG(status) == SIGKILL, "a client had failed");
            *victim = start_client(&d, started++);
        } else {
            usleep(2000);
        }
    }
    t->enough = true;
    for (int i = 0; i < clients; i++)
        REQUIRE(waitpid(pids[i], &status, 0) == pids[i] && status == 0, "a client has failed with status %#x", status);
    await_counter(d.session, "sessions", 1);
    await_counter(d.session, "jobs_running", 0);
    print_footprint(&d, t->verified);
    printf("%ld solves verified in %.0f s by %d clients at a time; %d clients and %d daemons killed\n",
           (long)t->verified, clock_seconds() - start, clients, started - clients, killed);
    assert_int_equal(shell("! grep -v 'running on the CPU\\|Killed' %s", d.log), 0);
    daemon_stop(&d);
    AT_MOST((double)seen[SAMPLES - 1].resident_kib, 1.1 * (double)seen[0].resident_kib + 4096);
    AT_MOST((double)seen[SAMPLES - 1].descriptors, 1.1 * (double)seen[0].descriptors + 10);
    AT_MOST((double)seen[SAMPLES - 1].buffers, (2.0 * AT_ONCE + 1) * clients + 512);
}
