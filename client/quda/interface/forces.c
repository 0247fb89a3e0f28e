/* The gauge force from a list of paths, and the force of twisted-clover quarks. */
#include "interface.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_LOOP = 30 };

static host_momenta force_arrays(const char *call, void *const *directions, const QudaGaugeParam *p)
{
    start_on_lattice(call, p);
    INSIST(call, p, location, == QUDA_CPU_FIELD_LOCATION);
    INSIST(call, p, anisotropy, == 1);
    INSIST(call, p, use_resident_mom, == 0);
    INSIST(call, p, make_resident_mom, == 0);
    INSIST(call, p, return_result_mom, != 0);
    INSIST(call, p, gauge_order, == QUDA_QDP_GAUGE_ORDER);
    return (host_momenta){host_precision(p->cpu_prec),
                          {directions[0], directions[1], directions[2], directions[3]},
                          PACKED_REALS * (size_t)p->cpu_prec};
}

static quarkd_status open_force(const host_momenta *h, const QudaGaugeParam *p, quarkd_momentum **force)
{
    return momentum_open(p->overwrite_mom ? &(host_momenta){0} : h, force);
}

/* ---- The gauge force ---- */

/* A link and its path make a loop. The paths are those of an action if each link of a loop has it, with one
 * coefficient. */
typedef struct {
    int count;
    struct {
        char steps[2 * LONGEST_LOOP + 1];
        double by_link[LONGEST_LOOP];
    } loops[MAX_LOOPS];
} loop_table;

/* Writes the loop from one of its links on, in either sense. */
static void write_steps(const int *steps, int length, int first, bool reversed, char *text)
{
    for (int i = 0; i < length; i++, text += 2) {
        const int step = steps[(first + (reversed ? length - i : i)) % length];
        text[0] = (step < 4) != reversed ? '+' : '-';
        text[1] = "xyzttzyx"[step];
    }
    *text = 0;
}

/* A loop is named by the first of its texts in the alphabet. */
static quarkd_status add_path(loop_table *t, int mu, const int *path, int length, double coefficient)
{
    int steps[LONGEST_LOOP] = {mu}, link = 0;
    if (length < 1 || ++length > LONGEST_LOOP)
        return REFUSE("a path has 1 to %d steps", LONGEST_LOOP - 1);
    for (int i = 1; i < length; i++)
        if ((unsigned)(steps[i] = path[i - 1]) > 7)
            return REFUSE("a path has the step %d", steps[i]);
    char name[sizeof t->loops->steps] = "~", text[sizeof name];
    for (int i = 0; i < 2 * length; i++) {
        write_steps(steps, length, i / 2, i % 2, text);
        if (strcmp(text, name) < 0) {
            memcpy(name, text, sizeof name);
            link = i % 2 ? i / 2 : (length - i / 2) % length;
        }
    }
    int n = 0;
    while (n < t->count && strcmp(t->loops[n].steps, name) != 0)
        n++;
    if (n == MAX_LOOPS)
        return REFUSE("the paths make more than %d loops", MAX_LOOPS);
    t->count += n == t->count;
    memcpy(t->loops[n].steps, name, sizeof name);
    t->loops[n].by_link[link] += coefficient;
    return QUARKD_OK;
}

static quarkd_status list_loops(const loop_table *t, quarkd_loop *loops)
{
    for (int n = 0; n < t->count; n++) {
        loops[n] = (quarkd_loop){t->loops[n].steps, t->loops[n].by_link[0]};
        for (size_t i = 1; i < strlen(loops[n].steps) / 2; i++)
            if (t->loops[n].by_link[i] != loops[n].coefficient)
                return REFUSE("the paths are not those of an action: the links of %s differ in it", loops[n].steps);
    }
    return QUARKD_OK;
}

static quarkd_status add_gauge_force(const host_links *links, const loop_table *t, double dt, const host_momenta *h,
                                     const QudaGaugeParam *p)
{
    quarkd_loop loops[MAX_LOOPS];
    const quarkd_gauge_action action = {sizeof action, QUARKD_OWN_LOOPS, 3, 1, 0, t->count, loops, false};
    quarkd_gauge *u;
    quarkd_momentum *force;
    TRY(list_loops(t, loops));
    TRY(links_get(links, &u));
    TRY(open_force(h, p, &force));
    TRY(ON_FIRST(quarkd_gauge_force(u, &action, dt, force, NULL, &job.error)));
    return momentum_deliver(h);
}

