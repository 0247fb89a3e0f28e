/* From options to the library's structs. */
#include "command.h"

#include <string.h>

const char *const action_names[] = NAMES_OF(quarkd_action_kind);
const char *const precision_names[] = NAMES_OF(quarkd_precision);
const char *const solver_names[] = NAMES_OF(quarkd_solver);

const char *name_in(const char *const *names, unsigned code)
{
    while (*names && code--)
        names++;
    return *names ? *names : "unknown";
}

static const double *read_paths(options *o, const char *name, double *values, int count)
{
    const int given = option_reals(o, name, values, count);
    if (given && given != count)
        complain(&o->error, QUARKD_INVALID, "--%s needs %d coefficients, not %d", name, count, given);
    return given ? values : NULL;
}

void read_fattening(options *o, quarkd_action *a)
{
    a->u0 = option_real(o, "u0", a->u0);
    a->paths = read_paths(o, "paths", o->paths, COUNT(o->paths));
    a->first_paths = read_paths(o, "first-paths", o->first_paths, COUNT(o->first_paths));
}

/* A list of masses and one of twisted masses go in pairs, and a single value goes with all. */
static int spread_masses(options *o, quarkd_action *a, int room)
{
    double values[MAX_MASSES], mus[MAX_MASSES], epsilons[MAX_MASSES] = {0};
    const bool as_kappa = option_text(o, "kappa");
    const char *name = as_kappa ? "kappa" : "mass";
    const int given = option_reals(o, name, values, room), mu_count = option_reals(o, "mu", mus, room);
    const int count = given > 1 ? given : mu_count > 1 ? mu_count : 1;
    const int epsilon_count = option_reals(o, "naik-epsilon", epsilons, room);
    if (mu_count > 1 && mu_count != count)
        complain(&o->error, QUARKD_INVALID,
                 "--mu has %d values and --%s has %d; give one of either, or as many of both", mu_count, name, given);
    if (epsilon_count > 1 && epsilon_count != count)
        complain(&o->error, QUARKD_INVALID, "give one --naik-epsilon, or one for each of the %d masses", count);
    for (int i = 0; i < count; i++) {
        a[i] = a[0];
        a[i].naik_epsilon = epsilons[epsilon_count > 1 ? i : 0];
        a[i].mu = mu_count ? mus[i % mu_count] : a->mu;
        a[i].mass = !given ? a->mass : as_kappa ? 0 : values[i % given];
        a[i].kappa = !given ? a->kappa : as_kappa ? values[i % given] : 0;
        if (as_kappa && a[i].kappa == 0)
            complain(&o->error, QUARKD_INVALID, "--kappa cannot be 0, which is an infinite mass");
    }
    return count;
}

bool is_list(options *o, const char *name)
{
    double values[MAX_MASSES];
    return option_reals(o, name, values, MAX_MASSES) > 1;
}

/* A benchmark has default couplings, of which the action keeps those that it has. If the user gives one that the action
 * lacks, it is passed on so that the daemon refuses it. */
static void read_couplings(options *o, quarkd_action *a)
{
    const bool five = a->kind == QUARKD_DOMAIN_WALL || a->kind == QUARKD_MOBIUS, mobius = a->kind == QUARKD_MOBIUS;
    a->csw = option_real(
        o, "csw",
        a->kind == QUARKD_CLOVER || a->kind == QUARKD_TWISTED_CLOVER || a->kind == QUARKD_EXP_CLOVER ? a->csw : NAN);
    a->mu = a->kind == QUARKD_TWISTED_MASS || a->kind == QUARKD_TWISTED_CLOVER ? a->mu : NAN;
    a->m5 = option_real(o, "m5", five ? a->m5 : NAN);
    a->b5 = option_real(o, "b5", mobius ? a->b5 : NAN);
    a->c5 = option_real(o, "c5", mobius ? a->c5 : NAN);
    a->ls = (int)option_integer(o, "ls", 2, 64, five ? a->ls : 0);
    a->doublet = option_text(o, "epsilon");
    a->epsilon = option_real(o, "epsilon", 0);
    a->twist_angle = option_real(o, "twist-angle", NAN);
}

/* The library's sentence for a missing coupling ends in its name, which here is that of an option. */
static void check_action(options *o, const quarkd_action *a)
{
    quarkd_error cause;
    if (quarkd_action_check(a, &cause) == QUARKD_OK)
        return;
    const char *needs = strstr(cause.message, "action needs "), *name = needs ? strrchr(needs, ' ') + 1 : NULL;
    if (name)
        complain(&o->error, cause.status, "%.*s--%s", (int)(name - cause.message), cause.message, name);
    else
        complain(&o->error, cause.status, "%s", cause.message);
}

static void read_boundary(options *o, quarkd_action *a)
{
    const char *text = option_text(o, "boundary");
    if ((a->cf = option_real(o, "cf", 1)) <= 0)
        complain(&o->error, QUARKD_INVALID, "--cf is %g; it must be positive", a->cf);
    if (!text)
        return;
    char signs[64];
    const size_t numbers = strspn(text, "0123456789+-, ");
    const bool open = is_word(text + numbers, strlen(text + numbers), "open");
    snprintf(signs, sizeof signs, "%.*s%s", (int)(open ? numbers : strlen(text)), text, open ? "1" : "");
    if (parse_integers(signs, a->boundary) != 4 || a->boundary[3] == QUARKD_OPEN)
        complain(&o->error, QUARKD_INVALID,
                 "--boundary is \"%s\"; it must be four signs, such as 1,1,1,-1 or 1,1,1,open", text);
    a->boundary[3] = open ? QUARKD_OPEN : a->boundary[3];
    a->opens_with_field = false;
}

