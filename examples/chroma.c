/* Clover solves on arrays as Chroma keeps them: see docs/porting.md. Start quarkd, then: chroma
 * Build: cc chroma.c $(pkg-config --cflags --libs quarkd) -lm
 *
 * Links are four arrays with the sign of the boundary in them, and a spinor is the odd half of a LatticeFermion. */
#include <quarkd.h>
#include <stdio.h>
#include <stdlib.h>

enum { SITES = 4 * 4 * 4 * 8, ODD_REALS = SITES / 2 * 24, SHIFTS = 3 };
static const int dims[4] = {4, 4, 4, 8};

static double u[4][SITES * 18], chi[2 * ODD_REALS], psi[2 * ODD_REALS];
static quarkd_error err;

static void check(quarkd_status status)
{
    if (status != QUARKD_OK) {
        fprintf(stderr, "chroma: %s\n", err.message);
        exit(EXIT_FAILURE);
    }
}

/* Stands for what Chroma holds already. */
static void make_fields(quarkd_session *session, const quarkd_layout *layout)
{
    quarkd_chain chain = QUARKD_CHAIN_INIT;
    quarkd_gauge *generated;
    for (int mu = 0; mu < 4; mu++)
        chain.dims[mu] = dims[mu];
    check(quarkd_gauge_generate(session, &chain, NULL, 10, NULL, &generated, &err));
    check(quarkd_gauge_download_to(generated, layout, (void *[]){u[0], u[1], u[2], u[3]}, &err));
    quarkd_gauge_destroy(generated);
    for (int i = 0; i < 2 * ODD_REALS; i++)
        chi[i] = sin(i);
}

/* Chroma applies its own operator to each solution. Here quarkd's stands in for that. */
static void verify(const char *name, const quarkd_gauge *gauge, const quarkd_action *action,
                   const quarkd_options *options, const quarkd_layout *layout, quarkd_spinor *in, quarkd_spinor *out)
{
    static double image[ODD_REALS];
    double rr = 0, bb = 0;
    check(quarkd_spinor_set(in, layout, psi + ODD_REALS, &err));
    check(quarkd_apply(gauge, action, options, in, out, NULL, &err));
    check(quarkd_spinor_get(out, layout, image, &err));
    for (int i = 0; i < ODD_REALS; i++) {
        rr += pow(image[i] - chi[ODD_REALS + i], 2);
        bb += pow(chi[ODD_REALS + i], 2);
    }
    printf("%-10s %-11s shift %-4g residual %.1e\n", options->schur == QUARKD_SYMMETRIC ? "symmetric" : "asymmetric",
           name, options->shift, sqrt(rr / bb));
    if (!(sqrt(rr / bb) <= options->tolerance))
        exit(EXIT_FAILURE);
}

int main(void)
{
    quarkd_layout layout = quarkd_layout_of(QUARKD_QDP, QUARKD_DOUBLE);
    layout.sites = QUARKD_ODD_SITES; /* rb[1] */
    layout.boundary[3] = -1;         /* AntiPeriodicT */

    quarkd_action action = QUARKD_ACTION_INIT;
    action.kind = QUARKD_CLOVER;
    action.mass = 0.1; /* Mass */
    action.csw = 1.2;  /* clovCoeff */

    /* A solver's constructor. */
    quarkd_session *session;
    quarkd_gauge *gauge;
    quarkd_spinor *source, *solutions[SHIFTS], *in, *out;
    check(quarkd_connect(NULL, &session, &err));
    make_fields(session, &layout);
    check(quarkd_gauge_upload_from(session, dims, &layout, (void *[]){u[0], u[1], u[2], u[3]}, &gauge, &err));
    check(quarkd_spinor_shared(session, dims, &source, &err));
    check(quarkd_spinor_shared(session, dims, &in, &err));
    check(quarkd_spinor_shared(session, dims, &out, &err));
    for (int i = 0; i < SHIFTS; i++)
        check(quarkd_spinor_shared(session, dims, &solutions[i], &err));

    for (int asymmetric = 0; asymmetric < 2; asymmetric++) {
        quarkd_options options = QUARKD_OPTIONS_INIT;
        options.sites = QUARKD_ODD_SITES;
        options.schur = asymmetric ? QUARKD_ASYMMETRIC : QUARKD_SYMMETRIC;
        options.tolerance = 1e-9;      /* RsdTarget */
        options.max_iterations = 1000; /* MaxIter */

        for (int normal = 0; normal < 2; normal++) {
            options.matrix = normal ? QUARKD_NORMAL : QUARKD_M;
            check(quarkd_solve_arrays(gauge, &action, &options, &layout, 1, (const void *[]){chi + ODD_REALS},
                                      (void *[]){psi + ODD_REALS}, NULL, &err));
            verify(normal ? "MdagM" : "LinOp", gauge, &action, &options, &layout, in, out);
        }

        const double shifts[SHIFTS] = {0.01, 0.1, 1};
        quarkd_job *job;
        check(quarkd_spinor_set(source, &layout, chi + ODD_REALS, &err));
        check(quarkd_solve_shifts_submit(gauge, &action, &options, SHIFTS, shifts, source, solutions, &job, &err));
        check(quarkd_job_wait(job, QUARKD_FOREVER, NULL, &err));
        quarkd_job_destroy(job);
        for (int i = 0; i < SHIFTS; i++) {
            check(quarkd_spinor_get(solutions[i], &layout, psi + ODD_REALS, &err));
            options.shift = shifts[i];
            verify("multi-shift", gauge, &action, &options, &layout, in, out);
        }
    }
    quarkd_disconnect(session);
}
