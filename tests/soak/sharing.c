/* Two users' shares of the device, and the wait of small solves behind long work. */
#include "soak/soak.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A user who keeps so many solves in the daemon. They stay on the device, so that only its time counts. */
typedef struct {
    quarkd_session *session;
    quarkd_gauge *gauge;
    quarkd_spinor *source, *solutions[1000];
    quarkd_action action;
    quarkd_options options;
    int depth;
    _Atomic int solved;
    _Atomic bool enough;
    pthread_t thread;
} load;

static load *load_create(const test_daemon *d, uid_t uid, int extent, int depth)
{
    load *l = calloc(1, sizeof *l);
    quarkd_chain chain = QUARKD_CHAIN_INIT;
    REQUIRE(l, "out of memory");
    *l = (load){connect_as(d, uid), .action = QUARKD_ACTION_INIT, .options = QUARKD_OPTIONS_INIT, .depth = depth};
    l->action.kind = QUARKD_CLOVER;
    l->action.kappa = 0.134;
    l->action.csw = 1.769;
    l->options.tune = true;
    l->options.solver = QUARKD_BICGSTAB; /* so that a solve costs the same throughout */
    chain.dims[0] = chain.dims[1] = chain.dims[2] = chain.dims[3] = extent;
    OK(quarkd_gauge_generate(l->session, &chain, NULL, 40, NULL, &l->gauge, &err));
    OK(quarkd_spinor_point(l->session, chain.dims, (int[4]){0}, 0, 0, &l->source, &err));
    for (int i = 0; i < depth; i++)
        OK(quarkd_spinor_resident(l->session, chain.dims, &l->solutions[i], &err));
    OK(quarkd_solve(l->gauge, &l->action, &l->options, l->source, l->solutions[0], NULL, &err));
    return l;
}

static void *keep_up(void *argument)
{
    load *l = argument;
    quarkd_job *jobs[COUNT(l->solutions)] = {NULL};
    quarkd_error error = {QUARKD_OK};
    for (int i = 0; !l->enough && !error.status; i = (i + 1) % l->depth) {
        if (jobs[i] && quarkd_job_wait(jobs[i], QUARKD_FOREVER, NULL, &error) == QUARKD_OK)
            l->solved++;
        quarkd_job_destroy(jobs[i]);
        quarkd_solve_submit(l->gauge, &l->action, &l->options, l->source, l->solutions[i], &jobs[i], &error);
    }
    if (error.status) {
        fprintf(stderr, "a solve has failed: %s\n", error.message);
        abort();
    }
    for (int i = 0; i < l->depth; i++)
        if (jobs[i])
            quarkd_job_cancel(jobs[i], NULL);
    for (int i = 0; i < l->depth; i++)
        quarkd_job_destroy(jobs[i]);
    return NULL;
}

static void load_start(load *l)
{
    l->enough = false;
    assert_int_equal(pthread_create(&l->thread, NULL, keep_up, l), 0);
}

static void load_stop(load *l)
{
    l->enough = true;
    pthread_join(l->thread, NULL);
}

static void load_destroy(load *l)
{
    quarkd_disconnect(l->session);
    free(l);
}

typedef struct {
    double rate, share;
} throughput;

static void observe(const test_daemon *d, load *const loads[2], throughput seen[2])
{
    const unsigned seconds = on_gpu(d->session) ? 3 : 10;
    for (int i = 0; i < 2; i++)
        if (loads[i])
            load_start(loads[i]);
    usleep(200000 * seconds);
    double elapsed = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
        sleep(sign > 0 ? seconds : 0);
        elapsed += sign * clock_seconds();
        for (int i = 0; i < 2; i++) {
            const quarkd_user_row row = usage_of(d->session, i ? BOB : ALICE);
            seen[i].rate += sign * (double)row.solves;
            seen[i].share += sign * row.device_seconds;
        }
    }
    for (int i = 0; i < 2; i++) {
        seen[i] = (throughput){seen[i].rate / elapsed, seen[i].share / elapsed};
        if (loads[i])
            load_stop(loads[i]);
    }
}

/* The daemon's own charges are checked against what each user gets done, beside its speed alone. */
void measure_fairness(void **state)
{
    need_other_users();
    test_daemon d = ranks_start(1, FOR_MEMBERS "--tuning 1");
    const int small = on_gpu(d.session) ? 8 : 4, large = on_gpu(d.session) ? 16 : 6;
    const int cases[][3] = {{small, small, 10}, {large, large, 10}, {large, small, 10}, {large, small, 1}};
    double worst = 0;
    printf("| 1000 solves on | the other user's | device time | solves a second | of the speed alone "
           "|\n|---|---|---|---|---|\n");
    for (int n = 0; n < COUNT(cases); n++) {
        load *many = load_create(&d, ALICE, cases[n][0], 1000), *few = load_create(&d, BOB, cases[n][1], cases[n][2]);
        throughput first[2] = {{0}}, second[2] = {{0}}, both[2] = {{0}};
        observe(&d, (load *[]){many, NULL}, first);
        observe(&d, (load *[]){NULL, few}, second);
        observe(&d, (load *[]){many, few}, both);
        printf("| %d^4 | %d on %d^4 | %.1f%%, %.1f%% | %.0f, %.0f | %.0f%%, %.0f%% |\n", cases[n][0], cases[n][2],
               cases[n][1], 100 * both[0].share, 100 * both[1].share, both[0].rate, both[1].rate,
               100 * both[0].rate / first[0].rate, 100 * both[1].rate / second[1].rate);
        worst = fmax(worst, fmax(both[0].share / both[1].share, both[1].share / both[0].share) - 1);
        load_destroy(many);
        load_destroy(few);
    }
    daemon_stop(&d);
    AT_MOST(worst, 0.1);
}

