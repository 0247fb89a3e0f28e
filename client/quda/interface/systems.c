/* Translates a QudaInvertParam into a system of the daemon. */
#include "interface.h"

#include <complex.h>

/* The host's asymmetric Schur complement is `scale` times the action's. */
static quarkd_action mobius_action(const char *call, const QudaInvertParam *p, double *scale)
{
    INSIST(call, p, mass_normalization, == QUDA_KAPPA_NORMALIZATION);
    INSIST(call, p, solution_type, == QUDA_MATPC_SOLUTION);
    INSIST(call, p, matpc_type, >= QUDA_MATPC_EVEN_EVEN_ASYMMETRIC);
    INSIST_UP_TO(call, p, Ls, QUDA_MAX_DWF_LS);
    quarkd_action a = QUARKD_ACTION_INIT;
    a.kind = QUARKD_MOBIUS;
    a.mass = p->mass;
    a.ls = p->Ls;
    a.m5 = -p->m5;
    a.b5 = creal(p->b_5[0]);
    a.c5 = creal(p->c_5[0]);
    for (int s = 0; s < p->Ls; s++)
        if ((p->b_5[s] != a.b5 || p->c_5[s] != a.c5) && REFUSE("b_5 and c_5 must be real, and the same on each slice"))
            die(call);
    *scale = 1 / (a.b5 * (4 + p->m5) + 1);
    return a;
}

/* The host's M in the kappa normalisation is `scale` times the action's. */
static quarkd_action wilson_action(const char *call, const QudaInvertParam *p, double *scale)
{
    static const quarkd_action_kind kinds[] = {[QUDA_WILSON_DSLASH] = QUARKD_WILSON,
                                               [QUDA_CLOVER_WILSON_DSLASH] = QUARKD_CLOVER,
                                               [QUDA_TWISTED_MASS_DSLASH] = QUARKD_TWISTED_MASS,
                                               [QUDA_TWISTED_CLOVER_DSLASH] = QUARKD_TWISTED_CLOVER};
    INSIST_UP_TO(call, p, dslash_type, QUDA_TWISTED_CLOVER_DSLASH);
    INSIST_UP_TO(call, p, mass_normalization, QUDA_ASYMMETRIC_MASS_NORMALIZATION);
    INSIST(call, p, kappa, != 0);
    quarkd_action a = QUARKD_ACTION_INIT;
    a.kind = kinds[p->dslash_type];
    a.kappa_normalised = true;
    *scale = 1;
    if (a.kind == QUARKD_CLOVER || a.kind == QUARKD_TWISTED_CLOVER) {
        INSIST(call, p, clover_rho, == 0);
        const clover_term term = loaded_clover(call);
        a.csw = term.coefficients[0] / p->kappa;
        a.csw_t = term.coefficients[1] / p->kappa;
        *scale = term.diagonal;
    }
    a.kappa = p->kappa / *scale;
    if (a.kind == QUARKD_TWISTED_MASS || a.kind == QUARKD_TWISTED_CLOVER) {
        INSIST(call, p, twist_flavor, != QUDA_TWIST_NO);
        a.mu = p->mu;
        a.doublet = p->twist_flavor == QUDA_TWIST_NONDEG_DOUBLET;
        a.epsilon = a.doublet ? p->epsilon : 0;
        a.hasenbusch_twist = p->tm_rho;
    }
    return a;
}

/* The asymmetric S S^+ is g5 S^+ S g5 with the twists negated. */
solves system_of(const char *call, const QudaInvertParam *p)
{
    INSIST(call, p, cpu_prec, >= QUDA_SINGLE_PRECISION);
    INSIST(call, p, gamma_basis, != 0);
    INSIST(call, p, solution_type, != 0);
    double scale;
    const bool wall = p->dslash_type == QUDA_MOBIUS_DWF_DSLASH;
    const quarkd_action action = wall ? mobius_action(call, p, &scale) : wilson_action(call, p, &scale);
    const bool whole = p->solution_type == QUDA_MAT_SOLUTION, normal = p->solution_type == QUDA_MATPCDAG_MATPC_SOLUTION;
    const bool odd = p->matpc_type == QUDA_MATPC_ODD_ODD || p->matpc_type == QUDA_MATPC_ODD_ODD_ASYMMETRIC;
    const bool asymmetric = !whole && p->matpc_type >= QUDA_MATPC_EVEN_EVEN_ASYMMETRIC;
    if (!whole)
        INSIST(call, p, matpc_type, >= (normal && p->dagger ? QUDA_MATPC_EVEN_EVEN_ASYMMETRIC : QUDA_MATPC_EVEN_EVEN));
    if (action.hasenbusch_twist != 0 && !(asymmetric && odd))
        INSIST(call, p, tm_rho, == 0);

    const host_spinors spinors = {host_precision(p->cpu_prec),
                                  wall             ? WALL_SPINORS
                                  : action.doublet ? DOUBLET_SPINORS
                                                   : WILSON_SPINORS,
                                  whole ? QUARKD_ALL_SITES
                                  : odd ? QUARKD_ODD_SITES
                                        : QUARKD_EVEN_SITES,
                                  !whole,
                                  p->gamma_basis == QUDA_CHIRAL_GAMMA_BASIS,
                                  normal && p->dagger,
                                  action.ls};
    solves r = solves_of(call, spinors);
    scale = whole || asymmetric ? scale : 1;
    scale /= p->mass_normalization == QUDA_ASYMMETRIC_MASS_NORMALIZATION ? 2 * p->kappa : 1;
    r.source_factor = 1 / (normal ? scale * scale : scale);
    r.action = action;
    r.action.anisotropy = loaded_field()->anisotropy;
    r.action.boundary[3] = loaded_field()->boundary;
    r.action.opens_with_field = false; /* A host that cuts its links keeps its quarks on every slice. */
    r.action.mu *= spinors.times_g5 ? -1 : 1;
    r.action.hasenbusch_twist *= spinors.times_g5 ? -1 : 1;
    r.options.matrix = normal ? QUARKD_NORMAL : p->dagger ? QUARKD_M_DAGGER : QUARKD_M;
    r.options.schur = asymmetric ? QUARKD_ASYMMETRIC : QUARKD_SYMMETRIC;
    return r;
}
