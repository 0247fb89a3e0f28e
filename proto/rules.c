#include "rules.h"

#include <math.h>

/* ---- Actions ---- */

quarkd_status check_couplings(const Qd__Action *m, quarkd_error *err)
{
    static const char *const names[] = {[QUARKD_CLOVER] = "clover",
                                        [QUARKD_TWISTED_MASS] = "twisted-mass",
                                        [QUARKD_TWISTED_CLOVER] = "twisted-clover",
                                        [QUARKD_DOMAIN_WALL] = "domain-wall",
                                        [QUARKD_MOBIUS] = "mobius",
                                        [QUARKD_EXP_CLOVER] = "exp-clover"};
    const bool five = is_five_dimensional(m->kind);
    const struct {
        const char *name;
        bool needed, given;
    } couplings[] = {{"csw",
                      m->kind == QUARKD_CLOVER || m->kind == QUARKD_TWISTED_CLOVER || m->kind == QUARKD_EXP_CLOVER,
                      m->csw != 0 || m->zero_couplings & QUARKD_CSW},
                     {"mu", m->kind == QUARKD_TWISTED_MASS || m->kind == QUARKD_TWISTED_CLOVER,
                      m->mu != 0 || m->zero_couplings & QUARKD_MU},
                     {"m5", five, m->m5 != 0},
                     {"b5", m->kind == QUARKD_MOBIUS, m->b5 != 0},
                     {"c5", m->kind == QUARKD_MOBIUS, m->c5 != 0 || m->zero_couplings & QUARKD_C5},
                     {"ls", five, m->ls != 0}};
    for (int i = 0; i < COUNT(couplings); i++)
        if (couplings[i].needed && !couplings[i].given)
            return fail(err, QUARKD_INVALID, "the %s action needs %s", names[m->kind], couplings[i].name);
    if (five && m->m5 < 0)
        return fail(
            err, QUARKD_INVALID,
            "m5 is %g, which gives no light quark; the height has a positive sign here, unlike in QUDA, so give %g",
            m->m5, -m->m5);
    if (five && m->m5 > 2)
        return fail(err, QUARKD_INVALID, "m5 is %g, at which doublers become light; it must be above 0 and at most 2",
                    m->m5);
    return QUARKD_OK;
}

/* ---- Smearing ----
 *
 * On a smooth field a step of smearing multiplies the shortest waves by 1 - x, where x is its weight times the largest
 * eigenvalue of the Laplacian. Above x = 2 they grow, and soon swamp the rest. A few such steps do no harm, and are in
 * common use, so it is the growth over all the steps that is limited. */

static bool grows_beyond(double limit, double x, int steps)
{
    return pow(fabs(1 - x), steps) > limit;
}

quarkd_status check_gaussian(double width, int steps, int stride, int spins, quarkd_error *err)
{
    if (!(width >= 0 && width <= 1e4))
        return fail(err, QUARKD_INVALID, "the smearing's width is %g; it must be from 0 to 10^4", width);
    if (steps < 1 || steps > MAX_STEPS || stride < 0 || stride > 2)
        return fail(err, QUARKD_INVALID, "Gaussian smearing takes 1 to %d steps, and hops of 1 or 2 links", MAX_STEPS);
    const double hops = width / (stride ? stride : spins == 1 ? 2 : 1);
    int enough = steps;
    while (enough <= MAX_STEPS && grows_beyond(6, 3 * hops * hops / enough, enough))
        enough++;
    if (enough > MAX_STEPS)
        return fail(err, QUARKD_INVALID,
                    "Gaussian smearing of width %g diverges in up to %d steps; choose a smaller width", width,
                    MAX_STEPS);
    if (enough > steps)
        return fail(err, QUARKD_INVALID, "Gaussian smearing of width %g diverges in %d steps; it needs at least %d",
                    width, steps, enough);
    return QUARKD_OK;
}

/* ---- Links ---- */

enum { MAX_FIXING_SWEEPS = 1000000 };

