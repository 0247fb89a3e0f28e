#include "selftest/selftest.h"

#include <string.h>

enum { DOUBLET = 100 };

#define IN_EACH_PRECISION(name, action)                                                \
    {"operators", name " in double", action, check_operator, QUARKD_DOUBLE, 1e-13},    \
        {"operators", name " in single", action, check_operator, QUARKD_SINGLE, 2e-6}, \
    {                                                                                  \
        "operators", name " in half", action, check_operator, QUARKD_HALF, 5e-4        \
    }

/* The variant is 4 times the reals, and the precision. */
#define COMPRESSED(name, action, reals)                                                       \
    {"link compression",                                                                      \
     name " with " #reals " reals in double",                                                 \
     action,                                                                                  \
     check_compression,                                                                       \
     4 * (reals) + QUARKD_DOUBLE,                                                             \
     1e-13},                                                                                  \
    {                                                                                         \
        "link compression", name " with " #reals " reals in half", action, check_compression, \
            4 * (reals) + QUARKD_HALF, 5e-4                                                   \
    }

static const struct check {
    const char *area, *name;
    int action;
    check_function *run;
    int variant;
    double limit;
} checks[] = {
    IN_EACH_PRECISION("wilson", QUARKD_WILSON),
    IN_EACH_PRECISION("clover", QUARKD_CLOVER),
    IN_EACH_PRECISION("exp-clover", QUARKD_EXP_CLOVER),
    IN_EACH_PRECISION("twisted-mass", QUARKD_TWISTED_MASS),
    IN_EACH_PRECISION("twisted-clover", QUARKD_TWISTED_CLOVER),
    IN_EACH_PRECISION("doublet", DOUBLET),
    IN_EACH_PRECISION("domain-wall", QUARKD_DOMAIN_WALL),
    IN_EACH_PRECISION("mobius", QUARKD_MOBIUS),
    IN_EACH_PRECISION("staggered", QUARKD_STAGGERED),
    IN_EACH_PRECISION("asqtad", QUARKD_ASQTAD),
    IN_EACH_PRECISION("hisq", QUARKD_HISQ),
    COMPRESSED("wilson", QUARKD_WILSON, 18),
    COMPRESSED("wilson", QUARKD_WILSON, 12),
    COMPRESSED("wilson", QUARKD_WILSON, 8),
    COMPRESSED("hisq", QUARKD_HISQ, 18),
    COMPRESSED("hisq", QUARKD_HISQ, 13),
    COMPRESSED("hisq", QUARKD_HISQ, 9),
    {"vector algebra", "copies and norms", QUARKD_WILSON, check_norms, 0, 1e-13},
    {"vector algebra", "three steps of cg", QUARKD_STAGGERED, check_recurrence, 3, 1e-12},
    {"solvers", "cg", QUARKD_CLOVER, check_solver, QUARKD_CG, 1e-10},
    {"solvers", "bicgstab", QUARKD_CLOVER, check_solver, QUARKD_BICGSTAB, 1e-10},
    {"solvers", "bicgstab-l", QUARKD_CLOVER, check_solver, QUARKD_BICGSTAB_L, 1e-10},
    {"solvers", "gcr", QUARKD_CLOVER, check_solver, QUARKD_GCR, 1e-10},
    {"solvers", "cg for mobius", QUARKD_MOBIUS, check_solver, QUARKD_CG, 1e-10},
    {"solvers", "eigcg", QUARKD_STAGGERED, check_solver, QUARKD_EIGCG, 1e-10},
    {"solvers", "multigrid", QUARKD_TWISTED_CLOVER, check_solver, QUARKD_MULTIGRID, 1e-10},
    {"solvers", "multi-shift cg", QUARKD_HISQ, check_shifts, 0, 1e-10},
    {"fattening", "asqtad", QUARKD_ASQTAD, check_fattening, 0, 1e-12},
    {"fattening", "hisq", QUARKD_HISQ, check_fattening, 0, 1e-12},
    {"projection", "to U(3), with nearly singular links", QUARKD_HISQ, check_projection, 0, 1e-9},
    {"deflation", "eigenpairs, and a solve with them", QUARKD_STAGGERED, check_deflation, 8, 1e-10},
    {"forces", "symanzik", QUARKD_STAGGERED, check_gauge_force, QUARKD_SYMANZIK_GAUGE, 1e-7},
    {"forces", "asqtad", QUARKD_ASQTAD, check_fermion_force, 0, 1e-7},
    {"forces", "hisq", QUARKD_HISQ, check_fermion_force, 0, 1e-7},
};