/* Runs small solves as a user would, one command after another, and gives their number in each second. */
static double rate_of_commands(const test_daemon *d)
{
    const double start = clock_seconds();
    int count = 0;
    for (; clock_seconds() < start + 5; count++)
        assert_int_equal(
            quarkctl_as(d, BOB, "61100", "solve --gauge small.npy --action wilson --mass 0.5 --in b.npy --out x.npy"),
            0);
    return count / (clock_seconds() - start);
}

/* The loop ends with the first command that is cancelled. Each csw needs a hierarchy of its own. */
void measure_small_requests(void **state)
{
    static const char *const others[][2] = {
        {"HYP smearing", "gauge transform large.npy --links hyp:0.75,0.6,0.3,10000"},
        {"set-ups of multigrid", "propagator --gauge large.npy --action clover --mass 0.5 --csw 1.$((n += 1)) "
                                 "--solver multigrid --source point:0,0,0,0"}};
    need_other_users();
    test_daemon d = ranks_start(1, FOR_MEMBERS "--tuning 1");
    const int extent = on_gpu(d.session) ? 32 : 8;
    PASSES("export QUARKD_SERVER=%s; quarkctl gauge generate --dims 4 --beta 6 --therm 5 --out small.npy && "
           "quarkctl gauge generate --dims %d --beta 6 --therm 5 --out large.npy && "
           "ones=\"import numpy; numpy.save('b.npy', numpy.ones((4, 4, 4, 4, 4, 3), complex))\" && "
           "{ python3 -c \"$ones\" || /usr/bin/python3 -c \"$ones\"; } && chmod a+r *.npy",
           d.address, extent);
    rate_of_commands(&d);
    const double alone = rate_of_commands(&d);
    double worst = 1;
    printf("| beside, on %d^4 | commands a second | of the speed alone |\n|---|---|---|\n", extent);
    for (int n = 0; n < COUNT(others); n++) {
        shell("(while setpriv --reuid 61001 --regid 61100 --clear-groups ./quarkctl %s --server %s; do :; done >other "
              "2>&1 &)",
              others[n][1], d.address);
        rate_of_commands(&d);
        const double beside = rate_of_commands(&d);
        PASSES("until quarkctl cancel --user 61001 --server %s | grep -v 'cancelled 0'; do :; done", d.address);
        printf("| %s | %.1f | %.0f%% |\n", others[n][0], beside, 100 * beside / alone);
        worst = fmin(worst, beside / alone);
    }
    daemon_stop(&d);
    AT_MOST(1 / 3.0, worst);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The whole of the small solve is timed in its client, which is more than the time until it starts. */
void measure_latency(void **state)
{
    enum { TRIES = 60 };
    need_other_users();
    test_daemon d = ranks_start(1, FOR_MEMBERS "--tuning 1");
    const bool gpu = on_gpu(d.session);
    const int extent = gpu ? 32 : 8, depths[] = {0, 1, 12};
    load *quick = load_create(&d, BOB, gpu ? 8 : 4, 1), *slow = load_create(&d, ALICE, extent, 12);
    double worst = 0;
    slow->action.kappa = 0.1345;
    printf("| long solves on %d^4 | a whole small solve, ms: median | worst of %d |\n|---|---|---|\n", extent, TRIES);
    for (int n = 0; n < COUNT(depths); n++) {
        double times[TRIES];
        if ((slow->depth = depths[n]))
            load_start(slow);
        for (int i = 0; i < TRIES; i++) {
            usleep(60000 + 1100 * (unsigned)i);
            const double start = clock_seconds();
            OK(quarkd_solve(quick->gauge, &quick->action, &quick->options, quick->source, quick->solutions[0], NULL,
                            &err));
            times[i] = 1e3 * (clock_seconds() - start);
        }
        if (slow->depth)
            load_stop(slow);
        qsort(times, TRIES, sizeof *times, compare);
        printf("| %d | %.1f | %.1f |\n", slow->depth, times[TRIES / 2], times[TRIES - 1]);
        worst = fmax(worst, times[TRIES - 1]);
    }
    load_destroy(quick);
    load_destroy(slow);
    daemon_stop(&d);
    if (gpu)
        AT_MOST(worst, 50);
}
