#include "fields.h"

#include <stdlib.h>
#include <string.h>

size_t sites_of(const int dims[4])
{
    return (size_t)dims[0] * (size_t)dims[1] * (size_t)dims[2] * (size_t)dims[3];
}

size_t spinor_reals(const int dims[4], const quarkd_action *a)
{
    return 6 * (size_t)(quarkd_action_spins(a) * quarkd_action_slices(a)) * sites_of(dims);
}

/* A field that is too large to keep in this process still works, but it does not survive a restart of the daemon. */
static quarkd_status keep_if_possible(command *c, quarkd_gauge *u)
{
    quarkd_error cause;
    const quarkd_status status = quarkd_gauge_keep(u, &cause);
    return status && status != QUARKD_NO_MEMORY ? complain(c->error, status, "%s", cause.message) : QUARKD_OK;
}

static void show_values(command *c, const quarkd_transform *t, const double *values)
{
    if (t->kind == QUARKD_COULOMB_GAUGE || t->kind == QUARKD_LANDAU_GAUGE) {
        say(c, "# gauge fixed in %.0f sweeps to theta %.3e, link trace %.15g\n", values[0], values[1], values[2]);
        report(c, "fixing",
               json_pack("{si,sf,sf}", "sweeps", (int)values[0], "theta", values[1], "link_trace", values[2]));
    } else if (t->kind == QUARKD_WILSON_FLOW) {
        say(c, "# %-8s  %-22s  %-22s  %s\n", "time", "plaquette energy", "clover energy", "charge");
        for (int i = 0; i <= t->steps; i++)
            say(c, "%-10.6g  %.16e  %.16e  %.16e\n", i * t->parameters[0], values[3 * i], values[3 * i + 1],
                values[3 * i + 2]);
        report(c, "flow", json_flow(t, values));
    }
}

quarkd_status apply_recipe(command *c, quarkd_gauge *from, const recipe *r, quarkd_gauge **made)
{
    quarkd_gauge *u = from;
    quarkd_status status = QUARKD_OK;
    for (const quarkd_transform *t = r->steps; t < r->steps + r->count && !status; t++) {
        double *values = c->shows_transforms ? calloc(MAX_RECIPE_STEPS + 1, sizeof(double[3])) : NULL;
        quarkd_gauge *next = from;
        if (!(status = quarkd_gauge_transform(u, t, values, &next, c->error)) && values)
            show_values(c, t, values);
        free(values);
        if (u != from)
            quarkd_gauge_destroy(u);
        u = next;
    }
    if (u != from && (status = keep_if_possible(c, u)))
        quarkd_gauge_destroy(u);
    *made = status ? NULL : u;
    return status;
}

quarkd_status connect_and_load(command *c, const char *path, quarkd_gauge **u)
{
    const recipe links = read_recipe(&c->options, "links");
    quarkd_gauge *given;
    int room[4];
    const int *dims = option_file_dims(&c->options, room);
    TRY(command_connect(c));
    show_progress("reading the gauge field");
    TRY(*path == '@' ? quarkd_gauge_open(c->session, path + 1, &given, c->error)
                     : quarkd_gauge_load_with(c->session, path, dims, &given, c->error));
    *u = given;
    if (!links.count)
        return *path == '@' ? keep_if_possible(c, given) : QUARKD_OK;
    show_progress("transforming the links");
    TRY(apply_recipe(c, given, &links, u));
    quarkd_gauge_destroy(given);
    return QUARKD_OK;
}

/* Returns the rank. An array has no axis for a single slice or spin. */
static int array_shape(const int dims[4], const quarkd_action *a, int shape[7])
{
    const int axes[7] = {quarkd_action_slices(a), dims[3], dims[2], dims[1], dims[0], quarkd_action_spins(a), 3};
    int rank = 0;
    for (int i = 0; i < COUNT(axes); i++)
        if (axes[i] > 1)
            shape[rank++] = axes[i];
    return rank;
}

quarkd_status spinor_from_file(command *c, const int dims[4], const quarkd_action *a, const char *path,
                               quarkd_spinor **v)
{
    int shape[7];
    TRY(quarkd_spinor_shared_for(c->session, dims, a, v, c->error));
    return quarkd_array_read(path, array_shape(dims, a, shape), shape, quarkd_spinor_data(*v), c->error);
}

quarkd_status spinor_to_file(command *c, const int dims[4], const quarkd_action *a, const quarkd_spinor *v,
                             const char *path)
{
    int shape[7];
    return quarkd_array_write(path, array_shape(dims, a, shape), shape, quarkd_spinor_data(v), c->error);
}

/* Sweeps on from `from` for a few seconds at most, and keeps a copy of the resulting field. */
static quarkd_status advance_stretch(command *c, const quarkd_chain *chain, int sweeps, double *plaquettes,
                                     const quarkd_gauge *from, int *done, quarkd_gauge **u)
{
    const double stretch_end = seconds_now() + 10;
    int step = 1;
    do {
        const int now = step < sweeps - *done ? step : sweeps - *done;
        const double start = seconds_now();
        quarkd_gauge *next;
        TRY(quarkd_gauge_generate(c->session, chain, *u ? *u : from, now, plaquettes ? plaquettes + *done : NULL, &next,
                                  c->error));
        quarkd_gauge_destroy(*u);
        *u = next;
        *done += now;
        step *= seconds_now() - start < 0.2 && step < 4096 ? 2 : 1;
        if (!c->quiet)
            show_progress("sweep %d of %d, plaquette %.6f", *done, sweeps, quarkd_gauge_plaquette(next));
    } while (*done < sweeps && seconds_now() < stretch_end);
    return keep_if_possible(c, *u);
}

quarkd_status advance_chain(command *c, const quarkd_chain *chain, int sweeps, double *plaquettes, quarkd_gauge **u)
{
    enum { MAX_LOSSES = 100 };
    for (int done = 0, losses = 0;;) {
        quarkd_gauge *next = NULL;
        int reached = done;
        const quarkd_status status = advance_stretch(c, chain, sweeps, plaquettes, *u, &reached, &next);
        quarkd_gauge_destroy(status ? next : *u);
        if (status == QUARKD_LOST && ++losses < MAX_LOSSES) {
            c->error->status = QUARKD_OK;
            continue;
        }
        TRY(status);
        *u = next;
        losses = 0;
        if ((done = reached) == sweeps)
            break;
    }
    if (!c->quiet)
        show_progress(NULL);
    return QUARKD_OK;
}
