/* The Wilson family: M = A + H, with A = T + i mu g5 and T = m + 1 + 3/xi + C. Without the clover term C, T is a
 * number. A twisted doublet has two slices, and A = T + i mu g5 tau3 - epsilon tau1. The
 * exponential clover term has T = c exp(C / c), with c = m + 4. */
#include "dirac/even_odd.h"
#include "gauge/clover_term.h"

#include <math.h>

enum { HELD_TERM = HELD_LINKS + 1, HELD_INVERSE };

static bool has_clover(const operator_kind *kind)
{
    return action_of(kind->action)->couplings & GIVEN_CSW;
}

static bool is_twisted(const operator_kind *kind)
{
    return action_of(kind->action)->couplings & GIVEN_MU;
}

static double diagonal_of(const action_parameters *p)
{
    return p->mass + 1 + 3 / p->anisotropy;
}

static double clover_bound(const action_parameters *p)
{
    return 1.5 * (fabs(p->csw) + fabs(p->csw_t));
}

static quarkd_status check(const action_parameters *p, quarkd_error *err)
{
    if (p->epsilon != 0 && !p->doublet)
        return fail(err, QUARKD_INVALID, "epsilon couples the two flavours of a doublet; ask for one");
    if (p->hasenbusch_twist != 0 && p->doublet)
        return fail(err, QUARKD_INVALID, "the Hasenbusch twist is for one flavour, and not for a doublet");
    if (p->given & GIVEN_CF && !(p->given & GIVEN_OPEN))
        return fail(err, QUARKD_INVALID,
                    "cf improves an open boundary; leave it out, or make the boundary in time open");
    if (p->given & GIVEN_OPEN && p->given & GIVEN_ANISOTROPY)
        return fail(err, QUARKD_INVALID, "an open boundary is for isotropic lattices");
    if (p->kind == QUARKD_EXP_CLOVER && !(clover_bound(p) < 20 * diagonal_of(p)))
        return fail(err, QUARKD_INVALID,
                    "the exponential clover term needs 4 + m well above 0 for its csw, and that is %g", diagonal_of(p));
    return QUARKD_OK;
}

static double norm_bound(const action_parameters *p)
{
    const double constant = fabs(diagonal_of(p)) + fabs(p->boundary_shift);
    const double term =
        p->kind == QUARKD_EXP_CLOVER ? constant * exp(clover_bound(p) / diagonal_of(p)) : constant + clover_bound(p);
    return term + 1 + 3 / p->anisotropy + fabs(p->mu) + fabs(p->hasenbusch_twist) + fabs(p->epsilon);
}

static double gap(const action_parameters *p)
{
    const double even = twist_on(p, EVEN), odd = twist_on(p, ODD);
    return even * odd > 0 ? fmax(0, fmin(fabs(even), fabs(odd)) - fabs(p->epsilon)) : 0;
}

static void hop_bytes(const operator_kind *kind, int fields, double *shared, double *each)
{
    int precision = kind->precision[fields];
    const int terms = !has_clover(kind) ? 0 : is_twisted(kind) && kind->variant[fields] == CLOVER_STORED ? 2 : 1;
    *shared = 8 * link_bytes(precision, kind->link_reals[fields]) + terms * record_bytes(precision, CLOVER_REALS);
    *each = 2 * record_bytes(precision, 4 * SPIN_REALS);
}

static quarkd_status check_regular(const derived *inverse, int parity, quarkd_error *err)
{
    if (inverse->singular[parity] == 0)
        return QUARKD_OK;
    return fail(err, QUARKD_SINGULAR,
                "the clover term is singular at %.0f %s sites; change the mass or csw, or solve without even-odd "
                "preconditioning",
                inverse->singular[parity], parity == EVEN ? "even" : "odd");
}

/* A sloppy twisted term is solved on the fly if that is safe, which its double-precision inverse has found out. */
static quarkd_status bind_inverse(dirac_operator *op, gauge_field *u, const action_parameters *p,
                                  clover_parameters clover, int fields, slot *s, quarkd_error *err)
{
    operator_kind *kind = &op->kind;
    derived **inverse = &op->holds.held[fields][HELD_INVERSE];
    if (is_twisted(kind) && !p->doublet && kind->precision[fields] != PRECISION_DOUBLE) {
        TRY(clover_term_get(u, clover, true, PRECISION_DOUBLE, inverse, err));
        if ((*inverse)->indefinite == 0) {
            kind->variant[fields] = CLOVER_SOLVED;
            return QUARKD_OK;
        }
        derived_release(*inverse);
        *inverse = NULL;
    }
    TRY(clover_term_get(u, clover, true, kind->precision[fields], inverse, err));
    s->fields[fields].site_inverse = (*inverse)->memory.data;
    return QUARKD_OK;
}