int read_actions(options *o, quarkd_action *a, int room)
{
    const bool has_defaults = a->kappa != 0 || a->mass != 0;
    const bool has_mass = option_text(o, "mass"), has_kappa = option_text(o, "kappa");
    if (!has_defaults)
        option_required(o, "action");
    a->kind = option_choice(o, "action", action_names, a->kind);
    if (has_mass == has_kappa && (has_mass || !has_defaults))
        complain(&o->error, QUARKD_INVALID, "give either --mass or --kappa");
    read_fattening(o, a);
    read_couplings(o, a);
    a->csw_t = option_real(o, "csw-t", a->csw_t);
    a->kappa_normalised = option_text(o, "kappa-normalised");
    a->anisotropy = option_real(o, "anisotropy", a->anisotropy);
    read_boundary(o, a);
    const int count = spread_masses(o, a, room);
    check_action(o, a);
    return count;
}

void read_solver(options *o, quarkd_options *s)
{
    static const char *const parities[] = NAMES_OF(quarkd_sites);
    static const char *const schur_forms[] = NAMES_OF(quarkd_schur);
    if (option_text(o, "dagger") && option_text(o, "normal"))
        complain(&o->error, QUARKD_INVALID, "give --dagger or --normal, not both");
    s->matrix = option_text(o, "normal") ? QUARKD_NORMAL : option_text(o, "dagger") ? QUARKD_M_DAGGER : s->matrix;
    s->shift = option_real(o, "shift", s->shift);
    s->sites = option_choice(o, "parity", parities, s->sites);
    s->schur = option_choice(o, "schur", schur_forms, s->schur);
    s->reduce_to = option_choice(o, "reduce-to", parities, s->reduce_to);
    s->tolerance = option_real(o, "tol", s->tolerance);
    s->heavy_quark_tolerance = option_real(o, "heavy-quark-tol", s->heavy_quark_tolerance);
    s->max_iterations = (int)option_integer(o, "max-iterations", 1, 1000000000, s->max_iterations);
    s->fixed_iterations = (int)option_integer(o, "fixed-iterations", 1, 1000000000, 0);
    static const char *const choices[] = {"auto", "cg", "eigcg", "bicgstab", "bicgstab-l", "gcr", "multigrid", NULL};
    static const quarkd_solver solvers[] = {QUARKD_SOLVER_AUTO, QUARKD_CG,  QUARKD_EIGCG,    QUARKD_BICGSTAB,
                                            QUARKD_BICGSTAB_L,  QUARKD_GCR, QUARKD_MULTIGRID};
    if (option_text(o, "solver"))
        s->solver = solvers[option_choice(o, "solver", choices, 0)];
    s->cycle_length = (int)option_integer(o, "cycle-length", 1, 16, s->cycle_length);
    s->mr_steps = (int)option_integer(o, "mr-steps", 0, 16, s->mr_steps);
    if (option_text(o, "mr-steps") && !s->mr_steps)
        s->mr_steps = -1;
    s->multigrid_levels = (int)option_integer(o, "multigrid-levels", 2, 4, s->multigrid_levels);
    s->multigrid_vectors = (int)option_integer(o, "multigrid-vectors", 4, 64, s->multigrid_vectors);
    s->multigrid_aggregate = (int)option_integer(o, "multigrid-aggregate", 2, 16, s->multigrid_aggregate);
    static const char *const deflations[] = NAMES_OF(quarkd_deflation);
    s->deflation = option_choice(o, "deflation", deflations, s->deflation);
    s->deflation_vectors = (int)option_integer(o, "deflation-vectors", 1, 2048, s->deflation_vectors);
    s->sloppy = option_choice(o, "sloppy", precision_names, s->sloppy);
    s->apply_precision = option_choice(o, "precision", precision_names, s->apply_precision);
    s->link_reals = (int)option_integer(o, "reconstruct", 8, 18, s->link_reals);
    s->reliable_delta = option_real(o, "reliable-delta", s->reliable_delta);
    s->priority = (int)option_integer(o, "priority", -100, 100, 0);
    s->deadline_seconds = option_real(o, "deadline", 0);
    s->no_fallback |= option_text(o, "no-fallback") != NULL;
    s->history = option_text(o, "history");
    s->tune |= option_text(o, "tune") != NULL;
}

ensemble read_ensemble(options *o)
{
    enum { MAX_CHAIN = 10000000 };
    static const char *const starts[] = NAMES_OF(quarkd_start);
    ensemble e = {.chain = QUARKD_CHAIN_INIT};
    option_dims(o, e.chain.dims);
    option_required(o, "beta");
    e.chain.beta = option_real(o, "beta", 0);
    e.chain.seed = (uint64_t)option_integer(o, "seed", 0, LLONG_MAX, 1);
    e.chain.start = option_choice(o, "start", starts, QUARKD_COLD_START);
    e.count = (int)option_integer(o, "count", 1, MAX_CHAIN, 1);
    e.therm = (int)option_integer(o, "therm", 0, MAX_CHAIN, 200);
    e.skip = (int)option_integer(o, "skip", 1, MAX_CHAIN, 50);
    const long long sweeps = e.therm + (long long)(e.count - 1) * e.skip;
    if (sweeps > MAX_CHAIN)
        complain(&o->error, QUARKD_INVALID, "with this --count the chain is %lld sweeps; it can have at most %d",
                 sweeps, MAX_CHAIN);
    return e;
}