int computeGaugeForceQuda(void *force, void *links, int ***paths, int *lengths, double *coefficients, int count,
                          int longest, double dt, QudaGaugeParam *p)
{
    INSIST(__func__, p, use_resident_gauge, == 0);
    INSIST(__func__, p, make_resident_gauge, == 0);
    const host_momenta h = force_arrays(__func__, force, p);
    const host_links own = interleaved_links(__func__, links, p, 1);
    loop_table *t = allocate(sizeof *t);
    for (int i = 0; i < 4 * count; i++)
        if (add_path(t, i % 4, paths[i % 4][i / 4], lengths[i / 4], coefficients[i / 4]))
            die(__func__);
    SERVE(h.precision, add_gauge_force(&own, t, dt, &h, p));
    free(t);
    free(own.data[0]);
    return 0;
}

/* ---- The force of quarks ---- */

typedef struct {
    solves system;
    void **x, **x0; /* The second is NULL unless it is for a ratio. */
    const double *coefficients;
    double factor;
    int count;
    double determinants[2];
} quark_terms;

/* The system's operator is K = g5 S^+ g5, so X^+ dS Y is the conjugate of (g5 Y)^+ dK x, and g5 Y = K x + g5 x0. */
static quarkd_status add_quark_force(const quark_terms *q, const host_momenta *h, const QudaGaugeParam *p)
{
    quarkd_spinor *solutions[MAX_FORCE_TERMS], *left[MAX_FORCE_TERMS] = {0};
    double weights[MAX_FORCE_TERMS];
    quarkd_fermion_terms terms = QUARKD_FERMION_TERMS_INIT;
    host_spinors as_given = q->system.spinors;
    as_given.times_g5 = false;
    for (int i = 0; i < q->count; i++) {
        const int n = terms.count;
        weights[n] = q->factor * q->coefficients[i];
        TRY(spinor_send(&as_given, terms.count++, q->x[i], &solutions[n]));
        if (q->x0) {
            weights[n + 1] = weights[n];
            solutions[n + 1] = solutions[n];
            TRY(spinor_send(&q->system.spinors, terms.count++, q->x0[i], &left[n + 1]));
        }
    }
    terms.solutions = solutions;
    terms.left = left;
    terms.weights = weights;
    terms.sites = as_given.sites;
    terms.schur = QUARKD_ASYMMETRIC;
    quarkd_gauge *u;
    quarkd_momentum *force;
    memcpy(terms.determinants, q->determinants, sizeof terms.determinants);
    TRY(loaded_links(&u));
    TRY(open_force(h, p, &force));
    TRY(ON_FIRST(quarkd_fermion_force(u, &q->system.action, &terms, -2, force, NULL, &job.error)));
    return momentum_deliver(h);
}

/* A doublet has no second fields, and `is_ratio` then only leaves out its determinant. */
void computeTMCloverForceQuda(void *force, void **x, void **x0, double *coefficients, int count, QudaGaugeParam *links,
                              QudaInvertParam *p, int is_ratio)
{
    INSIST(__func__, p, solution_type, == QUDA_MATPCDAG_MATPC_SOLUTION);
    INSIST(__func__, p, dagger, == QUDA_DAG_YES);
    INSIST(__func__, p, input_location, == QUDA_CPU_FIELD_LOCATION);
    INSIST(__func__, p, dirac_order, == QUDA_DIRAC_ORDER);
    const host_momenta h = force_arrays(__func__, force, links);
    quark_terms q = {system_of(__func__, p), x, .coefficients = coefficients, 1 / (4 * p->kappa * p->kappa), count};
    if (q.system.source_factor != 1 && REFUSE("the force needs an operator in the kappa normalisation"))
        die(__func__);
    const bool doublet = q.system.action.doublet;
    q.x0 = is_ratio && !doublet ? x0 : NULL;
    q.factor /= doublet ? p->evmax : 1;
    q.determinants[q.system.spinors.sites == QUARKD_EVEN_SITES] = is_ratio ? 0 : doublet ? 1 : 2;
    if ((count < 1 || count > MAX_FORCE_TERMS / (q.x0 ? 2 : 1)) &&
        REFUSE("there are %d fields, which is too many or too few", count))
        die(__func__);
    SERVE(h.precision, add_quark_force(&q, &h, links));
}
