#include "dirac/action.h"

#include <math.h>

static const action *const action_table[] = {[QUARKD_WILSON] = &wilson_action,
                                             [QUARKD_CLOVER] = &clover_action,
                                             [QUARKD_STAGGERED] = &staggered_action,
                                             [QUARKD_ASQTAD] = &asqtad_action,
                                             [QUARKD_HISQ] = &hisq_action,
                                             [QUARKD_TWISTED_MASS] = &twisted_mass_action,
                                             [QUARKD_TWISTED_CLOVER] = &twisted_clover_action,
                                             [QUARKD_DOMAIN_WALL] = &domain_wall_action,
                                             [QUARKD_MOBIUS] = &mobius_action,
                                             [QUARKD_EXP_CLOVER] = &exp_clover_action};

const action *action_of(quarkd_action_kind kind)
{
    return (unsigned)kind < (unsigned)COUNT(action_table) ? action_table[kind] : NULL;
}

quarkd_status action_check(const action_parameters *p, quarkd_error *err)
{
    const action *a = action_of(p->kind);
    if (!a)
        return fail(err, QUARKD_INVALID, "this daemon has no action number %d", (int)p->kind);
    const struct {
        const char *name;
        unsigned bit;
        const double *values;
        int count;
    } couplings[] = {{"mass", 0, &p->mass, 1},
                     {"csw", GIVEN_CSW, &p->csw, 1},
                     {"csw_t", GIVEN_CSW, &p->csw_t, 1},
                     {"anisotropy", GIVEN_ANISOTROPY, &p->anisotropy, 1},
                     {"mu", GIVEN_MU, &p->mu, 1},
                     {"Hasenbusch twist", GIVEN_HASENBUSCH, &p->hasenbusch_twist, 1},
                     {"doublet or epsilon", GIVEN_DOUBLET, &p->epsilon, 1},
                     {"Ls", GIVEN_LS},
                     {"open boundary", GIVEN_OPEN},
                     {"cf", GIVEN_CF, &p->boundary_shift, 1},
                     {"kappa normalisation", GIVEN_NORMALISATION},
                     {"m5", GIVEN_M5, &p->m5, 1},
                     {"b5", GIVEN_B5, &p->b5, 1},
                     {"c5", GIVEN_C5, &p->c5, 1},
                     {"u0", GIVEN_U0, &p->u0, 1},
                     {"Naik epsilon", GIVEN_NAIK_EPSILON, &p->naik_epsilon, 1},
                     {"path coefficient", GIVEN_PATHS, p->paths, PATH_CLASSES},
                     {"first-level path coefficient", GIVEN_FIRST_PATHS, p->first_paths, PATH_CLASSES}};
    for (int i = 0; i < COUNT(couplings); i++) {
        for (int n = 0; n < couplings[i].count; n++)
            if (!(fabs(couplings[i].values[n]) <= 1e6))
                return fail(err, QUARKD_INVALID, "%s is %g; it must be a number between -1e6 and 1e6",
                            couplings[i].name, couplings[i].values[n]);
        if (couplings[i].bit & p->given & ~a->couplings)
            return fail(err, QUARKD_INVALID, "the %s action has no %s; leave it out, or use an action that has",
                        a->name, couplings[i].bit == GIVEN_CSW ? "clover term, and so no csw" : couplings[i].name);
    }
    if (p->anisotropy < 1e-6)
        return fail(err, QUARKD_INVALID, "anisotropy is %g; it must be at least 1e-6", p->anisotropy);
    if (p->given & GIVEN_NORMALISATION && !(fabs(a->diagonal(p)) > 1e-6))
        return fail(err, QUARKD_INVALID, "at this mass kappa is infinite; use the mass normalisation");
    return a->check ? a->check(p, err) : QUARKD_OK;
}

quarkd_status choose_fattening(const gauge_field *u, const action_parameters *p, fattening *f, quarkd_error *err)
{
    const action *a = action_of(p->kind);
    if (!a->fatten)
        return fail(err, QUARKD_INVALID, "the %s action has no fat and long links; use asqtad or hisq", a->name);
    if (u->open)
        return fail(err, QUARKD_INVALID, "this field has open boundaries, which %s does not have", a->name);
    if (u->sets > 1 && p->given)
        return fail(err, QUARKD_INVALID,
                    "these links are fat and long already; leave out u0, the Naik epsilon and paths");
    a->fatten(p, f);
    return QUARKD_OK;
}

/* 8 reals cost more arithmetic than 12. Half precision has none to spare, and nor has a small lattice, or a
 * kernel whose slices share their links. */
int choose_link_reals(const device *d, const geometry *g, int precision, int asked)
{
    if (asked)
        return asked;
    if (!d->backend->launch_bound)
        return 18;
    return precision != PRECISION_HALF && fills_a_gpu(g) && g->slices == 1 ? 8 : 12;
}

spinor_shape vector_shape(const action_parameters *p)
{
    return shape_of_action(p->kind, p->ls, p->doublet);
}

geometry operator_lattice(const gauge_field *u, const action_parameters *p)
{
    return with_shape(u->lattice, vector_shape(p));
}

factor factor_adjoint(factor f)
{
    operator_form form = f.form == FORM_SCHUR_LEFT    ? FORM_SCHUR_RIGHT
                         : f.form == FORM_SCHUR_RIGHT ? FORM_SCHUR_LEFT
                                                      : f.form;
    return (factor){form, !f.dagger};
}

size_t operator_halo_bytes(const geometry *g, const operator_kind *kind, int parity)
{
    return ghost_bytes(g, action_of(kind->action)->ghosts, parity, kind->precision[PRECISE]);
}

quarkd_status operator_reserve_halo(device *d, const geometry *g, const operator_kind *kind, int parity, int width,
                                    quarkd_error *err)
{
    return halo_reserve(&d->halo, FOR_TASKS, (size_t)width * operator_halo_bytes(g, kind, parity), err);
}
