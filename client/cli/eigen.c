/* quarkctl eigen. */
#include "fields.h"

#include <stdlib.h>
#include <strings.h>

static quarkd_status check_arrays(command *c, int count)
{
    char numbered[PATH_MAX];
    const char *out = option_text(&c->options, "out");
    for (int i = 0; out && i < count && !c->error->status; i++)
        check_output(c, numbered_path(out, i, numbered), ARRAY_OUTPUT);
    return c->error->status;
}

static quarkd_status write_arrays(command *c, const quarkd_gauge *u, const quarkd_action *a, const quarkd_space *space)
{
    const int *dims = quarkd_gauge_dims(u);
    quarkd_spinor *v;
    TRY(check_arrays(c, space->count));
    TRY(quarkd_spinor_shared_for(c->session, dims, a, &v, c->error));
    for (int i = 0; i < space->count; i++) {
        char path[PATH_MAX];
        TRY(quarkd_space_download(u, space, i, 1, &v, c->error));
        TRY(spinor_to_file(c, dims, a, v, numbered_path(option_text(&c->options, "out"), i, path)));
    }
    return QUARKD_OK;
}

static void show_space(command *c, const quarkd_space *space)
{
    static const char *const origins[] = NAMES_OF(quarkd_space_origin), *const sites[] = NAMES_OF(quarkd_sites);
    say(c, "# %d vectors on %s sites in %s precision (%s); %d applications of the operator in %.3g s\n", space->count,
        name_in(sites, space->sites), name_in(precision_names, space->precision), name_in(origins, space->origin),
        space->applications, space->seconds);
    say(c, "# %-4s  %-22s  %s\n", "n", "eigenvalue", "residual");
    for (int i = 0; i < space->count; i++)
        say(c, "%-6d  %.16e  %.2e\n", i, space->values[i], space->residuals[i]);
    report(c, "eigenvalues", json_numbers(space->values, space->count));
    report(c, "residuals", json_numbers(space->residuals, space->count));
    report(c, "sites", json_string(name_in(sites, space->sites)));
    report(c, "precision", json_string(name_in(precision_names, space->precision)));
    report(c, "origin", json_string(name_in(origins, space->origin)));
    report(c, "applications", json_integer(space->applications));
    report(c, "seconds", json_number(space->seconds));
}

static quarkd_status use_space(command *c, const quarkd_gauge *u, const quarkd_action *a, const quarkd_space *space)
{
    const char *save = option_text(&c->options, "save");
    if (save)
        TRY(quarkd_space_save(u, space, save, c->error));
    if (option_text(&c->options, "out"))
        TRY(write_arrays(c, u, a, space));
    return option_text(&c->options, "drop") ? quarkd_space_drop(u, space, c->error) : QUARKD_OK;
}

static quarkd_eigen read_eigen(options *o, const quarkd_action *a, quarkd_options *system)
{
    quarkd_eigen how = QUARKD_EIGEN_INIT;
    const bool staggered = quarkd_action_spins(a) == 1;
    const bool for_solves = option_text(o, "even-odd") || option_text(o, "parity") || option_text(o, "schur");
    system->schur = staggered || for_solves ? QUARKD_SYMMETRIC : QUARKD_NO_SCHUR;
    system->tolerance = 0;
    read_solver(o, system);
    how.count = (int)option_integer(o, "count", 1, INT_MAX, 0);
    how.precision = system->apply_precision;
    how.tolerance = system->tolerance;
    how.max_restarts = (int)option_integer(o, "max-restarts", 1, 10000, 0);
    if (how.count && option_text(o, "load"))
        complain(&o->error, QUARKD_INVALID, "give --count or --load, not both");
    if (!how.count && (how.precision || how.tolerance != 0 || how.max_restarts))
        complain(&o->error, QUARKD_INVALID, "--count is needed to compute eigenvectors");
    return how;
}

static quarkd_status find_laplacian_vectors(command *c, const quarkd_gauge *u, int count, double tolerance,
                                            double *values)
{
    const int *dims = quarkd_gauge_dims(u);
    quarkd_spinor *vectors[MAX_LAPLACIAN_VECTORS / 4];
    double residual;
    for (int i = 0; 4 * i < count; i++)
        TRY(quarkd_spinor_resident(c->session, dims, &vectors[i], c->error));
    show_progress("finding the eigenvectors");
    TRY(quarkd_laplacian_vectors(u, count, tolerance, vectors, values, &residual, c->error));
    show_progress(NULL);
    json_t *lists = json_array();
    say(c, "# the largest residual is %.2e\n# %-4s  %-6s  %s\n", residual, "t", "n", "eigenvalue");
    for (int t = 0; t < dims[3]; t++, values += count) {
        for (int i = 0; i < count; i++)
            say(c, "%-6d  %-6d  %.16e\n", t, i, values[i]);
        json_array_append_new(lists, json_numbers(values, count));
    }
    report(c, "eigenvalues", lists);
    report(c, "residual", json_number(residual));
    return QUARKD_OK;
}

/* The Laplacian has no couplings, and its vectors make no space. */
static quarkd_status run_laplacian(command *c)
{
    static const char *const foreign[] = {"mass",       "kappa",    "csw",    "mu",    "boundary",  "cf",
                                          "anisotropy", "even-odd", "parity", "schur", "precision", "max-restarts",
                                          "load",       "save",     "drop",   "out"};
    options *o = &c->options;
    for (int i = 0; i < COUNT(foreign); i++)
        if (option_text(o, foreign[i]))
            complain(c->error, QUARKD_INVALID, "the Laplacian takes no --%s", foreign[i]);
    const char *gauge = option_required(o, "gauge");
    option_required(o, "count");
    const int count = (int)option_integer(o, "count", 1, MAX_LAPLACIAN_VECTORS, 1);
    const double tolerance = option_real(o, "tol", 0);
    quarkd_gauge *u;
    TRY(connect_and_load(c, gauge, &u));
    double *values = calloc((size_t)count * (size_t)quarkd_gauge_dims(u)[3], sizeof *values);
    if (!values)
        return complain(c->error, QUARKD_NO_MEMORY, "out of memory for the eigenvalues");
    const quarkd_status status = find_laplacian_vectors(c, u, count, tolerance, values);
    free(values);
    return status;
}

quarkd_status run_eigen(command *c)
{
    options *o = &c->options;
    if (option_text(o, "action") && strcasecmp(option_text(o, "action"), "laplacian") == 0)
        return run_laplacian(c);
    quarkd_action a = QUARKD_ACTION_INIT;
    quarkd_options system = QUARKD_OPTIONS_INIT;
    const char *gauge = option_required(o, "gauge"), *load = option_text(o, "load");
    read_actions(o, &a, 1);
    const quarkd_eigen how = read_eigen(o, &a, &system);
    if (option_text(o, "save"))
        check_output(c, option_text(o, "save"), LIME_OUTPUT);
    check_arrays(c, (int)fmax(1, fmin(how.count, 2048)));
    quarkd_gauge *u;
    quarkd_space *space;
    TRY(connect_and_load(c, gauge, &u));
    show_progress(load ? "loading the eigenvectors" : "finding the eigenvectors");
    quarkd_status status = load        ? quarkd_space_load(u, &a, &system, load, &space, c->error)
                           : how.count ? quarkd_space_compute(u, &a, &system, &how, &space, c->error)
                                       : quarkd_space_find(u, &a, &system, &space, c->error);
    show_progress(NULL);
    if (space)
        show_space(c, space);
    if (space && !status)
        status = use_space(c, u, &a, space);
    quarkd_space_free(space);
    return status;
}
