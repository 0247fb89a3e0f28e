/* The Wilson and clover actions: M = A + H, with A = m + 1 + 3/xi + C. Without the clover term C, A is a number. */
#include "dirac/even_odd.h"
#include "gauge/clover_term.h"
#include "gauge/packed_links.h"

#include <math.h>

enum { HELD_LINKS, HELD_TERM, HELD_INVERSE };

static bool has_clover(const operator_kind *kind)
{
    return kind->action == QUARKD_CLOVER;
}

static double diagonal_of(const action_parameters *p)
{
    return p->mass + 1 + 3 / p->anisotropy;
}

static double norm_bound(const action_parameters *p)
{
    return fabs(diagonal_of(p)) + 1 + 3 / p->anisotropy + 1.5 * (fabs(p->csw) + fabs(p->csw_t));
}

static void hop_bytes(const operator_kind *kind, int fields, double *shared, double *each)
{
    int precision = kind->precision[fields];
    *shared = 8 * link_bytes(precision, kind->link_reals[fields]) +
              (has_clover(kind) ? record_bytes(precision, CLOVER_REALS) : 0);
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

static quarkd_status bind(dirac_operator *op, gauge_field *u, const action_parameters *p, int fields, unsigned forms,
                          slot *s, quarkd_error *err)
{
    operator_kind *kind = &op->kind;
    derived **held = op->held[fields];
    const int precision = kind->precision[fields];
    const bool needs_term = forms & (FORM_BIT(FORM_FULL) | FORM_BIT(FORM_SCHUR));
    const bool inverts_own_parity = forms & ~(FORM_BIT(FORM_FULL) | FORM_BIT(FORM_SCHUR));

    s->flips = p->flips;
    s->spatial_weight = 1 / p->anisotropy;
    TRY(bind_diagonal(diagonal_of(p), p->mass, has_clover(kind) ? 0 : forms, s, err));

    TRY(packed_links_get(u, precision, kind->link_reals[fields], &held[HELD_LINKS], err));
    kind->link_reals[fields] = held[HELD_LINKS]->key.reals;
    s->fields[fields] = (operator_fields){.links = held[HELD_LINKS]->memory.data};
    if (!has_clover(kind))
        return QUARKD_OK;

    const clover_parameters clover = {s->diagonal, p->csw, p->csw_t};
    if (needs_term) {
        TRY(clover_term_get(u, clover, false, precision, &held[HELD_TERM], err));
        s->fields[fields].site_term = held[HELD_TERM]->memory.data;
    }
    if (needs_inverse(forms)) {
        TRY(clover_term_get(u, clover, true, precision, &held[HELD_INVERSE], err));
        s->fields[fields].site_inverse = held[HELD_INVERSE]->memory.data;
        TRY(check_regular(held[HELD_INVERSE], 1 - kind->parity, err));
        if (inverts_own_parity)
            TRY(check_regular(held[HELD_INVERSE], kind->parity, err));
    }
    return QUARKD_OK;
}

static void run_step(lane *l, const operator_kind *kind, int fields, const hop_step *s)
{
    hop_args args = {fields, s->sign};
    launch k = lane_launch(l, KERNEL_wilson_hop, kind->precision[fields], &args);
    launch_option(&k, OPTION_HOP, s->sign == 0 ? HOP_NONE : s->dagger ? HOP_DAGGER : HOP_PLAIN);
    launch_option(&k, OPTION_CLOVER, has_clover(kind));
    run_hop_step(l, kind, fields, &k, s);
}

#define WILSON_FAMILY                                                                         \
    .ghosts = {KERNEL_wilson_faces, 2 * SPIN_REALS, 1}, .iteration_passes = 28, .bind = bind, \
    .norm_bound = norm_bound, .hop_bytes = hop_bytes, .run_step = run_step, EVEN_ODD_FORMS

const action wilson_action = {"wilson",          GIVEN_ANISOTROPY, QUARKD_BICGSTAB, .site_term_is_number = true,
                              .hop_flops = 1320, WILSON_FAMILY};
const action clover_action = {"clover", GIVEN_ANISOTROPY | GIVEN_CSW, QUARKD_BICGSTAB, .hop_flops = 1320 + 504,
                              WILSON_FAMILY};