static quarkd_status bind(dirac_operator *op, gauge_field *u, const action_parameters *p, int fields, unsigned forms,
                          slot *s, quarkd_error *err)
{
    operator_kind *kind = &op->kind;
    derived **held = op->holds.held[fields];
    const double diagonal = diagonal_of(p);
    clover_parameters clover = {diagonal,
                                p->csw,
                                p->csw_t,
                                is_twisted(kind),
                                .exponential = p->kind == QUARKD_EXP_CLOVER,
                                p->flips & OPEN_IN_TIME,
                                p->boundary_shift};
    for (int parity = EVEN; parity <= ODD; parity++) {
        clover.twist[parity] = squared_twist_on(p, parity);
        TRY(bind_diagonal(is_twisted(kind) ? diagonal * diagonal + clover.twist[parity] : diagonal, p->mass,
                          has_clover(kind) ? 0 : forms, s, err));
        s->mu[parity] = twist_on(p, parity);
        s->twisted_inverse[parity] = s->inverse_diagonal;
    }
    s->diagonal = diagonal;
    s->epsilon = p->epsilon;
    TRY(bind_wilson_links(op, u, p, fields, s, err));
    kind->variant[fields] = has_clover(kind) ? CLOVER_STORED : CLOVER_NONE;
    if (!has_clover(kind))
        return QUARKD_OK;

    if (is_twisted(kind) || forms & (FORM_BIT(FORM_FULL) | FORM_BIT(FORM_SCHUR))) {
        TRY(clover_term_get(u, clover, false, kind->precision[fields], &held[HELD_TERM], err));
        s->fields[fields].site_term = held[HELD_TERM]->memory.data;
    }
    if (needs_inverse(forms)) {
        TRY(bind_inverse(op, u, p, clover, fields, s, err));
        TRY(check_regular(held[HELD_INVERSE], 1 - kind->parity, err));
        if (forms & ~(FORM_BIT(FORM_FULL) | FORM_BIT(FORM_SCHUR)))
            TRY(check_regular(held[HELD_INVERSE], kind->parity, err));
    }
    return QUARKD_OK;
}

static void run_step(launch_context *l, const operator_kind *kind, int fields, const hop_step *s)
{
    const bool doublet = l->lattice->slices > 1;
    hop_args args = {fields, s->sign, s->dagger};
    launch k = launch_of(l, doublet ? KERNEL_doublet_hop : KERNEL_wilson_hop, kind->precision[fields], &args);
    launch_option(&k, OPTION_HOP, hop_term_of(s));
    launch_option(&k, OPTION_CLOVER, kind->variant[fields]);
    launch_option(&k, OPTION_TWISTED, is_twisted(kind));
    launch_option(&k, OPTION_COLUMN, doublet && s->inverse != INVERT_NOTHING);
    if (has_clover(kind) && (s->inverse != INVERT_NOTHING || s->addend == ADD_SITE_TERM))
        k.shared_bytes = record_bytes(k.precision, CLOVER_REALS);
    run_hop_step(l, kind, fields, &k, s);
}

#define WILSON_FAMILY                                                                             \
    WILSON_GHOSTS, .iteration_passes = 28, .diagonal = diagonal_of, .check = check, .bind = bind, \
                   .norm_bound = norm_bound, .gap = gap, .hop_bytes = hop_bytes, .run_step = run_step, EVEN_ODD_FORMS

enum {
    PLAIN = GIVEN_ANISOTROPY | GIVEN_NORMALISATION | GIVEN_OPEN,
    CLOVER = GIVEN_CSW | GIVEN_CF,
    TWISTED = PLAIN | GIVEN_MU | GIVEN_DOUBLET | GIVEN_HASENBUSCH
};

const action wilson_action = {"wilson",          PLAIN,        QUARKD_BICGSTAB, .site_term_is_number = true,
                              .hop_flops = 1320, WILSON_FAMILY};
const action clover_action = {"clover", PLAIN | CLOVER, QUARKD_BICGSTAB, .hop_flops = 1320 + 504, WILSON_FAMILY};
const action exp_clover_action = {"exp-clover", (PLAIN & ~GIVEN_ANISOTROPY) | CLOVER, QUARKD_BICGSTAB,
                                  .hop_flops = 1320 + 504, WILSON_FAMILY};
const action twisted_mass_action = {"twisted-mass", TWISTED, QUARKD_CG, .hop_flops = 1320 + 72, WILSON_FAMILY};
const action twisted_clover_action = {"twisted-clover", TWISTED | CLOVER, QUARKD_CG, .hop_flops = 1320 + 552,
                                      WILSON_FAMILY};