#define FIXING                             \
    MAX_FIXING_SWEEPS, false,              \
    {                                      \
        {"tolerance", 1e-28, 1, 1e-14},    \
        {                                  \
            "overrelaxation", 1, 1.99, 1.7 \
        }                                  \
    }
#define ANGLE(axis)                 \
    {                               \
        "angle in " axis, -1e4, 1e4 \
    }

static const struct {
    const char *name;
    int most_steps;
    bool may_be_spatial;
    struct {
        const char *name;
        double lowest, highest, usual;
    } parameters[4];
} transforms[] = {
    [QUARKD_APE] = {"APE smearing", MAX_STEPS, true, {{"alpha", 0, 1, 0.5}}},
    [QUARKD_STOUT] = {"stout smearing", MAX_STEPS, true, {{"rho", 0, 1, 0.1}}},
    [QUARKD_HYP] = {"HYP smearing",
                    MAX_STEPS,
                    false,
                    {{"alpha1", 0, 1, 0.75}, {"alpha2", 0, 1, 0.6}, {"alpha3", 0, 1, 0.3}}},
    [QUARKD_WILSON_FLOW] = {"the Wilson flow", MAX_STEPS, false, {{"step", 0, 1, 0.01}}},
    [QUARKD_COULOMB_GAUGE] = {"Coulomb gauge", FIXING},
    [QUARKD_LANDAU_GAUGE] = {"Landau gauge", FIXING},
    [QUARKD_TWIST] = {"a twist", 1, false, {ANGLE("x"), ANGLE("y"), ANGLE("z"), ANGLE("t")}},
    [QUARKD_REUNITARISE] = {"reunitarising", 1},
    [QUARKD_MOMENTUM_STEP] = {"an update", 1, false, {{"step", -1e6, 1e6}, {"choice to reunitarise", 0, 1}}},
};

const char *transform_name(quarkd_transform_kind kind)
{
    return transforms[kind].name;
}

double transform_default(quarkd_transform_kind kind, int parameter)
{
    return (unsigned)kind < (unsigned)COUNT(transforms) ? transforms[kind].parameters[parameter].usual : 0;
}

/* Gives the x above, for a first parameter of 1. */
static double stiffness(const link_transform *t)
{
    const double laplacian = t->spatial ? 12 : 16, staples = t->spatial ? 4 : 6;
    return t->kind == QUARKD_STOUT ? laplacian
           : t->kind == QUARKD_APE ? laplacian / staples
           : t->kind == QUARKD_HYP ? laplacian / staples * (1 - t->parameters[1] * (1 - t->parameters[2]))
                                   : 0;
}

quarkd_status check_transform(const link_transform *t, quarkd_error *err)
{
    if ((unsigned)t->kind >= (unsigned)COUNT(transforms))
        return fail(err, QUARKD_INVALID, "there is no transformation number %d", (int)t->kind);
    const __auto_type row = &transforms[t->kind];
    if (t->steps < 0 || t->steps > row->most_steps)
        return fail(err, QUARKD_INVALID, "%s takes up to %d steps, not %d", row->name, row->most_steps, t->steps);
    if (t->spatial && !row->may_be_spatial)
        return fail(err, QUARKD_INVALID, "only APE and stout smearing can be spatial");
    for (int i = 0; i < COUNT(t->parameters); i++) {
        const __auto_type p = &row->parameters[i];
        if (!p->name && t->parameters[i] != 0)
            return fail(err, QUARKD_INVALID, "%s has no parameter number %d; leave it 0", row->name, i + 1);
        if (p->name && !(t->parameters[i] >= p->lowest && t->parameters[i] <= p->highest))
            return fail(err, QUARKD_INVALID, "the %s of %s is %g; it must be from %g to %g", p->name, row->name,
                        t->parameters[i], p->lowest, p->highest);
    }
    if (grows_beyond(10, stiffness(t) * t->parameters[0], t->steps))
        return fail(err, QUARKD_INVALID, "%d steps of %s with %s = %g make the field rougher; keep that below %.4g",
                    t->steps, row->name, row->parameters[0].name, t->parameters[0], 2 / stiffness(t));
    return QUARKD_OK;
}
