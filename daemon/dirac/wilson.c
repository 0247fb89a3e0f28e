/* The Wilson and clover actions: M = A + H, with A = m + 1 + 3/xi + C. Without the clover term C, A is a number. */
#include "dirac/action.h"
#include "gauge/clover_term.h"
#include "gauge/packed_links.h"

#include <math.h>

enum { HELD_LINKS, HELD_TERM, HELD_INVERSE, HELD_PER_PRECISION };

static bool has_clover(const operator_kind *kind)
{
    return kind->action == QUARKD_CLOVER;
}

static double diagonal_of(const action_parameters *p)
{
    return p->mass + 1 + 3 / p->anisotropy;
}

static quarkd_status check(const action_parameters *p, quarkd_error *err)
{
    if (p->kind == QUARKD_WILSON && (p->csw != 0 || p->csw_t != 0))
        return fail(err, QUARKD_INVALID,
                    "the wilson action has no clover term; use the clover action, or leave csw out");
    return QUARKD_OK;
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
    *each = 2 * record_bytes(precision, SPINOR_REALS);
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
    derived **held = op->held + (ptrdiff_t)fields * HELD_PER_PRECISION;
    const int precision = kind->precision[fields];
    const bool needs_term = forms & (FORM_BIT(FORM_FULL) | FORM_BIT(FORM_SCHUR));
    const bool needs_inverse = forms & ~FORM_BIT(FORM_FULL);
    const bool inverts_own_parity = forms & ~(FORM_BIT(FORM_FULL) | FORM_BIT(FORM_SCHUR));

    s->flips = p->flips;
    s->spatial_weight = 1 / p->anisotropy;
    s->diagonal = diagonal_of(p);
    s->inverse_diagonal = 1 / s->diagonal;
    if (!has_clover(kind) && needs_inverse && fabs(s->diagonal) < 1e-12)
        return fail(err, QUARKD_SINGULAR,
                    "the site term is singular at mass %g; change the mass, or solve without "
                    "even-odd preconditioning",
                    p->mass);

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
    if (needs_inverse) {
        TRY(clover_term_get(u, clover, true, precision, &held[HELD_INVERSE], err));
        s->fields[fields].site_inverse = held[HELD_INVERSE]->memory.data;
        TRY(check_regular(held[HELD_INVERSE], 1 - kind->parity, err));
        if (inverts_own_parity)
            TRY(check_regular(held[HELD_INVERSE], kind->parity, err));
    }
    return QUARKD_OK;
}

/* One launch of the kernel: out = sign H in + addend(x), with A^-1 where `inverse` says. */
typedef struct {
    int parity, out;
    hop_term hop;
    float sign;
    int in;
    hop_addend addend;
    int x;
    hop_inverse inverse;
    fusion fused;
} step;

static void run(lane *l, const operator_kind *kind, int fields, step s)
{
    hop_args args = {fields, s.sign};
    launch k = lane_launch(l, KERNEL_wilson_hop, kind->precision[fields], &args);
    k.frame.parity = s.parity;
    launch_option(&k, OPTION_HOP, s.hop);
    launch_option(&k, OPTION_ADDEND, s.addend);
    launch_option(&k, OPTION_INVERSE, s.inverse);
    launch_option(&k, OPTION_CLOVER, has_clover(kind));
    if (s.hop != HOP_NONE) {
        launch_option(&k, OPTION_LINK_REALS, kind->link_reals[fields]);
        launch_operand(&k, OPERAND_IN, s.in, k.precision);
    }
    if (s.addend != ADD_NOTHING)
        launch_operand(&k, OPERAND_X, s.x, k.precision);
    if (s.inverse == INVERT_HOP_AND_COPY)
        launch_operand(&k, OPERAND_Y, s.fused.y, k.precision);
    hop_run(l, &k, s.out, s.fused, s.hop != HOP_NONE ? &action_of(kind->action)->ghosts : NULL);
}