static quarkd_action action_for(int kind)
{
    quarkd_action a = QUARKD_ACTION_INIT;
    a.doublet = kind == DOUBLET;
    a.kind = a.doublet ? QUARKD_TWISTED_CLOVER : kind;
    a.mass = 0.2;
    a.csw = a.kind == QUARKD_CLOVER || a.kind == QUARKD_EXP_CLOVER || a.kind == QUARKD_TWISTED_CLOVER ? 1.2 : 0;
    a.mu = a.kind == QUARKD_TWISTED_MASS || a.kind == QUARKD_TWISTED_CLOVER ? 0.3 : 0;
    a.epsilon = a.doublet ? 0.1 : 0;
    a.ls = a.kind == QUARKD_DOMAIN_WALL || a.kind == QUARKD_MOBIUS ? 4 : 0;
    a.m5 = a.ls ? 1.3 : 0;
    a.b5 = a.kind == QUARKD_MOBIUS ? 1.4 : 1;
    a.c5 = a.b5 - 1;
    return a;
}

static quarkd_status set_up(specimen *s)
{
    command *c = s->command;
    const int *dims = s->lattice.dims;
    TRY(quarkd_gauge_upload(c->session, dims, (const double *)s->lattice.links, &s->gauge, c->error));
    TRY(quarkd_spinor_shared_for(c->session, dims, &s->action, &s->in, c->error));
    TRY(quarkd_spinor_shared_for(c->session, dims, &s->action, &s->out, c->error));
    TRY(quarkd_spinor_shared_for(c->session, dims, &s->action, &s->other, c->error));
    s->b = (number *)quarkd_spinor_data(s->in);
    s->x = (number *)quarkd_spinor_data(s->out);
    s->y = (number *)quarkd_spinor_data(s->other);
    spinor_fill(&s->lattice, s->b, 1);
    return QUARKD_OK;
}

static quarkd_status run_check(command *c, const struct check *k, lattice l, double *error)
{
    specimen s = {c, action_for(k->action), l};
    quarkd_status status = set_up(&s);
    if (!status)
        status = k->run(&s, k->variant, error);
    quarkd_spinor_destroy(s.in);
    quarkd_spinor_destroy(s.out);
    quarkd_spinor_destroy(s.other);
    quarkd_gauge_destroy(s.gauge);
    return status;
}

static bool tell(command *c, json_t *list, const struct check *k, quarkd_status status, double error)
{
    const bool good = !status && error <= k->limit;
    if (status)
        say(c, "FAILED %s: %s: %s\n", k->area, k->name, c->error->message);
    else
        say(c, "%-6s %s: %s: %.1e, of %.0e allowed\n", good ? "ok" : "FAILED", k->area, k->name, error, k->limit);
    fflush(stdout);
    json_array_append_new(list, json_pack("{ss,ss,sb,so,sf,so*}", "area", k->area, "name", k->name, "passed", good,
                                          "error", json_number(error), "limit", k->limit, "cause",
                                          status ? json_text(c->error->message) : NULL));
    return good;
}

static bool is_wanted(const char *area, const char *only)
{
    return !only || strncmp(area, only, strlen(only)) == 0;
}

quarkd_status run_selftest(command *c)
{
    enum { MAX_SITES = 1 << 16 };
    int dims[4] = {4, 4, 4, 8}, failed = 0;
    const char *only = option_text(&c->options, "only");
    const bool only_transports = only && *only && is_wanted("transports", only);
    quarkd_daemon_status *daemon;
    if (option_text(&c->options, "dims"))
        option_dims(&c->options, dims);
    for (int mu = 0; mu < 4; mu++)
        if (dims[mu] < 2 || dims[mu] % 2 ||
            ((double)dims[0] * dims[1] * dims[2] * dims[3] > MAX_SITES && !only_transports))
            complain(c->error, QUARKD_INVALID, "--dims must be even, and have up to %d sites", MAX_SITES);
    TRY(command_connect(c));
    TRY(quarkd_daemon_status_get(c->session, &daemon, c->error));
    say(c, "quarkd %s on %s (%s)\n", daemon->version, daemon->device, daemon->backend);
    report(c, "device", json_text(daemon->device));
    quarkd_daemon_status_free(daemon);

    json_t *list = json_array();
    report(c, "checks", list);
    const bool with_transports = is_wanted("transports", only);
    if (with_transports)
        TRY(check_transports(c, dims, list, &failed));
    lattice lattices[1 + DOUBLET] = {0};
    quarkd_status status = QUARKD_OK;
    for (const struct check *k = checks; k < checks + COUNT(checks) && status != QUARKD_UNAVAILABLE; k++) {
        if (!is_wanted(k->area, only))
            continue;
        const quarkd_action a = action_for(k->action);
        lattice *l = &lattices[k->action];
        double error = NAN;
        *l = l->links ? *l : lattice_for(&a, dims, 1, 1);
        status = run_check(c, k, *l, &error);
        failed += !tell(c, list, k, status, error);
        c->error->status = QUARKD_OK;
    }
    for (int i = 0; i < COUNT(lattices); i++)
        lattice_free(&lattices[i]);
    const int ran = (int)json_array_size(list);
    if (!ran && !with_transports)
        return complain(c->error, QUARKD_INVALID, "there is no area \"%s\"; see quarkctl selftest --help", only);
    say(c, "%d passed, %d failed\n", ran - failed, failed);
    return failed ? complain(c->error, QUARKD_DEVICE_FAULT, "%d of %d checks have failed", failed, ran) : QUARKD_OK;
}
