/* A pion correlator from a gauge file. Start quarkd, then: pion FILE
 * Build: cc pion.c -Ibuild/include -Lbuild/lib -lquarkd */
#include <quarkd.h>
#include <stdio.h>
#include <stdlib.h>

static quarkd_error err;

static void check(quarkd_status status)
{
    if (status != QUARKD_OK) {
        fprintf(stderr, "pion: %s\n", err.message);
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    quarkd_session *session;
    quarkd_gauge *gauge;
    check(quarkd_connect(NULL, &session, &err));
    check(quarkd_gauge_load(session, argc > 1 ? argv[1] : "gauge.npy", &gauge, &err));
    const int *dims = quarkd_gauge_dims(gauge), origin[4] = {0, 0, 0, 0};

    quarkd_action action = QUARKD_ACTION_INIT;
    action.kind = QUARKD_CLOVER;
    action.kappa = 0.12;
    action.csw = 1.5;

    /* The twelve solves run as one batch, with those of any other client that fit. */
    quarkd_spinor *sources[12], *propagator[12];
    quarkd_job *jobs[12];
    for (int i = 0; i < 12; i++) {
        check(quarkd_spinor_point(session, dims, origin, i / 3, i % 3, &sources[i], &err));
        check(quarkd_spinor_resident(session, dims, &propagator[i], &err));
    }
    check(quarkd_solve_submit_all(gauge, &action, NULL, 12, sources, propagator, jobs, &err));
    for (int i = 0; i < 12; i++)
        check(quarkd_job_wait(jobs[i], QUARKD_FOREVER, NULL, &err));

    double pion[dims[3]];
    check(quarkd_pion(propagator, 12, origin[3], pion, &err));
    for (int t = 0; t < dims[3]; t++)
        printf("%d %.12e\n", t, pion[t]);
    quarkd_disconnect(session);
}