static step site_inverse(int parity, int out, int x)
{
    return (step){.parity = parity, .out = out, .addend = ADD_X, .x = x, .inverse = INVERT_ALL};
}

static step inverted_hop(int parity, int out, hop_term hop, int in)
{
    return (step){.parity = parity, .out = out, .hop = hop, .sign = 1, .in = in, .inverse = INVERT_HOP};
}

/* out = x - H in */
static step subtracted_hop(int parity, int out, int x, hop_term hop, int in)
{
    return (step){.parity = parity, .out = out, .hop = hop, .sign = -1, .in = in, .addend = ADD_X, .x = x};
}

static void apply(lane *l, const operator_kind *kind, int fields, factor f, factor_vectors v, fusion fused)
{
    const int p = kind->parity, q = 1 - p;
    const hop_term hop = f.dagger ? HOP_DAGGER : HOP_PLAIN;
    /* A number commutes with the hop. */
    const operator_form form = f.form == FORM_SCHUR_RIGHT && !has_clover(kind) ? FORM_SCHUR_LEFT : f.form;
    step last;
    if (form == FORM_FULL) {
        last = (step){.parity = BOTH_PARITIES,
                      .out = v.out,
                      .hop = hop,
                      .sign = 1,
                      .in = v.in,
                      .addend = ADD_SITE_TERM,
                      .x = v.in};
    } else if (form == FORM_SITE_INVERSE) {
        last = site_inverse(p, v.out, v.in);
    } else if (form == FORM_HOP) {
        last = inverted_hop(p, v.out, hop, v.in);
    } else {
        if (form == FORM_SCHUR_RIGHT && fused.kind != FUSE_DESCENT)
            run(l, kind, fields, site_inverse(p, v.temporary[1], v.in));
        run(l, kind, fields, inverted_hop(q, v.temporary[0], hop, form == FORM_SCHUR_RIGHT ? v.temporary[1] : v.in));
        last = subtracted_hop(p, v.out, v.in, hop, v.temporary[0]);
        last.addend = form == FORM_SCHUR ? ADD_SITE_TERM : ADD_X;
        last.inverse = form == FORM_SCHUR_LEFT ? INVERT_HOP : INVERT_NOTHING;
        /* In CG the adjoint comes next and starts with A^-1, which this kernel has in its registers. */
        if (form == FORM_SCHUR_LEFT && fused.kind == FUSE_NORM && has_clover(kind)) {
            last.inverse = INVERT_HOP_AND_COPY;
            fused.y = v.temporary[1];
        }
    }
    last.fused = fused;
    run(l, kind, fields, last);
}

static void prepare(lane *l, const operator_kind *kind, bool dagger, const schur_vectors *v)
{
    run(l, kind, PRECISE, site_inverse(1 - kind->parity, v->temporary, v->b_q));
    run(l, kind, PRECISE, subtracted_hop(kind->parity, v->rhs, v->b_p, dagger ? HOP_DAGGER : HOP_PLAIN, v->temporary));
}

static void reconstruct(lane *l, const operator_kind *kind, bool dagger, const schur_vectors *v)
{
    step s = subtracted_hop(1 - kind->parity, v->x_q, v->b_q, dagger ? HOP_DAGGER : HOP_PLAIN, v->x_p);
    s.inverse = INVERT_ALL;
    run(l, kind, PRECISE, s);
}

#define WILSON_FAMILY(action_name, flops)                                                                             \
    {                                                                                                                 \
        .name = (action_name), .default_solver = QUARKD_BICGSTAB, .hop_flops = (flops),                               \
        .ghosts = {KERNEL_wilson_faces, SPINOR_REALS / 2, 1}, .check = check, .bind = bind, .norm_bound = norm_bound, \
        .hop_bytes = hop_bytes, .apply = apply, .prepare = prepare, .reconstruct = reconstruct                        \
    }

const action wilson_action = WILSON_FAMILY("wilson", 1320), clover_action = WILSON_FAMILY("clover", 1320 + 504);
