#include "dirac/even_odd.h"

#include "gauge/packed_links.h"

#include <math.h>

bool needs_inverse(unsigned forms)
{
    return forms & ~(FORM_BIT(FORM_FULL) | FORM_BIT(FORM_ROOT) | FORM_BIT(FORM_SITE));
}

quarkd_status bind_diagonal(double diagonal, double mass, unsigned forms, slot *s, quarkd_error *err)
{
    s->diagonal = diagonal;
    s->inverse_diagonal = 1 / diagonal;
    if (needs_inverse(forms) && fabs(diagonal) < 1e-12)
        return fail(err, QUARKD_SINGULAR,
                    "the site term is singular at mass %g; change the mass, or solve without even-odd preconditioning",
                    mass);
    return QUARKD_OK;
}

int time_form_of(const gauge_field *u, const action_parameters *p)
{
    return p->flips & OPEN_IN_TIME ? TIME_OPEN : u->temporal_gauge ? TIME_UNIT_LINKS : TIME_PLAIN;
}

quarkd_status bind_wilson_links(dirac_operator *op, gauge_field *u, const action_parameters *p, int fields, slot *s,
                                quarkd_error *err)
{
    derived **links = &op->holds.held[fields][HELD_LINKS];
    TRY(packed_links_get(u, op->kind.precision[fields], op->kind.link_reals[fields], links, err));
    op->kind.link_reals[fields] = (*links)->key.reals;
    s->fields[fields] = (operator_fields){.links = (*links)->memory.data};
    op->kind.temporal = time_form_of(u, p);
    s->flips = p->flips;
    s->spatial_weight = 1 / p->anisotropy;
    return QUARKD_OK;
}

void run_hop_step(launch_context *l, const operator_kind *kind, int fields, launch *k, const hop_step *s)
{
    k->frame.parity = s->parity;
    launch_option(k, OPTION_ADDEND, s->addend);
    launch_option(k, OPTION_INVERSE, s->inverse);
    if (s->sign != 0) {
        launch_option(k, OPTION_LINK_REALS, kind->link_reals[fields]);
        launch_option(k, OPTION_TEMPORAL, kind->temporal);
        launch_operand(k, OPERAND_IN, s->in, k->precision);
        k->shared_bytes +=
            (kind->temporal == TIME_UNIT_LINKS ? 6 : 8) * link_bytes(k->precision, kind->link_reals[fields]);
    }
    if (s->addend != ADD_NOTHING)
        launch_operand(k, OPERAND_X, s->x, k->precision);
    if (s->inverse == INVERT_HOP_AND_COPY)
        launch_operand(k, OPERAND_Y, s->fused.y, k->precision);
    hop_run(l, k, s->out, s->fused, s->sign != 0 ? &action_of(kind->action)->ghosts : NULL);
}

static void run(launch_context *l, const operator_kind *kind, int fields, bool dagger, hop_step s)
{
    s.dagger = dagger;
    action_of(kind->action)->run_step(l, kind, fields, &s);
}

static hop_step site_inverse(int parity, int out, int x)
{
    return (hop_step){.parity = parity, .out = out, .addend = ADD_X, .x = x, .inverse = INVERT_ALL};
}

static hop_step inverted_hop(int parity, int out, int in)
{
    return (hop_step){.parity = parity, .out = out, .sign = 1, .in = in, .inverse = INVERT_HOP};
}

static hop_step feeding(hop_step s)
{
    s.feeds_hop = true;
    return s;
}

static hop_step fed(hop_step s, bool is_fed)
{
    s.in_is_fed = is_fed;
    return s;
}

/* out = x - H in */
static hop_step subtracted_hop(int parity, int out, int x, int in)
{
    return (hop_step){.parity = parity, .out = out, .sign = -1, .in = in, .addend = ADD_X, .x = x};
}

/* Runs all steps of the Schur complement but the last, and returns the last. */
static hop_step begin_schur(launch_context *l, const operator_kind *kind, int fields, factor f, factor_vectors v,
                            fusion *fused)
{
    const int p = kind->parity, q = 1 - p;
    /* A number commutes with the hop. */
    const bool is_number = action_of(kind->action)->site_term_is_number;
    const operator_form form = f.form == FORM_SCHUR_RIGHT && is_number ? FORM_SCHUR_LEFT : f.form;
    const bool right = form == FORM_SCHUR_RIGHT, copies = !is_number && l->lattice->slices == 1;
    if (right && !(copies && fused->kind == FUSE_DESCENT))
        run(l, kind, fields, f.dagger, feeding(site_inverse(p, v.temporary[1], v.in)));
    run(l, kind, fields, f.dagger, feeding(fed(inverted_hop(q, v.temporary[0], right ? v.temporary[1] : v.in), right)));
    hop_step last = fed(subtracted_hop(p, v.out, v.in, v.temporary[0]), true);
    last.addend = form == FORM_SCHUR ? ADD_SITE_TERM : ADD_X;
    last.inverse = form == FORM_SCHUR_LEFT ? INVERT_HOP : INVERT_NOTHING;
    /* In CG the adjoint comes next and starts with the adjoint of A^-1, which this kernel has in its registers. */
    if (form == FORM_SCHUR_LEFT && fused->kind == FUSE_NORM && copies) {
        last.inverse = INVERT_HOP_AND_COPY;
        fused->y = v.temporary[1];
    }
    return last;
}

void even_odd_apply(launch_context *l, const operator_kind *kind, int fields, factor f, factor_vectors v, fusion fused)
{
    const int p = kind->parity;
    hop_step last = {.parity = BOTH_PARITIES, .out = v.out, .sign = 1, .in = v.in, .x = v.in};
    if (f.form == FORM_FULL)
        last.addend = ADD_SITE_TERM;
    else if (f.form == FORM_ROOT)
        last.parity = l->parity == BOTH_PARITIES ? BOTH_PARITIES : f.dagger ? p : 1 - p;
    else if (f.form == FORM_SITE)
        last = (hop_step){.parity = p, .out = v.out, .addend = ADD_SITE_TERM, .x = v.in};
    else if (f.form == FORM_SITE_INVERSE)
        last = site_inverse(p, v.out, v.in);
    else if (f.form == FORM_HOP)
        last = inverted_hop(p, v.out, v.in);
    else
        last = begin_schur(l, kind, fields, f, v, &fused);
    last.fused = fused;
    run(l, kind, fields, f.dagger, last);
}

void even_odd_prepare(launch_context *l, const operator_kind *kind, bool dagger, const schur_vectors *v)
{
    run(l, kind, PRECISE, dagger, feeding(site_inverse(1 - kind->parity, v->temporary, v->b_q)));
    run(l, kind, PRECISE, dagger, fed(subtracted_hop(kind->parity, v->rhs, v->b_p, v->temporary), true));
}

void even_odd_reconstruct(launch_context *l, const operator_kind *kind, bool dagger, const schur_vectors *v)
{
    hop_step s = subtracted_hop(1 - kind->parity, v->x_q, v->b_q, v->x_p);
    s.inverse = INVERT_ALL;
    run(l, kind, PRECISE, dagger, s);
}
